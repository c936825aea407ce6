/* The line kernel: scans or reduces a sequence of elements in one pass, whole or cut into segments. Work is
 * split by elements, so the segments' lengths do not matter.
 *
 * A block takes a ticket, loads that tile, folds it, looks back for the fold of the tiles before it, scans it
 * from there and stores it. A segment's total is what that scan leaves at its last element, so to reduce
 * segments is to scan them and store nothing else. Only a whole line's reduce has WRITES_SCAN 0, and not
 * even that if it must be grouped as its scan would be. */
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
    maybe before[IS_NESTED ? LEVELS - LEVEL_TILES
                           : 1]; /* this tile, if it has results: level by level, or all */
    struct ends ends;
};

INLINE bool is_last(const struct line_job *job, u32 tile)
{
    return tile == job->chain.tiles - 1;
}

INLINE bool stores_scan(const struct line_job *job)
{
    return WRITES_SCAN && (!(IS_CUT || IS_NESTED) || job->out.address);
}

/* What the next slice starts from, and what the host must know to give it a place for its totals. */
INLINE void hand_on(const struct line_job *job, struct prefixes found, part_t total)
{
#if BY_MARKS
    ((struct findings *)simt_global(job->cuts.findings))->segments_ended =
        job->cuts.first + found.convoys.value.ends + found.tiles.value.ends + total.ends;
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

    struct origin origin = origin_of(job, tile);
    if (!IS_CUT && tile == 0 && !origin.start.has_value && job->begin == 0 &&
        (job->count ? job->exclusive : job->totals.address != 0))
        take_identity(job);
    struct link link = {tile, IS_NESTED ? total : extend(origin.start, total), has_results, IS_CUT,
                        origin.convoys};
    if (BY_MARKS && job->cuts.counts_runs) {
        link.heads_suffice = false;
        link.needs_prefix |= is_last(job, tile);
    } else if (IS_CUT && simt_ballot(ALL_LANES, is_head(items, 0)) & 1) {
        link.needs_prefix = false;
    }
    struct prefixes found = look_back(&job->chain, link);
    if (lane_index() > 0)
        return;

#if BY_MARKS
    ends.first_segment += found.convoys.value.ends + found.tiles.value.ends;
#endif
    shared->has_results = has_results && !cuts_are_bad(&shared->cuts);
#if IS_NESTED
    shared->before[0] = found.tiles;
    shared->before[1] = found.convoys;
    shared->before[2] = origin.start;
#else
    /* A tile with a start is the line's first. */
    shared->before[0] = origin.start.has_value ? origin.start : join(found.convoys, found.tiles);
#endif
    shared->ends = ends;
    if (is_last(job, tile))
        hand_on(job, found, total);
}

/* The thread that owns a whole line's last element writes the total, and so gives it that element's bits. */
INLINE void finish_line(const struct line_job *job, items_t items, prefix_t prefix, u32 count)
{
    u32 owner = count ? (count - 1) / THREAD_ITEMS : 0;
    if (simt_thread() != owner)
        return;
    maybe total = thread_scan_until(items, prefix, count - thread_place());
    if (job->totals.address)
        *(out_t *)simt_global(job->totals.address) = part_store(total.value);
#if IS_NESTED && !IS_CUT
    if (job->suspends) {
        struct suspended_sum sum = {prefix.terms[LEVEL_START], neutral()};
        prefix.terms[LEVEL_START] = neutral();
        sum.convoys = thread_scan_until(items, prefix, count - thread_place()).value;
        carry_write(job->carry_out, true, &sum, sizeof sum);
        return;
    }
#endif
    if (job->carry_out)
        carry_write(job->carry_out, total.has_value, &total.value, sizeof total.value);
}

INLINE void run_tile(const struct line_job *job, struct line_shared *shared, u32 tile)
{
    struct span span = tile_span(job, tile);
    items_t items = thread_items(job, &shared->memory, span, cuts_heads(job, &shared->cuts, span));
    tile_load_finish(&shared->memory, &job->in, span);
    prefix_t prefix = block_scan_threads(&shared->scan, items);
    if (warp_index() == 0)
        link_tile(job, shared, tile, items);
    if (job->totals.address)
        cuts_note(&shared->cuts, items, prefix.fold);
    simt_sync_block();
    if (!shared->has_results)
        return;

    UNROLL
    for (u32 i = 0; i < sizeof shared->before / sizeof *shared->before; i++)
        prefix = prefix_after((enum level)(LEVEL_TILES + i), shared->before[i], prefix);
    if (!IS_CUT && is_last(job, tile))
        finish_line(job, items, prefix, span.end);
    if (WRITES_SCAN)
        thread_scan(items_afresh(items), prefix, false);
    if (IS_CUT && shared->ends.count) {
        simt_sync_block();
        cuts_totals(job, &shared->cuts, &shared->memory, span, shared->ends);
        if (stores_scan(job))
            simt_sync_block();
    }
    if (WRITES_SCAN && job->exclusive)
        items_shift(items, prefix.fold);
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
