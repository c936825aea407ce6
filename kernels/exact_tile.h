/* A tile of an exact sum or mean. It is a part of fold_tile.h.
 *
 * Wide integers take more registers than a thread has, so only a warp's total and the tile's prefix are such.
 * Results come from bounds, which is all that threads tell each other. If one of them is in doubt, or the
 * bins would drop a bit on the way, the block starts again, and gives each thread its own wide prefix. */
#include "exact_items.h"
#include "exact_link.h"

/* ---- Outlines ---- */

INLINE struct outline outline_of_nothing(void)
{
    struct outline outline = {estimate_of_nothing(), places_of(no_sizes(), false), 0, 0};
    return outline;
}

INLINE struct outline outline_join(struct outline earlier, struct outline later)
{
    if (!later.has_head)
        later.sum = estimate_join(earlier.sum, later.sum);
    later.places = places_join(earlier.places, later.places);
    later.ends += earlier.ends;
    later.has_head |= earlier.has_head;
    return later;
}

INLINE u64 lane_word(u64 word, u32 lane)
{
    return (u64)simt_shuffle(ALL_LANES, (u32)(word >> 32), lane) << 32 |
           simt_shuffle(ALL_LANES, (u32)word, lane);
}

INLINE f64 lane_number(f64 number, u32 lane)
{
    return f64_from_bits(lane_word(f64_to_bits(number), lane));
}

/* As much of it as this kernel has a use for. */
INLINE struct outline lane_outline(struct outline outline, u32 lane)
{
    UNROLL
    for (u32 i = 0; i < COMPONENTS; i++) {
        struct bounds *bounds = &outline.sum.bounds[i];
        bounds->leading = ROUNDS_AGAIN ? -0.0 : lane_number(bounds->leading, lane);
        bounds->low = lane_number(bounds->low, lane);
        bounds->high = lane_number(bounds->high, lane);
    }
    outline.sum.count = COUNTS_TERMS ? lane_number(outline.sum.count, lane) : 0;
    outline.places.top = (int)simt_shuffle(ALL_LANES, (u32)outline.places.top, lane);
    outline.places.bottom = (int)simt_shuffle(ALL_LANES, (u32)outline.places.bottom, lane);
    outline.ends = BY_MARKS ? simt_shuffle(ALL_LANES, outline.ends, lane) : 0;
    outline.has_head = IS_CUT ? simt_shuffle(ALL_LANES, outline.has_head, lane) : 0;
    return outline;
}

/* As warp_scan. */
INLINE struct outline warp_scan_outlines(struct outline outline)
{
    UNROLL
    for (u32 half = 1; half < WARP_SIZE; half *= 2) {
        bool is_upper = lane_index() & half;
        struct outline earlier = lane_outline(outline, is_upper ? (lane_index() & ~(half - 1)) - 1 : 0);
        if (is_upper)
            outline = outline_join(earlier, outline);
    }
    return outline;
}

INLINE struct outline outline_of_first_warps(const struct line_shared *shared, u32 count)
{
    struct outline outline = outline_of_nothing();
    UNROLL_BY(1)
    for (u32 warp = 0; warp < count; warp++)
        outline = outline_join(outline, shared->outlines[warp]);
    return outline;
}

/* ---- Before the look-back ---- */

/* Adds up the lanes' limbs, unless they are not all of the same bins. */
INLINE bool warp_add_limbs(struct limb_sum *sum)
{
    u32 numbers = simt_ballot(ALL_LANES, sum->bin != 0),
        has_lower = simt_ballot(ALL_LANES, sum->limbs[2] | sum->limbs[3]);
    int bin = (int)simt_shuffle(ALL_LANES, (u32)sum->bin, simt_lowest_bit(numbers | 1U << 31));
    if (simt_ballot(ALL_LANES, !sum->is_found || (sum->bin && sum->bin != bin)))
        return false;
    sum->bin = bin;
    sum->seen = simt_ballot(ALL_LANES, sum->seen == SAW_NUMBER) ? SAW_NUMBER
                : simt_ballot(ALL_LANES, sum->seen)             ? SAW_MINUS_ZERO
                                                                : 0;
    UNROLL
    for (u32 k = 0; k < LIMBS; k++) {
        if (k == LIMBS / 2 && !has_lower)
            break;
        UNROLL
        for (u32 half = 1; half < WARP_SIZE; half *= 2)
            sum->limbs[k] += (i64)lane_word((u64)sum->limbs[k], lane_index() ^ half);
    }
    return true;
}

