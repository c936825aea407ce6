! Builds a sparse matrix's row pointers from its rows' lengths, and then finds each row's sum and largest entry.
!
!     gfortran scand.f90 sparse_rows.f90 -lscand && ./a.out
program sparse_rows
    use, intrinsic :: iso_fortran_env, only: real64
    use scand
    implicit none
    integer, parameter :: ROWS = 4, LENGTHS(ROWS) = [2, 0, 3, 1]
    integer :: row_start(ROWS + 1), peak(ROWS), row
    real(real64) :: sums(ROWS)
    real(real64), pointer :: values(:) => null()

    call scand_scan(LENGTHS, row_start(:ROWS), exclusive=.true., init=1, totals=row_start(ROWS + 1))

    call scand_allocate(values, row_start(ROWS + 1) - 1) ! shared with the daemon, so never copied
    values = [1.5, 3.0, -2.0, 4.25, 1.0, 6.0]

    call scand_reduce(values, sums, offsets=row_start)
    call scand_reduce(values, peak, offsets=row_start, op='argmax')
    do row = 1, ROWS
        print '("row ", i0, ": sum ", f4.2, ", largest entry ", i0)', row, sums(row), peak(row)
    end do
    call scand_deallocate(values)
end program
