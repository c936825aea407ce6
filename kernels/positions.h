/* A thread's two passes in a scan by argmin or argmax. They compare elements as they are, and count positions
 * on from the first, where block.h's would give each item a rank and an index of 64 bits. */
#if PARTIAL_POSITION && WRITES_SCAN
#include "block.h"

#if IS_CUT
INLINE part_t positions_fold(items_t items)
{
    partial_t best = {0, 0};
    UNROLL_BY(PACKS_UNROLLED)
    for (u32 pack = 0; pack < PACKS; pack++) {
        struct elements in = thread_elements(items.memory, pack);
        UNROLL
        for (u32 i = 0; i < PACK_ITEMS; i++) {
            u32 item = pack * PACK_ITEMS + i;
            COMPARED value = CONVERT(ELEMENT, COMPARED, in.elements[i]);
            bool wins = (item == 0) | is_head(items, item) | later_wins(best.value, value);
            best.value = wins ? value : best.value;
            best.place = wins ? item : best.place;
        }
    }
    u64 heads = heads_of(items) & ITEM_BITS;
    part_t part = item_part(items, heads ? simt_highest_bit(heads) : 0, heads != 0, 0);
    part.acc = load(CONVERT(COMPARED, IN, best.value), item_index(items, best.place));
#if BY_MARKS
    part.ends = simt_count_bits(ends_of(items));
#endif
    return part;
}
#endif

/* Replaces the items with their inclusive scan. */
INLINE void positions_scan(items_t items, maybe prefix)
{
    const struct line_job *job = items.job;
    bool rebases = IS_CUT && job->cuts.rebases_positions;
    u64 restarts = rebases ? heads_of(items) : items.line_starts, restart = rebases ? 0 : job->first_index;
    u32 low_restarts = simt_afresh((u32)restarts), high_restarts = simt_afresh((u32)(restarts >> 32));

    struct leader leader = leader_of(prefix.value, item_index(items, 0));
    UNROLL_BY(PACKS_UNROLLED)
    for (u32 pack = 0; pack < PACKS; pack++) {
        struct elements in = thread_elements(items.memory, pack);
        out_pack out;
        UNROLL
        for (u32 i = 0; i < PACK_ITEMS; i++) {
            u32 item = pack * PACK_ITEMS + i;
            if (IS_CUT && (item < 32 ? low_restarts : high_restarts) & 1U << item % 32)
                leader.position = restart;
            out.elements[i] = leader_step(&leader, in.elements[i], is_head(items, item));
        }
        simt_keep_order(); /* as in items_write */
        *(out_pack *)thread_slot(items.memory, pack) = out;
    }
}
#endif
