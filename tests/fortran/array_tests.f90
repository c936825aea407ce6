! Every type and rank, and the ways in which Fortran can write an array.
module array_tests
    use checks
    implicit none
    private
    public :: test_kinds, test_ranks, test_expressions, test_positions, test_long_arrays, test_threads

contains

    subroutine test_kinds()
        integer, parameter :: N = 14
        integer :: numbers(N), sums(N), sums_of_sums(N), counts(N), k
        numbers = [1, picks(N - 1, -1, 1)]
        sums = [(sum(numbers(:k)), k = 1, N)]
        sums_of_sums = [(sum(sums(:k)), k = 1, N)]
        block; integer(int8), pointer :: x(:); integer(int8) :: y(N), total
            include 'number.inc'
        end block
        block; integer(int16), pointer :: x(:); integer(int16) :: y(N), total
            include 'number.inc'
        end block
        block; integer(int32), pointer :: x(:); integer(int32) :: y(N), total
            include 'number.inc'
        end block
        block; integer(int64), pointer :: x(:); integer(int64) :: y(N), total
            include 'number.inc'
        end block
        block; real(real32), pointer :: x(:); real(real32) :: y(N), total
            include 'number.inc'
        end block
        block; real(real64), pointer :: x(:); real(real64) :: y(N), total
            include 'number.inc'
        end block
        block; complex(real32), pointer :: x(:); complex(real32) :: y(N), total
            include 'number.inc'
        end block
        block; complex(real64), pointer :: x(:); complex(real64) :: y(N), total
            include 'number.inc'
        end block
        block; logical(c_bool), pointer :: x(:); logical(c_bool) :: y(N)
            include 'logical.inc'
        end block
        block; logical(int16), pointer :: x(:); logical(int16) :: y(N)
            include 'logical.inc'
        end block
        block; logical(kind(.true.)), pointer :: x(:); logical(kind(.true.)) :: y(N)
            include 'logical.inc'
        end block
        block; logical(int64), pointer :: x(:); logical(int64) :: y(N)
            include 'logical.inc'
        end block
        block
            complex :: z(2)
            real :: nan, wide(2)
            call scand_scan([(1., 2.), (3., -4.)], z, op='prod')
            call check(all(z == [(1., 2.), (11., 2.)]), 'imaginary parts')
            nan = transfer(-1, nan)
            call scand_scan([nan, 2.], wide, skip_nan=.true.)
            call check(all(wide == [0, 2]), 'skip_nan')
            call scand_reduce([1e30, 3., -1e30, 1e30, 4., -1e30], wide, segment_length=3, exact=.true.)
            call check(all(wide == [3, 4]), 'exact')
            call scand_scan([1.5, 1.5], wide, acc_type=SCAND_I32)
            call check(all(wide == [1, 2]), 'acc_type')
        end block
        block
            real, parameter :: HALVES(4) = [0.5, 0.5, 0.75, 0.5]
            integer :: sums(4), n
            call scand_scan(HALVES, sums)
            call scand_reduce(HALVES, n)
            call check(all(sums == [0, 1, 1, 2]) .and. n == int(sum(HALVES)), 'fractions are lost at the end')
            call scand_reduce(HALVES, n, op='all')
            call check(n == 1, 'all, into an integer')
        end block
    end subroutine

    subroutine test_ranks()
        integer, parameter :: EXTENTS(8) = [3, 2, 4, 2, 1, 3, 2, 4]
        integer :: dim
        block; integer, pointer :: x(:, :); integer, allocatable :: y(:)
            include 'rank.inc'
        end block
        block; integer, pointer :: x(:, :, :); integer, allocatable :: y(:, :)
            include 'rank.inc'
        end block
        block; integer, pointer :: x(:, :, :, :); integer, allocatable :: y(:, :, :)
            include 'rank.inc'
        end block
        block; integer, pointer :: x(:, :, :, :, :); integer, allocatable :: y(:, :, :, :)
            include 'rank.inc'
        end block
        block; integer, pointer :: x(:, :, :, :, :, :); integer, allocatable :: y(:, :, :, :, :)
            include 'rank.inc'
        end block
        block; integer, pointer :: x(:, :, :, :, :, :, :); integer, allocatable :: y(:, :, :, :, :, :)
            include 'rank.inc'
        end block
        block; integer, pointer :: x(:, :, :, :, :, :, :, :); integer, allocatable :: y(:, :, :, :, :, :, :)
            include 'rank.inc'
        end block
        block
            integer :: x(4, 2, 2, 2, 2, 2, 2, 5), y(2, 2, 2, 2, 2, 2, 2, 3), total
            x = reshape(picks(size(x), -99, 99), shape(x))
            call scand_scan(x(4:1:-2, :, :, :, :, :, :, ::2), y, dim=8)
            call check(all(y(:, :, :, :, :, :, :, 3) == sum(x(4:1:-2, :, :, :, :, :, :, ::2), 8)), &
                'a section of rank 8')
            call scand_reduce(x(2:3, :, :, :, :, :, :, 2:), total)
            call check(total == sum(x(2:3, :, :, :, :, :, :, 2:)), 'all of a section of rank 8')
        end block
    end subroutine

    subroutine test_expressions()
        integer :: a(-2:0, 5:6), b(2, 3), y(3), total
        integer, allocatable :: c(:, :)
        a = reshape([1, 2, 3, 4, 5, 6], shape(a))
        call scand_reduce(a, y, dim=2)
        call check(all(y == [5, 7, 9]), 'lower bounds')
        call scand_cumsum(transpose(a), b, dim=2)
        call check(all(b == reshape([1, 4, 3, 9, 6, 15], shape(b))), 'a transpose')
        call scand_cumsum(a([0, -2, -1], 6), y)
        call check(all(y == [6, 10, 15]), 'a vector subscript')
        call scand_reduce(2 * a + 1, total)
        call check(total == 48, 'an expression')
        call scand_reduce(a(:, 5), total, dim=1, init=10_int8)
        call check(total == 16, 'dim of a vector')
        allocate (c(0:2, 7:8), source=a)
        call scand_cumsum(c)
        call check(all(pack(c, .true.) == [1, 3, 6, 10, 15, 21]), 'an allocatable, in place')
        call scand_cumsum(c(:, 7), c(:, 7))
        call check(all(c(:, 7) == [1, 4, 10]), 'out may be in')
        deallocate (c)
        allocate (c(2, -3:-1), source=1)
        call scand_reduce(c, total)
        call check(total == 6, 'an upper bound of -1, which also marks an assumed size')
        call scand_reduce(a(:, 6:5), total, op='prod')
        call check(total == 1, 'nothing')
        call scand_reduce(a(:, 5), y(:2), segment_length=2_int64)
        call scand_reduce(a(:, 6), y(3:), offsets=[1_int16, 4_int16])
        call check(all(y == [3, 3, 15]), 'integers of any kind cut segments')
    end subroutine

    subroutine test_positions()
        real :: a(4, 3, 5)
        integer :: subscripts(3), along(4, 5), trial
        do trial = 1, 50
            a = real(reshape(picks(size(a), 0, 20), shape(a)))
            call scand_reduce(a, subscripts, op='argmax')
            call check(all(subscripts == maxloc(a)), 'maxloc')
            call scand_reduce(a(4:2:-1, :, 2:), subscripts, op='argmin')
            call check(all(subscripts == minloc(a(4:2:-1, :, 2:))), 'minloc of a section')
            call scand_reduce(a, along, dim=2, op='argmax')
            call check(all(along == maxloc(a, dim=2)), 'maxloc along a dim')
        end do
        call scand_reduce(a(:, 2:1, :), subscripts, op='argmax')
        call check(all(subscripts == 0), 'maxloc of nothing')
    end subroutine

    ! Long enough to be copied in chunks.
    subroutine test_long_arrays()
        integer, parameter :: N = 5000011
        integer(int8), allocatable :: x(:)
        integer(int64), allocatable :: y(:), want(:)
        integer :: k, peak
        allocate (x(N), want(N))
        allocate (y(N), source=-1_int64)
        do k = 1, N
            x(k) = int(pick(-100, 100), int8)
            want(k) = x(k)
            if (k > 1) want(k) = want(k - 1) + x(k)
        end do
        call scand_cumsum(x, y)
        call scand_reduce(y, peak, op='argmax')
        call check(all(y == want) .and. peak == maxloc(want, 1), 'a long array')
    end subroutine

    subroutine test_threads()
        integer :: totals(2000), n, k
        !$omp parallel do num_threads(4) private(k)
        do n = 1, size(totals)
            call scand_reduce([(k, k = 1, n)], totals(n), op=merge('sum', 'max', mod(n, 2) == 0))
        end do
        call check(all(totals == [(merge(n * (n + 1) / 2, n, mod(n, 2) == 0), n = 1, size(totals))]), 'threads')
    end subroutine
end module