/* Leaves the warp's total for link_exact_tile. `tail` is this lane's share, and one lane has the first. */
INLINE void fold_warp(struct line_shared *shared, items_t items, struct stretch tail,
                      const struct survey *surveys, bool is_first, bool has_head)
{
    acc_t acc = identity();
    bool is_done = true;
    UNROLL
    for (u32 i = 0; i < COMPONENTS; i++) {
        struct limb_sum sum = limb_sum_of(&items, tail, i, surveys[i]);
        is_done = is_done && warp_add_limbs(&sum);
        COMPONENT_SUM(acc, i) = limb_sum_widen(sum);
    }
#if IS_MEAN
    u32 count = surveys[0].count;
    UNROLL
    for (u32 half = 1; half < WARP_SIZE; half *= 2)
        count += simt_shuffle(ALL_LANES, count, lane_index() ^ half);
    acc.count = count;
#endif
    if (!is_done) {
        acc = stretch_fold(&items, tail);
        UNROLL_BY(1)
        for (u32 half = 1; half < WARP_SIZE; half *= 2)
            acc = combine(acc, part_acc(warp_share(part_of(acc), lane_index() ^ half)));
    }
    if (!is_first)
        return;
    if (HAS_INIT && has_head)
        acc = combine(init_value(&items.job->init, item_segment(items, tail.first)), acc);
    part_acc(shared->scan.warp_totals[warp_index()]) = acc;
}

/* Returns the outline of the warp's items before this thread's. A block barrier must follow. */
INLINE struct outline outline_items(struct line_shared *shared, items_t items, struct span span)
{
    u64 heads = items_heads(items) & ITEM_BITS;
    u32 count = items_within(span), head = heads ? simt_highest_bit(heads) : 0;
    struct stretch tail = {head, GREATEST(head, count)}, lead = {0, LEAST(head, count)};
    struct starts starts = starts_of(&items.job->init, heads);
    struct survey surveys[COMPONENTS];
    struct outline own = outline_of_nothing();
    UNROLL
    for (u32 i = 0; i < COMPONENTS; i++) {
        surveys[i] = survey_of(&items, tail, i);
        own.sum.bounds[i] = surveys[i].bounds;
        own.places = places_join(own.places, places_of(surveys[i].sizes, TERMS_ARE_F32));
        if (IS_CUT)
            own.places = places_join(own.places, places_with_starts(&items, starts, lead, heads, i));
    }
    own.sum.count = surveys[0].count;
    if (HAS_INIT && heads)
        own.sum = estimate_join(estimate_at_head(&items, starts, head), own.sum);
    own.ends = BY_MARKS ? simt_count_bits(ends_of(items)) : 0;
    own.has_head = heads != 0;

    u32 lanes_with_heads = IS_CUT ? simt_ballot(ALL_LANES, heads) : 0;
    u32 first_lane = simt_highest_bit(lanes_with_heads | 1);
    if (lane_index() < first_lane) {
        tail.end = tail.first = 0;
        UNROLL
        for (u32 i = 0; i < COMPONENTS; i++)
            surveys[i] = survey_of_nothing();
    }
    fold_warp(shared, items, tail, surveys, lane_index() == first_lane, heads);
    if (!WRITES_SCAN)
        return own;

    struct outline inclusive = warp_scan_outlines(own);
    if (lane_index() == WARP_SIZE - 1) {
        shared->outlines[warp_index()] = inclusive;
#if IS_CUT
        shared->scan.warp_totals[warp_index()].has_head = inclusive.has_head;
#endif
#if BY_MARKS
        shared->scan.warp_totals[warp_index()].ends = inclusive.ends;
#endif
    }
    struct outline exclusive = lane_outline(inclusive, lane_index() ? lane_index() - 1 : 0);
    return lane_index() ? exclusive : outline_of_nothing();
}

