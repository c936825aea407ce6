/* A tile: the elements that one block of the line kernel works on.
 *
 * Tiles wait in shared memory, not in registers, so that a multiprocessor has about 200 KiB in flight. A
 * pack is 16 bytes of the job's widest type (of a record, a few times that, or just one), and has one slot
 * for its input and then its output. Each thread owns an odd number of adjacent slots: its elements are in
 * order, and no two threads meet in a bank. The geometry follows from the types alone; an address decides
 * only how the tile is moved, so alignment cannot change a result's bits. An input of fields has planes (see
 * fields.h), and the slots are then just the plane of the results. */
#ifndef SCAND_KERNELS_TILE_H
#define SCAND_KERNELS_TILE_H

#include "fields.h"
#include "partial.h"

#if BY_MARKS
#include "marks.h"
#define MARK_SIZE sizeof(mark_t)
#define CUT_BYTES (MARK_SIZE + sizeof(u16)) /* of shared memory beside the slots, for each element */
#else
#define MARK_SIZE 0
#define CUT_BYTES (REPEATS ? sizeof(u16) : 0)
#endif

#define REDUCES_SEGMENTS (FOLDS_ELEMENTS && IS_CUT && !WRITES_SCAN)
#if FOLDS_ELEMENTS && IS_CUT && WRITES_SCAN && !BY_MARKS && IGNORES_INDEX && !IS_EXACT
#define MAY_KEEP_HEADS 1
#else
#define MAY_KEEP_HEADS 0
#endif

enum {
    THREADS = 256,
    /* Four blocks to a multiprocessor of sm_90, beside what else they share; one fits sm_75. */
    TILE_BUDGET = (REPEATS                                     ? 54
                   : REDUCES_SEGMENTS && sizeof(partial_t) > 8 ? 48
                                                               : 52) *
                  1024,

    IN_SIZE = sizeof(in_t),
    OUT_SIZE = WRITES_SCAN ? sizeof(out_t) : sizeof(in_t),
    WIDEST = GREATEST(GREATEST(IN_SIZE, OUT_SIZE), MARK_SIZE),
    ITEMS_OF_WHOLE_VECTORS = VECTOR_BYTES / WIDEST_ACCESS(WIDEST),
    PACK_ITEMS = ITEMS_OF_WHOLE_VECTORS * WIDEST <= 4 * VECTOR_BYTES ? ITEMS_OF_WHOLE_VECTORS : 1,
    IN_BYTES = PACK_ITEMS * IN_SIZE,
    OUT_BYTES = PACK_ITEMS * OUT_SIZE,
    SLOT_ALIGNMENT = GREATEST(WIDEST_ACCESS(IN_BYTES), WIDEST_ACCESS(OUT_BYTES)),
    SLOT_BYTES = HAS_PLANES
                     ? OUT_BYTES
                     : (GREATEST(IN_BYTES, OUT_BYTES) + SLOT_ALIGNMENT - 1) / SLOT_ALIGNMENT * SLOT_ALIGNMENT,
    PACK_BYTES = HAS_PLANES ? PACK_ITEMS * PLANES_SIZE : SLOT_BYTES,

    /* Narrow items are so many that their heads wait in shared memory too, a bit for each. */
    KEEPS_HEADS = MAY_KEEP_HEADS && WIDEST <= sizeof(u16),
    PACKS_THAT_FIT = GREATEST(
        TILE_BUDGET / THREADS / (PACK_BYTES + PACK_ITEMS * CUT_BYTES + KEEPS_HEADS * PACK_ITEMS / 8), 1),
    MAX_CUT_ITEMS = 63, /* one word has a bit for each of a thread's items, and for the one after */
    MOST_PACKS = (IS_CUT && !REDUCES_SEGMENTS && !KEEPS_HEADS) || SELECTS
                     ? LEAST(PACKS_THAT_FIT, MAX_CUT_ITEMS / PACK_ITEMS)
                     : PACKS_THAT_FIT,
    PACKS =
        SELECTS ? MOST_PACKS : (MOST_PACKS - 1) | 1, /* a select's lanes take turns, so any number will do */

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
    u8 bytes[THREADS * PACKS * PACK_BYTES + FETCH_SLACK];
    struct fetch fetches[1 + HAS_PLANES * (IN_FIELDS - 1)];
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

#define SLOTS(memory) ((memory)->bytes + RESULT_PLANE * TILE_ITEMS)

/* The slot of this thread's pack of that number. */
INLINE u8 *thread_slot(struct tile_memory *memory, u32 pack)
{
    return SLOTS(memory) + (simt_thread() * PACKS + pack) * SLOT_BYTES;
}

/* This thread's input of that number. */
INLINE in_pack thread_input(struct tile_memory *memory, u32 pack)
{
#if HAS_PLANES
#define READ_PLANE(offset, T)                                                                          \
    {                                                                                                  \
        typedef struct SIMT_ALIGNED(WIDEST_ACCESS((int)sizeof(T) * PACK_ITEMS)) {                      \
            T numbers[PACK_ITEMS];                                                                     \
        } plane_pack;                                                                                  \
        plane_pack some =                                                                              \
            ((const plane_pack *)(memory->bytes + (offset)*TILE_ITEMS))[simt_thread() * PACKS + pack]; \
        UNROLL                                                                                         \
        for (u32 i = 0; i < PACK_ITEMS; i++)                                                           \
            in.elements[i].at##offset = some.numbers[i];                                               \
    }
    in_pack in = {{{0}}};
    EACH_IN_FIELD(READ_PLANE)
    return in;
#else
    return *(const in_pack *)thread_slot(memory, pack);
#endif
}

/* Where the element of that place lies, be it an input or a result, among slots of which it fills `bytes`. */
INLINE u32 slot_offset(u32 place, u32 bytes)
{
    return place * (bytes / PACK_ITEMS) + place / PACK_ITEMS * (SLOT_BYTES - bytes);
}

/* Any thread's. */
INLINE out_t tile_result(const struct tile_memory *memory, u32 place)
{
    return *(const out_t *)(SLOTS(memory) + slot_offset(place, OUT_BYTES));
}

/* ---- Slots and fields. A warp moves its own, and lanes take turns. ---- */

/* A walk of this lane's, from the element that lies in that place. */
INLINE struct field_walk lane_walk(struct fields_form form, const struct field_array *field,
                                   struct tile_memory *memory, u64 element, u32 step, u32 place, u32 count)
{
    bool is_in_plane = HAS_PLANES && form.way != SCATTER;
    u8 *bytes = is_in_plane ? memory->bytes + field->at * TILE_ITEMS + place * field->size
                            : SLOTS(memory) + slot_offset(place, form.size * PACK_ITEMS) + field->at;
    u32 tile_step = is_in_plane ? WARP_SIZE * field->size : WARP_SIZE / PACK_ITEMS * SLOT_BYTES;
    return walk_from(field, element, step, bytes, tile_step, count);
}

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
        struct field_walk walk = lane_walk(form, field, memory, first + lane_index(), WARP_SIZE,
                                           at + lane_index(), lane_share(count));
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
