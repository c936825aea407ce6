! Scans and reductions in Fortran's terms: whole arrays or a `dim`, column-major, and everything counted from 1.
! libscand trusts a job's extents, so every shape and element size is checked here.
module scand_folds
    use, intrinsic :: iso_c_binding
    use, intrinsic :: iso_fortran_env, only: int64
    use scand_c_api
    use scand_calls
    use scand_views
    use scand_typed
    use scand_fields
    use scand_groups
    use scand_init_arrays
    implicit none
    private
    public :: fold

    ! A call's arrays. The first four have one shape, and so do the next two. A reduce's `out` is its totals.
    ! From RUN_KEYS_ on, the job has them as vectors.
    integer, parameter :: IN_ = 1, OUT_ = 2, HEADS_ = 3, KEYS_ = 4, TOTALS_ = 5, INITS_ = 6, RUN_KEYS_ = 7, &
        OFFSETS_ = 8, GROUPS_ = 9, INIT_ = 10

    ! A call on its way to being a job, with all that the job points to.
    type :: request
        type(view) :: arrays(INIT_)
        integer :: dim = 0 ! 0: all the elements are one line
        logical :: is_users_op = .false., gives_positions = .false., gives_subscripts = .false.
        logical :: is_spread = .false. ! over ranks
        logical :: shares_marks = .false. ! one vector of heads or keys serves many lines
        type(bytes) :: copies(KEYS_) ! of sections that are no line, when they must be
        integer(int64), allocatable :: offsets(:), groups(:) ! from 0
        integer(int64) :: strides(SCAND_MAX_RANK, OFFSETS_) ! row-major
        type(field_list) :: in_fields, out_fields ! if there are any, `arrays` has only their shape
        type(scand_job) :: job
        type(scand_error) :: err
    end type

