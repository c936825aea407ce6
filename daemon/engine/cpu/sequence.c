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

/* As much of a range as two strides describe: whole rows of one plane, or else part of a row. */
struct grid {
    uint8_t *data;
    size_t width, rows;
    int64_t pitch;
};

static struct grid grid_at(const struct sequence *array, uint64_t first, size_t count)
{
    const struct layout *layout = &array->layout;
    const struct wrap *wraps = layout->wraps;
    struct grid grid = {sequence_at(array, first), min_u64(count, layout_straight(layout, first)), 1, 0};
    if (layout->wrap_count > 0 && grid.width == wraps[0].after) {
        grid.pitch = wraps[0].stride;
        grid.rows = count / grid.width;
        if (layout->wrap_count > 1)
            grid.rows = min_u64(grid.rows, wraps[1].after - first / grid.width % wraps[1].after);
    }
    return grid;
}

/* Copies a grid along its rows; or, where those are too short to repay a call, along its columns. */
static void move_grid(const struct sequence *array, struct grid grid, uint8_t *packed, bool gathers)
{
    enum { SHORT_ROW = 16 };
    int64_t size = (int64_t)array->size;
    struct axis {
        size_t count;
        int64_t stride, packed_stride;
    } along = {grid.width, array->layout.stride, size},
      down = {grid.rows, grid.pitch, size * (int64_t)grid.width};
    bool by_columns = grid.width < SHORT_ROW && grid.width < grid.rows;
    struct axis inner = by_columns ? down : along, outer = by_columns ? along : down;

    for (int64_t i = 0; i < (int64_t)outer.count; i++) {
        uint8_t *theirs = grid.data + i * outer.stride, *ours = packed + i * outer.packed_stride;
        if (gathers)
            copy_strided(theirs, inner.stride, ours, inner.packed_stride, array->size, inner.count);
        else
            copy_strided(ours, inner.packed_stride, theirs, inner.stride, array->size, inner.count);
    }
}

static void move(const struct sequence *array, uint64_t first, size_t count, uint8_t *packed, bool gathers)
{
    for (size_t done = 0; done < count;) {
        struct grid grid = grid_at(array, first + done, count - done);
        move_grid(array, grid, packed + done * array->size, gathers);
        done += grid.width * grid.rows;
    }
}

void sequence_gather(const struct sequence *array, uint64_t first, size_t count, void *out)
{
    move(array, first, count, out, true);
}

void sequence_scatter(const struct sequence *array, uint64_t first, size_t count, const void *in)
{
    move(array, first, count, (void *)in, false);
}

void sequence_fill(const struct sequence *array, uint64_t first, size_t count, const void *element)
{
    for (uint64_t at = first, end = first + count, run; at < end; at += run) {
        run = min_u64(end - at, layout_straight(&array->layout, at));
        copy_strided(element, 0, sequence_at(array, at), array->layout.stride, array->size, run);
    }
}

const void *sequence_read(const struct sequence *array, uint64_t first, size_t count, void *spare)
{
    const void *packed = sequence_packed(array, first, count);
    if (packed)
        return packed;
    sequence_gather(array, first, count, spare);
    return spare;
}
