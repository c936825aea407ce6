! Components of arrays, in every argument and by every name. gfortran describes these wrongly to most kinds of dummy
! argument, and each version in its own way.
module component_tests
    use checks
    implicit none
    private
    public :: test_components, test_records_in_components, test_allocatables_set_by_functions

    integer, parameter :: POISON = -77777
    logical :: may_be_refused

    type, bind(c) :: item
        integer(c_int32_t) :: id, value
    end type

    ! Without padding, so that its bytes can be compared.
    type :: particle
        real :: x
        integer :: cell, start
        logical :: is_head
        real(real64) :: mass, sums(2)
        type(item) :: tag, best
    end type

contains

    function particles(n) result(p)
        integer, intent(in) :: n
        type(particle) :: p(n)
        integer :: k
        do k = 1, n
            p(k) = particle(pick(-9, 9), pick(1, 2), POISON, pick(0, 2) == 0, pick(1, 99), POISON, &
                item(k, pick(0, 99)), item(POISON, POISON))
        end do
    end function

    ! Every field counts: a write to a neighbour is the likely fault.
    subroutine check_same(got, want, what)
        type(particle), intent(in) :: got(:), want(:)
        character(*), intent(in) :: what
        call check(all(transfer(got, [0_int8]) == transfer(want, [0_int8])), what)
    end subroutine

    function running_sums(x, heads) result(sums)
        real(real64), intent(in) :: x(:)
        logical, intent(in), optional :: heads(:)
        real(real64) :: sums(size(x))
        integer :: k
        sums = x
        do k = 2, size(x)
            if (present(heads)) then
                if (heads(k)) cycle
            end if
            sums(k) = sums(k - 1) + x(k)
        end do
    end function

    subroutine test_components()
        integer :: n
        do n = 4, 40
            call try_operands(n)
            call try_cuts(n)
            call try_other_names(n)
        end do
        call try_no_particles(particles(0))
        call try_complex_parts()
        call try_shape()
    end subroutine

    subroutine try_operands(n)
        integer, intent(in) :: n
        type(particle) :: p(n), want(n), grid(n, 3)
        real(real64) :: total
        p = particles(n)
        want = p
        call scand_reduce(p%cell, total)
        call check(total == sum(p%cell), 'a component as in')
        call scand_reduce((p%mass), total)
        call check(total == sum(p%mass), 'a component in parentheses')

        want%sums(2) = running_sums(real(want%x, real64))
        call scand_cumsum(p%x, p%sums(2))
        call check_same(p, want, 'from one component to another')
        want%mass = running_sums(want%mass)
        call scand_cumsum(p%mass)
        call check_same(p, want, 'a component in place')
        want(n:2:-2)%tag%value = nint(running_sums(real(want(n:2:-2)%tag%value, real64)))
        call scand_scan(p(n:2:-2)%tag%value)
        call check_same(p, want, 'a section of a nested component in place')

        want%sums(1) = want(2)%mass + running_sums(real(want%cell, real64))
        want(3)%sums(2) = want(n)%sums(1)
        call scand_scan(p%cell, p%sums(1), init=p(2)%mass, totals=p(3)%sums(2))
        call check_same(p, want, 'scalar components as init and totals')

        grid = reshape(particles(3 * n), shape(grid))
        want%start = sum(grid%cell, 2)
        call scand_reduce(grid%cell, p%start, dim=2)
        call check_same(p, want, 'a component of a matrix')
    end subroutine

    subroutine try_cuts(n)
        integer, intent(in) :: n
        type(particle) :: p(n), want(n), runs(n), want_runs(n)
        logical :: starts(n), ends(n)
        integer :: m, k
        p = particles(n)
        want = p
        want%sums(1) = running_sums(want%mass, want%is_head)
        call scand_scan(p%mass, p%sums(1), heads=p%is_head)
        call check_same(p, want, 'a component as heads')

        starts = want%cell /= eoshift(want%cell, -1)
        ends = eoshift(starts, 1, .true.)
        m = count(starts)
        runs = particles(n)
        want_runs = runs
        want%sums(2) = running_sums(want%mass, starts)
        want_runs(:m)%mass = pack(want%sums(2), ends)
        want_runs(:m)%tag%id = pack(want%cell, starts)
        want_runs(1)%start = m
        call scand_scan(p%mass, p%sums(2), keys=p%cell, totals=runs%mass, run_keys=runs%tag%id, segments=runs(1)%start)
        call check_same(p, want, 'a component as keys')
        call check_same(runs, want_runs, 'components as totals, run_keys and segments')

        want_runs(:m)%x = real(want_runs(:m)%mass)
        want_runs(:m)%cell = want_runs(:m)%tag%id
        call scand_reduce(p%mass, runs%x, keys=p%cell, run_keys=runs%cell)
        call check_same(runs, want_runs, "components as a reduce's out and run_keys")

        k = pick(1, n)
        p(:3)%start = [1, k, n + 1]
        want_runs(:2)%sums(1) = [sum(want(:k - 1)%mass), sum(want(k:)%mass)]
        call scand_reduce(p%mass, runs(:2)%sums(1), offsets=p(:3)%start)
        call check_same(runs, want_runs, 'a component as offsets')
    end subroutine

    subroutine try_other_names(n)
        integer, intent(in) :: n
        type(particle), allocatable, target :: p(:)
        class(particle), allocatable :: polymorphic(:)
        type(particle) :: want(n)
        real, pointer :: x(:)
        integer, pointer :: cell(:)
        real(real64) :: total
        allocate (p, source=particles(n))
        want = p
        x => p%x
        cell => p%cell
        call scand_reduce(x(2:), total)
        call check(total == sum(want(2:)%x), 'a section of a pointer to a component')
        want%x = real(running_sums(real(want%x, real64), want%cell /= eoshift(want%cell, -1)))
        call scand_scan(x, keys=cell)
        call check_same(p, want, 'pointers to components, in place and as keys')

        want%sums(1) = running_sums(want%mass)
        associate (mass => p%mass, sums => p%sums(1))
            call scand_cumsum(mass, sums)
        end associate
        call check_same(p, want, 'associate names for components')

        allocate (polymorphic, source=p)
        want%sums(2) = want%sums(1)
        call scand_cumsum(polymorphic%mass, polymorphic%sums(2))
        call check_same(polymorphic, want, 'components of a polymorphic array')
        call pass_on(p%mass, p%sums(2))
        call check_same(p, want, 'components that a procedure passes on')
    end subroutine

    subroutine pass_on(in, out)
        real(real64), intent(in) :: in(:)
        real(real64), intent(inout) :: out(..)
        call scand_cumsum(in, out)
    end subroutine

    ! Alone, these cannot be told from x(0:*).
    subroutine try_no_particles(none)
        type(particle), intent(in) :: none(:)
        type(particle) :: p(size(none))
        real :: total, empty(size(none))
        integer :: runs
        total = POISON
        runs = POISON
        call scand_reduce(none%x, total, op='prod', stat=stat, errmsg=errmsg)
        call check_refused('an empty component or expression')
        call scand_reduce(pack([1, 2], size(none) > 0), total, stat=stat, errmsg=errmsg)
        call check_refused('an empty component or expression')
        call scand_scan(none%x, empty, op='prod', totals=total)
        call scand_reduce(empty, p%mass, keys=none%cell, run_keys=p%cell, segments=runs)
        call check(total == 1 .and. runs == 0, 'components of no particles')
        call scand_scan(pack([1, 2], size(none) > 0), empty, totals=total)
        call check(total == 0, 'an empty expression')
    end subroutine

    ! gfortran 12 and 13 cannot compile z%im itself as an argument of assumed rank.
    subroutine try_complex_parts()
        complex, target :: z(3)
        real, pointer :: im(:)
        real :: total
        z = [(1, 2), (3, 4), (5, 6)]
        call scand_reduce((z%im), total)
        im => z%im
        call scand_cumsum(im)
        call check(total == 12 .and. all(z == [(1, 2), (3, 6), (5, 12)]), 'imaginary parts')
    end subroutine

    subroutine try_shape()
        type(item) :: axes(2)
        real, pointer :: field(:, :)
        axes = [item(7, 3), item(8, 5)]
        field => null()
        call scand_allocate(field, axes%value)
        call check(all(shape(field) == [3, 5]), 'a component as shape')
        call scand_deallocate(field)
    end subroutine

    subroutine test_records_in_components(top)
        character(*), intent(in) :: top
        integer, parameter :: N = 30
        type(particle), target :: p(N)
        type(particle) :: want(N), runs(N), want_runs(N)
        type(item), pointer :: tags(:)
        type(c_ptr) :: least
        integer :: k, m, first
        call check(scand_op_load(c_null_ptr, top // '/examples/operators/least.c', least) == 0, 'scand_op_load')
        p = particles(N)
        runs = particles(N)
        want = p
        want_runs = runs
        m = 0
        do k = 1, N
            if (k == 1 .or. want(k)%cell /= want(max(k - 1, 1))%cell) then
                first = k
                m = m + 1
            end if
            want(k)%best = want(first - 1 + minloc(want(first:k)%tag%value, 1))%tag
            want_runs(m)%best = want(k)%best
            want_runs(m)%cell = want(k)%cell
        end do
        call scand_scan_records(p%tag, p%best, least, keys=p%cell, totals=runs%best, run_keys=runs%cell)
        call check_same(p, want, 'records that are components')
        call check_same(runs, want_runs, 'their totals')
        want_runs%tag = want_runs%best
        runs%tag = item(POISON, POISON)
        call scand_reduce_records(p%tag, runs%tag, least, keys=p%cell)
        call check_same(runs, want_runs, 'their reduction')

        do k = 3, N
            if (want(k)%tag%value >= want(k - 1)%tag%value) want(k)%tag = want(k - 1)%tag
        end do
        tags => p%tag
        call scan_all_but_the_first(tags, least)
        call check_refused('in may be a pointer to a component')
        call scand_scan_records(tags(2:), p(2:)%tag, least)
        call check_same(p, want, 'a pointer to records that are components, in place')
        call scand_op_destroy(least)
    end subroutine

    subroutine scan_all_but_the_first(items, op)
        type(item), pointer, intent(in) :: items(:)
        type(c_ptr), intent(in) :: op
        call scand_scan_records(items(2:), items(2:), op, stat=stat, errmsg=errmsg)
    end subroutine

    ! From gfortran 13 on, their span is whatever lay on the stack. Where that could be a particle's size, they may be
    ! refused. They are never misread.
    subroutine test_allocatables_set_by_functions()
        integer :: word
        do word = 0, 64
            call try_littered(word, word <= storage_size(0) / 8)
        end do
        call try_littered(-1, .true.)
        call try_littered(huge(0), .true.)
    end subroutine

    subroutine try_littered(word, is_rubbish)
        integer, intent(in) :: word
        logical, intent(in) :: is_rubbish
        may_be_refused = .not. is_rubbish .and. index(compiler_version(), 'GCC version 12.') /= 1
        call litter_stack(word)
        call try_reshaped(merge(100000 + 4 * mod(word, 65)**3, 100, mod(word, 32) == 8))
        call litter_stack(word)
        call try_packed(100)
        call litter_stack(word)
        call try_allocated_first(100)
    end subroutine

    subroutine check_right(is_right, what)
        logical, intent(in) :: is_right
        character(*), intent(in) :: what
        if (may_be_refused .and. stat /= 0) then
            call check_refused('allocate (a, source=pack(...))')
        else
            call check(stat == 0 .and. is_right, what)
        end if
    end subroutine

    subroutine try_reshaped(n)
        integer, intent(in) :: n
        integer, allocatable :: a(:, :)
        integer :: total
        a = reshape(picks(n, -9, 9), [n / 2, 2])
        total = POISON
        call scand_reduce(a, total, stat=stat, errmsg=errmsg)
        call check_right(total == sum(a), 'a reshaped allocatable')
        call scand_reduce(a(2:, 2), total, stat=stat, errmsg=errmsg)
        call check_right(total == sum(a(2:, 2)), 'a section of one')
    end subroutine

    subroutine try_packed(n)
        integer, intent(in) :: n
        integer, allocatable :: x(:), y(:), keys(:)
        x = pack(picks(n, -9, 9), .true.)
        keys = pack(picks(n, 1, 2), .true.)
        y = pack(x * 0 + POISON, .true.)
        call scand_scan(x(::2), y(2::2), keys=keys(::2), stat=stat, errmsg=errmsg)
        call check_right(all(y(2::2) == running_sums(real(x(::2), real64), keys(::2) /= eoshift(keys(::2), -1))) .and. &
            all(y(::2) == POISON), 'strided sections of packed allocatables')
    end subroutine

    ! What the message advises, and the function's own result.
    subroutine try_allocated_first(n)
        integer, intent(in) :: n
        integer, allocatable :: x(:), y(:)
        allocate (x, source=pack(picks(n, -9, 9), .true.))
        allocate (y(n), source=POISON)
        call scand_cumsum(pack(x, .true.), y)
        call scand_cumsum(x)
        call check(all(x == y), 'arrays that were allocated first')
        y = pack(picks(n, 1, 1), .true.)
        call scand_cumsum(y)
        call check(y(n) == n, 'one that is set again')
    end subroutine
end module
