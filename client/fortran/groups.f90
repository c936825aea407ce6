! Groups, which count from 1 here, and the two calls that need nothing else: sorting them, and counting them.
module scand_groups
    use, intrinsic :: iso_c_binding
    use, intrinsic :: iso_fortran_env, only: int8, int64
    use scand_c_api
    use scand_calls
    use scand_views
    use scand_typed
    implicit none
    private
    public :: take_groups, do_group, do_bincount

    integer(int64), parameter, public :: MOST_GROUPS = 2_int64**31

contains

    ! Gives the job a copy that counts from 0, in `keys`. Each group must be among the job's segment_count. The daemon
    ! would check that too, but its message would count from 0.
    recursive subroutine take_groups(groups, keys, job, err)
        type(view), intent(in) :: groups
        integer(int64), allocatable, intent(out), target :: keys(:)
        type(scand_job), intent(inout) :: job
        type(scand_error), intent(inout) :: err
        integer(int8), allocatable, target :: copy(:)
        type(view) :: line
        integer(int64) :: k
        if (.not. is_integer(groups) .or. groups%rank == 0) call refuse(err, 'groups must be an array of integers')
        if (err%code /= 0) return
        line = groups
        call make_line(line, copy, err)
        call get_integers(line, keys, err)
        if (err%code /= 0) return
        do k = 1, size(keys, kind=int64)
            if (keys(k) < 1 .or. keys(k) > job%segment_count) then
                call refuse(err, 'element ' // trim(text([k])) // ' of groups is ' // trim(text(keys(k:k))) // &
                    ', but they count from 1 to ' // trim(text([job%segment_count])))
                return
            end if
            keys(k) = keys(k) - 1
        end do
        job%groups = scand_array_at(element_at(view_i64(keys), 0_int64), SCAND_I64)
    end subroutine

    recursive subroutine do_group(caller, groups, order, offsets, engine, client, stat, errmsg)
        character(*), intent(in) :: caller
        type(view), intent(in) :: groups, order, offsets
        integer(c_int), intent(in), optional :: engine
        type(c_ptr), intent(in), optional :: client
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        integer(int64), target :: strides(1, 2)
        type(view) :: v(3)
        type(scand_job) :: job
        type(scand_error) :: err
        v(1) = named('groups', groups, err)
        v(2) = named('order', order, err)
        v(3) = named('offsets', offsets, err)
        call expect_shape(v(2), [element_count(groups)], err)
        call expect_known_size(v(:2), err)
        if (offsets%rank /= 1 .or. element_count(offsets) == 0) &
            call refuse(err, 'offsets must be a vector, with an element for each group and one more')
        call expect_integer(v(2), element_count(groups), err)
        call expect_integer(v(3), element_count(groups) + 1, err)
        job%kind = SCAND_KIND_GROUP
        job%segment_count = element_count(offsets) - 1
        job%order = job_array(order, 1_c_int32_t, strides(:, 1))
        job%group_offsets = job_array(offsets, 1_c_int32_t, strides(:, 2))
        call run(job, v(1), engine, client, err)
        if (err%code == 0) call count_from_1(order)
        if (err%code == 0) call count_from_1(offsets)
        call report(caller, err, stat, errmsg)
    end subroutine

    recursive subroutine do_bincount(caller, groups, out, engine, client, stat, errmsg)
        character(*), intent(in) :: caller
        type(view), intent(in) :: groups, out
        integer(c_int), intent(in), optional :: engine
        type(c_ptr), intent(in), optional :: client
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        integer(int64), target :: strides(1)
        type(view) :: v(2)
        type(scand_job) :: job
        type(scand_error) :: err
        v(1) = named('groups', groups, err)
        v(2) = named('out', out, err)
        call expect_known_size(v(:1), err)
        if (out%rank /= 1) call refuse(err, 'out must be a vector, with an element for each group')
        call expect_integer(v(2), element_count(groups), err)
        job%kind = SCAND_KIND_REDUCE
        job%op = scand_op_named('count')
        job%segment_count = element_count(out)
        job%out = job_array(out, 1_c_int32_t, strides)
        call run(job, v(1), engine, client, err)
        call report(caller, err, stat, errmsg)
    end subroutine

    ! Does nothing after a fault.
    recursive subroutine run(job, groups, engine, client, err)
        type(scand_job), intent(inout) :: job
        type(view), intent(in) :: groups
        integer(c_int), intent(in), optional :: engine
        type(c_ptr), intent(in), optional :: client
        type(scand_error), intent(inout) :: err
        integer(int64), allocatable, target :: keys(:)
        type(scand_mpi_kept) :: found
        if (present(engine)) job%engine = engine
        job%extents(1) = element_count(groups)
        call take_groups(groups, keys, job, err)
        call run_job(job, found, err, client)
    end subroutine
end module
