/* How a tile of an exact sum finds its prefix. It is a part of fold_tile.h, and has lookback.h's states.
 *
 * Exact sums may be grouped in any way, so each fold is a tree that is no larger than it must be. No more
 * than two parts fit a thread's registers, so only lane 0 gets the result, and keeps it in shared memory. */

/* Of the first `count` lanes' parts, the latest of which is lane 0's. */
INLINE part_t warp_fold_back(part_t part, u32 count)
{
    UNROLL_BY(1)
    for (u32 half = 1; half < count; half *= 2) {
        part_t earlier = warp_share(part, lane_index() ^ half);
        if ((lane_index() & (2 * half - 1)) == 0 && lane_index() + half < count)
            part = part_combine(earlier, part);
    }
    return part;
}

/* Each lane looks at one slot, as far back as a prefix, a head that suffices, or the last of `count` lanes.
 */
INLINE part_t fold_of_states(const struct tile_states *states, u32 slot, u32 count, bool heads_suffice)
{
    for (;;) {
        struct snapshot seen = state_load(states, slot);
        u32 stops = simt_ballot(ALL_LANES, seen.state == STATE_PREFIX || lane_index() + 1 == count ||
                                               (heads_suffice && part_has_head(seen.value)));
        u32 missing = simt_ballot(ALL_LANES, seen.state == STATE_SILENT) & (stops ^ (stops - 1));
        if (stops && !missing)
            return warp_fold_back(seen.value, simt_lowest_bit(stops) + 1);
        if (missing >> lane_index() & 1)
            state_watch(states, slot);
    }
}

/* Lane 0 puts that before what it has of the prefix. */
INLINE void prefix_prepend(struct line_shared *shared, part_t earlier)
{
    if (lane_index() == 0)
        shared->piece.prefix = join(just(earlier), shared->piece.prefix);
    simt_sync_warp(ALL_LANES);
}

INLINE part_t prefix_and_tile(const struct line_shared *shared)
{
    return extend(shared->piece.prefix, shared->total);
}

INLINE void find_prefix(const struct line_job *job, struct line_shared *shared, u32 tile, bool heads_suffice)
{
    u32 group = tile / GROUP_TILES, place = tile % GROUP_TILES;
    bool publishes = lane_index() == 0 && place == GROUP_TILES - 1;
    if (place > 0)
        prefix_prepend(shared, fold_of_states(&job->states, tile - 1 - LEAST(lane_index(), place - 1), place,
                                              heads_suffice));
    if (!heads_suffice || !part_has_head(shared->piece.prefix.value)) {
        if (publishes && group > 0)
            state_publish(&job->states, group_slot(group), STATE_TOTAL, prefix_and_tile(shared));
        simt_sync_warp(ALL_LANES);
        if (group > 0)
            prefix_prepend(shared, fold_of_states(&job->states,
                                                  group_slot(group - 1 - LEAST(lane_index(), group - 1)), 0,
                                                  heads_suffice));
        else if (job->prefix_in)
            prefix_prepend(shared, *(const part_t *)simt_global(job->prefix_in));
    }
    if (publishes)
        state_publish(&job->states, group_slot(group), STATE_PREFIX, prefix_and_tile(shared));
}

/* As link_tile, and it also finishes a whole line. The first warp calls it. */
INLINE void link_exact_tile(const struct line_job *job, struct line_shared *shared, u32 tile, items_t items)
{
    struct span span = tile_span(job, tile);
    bool ends_group = tile % GROUP_TILES == GROUP_TILES - 1;
    part_t total = warp_fold_back(shared->scan.warp_totals[WARPS - 1 - lane_index() % WARPS], WARPS);
    if (lane_index() == 0) {
        struct ends none = {0, 0};
        shared->ends = IS_CUT && job->totals.address ? cuts_ends(job, &shared->cuts, span, total) : none;
        shared->total = total;
        shared->piece.prefix = nothing();
        if (!IS_CUT && tile == 0) {
            shared->piece.prefix = carries_fold(job);
            total = prefix_and_tile(shared);
        }
        if (!ends_group)
            state_publish(&job->states, tile, STATE_TOTAL, total);
    }
    simt_sync_warp(ALL_LANES);

    bool has_results = stores_scan(job) || shared->ends.count;
    bool heads_suffice = IS_CUT && !(BY_MARKS && job->cuts.counts_runs);
    bool starts_afresh = heads_suffice && simt_ballot(ALL_LANES, is_head(items, 0)) & 1;
    if ((has_results && !starts_afresh) || ends_group || is_last(job, tile))
        find_prefix(job, shared, tile, heads_suffice);
    simt_sync_warp(ALL_LANES);
    if (lane_index() > 0)
        return;

    shared->has_results = has_results && !cuts_are_bad(&shared->cuts);
#if BY_MARKS
    shared->ends.first_segment += shared->piece.prefix.value.ends;
#endif
    if (is_last(job, tile)) {
        struct prefixes found = {shared->piece.prefix, prefix_and_tile(shared)};
        struct origin unused = {nothing(), nothing()};
        hand_on(job, unused, found, shared->total);
        if (!IS_CUT)
            finish_line(job, span.end ? just(found.after_tile) : found.before_tile);
    }
}
