! For the type of x(:), a pointer, and of y(N).
x => null()
call scand_allocate(x, N)
x = numbers > 0
call scand_scan(x, counts, op='count')
call check(all(counts == [(count(x(:k)), k = 1, N)]), 'count')
call scand_scan(x, y, op='any')
call check(all([(logical(y(k) .eqv. any(x(:k))), k = 1, N)]), 'any')
call scand_scan(x, y, op='all', exclusive=.true.)
call check(all([(logical(y(k) .eqv. all(x(:k - 1))), k = 1, N)]), 'all')
call scand_scan(x, y, op='xor', init=.true.)
call check(all([(logical(y(k) .neqv. parity(x(:k))), k = 1, N)]), 'xor')
call scand_scan(numbers * 2, y)
call check(all(transfer(y, [0_int8]) == transfer(logical([(any(numbers(:k) /= 0), k = 1, N)], kind(y)), [0_int8])), &
    'a logical has the bits of .true. or .false.')
call scand_reduce(numbers, counts, heads=x, segments=k)
call check(k == count(numbers > 0), 'a kind of logical head')
call scand_deallocate(x)