/* ---- After it ---- */

/* The thread that has linked the tile calls it. */
INLINE void estimate_tile_prefix(struct line_shared *shared)
{
    struct places places = outline_of_first_warps(shared, WARPS).places;
    shared->has_estimate = estimate_prefix(shared->piece.prefix, places, TILE_ITEMS, &shared->estimate);
}

/* Returns false if a result is in doubt. */
INLINE bool scan_by_bounds(items_t items, struct span span, struct estimate running)
{
    struct starts starts = starts_of(&items.job->init, items_heads(items));
    bool are_certain = true;
    UNROLL_BY(1)
    for (u32 at = 0, count = items_within(span); at < count; at += TERM_BATCH) {
        in_t elements[TERM_BATCH];
        struct estimate sums[TERM_BATCH];
        terms_read(&items, at, elements);
        u32 heads = terms_heads(&items, at);
        UNROLL
        for (u32 i = 0; i < TERM_BATCH; i++) {
            if (heads >> i & 1)
                running = estimate_at_head(&items, starts, at + i);
            sums[i] = running = estimate_add(running, elements[i]);
        }
        if (!terms_are_due(&items, at))
            continue;
        out_t results[TERM_BATCH];
        UNROLL
        for (u32 i = 0; i < TERM_BATCH; i++)
            are_certain &= find_result(sums[i], &results[i]);
        terms_write(&items, at, results);
    }
    return are_certain;
}

/* Results may have taken the elements' places, but none has left the block yet. A barrier must have passed.
 */
INLINE void scan_again(struct line_shared *shared, items_t items, struct span span)
{
    if (shared->has_estimate) {
        simt_bulk_fence();
        simt_sync_block();
        if (simt_thread() == 0)
            source_start(items.job, &shared->memory, span);
        simt_sync_block();
        source_fetch(items.job, &shared->memory, span);
        source_gather(items.job, &shared->memory, span);
        source_finish(&shared->memory);
    }
    u64 heads = items_heads(items) & ITEM_BITS;
    part_t own = terms_fold(&items, &items.job->init, items_within(span), heads);
    maybe prefix = join(shared->piece.prefix,
                        block_scan_threads(&shared->scan, block_scan_warps(&shared->scan, own)).before);
    terms_scan(&items, &items.job->init, items_within(span), heads, prefix);
    simt_sync_block();
}

INLINE void run_tile(const struct line_job *job, struct line_shared *shared, u32 tile)
{
    struct span span = tile_span(job, tile);
    items_t items = take_items(job, shared, span);
    struct outline before = outline_items(shared, items, span);
    simt_sync_block();
    if (warp_index() == 0)
        link_exact_tile(job, shared, tile, items);
    if (!WRITES_SCAN)
        return;
    if (simt_thread() == 0 && shared->has_results)
        estimate_tile_prefix(shared);
    before = outline_join(outline_of_first_warps(shared, warp_index()), before);
#if BY_MARKS
    maybe earlier_threads = nothing();
    earlier_threads.value.ends = before.ends;
    if (job->totals.address)
        cuts_note(&shared->cuts, items, earlier_threads);
#endif
    simt_sync_block();
    if (!shared->has_results)
        return;

    struct estimate prefix = before.has_head ? before.sum : estimate_join(shared->estimate, before.sum);
    if (simt_sync_block_any(!shared->has_estimate || !scan_by_bounds(items_afresh(items), span, prefix)))
        scan_again(shared, items, span);
    if (IS_CUT && shared->ends.count) {
        cuts_totals(job, &shared->cuts, &shared->memory, span, shared->ends);
        if (stores_scan(job))
            simt_sync_block();
    }
    if (job->exclusive) {
        out_t first = simt_thread() ? tile_result(&shared->memory, thread_place() - 1)
                                    : part_store(shared->piece.prefix.value);
        simt_sync_block();
        items_shift(items, first);
    }
    if (stores_scan(job))
        sink_results(job, &shared->memory, span);
}
