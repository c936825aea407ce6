! For the type of x(:), a pointer, and of y(N) and total.
x => null()
call scand_allocate(x, N)
call check(size(x) == N .and. all(x == 0), 'an array starts as zeros')
call scand_cumsum(numbers, x)
y = 99
total = 99
call scand_scan(x(N:1:-1), y, reverse=.true., totals=total)
call check(all(x == sums) .and. all(y(N:1:-1) == sums_of_sums) .and. total == sum(sums), 'a kind of number')
call scand_reduce(numbers, counts, keys=x(N:1:-1), run_keys=y, segments=k)
call check(k == count(sums(2:) /= sums(:N - 1)) + 1, 'a kind of key')
call check(all(y(k:1:-1) == pack(sums, sums /= eoshift(sums, 1, 99))), 'a kind of run key')
call scand_reduce(numbers, counts, heads=-x, segments=k) ! a real -0 is no head
call check(k == count(sums /= 0), 'a kind of head')
call scand_deallocate(x)
call check(.not. associated(x), 'a freed array is null')
