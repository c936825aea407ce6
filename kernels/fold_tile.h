/* A tile of a scan or a reduce, whole or cut into segments. Work is split by elements, so the segments'
 * lengths do not matter.
 *
 * A block folds the tile, looks back for the fold of the tiles before it, scans it from there and hands it to
 * the sinks. A segment's total is what that scan leaves at its last element, so segments that segments_tile.h
 * cannot take are reduced by a scan that stores nothing else. Only a whole line's reduce has WRITES_SCAN 0
 * here, and not even that if it must be grouped as its scan would be. */
#include "cuts.h"

#include "block.h"
#include "carry.h"
#include "lookback.h"
#include "positions.h"
#include "source.h"
#if IS_EXACT
#include "exact_bounds.h"
#endif

struct line_shared {
    struct tile_memory memory;
    struct cuts_memory cuts;
    struct block_scan scan;
    u32 tile;

    /* The first warp leaves these for the others. */
    bool has_results;
    struct piece piece; /* the tile, if it has results */
    struct ends ends;
#if IS_EXACT
    part_t total;
    struct estimate estimate; /* of the prefix */
    bool has_estimate;
    struct outline outlines[WARPS]; /* each warp leaves its own */
#endif
};

#define tile_open(shared) cuts_open(&(shared)->cuts)
#define tile_start(job, shared, tile) cuts_start(job, &(shared)->cuts, tile)

INLINE void tile_prefetch(const struct line_job *job, u32 tile)
{
    source_prefetch(job, tile);
    if (BY_MARKS)
        prefetch(&job->cuts.marks, tile_span(job, tile), MARK_SIZE);
}

/* Every thread calls it. The heads are found while the elements are on their way. */
INLINE items_t take_items(const struct line_job *job, struct line_shared *shared, struct span span)
{
    source_gather(job, &shared->memory, span);
    items_t items = thread_items(job, &shared->memory, span, cuts_heads(job, &shared->cuts, span),
                                 cuts_kept(&shared->cuts));
    source_finish(&shared->memory);
    return items;
}

INLINE bool stores_scan(const struct line_job *job)
{
    return WRITES_SCAN && (!(IS_CUT || IS_MONOTONIC) || job->out.address);
}

/* What the next slice starts from, and what the host must know to give it a place for its totals. */
INLINE void hand_on(const struct line_job *job, struct origin origin, struct prefixes found, part_t total)
{
#if BY_MARKS
    ((struct device_status *)simt_global(job->cuts.device_status))->segments_ended =
        job->cuts.first + found.before_tile.value.ends + total.ends;
    found.after_tile.ends = 0;
#else
    (void)total;
#endif
#if IS_MONOTONIC && !IS_CUT
    struct suspended_sum sum = {origin.start.has_value ? origin.start.value : neutral(), found.after_tile};
    if (job->suspends)
        carry_write(job->carry_out, true, &sum, sizeof sum);
#else
    (void)origin;
#endif
    if (job->prefix_out)
        *(part_t *)simt_global(job->prefix_out) = found.after_tile;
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
    struct link link = {tile, IS_MONOTONIC ? total : extend(origin.start, total), has_results, IS_CUT,
                        origin.groups};
    if (BY_MARKS && job->cuts.counts_runs) {
        link.heads_suffice = false;
        link.needs_prefix |= is_last(job, tile);
    } else if (IS_CUT && simt_ballot(ALL_LANES, is_head(items, 0)) & 1) {
        link.needs_prefix = false;
    }
    struct prefixes found = look_back(&job->states, link);
    if (lane_index() > 0)
        return;

#if BY_MARKS
    ends.first_segment += found.before_tile.value.ends;
#endif
    shared->has_results = has_results && !cuts_are_bad(&shared->cuts);
#if IS_MONOTONIC
    shared->piece =
        piece_of(join(origin.start, found.before_tile), total, extend(origin.start, found.after_tile));
#else
    shared->piece.prefix =
        origin.start.has_value ? origin.start : found.before_tile; /* only tile 0 has one */
#endif
    shared->ends = ends;
    if (is_last(job, tile))
        hand_on(job, origin, found, total);
}

INLINE void finish_line(const struct line_job *job, maybe total)
{
    sink_line_total(job, total.value);
    saved_t saved = as_saved(part_acc(total.value));
    if (job->carry_out && !job->suspends)
        carry_write(job->carry_out, total.has_value, &saved, sizeof saved);
}

#if IS_EXACT
#include "exact_tile.h"
#else
/* The last of the thread's packs that has a head, if the kernel KEEPS_HEADS; or else 0. */
INLINE u32 last_pack_with_head(items_t items)
{
    u32 last = 0;
    UNROLL
    for (u32 pack = 1; KEEPS_HEADS && pack < PACKS; pack++)
        last = kept_heads(items, pack) ? pack : last;
    return last;
}

