/* A thread's two passes in a scan by argmin or argmax. They compare elements as they are, and count positions
 * on from the first, where block.h's would give each item a rank and an index of 64 bits. */
#if PARTIAL_POSITION && WRITES_SCAN
#include "block.h"

#if IS_CUT
INLINE part_t positions_fold(items_t items)
{
    bool is_reversed = items.job->index_step < 0;
    partial_t best = {0, 0};
    UNROLL_BY(PACKS_UNROLLED)
    for (u32 pack = 0; pack < PACKS; pack++) {
        in_pack in = thread_input(items.memory, pack);
        UNROLL
        for (u32 i = 0; i < PACK_ITEMS; i++) {
            u32 item = pack * PACK_ITEMS + i;
            COMPARED value = CONVERT(IN, COMPARED, in.elements[i]);
            bool wins = (item == 0) | is_head(items, item) | later_wins(best.value, value, is_reversed);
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

/* An element that has that rank: see common/fold/folds.h. */
INLINE COMPARED value_of_rank(u64 rank)
{
    return (COMPARED)JOIN(WIDE(IN), _of_order)(SEEKS_MAX ? ~rank : rank);
}

/* Replaces the items with their inclusive scan. */
INLINE void positions_scan(items_t items, maybe prefix)
{
    const struct line_job *job = items.job;
    bool is_reversed = job->index_step < 0, rebases = IS_CUT && job->cuts.rebases_positions;
    u64 restarts = rebases ? heads_of(items) : items.line_starts, restart = rebases ? 0 : job->first_index;
    u32 low_restarts = simt_afresh((u32)restarts), high_restarts = simt_afresh((u32)(restarts >> 32));

    acc_t earlier = part_acc(prefix.value);
    bool is_open = (earlier.rank & earlier.index) == ~0ULL;
    COMPARED best = value_of_rank(earlier.rank);
    out_t result = part_store(prefix.value);
    u64 position = item_index(items, 0);
#if IS_CUT
    position -= prefix.value.origin;
#endif
    UNROLL_BY(PACKS_UNROLLED)
    for (u32 pack = 0; pack < PACKS; pack++) {
        in_pack in = thread_input(items.memory, pack);
        out_pack out;
        UNROLL
        for (u32 i = 0; i < PACK_ITEMS; i++, position += (u64)job->index_step) {
            u32 item = pack * PACK_ITEMS + i;
            COMPARED value = CONVERT(IN, COMPARED, in.elements[i]);
            if (IS_CUT && (item < 32 ? low_restarts : high_restarts) & 1U << item % 32)
                position = restart;
            bool wins = (item == 0 && is_open) | is_head(items, item) | later_wins(best, value, is_reversed);
            best = wins ? value : best;
            out.elements[i] = result = wins ? CONVERT(i64, OUT, (i64)position) : result;
        }
        simt_keep_order(); /* as in items_write */
        *(out_pack *)thread_slot(items.memory, pack) = out;
    }
}
#endif
