! Copies, gathers, scatters, repeats and selects in Fortran's terms: column-major, and everything counted from 1.
! libscand trusts a job's extents, so every shape and element size is checked here.
module scand_moves
    use, intrinsic :: iso_c_binding
    use, intrinsic :: iso_fortran_env, only: int64
    use scand_c_api
    use scand_calls
    use scand_views
    use scand_typed
    implicit none
    private
    public :: do_copy, do_indexed, do_repeat, do_select

    ! A call's arrays. BY_ is its mask, index or counts.
    integer, parameter :: IN_ = 1, BY_ = 2, OUT_ = 3, OTHERS_ = 4, POSITIONS_ = 5

    ! A call on its way to being a job, with all that the job points to.
    type :: request
        type(view) :: arrays(POSITIONS_)
        type(bytes) :: copies(BY_) ! of sections that are no line, when they must be
        integer(int64), allocatable :: integers(:) ! an index or offsets, from 0
        integer(int64) :: strides(SCAND_MAX_RANK, POSITIONS_) ! row-major
        type(scand_job) :: job
        type(scand_mpi_kept) :: kept
        type(scand_error) :: err
    end type

contains

    ! ---- What they share ----

    recursive subroutine begin(r, kind, in, out, engine)
        type(request), intent(inout) :: r
        integer(c_int), intent(in) :: kind
        type(view), intent(in), optional :: in, out
        integer(c_int), intent(in), optional :: engine
        r%job%kind = kind
        if (present(engine)) r%job%engine = engine
        r%arrays(IN_) = named('in', in, r%err)
        r%arrays(OUT_) = named('out', out, r%err)
    end subroutine

    ! Elements that are not converted move as records.
    recursive subroutine take_records(r)
        type(request), intent(inout) :: r
        integer :: k
        associate (in => r%arrays(IN_))
            do k = OUT_, OTHERS_
                associate (v => r%arrays(k))
                    if (v%is_present .and. (v%type /= in%type .or. v%element_size /= in%element_size .or. &
                        (v%is_logical .neqv. in%is_logical))) call refuse(r%err, trim(v%name) // &
                        ' must have the type and kind of in')
                end associate
            end do
            if (in%element_size == 0) call refuse(r%err, 'in has elements of no bytes')
            r%job%record_size = in%element_size
        end associate
        r%arrays([IN_, OUT_, OTHERS_])%type = 0
    end subroutine

    recursive subroutine expect_vector(v, err)
        type(view), intent(in) :: v
        type(scand_error), intent(inout) :: err
        if (v%is_present .and. v%rank /= 1) call refuse(err, trim(v%name) // ' must be a vector')
    end subroutine

    ! The job has the shape of `v`, and works along its `dim`.
    recursive subroutine take_shape(r, v, dim)
        type(request), intent(inout) :: r
        type(view), intent(in) :: v
        integer, intent(in) :: dim
        r%job%rank = int(v%rank, c_int)
        r%job%extents(:v%rank) = v%extents(v%rank:1:-1)
        r%job%axis = int(v%rank - dim, c_int)
    end subroutine

    recursive function array_for(r, k) result(array)
        type(request), intent(inout), target :: r
        integer, intent(in) :: k
        type(scand_array) :: array
        array = job_array(r%arrays(k), r%job%rank, r%strides(:, k))
    end function

    recursive function integers_for(r) result(array)
        type(request), intent(inout), target :: r
        type(scand_array) :: array
        array = scand_array_at(element_at(view_i64(r%integers), 0_int64), SCAND_I64)
    end function

    recursive subroutine run(r, client, comm)
        type(request), intent(inout), target :: r
        type(c_ptr), intent(in), optional :: client
        type(ranks), intent(in), optional :: comm
        if (r%err%code == 0) then
            r%job%in = array_for(r, IN_)
            r%job%out = array_for(r, OUT_)
        end if
        call run_job(r%job, r%kept, r%err, client, comm)
    end subroutine

    ! ---- Copies ----

    recursive subroutine do_copy(caller, in, out, engine, client, stat, errmsg)
        character(*), intent(in) :: caller
        type(view), intent(in) :: in, out
        integer(c_int), intent(in), optional :: engine
        type(c_ptr), intent(in), optional :: client
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        type(request), target :: r
        call begin(r, SCAND_KIND_COPY, in, out, engine)
        if (in%rank == 0) call refuse(r%err, 'in must be an array')
        if (in%is_logical .neqv. out%is_logical) call refuse(r%err, 'in and out must both be logical, or neither')
        call expect_shape(r%arrays(OUT_), in%extents(:in%rank), r%err)
        call expect_known_size(r%arrays([IN_, OUT_]), r%err)
        call take_shape(r, in, 1)
        call run(r, client)
        call report(caller, r%err, stat, errmsg)
    end subroutine

    ! ---- Gathers and scatters ----

    recursive subroutine do_indexed(caller, gathers, in, index, out, dim, lower, engine, client, stat, errmsg)
        character(*), intent(in) :: caller
        logical, intent(in) :: gathers ! or else it scatters
        type(view), intent(in) :: in, index, out
        integer, intent(in), optional :: dim, lower
        integer(c_int), intent(in), optional :: engine
        type(c_ptr), intent(in), optional :: client
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        type(request), target :: r
        call begin(r, SCAND_KIND_COPY, in, out, engine)
        call take_index(r, index, merge(IN_, OUT_, gathers), merge(OUT_, IN_, gathers), dim, lower)
        call run(r, client)
        call report(caller, r%err, stat, errmsg)
    end subroutine

    ! `index` picks from one of the arrays, and the other is taken in order.
    recursive subroutine take_index(r, index, picked, in_order, dim, lower)
        type(request), intent(inout), target :: r
        type(view), intent(in) :: index
        integer, intent(in) :: picked, in_order
        integer, intent(in), optional :: dim, lower
        integer(int64) :: extents(SCAND_MAX_RANK), length
        integer :: along
        r%arrays(BY_) = named('index', index, r%err)
        call take_records(r)
        along = dim_of(r%arrays(picked), dim, r%err)
        if (r%err%code /= 0) return
        extents = r%arrays(picked)%extents
        length = extents(along)
        extents(along) = element_count(index)
        call expect_shape(r%arrays(in_order), extents(:r%arrays(picked)%rank), r%err)
        call expect_known_size(r%arrays([BY_, in_order]), r%err)
        call get_integers(r%arrays(BY_), r%integers, r%err)
        if (r%err%code == 0) call count_from_0(r, r%arrays(picked)%name, length, lower)
        if (r%err%code /= 0) return
        call take_shape(r, r%arrays(in_order), along)
        if (picked == IN_) then
            r%job%in_index = integers_for(r)
            r%job%in_length = length
        else
            r%job%out_index = integers_for(r)
            r%job%out_length = length
        end if
    end subroutine

    recursive integer function dim_of(v, dim, err)
        type(view), intent(in) :: v
        integer, intent(in), optional :: dim
        type(scand_error), intent(inout) :: err
        dim_of = 1
        if (present(dim)) then
            dim_of = dim
            call expect_dim(v, dim, err)
        else if (v%rank /= 1) then
            call refuse(err, trim(v%name) // ' must be a vector, unless there is a dim')
        end if
    end function

    ! The daemon would check the index too, but its message would count from 0.
    recursive subroutine count_from_0(r, name, length, lower)
        type(request), intent(inout) :: r
        character(*), intent(in) :: name
        integer(int64), intent(in) :: length
        integer, intent(in), optional :: lower
        integer(int64) :: first, k
        first = 1
        if (present(lower)) first = lower
        do k = 1, size(r%integers, kind=int64)
            if (r%integers(k) < first .or. r%integers(k) > first + length - 1) then
                call refuse(r%err, 'index(' // trim(text([k])) // ') is ' // trim(text(r%integers(k:k))) // &
                    ', but ' // trim(name) // ' counts from ' // trim(text([first])) // ' to ' // &
                    trim(text([first + length - 1])))
                return
            end if
            r%integers(k) = r%integers(k) - first
        end do
    end subroutine

    ! ---- Repeats ----

    recursive subroutine do_repeat(caller, in, counts, out, engine, client, stat, errmsg)
        character(*), intent(in) :: caller
        type(view), intent(in) :: in, counts, out
        integer(c_int), intent(in), optional :: engine
        type(c_ptr), intent(in), optional :: client
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        type(request), target :: r
        call begin(r, SCAND_KIND_REPEAT, in, out, engine)
        r%arrays(BY_) = named('counts', counts, r%err)
        call take_records(r)
        call expect_vector(r%arrays(IN_), r%err)
        call expect_vector(r%arrays(OUT_), r%err)
        call expect_shape(r%arrays(BY_), in%extents(:1), r%err)
        call expect_known_size(r%arrays(IN_:OUT_), r%err)
        call get_integers(r%arrays(BY_), r%integers, r%err, spare=1)
        if (r%err%code == 0) call take_counts(r)
        call run(r, client)
        call report(caller, r%err, stat, errmsg)
    end subroutine

    ! Turns them into offsets, of which the last takes the spare place.
    recursive subroutine take_counts(r)
        type(request), intent(inout), target :: r
        integer(int64) :: k, count, total
        total = 0
        r%job%segment_count = element_count(r%arrays(IN_))
        do k = 1, r%job%segment_count
            count = r%integers(k)
            if (count < 0 .or. count > huge(total) - total) then
                call refuse(r%err, 'counts(' // trim(text([k])) // ') cannot be ' // trim(text([count])))
                return
            end if
            r%integers(k) = total
            total = total + count
        end do
        r%integers(r%job%segment_count + 1) = total
        call expect_shape(r%arrays(OUT_), [total], r%err)
        call take_shape(r, r%arrays(OUT_), 1)
        r%job%offsets = integers_for(r)
    end subroutine

    ! ---- Selects ----

    ! Without `in` and `out`, it finds only the positions. `offset` and `total` go with `comm`.
    recursive subroutine do_select(caller, in, mask, out, count, positions, others, engine, client, stat, errmsg, &
            comm, offset, total)
        character(*), intent(in) :: caller
        type(view), intent(in), optional :: in, out, positions, others
        type(view), intent(in) :: mask
        class(*), intent(inout), target :: count
        integer(c_int), intent(in), optional :: engine
        type(c_ptr), intent(in), optional :: client
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        type(ranks), intent(in), optional :: comm
        class(*), intent(inout), target, optional :: offset, total
        type(request), target :: r
        type(view) :: kept, before, all
        logical :: is_ready
        call begin(r, SCAND_KIND_SELECT, in, out, engine)
        r%arrays(BY_) = named('mask', mask, r%err)
        r%arrays(OTHERS_) = named('others', others, r%err)
        r%arrays(POSITIONS_) = named('positions', positions, r%err)
        kept = named('count', view_of_scalar(count), r%err)
        call expect_integer(kept, max(1_int64, element_count(mask)), r%err)
        before = named('offset', view_of_scalar(offset), r%err)
        all = named('total', view_of_scalar(total), r%err)
        call expect_integer(before, 0_int64, r%err)
        call expect_integer(all, 0_int64, r%err)
        if (present(in)) call take_records(r)
        if (present(in)) call expect_shape(r%arrays(BY_), in%extents(:in%rank), r%err)
        if (r%err%code == 0) call take_select(r)
        is_ready = r%err%code == 0
        call run(r, client, comm)
        if (is_ready) call set_integer(kept, 0_int64, r%kept%count)
        call expect_integer(before, r%kept%total, r%err) ! by the total, on which all ranks agree
        call expect_integer(all, r%kept%total, r%err)
        if (r%err%code == 0 .and. present(offset)) call set_integer(before, 0_int64, r%kept%offset)
        if (r%err%code == 0 .and. present(total)) call set_integer(all, 0_int64, r%kept%total)
        call report(caller, r%err, stat, errmsg)
    end subroutine

    recursive subroutine take_select(r)
        type(request), intent(inout), target :: r
        integer :: k
        if (r%arrays(BY_)%rank == 0) call refuse(r%err, 'mask must be an array')
        call expect_known_size(r%arrays([BY_, IN_]), r%err)
        do k = OUT_, POSITIONS_
            call expect_vector(r%arrays(k), r%err)
        end do
        do k = IN_, BY_
            call make_line(r%arrays(k), r%copies(k)%at, r%err)
        end do
        call take_shape(r, r%arrays(BY_), 1)
        r%job%first_index = 1
        r%job%room = minval(r%arrays([OUT_, POSITIONS_])%extents(1), r%arrays([OUT_, POSITIONS_])%is_present)
        r%job%others_room = element_count(r%arrays(OTHERS_))
        r%job%mask = array_for(r, BY_)
        r%job%others = array_for(r, OTHERS_)
        r%job%positions = array_for(r, POSITIONS_)
    end subroutine
end module
