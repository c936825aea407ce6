! An array that is not allocated or not associated is an error in every argument. It never counts as left out.
module missing_tests
    use checks
    implicit none
    private
    public :: test_missing_arrays

    integer, parameter :: N = 4, GIVEN(N) = [3, 1, 4, 1], POISON = -7
    integer :: x(N), y(N), t(N), k(N)
    type(c_ptr) :: plus

contains

    subroutine test_missing_arrays()
        integer :: word
        call check(scand_op_create(c_null_ptr, 'plus.c', 'int combine(int a, int b) { return a + b; }', plus) == 0, &
            'scand_op_create')
        x = GIVEN; y = POISON; t = POISON; k = GIVEN
        do word = -2, N ! whatever bounds the stack gives it
            call litter_stack(word)
            call try_never_allocated()
        end do
        call try_deallocated()
        call try_disassociated()
        call try_absent()
        call scand_op_destroy(plus)
    end subroutine

    subroutine try_never_allocated()
        integer, allocatable :: none(:), total
        integer, pointer :: shared(:)
        include 'missing.inc'
        call scand_allocate(shared, none, stat=stat, errmsg=errmsg)
        call check_missing('shape')
        call scand_reduce(x, total, stat=stat, errmsg=errmsg)
        call check_missing('out')
        call scand_scan(x, totals=total, stat=stat, errmsg=errmsg)
        call check_missing('totals')
    end subroutine

    ! It keeps the bounds that would be right.
    subroutine try_deallocated()
        integer, allocatable :: none(:)
        allocate (none(N))
        deallocate (none)
        include 'missing.inc'
    end subroutine

    subroutine try_disassociated()
        integer, pointer :: none(:)
        allocate (none(N))
        deallocate (none)
        include 'missing.inc'
    end subroutine

    subroutine try_absent(none)
        integer, optional :: none(:)
        include 'missing.inc'
    end subroutine

    subroutine check_missing(name)
        character(*), intent(in) :: name
        call check(index(errmsg, name // ' ') == 1, 'wanted ' // name // ' to be named in: ' // trim(errmsg))
        call check_refused('is not allocated')
        call check(all(x == GIVEN .and. y == POISON .and. t == POISON .and. k == GIVEN), 'nothing is written')
    end subroutine
end module
