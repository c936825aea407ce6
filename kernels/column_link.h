/* How the runs of the columns kernel learn what they go on from. There is a thread for each, and every thread
 * must make these calls.
 *
 * Where lines are longer than a tile, the tiles of a strip stand level below level, and each line has a
 * look-back of its own, like lookback.h's. Here the threads of a line hold a group's states between them, and
 * the first, its leader, folds them. */
#ifndef SCAND_KERNELS_COLUMN_LINK_H
#define SCAND_KERNELS_COLUMN_LINK_H

#include "column_run.h"

enum { HELD_STATES = STATES_PER_THREAD(STATE_CELLS) };

/* The line's of that number. */
INLINE part_t *held(struct row_run run, u32 number)
{
    return (part_t *)(run.shared->bytes + sizeof run.shared->bytes) - 1 -
           (number * run.job->tile_lines + run.line);
}

/* The scan of each line's runs, as warp_scan would have it. It is also left in shared->folds. */
INLINE part_t fold_runs(struct row_run run, part_t own)
{
    part_t *folds = run.shared->folds;
    folds[simt_thread()] = own;
    simt_sync_block();
    for (u32 half = 1; half < run.job->runs; half *= 2) {
        u32 last_of_lower = (run.number & ~(half - 1)) - 1;
        if (run.number & half)
            folds[simt_thread()] = own =
                part_combine(folds[last_of_lower * run.job->tile_lines + run.line], own);
        simt_sync_block();
    }
    return own;
}

/* These two are of the line's runs, after that. */
INLINE maybe runs_above(struct row_run run)
{
    return run.number ? just(run.shared->folds[simt_thread() - run.job->tile_lines]) : nothing();
}

INLINE part_t *all_runs(struct row_run run)
{
    return &run.shared->folds[(run.job->runs - 1) * run.job->tile_lines + run.line];
}

/* The line's, in the tile so many levels up. A group's last tile has no need to publish its own total, so its
 * slot holds the group's states. */
INLINE u32 slot_above(struct row_run run, u32 levels)
{
    return (run.shared->tile.number - levels * run.job->strips) * run.job->tile_lines + run.line;
}

/* Whether the thread reads any for its line. */
INLINE bool has_states(struct row_run run)
{
    return run.number < run.job->runs && run.line < run.shared->tile.lines;
}

INLINE bool is_leader(struct row_run run)
{
    return run.number == 0 && run.line < run.shared->tile.lines;
}

/* Gives each line's leader the fold of the first `count` that its runs hold: the latest last, or else first.
 * Wide integers take long to add, but may be grouped in any way, so for them it is a tree. */
INLINE part_t fold_held_in_tree(struct row_run run, u32 count, bool is_backwards)
{
    part_t *own = held(run, run.number);
    UNROLL_BY(1)
    for (u32 half = 1; simt_sync_block_any(half < count); half *= 2) {
        if ((run.number & (2 * half - 1)) == 0 && run.number + half < count) {
            const part_t *other = held(run, run.number + half);
            *own = part_combine(*(is_backwards ? other : own), *(is_backwards ? own : other));
        }
    }
    return *own;
}

/* Has the line's threads hold the totals of `count` tiles, of which the first is so many levels up. */
INLINE void hold_totals(struct row_run run, u32 levels, u32 count)
{
    u32 runs = run.job->runs;
    for (bool is_waiting = has_states(run); is_waiting;) {
        struct snapshot seen[HELD_STATES];
        UNROLL
        for (u32 i = 0, number = run.number; i < HELD_STATES && number < count; i++, number += runs)
            seen[i] = state_load(&run.job->states, slot_above(run, levels - number));
        is_waiting = false;
        UNROLL
        for (u32 i = 0, number = run.number; i < HELD_STATES && number < count; i++, number += runs) {
            *held(run, number) = seen[i].value;
            is_waiting |= seen[i].state == STATE_SILENT;
        }
    }
}

/* Gives each line's leader the fold of the `place` tiles above this one in its group. */
INLINE maybe fold_of_group(struct row_run run, u32 place)
{
    maybe fold = nothing();
    UNROLL_BY(1)
    for (u32 left = place, count; left > 0; left -= count) {
        if (left < place)
            simt_sync_block();
        count = LEAST(left, run.job->held_tiles);
        hold_totals(run, left, count);
        if (IS_EXACT) /* whose groups are held whole */
            return just(fold_held_in_tree(run, has_states(run) ? count : 0, false));
        simt_sync_block();
        UNROLL_BY(2)
        for (u32 i = 0; is_leader(run) && i < count; i++)
            fold = just(extend(fold, *held(run, i)));
    }
    fold.has_value = place > 0;
    return fold;
}

/* Gives each line's leader the fold of the groups above this one, which is not group 0. No line need wait for
 * that if a later head shuts it out. */
