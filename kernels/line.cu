/* The line kernel: scans or reduces a sequence of elements in one pass, whole or cut into segments. Work is
 * split by elements, so the segments' lengths do not matter.
 *
 * A block takes a ticket, loads that tile, folds it, looks back for the fold of the tiles before it, scans it
 * from there and stores it. A segment's total is what that scan leaves at its last element, so to reduce
 * segments is to scan them and store nothing else. Only a whole line's reduce has WRITES_SCAN 0. */
#include "cuts.h"

#include "block.h"
#include "carry.h"
#include "lookback.h"

/* Most tiles of a reduce have no use for their prefix, and leave once they have published their totals. A few
 * work it out all the same, to keep the way back short. */
enum { LOOKS_BACK_EVERY = 32 };

struct line_shared {
    struct tile_memory memory;
    struct cuts_memory cuts;
    struct block_scan scan;
    struct lookback lookback;
    maybe prefix; /* of all before this tile, if it needs one */
    u32 tile;
};

/* Of a block's bulk loads so far. */
struct load_counts {
    u32 elements, marks;
};

INLINE bool is_last(const struct line_job *job, u32 tile)
{
    return tile == job->chain.tiles - 1;
}

/* Returns the block's next tile, already on its way, or a number past the last. */
INLINE u32 take_tile(const struct line_job *job, struct line_shared *shared)
{
    u32 tile = 0;
    if (simt_thread() == 0) {
        shared->tile = tile = take_ticket(&job->chain);
        tile_load_start(&shared->memory, &job->in, tile_span(job, tile));
    }
    cuts_start(job, &shared->cuts, tile);
    simt_sync_block();
    return shared->tile;
}

/* What the next slice starts from: just what the next tile would have. */
INLINE void hand_on(const struct line_job *job, part_t prefix)
{
#if BY_MARKS
    ((struct findings *)simt_global(job->cuts.findings))->segments_ended = job->cuts.first + prefix.ends;
    prefix.ends = 0;
#endif
    if (job->carry_out)
        carry_write(job->carry_out, just(prefix));
}

/* Publishes this tile's states, and leaves its prefix in shared memory. The first warp calls it. */
INLINE void link_tile(const struct line_job *job, struct line_shared *shared, u32 tile, items_t items,
                      bool has_results)
{
    /* A head shuts out all that came before it, but for the number of segments. */
    bool is_leader = lane_index() == 0, counts = BY_MARKS && job->cuts.counts_runs;
    part_t total = block_aggregate(&shared->scan);
    bool total_is_prefix = !counts && part_has_head(total);
    bool starts_afresh = IS_CUT && !counts && simt_ballot(ALL_LANES, is_head(items, 0)) & 1;
    bool is_milestone = is_last(job, tile) || tile % LOOKS_BACK_EVERY == 0;
    bool looks_back = (has_results && !starts_afresh) || (is_milestone && !total_is_prefix);

    maybe prefix = nothing();
    if (tile == 0 && is_leader)
        prefix = carries_fold(IS_CUT ? nothing() : start_from(&job->init), job->carries, job->carry_count);
    if (tile > 0 && is_leader)
        state_publish(&job->chain, tile, total_is_prefix ? STATE_PREFIX : STATE_TOTAL, total);
    if (tile > 0 && looks_back)
        prefix = just(look_back(&shared->lookback, &job->chain, tile));
    if (!is_leader)
        return;

    if (tile == 0 || (looks_back && !total_is_prefix))
        state_publish(&job->chain, tile, STATE_PREFIX, extend(prefix, total));
    shared->prefix = prefix;
    if (is_last(job, tile) && (IS_CUT || tile_span(job, tile).end == TILE_ITEMS))
        hand_on(job, extend(prefix, total));
}

/* The thread that owns a whole line's last element writes the total, and so gives it that element's bits. */
INLINE void finish_line(const struct line_job *job, items_t items, maybe start, u32 count)
{
    u32 owner = count ? (count - 1) / THREAD_ITEMS : 0;
    if (simt_thread() != owner)
        return;
    maybe total = thread_scan_until(items, start, count - thread_place());
    if (job->totals.address)
        *(out_t *)simt_global(job->totals.address) = part_store(total.value);
    if (job->carry_out && count < TILE_ITEMS)
        carry_write(job->carry_out, total);
}

/* Every thread calls it, once it has written its inclusive results. */
INLINE void write_totals(const struct line_job *job, struct line_shared *shared, struct span tile,
                         u32 end_count)
{
    simt_sync_block();
    maybe prefix = shared->prefix;
    UNROLL_BY(2)
    for (u32 number = simt_thread(); number < end_count; number += THREADS) {
        struct end end = cuts_end(job, &shared->cuts, tile, prefix, number);
        if (!end.exists)
            continue;
        *(out_t *)array_element(&job->totals, end.segment) = tile_result(&shared->memory, end.place);
#if BY_MARKS
        if (job->cuts.keys.address)
            *(mark_t *)array_element(&job->cuts.keys, end.segment) = shared->cuts.marks[end.place];
#endif
    }
    if (job->out.address)
        simt_sync_block();
}

INLINE void run_tile(const struct line_job *job, struct line_shared *shared, u32 tile,
                     struct load_counts *loads)
{
    struct span span = tile_span(job, tile);
    items_t items =
        thread_items(job, &shared->memory, span, cuts_heads(job, &shared->cuts, span, &loads->marks));
    tile_load_finish(&shared->memory, &loads->elements, &job->in, span);
    maybe earlier_threads = block_scan_threads(&shared->scan, items);

    bool stores = WRITES_SCAN && (!IS_CUT || job->out.address);
    u32 end_count = IS_CUT && job->totals.address
                        ? cuts_end_count(job, &shared->cuts, span, block_aggregate(&shared->scan))
                        : 0;
    bool has_results = stores || end_count || (!IS_CUT && is_last(job, tile));
    if (warp_index() == 0)
        link_tile(job, shared, tile, items, has_results);
    if (!has_results)
        return;
    cuts_note(&shared->cuts, items, earlier_threads);
    simt_sync_block();

    maybe start = join(shared->prefix, earlier_threads);
    if (!IS_CUT && is_last(job, tile))
        finish_line(job, items, start, span.end);
    if (WRITES_SCAN)
        thread_scan(items, start, !IS_CUT && job->exclusive);
    if (end_count)
        write_totals(job, shared, span, end_count);
    if (IS_CUT && job->exclusive)
        items_shift(items, start);
    if (stores)
        tile_store(&shared->memory, &job->out, span);
}

INLINE void run_line(const struct line_job *job, struct line_shared *shared)
{
    if (BY_OFFSETS && ((const struct findings *)simt_global(job->cuts.findings))->bad_offset != NO_BAD_OFFSET)
        return;
    if (simt_thread() == 0) {
        simt_arrival_init(&shared->memory.arrival);
        cuts_open(&shared->cuts);
    }
    struct load_counts loads = {0, 0};
    for (u32 tile; (tile = take_tile(job, shared)) < job->chain.tiles;) {
        run_tile(job, shared, tile, &loads);
        if (!blocks_repeat(&job->chain))
            break;
        simt_bulk_fence();
        simt_sync_block();
    }
}

SIMT_KERNEL(line, run_line, struct line_job, struct line_shared, THREADS, TILE_ITEMS, STATE_CELLS)
