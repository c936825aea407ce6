/* A thread's items, as block.h wants them: from a tile's slots to parts, and back. */
#ifndef SCAND_KERNELS_ITEMS_H
#define SCAND_KERNELS_ITEMS_H

#include "tile.h"

#include "offsets.h"

/* Bit i of a mask speaks of a thread's item i, and bit THREAD_ITEMS of the item after its last. */
#define ITEM_BITS (~0ULL >> (64 - LEAST(THREAD_ITEMS, 64)))

typedef struct {
    const struct line_job *job;
    struct tile_memory *memory;
    u32 low_heads, high_heads; /* the compiler takes four instructions to test a bit of a u64 */
    u64 first, position;       /* of the first item: in the sequence, and in its line */
    u64 line_starts;           /* where positions begin again */
} items_t;

/* The mask of the items whose number, counted from `first`, is a multiple of `period`. */
INLINE u64 every_so_many(u64 first, u64 period)
{
    u64 into = first % period, until = into ? period - into : 0;
    u64 mask = until < 64 ? 1ULL << until : 0;
    for (; period < 64; period *= 2)
        mask |= mask << period;
    return mask;
}

INLINE u64 periodic_heads(const struct line_job *job, struct span tile)
{
    const struct cuts *cuts = &job->cuts;
    u64 first = tile.first + thread_place();
    return (cuts->period < job->count + cuts->phase ? every_so_many(first + cuts->phase, cuts->period) : 0) |
           (first == 0);
}

/* For each pass. Left to itself, the compiler would keep every head's test from the last, and spill. */
INLINE items_t items_afresh(items_t items)
{
    if (IS_CUT) {
        items.low_heads = simt_afresh(items.low_heads);
        items.high_heads = simt_afresh(items.high_heads);
    }
    return items;
}

/* For an operator that has no use for positions, the compiler drops their divisions. */
INLINE items_t thread_items(const struct line_job *job, struct tile_memory *memory, struct span tile,
                            u64 heads)
{
    u64 first = tile.first + thread_place();
    items_t items = {job, memory, (u32)heads, (u32)(heads >> 32), first, first, 0};
    if (IS_CUT && (!BY_OFFSETS || HAS_LINES)) {
        items.position = first % job->line_length;
        items.line_starts = every_so_many(first, job->line_length);
    }
    return items_afresh(items);
}

/* The garbage past the sequence's end counts as its last element. */
INLINE u64 item_element(items_t items, u32 item)
{
    return LEAST(items.first + item, items.job->count - 1);
}

INLINE u64 item_index(items_t items, u32 item)
{
    if (INDEX_IS_POSITION)
        return position_by_index(INPUT_FIELDS(items.job), item_element(items, item), 0);
    u64 starts = IS_CUT ? items.line_starts & ((2ULL << item) - 1) : 0;
    u64 position = starts ? item - simt_highest_bit(starts) : items.position + item;
    return items.job->first_index + position * (u64)items.job->index_step;
}

INLINE bool is_head(items_t items, u32 item)
{
    return IS_CUT && (item < 32 ? items.low_heads : items.high_heads) & 1U << item % 32;
}

/* The mask of the items that end a segment. */
INLINE u64 ends_of(items_t items)
{
    return ((u64)items.high_heads << 32 | items.low_heads) >> 1 & ITEM_BITS;
}

OUT_OF_LINE u64 segment_of(const struct line_job *job, u64 element)
{
    const struct cuts *cuts = &job->cuts;
    if (!BY_OFFSETS)
        return (element + cuts->phase) / cuts->period;
    const u64 *directory = (const u64 *)simt_global(cuts->directory) + (element - job->origin) / TILE_ITEMS;
    return LEAST(segment_holding(job, directory[0] >> 1, directory[1] >> 1, element), cuts->count - 1);
}

/* Of an item that is a head, as far as its start depends on it. */
INLINE u64 item_segment(items_t items, u32 item)
{
    return HAS_STARTS ? segment_of(items.job, item_element(items, item)) : 0;
}

INLINE part_t item_part(items_t items, u32 item, in_t element)
{
    part_t part = part_of(load(element, item_index(items, item)));
#if IS_CUT
    if (HAS_INIT && is_head(items, item))
        part.acc = combine(init_value(&items.job->init, item_segment(items, item)), part.acc);
    part.has_head = is_head(items, item);
#if POSITIONS
    part.origin = items.job->cuts.rebases_positions ? item_index(items, item) : 0;
#endif
#if BY_MARKS
    part.ends = item == 0 ? simt_count_bits(ends_of(items)) : 0; /* only their sum over a thread is used */
#endif
#endif
    return part;
}

INLINE void items_read(items_t items, u32 pack, part_t *values)
{
    in_pack in = thread_input(items.memory, pack);
    UNROLL
    for (u32 i = 0; i < PACK_ITEMS; i++)
        values[i] = item_part(items, pack * PACK_ITEMS + i, in.elements[i]);
}

INLINE void items_write(items_t items, u32 pack, const part_t *values)
{
    out_pack out;
    UNROLL
    for (u32 i = 0; i < PACK_ITEMS; i++)
        out.elements[i] = part_store(values[i]);
    simt_keep_order(); /* this may overwrite input of another type, which compilers assume cannot happen */
    *(out_pack *)thread_slot(items.memory, pack) = out;
}

/* Turns the inclusive results of a scan into exclusive ones, the first of which is given. */
INLINE void items_shift(items_t items, out_t before)
{
    out_t at_head = part_store(start_from(&items.job->init, 0).value);
    UNROLL_BY(1)
    for (u32 pack = 0; pack < PACKS; pack++) {
        out_pack out = *(const out_pack *)thread_slot(items.memory, pack);
        UNROLL
        for (u32 i = 0; i < PACK_ITEMS; i++) {
            out_t own = out.elements[i];
            u32 item = pack * PACK_ITEMS + i;
            if (HAS_STARTS && is_head(items, item))
                at_head = part_store(start_from(&items.job->init, item_segment(items, item)).value);
            out.elements[i] = is_head(items, item) ? at_head : before;
            before = own;
        }
        *(out_pack *)thread_slot(items.memory, pack) = out;
    }
}

#endif
