! Where the elements of any Fortran array lie, so that little else need be written for each type or rank.
! A view is good for as long as the dummy argument that it was made from, which must be a target.
module scand_views
    use, intrinsic :: iso_c_binding
    use, intrinsic :: iso_fortran_env
    use scand_c_api
    use scand_calls
    use scand_descriptors
    implicit none
    private
    public :: packed_view, untyped_view, required, named, address_of, element_count, element_at, is_integer, &
        stands_for_unsigned, line_of, copy_elements, make_line, job_array, get_integer, set_integer, get_integers, &
        count_from_1, expect_shape, expect_dim, expect_known_size, expect_integer

    type, public :: view
        character(16) :: name = '' ! of the argument
        character(200) :: fault = '' ! why it cannot be used, to follow the name
        logical :: is_present = .false.
        logical :: may_be_assumed_size = .false. ! though it looks empty
        logical :: is_logical = .false. ! if it is wider than a byte, its type is the integer of that size
        integer(c_int) :: type = 0 ! 0 if scand has no such type
        integer(int64) :: element_size = 0
        integer(c_intptr_t) :: address = 0
        integer :: rank = 0
        integer(int64) :: extents(SCAND_MAX_RANK) = 1, strides(SCAND_MAX_RANK) = 0 ! strides count bytes
    end type

    type, public :: bytes
        integer(int8), allocatable :: at(:)
    end type

    character(*), parameter :: MISSING = 'is not allocated, not associated or not present'
    character(*), parameter :: MISINDEXED = 'may be a pointer to a component, which gfortran passes wrongly: pass ' // &
        'the component or a copy. If it was set by a = pack(...) or the like, write allocate (a, source=pack(...))'

    ! Where arrays without elements lie.
    integer(int64), target, public :: nowhere = 0

    interface
        subroutine memmove(to, from, size) bind(c)
            import
            type(c_ptr), value :: to, from
            integer(c_size_t), value :: size
        end subroutine
    end interface

