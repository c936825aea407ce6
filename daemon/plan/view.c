#include "daemon/plan/view.h"

#include <inttypes.h>

#include "common/error.h"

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

/* ---- Inside the buffer ---- */

static int check_alignment(const struct view *view, uint32_t alignment, scand_error *err)
{
    if (view->offset % alignment)
        return fail(err, SCAND_ERR_INVALID, "%s.offset %" PRIu64 " is not aligned to its type's %u bytes",
                    view->name, view->offset, alignment);
    for (uint32_t d = 0; d < view->shape.rank; d++)
        if (magnitude(view->strides[d]) & (alignment - 1))
            return fail(err, SCAND_ERR_INVALID,
                        "%s.strides: %" PRId64 " is not aligned to its type's %u bytes", view->name,
                        view->strides[d], alignment);
    return 0;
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

int view_make(const char *name, const struct request_array *array, const struct shape *shape,
              struct element element, struct view *view, scand_error *err)
{
    *view = (struct view){.name = name};
    if (!array->buffer)
        return 0;
    if (array->stride_count && array->stride_count != shape->rank)
        return fail(err, SCAND_ERR_INVALID, "%s has %zu strides for %u dimension%s", name,
                    array->stride_count, shape->rank, shape->rank == 1 ? "" : "s");

    view->buffer = array->buffer;
    view->begin = view->end = view->offset = array->offset;
    view->shape = *shape;
    view->element_size = element.size;
    uint64_t count;
    bool is_empty = shape_count(shape, &count) && count == 0;
    if (!is_empty && spread(view, array->stride_count ? array->strides : NULL, err) < 0)
        return SCAND_ERR_INVALID;
    if (view->end > view->buffer->size)
        return fail(err, SCAND_ERR_INVALID,
                    "%s reaches outside its buffer: it ends at byte %" PRIu64 ", and the buffer has %" PRIu64,
                    name, view->end, view->buffer->size);
    return check_alignment(view, element.alignment, err);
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

/* A view as one block of bytes, repeated by its strides of `least` bytes or more. Returns the block's size,
 * and makes *period divide those strides too. */
static uint64_t block_below(const struct view *view, uint64_t least, uint64_t *period)
{
    uint64_t size = view->element_size;
    for (uint32_t d = 0; d < view->shape.rank; d++) {
        uint64_t stride = magnitude(view->strides[d]);
        if (stride >= least)
            *period = greatest_common_divisor(*period, stride);
        else
            size += (view->shape.extents[d] - 1) * stride;
    }
    return size;
}

/* Two fields of an array of structs, or two bands of a matrix's columns, repeat with one period, in different
 * parts of it. `stride` is one of theirs, and the least that is taken to repeat. */
static bool interleave(const struct view *a, const struct view *b, int64_t stride)
{
    uint64_t least = magnitude(stride), period = least;
    if (least == 0)
        return false;
    uint64_t a_size = block_below(a, least, &period), b_size = block_below(b, least, &period);
    uint64_t b_after_a = (b->begin % period + period - a->begin % period) % period;
    return b_after_a >= a_size && b_after_a + b_size <= period;
}

int view_check_apart(const struct view *a, const struct view *b, scand_error *err)
{
    if (a->buffer != b->buffer || !view_has_bytes(a) || !view_has_bytes(b) || a->end <= b->begin ||
        b->end <= a->begin)
        return 0;
    for (uint32_t d = 0; d < SCAND_MAX_RANK; d++)
        if (interleave(a, b, a->strides[d]) || interleave(a, b, b->strides[d]))
            return 0;
    return fail(err, SCAND_ERR_INVALID,
                "%s (bytes %" PRIu64 " to %" PRIu64 ") overlaps %s (bytes %" PRIu64 " to %" PRIu64 ")",
                a->name, a->begin, a->end, b->name, b->begin, b->end);
}

int view_check_apart_from_itself(const struct view *view, scand_error *err)
{
    for (uint32_t d = 0; d < view->shape.rank && view_has_bytes(view); d++) {
        uint64_t stride = magnitude(view->strides[d]), span = view->element_size;
        for (uint32_t other = 0; other < view->shape.rank; other++)
            if (other != d && magnitude(view->strides[other]) <= stride)
                span += (view->shape.extents[other] - 1) * magnitude(view->strides[other]);
        if (view->shape.extents[d] > 1 && stride < span)
            return fail(err, SCAND_ERR_INVALID,
                        "%s overlaps itself: its stride of %" PRId64
                        " bytes in dimension %u is too short to span %" PRIu64,
                        view->name, view->strides[d], d, span);
    }
    return 0;
}
