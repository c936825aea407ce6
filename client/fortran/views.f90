! Where the elements of any Fortran array lie, so that nothing else need be written for each type or rank.
! A view is good for as long as the dummy argument that it was made from, which must be a target.
module scand_views
    use, intrinsic :: iso_c_binding
    use, intrinsic :: iso_fortran_env
    use scand_c_api
    use scand_calls
    implicit none
    private
    public :: view_of, element_count, element_at, is_integer, is_line, line_of, copy_elements, get_integer, &
        set_integer, get_integers

    type, public :: view
        character(16) :: name = '' ! of the argument
        logical :: is_present = .false.
        logical :: is_logical = .false. ! if it is wider than a byte, its type is the integer of that size
        integer(c_int) :: type = 0 ! 0 if scand has no such type, or there is no element to ask
        integer(int64) :: element_size = 0
        integer(c_intptr_t) :: address = 0
        integer :: rank = 0
        integer(int64) :: extents(SCAND_MAX_RANK) = 1, strides(SCAND_MAX_RANK) = 0 ! strides count bytes
    end type

    ! Where arrays without elements lie.
    integer(int64), target, public :: nowhere = 0

    interface
        subroutine memmove(to, from, size) bind(c)
            import
            type(c_ptr), value :: to, from
            integer(c_size_t), value :: size
        end subroutine

        ! C is handed the descriptor of an array of assumed rank, so that is what this copies.
        subroutine copy_descriptor(to, from, size) bind(c, name='memcpy')
            import
            integer(c_intptr_t), intent(inout) :: to(*)
            type(*), intent(in) :: from(..)
            integer(c_size_t), value :: size
        end subroutine
    end interface

