/* Moving elements whose fields lie in arrays of their own, or that have an index. The host defines how many
 * such arrays there are: IN_FIELDS, and OUT_FIELDS or TOTAL_FIELDS. With just one, it has the whole element.
 *
 * The client can rewrite an index at any moment, so each value is read once, and checked before it is used.
 */
#ifndef SCAND_KERNELS_FIELDS_H
#define SCAND_KERNELS_FIELDS_H

#include "array.h"

/* The last member of a kernel's argument, after its job. */
#if IN_FIELDS + OUT_FIELDS + TOTAL_FIELDS
#define FIELD_LIST struct field_array fields[IN_FIELDS + OUT_FIELDS + TOTAL_FIELDS];
#else
#define FIELD_LIST
#endif
#define OUTPUT_FIELDS(job) ((const struct field_array *)((job) + 1))
#define INPUT_FIELDS(job) (OUTPUT_FIELDS(job) + OUT_FIELDS + TOTAL_FIELDS)

enum way { GATHER, GATHER_NUMBERED, SCATTER };

/* How a kernel's elements are made up. All are constants. */
struct fields_form {
    enum way way;
    u32 count, size, alignment;
};

/* Some elements that one thread moves. The kth lies k steps on in its tile, and as many in the array and the
 * index; but by GATHER_NUMBERED, numbers[32 * k] there. */
struct field_walk {
    u8 *tile;
    u32 tile_step, count;
    u64 array, index;
    i64 array_step, index_step;
    u64 element; /* this and the next are for a report */
    u32 element_step;
    const u16 *numbers;
};

/* Where the kth element lies, for one k after another. Adding up the steps spares a wide multiplication. */
INLINE u64 next_address(enum way way, const struct field_walk *walk, u32 k, u64 *address, i64 step)
{
    if (way == GATHER_NUMBERED)
        return *address + walk->numbers[32 * k] * (u64)step;
    *address += (u64)step;
    return *address - (u64)step;
}

INLINE void move_bytes(enum way way, u8 *bytes, u64 address, u32 size, u32 word)
{
    if (way != SCATTER) {
        element_fetch(bytes, address, size, word);
        return;
    }
    UNROLL
    for (u32 at = 0; at < size; at += word)
        simt_copy_word(simt_global(address + at), bytes + at, word);
}

OUT_OF_LINE void report_bad_index(const struct field_array *field, u64 element)
{
    if (simt_lower((u64 *)simt_global(field->bad_index), element) == NO_BAD_INDEX)
        ((struct device_status *)simt_global(field->device_status))->has_bad_index = true;
}

/* The job will fail, but must not first put out what the tile held before, which may be another client's. */
INLINE void give_up(enum way way, const struct field_array *field, const struct field_walk *walk, u32 bad)
{
    u64 steps = way == GATHER_NUMBERED ? walk->numbers[32 * bad] : bad;
    report_bad_index(field, walk->element + steps * walk->element_step);
    UNROLL_BY(1)
    for (u32 i = bad * field->size; way != SCATTER && i < walk->count * field->size; i++)
        walk->tile[i / field->size * walk->tile_step + field->at + i % field->size] = 0;
}

enum { MOST_IN_FLIGHT = 13 };

/* A batch of an index's values is in flight before the first is needed. */
INLINE void walk_by_index(enum way way, const struct field_array *field, const struct field_walk *walk,
                          u32 size, u32 word, u32 batch)
{
    u32 bad = walk->count;
    u64 index = walk->index, array = walk->array;
    UNROLL_BY(1)
    for (u32 first = 0; first < bad; first += batch) {
        u64 values[MOST_IN_FLIGHT] = {0};
        UNROLL
        for (u32 i = 0, k = first; i < batch; i++, k++)
            if (k < walk->count)
                values[i] = simt_read_once(simt_global(next_address(way, walk, k, &index, walk->index_step)),
                                           field->has_wide_index);
        UNROLL
        for (u32 i = 0, k = first; i < batch; i++, k++) {
            if (values[i] >= field->limit)
                bad = LEAST(bad, k);
            if (k < bad)
                move_bytes(way, walk->tile + k * walk->tile_step + field->at,
                           next_address(way, walk, k, &array, walk->array_step) +
                               values[i] * (u64)field->index_stride,
                           size, word);
        }
    }
    if (bad < walk->count)
        give_up(way, field, walk, bad);
}

INLINE void walk_in_words(enum way way, const struct field_array *field, const struct field_walk *walk,
                          u32 size, u32 word, u32 most)
{
    u32 batches = (most + MOST_IN_FLIGHT - 1) / MOST_IN_FLIGHT, batch = size > 2 * word ? 1 : most / batches;
    if (field->index.lines.address) {
        walk_by_index(way, field, walk, size, word, batch);
        return;
    }
    u64 array = walk->array;
    u32 k = 0;
    UNROLL_BY(1)
    while (batch > 1 && k + batch <= walk->count) {
        UNROLL
        for (u32 i = 0; i < batch; i++, k++)
            move_bytes(way, walk->tile + k * walk->tile_step + field->at,
                       next_address(way, walk, k, &array, walk->array_step), size, word);
    }
    UNROLL_BY(1)
    for (; k < walk->count; k++)
        move_bytes(way, walk->tile + k * walk->tile_step + field->at,
                   next_address(way, walk, k, &array, walk->array_step), size, word);
}

/* Moves one field of the walk's elements, of which there are seldom more than `most`, a constant. A gather
 * ends with simt_copies_wait. */
INLINE void field_move(struct fields_form form, const struct field_array *field,
                       const struct field_walk *walk, u32 most)
{
    if (form.count == 1)
        walk_in_words(form.way, field, walk, form.size, form.alignment, most);
    else if (form.alignment >= 8 && field->size == 8)
        walk_in_words(form.way, field, walk, 8, 8, most);
    else if (form.alignment >= 4 && field->size == 4)
        walk_in_words(form.way, field, walk, 4, 4, most);
    else if (form.alignment >= 2 && field->size == 2)
        walk_in_words(form.way, field, walk, 2, 2, most);
    else
        walk_in_words(form.way, field, walk, 1, 1, most);
}

/* A walk that begins at that element of a sequence, and takes steps of so many, among which there is no wrap.
 */
INLINE struct field_walk walk_from(const struct field_array *field, u64 element, u32 step, u8 *tile,
                                   u32 tile_step, u32 count)
{
    const struct array *array = &field->array.lines, *index = &field->index.lines;
    struct field_walk walk = {tile,
                              tile_step,
                              count,
                              array_address(array, element),
                              array_address(index, element),
                              array->layout.stride * step,
                              index->layout.stride * step,
                              element,
                              step,
                              0};
    return walk;
}

/* Moves all the fields of one element. */
INLINE void fields_move_one(struct fields_form form, const struct field_array *fields, u64 element, u8 *bytes)
{
    UNROLL_BY(1)
    for (const struct field_array *field = fields; field < fields + form.count; field++) {
        struct field_walk walk = walk_from(field, element, 0, bytes, 0, 1);
        field_move(form, field, &walk, 1);
    }
}

/* Writes a total, to `totals` or by its fields. */
INLINE void total_store(const struct field_array *fields, void *place, u64 number, out_t total)
{
    struct fields_form form = {SCATTER, TOTAL_FIELDS, sizeof(out_t), __alignof__(out_t)};
    if (TOTAL_FIELDS)
        fields_move_one(form, fields, number, (u8 *)&total);
    else
        *(out_t *)place = total;
}

#endif
