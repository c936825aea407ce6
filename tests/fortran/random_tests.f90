! Random calls on random sections, against plain loops. A scalar that a call leaves out is unallocated here.
module random_tests
    use checks
    implicit none
    private
    public :: test_random_calls

    integer, parameter :: SIDE = 12, POISON = -77777
    integer, parameter :: UNCUT = 0, BY_LENGTH = 1, BY_OFFSETS = 2, BY_HEADS = 3, BY_KEYS = 4
    character(6), parameter :: OPS(*) = ['sum   ', 'max   ', 'xor   ', 'count ', 'argmax', 'argmin']

    ! The call being tried.
    character(6) :: op
    integer :: cut, extents(3)
    logical :: is_scan, has_totals, exclusive, reverse
    integer, allocatable :: dim, init, segment_length, offsets(:)
    integer, pointer :: in(:, :, :), keys(:, :, :)
    logical, allocatable :: heads(:, :, :)

    ! What it should give.
    integer, allocatable :: want(:), want_totals(:), want_keys(:)

contains

    subroutine test_random_calls()
        integer, target :: plain(SIDE, SIDE, SIDE, 3)
        integer, pointer :: shared(:, :, :, :)
        integer :: trial
        shared => null()
        call scand_allocate(shared, shape(plain))
        do trial = 1, 3000
            if (mod(trial, 2) == 0) call try(plain, trial)
            if (mod(trial, 2) == 1) call try(shared, trial)
        end do
        call scand_deallocate(shared)
    end subroutine

    ! Of the shape `extents`, with any steps.
    function section_of(whole) result(section)
        integer, intent(in), target :: whole(:, :, :)
        integer, pointer :: section(:, :, :)
        integer :: first(3), last(3), step(3)
        step = merge(1, picks(3, 1, 2) * (2 * picks(3, 0, 1) - 1), pick(0, 2) == 0)
        first = merge(1, SIDE, step > 0) + step * picks(3, 0, 1) * merge(0, 1, extents == SIDE / 2)
        where (extents == SIDE) step = sign(1, step)
        where (extents == SIDE) first = merge(1, SIDE, step > 0)
        last = first + step * (extents - 1)
        section => whole(first(1):last(1):step(1), first(2):last(2):step(2), first(3):last(3):step(3))
    end function

    subroutine draw(memory)
        integer, intent(inout), target :: memory(:, :, :, :)
        integer :: k, n
        extents = picks(3, merge(0, 1, pick(0, 9) == 0), SIDE / 2)
        if (pick(0, 3) == 0) extents(1) = SIDE
        n = product(extents)
        memory(:, :, :, 1) = reshape(picks(SIDE**3, -9, 9), [SIDE, SIDE, SIDE])
        memory(:, :, :, 2) = POISON
        memory(:, :, :, 3) = reshape(picks(SIDE**3, 0, 1), [SIDE, SIDE, SIDE])
        in => section_of(memory(:, :, :, 1))
        op = OPS(pick(1, size(OPS)))
        is_scan = pick(0, 2) > 0
        has_totals = pick(0, 1) == 0 .or. .not. is_scan
        exclusive = pick(0, 1) == 0
        reverse = pick(0, 1) == 0
        cut = max(UNCUT, pick(-2, BY_KEYS))
        if (pick(0, 1) == 0 .and. op(:3) /= 'arg') init = pick(-5, 5)
        if (pick(0, 2) > 0 .and. (cut == UNCUT .or. (cut >= BY_HEADS .and. .not. has_totals))) dim = pick(1, 3)
        keys => null()
        select case (cut)
        case (BY_LENGTH)
            segment_length = pick(1, 9)
        case (BY_OFFSETS)
            offsets = [1, picks(pick(0, 9), 0, n / 4), n]
            do k = 2, size(offsets)
                offsets(k) = min(offsets(k - 1) + offsets(k), n + 1)
            end do
        case (BY_HEADS)
            heads = reshape(picks(n, 0, 3) == 0, extents)
        case (BY_KEYS)
            keys => section_of(memory(:, :, :, 3))
        end select
    end subroutine

    ! Of x(first:last), which is part of a segment that starts at x(1).
    integer function folded(x, first, last)
        integer, intent(in) :: x(:), first, last
        integer :: start
        start = merge(-huge(0), 0, op == 'max') - merge(1, 0, op == 'max')
        if (allocated(init)) start = init
        associate (part => x(first:last))
            select case (op)
            case ('sum'); folded = start + sum(part)
            case ('max'); folded = maxval([start, part])
            case ('xor'); folded = ieor(start, iparity(part))
            case ('count'); folded = start + count(part /= 0)
            case ('argmax'); folded = merge(0, first - 1 + maxloc(part, 1), size(part) == 0)
            case default; folded = merge(0, first - 1 + minloc(part, 1), size(part) == 0)
            end select
        end associate
    end function

    ! `at` lists a line's positions in array element order.
    subroutine work_out_line(at, values, marks)
        integer, intent(in) :: at(:), values(:), marks(:)
        integer, allocatable :: starts(:), x(:)
        integer :: s, k, own
        select case (cut)
        case (UNCUT); starts = [1]
        case (BY_LENGTH); starts = [(k, k = 1, size(at), segment_length)]
        case (BY_OFFSETS); starts = offsets(:size(offsets) - 1)
        case (BY_HEADS); starts = pack([(k, k = 1, size(at))], [(k == 1 .or. marks(at(k)) == 1, k = 1, size(at))])
        case (BY_KEYS); starts = pack([(k, k = 1, size(at))], marks(at) /= eoshift(marks(at), -1, POISON))
        end select
        if (cut == BY_KEYS) want_keys = marks(at(starts))
        starts = [starts, size(at) + 1]
        own = merge(1, 0, exclusive)
        do s = 1, size(starts) - 1
            x = values(at(starts(s):starts(s + 1) - 1))
            want_totals = [want_totals, folded(x, 1, size(x))]
            do k = 1, size(x)
                want(at(starts(s) + k - 1)) = folded(x, merge(k + own, 1, reverse), merge(size(x), k - own, reverse))
            end do
        end do
    end subroutine

    subroutine work_out()
        integer, allocatable :: values(:), marks(:)
        integer :: before, length, after, i, j, k
        values = pack(in, .true.)
        marks = values
        if (cut == BY_HEADS) marks = merge(1, 0, pack(heads, .true.))
        if (cut == BY_KEYS) marks = pack(keys, .true.)
        want = values
        want_totals = [integer ::]
        before = 1
        length = size(in)
        after = 1
        if (allocated(dim)) then
            before = product(extents(:dim - 1))
            length = extents(dim)
            after = product(extents(dim + 1:))
        end if
        do j = 1, after
            do i = 1, before
                call work_out_line([(i + before * (k - 1 + length * (j - 1)), k = 1, length)], values, marks)
            end do
        end do
    end subroutine

    subroutine make_call(out, totals, run_keys, segments)
        integer, intent(inout), optional :: out(:, :, :), totals(..), run_keys(:), segments
        if (.not. is_scan) then
            call reduce(totals, run_keys, segments)
        else if (present(out)) then
            if (has_totals) call scan_with_totals(out, totals, run_keys, segments)
            if (.not. has_totals) call scan_into(out)
        else
            if (has_totals) call scan_in_place_with_totals(totals, run_keys, segments)
            if (.not. has_totals) call scan_in_place()
        end if
    end subroutine

    subroutine reduce(totals, run_keys, segments)
        integer, intent(inout) :: totals(..)
        integer, intent(inout), optional :: run_keys(:), segments
        select case (cut)
        case (BY_OFFSETS)
            call scand_reduce(in, totals, dim, op, reverse, init, offsets=offsets, stat=stat, errmsg=errmsg)
        case (BY_HEADS)
            call scand_reduce(in, totals, dim, op, reverse, init, segments=segments, heads=heads, stat=stat, &
                errmsg=errmsg)
        case (BY_KEYS)
            call scand_reduce(in, totals, dim, op, reverse, init, segments=segments, keys=keys, run_keys=run_keys, &
                stat=stat, errmsg=errmsg)
        case default
            call scand_reduce(in, totals, dim, op, reverse, init, segment_length, stat=stat, errmsg=errmsg)
        end select
    end subroutine

    subroutine scan_into(out)
        integer, intent(inout) :: out(:, :, :)
        select case (cut)
        case (BY_OFFSETS)
            call scand_scan(in, out, dim, op, exclusive, reverse, init, offsets=offsets, stat=stat, errmsg=errmsg)
        case (BY_HEADS)
            call scand_scan(in, out, dim, op, exclusive, reverse, init, heads=heads, stat=stat, errmsg=errmsg)
        case (BY_KEYS)
            call scand_scan(in, out, dim, op, exclusive, reverse, init, keys=keys, stat=stat, errmsg=errmsg)
        case default
            call scand_scan(in, out, dim, op, exclusive, reverse, init, segment_length=segment_length, stat=stat, &
                errmsg=errmsg)
        end select
    end subroutine

    subroutine scan_with_totals(out, totals, run_keys, segments)
        integer, intent(inout) :: out(:, :, :)
        integer, intent(inout) :: totals(..)
        integer, intent(inout), optional :: run_keys(:), segments
        select case (cut)
        case (BY_OFFSETS)
            call scand_scan(in, out, dim, op, exclusive, reverse, init, totals, offsets=offsets, stat=stat, &
                errmsg=errmsg)
        case (BY_HEADS)
            call scand_scan(in, out, dim, op, exclusive, reverse, init, totals, segments=segments, heads=heads, &
                stat=stat, errmsg=errmsg)
        case (BY_KEYS)
            call scand_scan(in, out, dim, op, exclusive, reverse, init, totals, segments=segments, keys=keys, &
                run_keys=run_keys, stat=stat, errmsg=errmsg)
        case default
            call scand_scan(in, out, dim, op, exclusive, reverse, init, totals, segment_length, stat=stat, &
                errmsg=errmsg)
        end select
    end subroutine

    subroutine scan_in_place()
        select case (cut)
        case (BY_OFFSETS)
            call scand_scan(in, dim=dim, op=op, exclusive=exclusive, reverse=reverse, init=init, offsets=offsets, &
                stat=stat, errmsg=errmsg)
        case (BY_HEADS)
            call scand_scan(in, dim=dim, op=op, exclusive=exclusive, reverse=reverse, init=init, heads=heads, &
                stat=stat, errmsg=errmsg)
        case (BY_KEYS)
            call scand_scan(in, dim=dim, op=op, exclusive=exclusive, reverse=reverse, init=init, keys=keys, &
                stat=stat, errmsg=errmsg)
        case default
            call scand_scan(in, dim=dim, op=op, exclusive=exclusive, reverse=reverse, init=init, &
                segment_length=segment_length, stat=stat, errmsg=errmsg)
        end select
    end subroutine

    subroutine scan_in_place_with_totals(totals, run_keys, segments)
        integer, intent(inout) :: totals(..)
        integer, intent(inout), optional :: run_keys(:), segments
        select case (cut)
        case (BY_OFFSETS)
            call scand_scan(in, dim=dim, op=op, exclusive=exclusive, reverse=reverse, init=init, totals=totals, &
                offsets=offsets, stat=stat, errmsg=errmsg)
        case (BY_HEADS)
            call scand_scan(in, dim=dim, op=op, exclusive=exclusive, reverse=reverse, init=init, totals=totals, &
                segments=segments, heads=heads, stat=stat, errmsg=errmsg)
        case (BY_KEYS)
            call scand_scan(in, dim=dim, op=op, exclusive=exclusive, reverse=reverse, init=init, totals=totals, &
                segments=segments, keys=keys, run_keys=run_keys, stat=stat, errmsg=errmsg)
        case default
            call scand_scan(in, dim=dim, op=op, exclusive=exclusive, reverse=reverse, init=init, totals=totals, &
                segment_length=segment_length, stat=stat, errmsg=errmsg)
        end select
    end subroutine

    ! Totals go to every other element, backwards.
    logical function totals_are_right(out) result(are_right)
        integer, intent(inout), optional :: out(:, :, :)
        integer, allocatable :: table(:, :), run_keys(:), segments
        integer :: room(2 * size(want_totals) + 4), rest(2), m
        room = POISON
        m = size(want_totals)
        if (allocated(dim)) then
            rest = pack(extents, [1, 2, 3] /= dim)
            allocate (table(2 * rest(1), rest(2)), source=POISON)
            call make_call(out, table(2 * rest(1):1:-2, :))
            room(2 * m:1:-2) = pack(table(2 * rest(1):1:-2, :), .true.)
            room(1:2 * m:2) = pack(table(1::2, :), .true.)
        else if (cut == UNCUT) then
            call make_call(out, room(2))
        else if (cut < BY_HEADS) then
            call make_call(out, room(2 * m:1:-2))
        else
            segments = POISON
            if (cut == BY_KEYS) allocate (run_keys(m + 1), source=POISON)
            call make_call(out, room(2 * m + 2:1:-2), run_keys, segments)
            room = cshift(room, 2)
        end if
        are_right = all(room(2 * m:1:-2) == want_totals) .and. count(room /= POISON) == m
        if (allocated(segments)) are_right = are_right .and. segments == m
        if (allocated(run_keys)) are_right = are_right .and. all(run_keys == [want_keys, POISON])
    end function

    subroutine try(memory, trial)
        integer, intent(inout), target :: memory(:, :, :, :)
        integer, intent(in) :: trial
        integer, pointer :: out(:, :, :), written(:, :, :)
        integer :: before(SIDE, SIDE, SIDE, 3), after(SIDE, SIDE, SIDE, 3)
        logical :: is_right
        character(400) :: what
        call draw(memory)
        call work_out()
        out => null()
        if (pick(0, 3) > 0) out => section_of(memory(:, :, :, 2))
        written => in
        if (associated(out)) written => out
        before = memory
        errmsg = ''
        is_right = .true.
        if (has_totals) is_right = totals_are_right(out)
        if (.not. has_totals) call make_call(out)
        after = memory
        memory = before
        if (is_scan) written = reshape(want, extents)
        write (what, '(*(g0, 1x))') 'trial', trial, op, 'cut', cut, 'scan', is_scan, 'shape', extents, trim(errmsg)
        call check(stat == 0 .and. is_right .and. all(after == memory), trim(what))
        if (allocated(dim)) deallocate (dim)
        if (allocated(init)) deallocate (init)
        if (allocated(segment_length)) deallocate (segment_length)
        if (allocated(offsets)) deallocate (offsets)
        if (allocated(heads)) deallocate (heads)
    end subroutine
end module
