#include "daemon/plan/view.h"

#include <inttypes.h>

#include "common/error.h"

static uint64_t magnitude(int64_t x)
{
    return x < 0 ? 0 - (uint64_t)x : (uint64_t)x;
}

static int check_alignment(const struct view *view, uint32_t alignment, scand_error *err)
{
    if (view->offset % alignment)
        return fail(err, SCAND_ERR_INVALID, "%s.offset %" PRIu64 " is not aligned to its type's %u bytes",
                    view->name, view->offset, alignment);
    if (magnitude(view->stride) % alignment)
        return fail(err, SCAND_ERR_INVALID, "%s.strides: %" PRId64 " is not aligned to its type's %u bytes",
                    view->name, view->stride, alignment);
    return 0;
}

static int find_bytes(struct view *view, scand_error *err)
{
    view->begin = view->end = view->offset;
    if (view->count > 0) {
        uint64_t reach;
        if (__builtin_mul_overflow(view->count - 1, magnitude(view->stride), &reach) ||
            __builtin_add_overflow(view->end, view->element_size, &view->end) ||
            __builtin_add_overflow(view->end, view->stride > 0 ? reach : 0, &view->end))
            return fail(err, SCAND_ERR_INVALID,
                        "%s: the size of %" PRIu64 " elements, %" PRId64 " bytes apart from offset %" PRIu64
                        ", overflows 64 bits",
                        view->name, view->count, view->stride, view->offset);
        if (view->stride < 0 && __builtin_sub_overflow(view->offset, reach, &view->begin))
            return fail(err, SCAND_ERR_INVALID,
                        "%s reaches outside its buffer: %" PRIu64 " bytes before its start", view->name,
                        reach - view->offset);
    }
    if (view->end > view->buffer->size)
        return fail(err, SCAND_ERR_INVALID,
                    "%s reaches outside its buffer: it ends at byte %" PRIu64 ", and the buffer has %" PRIu64,
                    view->name, view->end, view->buffer->size);
    return 0;
}

int view_make(const char *name, const struct request_array *array, uint64_t count, struct element element,
              struct view *view, scand_error *err)
{
    *view = (struct view){.name = name};
    if (!array->buffer)
        return 0;
    if (array->stride_count > 1)
        return fail(err, SCAND_ERR_INVALID, "%s has %zu strides for 1 dimension", name, array->stride_count);

    view->buffer = array->buffer;
    view->offset = array->offset;
    view->count = count;
    view->element_size = element.size;
    view->stride = array->stride_count && count > 1 ? array->strides[0] : element.size;
    int status = check_alignment(view, element.alignment, err);
    return status < 0 ? status : find_bytes(view, err);
}

bool view_is_same(const struct view *a, const struct view *b)
{
    return a->buffer == b->buffer && a->offset == b->offset && a->count == b->count &&
           a->stride == b->stride && a->element_size == b->element_size;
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

static uint64_t period_of(const struct view *view)
{
    return view->count > 1 ? magnitude(view->stride) : 0;
}

bool view_may_overlap(const struct view *a, const struct view *b)
{
    if (a->buffer != b->buffer || !a->count || !b->count || a->end <= b->begin || b->end <= a->begin)
        return false;

    /* Two fields of an array of structs repeat with one period, in different parts of it. */
    uint64_t period = greatest_common_divisor(period_of(a), period_of(b));
    if (period == 0)
        return true;
    uint64_t b_after_a = (b->offset % period + period - a->offset % period) % period;
    return b_after_a < a->element_size || b_after_a + b->element_size > period;
}

bool view_overlaps_itself(const struct view *view)
{
    return view->count > 1 && magnitude(view->stride) < view->element_size;
}
