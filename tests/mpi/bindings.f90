! The module scand_mpi against plain loops on the whole array. All ranks draw the same numbers, and each checks its part.
program bindings
    use mpi_f08
    use scand_mpi
    use checks
    implicit none
    external :: integer_handles
    type, bind(c) :: item
        integer(c_int32_t) :: id, value
    end type
    type(MPI_Comm) :: world
    integer :: me, ranks, seeds, k

    call scand_mpi_reduce(0, [1], k, stat=stat, errmsg=errmsg)
    call check_refused('between MPI_Init and MPI_Finalize')
    call MPI_Init()
    world = MPI_COMM_WORLD
    call MPI_Comm_rank(world, me)
    call MPI_Comm_size(world, ranks)
    call random_seed(size=seeds)
    call random_seed(put=[(k, k = 1, seeds)])

    call vectors(0)
    call vectors(3)
    call vectors(300000)
    call exact_sums()
    call lines(3, 40, 5)
    call lines(2, 30000, 1)
    call records()
    call selects(0)
    call selects(5000)
    call whole_jobs()
    call refusals()
    call integer_handles()

    call MPI_Allreduce(MPI_IN_PLACE, failure_count, 1, MPI_INTEGER, MPI_SUM, world)
    if (me == 0 .and. failure_count == 0) print '(a, i0, a)', 'ok    fortran: ', check_count, ' checks on each rank'
    call MPI_Finalize()
    if (failure_count > 0) error stop

