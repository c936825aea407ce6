! Users' operators, and scand.h's own calls.
module library_tests
    use checks
    implicit none
    private
    public :: test_users_operators, test_jobs

    type, bind(c) :: item
        integer(c_int32_t) :: id, value
    end type

contains

    subroutine test_users_operators(top)
        character(*), intent(in) :: top
        type(c_ptr) :: least, plus
        type(scand_error) :: err
        type(scand_layout), pointer :: layout
        type(scand_field), pointer :: fields(:)
        type(item) :: items(5, 6), best(5), one
        integer :: values(5, 6), sums(3), k
        integer(int64) :: both
        real :: reals(3)
        call check(scand_op_load(c_null_ptr, top // '/examples/operators/least.c', least) == 0, 'scand_op_load')
        values = reshape(picks(size(values), 0, 9), shape(values))
        items%value = values
        items%id = spread([(k, k = 1, 6)], 1, 5)
        best = item(-7, -7)
        call scand_reduce_records(items, best, dim=2, user_op=least)
        call check(all(best%id == minloc(values, 2) .and. best%value == minval(values, 2)), 'records along a dim')
        call scand_reduce_records(items(2:4, ::2), one, user_op=least)
        call check(one%value == minval(values(2:4, ::2)), 'a section of records')
        best = item(-7, -7)
        call scand_reduce_records(transpose(items(5:1:-2, :)), best(::2), dim=1, user_op=least)
        call check(all(best(::2)%value == minval(values(5:1:-2, :), 2)) .and. all(best(2::2)%id == -7), &
            'strided records')
        call scand_scan_records(items(:, 1), best, user_op=least, init=item(42, -1))
        call check(all(best%id == 42), 'a record as init')
        call scand_reduce_records(items(:pick(0, 0), :), one, user_op=least)
        call check(one%id == huge(0), 'no records')
        call scand_reduce_records(values, one, user_op=least, stat=stat, errmsg=errmsg)
        call check_refused("in has elements of 4 bytes, but the operator's have 8")
        call scand_reduce_records(items, k, user_op=least, stat=stat, errmsg=errmsg)
        call check_refused('out has elements of 4 bytes')
        call scand_reduce_records(items, one, init=0, user_op=least, stat=stat, errmsg=errmsg)
        call check_refused('init has elements of 4 bytes')
        call scand_reduce(items, k, stat=stat, errmsg=errmsg)
        call check_refused('in is of a type or kind')
        call scand_reduce(items(::2, :), both, user_op=least, stat=stat, errmsg=errmsg)
        call check_refused('for structs use scand_scan_records')

        call c_f_pointer(scand_op_layout(least, SCAND_OP_OUTPUT), layout)
        call c_f_pointer(layout%fields, fields, [layout%field_count])
        call check(scand_string(fields(2)%path) == 'value' .and. fields(2)%offset == 4, 'scand_op_layout')
        call check(scand_op_has_identity(least) == 1, 'scand_op_has_identity')
        call check(scand_op_fingerprint(least) /= scand_op_fingerprint(c_null_ptr), 'scand_op_fingerprint')
        call scand_op_destroy(least)

        k = scand_op_create(c_null_ptr, 'plus.c ', 'unsigned combine(unsigned a, unsigned b) { return a + b; }', plus)
        call check(scand_op_name(plus) // '.' == 'plus.c.', 'scand_op_create')
        call scand_scan([1, 2, 3], sums, user_op=plus, init=10_int64)
        call check(all(sums == [11, 13, 16]), 'integers stand for unsigned ones')
        call scand_scan([1, 2, 3], reals, user_op=plus, stat=stat, errmsg=errmsg)
        call check_refused('f32')
        call scand_scan_records([1., 2., 3.], sums, plus, stat=stat, errmsg=errmsg)
        call check_refused('f32')
        call scand_scan([1, 2, 3], sums, user_op=plus, init=20)
        call check(all(sums == [21, 23, 26]), 'an integer stands for an unsigned init')
        call scand_op_destroy(plus)
        k = scand_op_create(c_null_ptr, 'bad.c', 'int *p;', plus, err)
        call check(k == SCAND_ERR_INVALID .and. index(scand_message(err), 'bad.c:1:5: ') == 1, 'a bad operator')
    end subroutine

    subroutine test_jobs()
        integer(c_int64_t), parameter :: N = 100
        type(c_ptr) :: client, device, borrowed, mapped
        type(scand_job) :: jobs(3)
        type(scand_result) :: results(3)
        type(scand_error) :: err
        type(scand_array) :: host
        integer, pointer :: x(:)
        integer, target :: want(N), peak
        integer :: k, reaped
        call check(scand_connect('/none/scand.sock', client, err) == SCAND_ERR_NO_DAEMON, 'a path')
        call check(scand_connect('', client) == 0, 'scand_connect')
        x => null()
        call scand_allocate(x, N, client)
        x = picks(size(x), -99, 99)
        want = [(maxval(x(:k)), k = 1, size(x))]
        call check(scand_buffer_create(client, SCAND_DEVICE, 4 * N, device) == 0, 'scand_buffer_create')
        call check(scand_buffer_size(device) == 4 * N, 'scand_buffer_size')
        call check(scand_buffer_map(device, mapped, err) < 0, 'scand_buffer_map')

        host = scand_array_at(c_loc(x), SCAND_I32)
        jobs(1) = scand_job(tag=1, kind=SCAND_KIND_COPY, in=host, out=scand_array(device, type=SCAND_I32))
        jobs(2) = scand_job(tag=2, op=scand_op_named('max'), flags=SCAND_LINKED, in=jobs(1)%out, out=jobs(1)%out)
        jobs(3) = scand_job(tag=3, kind=SCAND_KIND_COPY, in=jobs(1)%out, out=host)
        jobs%extents(1) = N
        call check(scand_submit(client, jobs, err) == 3, 'scand_submit')
        reaped = 0
        do k = 1, 3
            if (reaped < 3) reaped = reaped + scand_reap(client, results(reaped + 1:), -1)
        end do
        call check(all(results%tag == [1, 2, 3] .and. results%error%code == 0) .and. all(x == want), 'scand_reap')
        call check(scand_run(client, jobs(2), results(1)) == 0, 'scand_run')
        call check(results(1)%engine == SCAND_ENGINE_CPU, 'a result')
        call check(scand_cancel(client, 2_c_int64_t) == 0, 'scand_cancel')
        call check(scand_fd(client) > 2, 'scand_fd')
        call check(scand_reconnect(client) == 0, 'scand_reconnect')
        call scand_buffer_destroy(device)

        call scand_reduce(x, peak, op='max', client=client)
        call check(peak == want(N), 'a client')
        k = scand_scan_array(client, c_null_ptr, c_loc(x), SCAND_I32, c_loc(want), 0, N)
        k = scand_reduce_array(client, c_null_ptr, c_loc(x), SCAND_I32, c_loc(peak), 0, N)
        call check(peak == sum(x) .and. want(N) == peak, 'the one-line calls')
        call check(scand_buffer_borrow(client, N, borrowed) == 0, 'scand_buffer_borrow')
        call check(c_associated(scand_buffer_data(borrowed)), 'scand_buffer_data')
        call scand_buffer_return(borrowed)
        call scand_free(scand_alloc(client, 1_c_size_t))
        call check(scand_gpu_name(client) == '', 'scand_gpu_name')
        call check(scan(scand_version(), '.') > 1, 'scand_version')
        call check(scand_type_name(SCAND_BF16) == 'bf16', 'scand_type_name')
        call check(scand_type_size(SCAND_C128) == 16, 'scand_type_size')
        call scand_deallocate(x)
        call scand_disconnect(client)
    end subroutine
end module