contains

    recursive function view_of(x, name, err) result(v)
        class(*), intent(in), target, optional :: x(..)
        character(*), intent(in) :: name
        type(scand_error), intent(inout) :: err
        type(view) :: v, next
        integer :: d, k
        v%name = name
        if (.not. present(x)) return
        if (rank(x) > SCAND_MAX_RANK) then
            call refuse(err, name // ' has more than 8 dimensions')
            return
        end if
        v%is_present = .true.
        v%rank = rank(x)
        v%extents(:v%rank) = shape(x, int64)
        v%element_size = storage_size(x, int64) / 8
        v%strides = [(v%element_size * product(v%extents(:d - 1)), d = 1, SCAND_MAX_RANK)]
        v%address = address_of(nowhere)
        if (any(v%extents < 0)) call refuse(err, name // ' is of assumed size: pass a section of it')
        if (any(v%extents <= 0)) return
        call look_at(x, [(0, k = 1, SCAND_MAX_RANK)], v)
        do d = 1, v%rank
            if (v%extents(d) == 1) cycle
            call look_at(x, [(merge(1, 0, k == d), k = 1, SCAND_MAX_RANK)], next)
            v%strides(d) = next%address - v%address
        end do
        if (index(compiler_version(), 'GCC') /= 1) return
        if (gfortran_lost_a_component(x, v)) &
            call refuse(err, name // ' looks like a component of an array, which gfortran cannot pass here: ' // &
                'pass a copy. If it is part of an allocatable, set that by a(:) = ..., not a = ...')
    end function

    ! Notes the address and type of the element that lies `steps` from the first.
    recursive subroutine look_at(x, steps, v)
        class(*), intent(in), target :: x(..)
        integer, intent(in) :: steps(SCAND_MAX_RANK)
        type(view), intent(inout) :: v
        integer(int64) :: i(SCAND_MAX_RANK)
        select rank (x)
        rank (0); call note(x, v)
        rank (1); i(:1) = lbound(x, kind=int64) + steps(:1); call note(x(i(1)), v)
        rank (2); i(:2) = lbound(x, kind=int64) + steps(:2); call note(x(i(1), i(2)), v)
        rank (3); i(:3) = lbound(x, kind=int64) + steps(:3); call note(x(i(1), i(2), i(3)), v)
        rank (4); i(:4) = lbound(x, kind=int64) + steps(:4); call note(x(i(1), i(2), i(3), i(4)), v)
        rank (5); i(:5) = lbound(x, kind=int64) + steps(:5); call note(x(i(1), i(2), i(3), i(4), i(5)), v)
        rank (6); i(:6) = lbound(x, kind=int64) + steps(:6); call note(x(i(1), i(2), i(3), i(4), i(5), i(6)), v)
        rank (7); i(:7) = lbound(x, kind=int64) + steps(:7); call note(x(i(1), i(2), i(3), i(4), i(5), i(6), i(7)), v)
        rank (8); i = lbound(x, kind=int64) + steps; call note(x(i(1), i(2), i(3), i(4), i(5), i(6), i(7), i(8)), v)
        end select
    end subroutine

    recursive subroutine note(element, v)
        class(*), intent(in), target :: element
        type(view), intent(inout) :: v
        v%address = address_of(element)
        select type (element)
        type is (integer(int8)); v%type = SCAND_I8
        type is (integer(int16)); v%type = SCAND_I16
        type is (integer(int32)); v%type = SCAND_I32
        type is (integer(int64)); v%type = SCAND_I64
        type is (real(real32)); v%type = SCAND_F32
        type is (real(real64)); v%type = SCAND_F64
        type is (complex(real32)); v%type = SCAND_C64
        type is (complex(real64)); v%type = SCAND_C128
        type is (logical(int8)); v%type = SCAND_BOOL; v%is_logical = .true.
        type is (logical(int16)); v%type = SCAND_I16; v%is_logical = .true.
        type is (logical(int32)); v%type = SCAND_I32; v%is_logical = .true.
        type is (logical(int64)); v%type = SCAND_I64; v%is_logical = .true.
        type is (character(*)); v%element_size = len(element) ! gfortran's storage_size is that of one character
        end select
    end subroutine

    recursive integer(c_intptr_t) function address_of(element)
        type(*), intent(in), target :: element
        address_of = transfer(c_loc(element), address_of)
    end function

    ! Given p%x, gfortran 12 hands a class(*) argument the elements of p. Given a pointer to p%x, it indexes that as
    ! if the x were adjacent. The C descriptor shows the first in its element size, and the second in its stride.
    recursive logical function gfortran_lost_a_component(x, v) result(is_lost)
        type(*), intent(in), target :: x(..)
        type(view), intent(in) :: v
        integer, parameter :: ELEM_LEN = 2 ! of three words, which precede three for each dimension
        integer(c_intptr_t) :: descriptor(3 + 3 * rank(x))
        integer(int64) :: pitch
        integer :: d
        is_lost = .false.
        if (v%rank == 0) return
        call copy_descriptor(descriptor, x, size(descriptor) * c_sizeof(descriptor(1)))
        is_lost = descriptor(ELEM_LEN) /= v%element_size
        d = findloc(v%extents > 1, .true., 1)
        if (is_lost .or. v%type == 0 .or. d == 0) return
        ! After a = reshape(...) the stride of an allocatable is rubbish, so believe only one that could be true.
        pitch = descriptor(3 + 3 * d) / (v%strides(d) / v%element_size)
        if (pitch <= v%element_size .or. pitch > 2**16 .or. mod(pitch, min(v%element_size, 4_int64)) /= 0) return
        is_lost = .not. fills_a_block_smaller_than(v, pitch * element_count(v))
    end function

    ! glibc's malloc keeps a block's size, and three flags, in the word before it. Before a component lies any
    ! number, so only the very size that malloc would choose for these elements counts.
    recursive logical function fills_a_block_smaller_than(v, limit) result(fills)
        type(view), intent(in) :: v
        integer(int64), intent(in) :: limit
        integer(int64), parameter :: IS_MAPPED = 2, FLAGS = 7
        integer(c_size_t), pointer :: word
        integer(int64) :: block_size, spare
        fills = .false.
        if (mod(v%address, 16_c_intptr_t) /= 0 .or. mod(v%address, 4096_c_intptr_t) == 0) return
        call c_f_pointer(transfer(v%address - storage_size(word) / 8, c_null_ptr), word)
        block_size = iand(int(word, int64), not(FLAGS))
        spare = block_size - v%element_size * element_count(v)
        if (iand(int(word, int64), IS_MAPPED) /= 0) then
            fills = mod(v%address, 4096_c_intptr_t) == 16 .and. mod(block_size, 4096_int64) == 0 .and. spare < 2**17
        else
            fills = mod(block_size, 16_int64) == 0 .and. spare < 48
        end if
        fills = fills .and. spare > 0 .and. block_size < limit
    end function

    pure recursive integer(int64) function element_count(v)
        type(view), intent(in) :: v
        element_count = merge(product(v%extents), 0_int64, v%is_present)
    end function

    ! The element that is `k` from the first, in array element order.
    pure recursive type(c_ptr) function element_at(v, k)
        type(view), intent(in) :: v
        integer(int64), intent(in) :: k
        integer(int64) :: rest
        integer(c_intptr_t) :: address
        integer :: d
        address = v%address
        rest = k
        do d = 1, v%rank - 1
            if (rest == 0) exit
            address = address + mod(rest, v%extents(d)) * v%strides(d)
            rest = rest / v%extents(d)
        end do
        element_at = transfer(address + rest * v%strides(max(v%rank, 1)), element_at)
    end function

    pure recursive logical function is_integer(v)
        type(view), intent(in) :: v
        is_integer = v%type >= SCAND_I8 .and. v%type <= SCAND_I64 .and. .not. v%is_logical
    end function

    ! All the elements as a vector, which is right only if is_line.
    pure recursive function line_of(v) result(line)
        type(view), intent(in) :: v
        type(view) :: line
        line = v
        line%rank = 1
        line%extents = 1
        line%extents(1) = product(v%extents)
        line%strides(1) = v%strides(max(1, findloc(v%extents > 1, .true., 1)))
    end function

    ! Whether one stride leads from each element to the next.
    pure recursive logical function is_line(v)
        type(view), intent(in) :: v
        type(view) :: line
        integer :: d
        line = line_of(v)
        is_line = element_count(v) == 0 .or. &
            all([(v%extents(d) == 1 .or. v%strides(d) == line%strides(1) * product(v%extents(:d - 1)), d = 1, v%rank)])
    end function

    ! In array element order. One of the two is a packed vector.
    recursive subroutine copy_elements(to, from)
        type(view), intent(in) :: to, from
        integer(int64) :: k, run
        run = 1
        if (to%strides(1) == to%element_size .and. from%strides(1) == to%element_size) &
            run = min(to%extents(1), from%extents(1))
        do k = 0, element_count(to) - 1, run
            call memmove(element_at(to, k), element_at(from, k), int(run * to%element_size, c_size_t))
        end do
    end subroutine

    recursive integer(int64) function get_integer(v, k) result(value)
        type(view), intent(in) :: v
        integer(int64), intent(in) :: k
        integer(int8), pointer :: i8
        integer(int16), pointer :: i16
        integer(int32), pointer :: i32
        integer(int64), pointer :: i64
        select case (v%type)
        case (SCAND_I8); call c_f_pointer(element_at(v, k), i8); value = i8
        case (SCAND_I16); call c_f_pointer(element_at(v, k), i16); value = i16
        case (SCAND_I32); call c_f_pointer(element_at(v, k), i32); value = i32
        case default; call c_f_pointer(element_at(v, k), i64); value = i64
        end select
    end function

    recursive subroutine set_integer(v, k, value)
        type(view), intent(in) :: v
        integer(int64), intent(in) :: k, value
        integer(int8), pointer :: i8
        integer(int16), pointer :: i16
        integer(int32), pointer :: i32
        integer(int64), pointer :: i64
        select case (v%type)
        case (SCAND_I8); call c_f_pointer(element_at(v, k), i8); i8 = int(value, int8)
        case (SCAND_I16); call c_f_pointer(element_at(v, k), i16); i16 = int(value, int16)
        case (SCAND_I32); call c_f_pointer(element_at(v, k), i32); i32 = int(value, int32)
        case default; call c_f_pointer(element_at(v, k), i64); i64 = value
        end select
    end subroutine

    ! The values of an argument that must be one integer, or a vector of one or more.
    recursive subroutine get_integers(v, values, err)
        type(view), intent(in) :: v
        integer(int64), allocatable, intent(out) :: values(:)
        type(scand_error), intent(inout) :: err
        integer(int64) :: k
        integer :: stat
        if (.not. is_integer(v) .or. v%rank > 1) call refuse(err, trim(v%name) // ' must be a vector of integers')
        if (err%code /= 0) return
        allocate (values(element_count(v)), stat=stat)
        if (stat /= 0) call refuse(err, 'no memory for a copy of ' // trim(v%name), SCAND_ERR_NO_MEMORY)
        if (stat /= 0) return
        do k = 1, size(values, kind=int64)
            values(k) = get_integer(v, k - 1)
        end do
    end subroutine
end module
