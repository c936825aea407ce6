! What Fortran will not say of a type(*) array, from its descriptors: the one that C is handed, and gfortran's own.
module scand_descriptors
    use, intrinsic :: iso_c_binding
    use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64, compiler_version
    implicit none
    private
    public :: element_size_of, type_code_of, gfortran_descriptor_of, is_assumed_size, may_be_assumed_size, &
        may_point_to_components

    logical, parameter, public :: IS_GFORTRAN = index(compiler_version(), 'GCC ') == 1

    ! CFI_cdesc_t up to its dimensions. The standard fixes the first three members.
    type, bind(c) :: c_descriptor
        type(c_ptr) :: base_addr = c_null_ptr
        integer(c_size_t) :: elem_len = 0
        integer(c_int) :: version = 0
        integer(c_int8_t) :: rest(4) = 0
    end type

    type, bind(c) :: gfortran_dimension
        integer(c_ptrdiff_t) :: stride = 0, lower = 1, upper = 1 ! the stride counts spans
    end type

    type, bind(c), public :: gfortran_descriptor
        integer(c_intptr_t) :: address = 0, offset = 0, element_size = 0
        integer(c_int32_t) :: version = 0, rank_and_type = 0
        integer(c_ptrdiff_t) :: span = 0 ! bytes from an element to the next, or from its parent to the next
        type(gfortran_dimension) :: dim(15)
    end type

    interface
        ! C is handed the descriptor of an array of assumed rank, so that is what this copies.
        subroutine copy_c_descriptor(to, from, size) bind(c, name='memcpy')
            import
            type(c_descriptor), intent(inout) :: to
            type(*), intent(in) :: from(..)
            integer(c_size_t), value :: size
        end subroutine

        integer(c_int) function msync(address, size, flags) bind(c)
            import
            integer(c_intptr_t), value :: address, size
            integer(c_int), value :: flags
        end function

        integer(c_int) function getpagesize() bind(c)
            import
        end function
    end interface

    ! The same memcpy, called as a Fortran procedure.
    abstract interface
        subroutine gfortran_copier(to, from, size)
            import
            type(gfortran_descriptor), intent(inout) :: to
            type(*), intent(in) :: from(..)
            integer(c_size_t), value :: size
        end subroutine
    end interface

contains

    recursive function c_descriptor_of(x) result(d)
        type(*), intent(in) :: x(..)
        type(c_descriptor) :: d
        call copy_c_descriptor(d, x, c_sizeof(d))
    end function

    recursive integer(int64) function element_size_of(x)
        type(*), intent(in) :: x(..)
        type(c_descriptor) :: d
        d = c_descriptor_of(x)
        element_size_of = d%elem_len
    end function

    ! With their elements' size, this tells the intrinsic types apart. Each compiler has its own codes, and its own
    ! place for them: the byte in which an integer's descriptor differs from a real's.
    recursive integer function type_code_of(x)
        type(*), intent(in) :: x(..)
        type(c_descriptor) :: d(3)
        d = [c_descriptor_of(x), c_descriptor_of([0_int32]), c_descriptor_of([0.0_real32])]
        type_code_of = d(1)%rest(findloc(d(2)%rest /= d(3)%rest, .true., 1, back=.true.))
    end function

    ! With another compiler, one that raises no doubts.
    recursive function gfortran_descriptor_of(x) result(d)
        type(*), intent(in) :: x(..)
        type(gfortran_descriptor) :: d
        procedure(gfortran_copier), pointer :: copy
        if (.not. IS_GFORTRAN .or. rank(x) == 0) return
        call c_f_procpointer(c_funloc(copy_c_descriptor), copy)
        call copy(d, x, c_sizeof(d) - (size(d%dim) - rank(x)) * c_sizeof(d%dim(1)))
    end function

    ! gfortran marks an assumed size by a last upper bound of -1. Its temporaries count from 0, so an empty one has the
    ! very descriptor of x(0:*).
    recursive logical function may_be_assumed_size(x)
        type(*), intent(in) :: x(..)
        type(gfortran_descriptor) :: d
        d = gfortran_descriptor_of(x)
        may_be_assumed_size = findloc(d%dim%upper, -1, 1) == rank(x) .and. rank(x) > 0
    end function

    recursive logical function is_assumed_size(x)
        type(*), intent(in) :: x(..)
        type(gfortran_descriptor) :: d
        d = gfortran_descriptor_of(x)
        is_assumed_size = any(shape(x, int64) < 0)
        if (IS_GFORTRAN) is_assumed_size = d%dim(max(rank(x), 1))%upper == -1 .and. any(d%dim(:rank(x))%lower /= 0)
    end function

    ! Unless the caller saw it being set, gfortran passes a pointer to particles%mass as if the masses were adjacent.
    ! Its span gives it away, but is no cure, since a section of such a pointer also starts at the wrong address.
    ! Nor is a contiguous argument, which gets an associate name for one, or a function's result, just as wrong.
    !
    ! After a = pack(...), version 13 and later pass whatever lay on the stack as the span. Nothing else differs from a
    ! pointer, so a span is taken for rubbish only if the process has no room for such particles.
    recursive logical function may_point_to_components(x, element_size)
        type(*), intent(in) :: x(..)
        integer(int64), intent(in) :: element_size ! version 12 may give the descriptor the parent's
        type(gfortran_descriptor) :: d
        real(real64) :: parents_size
        integer(c_intptr_t) :: half
        d = gfortran_descriptor_of(x)
        may_point_to_components = .false.
        if (d%span <= element_size) return
        parents_size = real(d%span, real64) * max(1_c_ptrdiff_t, sum(abs(d%dim%stride) * (d%dim%upper - d%dim%lower)))
        if (parents_size > real(huge(half), real64)) return
        half = int(parents_size / 2, c_intptr_t)
        may_point_to_components = is_mapped(d%address, half)
        if (.not. may_point_to_components) may_point_to_components = is_mapped(d%address - half, half)
    end function

    recursive logical function is_mapped(address, size)
        integer(c_intptr_t), intent(in) :: address, size
        integer(c_int), parameter :: MS_ASYNC = 1 ! which only checks the range
        integer(c_intptr_t) :: past_page
        past_page = modulo(address, int(getpagesize(), c_intptr_t))
        is_mapped = msync(address - past_page, size + past_page, MS_ASYNC) == 0
    end function
end module
