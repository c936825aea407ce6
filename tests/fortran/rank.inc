! For the rank of x, a pointer; y is allocatable, and has a dimension less.
x => null()
call scand_allocate(x, EXTENTS(:rank(x)))
call check(all(shape(x) == EXTENTS(:rank(x))) .and. all(lbound(x) == 1), 'the shape that was asked for')
x = reshape(picks(size(x), -99, 99), shape(x))
do dim = 1, rank(x)
    if (allocated(y)) deallocate (y)
    allocate (y, source=0 * sum(x, dim) + huge(0))
    call scand_reduce(x, y, dim)
    call check(all(y == sum(x, dim)), 'sum along a dim')
end do
call scand_deallocate(x)