INLINE bool has_head(items_t items)
{
    return KEEPS_HEADS ? kept_heads(items, last_pack_with_head(items)) != 0
                       : (heads_of(items) & ITEM_BITS) != 0;
}

/* Nothing before the last head matters. Whether there is one is quicker asked once than of each item. */
INLINE part_t fold_from_last_head(items_t items)
{
    part_t fold = thread_fold(items, last_pack_with_head(items));
#if IS_CUT
    fold.has_head = has_head(items);
#endif
    return fold;
}

/* These two are a thread's passes over its items, before the look-back and after. The second returns the
 * thread's prefix. */
#if IS_MONOTONIC
/* Every total counts, so garbage must stay out of them, unless a head shuts it out. */
INLINE part_t fold_items(items_t items, struct span span)
{
    if (BY_OFFSETS || BY_MARKS || span.end == TILE_ITEMS)
        return fold_from_last_head(items);
    u32 count = LEAST(span.end - LEAST(span.end, thread_place()), (u32)THREAD_ITEMS);
    return thread_scan_until(items, just(part_of(neutral())), count).value;
}

INLINE maybe scan_items(const struct line_shared *shared, items_t items, struct span span, part_t own,
                        struct thread_folds folds)
{
    const struct piece *tile = &shared->piece;
    if (!IS_CUT && is_last(items.job, shared->tile) && simt_thread() == 0)
        finish_line(items.job, span.end ? just(part_of(tile->end)) : tile->prefix);
    maybe prefix = folds.before.has_value ? just(piece_result(tile, folds.before.value)) : tile->prefix;
    struct piece piece = items_piece(prefix, own, piece_result(tile, folds.after));
    thread_scan_monotonic(items_afresh(items), cursor_start(piece, part_has_head(own)));
    return prefix;
}
#else
INLINE part_t fold_items(items_t items, struct span span)
{
    (void)span;
#if HAS_PARTIALS || ADDS_EXPONENTIALS || HAS_MANTISSA
    if (!IS_CUT || !simt_ballot(ALL_LANES, has_head(items))) {
        struct numbering numbering = {item_index(items, 0), items.job->index_step};
        part_t fold =
            part_of(partial_lift(thread_partial(items.memory, 0, numbering), THREAD_ITEMS, numbering));
#if BY_MARKS
        fold.ends = ends_of(items) != 0;
#endif
        return fold;
    }
#endif
#if PARTIAL_POSITION && IS_CUT
    return positions_fold(items);
#else
    return fold_from_last_head(items);
#endif
}

/* The thread that owns a whole line's last element writes the total, and so gives it that element's bits. */
INLINE maybe scan_items(const struct line_shared *shared, items_t items, struct span span, part_t own,
                        struct thread_folds folds)
{
    (void)own;
    maybe prefix = join(shared->piece.prefix, folds.before);
    if (!IS_CUT && is_last(items.job, shared->tile) && (items.job->totals.address || items.job->carry_out) &&
        simt_thread() == (span.end ? (span.end - 1) / THREAD_ITEMS : 0))
        finish_line(items.job, thread_scan_until(items, prefix, span.end - thread_place()));
    /* By a length, the sequence's end is not among those. */
    if ((BY_MARKS || BY_OFFSETS) && !KEEPS_HEADS && !stores_scan(items.job) && !ends_of(items))
        return prefix;
#if PARTIAL_POSITION && WRITES_SCAN
    positions_scan(items_afresh(items), prefix);
#else
    if (WRITES_SCAN)
        thread_scan(items_afresh(items), prefix, false);
#endif
    return prefix;
}
#endif

INLINE void run_tile(const struct line_job *job, struct line_shared *shared, u32 tile)
{
    struct span span = tile_span(job, tile);
    items_t items = take_items(job, shared, span);
    part_t own = fold_items(items, span);
    part_t in_warp = block_scan_warps(&shared->scan, own);
    bool may_have_results = WRITES_SCAN || is_last(job, tile);
    struct thread_folds none = {nothing(), own};
    struct thread_folds folds = may_have_results ? block_scan_threads(&shared->scan, in_warp) : none;
    if (warp_index() == 0)
        link_tile(job, shared, tile, items);
    if (job->totals.address)
        cuts_note(&shared->cuts, items, folds.before);
    simt_sync_block();
    if (!shared->has_results)
        return;

    maybe prefix = scan_items(shared, items, span, own, folds);
    if (IS_CUT && shared->ends.count) {
        simt_sync_block();
        cuts_totals(job, &shared->cuts, &shared->memory, span, shared->ends);
        if (stores_scan(job))
            simt_sync_block();
    }
    if (WRITES_SCAN && job->exclusive)
        items_shift(items, part_store(prefix.value));
    if (stores_scan(job))
        sink_results(job, &shared->memory, span);
}
#endif
