! Selects, gathers, scatters, repeats and copies, against Fortran's own pack, vector subscripts and assignment.
module move_tests
    use checks
    implicit none
    private
    public :: test_selects, test_gathers_and_scatters, test_repeats_and_copies, test_moves_of_records, &
        test_move_refusals

    type, bind(c) :: particle
        real(c_double) :: mass = -7
        integer(c_int32_t) :: id = -7, cell = -7
        logical(c_bool) :: is_alive = .false.
    end type

contains

    function shuffled(n)
        integer, intent(in) :: n
        integer :: shuffled(n), k, other
        do k = 1, n
            other = pick(1, k)
            if (other < k) shuffled(k) = shuffled(other)
            shuffled(other) = k
        end do
    end function

    subroutine test_selects()
        integer, parameter :: N = 5000
        integer :: a(N), kept(N), rest(N), places(N), grid(7, 9), k, n_kept
        integer(int64) :: long_places(N), long_count
        integer(int8) :: small_mask(N)
        logical :: mask(N), flags(N)
        complex(real64) :: z(N), kept_z(N)
        real, pointer :: shared(:)
        a = picks(N, 0, 999)
        mask = picks(N, 0, 2) == 0
        kept = -7; rest = -7; places = -7
        call scand_select(a, mask, kept, n_kept, positions=places, others=rest)
        call check(n_kept == count(mask), 'a select counts')
        call check(all(kept == pack(a, mask, spread(-7, 1, N))), 'a select is pack, and leaves the rest of out')
        call check(all(rest == pack(a, .not. mask, spread(-7, 1, N))), 'others are the rest')
        call check(all(places == pack([(k, k = 1, N)], mask, spread(-7, 1, N))), 'positions count from 1')

        long_places = -7
        small_mask = int(merge(picks(N, 1, 100), 0, mask), int8)
        call scand_find(small_mask, long_places, long_count)
        call check(long_count == n_kept .and. all(long_places == places), 'find, by a mask of integers')

        z = cmplx(a, -a, real64)
        kept_z = -7
        call scand_select(z(N:1:-1), a(N:1:-1) > 500, kept_z(N:1:-1), n_kept)
        call check(all(kept_z(N:N - n_kept + 1:-1) == pack(z(N:1:-1), a(N:1:-1) > 500)) .and. &
            all(kept_z(:N - n_kept) == -7), 'a select of sections that run backwards')

        flags = .false.
        call scand_select(a > 300, logical(mask, c_bool), flags, n_kept)
        call check(all(flags(:n_kept) .eqv. pack(a > 300, mask)), 'a select of logicals')

        grid = reshape(a, shape(grid))
        call scand_select(grid(2:5, ::2), grid(2:5, ::2) < 600, kept, n_kept, places)
        call check(all(kept(:n_kept) == pack(grid(2:5, ::2), grid(2:5, ::2) < 600)) .and. all(places(:n_kept) == &
            pack([(k, k = 1, 20)], [grid(2:5, ::2)] < 600)), 'a matrix is selected in array element order')

        shared => null()
        call scand_allocate(shared, N)
        shared = real(a)
        call scand_select(shared, mask, shared, n_kept)
        call check(all(nint(shared) == pack(a, mask, a)), 'a select in place')
        call scand_deallocate(shared)

        k = pick(0, 0)
        call scand_select(a(:k), a(:k) > 0, kept(:k), n_kept)
        call check(n_kept == 0, 'a select of nothing')

        call scand_select(a, mask, kept, n_kept, places(:10), stat=stat)
        call check(stat < 0 .and. n_kept == count(mask), 'count says how much room is needed')
    end subroutine

    subroutine test_gathers_and_scatters()
        integer :: a(300), index(1000), order(300), b(1000), cube(4, 5, 6), wanted(4, 5, 6), slab(4, 3, 6), k, n
        integer :: from_0(0:299), from_minus_5(-5:294)
        a = picks(300, 0, 9999)
        index = [1, 300, picks(998, 1, 300)]
        b = -7
        call scand_gather(a, index, b)
        call check(all(b == a(index)), 'a gather is a vector subscript')
        b = -7
        call scand_gather(a(::2), int(index(1000:1:-2) / 3 + 1, int16), b(::2))
        call check(all(b(::2) == a(2 * (index(1000:1:-2) / 3) + 1)) .and. all(b(2::2) == -7), 'a gather of sections')

        from_0 = a
        b = -7
        call scand_gather(from_0, int(index - 1, int64), b, lower=lbound(from_0, 1))
        call check(all(b == from_0(index - 1)), 'a gather by subscripts from 0')
        call scand_find(from_0 > 5000, order, n)
        call scand_gather(from_0, order(:n), b(:n))
        call check(all(b(:n) == pack(from_0, from_0 > 5000)), 'positions are an index, whatever the bounds')

        order = shuffled(300)
        from_minus_5 = -7
        call scand_scatter(a(:200), order(:200) - 6, from_minus_5, lower=-5)
        call check(all(from_minus_5(order(:200) - 6) == a(:200)) .and. all(from_minus_5(order(201:) - 6) == -7), &
            'a scatter leaves the rest alone')

        cube = reshape(a, shape(cube))
        slab = -7
        call scand_gather(cube, [5, 1, 5], slab, dim=2)
        call check(all(slab == cube(:, [5, 1, 5], :)), 'a gather along a dim')
        wanted = cube
        wanted([3, 1], 2:4, :) = slab(:2, :, 6:1:-1)
        call scand_scatter(slab(:2, :, 6:1:-1), [3, 1], cube(:, 2:4, :), dim=1)
        call check(all(cube == wanted), 'a scatter along a dim')

        k = b(1)
        call scand_gather(a, index(:0), b(:0))
        call scand_scatter(a(:0), index(:0), b)
        call check(b(1) == k, 'an empty index moves nothing')
    end subroutine

    subroutine test_repeats_and_copies()
        integer :: a(200), counts(200), b(800), whole(6, 4), k, n
        real(real64) :: x(4, 6)
        logical(int8) :: narrow(200)
        a = picks(200, 0, 9999)
        counts = picks(200, 0, 3)
        n = sum(counts)
        b = -7
        call scand_repeat(a, counts, b(:n))
        call check(all(b(:n) == [(spread(a(k), 1, counts(k)), k = 1, 200)]) .and. all(b(n + 1:) == -7), 'a repeat')
        call scand_repeat(a, 0 * counts, b(:0))
        call scand_repeat(a(:0), counts(:0), b(:0))

        call random_number(x)
        x = 100 * x - 50
        whole = -7
        call scand_copy(x(:, 5:1:-2), whole(2:5, :3))
        call check(all(whole(2:5, :3) == int(x(:, 5:1:-2))) .and. all(whole([1, 6], :) == -7) .and. &
            all(whole(:, 4) == -7), 'a copy converts as an assignment does')
        narrow = a <= 5000
        call scand_copy(a > 5000, narrow)
        call check(logical(all(narrow .eqv. a > 5000)), 'a copy between kinds of logical')
    end subroutine

    subroutine test_moves_of_records()
        type(particle) :: p(100), q(200), dead(100), blank
        integer :: order(100), places(100), k, n
        p%id = picks(100, 0, 9999)
        p%cell = shuffled(100)
        p%mass = p%id / 8d0
        p%is_alive = picks(100, 0, 1) == 1
        order = p%cell
        call scand_select_records(p, p%is_alive, q(::2), n, places, others=dead)
        call check(all(q(:2 * n:2)%mass == pack(p%mass, p%is_alive)) .and. all(q(2::2)%id == -7) .and. &
            all(dead(:100 - n)%id == pack(p%id, .not. p%is_alive)) .and. &
            all(p(places(:n))%id == q(:2 * n:2)%id), 'a select of records')

        q = blank
        call scand_select(p%id, p%is_alive, q%cell, n, positions=q%id)
        call check(all(q(:n)%cell == pack(p%id, p%is_alive)) .and. all(q(:n)%id == places(:n)) .and. &
            all(q%mass == -7) .and. all(q(n + 1:)%cell == -7), 'a select of components')

        call scand_gather_records(p, p%cell, q(:100))
        call check(all(q(:100)%mass == p(order)%mass), 'a gather of records')
        call scand_scatter_records(q(:100), order, dead)
        call check(all(dead%id == p%id), 'a scatter of records')
        q = blank
        call scand_scatter(p%mass, 2 * order, q%mass)
        call check(all(q(2 * order)%mass == p%mass) .and. all(q(::2)%mass == -7) .and. all(q%id == -7), &
            'a scatter of components')
        call scand_repeat_records(p, [(2, k = 1, 100)], q)
        call check(all(q(::2)%id == p%id) .and. all(q(2::2)%mass == p%mass), 'a repeat of records')
    end subroutine

    subroutine test_move_refusals()
        type :: large
            real(real64) :: x(17) = 0
        end type
        type(large) :: big(1), bigger(1)
        type(particle) :: p(4)
        integer :: v(4), y(4), a(2, 2), n
        integer(int8) :: small
        integer, allocatable :: missing(:)
        real :: r(4)
        logical :: flags(4)
        v = 1; a = 1
        y = -7; r = -7; n = -7; small = -7; flags = .false.
        call scand_gather(v, [1, 0, 2, 3], y, stat=stat, errmsg=errmsg)
        call check_refused('index(2) is 0, but in counts from 1 to 4')
        call scand_scatter(v, [0, 1, 2, 4], y, lower=0, stat=stat, errmsg=errmsg)
        call check_refused('index(4) is 4, but out counts from 0 to 3')
        call scand_gather(v, [1, 2], y, stat=stat, errmsg=errmsg)
        call check_refused('out has the shape [4], but needs [2]')
        call scand_scatter(v, [1, 2], y, stat=stat, errmsg=errmsg)
        call check_refused('in has the shape [4], but needs [2]')
        call scand_gather(a, v, y, stat=stat, errmsg=errmsg)
        call check_refused('in must be a vector, unless there is a dim')
        call scand_scatter(v, v, y, dim=2, stat=stat, errmsg=errmsg)
        call check_refused('dim is 2, but out has rank 1')
        call scand_gather(v, real(v), y, stat=stat, errmsg=errmsg)
        call check_refused('index must be a vector of integers')
        call scand_gather(v, missing, y, stat=stat, errmsg=errmsg)
        call check_refused('index is not allocated')
        call scand_gather(v, v, r, stat=stat, errmsg=errmsg)
        call check_refused('out must have the type and kind of in')
        call scand_gather(v, v, flags, stat=stat, errmsg=errmsg)
        call check_refused('out must have the type and kind of in')
        call scand_gather(p, v, y, stat=stat, errmsg=errmsg)
        call check_refused('in is of a type or kind that scand lacks')
        call scand_gather_records(big, v, p, stat=stat, errmsg=errmsg)
        call check_refused('out must have the type and kind of in')
        call scand_gather_records(big, [1], bigger, stat=stat, errmsg=errmsg)
        call check_refused('record_size 136', SCAND_ERR_LIMIT)

        call scand_repeat(v, [1, 2, 3, 4, 5], y, stat=stat, errmsg=errmsg)
        call check_refused('counts has the shape [5], but needs [4]')
        call scand_repeat(v, [1, 2, 3, 4], y, stat=stat, errmsg=errmsg)
        call check_refused('out has the shape [4], but needs [10]')
        call scand_repeat(v, [3, -1, 1, 1], y, stat=stat, errmsg=errmsg)
        call check_refused('counts(2) cannot be -1')
        call scand_repeat(v(:3), [huge(0_int64), huge(0_int64), 6_int64], y, stat=stat, errmsg=errmsg)
        call check_refused('counts(2) cannot be')
        call scand_repeat(a, v, y, stat=stat, errmsg=errmsg)
        call check_refused('in must be a vector')

        call scand_select(v, a > 0, y, n, stat=stat, errmsg=errmsg)
        call check_refused('mask has the shape [2, 2], but needs [4]')
        call scand_select(v, v > 0, a, n, stat=stat, errmsg=errmsg)
        call check_refused('out must be a vector')
        call scand_select(v, v > 0, y, r(1), stat=stat, errmsg=errmsg)
        call check_refused('count must be of an integer kind')
        call scand_find(spread(.false., 1, 128), y, small, stat=stat, errmsg=errmsg)
        call check_refused('count must be of an integer kind that holds 128')
        call scand_find(.true., y, n, stat=stat, errmsg=errmsg)
        call check_refused('mask must be an array')
        call scand_select(v, v > 0, y, n, positions=missing, stat=stat, errmsg=errmsg)
        call check_refused('positions is not allocated')
        call scand_select(v, v > 0, y, n, others=missing, stat=stat, errmsg=errmsg)
        call check_refused('others is not allocated')

        call scand_copy(a, y, stat=stat, errmsg=errmsg)
        call check_refused('out has the shape [4], but needs [2, 2]')
        call scand_copy(v, flags, stat=stat, errmsg=errmsg)
        call check_refused('both be logical, or neither')
        call check(all([y, n, int(small), nint(r)] == -7) .and. .not. any(flags), 'a refused move writes nothing')
    end subroutine
end module
