/* The line kernel: scans or reduces a sequence of elements in one pass, whole or cut into segments. Work is
 * split by elements, so the segments' lengths do not matter.
 *
 * A block takes a ticket, loads that tile, folds it, looks back for the fold of the tiles before it, scans it
 * from there and stores it. A segment's total is what that scan leaves at its last element, so to reduce
 * segments is to scan them and store nothing else. Only a whole line's reduce has WRITES_SCAN 0. */
#ifndef SCAND_KERNELS_LINE_H
#define SCAND_KERNELS_LINE_H

#include "cuts.h"

#include "block.h"
#include "carry.h"
#include "lookback.h"

struct line_shared {
    struct tile_memory memory;
    struct cuts_memory cuts;
    struct block_scan scan;
    u32 tile;

    /* The first warp leaves these for the others. */
    bool has_results;
    maybe prefix; /* of all before this tile, if it has results */
    struct ends ends;
};

INLINE bool is_last(const struct line_job *job, u32 tile)
{
    return tile == job->chain.tiles - 1;
}

INLINE bool stores_scan(const struct line_job *job)
{
    return WRITES_SCAN && (!IS_CUT || job->out.address);
}

/* What the next slice starts from, and what the host must know to give it a place for its totals. */
INLINE void hand_on(const struct line_job *job, struct prefixes found, part_t total)
{
#if BY_MARKS
    ((struct findings *)simt_global(job->cuts.findings))->segments_ended =
        job->cuts.first + found.before_tile.value.ends + total.ends;
    found.after_convoy.ends = 0;
#else
    (void)total;
#endif
    if (job->relay_out)
        *(part_t *)simt_global(job->relay_out) = found.after_convoy;
}

/* Finds out whether the tile has results, and if so what they go on from. The first warp calls it. */
INLINE void link_tile(const struct line_job *job, struct line_shared *shared, u32 tile, items_t items)
{
    part_t total = block_aggregate(&shared->scan);
    struct ends ends = {0, 0};
    if (IS_CUT && job->totals.address)
        ends = cuts_ends(job, &shared->cuts, tile_span(job, tile), total);
    bool has_results = stores_scan(job) || ends.count || (!IS_CUT && is_last(job, tile));

    maybe carried = nothing();
    if (!IS_CUT && tile == 0) {
        carried = carries_fold(start_from(&job->init), job->carries, job->carry_count);
        if (!carried.has_value && job->begin == 0 && (job->count ? job->exclusive : job->totals.address != 0))
            take_identity(job);
    }
    struct link link = {tile, extend(carried, total), has_results, IS_CUT, nothing()};
    if (BY_MARKS && job->cuts.counts_runs) {
        link.heads_suffice = false;
        link.needs_prefix |= is_last(job, tile);
    } else if (IS_CUT && simt_ballot(ALL_LANES, is_head(items, 0)) & 1) {
        link.needs_prefix = false;
    }
    if (tile < CONVOY_TILES && job->relay_in)
        link.start = just(*(const part_t *)simt_global(job->relay_in));
    struct prefixes found = look_back(&job->chain, link);
    if (lane_index() > 0)
        return;

#if BY_MARKS
    ends.first_segment += found.before_tile.value.ends;
#endif
    shared->has_results = has_results && !cuts_are_bad(&shared->cuts);
    shared->prefix = carried.has_value ? carried : found.before_tile; /* a first slice has no relay */
    shared->ends = ends;
    if (is_last(job, tile))
        hand_on(job, found, total);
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
    if (job->carry_out)
        carry_write(job->carry_out, total);
}

INLINE void run_tile(const struct line_job *job, struct line_shared *shared, u32 tile)
{
    struct span span = tile_span(job, tile);
    items_t items = thread_items(job, &shared->memory, span, cuts_heads(job, &shared->cuts, span));
    tile_load_finish(&shared->memory, &job->in, span);
    maybe earlier_threads = block_scan_threads(&shared->scan, items);
    if (warp_index() == 0)
        link_tile(job, shared, tile, items);
    if (job->totals.address)
        cuts_note(&shared->cuts, items, earlier_threads);
    simt_sync_block();
    if (!shared->has_results)
        return;

    maybe start = join(shared->prefix, earlier_threads);
    if (!IS_CUT && is_last(job, tile))
        finish_line(job, items, start, span.end);
    if (WRITES_SCAN)
        thread_scan(items_afresh(items), start, false);
    if (IS_CUT && shared->ends.count) {
        simt_sync_block();
        cuts_totals(job, &shared->cuts, &shared->memory, span, shared->ends);
        if (stores_scan(job))
            simt_sync_block();
    }
    if (WRITES_SCAN && job->exclusive)
        items_shift(items, start);
    if (stores_scan(job))
        tile_store(&shared->memory, &job->out, span);
}

INLINE void run_line(const struct line_job *job, struct line_shared *shared)
{
    bool is_leader = simt_thread() == 0;
    for (bool is_first = true;; is_first = false) {
        u32 tile = is_leader ? take_ticket(&job->chain) : 0;
        if (is_leader && is_first) {
            fetch_open(&shared->memory.fetch);
            cuts_open(&shared->cuts);
        }
        if (is_leader) {
            tile_load_start(&shared->memory, &job->in, tile_span(job, tile));
            shared->tile = tile;
        }
        cuts_start(job, &shared->cuts, tile);
        simt_sync_block();
        tile = shared->tile;
        if (tile >= job->chain.tiles)
            return;
        if (simt_thread() == THREADS - WARP_SIZE && job->prefetch_tiles) {
            prefetch(&job->in, tile_span(job, tile + job->prefetch_tiles), IN_SIZE);
            if (BY_MARKS)
                prefetch(&job->cuts.marks, tile_span(job, tile + job->prefetch_tiles), MARK_SIZE);
        }
        run_tile(job, shared, tile);
        if (!blocks_repeat(&job->chain))
            return;
        simt_bulk_fence();
        simt_sync_block();
    }
}

#endif
