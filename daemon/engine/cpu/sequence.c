#include "daemon/engine/cpu/sequence.h"

#include <string.h>

#include "common/util.h"
#include "daemon/engine/cpu/convert.h"

void sequence_init(struct sequence *array, const struct operand *operand, size_t size)
{
    array->data = NULL;
    if (!operand->buffer)
        return;
    *array = (struct sequence){operand_start(operand), size, operand->layout};

    /* Rows that follow on from each other are one row. */
    struct layout *layout = &array->layout;
    struct wrap *wraps = layout->wraps;
    while (layout->wrap_count > 0 && wraps[0].after * (u64)layout->stride == (u64)wraps[0].stride) {
        wraps[1].after *= wraps[0].after;
        memmove(wraps, wraps + 1, --layout->wrap_count * sizeof *wraps);
    }
}

void *sequence_packed(const struct sequence *array, uint64_t first, size_t count)
{
    bool is_packed =
        array->layout.stride == (int64_t)array->size && layout_straight(&array->layout, first) >= count;
    return is_packed ? sequence_at(array, first) : NULL;
}

/* As much of a range as two strides describe: whole rows of one matrix, or else part of a row. */
struct plane {
    uint8_t *data;
    size_t width, rows;
    int64_t pitch;
};

static struct plane plane_at(const struct sequence *array, uint64_t first, size_t count)
{
    const struct layout *layout = &array->layout;
    const struct wrap *wraps = layout->wraps;
    struct plane plane = {sequence_at(array, first), min_u64(count, layout_straight(layout, first)), 1, 0};
    if (layout->wrap_count > 0 && plane.width == wraps[0].after) {
        plane.pitch = wraps[0].stride;
        plane.rows = count / plane.width;
        if (layout->wrap_count > 1)
            plane.rows = min_u64(plane.rows, wraps[1].after - first / plane.width % wraps[1].after);
    }
    return plane;
}

/* Copies a plane along its rows; or, where those are too short to repay a call, along its columns. */
static void move_plane(const struct sequence *array, struct plane plane, uint8_t *packed, bool gathers)
{
    enum { SHORT_ROW = 16 };
    int64_t size = (int64_t)array->size;
    struct axis {
        size_t count;
        int64_t stride, packed_stride;
    } along = {plane.width, array->layout.stride, size},
      down = {plane.rows, plane.pitch, size * (int64_t)plane.width};
    bool by_columns = plane.width < SHORT_ROW && plane.width < plane.rows;
    struct axis inner = by_columns ? down : along, outer = by_columns ? along : down;

    for (int64_t i = 0; i < (int64_t)outer.count; i++) {
        uint8_t *theirs = plane.data + i * outer.stride, *ours = packed + i * outer.packed_stride;
        if (gathers)
            copy_strided(theirs, inner.stride, ours, inner.packed_stride, array->size, inner.count);
        else
            copy_strided(ours, inner.packed_stride, theirs, inner.stride, array->size, inner.count);
    }
}

static void move(const struct sequence *array, struct range range, uint8_t *packed, bool gathers)
{
    for (size_t done = 0; done < range.count;) {
        size_t in_run = done % range.run;
        struct plane plane =
            plane_at(array, range.first + done / range.run * range.pitch + in_run, range.run - in_run);
        move_plane(array, plane, packed + done * array->size, gathers);
        done += plane.width * plane.rows;
    }
}

const void *sequence_read(const struct sequence *array, struct range range, void *spare)
{
    const void *packed = range.run == range.count ? sequence_packed(array, range.first, range.count) : NULL;
    if (!packed)
        move(array, range, spare, true);
    return packed ? packed : spare;
}

void sequence_write(const struct sequence *array, struct range range, const void *in)
{
    move(array, range, (void *)in, false);
}

void sequence_fill(const struct sequence *array, uint64_t first, size_t count, const void *element)
{
    for (uint64_t at = first, end = first + count, run; at < end; at += run) {
        run = min_u64(end - at, layout_straight(&array->layout, at));
        copy_strided(element, 0, sequence_at(array, at), array->layout.stride, array->size, run);
    }
}
