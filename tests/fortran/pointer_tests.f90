! gfortran passes a pointer to a component wrongly unless the caller saw it being set, so every argument refuses one.
module pointer_tests
    use checks
    implicit none
    private
    public :: test_pointers_to_components

    integer, parameter :: POISON = -77777

    type :: particle
        integer(int64) :: before
        integer :: cell, after
    end type

    type :: holder
        integer, pointer :: cells(:)
    end type

    type(particle), pointer :: p(:)
    type(holder) :: held
    integer, pointer :: in_module(:)
    integer, allocatable :: y(:), t(:), given(:)
    integer :: n
    type(c_ptr) :: plus

contains

    ! In each kind of memory, and of sizes at which the particles fill pages of their own.
    subroutine test_pointers_to_components()
        type(particle), target :: on_stack(5)
        type(c_ptr) :: data
        integer :: k
        call check(scand_op_create(c_null_ptr, 'plus.c', 'int combine(int a, int b) { return a + b; }', plus) == 0, &
            'scand_op_create')
        data = c_loc(on_stack)
        call c_f_pointer(data, p, shape(on_stack))
        call try_particles()
        do k = 1, 18, 3
            allocate (p(2**k))
            call try_particles()
            deallocate (p)
            data = scand_alloc(c_null_ptr, 16_c_size_t * 2**k)
            call c_f_pointer(data, p, [2**k])
            call try_particles()
            call scand_free(data)
        end do
        call scand_op_destroy(plus)
    end subroutine

    subroutine try_particles()
        n = size(p)
        allocate (given, source=picks(n, 1, 9))
        allocate (y(n), t(n), source=POISON)
        p = particle(POISON, 0, POISON)
        p%cell = given
        call point(in_module)
        call point(held%cells)
        call try_dummy(in_module)
        call try_module()
        call try_holder()
        call try_function()
        call try_associate_name(in_module)
        call try_copies(in_module)
        deallocate (given, y, t)
    end subroutine

    subroutine point(cells)
        integer, pointer, intent(out) :: cells(:)
        cells => p%cell
    end subroutine

    function cells()
        integer, pointer :: cells(:)
        call point(cells)
    end function

    subroutine try_dummy(x)
        integer, pointer, intent(in) :: x(:)
        include 'pointer.inc'
    end subroutine

    subroutine try_module()
        integer, pointer :: x(:)
        x => in_module
        include 'pointer.inc'
        call scand_cumsum(in_module, stat=stat, errmsg=errmsg)
        call check_pointer('in')
    end subroutine

    subroutine try_holder()
        call scand_cumsum(held%cells, stat=stat, errmsg=errmsg)
        call check_pointer('in')
        call scand_cumsum(given(2:), held%cells(2:), stat=stat, errmsg=errmsg)
        call check_pointer('out')
    end subroutine

    ! gfortran 12 may pass the result as an array of particles, which is refused for its type.
    subroutine try_function()
        call scand_cumsum(given, cells(), stat=stat, errmsg=errmsg)
        call check_pointer('out')
        call scand_cumsum(cells(), y, stat=stat, errmsg=errmsg)
        call check_refused('in ')
        call scand_scan_records(cells(), y, plus, stat=stat, errmsg=errmsg)
        call check_refused('in ')
        call check(all(y == POISON), 'a refused result of a function')
    end subroutine

    ! gfortran 12 has lost the particles' size before the call, and misreads the name in any expression too.
    subroutine try_associate_name(pointer)
        integer, pointer, intent(in) :: pointer(:)
        if (index(compiler_version(), 'GCC version 12.') == 1) return
        associate (x => pointer)
            include 'pointer.inc'
        end associate
    end subroutine

    ! What the message advises. One element is passed rightly too.
    subroutine try_copies(x)
        integer, pointer, intent(in) :: x(:)
        integer :: k
        call scand_reduce(given(:1), t(1), init=x(n))
        call check(t(1) == given(n) + given(1), 'an element of a pointer as init')
        call scand_cumsum((x), y)
        call check(y(1) == given(1) .and. all(y(2:) - y(:n - 1) == given(2:)), 'a pointer in parentheses')
        call scand_cumsum(p%cell)
        call check(all([(x(k), k = 1, n)] == y) .and. all(p%before == POISON .and. p%after == POISON), 'its component')
    end subroutine

    subroutine check_pointer(name)
        character(*), intent(in) :: name
        call check(index(errmsg, name // ' ') == 1, 'wanted ' // name // ' to be named in: ' // trim(errmsg))
        call check_refused('may be a pointer to a component')
        call check(all(p%before == POISON .and. p%cell == given .and. p%after == POISON .and. y == POISON .and. &
            t == POISON), 'a refused pointer leaves all as it was')
    end subroutine
end module
