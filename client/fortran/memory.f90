! Array pointers into memory that is shared with the daemon, and so is never copied.
! A pointer argument cannot be of any type, so each type has its own procedures, around one body.
module scand_memory
    use, intrinsic :: iso_c_binding
    use, intrinsic :: iso_fortran_env
    use scand_c_api
    use scand_calls
    use scand_views
    implicit none
    private
    public :: scand_allocate, scand_deallocate

    interface scand_allocate
        module procedure allocate_i8, allocate_i16, allocate_i32, allocate_i64, allocate_f32, allocate_f64
        module procedure allocate_c64, allocate_c128, allocate_l8, allocate_l16, allocate_l32, allocate_l64
    end interface

    interface scand_deallocate
        module procedure deallocate_i8, deallocate_i16, deallocate_i32, deallocate_i64, deallocate_f32, deallocate_f64
        module procedure deallocate_c64, deallocate_c128, deallocate_l8, deallocate_l16, deallocate_l32, deallocate_l64
    end interface

contains

    ! Room for an array of that shape and rank, or NULL.
    recursive subroutine obtain(shape, rank, bits, client, data, extents, stat, errmsg)
        class(*), intent(in), target :: shape(..)
        integer, intent(in) :: rank, bits
        type(c_ptr), intent(in), optional :: client
        type(c_ptr), intent(out) :: data
        integer(int64), allocatable, intent(out) :: extents(:)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        type(scand_error) :: err
        type(view) :: given
        data = c_null_ptr
        given = view_of(shape, 'shape', err)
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

    ! An absent array is a pointer that was not associated.
    recursive subroutine release(array, is_released, stat, errmsg)
        class(*), intent(in), target, optional :: array(..)
        logical, intent(out) :: is_released
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        type(scand_error) :: err
        type(view) :: v
        type(scand_array) :: place
        v = view_of(array, 'array', err)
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

    recursive subroutine allocate_i8(array, shape, client, stat, errmsg)
        integer(int8), pointer, intent(inout) :: array(..)
        include 'allocate.inc'
    end subroutine

    recursive subroutine allocate_i16(array, shape, client, stat, errmsg)
        integer(int16), pointer, intent(inout) :: array(..)
        include 'allocate.inc'
    end subroutine

    recursive subroutine allocate_i32(array, shape, client, stat, errmsg)
        integer(int32), pointer, intent(inout) :: array(..)
        include 'allocate.inc'
    end subroutine

    recursive subroutine allocate_i64(array, shape, client, stat, errmsg)
        integer(int64), pointer, intent(inout) :: array(..)
        include 'allocate.inc'
    end subroutine

    recursive subroutine allocate_f32(array, shape, client, stat, errmsg)
        real(real32), pointer, intent(inout) :: array(..)
        include 'allocate.inc'
    end subroutine

    recursive subroutine allocate_f64(array, shape, client, stat, errmsg)
        real(real64), pointer, intent(inout) :: array(..)
        include 'allocate.inc'
    end subroutine

    recursive subroutine allocate_c64(array, shape, client, stat, errmsg)
        complex(real32), pointer, intent(inout) :: array(..)
        include 'allocate.inc'
    end subroutine

    recursive subroutine allocate_c128(array, shape, client, stat, errmsg)
        complex(real64), pointer, intent(inout) :: array(..)
        include 'allocate.inc'
    end subroutine

    recursive subroutine allocate_l8(array, shape, client, stat, errmsg)
        logical(int8), pointer, intent(inout) :: array(..)
        include 'allocate.inc'
    end subroutine

    recursive subroutine allocate_l16(array, shape, client, stat, errmsg)
        logical(int16), pointer, intent(inout) :: array(..)
        include 'allocate.inc'
    end subroutine

    recursive subroutine allocate_l32(array, shape, client, stat, errmsg)
        logical(int32), pointer, intent(inout) :: array(..)
        include 'allocate.inc'
    end subroutine

    recursive subroutine allocate_l64(array, shape, client, stat, errmsg)
        logical(int64), pointer, intent(inout) :: array(..)
        include 'allocate.inc'
    end subroutine

    recursive subroutine deallocate_i8(array, stat, errmsg)
        integer(int8), pointer, intent(inout) :: array(..)
        include 'deallocate.inc'
    end subroutine

    recursive subroutine deallocate_i16(array, stat, errmsg)
        integer(int16), pointer, intent(inout) :: array(..)
        include 'deallocate.inc'
    end subroutine

    recursive subroutine deallocate_i32(array, stat, errmsg)
        integer(int32), pointer, intent(inout) :: array(..)
        include 'deallocate.inc'
    end subroutine

    recursive subroutine deallocate_i64(array, stat, errmsg)
        integer(int64), pointer, intent(inout) :: array(..)
        include 'deallocate.inc'
    end subroutine

    recursive subroutine deallocate_f32(array, stat, errmsg)
        real(real32), pointer, intent(inout) :: array(..)
        include 'deallocate.inc'
    end subroutine

    recursive subroutine deallocate_f64(array, stat, errmsg)
        real(real64), pointer, intent(inout) :: array(..)
        include 'deallocate.inc'
    end subroutine

    recursive subroutine deallocate_c64(array, stat, errmsg)
        complex(real32), pointer, intent(inout) :: array(..)
        include 'deallocate.inc'
    end subroutine

    recursive subroutine deallocate_c128(array, stat, errmsg)
        complex(real64), pointer, intent(inout) :: array(..)
        include 'deallocate.inc'
    end subroutine

    recursive subroutine deallocate_l8(array, stat, errmsg)
        logical(int8), pointer, intent(inout) :: array(..)
        include 'deallocate.inc'
    end subroutine

    recursive subroutine deallocate_l16(array, stat, errmsg)
        logical(int16), pointer, intent(inout) :: array(..)
        include 'deallocate.inc'
    end subroutine

    recursive subroutine deallocate_l32(array, stat, errmsg)
        logical(int32), pointer, intent(inout) :: array(..)
        include 'deallocate.inc'
    end subroutine

    recursive subroutine deallocate_l64(array, stat, errmsg)
        logical(int64), pointer, intent(inout) :: array(..)
        include 'deallocate.inc'
    end subroutine
end module
