! What Fortran will not say of a type(*) array, from the descriptor that it would hand to C.
module scand_descriptors
    use, intrinsic :: iso_c_binding
    use, intrinsic :: iso_fortran_env, only: int8, int32, int64, real32, compiler_version
    implicit none
    private
    public :: element_size_of, is_assumed_size, type_code_of, is_misindexed

    type, bind(c) :: c_dimension
        integer(c_ptrdiff_t) :: lower_bound = 0, extent = 0, stride = 0 ! in bytes
    end type

    ! CFI_cdesc_t. The standard fixes the first three members; the order of the rest is gfortran's.
    type, bind(c) :: c_descriptor
        type(c_ptr) :: base_addr = c_null_ptr
        integer(c_size_t) :: elem_len = 0
        integer(c_int) :: version = 0
        integer(c_int8_t) :: rank_attribute_type(4) = 0
        type(c_dimension) :: dim(15)
    end type

    interface
        ! C is handed the descriptor of an array of assumed rank, so that is what this copies.
        subroutine copy_descriptor(to, from, size) bind(c, name='memcpy')
            import
            type(c_descriptor), intent(inout) :: to
            type(*), intent(in) :: from(..)
            integer(c_size_t), value :: size
        end subroutine
    end interface

contains

    recursive function descriptor_of(x) result(descriptor)
        type(*), intent(in) :: x(..)
        type(c_descriptor) :: descriptor
        call copy_descriptor(descriptor, x, &
            c_sizeof(descriptor) - (size(descriptor%dim) - rank(x)) * c_sizeof(descriptor%dim(1)))
    end function

    recursive integer(int64) function element_size_of(x)
        type(*), intent(in) :: x(..)
        type(c_descriptor) :: descriptor
        descriptor = descriptor_of(x)
        element_size_of = descriptor%elem_len
    end function

    ! SHAPE then gives a last extent of -1. With gfortran it also does for an empty temporary.
    recursive logical function is_assumed_size(x)
        type(*), intent(in) :: x(..)
        type(c_descriptor) :: descriptor
        is_assumed_size = any(shape(x, int64) < 0)
        if (.not. is_assumed_size .or. index(compiler_version(), 'GCC ') /= 1) return
        descriptor = descriptor_of(x)
        is_assumed_size = descriptor%dim(rank(x))%extent /= 0
    end function

    ! As much of a descriptor as any compiler's has for a vector.
    recursive function head_of(x) result(head)
        type(*), intent(in) :: x(..)
        integer(int8) :: head(6 * storage_size(0_c_intptr_t) / 8)
        head = transfer(descriptor_of(x), head, size(head))
    end function

    ! With their elements' size, this tells the intrinsic types apart. Each compiler has its own codes, and its own
    ! place for them: the byte in which an integer's descriptor differs from a real's.
    recursive integer function type_code_of(x)
        type(*), intent(in) :: x(..)
        associate (head => head_of(x))
            type_code_of = head(findloc(head_of([0_int32]) /= head_of([0.0_real32]), .true., 1, back=.true.))
        end associate
    end function

    ! gfortran indexes a pointer to particles%mass as if the masses were adjacent, unless the caller saw it being set.
    ! Then the strides that indexing gave are not the descriptor's. Those are no cure, since a section of such a pointer
    ! also starts at the wrong address. Only version 12 can be asked: later ones leave rubbish for the strides of an
    ! allocatable that was set by a = pack(...).
    recursive logical function is_misindexed(x, strides)
        type(*), intent(in) :: x(..)
        integer(int64), intent(in) :: strides(:)
        type(c_descriptor) :: descriptor
        is_misindexed = .false.
        if (index(compiler_version(), 'GCC version 12.') /= 1) return
        descriptor = descriptor_of(x)
        is_misindexed = any(shape(x, int64) > 1 .and. strides /= descriptor%dim(:rank(x))%stride)
    end function
end module