INLINE part_t fold_of_groups(struct row_run run, u32 group, u32 place, bool is_shut_out)
{
    enum { NONE_IN_REACH = 2 * HELD_STATES * THREADS };
    const struct columns_job *job = run.job;
    u32 *line_nearest = &run.shared->nearest[run.line], nearest = NONE_IN_REACH;
    u32 reach = has_states(run) ? LEAST(group, job->held_tiles) : 0;
    if (IS_CUT && place && !simt_sync_block_any(is_leader(run) && !is_shut_out))
        return nothing().value;
    for (;;) {
        if (is_leader(run))
            *line_nearest = NONE_IN_REACH;
        if (!simt_sync_block_any(is_leader(run) && nearest % 2 == 0))
            break;
        if (IS_EXACT && run.number < reach)
            state_watch(&job->states, slot_above(run, place + 1 + run.number * job->group_tiles));
        struct snapshot seen[HELD_STATES];
        UNROLL
        for (u32 i = 0, distance = run.number; i < HELD_STATES && distance < reach;
             i++, distance += job->runs)
            seen[i] = state_load(&job->states, slot_above(run, place + 1 + distance * job->group_tiles));
        UNROLL
        for (u32 i = 0, distance = run.number; i < HELD_STATES && distance < reach;
             i++, distance += job->runs) {
            *held(run, distance) = seen[i].value;
            /* Nothing before a head matters, so a total with one is as good as a prefix. */
            if (seen[i].state != STATE_TOTAL || part_has_head(seen[i].value))
                simt_lower_shared(line_nearest, 2 * distance + (seen[i].state != STATE_SILENT));
        }
        simt_sync_block();
        if (is_leader(run))
            nearest = *line_nearest;
    }
    if (IS_EXACT) {
        if (is_leader(run))
            *line_nearest = nearest;
        simt_sync_block();
        return fold_held_in_tree(run, has_states(run) ? *line_nearest / 2 + 1 : 0, true);
    }
    if (!is_leader(run))
        return nothing().value;
    part_t prefix = *held(run, nearest / 2);
    UNROLL_BY(1)
    for (u32 distance = nearest / 2; distance > 0; distance--)
        prefix = part_combine(prefix, *held(run, distance - 1));
    return prefix;
}

/* What a tile's line goes on from, in the two levels that a monotonic sum keeps apart. */
struct tile_prefix {
    maybe earlier, in_group;
};

/* Finds that, given the fold of the line's rows in the tile. Returns false if no thread needs it. */
INLINE bool link_tile(struct row_run run, part_t total, bool needs_prefix, struct tile_prefix *prefix)
{
    const struct columns_job *job = run.job;
    const struct column_tile *tile = &run.shared->tile;
    u32 group = tile->level / job->group_tiles, place = tile->level % job->group_tiles,
        slot = slot_above(run, 0);
    bool has_results = WRITES_SCAN || simt_sync_block_any(needs_prefix);
    bool ends_group = place == job->group_tiles - 1, publishes = is_leader(run) && !tile->is_lowest;
    if (publishes && !ends_group)
        state_publish(&job->states, slot, STATE_TOTAL, total);
    if (!has_results && !ends_group)
        return false;

    maybe in_group = fold_of_group(run, place), earlier = line_start(run);
    total = extend(in_group, total);
    if (publishes && ends_group && group > 0)
        state_publish(&job->states, slot, STATE_TOTAL, total);
    u64 line_in_box = (tile->first_slab - job->first_slab + run.where.slab) * job->box_width +
                      (tile->first_column - job->first_column + run.where.column);
    if (group > 0)
        earlier = just(fold_of_groups(run, group, place, part_has_head(in_group.value)));
    else if (job->first_row > 0 && is_leader(run))
        earlier = just(((const part_t *)simt_global(job->prefix_in))[line_in_box]);
    if (publishes && ends_group)
        state_publish(&job->states, slot, STATE_PREFIX, extend(earlier, total));
    if (is_leader(run) && tile->is_lowest && job->end_row < job->line_length)
        ((part_t *)simt_global(job->prefix_out))[line_in_box] = extend(earlier, total);
    if (!has_results)
        return false;

    /* Only leaders know the two folds, but all know whether there are any. */
    if (is_leader(run)) {
        *all_runs(run) = in_group.value;
        *held(run, 0) = earlier.value;
    }
    simt_sync_block();
    in_group.value = place ? *all_runs(run) : in_group.value;
    prefix->in_group = in_group;
    prefix->earlier = job->first_row > 0 || group > 0 ? just(*held(run, 0)) : earlier;
    return true;
}

/* Finds what each run goes on from, given its own fold. Returns false if none needs that. */
INLINE bool link_runs(struct row_run run, part_t own, bool needs_prefix, struct piece *piece)
{
    part_t through_own = fold_runs(run, own);
    struct tile_prefix prefix;
    if (!link_tile(run, is_leader(run) ? *all_runs(run) : own, needs_prefix, &prefix))
        return false;
    piece->prefix = join(prefix.earlier, join(prefix.in_group, runs_above(run)));
#if IS_MONOTONIC
    *piece = items_piece(piece->prefix, own, extend(prefix.earlier, extend(prefix.in_group, through_own)));
#else
    (void)through_own;
#endif
    return true;
}

#endif
