! An init for each line or segment. As one more array it would double the specifics of every generic, so it travels in
! the scalar `init`. That holds a copy, since the address of an expression does not outlast the call it is passed to.
module scand_init_arrays
    use, intrinsic :: iso_c_binding
    use, intrinsic :: iso_fortran_env, only: int8, int64
    use scand_views
    use scand_typed
    implicit none
    private
    public :: scand_each, view_init

    type :: init_array
        private
        type(view) :: packed ! but for its address, which changes if this is assigned
        integer(int8), allocatable :: elements(:)
    end type

contains

    recursive function scand_each(values) result(each)
        type(*), intent(in), target :: values(..)
        type(init_array), target :: each
        type(view) :: given, line
        integer :: d, stat
        given = required(view_of_records(values))
        each%packed = given
        each%packed%strides = [(given%element_size * product(given%extents(:d - 1)), d = 1, size(given%strides))]
        allocate (each%elements(max(1_int64, element_count(given) * given%element_size)), stat=stat)
        if (stat /= 0) each%packed%fault = 'is too large for the memory that is left'
        if (stat /= 0 .or. element_count(given) == 0) return
        line = line_of(each%packed)
        line%address = address_of(each%elements)
        call copy_elements(line, given)
    end function

    ! Gives a view of `init` as one of the two.
    recursive subroutine view_init(init, scalar, array)
        class(*), intent(in), target, optional :: init
        type(view), intent(out) :: scalar, array
        if (.not. present(init)) return
        select type (init)
        type is (init_array)
            array = init%packed
            if (allocated(init%elements)) array%address = address_of(init%elements)
        class default
            scalar = view_of_scalar(init)
        end select
    end subroutine
end module
