! A user's MPI program in Fortran, which checks its own results.
program ranks
    use mpi_f08
    use scand
    use scand_mpi
    implicit none
    integer :: offsets(3), total, me, count
    logical :: is_right

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, me)
    call MPI_Comm_size(MPI_COMM_WORLD, count)
    offsets = -1
    call scand_mpi_scan(MPI_COMM_WORLD, [3, 1, 4], offsets, exclusive=.true., totals=total)
    is_right = all(offsets == 8 * me + [0, 3, 4]) .and. total == 8 * count
    print '(a, ", with scand ", a)', merge('right', 'wrong', is_right), scand_version()
    call MPI_Finalize()
end program
