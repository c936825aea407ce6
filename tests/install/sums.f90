! A user's Fortran program, which checks its own results.
program sums
    use scand
    implicit none
    integer :: values(300, 200), scanned(300, 200), expected(300, 200), i

    values = reshape([(mod(i * 7919, 2001) - 900, i = 1, size(values))], shape(values))
    expected = values
    do i = 2, size(values, 2)
        expected(:, i) = expected(:, i - 1) + values(:, i)
    end do

    scanned = -1
    call scand_cumsum(values, scanned, dim=2)
    print '(a, ", with scand ", a)', merge('right', 'wrong', all(scanned == expected)), scand_version()
end program