contains

    ! This rank has first:last. The parts of the first `count` ranks are uneven, and one of three or more is empty.
    subroutine cut(length, count, first, last)
        integer, intent(in) :: length, count
        integer, intent(out) :: first, last
        integer :: ends(0:ranks), r, empty
        ends = length
        ends(0) = 0
        empty = pick(1, max(1, count - 1))
        do r = 1, count - 1
            ends(r) = ends(r - 1)
            if (r /= empty .or. count < 3) ends(r) = ends(r) + pick(0, (length - ends(r)) * 2 / 3)
        end do
        first = ends(me) + 1
        last = ends(me + 1)
    end subroutine

    subroutine vectors(n)
        integer, intent(in) :: n
        integer :: x(n), first, last, at, i
        integer(int64) :: sums(0:n), got(2 * n), total
        x = picks(n, -1000, 1000)
        sums(0) = 7
        do i = 1, n
            sums(i) = sums(i - 1) + x(i)
        end do
        call cut(n, ranks, first, last)
        got = -1
        call scand_mpi_scan(world, x(first:last), got(2 * first:2 * last:2), exclusive=.true., init=7, totals=total)
        call check(all(got(2 * first:2 * last:2) == sums(first - 1:last - 1)) .and. all(got(::2) == -1), 'offsets')
        call check(total == sums(n), 'a total')
        call scand_mpi_reduce(world, x(first:last), at, op='argmax')
        call check(at == maxloc(x, 1), 'a position counts from 1 in the whole array')
        if (n > 3) return
        sums(1:) = [(minval(x(i:)), i = 1, n)]
        call scand_mpi_scan(world, x(first:last), op='min', reverse=.true.)
        call check(all(x(first:last) == sums(first:last)), 'a reverse scan in place')
    end subroutine

    ! The sums have under 113 bits, so those in quadruple precision are exact.
    subroutine exact_sums()
        integer, parameter :: N = 2000
        real(real64) :: x(N), wanted(N), got(N), total
        real(real128) :: running
        type(MPI_Comm) :: comm
        integer :: count, first, last, i
        x = picks(N, -2**29, 2**29) * 2.0_real64**picks(N, -30, 30)
        running = 0
        do i = 1, N
            running = running + x(i)
            wanted(i) = real(running, real64)
        end do
        do count = 1, ranks
            call MPI_Comm_split(world, merge(0, 1, me < count), me, comm)
            call cut(N, count, first, last)
            got = -1
            if (me < count) then
                call scand_mpi_scan(comm, x(first:last), got(first:last), exact=.true.)
                call scand_mpi_reduce(comm%MPI_VAL, x(first:last), total, exact=.true.)
                call check(all(got(first:last) == wanted(first:last)) .and. total == wanted(N), 'exact sums')
            end if
            call MPI_Comm_free(comm)
        end do
    end subroutine

    subroutine lines(inner, n, outer)
        integer, intent(in) :: inner, n, outer
        integer :: x(inner, n, outer), at(inner, outer), first, last, i
        real(real64) :: sums(inner, n, outer), got(inner, n, outer), totals(inner, outer), total
        x = reshape(picks(size(x), -1000, 1000), shape(x))
        sums = x
        do i = 2, n
            sums(:, i, :) = sums(:, i - 1, :) + x(:, i, :)
        end do
        call cut(n, ranks, first, last)
        got = -1
        call scand_mpi_scan(world, x(:, first:last, :), got(:, first:last, :), dim=2, totals=totals)
        call check(all(got(:, first:last, :) == sums(:, first:last, :)) .and. all(totals == sum(x, 2)), 'lines')
        call check(all(got(:, :first - 1, :) == -1) .and. all(got(:, last + 1:, :) == -1), 'what lies between')
        call scand_mpi_reduce(world, x(:, first:last, :), at, dim=2, op='argmin')
        call check(all(at == minloc(x, 2)), 'positions along a dim')
        call scand_mpi_reduce(world, x(:, first:last, :), total)
        call check(total == sum(x), 'without a dim, all is one line')
    end subroutine

    subroutine records()
        type(item) :: items(100), best, bests(100)
        type(c_ptr) :: least
        integer :: values(100), first, last, i
        values = picks(100, 0, 30)
        items = [(item(i, values(i)), i = 1, 100)]
        call cut(100, ranks, first, last)
        call check(scand_op_load(c_null_ptr, 'examples/operators/least.c', least) == 0, 'an operator')
        call scand_mpi_reduce_records(world, items(first:last), best, least)
        call check(best%id == minloc(values, 1), 'a reduce of records')
        call scand_mpi_scan_records(world, items(first:last), bests(first:last), least)
        call check(all(bests(first:last)%id == [(minloc(values(:i), 1), i = first, last)]), 'a scan of records')
        call scand_mpi_select_records(world, items(first:last), values(first:last) > 9, bests, i)
        call check(all(bests(:i)%id == pack(items(first:last)%id, values(first:last) > 9)), 'a select of records')
    end subroutine

    subroutine selects(n)
        integer, intent(in) :: n
        real :: x(n), kept(n)
        logical :: mask(n)
        integer :: positions(n), wanted(n), first, last, own, total, i
        integer(int64) :: offset
        x = real(picks(n, -9, 9))
        mask = x > 0
        wanted = pack([(i, i = 1, n)], mask, [(0, i = 1, n)])
        call cut(n, ranks, first, last)
        call scand_mpi_select(world, x(first:last), x(first:last) > 0, kept, own, offset, total, positions)
        call check(own == count(mask(first:last)) .and. offset == count(mask(:first - 1)) .and. total == count(mask), &
            'the counts of a select')
        call check(all(positions(:own) == wanted(offset + 1:offset + own)) .and. all(kept(:own) == x(positions(:own))), &
            'what a select keeps')
        positions = -1
        call scand_mpi_find(world, mask(first:last), positions, own, total=total)
        call check(all(positions(:own) == wanted(offset + 1:offset + own)) .and. total == count(mask), 'a find')
    end subroutine

    subroutine whole_jobs()
        integer, target :: own, sum_so_far
        type(scand_job) :: job
        type(scand_mpi_kept) :: kept
        own = me
        job%in = scand_array_at(c_loc(own), SCAND_I32)
        job%out = scand_array_at(c_loc(sum_so_far), SCAND_I32)
        job%extents(1) = 1
        call scand_mpi_run(world, job)
        call check(sum_so_far == me * (me + 1) / 2, 'a job')
        job%kind = SCAND_KIND_SELECT
        job%mask = job%in
        job%room = 1
        call scand_mpi_run(world, job, kept)
        call check(all([kept%count, kept%offset, kept%total] == [min(me, 1), max(me - 1, 0), ranks - 1]), 'a select job')
    end subroutine

    subroutine refusals()
        integer :: x(100), out(100), own, on_2
        integer(int8) :: narrow
        x = 1
        out = -1
        on_2 = merge(1, 0, me == 2)
        call scand_mpi_scan(world, x(:4), out(:4 - on_2), stat=stat, errmsg=errmsg)
        call check_refused('rank 2: out has the shape [3], but needs [4]')
        call scand_mpi_scan(world, x, out, op=merge('max', 'sum', me == 2), stat=stat, errmsg=errmsg)
        call check_refused('rank 2: op is another operator')
        call scand_mpi_select(world, x(:4), x(:4 - on_2), out, own, stat=stat, errmsg=errmsg)
        call check_refused('rank 2: mask has the shape [3], but needs [4]')
        call scand_mpi_reduce(world, x, out(:1), op='argmax', stat=stat, errmsg=errmsg)
        call check_refused('rank 0: out has the shape [1], but needs []')
        call scand_mpi_scan(MPI_COMM_NULL, x, out, stat=stat, errmsg=errmsg)
        call check_refused('MPI_COMM_NULL')
        call check(all(out == -1), 'a refused call writes nothing')
        call scand_mpi_find(world, x, out, own, offset=narrow, stat=stat, errmsg=errmsg)
        call check_refused('offset must be of an integer kind that holds')
        call scand_mpi_reduce(world, x(:64), narrow, op='argmax', stat=stat, errmsg=errmsg)
        call check_refused('rank 1: positions need an integer type that holds 128, not i8')
    end subroutine
end program

subroutine integer_handles()
    use mpi
    use scand_mpi
    use checks
    implicit none
    integer :: backwards, me, ranks, x(1), total, ierror
    call MPI_Comm_rank(MPI_COMM_WORLD, me, ierror)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
    call MPI_Comm_split(MPI_COMM_WORLD, 0, -me, backwards, ierror)
    x = 1
    call scand_mpi_scan(backwards, x, totals=total)
    call check(x(1) == ranks - me .and. total == ranks, 'the order is that of the communicator')
    call MPI_Comm_free(backwards, ierror)
end subroutine
