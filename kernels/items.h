/* A thread's items, as block.h wants them: from a tile's slots to parts, and back. */
#ifndef SCAND_KERNELS_ITEMS_H
#define SCAND_KERNELS_ITEMS_H

#include "packs.h"

#include "offsets.h"

/* Bit i of a mask speaks of a thread's item i, and bit THREAD_ITEMS of the item after its last. */
#define ITEM_BITS (~0ULL >> (64 - LEAST(THREAD_ITEMS, 64)))

typedef struct {
    const struct line_job *job;
    struct tile_memory *memory;
    u32 low_heads, high_heads; /* the compiler takes four instructions to test a bit of a u64 */
    const u8 *kept_heads;      /* in their place, if the kernel KEEPS_HEADS */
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
                            u64 heads, const u32 *kept_heads)
{
    u64 first = tile.first + thread_place();
    items_t items = {
        job,   memory, (u32)heads, (u32)(heads >> 32), (const u8 *)kept_heads + thread_place() / 8,
        first, first,  0};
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
    u64 starts = IS_CUT && !KEEPS_HEADS ? items.line_starts & ((2ULL << item) - 1) : 0;
    u64 position = starts ? item - simt_highest_bit(starts) : items.position + item;
    return items.job->first_index + position * (u64)items.job->index_step;
}

/* Of a pack that the kernel keeps them for. */
INLINE u32 kept_heads(items_t items, u32 pack)
{
    return PACK_ITEMS == 8 ? items.kept_heads[pack] : ((const u16 *)items.kept_heads)[pack];
}

/* Of a pack's item of that number. */
INLINE bool is_head_in(items_t items, u32 pack, u32 i)
{
    if (KEEPS_HEADS || !IS_CUT)
        return IS_CUT && kept_heads(items, pack) & 1U << i;
    u32 item = pack * PACK_ITEMS + i;
    return (item < 32 ? items.low_heads : items.high_heads) & 1U << item % 32;
}

INLINE bool is_head(items_t items, u32 item)
{
    return is_head_in(items, item / PACK_ITEMS, item % PACK_ITEMS);
}

INLINE u64 heads_of(items_t items)
{
    return (u64)items.high_heads << 32 | items.low_heads;
}

/* The mask of the items that end a segment. */
INLINE u64 ends_of(items_t items)
{
    return heads_of(items) >> 1 & ITEM_BITS;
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

INLINE part_t item_part(items_t items, u32 item, bool has_head, element_t element)
{
    part_t part = part_of(load(element, item_index(items, item)));
#if IS_CUT
    if (HAS_INIT && has_head)
        part.acc = combine(init_value(&items.job->init, item_segment(items, item)), part.acc);
    part.has_head = has_head;
#if POSITIONS
    part.origin = items.job->cuts.rebases_positions ? item_index(items, item) : 0;
#endif
#if BY_MARKS
    part.ends = item == 0 ? simt_count_bits(ends_of(items)) : 0; /* only their sum over a thread is used */
#endif
#else
    (void)has_head;
#endif
    return part;
}

INLINE void items_read(items_t items, u32 pack, part_t *values)
{
    struct elements in = thread_elements(items.memory, pack);
    UNROLL
    for (u32 i = 0; i < PACK_ITEMS; i++)
        values[i] = item_part(items, pack * PACK_ITEMS + i, is_head_in(items, pack, i), in.elements[i]);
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

/* Moves each of a vector of results, of 1 or 2 bytes, one on. `before` is the word that they follow. */
INLINE u32 vector_shift(vector_word *vector, u32 before, u32 heads, u32 at_heads)
{
    enum { BITS = 8 * LEAST(sizeof(out_t), 2), PER_WORD = 32 / BITS };
    UNROLL
    for (u32 i = 0; i < 4; i++) {
        u32 own = vector->parts[i], some = heads >> i * PER_WORD & ((1U << PER_WORD) - 1);
        u32 mask = BITS == 8 ? (some * 0x00204081 & 0x01010101) * 0xff : (some * 0x8001 & 0x10001) * 0xffff;
        vector->parts[i] = (simt_funnel(before, own, 32 - BITS) & ~mask) | (at_heads & mask);
        before = own;
    }
    return before;
}

INLINE u32 word_full_of(out_t result)
{
    u32 bits = 0;
    memcpy(&bits, &result, LEAST(sizeof result, sizeof bits));
    return bits * (sizeof result == 1 ? 0x01010101 : 0x10001);
}

INLINE void narrow_items_shift(items_t items, out_t before, out_t at_head)
{
    u32 word = word_full_of(before);
    UNROLL_BY(1)
    for (u32 pack = 0; pack < PACKS; pack++) {
        vector_word *slot = (vector_word *)thread_slot(items.memory, pack), vector = *slot;
        u32 heads = KEEPS_HEADS ? kept_heads(items, pack)
                    : IS_CUT    ? (u32)(heads_of(items) >> pack * PACK_ITEMS)
                                : 0;
        word = vector_shift(&vector, word, heads, word_full_of(at_head));
        *slot = vector;
    }
}

/* Turns the inclusive results of a scan into exclusive ones, the first of which is given. */
INLINE void items_shift(items_t items, out_t before)
{
    out_t at_head = part_store(start_from(&items.job->init, 0).value);
    if (OUT_BYTES == VECTOR_BYTES && sizeof(out_t) <= sizeof(u16) && !HAS_STARTS) {
        simt_keep_order(); /* as in items_write */
        narrow_items_shift(items, before, at_head);
        return;
    }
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
