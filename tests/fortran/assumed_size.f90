! A whole array of assumed size is refused, whatever its lower bound. It is a program of its own, since recent gfortrans
! warn of these calls.
program assumed_size
    use checks
    implicit none
    integer :: x(6) = 1, y(6) = -7, lower
    do lower = -7, 2
        call try(x, x, x, lower)
    end do
    call check(all(x == 1 .and. y == -7), 'nothing is written')
    if (failure_count > 0) error stop 'some checks failed'
    print '(a)', 'ok arrays of assumed size are refused'
contains
    subroutine try(vector, matrix, from_0, lower)
        integer, intent(in) :: lower
        integer :: vector(lower:*), matrix(2, lower:*), from_0(0:1, lower:*)
        call scand_cumsum(vector, stat=stat, errmsg=errmsg)
        call check_refused('in is of assumed size')
        call scand_reduce(vector, y(1), stat=stat, errmsg=errmsg)
        call check_refused('in is of assumed size')
        call scand_reduce(matrix, y(1), stat=stat, errmsg=errmsg)
        call check_refused('in is of assumed size')
        call scand_scan(from_0, from_0, keys=from_0, stat=stat, errmsg=errmsg)
        call check_refused('in is of assumed size')
        call scand_cumsum(vector, y, stat=stat, errmsg=errmsg)
        call check_refused(trim(merge('but needs [0]        ', 'in is of assumed size', lower == 0)))
        call scand_cumsum(y, vector, stat=stat, errmsg=errmsg)
        call check_refused(trim(merge('out has the shape [0] ', 'out is of assumed size', lower == 0)))
        call scand_scan(y, keys=vector, stat=stat, errmsg=errmsg)
        call check_refused('keys ')
        call scand_scan(y, offsets=vector, stat=stat, errmsg=errmsg)
        call check_refused('offsets ')
        call scand_scan(y, totals=vector, segment_length=2, stat=stat, errmsg=errmsg)
        call check_refused('totals ')
        call scand_copy(vector, vector, stat=stat, errmsg=errmsg)
        call check_refused('in is of assumed size')
        call scand_gather(y, vector, vector, stat=stat, errmsg=errmsg)
        call check_refused(' is of assumed size')
        call scand_repeat(vector, vector, vector, stat=stat, errmsg=errmsg)
        call check_refused('in is of assumed size')
        call scand_find(vector, y(2:), y(1), stat=stat, errmsg=errmsg)
        call check_refused('mask is of assumed size')
    end subroutine
end program
