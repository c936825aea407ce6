! An operator's input or output as an array for each field. The arrays are arguments of the call itself, and never a
! list that the user makes: the address of a component or an expression does not outlast the call that it is passed to.
module scand_fields
    use, intrinsic :: iso_c_binding
    use, intrinsic :: iso_fortran_env, only: int64
    use scand_c_api
    use scand_calls
    use scand_views
    implicit none
    private
    public :: take_fields, make_field_lines, list_fields, return_fields

    ! Nothing is allocated unless count > 0.
    type, public :: field_list
        integer(c_int32_t) :: count = 0
        type(view), allocatable :: given(:), arrays(:) ! as the caller has them, and as the job does
        type(bytes), allocatable :: copies(:)
        integer(int64), allocatable :: strides(:, :)
        type(scand_field_array), allocatable :: entries(:)
    end type

contains

    ! Returns a view that has the arrays' shape, to stand for them in a call's checks. If just one array holds whole
    ! elements, it is that array's, and the list stays empty.
    recursive function take_fields(list, stem, given, op, role, err) result(whole)
        type(field_list), intent(inout) :: list
        character(*), intent(in) :: stem
        type(view), intent(in) :: given(:)
        type(c_ptr), intent(in) :: op
        integer(c_int), intent(in) :: role
        type(scand_error), intent(inout) :: err
        type(view) :: whole
        type(scand_layout), pointer :: layout
        integer :: count
        call c_f_pointer(scand_op_layout(op, role), layout)
        count = findloc(given%is_present .or. given%fault /= '', .true., 1, back=.true.)
        whole = named(stem // '1', given(1), err)
        if (count == 1 .and. (whole%type == 0 .or. layout%field_count == 1)) return
        if (count /= layout%field_count) call refuse(err, "the operator's " // stem // 'put has ' // &
            trim(text([int(layout%field_count, int64)])) // ' fields, but the last array that exists is ' // stem // &
            trim(text([int(count, int64)])))
        if (err%code /= 0) return
        list%count = int(count, c_int32_t)
        allocate (list%given(count), list%arrays(count), list%copies(count), list%entries(count), &
            list%strides(SCAND_MAX_RANK, count))
        call take_types(list, stem, given, layout, err)
        whole = take_shapes(list, role == SCAND_OP_INPUT, err)
        whole%element_size = layout%size
        list%arrays(:) = list%given
    end function

    recursive subroutine take_types(list, stem, given, layout, err)
        type(field_list), intent(inout) :: list
        character(*), intent(in) :: stem
        type(view), intent(in) :: given(:)
        type(scand_layout), intent(in) :: layout
        type(scand_error), intent(inout) :: err
        type(scand_field), pointer :: fields(:)
        integer(int64) :: k
        call c_f_pointer(layout%fields, fields, [layout%field_count])
        do k = 1, list%count
            associate (v => list%given(k), wanted => fields(k)%type)
                v = named(stem // trim(text([k])), required(given(k)), err)
                if (v%type /= wanted .and. .not. stands_for_unsigned(v, wanted)) call refuse(err, trim(v%name) // &
                    ' must be of the type ' // scand_type_name(wanted) // ", as the operator's field " // &
                    scand_string(fields(k)%path) // ' is')
                v%type = wanted
            end associate
        end do
    end subroutine

    ! A scalar input stands for an array with its value throughout.
    recursive function take_shapes(list, is_input, err) result(whole)
        type(field_list), intent(inout) :: list
        logical, intent(in) :: is_input
        type(scand_error), intent(inout) :: err
        type(view) :: whole
        integer :: k
        whole = list%given(max(1, findloc(list%given%rank > 0, .true., 1)))
        whole%type = 0
        whole%strides = 0
        whole%may_be_assumed_size = whole%rank > 0 .and. all(list%given%may_be_assumed_size .or. list%given%rank == 0)
        do k = 1, list%count
            associate (v => list%given(k))
                if (is_input .and. v%rank == 0) then
                    v%rank = whole%rank
                    v%extents = whole%extents
                    v%strides = 0
                end if
                call expect_shape(v, whole%extents(:whole%rank), err)
            end associate
        end do
    end function

    recursive subroutine make_field_lines(list, err)
        type(field_list), intent(inout), target :: list
        type(scand_error), intent(inout) :: err
        integer :: k
        do k = 1, list%count
            call make_line(list%arrays(k), list%copies(k)%at, err)
        end do
    end subroutine

    ! Puts a list that is not empty in the place of a job's `whole` array.
    recursive subroutine list_fields(list, rank, whole, entries, count)
        type(field_list), intent(inout), target :: list
        integer(c_int32_t), intent(in) :: rank
        type(scand_array), intent(inout) :: whole
        type(c_ptr), intent(inout) :: entries
        integer(c_int32_t), intent(inout) :: count
        integer :: k
        if (list%count == 0) return
        do k = 1, list%count
            list%entries(k)%array = job_array(list%arrays(k), rank, list%strides(:, k))
        end do
        whole = scand_array()
        entries = c_loc(list%entries)
        count = list%count
    end subroutine

    ! For outputs that were copied.
    recursive subroutine return_fields(list)
        type(field_list), intent(in) :: list
        integer :: k
        do k = 1, list%count
            if (allocated(list%copies(k)%at)) call copy_elements(list%given(k), list%arrays(k))
        end do
    end subroutine
end module
