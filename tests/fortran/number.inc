! For the type of x(:), a pointer, and of y(N) and total.
x => null()
call scand_allocate(x, N)
call check(size(x) == N .and. all(x == 0), 'an array starts as zeros')
call scand_cumsum(numbers, x)
y = 99
total = 99
call scand_scan(x(N:1:-1), y, reverse=.true., totals=total)
call check(all(x == sums) .and. all(y(N:1:-1) == sums_of_sums) .and. total == sum(sums), 'a kind of number')
call scand_deallocate(x)
call check(.not. associated(x), 'a freed array is null')
