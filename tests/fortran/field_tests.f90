! An array for each field of an operator's struct, against loops.
module field_tests
    use checks
    implicit none
    private
    public :: test_fields, test_field_refusals

    ! h = a * h + b, in whole numbers that stay small.
    character(*), parameter :: AFFINE = 'typedef struct { int a; double b; } map; ' // &
        'map combine(map f, map g) { return (map){f.a * g.a, f.b * g.a + g.b}; }'
    character(*), parameter :: DOT = 'typedef struct { double x; unsigned y; } pair; ' // &
        'double load(pair p) { return p.x * p.y; } double identity(void) { return 0; } ' // &
        'double combine(double a, double b) { return a + b; }'

    type, bind(c) :: map
        integer(c_int32_t) :: a = -7
        real(c_double) :: b = -7
    end type

contains

    type(c_ptr) function op_from(source)
        character(*), intent(in) :: source
        type(scand_error) :: err
        op_from = c_null_ptr
        if (scand_op_create(c_null_ptr, 'op.c', source, op_from, err) < 0) error stop scand_message(err)
    end function

    function recurrence(a, b) result(h)
        integer, intent(in) :: a(:)
        real(real64), intent(in) :: b(:)
        real(real64) :: h(size(a))
        integer :: k
        h(1) = b(1)
        do k = 2, size(a)
            h(k) = a(k) * h(k - 1) + b(k)
        end do
    end function

    subroutine test_fields()
        type(c_ptr) :: affine_op, dot_op
        type(map) :: maps(48), folded(48)
        integer :: a(6, 8), signs(6, 8), last_signs(6), cells(8), k, runs
        real(real64) :: b(6, 8), h(6, 8), last(6), total, sums(8)
        affine_op = op_from(AFFINE)
        dot_op = op_from(DOT)
        a = reshape(2 * picks(48, 0, 1) - 1, shape(a))
        b = reshape(picks(48, -99, 99), shape(b))

        h = -7; signs = -7
        call scand_scan_fields(affine_op, a, b, out1=signs, out2=h, dim=2)
        call check(all([(h(k, :) == recurrence(a(k, :), b(k, :)), k = 1, 6)]) .and. &
            all(signs(:, 8) == product(a, 2)), 'a scan of fields along a dim')
        last = -7; last_signs = -7
        call scand_reduce_fields(affine_op, a, b, out1=last_signs, out2=last(6:1:-1), dim=2)
        call check(all(last(6:1:-1) == h(:, 8)) .and. all(last_signs == signs(:, 8)), 'a reduce of fields along a dim')

        h = -7
        call scand_scan_fields(affine_op, -1, b(2:4, :), out1=signs(:3, :), out2=h(::2, :))
        call check(all([h(::2, :)] == recurrence(spread(-1, 1, 24), [b(2:4, :)])) .and. all(h(2::2, :) == -7), &
            'a scalar field, and sections that are no line')

        call scand_scan_fields(affine_op, [a], [b], out1=maps)
        call check(all(maps%b == recurrence([a], [b])), 'fields to records')
        call scand_scan_fields(affine_op, maps, out1=folded%a, out2=folded%b)
        call check(all(folded%b == recurrence(maps%a, maps%b)), 'records to fields that are components')

        total = -7
        call scand_reduce_fields(dot_op, b, a + 1, out1=total)
        call check(total == sum(b * (a + 1)), 'a dot product')
        sums = -7
        call scand_reduce_fields(dot_op, [b], 3, out1=sums(:3), offsets=[1, 7, 7, 49])
        call check(all(sums(:4) == [3 * sum(b(:, 1)), 0d0, 3 * sum(b(:, 2:)), -7d0]), 'fields by offsets')
        call scand_reduce_fields(dot_op, b, 2, out1=sums, keys=spread([(k, k = 1, 8)], 1, 6), run_keys=cells, &
            segments=runs)
        call check(runs == 8 .and. all(sums == 2 * sum(b, 1)) .and. cells(8) == 8, 'fields by keys')

        h = -7
        call scand_copy_fields(dot_op, b, a + 2, out1=h)
        call check(all(h == b * (a + 2)), 'a copy through an operator')
        call scand_op_destroy(affine_op)
        call scand_op_destroy(dot_op)
    end subroutine

    subroutine test_field_refusals()
        type(c_ptr) :: op
        type(map) :: maps(4)
        integer :: a(4), signs(4)
        real(real64) :: b(4), h(4)
        real(real64), allocatable :: missing(:)
        op = op_from(AFFINE)
        a = 1; b = 1; signs = -7; h = -7
        call scand_scan_fields(op, a, out1=maps, stat=stat, errmsg=errmsg)
        call check_refused("the operator's input has 2 fields, but the last array that exists is in1")
        call scand_scan_fields(op, a, b, out1=signs, out2=h, out3=b, stat=stat, errmsg=errmsg)
        call check_refused("the operator's output has 2 fields, but the last array that exists is out3")
        call scand_scan_fields(op, a, b, out1=signs, out2=missing, stat=stat, errmsg=errmsg)
        call check_refused('out')
        call scand_scan_fields(op, a, real(b), out1=maps, stat=stat, errmsg=errmsg)
        call check_refused("in2 must be of the type f64, as the operator's field b is")
        call scand_scan_fields(op, maps, b, out1=maps, stat=stat, errmsg=errmsg)
        call check_refused('in1 must be of the type i32')
        call scand_scan_fields(op, a, b(:3), out1=maps, stat=stat, errmsg=errmsg)
        call check_refused('in2 has the shape [3], but needs [4]')
        call scand_scan_fields(op, a, b, out1=signs(:3), out2=h(:3), stat=stat, errmsg=errmsg)
        call check_refused('out1 has the shape [3], but needs [4]')
        call scand_scan_fields(op, a, b, out1=signs(1), out2=h, stat=stat, errmsg=errmsg)
        call check_refused('out1 has the shape [], but needs [4]')
        call scand_reduce_fields(op, 1, 1d0, out1=maps(1), stat=stat, errmsg=errmsg)
        call check_refused('in1 must be an array')
        call scand_copy_fields(c_null_ptr, a, out1=signs, stat=stat, errmsg=errmsg)
        call check_refused('user_op is not from')
        call check(all([signs, nint(h), maps%a] == -7), 'a refused call writes no field')
        call scand_op_destroy(op)
    end subroutine
end module