contains

    ! Every scan and reduce comes here, and a copy through an operator. A scan without `out` is in place. `ins` and
    ! `outs`, the arrays of an operator's fields, take the place of `in` and `out`.
    recursive subroutine fold(caller, kind, in, out, ins, outs, totals, dim, op, exclusive, reverse, init, &
            segment_length, offsets, heads, keys, groups, run_keys, segments, skip_nan, acc_type, user_op, engine, &
            client, stat, errmsg, exact, comm)
        character(*), intent(in) :: caller
        integer(c_int), intent(in) :: kind
        type(view), intent(in), optional :: in, out, ins(:), outs(:), totals, offsets, heads, keys, groups, run_keys
        class(*), intent(in), target, optional :: init, segment_length
        class(*), intent(inout), target, optional :: segments
        integer, intent(in), optional :: dim
        integer(c_int), intent(in), optional :: acc_type, engine
        character(*), intent(in), optional :: op
        logical, intent(in), optional :: exclusive, reverse, skip_nan, exact
        type(c_ptr), intent(in), optional :: user_op, client
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        type(ranks), intent(in), optional :: comm
        type(request), target :: r
        type(view) :: length, count, one_init, inits
        r%is_spread = present(comm)
        r%job%kind = kind
        r%job%flags = flag(exclusive, SCAND_EXCLUSIVE) + flag(reverse, SCAND_REVERSE) + flag(skip_nan, SCAND_SKIP_NAN) &
            + flag(exact, SCAND_EXACT)
        if (present(acc_type)) r%job%acc_type = acc_type
        if (present(engine)) r%job%engine = engine
        call take_operands(r, in, out, totals)
        r%arrays(OFFSETS_) = named('offsets', offsets, r%err)
        r%arrays(HEADS_) = named('heads', heads, r%err)
        r%arrays(KEYS_) = named('keys', keys, r%err)
        r%arrays(RUN_KEYS_) = named('run_keys', run_keys, r%err)
        r%arrays(GROUPS_) = named('groups', groups, r%err)
        call view_init(init, one_init, inits)
        r%arrays(INIT_) = named('init', one_init, r%err)
        r%arrays(INITS_) = named('init', inits, r%err)
        length = named('segment_length', view_of_scalar(segment_length), r%err)
        count = named('segments', view_of_scalar(segments), r%err)
        if (r%err%code == 0) call take_operator(r, op, user_op)
        if (r%err%code == 0 .and. present(ins)) call take_field_lists(r, ins, outs)
        if (r%err%code == 0) call take_lines(r, dim)
        if (r%err%code == 0) call take_segments(r, length)
        if (r%err%code == 0) call check_totals(r)
        if (r%err%code == 0 .and. present(groups)) call cut_into_groups(r)
        if (r%err%code == 0) call check_integers(r, count)
        if (r%err%code == 0) call take_types(r)
        call run(r, count, client, comm)
        call report(caller, r%err, stat, errmsg)
    end subroutine

    pure recursive integer(c_int) function flag(is_set, bit)
        logical, intent(in), optional :: is_set
        integer(c_int), intent(in) :: bit
        flag = 0
        if (present(is_set)) flag = merge(bit, 0_c_int, is_set)
    end function

    recursive subroutine take_operands(r, in, out, totals)
        type(request), intent(inout) :: r
        type(view), intent(in), optional :: in, out, totals
        r%arrays(IN_) = named('in', in, r%err)
        if (r%job%kind == SCAND_KIND_REDUCE) then
            r%arrays(TOTALS_) = named('out', out, r%err)
        else
            r%arrays(OUT_) = named('out', out, r%err)
            if (.not. present(out)) r%arrays(OUT_) = r%arrays(IN_)
            r%arrays(TOTALS_) = named('totals', totals, r%err)
        end if
    end subroutine

    recursive subroutine take_operator(r, op, user_op)
        type(request), intent(inout) :: r
        character(*), intent(in), optional :: op
        type(c_ptr), intent(in), optional :: user_op
        if (present(op) .and. present(user_op)) then
            call refuse(r%err, 'give op or user_op, not both')
        else if (present(op)) then
            r%job%op = scand_op_named(op)
            r%gives_positions = op == 'argmin' .or. op == 'argmax'
            if (scand_op_name(r%job%op) == '') call refuse(r%err, "there is no operator '" // trim(op) // &
                "': their names are in lower case, such as 'sum', 'max' and 'argmax'")
        else if (present(user_op)) then
            r%job%op = user_op
            if (c_associated(user_op)) r%is_users_op = c_associated(scand_op_layout(user_op, SCAND_OP_INPUT))
            if (.not. r%is_users_op) call refuse(r%err, 'user_op is not from scand_op_load or scand_op_create')
        end if
    end subroutine

    recursive subroutine take_field_lists(r, ins, outs)
        type(request), intent(inout) :: r
        type(view), intent(in) :: ins(:), outs(:)
        r%arrays(IN_) = take_fields(r%in_fields, 'in', ins, r%job%op, SCAND_OP_INPUT, r%err)
        r%arrays(merge(TOTALS_, OUT_, r%job%kind == SCAND_KIND_REDUCE)) = &
            take_fields(r%out_fields, 'out', outs, r%job%op, SCAND_OP_OUTPUT, r%err)
    end subroutine

    recursive subroutine take_lines(r, dim)
        type(request), intent(inout) :: r
        integer, intent(in), optional :: dim
        integer :: k
        associate (in => r%arrays(IN_))
            if (in%rank == 0) call refuse(r%err, trim(in%name) // ' must be an array')
            if (present(dim)) call expect_dim(in, dim, r%err)
            if (r%err%code /= 0) return
            if (present(dim)) r%dim = dim
            do k = OUT_, KEYS_
                if (k /= OUT_ .and. r%arrays(k)%rank == 1 .and. has_many_lines(r)) call share_marks(r, r%arrays(k))
                call expect_shape(r%arrays(k), in%extents(:in%rank), r%err)
            end do
            call expect_known_size(r%arrays(IN_:KEYS_), r%err)
        end associate
    end subroutine

    pure recursive logical function has_many_lines(r)
        type(request), intent(in) :: r
        has_many_lines = r%dim > 0 .and. r%arrays(IN_)%rank > 1
    end function

    pure recursive integer(int64) function line_length(r)
        type(request), intent(in) :: r
        line_length = element_count(r%arrays(IN_))
        if (r%dim > 0) line_length = r%arrays(IN_)%extents(r%dim)
    end function

    ! Spreads a vector of heads or keys over all the lines.
    recursive subroutine share_marks(r, marks)
        type(request), intent(inout) :: r
        type(view), intent(inout) :: marks
        integer :: d
        call expect_shape(marks, [line_length(r)], r%err)
        marks%rank = r%arrays(IN_)%rank
        marks%extents = r%arrays(IN_)%extents
        marks%strides = merge(marks%strides(1), 0_int64, [(d == r%dim, d = 1, SCAND_MAX_RANK)])
        marks%may_be_assumed_size = r%arrays(IN_)%may_be_assumed_size
        r%shares_marks = .true.
    end subroutine

    recursive subroutine take_segments(r, length)
        type(request), intent(inout), target :: r
        type(view), intent(in) :: length
        if (count([length%is_present, r%arrays([OFFSETS_, HEADS_, KEYS_, GROUPS_])%is_present]) > 1) &
            call refuse(r%err, 'give only one of segment_length, offsets, heads, keys and groups')
        if (r%arrays(OFFSETS_)%is_present) call take_offsets(r)
        if (.not. length%is_present) return
        if (is_integer(length)) r%job%segment_length = get_integer(length, 0_int64)
        if (r%job%segment_length < 1) call refuse(r%err, 'segment_length must be an integer of 1 or more')
    end subroutine

    pure recursive logical function is_marked(r)
        type(request), intent(in) :: r
        is_marked = r%arrays(HEADS_)%is_present .or. r%arrays(KEYS_)%is_present
    end function

    recursive subroutine take_offsets(r)
        type(request), intent(inout), target :: r
        integer(int64) :: k, last, past
        if (element_count(r%arrays(OFFSETS_)) == 0) call refuse(r%err, 'offsets must be one integer or more')
        call get_integers(r%arrays(OFFSETS_), r%offsets, r%err)
        if (r%err%code /= 0) return
        last = size(r%offsets, kind=int64)
        past = line_length(r) + 1
        if (r%offsets(1) /= 1 .or. r%offsets(last) /= past) &
            call refuse(r%err, 'offsets must run from 1 to ' // &
                trim(merge('size(in, dim)', 'size(in)     ', has_many_lines(r))) // ' + 1, which is ' // &
                trim(text([past])) // ', but their ends are ' // trim(text([r%offsets(1), r%offsets(last)])))
        do k = 2, last
            if (r%offsets(k) >= r%offsets(k - 1)) cycle
            call refuse(r%err, 'offsets decrease at element ' // trim(text([k])) // ': ' // &
                trim(text(r%offsets(k - 1:k))))
            exit
        end do
        if (r%err%code /= 0) return
        r%offsets = r%offsets - 1
        r%arrays(OFFSETS_) = named('offsets', view_i64(r%offsets), r%err)
        r%job%segment_count = last - 1
    end subroutine

    ! The totals and the inits have one shape. If no other argument says how many segments there are, that does.
    recursive subroutine check_totals(r)
        type(request), intent(inout) :: r
        type(view) :: each
        associate (in => r%arrays(IN_), totals => r%arrays(TOTALS_), length => r%job%segment_length, &
                n => line_length(r))
            if (r%arrays(RUN_KEYS_)%is_present .and. .not. (r%arrays(KEYS_)%is_present .and. totals%is_present)) &
                call refuse(r%err, 'run_keys needs keys, and a reduce or totals')
            each = r%arrays(merge(TOTALS_, INITS_, totals%is_present))
            if (.not. each%is_present) return
            if (is_marked(r) .or. r%arrays(GROUPS_)%is_present) then
                call take_room(r, each)
            else if (r%arrays(OFFSETS_)%is_present) then
                call expect_shape(each, shape_for_segments(r, r%job%segment_count), r%err)
            else if (length > 0) then
                call expect_shape(each, shape_for_segments(r, n / length + min(1_int64, mod(n, length))), r%err)
            else if (r%dim > 0) then
                call expect_shape(each, [in%extents(:r%dim - 1), in%extents(r%dim + 1:in%rank)], r%err)
            else
                r%gives_subscripts = r%gives_positions .and. totals%rank > 0 .and. .not. r%is_spread
                call expect_shape(each, pack([int(in%rank, int64)], r%gives_subscripts), r%err)
            end if
            call expect_shape(r%arrays(INITS_), each%extents(:each%rank), r%err)
        end associate
    end subroutine

    recursive subroutine take_room(r, each)
        type(request), intent(inout) :: r
        type(view), intent(in) :: each
        if (has_many_lines(r) .and. is_marked(r) .and. .not. r%shares_marks) call refuse(r%err, &
            'along a dim, heads or keys must be one vector for all lines, to give each run a total or an init')
        if (each%rank /= 1 .and. .not. has_many_lines(r)) &
            call refuse(r%err, trim(each%name) // ' must be a vector, with room for each segment')
        r%job%segment_count = each%extents(max(r%dim, 1))
        call expect_shape(each, shape_for_segments(r, r%job%segment_count), r%err)
        call expect_shape(r%arrays(RUN_KEYS_), [r%job%segment_count], r%err)
    end subroutine

    ! That of an array with so many elements for each line.
    pure recursive function shape_for_segments(r, count) result(extents)
        type(request), intent(in) :: r
        integer(int64), intent(in) :: count
        integer(int64) :: extents(merge(r%arrays(IN_)%rank, 1, r%dim > 0))
        extents = r%arrays(IN_)%extents(:size(extents))
        extents(max(r%dim, 1)) = count
    end function

    ! A scan with neither totals nor inits has as many as its largest group needs.
    recursive subroutine cut_into_groups(r)
        type(request), intent(inout), target :: r
        logical :: is_counted
        associate (in => r%arrays(IN_), groups => r%arrays(GROUPS_))
            if (r%dim > 0 .or. groups%rank == 1) then
                call expect_shape(groups, [line_length(r)], r%err)
            else
                call expect_shape(groups, in%extents(:in%rank), r%err)
            end if
            is_counted = any(r%arrays([TOTALS_, INITS_])%is_present)
            if (.not. is_counted) r%job%segment_count = MOST_GROUPS
            call take_groups(groups, r%groups, r%job, r%err)
            if (r%err%code == 0 .and. .not. is_counted) r%job%segment_count = max(0_int64, maxval(r%groups) + 1)
        end associate
    end subroutine

    ! The outputs that count elements.
    recursive subroutine check_integers(r, count)
        type(request), intent(inout) :: r
        type(view), intent(in) :: count
        call expect_integer(count, element_count(r%arrays(IN_)), r%err)
        if (count%is_present .and. .not. (is_marked(r) .and. r%arrays(TOTALS_)%is_present)) &
            call refuse(r%err, 'segments needs heads or keys, and a reduce or totals')
        if (.not. r%gives_positions) return
        call expect_integer(r%arrays(OUT_), line_length(r), r%err)
        call expect_integer(r%arrays(TOTALS_), line_length(r), r%err)
    end subroutine

    recursive subroutine take_types(r)
        type(request), intent(inout) :: r
        integer(c_int), parameter :: ROLES(*) = [SCAND_OP_INPUT, SCAND_OP_OUTPUT, SCAND_OP_OUTPUT, &
            SCAND_OP_ACCUMULATOR, SCAND_OP_ACCUMULATOR]
        integer, parameter :: OPERANDS(*) = [IN_, OUT_, TOTALS_, INIT_, INITS_]
        integer :: k
        do k = IN_, INIT_
            associate (v => r%arrays(k))
                if (.not. v%is_present) cycle
                if (r%is_users_op .and. any(OPERANDS == k)) then
                    call take_users_type(v, r%job%op, ROLES(findloc(OPERANDS, k, 1)), r%err)
                else if (v%type == 0) then
                    call refuse(r%err, trim(v%name) // ' is of a type or kind that scand lacks')
                end if
            end associate
        end do
        if (r%job%acc_type == 0 .and. .not. r%is_users_op) call choose_accumulator(r)
    end subroutine

    ! Where libscand's default, the output's type, would not do what an assignment does.
    recursive subroutine choose_accumulator(r)
        type(request), intent(inout) :: r
        if (any(r%arrays([OUT_, TOTALS_])%is_logical)) then
            r%job%acc_type = SCAND_BOOL ! No other is sure to leave a logical 0 or 1.
        else if (any(r%arrays(IN_)%type == [SCAND_F32, SCAND_F64]) .and. &
                (is_integer(r%arrays(OUT_)) .or. is_integer(r%arrays(TOTALS_)))) then
            select case (scand_op_name(r%job%op))
            case ('any', 'all', 'count', 'argmin', 'argmax')
            case default
                r%job%acc_type = SCAND_F64 ! Fractions are lost at the end, not from each element.
            end select
        end if
    end subroutine

    ! A record is taken on its size for the operator's type, and an integer for C's unsigned one. A struct's type is 0.
    recursive subroutine take_users_type(v, op, role, err)
        type(view), intent(inout) :: v
        type(c_ptr), intent(in) :: op
        integer(c_int), intent(in) :: role
        type(scand_error), intent(inout) :: err
        type(scand_layout), pointer :: layout
        call c_f_pointer(scand_op_layout(op, role), layout)
        if (v%type /= 0 .and. layout%type /= 0 .and. .not. stands_for_unsigned(v, layout%type)) return
        v%type = layout%type
        if (v%element_size /= layout%size) call refuse(err, trim(v%name) // ' has elements of ' // &
            trim(text([v%element_size])) // " bytes, but the operator's have " // trim(text([int(layout%size, int64)])))
    end subroutine

    recursive subroutine run(r, count, client, comm)
        type(request), intent(inout), target :: r
        type(view), intent(in) :: count
        type(c_ptr), intent(in), optional :: client
        type(ranks), intent(in), optional :: comm
        type(view) :: in, out, totals
        type(scand_mpi_kept) :: runs
        integer :: k
        logical :: is_ready
        in = r%arrays(IN_)
        out = r%arrays(OUT_)
        totals = r%arrays(TOTALS_)
        if (r%err%code == 0 .and. r%dim == 0) then
            do k = IN_, KEYS_
                call make_line(r%arrays(k), r%copies(k)%at, r%err)
            end do
            call make_field_lines(r%in_fields, r%err)
            if (r%job%kind /= SCAND_KIND_REDUCE) call make_field_lines(r%out_fields, r%err)
        end if
        is_ready = r%err%code == 0
        if (is_ready) call fill_job(r)
        call run_job(r%job, runs, r%err, client, comm)
        if (is_ready .and. count%is_present) call set_integer(count, 0_int64, runs%count)
        if (r%err%code /= 0) return
        if (r%gives_positions) call count_from_1(r%arrays(OUT_))
        if (allocated(r%copies(OUT_)%at)) call copy_elements(out, r%arrays(OUT_))
        call return_fields(r%out_fields)
        if (is_marked(r)) totals%extents(max(r%dim, 1)) = runs%count
        if (r%gives_subscripts) then
            call spread_subscripts(totals, in%extents(:in%rank))
        else if (r%gives_positions) then
            call count_from_1(totals)
        end if
    end subroutine

    recursive subroutine fill_job(r)
        type(request), intent(inout), target :: r
        integer :: k
        associate (job => r%job, in => r%arrays(IN_), totals => r%arrays(TOTALS_))
            job%rank = int(in%rank, c_int)
            job%extents(:in%rank) = in%extents(in%rank:1:-1)
            job%axis = int(in%rank - max(r%dim, 1), c_int)
            call keep_dim(totals, r%dim, in%rank)
            call keep_dim(r%arrays(INITS_), r%dim, in%rank)
            do k = 1, r%out_fields%count
                call keep_dim(r%out_fields%arrays(k), r%dim, in%rank)
            end do
            job%in = array_for(r, IN_)
            if (job%kind /= SCAND_KIND_REDUCE) then
                job%out = array_for(r, OUT_)
                job%totals = array_for(r, TOTALS_)
            else
                job%out = array_for(r, TOTALS_)
            end if
            call list_fields(r%in_fields, job%rank, job%in, job%in_fields, job%in_field_count)
            call list_fields(r%out_fields, job%rank, job%out, job%out_fields, job%out_field_count)
            job%heads = array_for(r, HEADS_)
            job%keys = array_for(r, KEYS_)
            job%inits = array_for(r, INITS_)
            job%run_keys = array_for(r, RUN_KEYS_)
            job%offsets = array_for(r, OFFSETS_)
            if (r%arrays(INIT_)%is_present) job%init = element_at(r%arrays(INIT_), 0_int64)
            if (r%arrays(INIT_)%is_present) job%init_type = r%arrays(INIT_)%type
        end associate
    end subroutine

    ! A job's totals keep the dimension that Fortran's lose.
    pure recursive subroutine keep_dim(v, dim, rank)
        type(view), intent(inout) :: v
        integer, intent(in) :: dim, rank
        if (dim > 0 .and. v%rank < rank) v%strides(dim:) = eoshift(v%strides(dim:), -1)
    end subroutine

    recursive function array_for(r, k) result(array)
        type(request), intent(inout), target :: r
        integer, intent(in) :: k
        type(scand_array) :: array
        array = job_array(r%arrays(k), merge(1_c_int32_t, r%job%rank, k >= RUN_KEYS_), r%strides(:, k))
    end function

    ! Turns the first element of `v`, C's position in array element order, into subscripts.
    recursive subroutine spread_subscripts(v, extents)
        type(view), intent(in) :: v
        integer(int64), intent(in) :: extents(:)
        integer(int64) :: position, d
        position = get_integer(v, 0_int64) + 1
        do d = 1, size(extents)
            if (position > 0) then
                call set_integer(v, d - 1, mod((position - 1) / product(extents(:d - 1)), extents(d)) + 1)
            else
                call set_integer(v, d - 1, 0_int64)
            end if
        end do
    end subroutine
end module
