#include "daemon/engine/cpu/sequence.h"

#include <string.h>

#include "common/util.h"
#include "daemon/engine/cpu/copies.h"

void sequence_init(struct sequence *array, const struct operand *operand, size_t size,
                   struct bad_index *bad_index)
{
    array->data = NULL;
    if (!operand->buffer)
        return;
    *array = (struct sequence){operand_start(operand), size,     operand->layout, operand->fields,
                               operand->field_count,   bad_index};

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

/* ---- Moving one array, be it the whole or a field ---- */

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

/* Between their array and our memory. */
struct transfer {
    const struct sequence *array;
    int64_t our_stride;
    bool gathers;

    const struct field *field; /* NULL, unless the array has an index */
    const struct sequence *index;
};

/* Where an element and its index lie, and its number. An axis has the steps from one to the next. */
struct position {
    uint8_t *theirs, *ours;
    const uint8_t *index;
    uint64_t element;
};

struct axis {
    size_t count;
    int64_t their_stride, our_stride, index_stride;
    uint64_t elements;
};

static struct position position_after(struct position position, const struct axis *axis, size_t steps)
{
    int64_t n = (int64_t)steps;
    return (struct position){position.theirs + n * axis->their_stride, position.ours + n * axis->our_stride,
                             position.index + n * axis->index_stride,
                             position.element + steps * axis->elements};
}

static void move_plain(const struct transfer *transfer, struct position at, const struct axis *axis)
{
    size_t size = transfer->array->size;
    if (transfer->gathers)
        copy_strided(at.theirs, axis->their_stride, at.ours, axis->our_stride, size, axis->count);
    else
        copy_strided(at.ours, axis->our_stride, at.theirs, axis->their_stride, size, axis->count);
}

static void note_bad_index(struct bad_index *bad, const struct field *field, uint64_t element, uint64_t value)
{
    pthread_mutex_lock(&bad->lock);
    if (!bad->field || element < bad->element || (element == bad->element && field < bad->field)) {
        bad->field = field;
        bad->element = element;
        bad->value = field->index_type == SCAND_I32 ? (uint64_t)(i32)value : value;
    }
    pthread_mutex_unlock(&bad->lock);
}

static void move_indexed(const struct transfer *transfer, struct position at, const struct axis *axis)
{
    const struct field *field = transfer->field;
    struct lookup lookup = {
        .entry_stride = axis->index_stride,
        .entry_size = transfer->index->size,
        .limit = field->index_type == SCAND_I32 ? min_u64(field->length, 1ULL << 31) : field->length,
        .stride = field->index_stride,
        .gathers = transfer->gathers,
    };
    for (size_t done = 0; done < axis->count; done++) {
        struct position next = position_after(at, axis, done);
        lookup.entries = next.index;
        done += copy_indexed(&lookup, next.theirs, axis->their_stride, next.ours, axis->our_stride,
                             field->size, axis->count - done);
        if (done == axis->count)
            break;
        next = position_after(at, axis, done);
        note_bad_index(transfer->array->bad_index, field, next.element, lookup.refused);
        if (transfer->gathers)
            memset(next.ours, 0, field->size);
    }
}

/* Moves a plane along its rows; or, where those are too short to repay a call, along its columns. Returns how
 * many elements it had. */
static size_t move_plane(const struct transfer *transfer, uint64_t first, size_t count, uint8_t *ours)
{
    enum { SHORT_ROW = 16 };
    const struct sequence *array = transfer->array, *index = transfer->field ? transfer->index : array;
    struct plane plane = plane_at(array, first, count),
                 entries = transfer->field ? plane_at(index, first, count) : plane;
    size_t width = min_u64(plane.width, entries.width),
           rows = plane.width == entries.width ? min_u64(plane.rows, entries.rows) : 1;
    struct axis along = {width, array->layout.stride, transfer->our_stride, index->layout.stride, 1},
                down = {rows, plane.pitch, transfer->our_stride * (int64_t)width, entries.pitch, width};
    bool by_columns = width < SHORT_ROW && width < rows;
    const struct axis *inner = by_columns ? &down : &along, *outer = by_columns ? &along : &down;

    struct position corner = {plane.data, ours, entries.data, first};
    if (transfer->field)
        for (size_t i = 0; i < outer->count; i++)
            move_indexed(transfer, position_after(corner, outer, i), inner);
    else
        for (size_t i = 0; i < outer->count; i++)
            move_plain(transfer, position_after(corner, outer, i), inner);
    return width * rows;
}

static void move_range(const struct transfer *transfer, struct range range, uint8_t *ours)
{
    for (size_t done = 0; done < range.count;) {
        size_t in_run = done % range.run;
        done += move_plane(transfer, range.first + done / range.run * range.pitch + in_run,
                           range.run - in_run, ours + (int64_t)done * transfer->our_stride);
    }
}

/* ---- Fields ---- */

static void move_field(const struct sequence *whole, const struct field *field, struct range range,
                       uint8_t *ours, size_t our_stride, bool gathers)
{
    struct sequence array = {0}, index = {0};
    struct transfer transfer = {&array, (int64_t)our_stride, gathers, field->index.buffer ? field : NULL,
                                &index};
    sequence_init(&array, &field->array, field->size, whole->bad_index);
    sequence_init(&index, &field->index, scand_type_size(field->index_type), NULL);
    move_range(&transfer, range, ours);
}

static void move(const struct sequence *array, struct range range, uint8_t *ours, size_t our_stride,
                 bool gathers)
{
    if (!array->fields) {
        move_range(&(struct transfer){array, (int64_t)our_stride, .gathers = gathers}, range, ours);
        return;
    }
    for (uint32_t i = 0; i < array->field_count; i++)
        move_field(array, &array->fields[i], range, ours + array->fields[i].at, our_stride, gathers);
}

static bool has_padding(const struct sequence *array)
{
    if (!array->fields)
        return false;
    size_t covered = 0;
    for (uint32_t i = 0; i < array->field_count; i++)
        covered += array->fields[i].size;
    return covered < array->size;
}

/* ---- Reading and writing ---- */

const void *sequence_read(const struct sequence *array, struct range range, void *spare)
{
    const void *packed = range.run == range.count ? sequence_packed(array, range.first, range.count) : NULL;
    if (packed)
        return packed;
    if (has_padding(array))
        memset(spare, 0, range.count * array->size);
    move(array, range, spare, array->size, true);
    return spare;
}

const void *sequence_read_field(const struct sequence *array, uint32_t number, struct range range,
                                void *spare)
{
    const struct field *field = &array->fields[number];
    if (field->index.buffer) {
        move_field(array, field, range, spare, field->size, true);
        return spare;
    }
    struct sequence alone = {0};
    sequence_init(&alone, &field->array, field->size, NULL);
    return sequence_read(&alone, range, spare);
}

void sequence_write(const struct sequence *array, struct range range, const void *in)
{
    move(array, range, (void *)in, array->size, false);
}

void sequence_fill(const struct sequence *array, uint64_t first, size_t count, const void *element)
{
    move(array, range_of(first, count), (void *)element, 0, false);
}
