/* A tile: the elements that one block of the line kernel works on.
 *
 * Tiles wait in shared memory, not in registers, so that a multiprocessor has about 200 KiB in flight. A
 * pack is 16 bytes of the job's widest type (of a record, a few times that, or just one), and has one slot
 * for its input and then its output. Each thread owns an odd number of adjacent slots: its elements are in
 * order, and no two threads meet in a bank. The geometry follows from the types alone; an address decides
 * only how the tile is moved, so alignment cannot change a result's bits. */
#ifndef SCAND_KERNELS_TILE_H
#define SCAND_KERNELS_TILE_H

#include "fields.h"

#if BY_MARKS
typedef MARK mark_t;
#define MARK_SIZE sizeof(mark_t)
#define CUT_BYTES (MARK_SIZE + sizeof(u16)) /* of shared memory beside the slots, for each element */
#else
#define MARK_SIZE 0
#define CUT_BYTES (REPEATS ? sizeof(u16) : 0)
#endif

/* The widest access, up to a vector, that so many bytes are a multiple of. */
#define WIDEST_ACCESS(bytes) LEAST((bytes) & -(bytes), VECTOR_BYTES)

enum {
    THREADS = 256,
    TILE_BUDGET = 52 * 1024, /* four blocks to a multiprocessor of sm_90; one fits sm_75 */

    IN_SIZE = sizeof(in_t),
    OUT_SIZE = WRITES_SCAN ? sizeof(out_t) : sizeof(in_t),
    WIDEST = GREATEST(GREATEST(IN_SIZE, OUT_SIZE), MARK_SIZE),
    ITEMS_OF_WHOLE_VECTORS = VECTOR_BYTES / WIDEST_ACCESS(WIDEST),
    PACK_ITEMS = ITEMS_OF_WHOLE_VECTORS * WIDEST <= 4 * VECTOR_BYTES ? ITEMS_OF_WHOLE_VECTORS : 1,
    IN_BYTES = PACK_ITEMS * IN_SIZE,
    OUT_BYTES = PACK_ITEMS * OUT_SIZE,
    SLOT_ALIGNMENT = GREATEST(WIDEST_ACCESS(IN_BYTES), WIDEST_ACCESS(OUT_BYTES)),
    SLOT_BYTES = (GREATEST(IN_BYTES, OUT_BYTES) + SLOT_ALIGNMENT - 1) / SLOT_ALIGNMENT * SLOT_ALIGNMENT,

    PACKS_THAT_FIT = TILE_BUDGET / THREADS / (SLOT_BYTES + PACK_ITEMS * CUT_BYTES),
    MAX_CUT_ITEMS = 63, /* one word has a bit for each of a thread's items, and for the one after */
    PACKS =
        ((IS_CUT || SELECTS ? LEAST(PACKS_THAT_FIT, MAX_CUT_ITEMS / PACK_ITEMS) : PACKS_THAT_FIT) - 1) | 1,

    THREAD_ITEMS = PACKS * PACK_ITEMS,
    WARP_ITEMS = 32 * THREAD_ITEMS,
    TILE_ITEMS = THREADS * THREAD_ITEMS,
};

#include "fetch.h"

/* Aligned, so that each moves in as few instructions as can be. */
typedef struct SIMT_ALIGNED(WIDEST_ACCESS(IN_BYTES)) {
    in_t elements[PACK_ITEMS];
} in_pack;

typedef struct SIMT_ALIGNED(WIDEST_ACCESS((int)sizeof(out_t) * PACK_ITEMS)) {
    out_t elements[PACK_ITEMS];
} out_pack;

/* In shared memory. Outside a short tile's span lies garbage, perhaps another client's. It is scanned like
 * the rest, so it must come after every result, or before a head. */
struct SIMT_ALIGNED(128) tile_memory {
    u8 bytes[THREADS * PACKS * SLOT_BYTES];
    struct fetch fetch;
};

INLINE u32 places_before(u64 element, u64 first)
{
    return element > first ? (u32)LEAST(element - first, (u64)TILE_ITEMS) : 0;
}

/* A slice's tile of that number. It is empty past the last, or before the slice begins. */
INLINE struct span tile_span(const struct line_job *job, u32 tile)
{
    u64 first = job->origin + (u64)tile * TILE_ITEMS;
    struct span span = {first, BY_OFFSETS ? places_before(job->begin, first) : 0,
                        places_before(job->end, first)};
    return span;
}

INLINE bool is_last(const struct line_job *job, u32 tile)
{
    return tile == job->states.tiles - 1;
}

INLINE u32 thread_place(void)
{
    return simt_thread() * THREAD_ITEMS;
}

/* The slot of this thread's pack of that number. */
INLINE u8 *thread_slot(struct tile_memory *memory, u32 pack)
{
    return memory->bytes + (simt_thread() * PACKS + pack) * SLOT_BYTES;
}

/* Where the element of that place lies, be it an input or a result, among slots of which it fills `bytes`. */
INLINE u32 slot_offset(u32 place, u32 bytes)
{
    return place * (bytes / PACK_ITEMS) + place / PACK_ITEMS * (SLOT_BYTES - bytes);
}

/* Any thread's. */
INLINE out_t tile_result(const struct tile_memory *memory, u32 place)
{
    return *(const out_t *)(memory->bytes + slot_offset(place, OUT_BYTES));
}

/* ---- Slots and fields. A warp moves its own, and lanes take turns. ---- */

/* From one of a lane's slots to the next. */
enum { LANE_STEP = WARP_SIZE / PACK_ITEMS * SLOT_BYTES };

INLINE u32 lane_share(u32 count)
{
    return (count + WARP_SIZE - 1 - lane_index()) / WARP_SIZE;
}

INLINE bool has_short_rows(const struct array *array)
{
    return array->layout.wrap_count && array->layout.wraps[0].after < WARP_SIZE;
}

/* A row at a time, where the arrays have rows that a warp can fill. */
INLINE void field_move_span(struct fields_form form, const struct field_array *field,
                            struct tile_memory *memory, struct span span)
{
    const struct array *array = &field->array.lines, *index = &field->index.lines;
    bool goes_singly = has_short_rows(array) || has_short_rows(index);
    UNROLL_BY(1)
    for (u32 at = span.begin, count; at < span.end; at += count) {
        u64 first = span.first + at;
        u64 straight = goes_singly ? WARP_SIZE
                                   : LEAST(layout_straight(&array->layout, first),
                                           layout_straight(&index->layout, first));
        count = (u32)LEAST(straight, (u64)(span.end - at));
        if (lane_index() >= count)
            continue;
        u8 *slot = memory->bytes + slot_offset(at + lane_index(), form.size * PACK_ITEMS);
        struct field_walk walk =
            walk_from(field, first + lane_index(), WARP_SIZE, slot, LANE_STEP, lane_share(count));
        if (count <= WARP_SIZE)
            field_move(form, field, &walk, 1);
        else
            field_move(form, field, &walk, THREAD_ITEMS);
    }
}

INLINE void fields_move_span(struct fields_form form, const struct field_array *fields,
                             struct tile_memory *memory, struct span span)
{
    UNROLL_BY(1)
    for (const struct field_array *field = fields; field < fields + form.count; field++)
        field_move_span(form, field, memory, span);
}

#endif
