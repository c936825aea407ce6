#include "common/job/view.h"

#include <inttypes.h>
#include <string.h>

#include "common/error.h"
#include "common/util.h"

bool shape_count(const struct shape *shape, uint64_t *count)
{
    bool overflows = false;
    *count = 1;
    for (uint32_t d = 0; d < shape->rank; d++) {
        overflows |= __builtin_mul_overflow(*count, shape->extents[d], count);
        if (shape->extents[d] == 0) {
            *count = 0;
            return true;
        }
    }
    return !overflows;
}

/* Sets the strides of a view that is not empty, and finds its bytes. `strides` is NULL for a packed one. */
static int spread(struct view *view, const int64_t *strides, scand_error *err)
{
    uint64_t before = 0, after = view->element_size; /* the bytes on either side of `offset` */
    for (uint32_t d = view->shape.rank; d-- > 0;) {
        uint64_t extent = view->shape.extents[d], reach;
        if (extent == 1)
            continue;
        int64_t stride = view->strides[d] = strides ? strides[d] : (int64_t)after;
        uint64_t *side = stride < 0 ? &before : &after;
        if (__builtin_mul_overflow(extent - 1, magnitude(stride), &reach) ||
            __builtin_add_overflow(*side, reach, side) || (!strides && after > INT64_MAX))
            return fail(err, SCAND_ERR_INVALID,
                        "%s: the size of %" PRIu64 " elements, %" PRId64
                        " bytes apart in dimension %u, overflows 64 bits",
                        view->name, extent, stride, d);
    }
    if (__builtin_add_overflow(view->offset, after, &view->end))
        return fail(err, SCAND_ERR_INVALID,
                    "%s: the end of %" PRIu64 " bytes from offset %" PRIu64 " overflows 64 bits", view->name,
                    after, view->offset);
    if (__builtin_sub_overflow(view->offset, before, &view->begin))
        return fail(err, SCAND_ERR_INVALID,
                    "%s reaches outside its buffer: %" PRIu64 " bytes before its start", view->name,
                    before - view->offset);
    return 0;
}

int view_lay_out(struct view *view, const int64_t *strides, scand_error *err)
{
    uint64_t count;
    view->begin = view->end = view->offset;
    memset(view->strides, 0, sizeof view->strides);
    bool is_empty = shape_count(&view->shape, &count) && count == 0;
    return is_empty ? 0 : spread(view, strides, err);
}

int view_check_inside(const struct view *view, uint64_t size, scand_error *err)
{
    if (view->end <= size)
        return 0;
    return fail(err, SCAND_ERR_INVALID,
                "%s reaches outside its buffer: it ends at byte %" PRIu64 ", and the buffer has %" PRIu64,
                view->name, view->end, size);
}

int view_check_aligned(const struct view *view, uint32_t alignment, scand_error *err)
{
    if (view->offset & (alignment - 1))
        return fail(err, SCAND_ERR_INVALID, "%s.offset %" PRIu64 " is not aligned to its type's %u bytes",
                    view->name, view->offset, alignment);
    for (uint32_t d = 0; d < view->shape.rank; d++)
        if (magnitude(view->strides[d]) & (alignment - 1))
            return fail(err, SCAND_ERR_INVALID,
                        "%s.strides: %" PRId64 " is not aligned to its type's %u bytes", view->name,
                        view->strides[d], alignment);
    return 0;
}

/* ---- Comparing ---- */

bool view_is_packed(const struct view *view)
{
    uint64_t size = view->element_size;
    for (uint32_t d = view->shape.rank; d-- > 0 && view_has_bytes(view); size *= view->shape.extents[d])
        if (view->shape.extents[d] > 1 && (uint64_t)view->strides[d] != size)
            return false;
    return true;
}

bool view_is_same(const struct view *a, const struct view *b)
{
    bool is_same = a->buffer == b->buffer && a->offset == b->offset && a->element_size == b->element_size &&
                   a->shape.rank == b->shape.rank;
    for (uint32_t d = 0; is_same && d < a->shape.rank; d++)
        is_same = a->shape.extents[d] == b->shape.extents[d] && a->strides[d] == b->strides[d];
    return is_same;
}

static uint64_t greatest_common_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* The bytes that a view spans by just its strides that are shorter than `limit`. */
static uint64_t span_below(const struct view *view, uint64_t limit)
{
    uint64_t span = view->element_size;
    for (uint32_t d = 0; d < view->shape.rank; d++)
        if (magnitude(view->strides[d]) < limit)
            span += (view->shape.extents[d] - 1) * magnitude(view->strides[d]);
    return span;
}

/* The longest stride of either view that is shorter than `limit`, or 0. */
static uint64_t stride_below(const struct view *a, const struct view *b, uint64_t limit)
{
    uint64_t longest = 0;
    for (uint32_t i = 0; i < 2 * SCAND_MAX_RANK; i++) {
        uint64_t stride = magnitude((i % 2 ? a : b)->strides[i / 2]);
        if (stride < limit)
            longest = max_u64(longest, stride);
    }
    return longest;
}

/* Two fields of an array of structs, or two bands of a matrix's columns, are blocks that repeat with one
 * period, in different parts of it. This takes strides out of the blocks and into the period, the longest
 * first. */
static bool interleave(const struct view *a, const struct view *b)
{
    int64_t b_after_a = (int64_t)(b->begin - a->begin);
    uint64_t period = 0;
    for (uint64_t stride = UINT64_MAX; (stride = stride_below(a, b, stride));) {
        period = greatest_common_divisor(period, stride);
        uint64_t a_span = span_below(a, stride), b_span = span_below(b, stride);
        uint64_t gap = (uint64_t)(b_after_a % (int64_t)period + (int64_t)period) % period;
        bool meets_next = gap < a_span;
        bool meets_previous = gap + b_span > period;
        if (!meets_next && !meets_previous)
            return true;
        if (meets_next != meets_previous && max_u64(a_span, b_span) <= period) {
            /* A block of `a` meets just one of `b`, as rows do, so what is left is whether those two
             * interleave. */
            b_after_a = (int64_t)(meets_next ? gap : gap - period);
            period = 0;
        }
    }
    return false;
}

int view_check_apart(const struct view *a, const struct view *b, scand_error *err)
{
    if (a->buffer != b->buffer || !view_has_bytes(a) || !view_has_bytes(b) || a->end <= b->begin ||
        b->end <= a->begin || interleave(a, b))
        return 0;
    return fail(err, SCAND_ERR_INVALID,
                "%s (bytes %" PRIu64 " to %" PRIu64 ") overlaps %s (bytes %" PRIu64 " to %" PRIu64
                "): give it memory of its own",
                a->name, a->begin, a->end, b->name, b->begin, b->end);
}

int view_check_apart_from_itself(const struct view *view, scand_error *err)
{
    for (uint32_t d = 0; d < view->shape.rank && view_has_bytes(view); d++) {
        uint64_t steps = view->shape.extents[d] - 1, stride = magnitude(view->strides[d]);
        if (steps == 0)
            continue;
        uint64_t span = span_below(view, stride + 1) - steps * stride; /* by the others that are no longer */
        if (stride < span)
            return fail(err, SCAND_ERR_INVALID,
                        "%s overlaps itself: its stride of %" PRId64
                        " bytes in dimension %u is too short to span %" PRIu64,
                        view->name, view->strides[d], d, span);
    }
    return 0;
}