contains

    ! Has the strides that `x` would have if it were contiguous, and no type. With a fault, it has no elements.
    recursive function packed_view(x, element_size) result(v)
        type(*), intent(in), target :: x(..)
        integer(int64), intent(in) :: element_size
        type(view) :: v
        integer :: d
        if (address_of(x) == 0) then
            v%fault = MISSING
        else if (rank(x) > SCAND_MAX_RANK) then
            v%fault = 'has more than 8 dimensions'
        else if (is_assumed_size(x)) then
            v%fault = 'is of assumed size: pass a section of it'
        else if (all(shape(x, int64) > 0)) then
            if (may_point_to_components(x, element_size)) v%fault = MISINDEXED
        end if
        if (v%fault /= '') return
        v%is_present = .true.
        v%may_be_assumed_size = may_be_assumed_size(x)
        v%rank = rank(x)
        v%extents(:v%rank) = max(shape(x, int64), 0_int64)
        v%element_size = element_size
        v%strides = [(element_size * product(v%extents(:d - 1)), d = 1, SCAND_MAX_RANK)]
        v%address = merge(address_of(x), address_of(nowhere), element_count(v) > 0)
    end function

    ! What has no type cannot be indexed, so only gfortran's descriptor has its strides.
    recursive function untyped_view(x) result(v)
        type(*), intent(in), target :: x(..)
        type(view) :: v
        type(gfortran_descriptor) :: d
        v = packed_view(x, element_size_of(x))
        d = gfortran_descriptor_of(x)
        if (element_count(v) == 0) return
        if (IS_GFORTRAN) then
            v%strides(:v%rank) = d%dim(:v%rank)%stride * v%element_size
        else if (.not. is_contiguous(x)) then
            v%fault = 'must be contiguous'
        end if
    end function

    ! A caller's own optional argument may be absent, though it is passed to one that is not optional.
    pure recursive function required(given) result(v)
        type(view), intent(in) :: given
        type(view) :: v
        v = given
        if (.not. v%is_present .and. v%fault == '') v%fault = MISSING
    end function

    ! Gives a view its argument's name, and refuses one with a fault.
    recursive function named(name, unnamed, err) result(v)
        character(*), intent(in) :: name
        type(view), intent(in), optional :: unnamed
        type(scand_error), intent(inout) :: err
        type(view) :: v
        if (present(unnamed)) v = unnamed
        v%name = name
        if (v%fault /= '') call refuse(err, name // ' ' // trim(v%fault))
    end function

    recursive integer(c_intptr_t) function address_of(x)
        type(*), intent(in), target :: x(..)
        address_of = transfer(c_loc(x), address_of)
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

    ! Fortran has no unsigned integers, so its own take their place.
    pure recursive logical function stands_for_unsigned(v, type)
        type(view), intent(in) :: v
        integer(c_int), intent(in) :: type
        stands_for_unsigned = is_integer(v) .and. type == v%type + SCAND_U8 - SCAND_I8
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

    ! Makes `v` a vector: of the elements in `copy`, unless is_line.
    recursive subroutine make_line(v, copy, err)
        type(view), intent(inout) :: v
        integer(int8), allocatable, intent(inout), target :: copy(:)
        type(scand_error), intent(inout) :: err
        type(view) :: line
        integer :: stat
        line = line_of(v)
        if (.not. is_line(v)) then
            allocate (copy(element_count(v) * v%element_size), stat=stat)
            if (stat /= 0) call refuse(err, 'no memory for a copy of ' // trim(v%name), SCAND_ERR_NO_MEMORY)
            if (stat /= 0) return
            line%address = transfer(c_loc(copy), line%address)
            line%strides(1) = v%element_size
            call copy_elements(line, v)
        end if
        v = line
    end subroutine

    ! The array of a job of that rank. It points to `strides`.
    recursive function job_array(v, rank, strides) result(array)
        type(view), intent(in) :: v
        integer(c_int32_t), intent(in) :: rank
        integer(int64), intent(inout), target :: strides(:)
        type(scand_array) :: array
        if (.not. v%is_present) return
        strides(:rank) = v%strides(rank:1:-1)
        array = scand_array_at(element_at(v, 0_int64), v%type)
        array%strides = c_loc(strides(1))
    end function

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

    ! The values of an argument that must be one integer or a vector of them, and then `spare` places more.
    recursive subroutine get_integers(v, values, err, spare)
        type(view), intent(in) :: v
        integer(int64), allocatable, intent(out) :: values(:)
        type(scand_error), intent(inout) :: err
        integer, intent(in), optional :: spare
        integer(int32), pointer :: i32(:)
        integer(int64), pointer :: i64(:)
        integer(int64) :: k, n
        integer :: stat
        if (.not. is_integer(v) .or. v%rank > 1) call refuse(err, trim(v%name) // ' must be a vector of integers')
        if (err%code /= 0) return
        n = element_count(v)
        k = 0
        if (present(spare)) k = spare
        allocate (values(n + k), stat=stat)
        if (stat /= 0) then
            call refuse(err, 'no memory for a copy of ' // trim(v%name), SCAND_ERR_NO_MEMORY)
        else if (v%type == SCAND_I32 .and. v%strides(1) == 4) then
            call c_f_pointer(element_at(v, 0_int64), i32, [n])
            values(:n) = i32
        else if (v%type == SCAND_I64 .and. v%strides(1) == 8) then
            call c_f_pointer(element_at(v, 0_int64), i64, [n])
            values(:n) = i64
        else
            do k = 1, n
                values(k) = get_integer(v, k - 1)
            end do
        end if
    end subroutine

    ! For positions. C's position of nothing, -1, so becomes maxloc's.
    recursive subroutine count_from_1(v)
        type(view), intent(in) :: v
        integer(int64) :: k
        do k = 0, element_count(v) - 1
            call set_integer(v, k, get_integer(v, k) + 1)
        end do
    end subroutine

    recursive subroutine expect_shape(v, extents, err)
        type(view), intent(in) :: v
        integer(int64), intent(in) :: extents(:)
        type(scand_error), intent(inout) :: err
        if (.not. v%is_present) return
        if (v%rank == size(extents)) then
            if (all(v%extents(:v%rank) == extents)) return
        end if
        call refuse(err, trim(v%name) // ' has the shape [' // trim(text(v%extents(:v%rank))) // &
            '], but needs [' // trim(text(extents)) // ']')
    end subroutine

    recursive subroutine expect_dim(v, dim, err)
        type(view), intent(in) :: v
        integer, intent(in) :: dim
        type(scand_error), intent(inout) :: err
        if (dim < 1 .or. dim > v%rank) call refuse(err, 'dim is ' // trim(text([int(dim, int64)])) // ', but ' // &
            trim(v%name) // ' has rank ' // trim(text([int(v%rank, int64)])))
    end subroutine

    ! For arrays that are empty if any of them is. The first is named.
    recursive subroutine expect_known_size(arrays, err)
        type(view), intent(in) :: arrays(:)
        type(scand_error), intent(inout) :: err
        if (all(arrays%may_be_assumed_size .eqv. arrays%is_present)) call refuse(err, trim(arrays(1)%name) // &
            ' is of assumed size, or is an empty component or expression, which gfortran passes alike: ' // &
            'pass a section, or an empty variable')
    end subroutine

    recursive subroutine expect_integer(v, largest, err)
        type(view), intent(in) :: v
        integer(int64), intent(in) :: largest
        type(scand_error), intent(inout) :: err
        if (element_count(v) == 0) return
        if (is_integer(v) .and. shiftr(largest, int(8 * min(v%element_size, 8_int64)) - 1) == 0) return
        call refuse(err, trim(v%name) // ' must be of an integer kind that holds ' // trim(text([largest])))
    end subroutine
end module
