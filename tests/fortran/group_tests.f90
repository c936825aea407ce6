! Groups, cuts along a dim, an init for each segment and the mean, against plain loops and the intrinsics.
module group_tests
    use checks
    implicit none
    private
    public :: test_groups, test_cuts_along_a_dim, test_groups_with_operators, test_group_refusals

    integer, parameter :: POISON = -77777
    integer, parameter :: BY_LENGTH = 1, BY_OFFSETS = 2, BY_HEADS = 3, BY_KEYS = 4, BY_GROUPS = 5

    type, bind(c) :: item
        integer(c_int32_t) :: id, value
    end type

contains

    subroutine test_groups()
        integer :: trial
        do trial = 1, 40
            call try_groups(pick(0, 200), pick(1, merge(5, 3000, mod(trial, 2) == 0)))
        end do
        call try_a_matrix_of_groups()
    end subroutine

    subroutine try_groups(n, m)
        integer, intent(in) :: n, m
        integer :: x(n), running(n), order(n), offsets(m + 1), sums(m), peaks(m), i, j
        integer(int16) :: groups(n)
        integer(int64) :: sizes(m)
        real(real64) :: means(m)
        x = picks(n, -99, 99)
        groups = int(picks(n, 1, m), int16)
        running = POISON; order = POISON; offsets = POISON; sums = POISON; peaks = POISON; sizes = POISON; means = 0

        call scand_scan(x, running, groups=groups)
        call check(all(running == [(sum(x(:i), groups(:i) == groups(i)), i = 1, n)]), 'a scan by groups')
        call scand_reduce(x, sums(m:1:-1), groups=groups)
        call check(all(sums(m:1:-1) == [(sum(x, groups == j), j = 1, m)]), 'a reduce by groups')
        call scand_reduce(x, peaks, op='argmax', groups=groups)
        call check(all(peaks == [(maxloc(x, 1, groups == j), j = 1, m)]), 'positions count in the whole line')
        call scand_bincount(groups, sizes)
        call check(all(sizes == [(count(groups == j), j = 1, m)]), 'a bincount')
        call scand_reduce(x, means, op='mean', groups=groups)
        call check(all(merge(means == sums(m:1:-1) / real(max(sizes, 1_int64), real64), means /= means, sizes > 0)), &
            'a mean, which is NaN of nothing')
        call scand_group(groups, order, offsets)
        call check(all(offsets == [(1 + count(groups < j), j = 1, m + 1)]) .and. &
            all([(order(count(groups < groups(i)) + count(groups(:i) == groups(i))) == i, i = 1, n)]), 'a stable sort')
    end subroutine

    subroutine try_a_matrix_of_groups()
        integer :: x(4, 3), groups(4, 3), totals(2), j
        x = reshape(picks(12, -99, 99), shape(x))
        groups = reshape(picks(12, 1, 2), shape(x))
        totals = [100, 200]
        call scand_reduce(x(:3, :), totals, groups=groups(2:, :), init=scand_each(totals))
        call check(all(totals == [(100 * j + sum(x(:3, :), groups(2:, :) == j), j = 1, 2)]), &
            'groups of the shape of in, with totals that go on')
    end subroutine

    subroutine test_cuts_along_a_dim()
        integer :: trial
        do trial = 1, 300
            call try_cut(picks(3, 1, 5), pick(1, 3), mod(trial, BY_GROUPS) + 1)
        end do
        call try_inits_of_whole_lines()
        call try_positions_in_runs()
    end subroutine

    ! Each place along the dim is given its segment, and the cut is made from that.
    subroutine try_cut(extents, dim, cut)
        integer, intent(in) :: extents(3), dim, cut
        integer, dimension(extents(1), extents(2), extents(3)) :: x, got, want
        integer, allocatable, dimension(:, :, :) :: inits, totals, want_totals, reduced
        integer :: of(extents(dim)), room(3), at(3), length, m, runs, i, j, k
        length = pick(1, 3)
        of = [((i - 1) / length + 1, i = 1, size(of))]
        if (cut > BY_LENGTH) of = picks(size(of), 1, 3)
        if (cut > BY_LENGTH .and. cut < BY_GROUPS) of = [(1 + count(of(2:i) == 1), i = 1, size(of))]
        m = maxval(of) + merge(0, pick(0, 2), cut == BY_LENGTH)
        room = merge(m, extents, [1, 2, 3] == dim)
        x = reshape(picks(size(x), -99, 99), extents)
        allocate (inits, source=reshape(picks(product(room), -999, 999), room))
        allocate (totals, reduced, want_totals, source=inits)
        do k = 1, extents(3)
            do j = 1, extents(2)
                do i = 1, extents(1)
                    at = [i, j, k]
                    at(dim) = of(at(dim))
                    want_totals(at(1), at(2), at(3)) = want_totals(at(1), at(2), at(3)) + x(i, j, k)
                    want(i, j, k) = want_totals(at(1), at(2), at(3))
                end do
            end do
        end do

        got = POISON
        runs = maxval(of)
        select case (cut)
        case (BY_LENGTH)
            call scand_scan(x, got, dim, init=scand_each(inits), totals=totals, segment_length=length)
            call scand_reduce(x, reduced, dim, init=scand_each(inits), segment_length=length)
        case (BY_OFFSETS)
            call scand_scan(x, got, dim, init=scand_each(inits), totals=totals, &
                offsets=[(1 + count(of < j), j = 1, m + 1)])
            call scand_reduce(x, reduced, dim, init=scand_each(inits), offsets=[(1 + count(of < j), j = 1, m + 1)])
        case (BY_HEADS)
            call scand_scan(x, got, dim, init=scand_each(inits), totals=totals, heads=of /= eoshift(of, -1))
            call scand_reduce(x, reduced, dim, init=scand_each(inits), heads=of /= eoshift(of, -1), segments=runs)
        case (BY_KEYS)
            call scand_scan(x, got, dim, init=scand_each(inits), keys=of)
            call scand_reduce(x, totals, dim, init=scand_each(totals), keys=of)
            call scand_reduce(x, reduced, dim, init=scand_each(inits), keys=of, segments=runs)
        case (BY_GROUPS)
            call scand_scan(x, got, dim, init=scand_each(inits), totals=totals, groups=of)
            call scand_reduce(x, reduced, dim, init=scand_each(inits), groups=of)
        end select
        call check(all(got == want) .and. all(totals == want_totals) .and. all(reduced == want_totals) .and. &
            runs == maxval(of), 'cut ' // achar(iachar('0') + cut) // ' along a dim')
    end subroutine

    subroutine try_inits_of_whole_lines()
        integer :: x(2, 3, 4), totals(2, 4)
        type(item) :: starts(2, 8)
        x = reshape(picks(size(x), -99, 99), shape(x))
        starts%value = reshape(picks(size(starts), -999, 999), shape(starts))
        call scand_reduce(x, totals, dim=2, init=scand_each(starts(:, 8:1:-2)%value))
        call check(all(totals == sum(x, 2) + starts(:, 8:1:-2)%value), 'inits from a section of a component')
        call scand_reduce(x, totals, dim=2, init=scand_each(2_int64 * totals))
        call check(all(totals == 3 * sum(x, 2) + 2 * starts(:, 8:1:-2)%value), 'inits from an expression')
    end subroutine

    subroutine try_positions_in_runs()
        integer :: peaks(2, 3), names(3)
        peaks = POISON; names = POISON
        call scand_reduce(reshape([1, 9, 5, 2, 3, 3], [2, 3]), peaks, dim=2, op='argmax', keys=[7, 7, 4], run_keys=names)
        call check(all(pack(peaks, .true.) == [2, 1, 1, 1, POISON, POISON]) .and. all(names == [7, 4, POISON]), &
            'positions in runs along a dim')
    end subroutine

    subroutine test_groups_with_operators(top)
        character(*), intent(in) :: top
        type(item) :: items(3), running(3), best(2)
        type(c_ptr) :: least
        integer :: ids(2), values(2)
        call check(scand_op_load(c_null_ptr, top // '/examples/operators/least.c', least) == 0, 'least.c loads')
        items = [item(1, 5), item(2, 8), item(3, 4)]
        call scand_scan_records(items, running, least, groups=[1, 2, 2])
        call check(all(running%id == [1, 2, 3]), 'a scan of records by groups')
        call scand_scan_records(items, running, least, groups=[1, 2, 1], totals=best, &
            init=scand_each([item(8, 9), item(9, 7)]))
        call check(all(running%id == [1, 9, 3]) .and. all(best%id == [3, 9]), 'records as inits')
        call scand_reduce_fields(least, items%id, items%value, out1=ids, out2=values, groups=[2, 1, 2])
        call check(all(ids == [2, 3]) .and. all(values == [8, 4]), 'a reduce of fields by groups')
        call scand_op_destroy(least)
    end subroutine

    subroutine test_group_refusals()
        integer :: x(3), y(2), order(3), a(2, 3)
        integer, allocatable :: missing(:)
        x = 1; a = 1; y = POISON; order = POISON
        call scand_reduce(x, y, groups=[1, 3, 2], stat=stat, errmsg=errmsg)
        call check_refused('element 2 of groups is 3, but they count from 1 to 2')
        call scand_scan(x, order, groups=[1, 1, 0], stat=stat, errmsg=errmsg)
        call check_refused('element 3 of groups is 0')
        call scand_group([1, 2, 1], order, y, stat=stat, errmsg=errmsg)
        call check_refused('element 2 of groups is 2, but they count from 1 to 1')
        call scand_group([1, 1], order, y, stat=stat, errmsg=errmsg)
        call check_refused('order has the shape [3], but needs [2]')
        call scand_bincount([1.0], y, stat=stat, errmsg=errmsg)
        call check_refused('groups must be an array of integers')
        call scand_reduce(x, y, groups=[1, 2], stat=stat, errmsg=errmsg)
        call check_refused('groups has the shape [2], but needs [3]')
        call scand_scan(a, dim=2, keys=[1, 2], stat=stat, errmsg=errmsg)
        call check_refused('keys has the shape [2], but needs [3]')
        call scand_scan(a, dim=2, offsets=[1, 7], stat=stat, errmsg=errmsg)
        call check_refused('size(in, dim) + 1, which is 4')
        call scand_reduce(x, y, keys=x, groups=x, stat=stat, errmsg=errmsg)
        call check_refused('only one of')
        call scand_reduce(x, y, groups=missing, stat=stat, errmsg=errmsg)
        call check_refused('groups is not allocated')
        call scand_reduce(x, y, groups=x, init=scand_each(missing), stat=stat, errmsg=errmsg)
        call check_refused('init is not allocated')
        call scand_reduce(x, y, groups=x, init=scand_each(x), stat=stat, errmsg=errmsg)
        call check_refused('init has the shape [3], but needs [2]')
        call scand_reduce(x, y(1), op='mean', init=0, stat=stat, errmsg=errmsg)
        call check_refused('mean takes none')
        call check(all(y == POISON) .and. all(order == POISON) .and. all(a == 1), 'a refused call writes nothing')
    end subroutine
end module
