! The work of scand_allocate and scand_deallocate: memory that is shared with the daemon, and so is never copied.
module scand_memory
    use, intrinsic :: iso_c_binding
    use, intrinsic :: iso_fortran_env
    use scand_c_api
    use scand_calls
    use scand_views
    implicit none
    private
    public :: obtain, release

contains

    ! Room for an array of that shape and rank, or NULL.
    recursive subroutine obtain(shape, rank, bits, client, data, extents, stat, errmsg)
        type(view), intent(in) :: shape
        integer, intent(in) :: rank, bits
        type(c_ptr), intent(in), optional :: client
        type(c_ptr), intent(out) :: data
        integer(int64), allocatable, intent(out) :: extents(:)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        type(scand_error) :: err
        type(view) :: given
        data = c_null_ptr
        given = named('shape', shape, err)
        if (rank < 1 .or. rank > SCAND_MAX_RANK) call refuse(err, 'array must have from 1 to 8 dimensions')
        if (element_count(given) /= rank) call refuse(err, 'shape has ' // trim(text([element_count(given)])) // &
            ' extents, but array has rank ' // trim(text([int(rank, int64)])))
        call get_integers(given, extents, err)
        if (err%code == 0) then
            extents = max(extents, 0_int64)
            if (any(extents == 0)) then
                data = c_loc(nowhere)
            else if (sum(log(real(extents, real64))) + log(real(bits, real64)) > 62 * log(2d0)) then
                call refuse(err, 'no memory holds the shape [' // trim(text(extents)) // ']', SCAND_ERR_NO_MEMORY)
            else
                data = scand_alloc(client_or_default(client), int(product(extents) * (bits / 8), c_size_t), err)
            end if
        end if
        call report('scand_allocate', err, stat, errmsg)
    end subroutine

    recursive subroutine release(array, is_released, stat, errmsg)
        type(view), intent(in) :: array
        logical, intent(out) :: is_released
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        type(scand_error) :: err
        type(view) :: v
        type(scand_array) :: place
        v = named('array', array, err)
        if (.not. v%is_present) call refuse(err, 'array is not associated')
        if (element_count(v) > 0) then
            place = scand_array_at(element_at(v, 0_int64), 0_c_int)
            is_released = c_associated(place%buffer) .and. place%offset == 0
            if (is_released) is_released = scand_buffer_size(place%buffer) == element_count(v) * v%element_size
            if (.not. is_released) call refuse(err, 'array is not the whole of one from scand_allocate')
            if (err%code == 0) call scand_buffer_destroy(place%buffer)
        end if
        is_released = err%code == 0
        call report('scand_deallocate', err, stat, errmsg)
    end subroutine
end module
