/* The columns kernel: scans or reduces lines that lie side by side, moving whole rows of them at a time.
 *
 * A tile is some rows of some lines. Each line is cut into runs, and a thread scans one run. Where
 * lines are longer than a tile, the tiles of a strip stand level below level, and each line has a look-back
 * of its own, like lookback.h's: here a group has as many tiles as the threads of a line can hold states. The
 * host chooses the tile's proportions from the job's shape alone. */
#include "column_run.h"
#include "tile_states.h"
#include "warp.h"

/* ---- Linking runs. There is a thread for each, and every thread must make these calls. ---- */

/* Leaves in shared->folds the scan of each line's runs, as warp_scan would. `own` is this one's fold. */
INLINE void fold_runs(const struct columns_job *job, struct columns_shared *shared, struct row_run run,
                      part_t own)
{
    part_t fold = shared->folds[simt_thread()] = own;
    simt_sync_block();
    for (u32 half = 1; half < job->runs; half *= 2) {
        u32 last_of_lower = (run.number & ~(half - 1)) - 1;
        if (run.number & half)
            shared->folds[simt_thread()] = fold =
                part_combine(shared->folds[last_of_lower * job->tile_lines + run.line], fold);
        simt_sync_block();
    }
}

INLINE u32 tile_slot(const struct columns_job *job, u32 tile, u32 line)
{
    return tile * job->tile_lines + line;
}

/* A group's last tile has no need to publish its own total, so its slot holds the group's states. */
INLINE u32 group_slot(const struct columns_job *job, struct column_tile tile, u32 group, u32 line)
{
    u32 level = (group + 1) * job->group_tiles - 1;
    return tile_slot(job, tile.number - (tile.level - level) * job->strips, line);
}

INLINE bool is_leader(struct column_tile tile, struct row_run run)
{
    return run.number == 0 && run.line < tile.lines;
}

/* Gives each line's leader the fold of the first `count` that its runs hold: the latest last, or else first.
 * Wide integers take long to add, but may be grouped in any way, so for them it is a tree. */
INLINE part_t fold_held_in_tree(const struct columns_job *job, struct columns_shared *shared,
                                struct row_run run, u32 count, bool is_backwards)
{
    part_t *own = &shared->held[simt_thread()];
    UNROLL_BY(1)
    for (u32 half = 1; simt_sync_block_any(half < count); half *= 2) {
        const part_t *other = own + half * job->tile_lines;
        if ((run.number & (2 * half - 1)) == 0 && run.number + half < count)
            *own = part_combine(*(is_backwards ? other : own), *(is_backwards ? own : other));
    }
    return *own;
}

/* Whether the thread reads any for its line. */
INLINE bool has_states(const struct columns_job *job, struct column_tile tile, struct row_run run)
{
    return run.number < job->runs && run.line < tile.lines;
}

/* Gives each line's leader the fold of the tiles above this one in its group. */
INLINE maybe fold_of_group(const struct columns_job *job, struct columns_shared *shared,
                           struct column_tile tile, struct row_run run)
{
    u32 place = tile.level % job->group_tiles;
    if (place == 0)
        return nothing();
    for (bool is_waiting = has_states(job, tile, run); is_waiting;) {
        struct snapshot seen[HELD_STATES];
        UNROLL
        for (u32 i = 0, number = run.number; i < HELD_STATES; i++, number += job->runs)
            if (number < place)
                seen[i] = state_load(&job->states,
                                     tile_slot(job, tile.number - (place - number) * job->strips, run.line));
        is_waiting = false;
        UNROLL
        for (u32 i = 0, number = run.number; i < HELD_STATES && number < place; i++, number += job->runs) {
            shared->held[number * job->tile_lines + run.line] = seen[i].value;
            is_waiting |= seen[i].state == STATE_SILENT;
        }
    }
#if IS_EXACT
    return just(fold_held_in_tree(job, shared, run, run.line < tile.lines ? place : 0, false));
#else
    simt_sync_block();
    if (!is_leader(tile, run))
        return nothing();
    part_t fold = shared->held[run.line];
    UNROLL_BY(4)
    for (u32 i = 1; i < place; i++)
        fold = part_combine(fold, shared->held[i * job->tile_lines + run.line]);
    return just(fold);
#endif
}

/* Gives each line's leader the fold of the groups above this one, which is not group 0. */
INLINE part_t fold_of_groups(const struct columns_job *job, struct columns_shared *shared,
                             struct column_tile tile, struct row_run run)
{
    enum { NONE_IN_REACH = 2 * HELD_STATES * THREADS };
    u32 group = tile.level / job->group_tiles, nearest = NONE_IN_REACH;
    for (;;) {
        if (is_leader(tile, run))
            shared->nearest[run.line] = NONE_IN_REACH;
        if (!simt_sync_block_any(is_leader(tile, run) && nearest % 2 == 0))
            break;
        u32 reach = has_states(job, tile, run) ? LEAST(group, job->group_tiles) : 0;
        if (IS_EXACT && run.number < reach)
            state_watch(&job->states, group_slot(job, tile, group - 1 - run.number, run.line));
        struct snapshot seen[HELD_STATES];
        UNROLL
        for (u32 i = 0, distance = run.number; i < HELD_STATES; i++, distance += job->runs)
            if (distance < reach)
                seen[i] = state_load(&job->states, group_slot(job, tile, group - 1 - distance, run.line));
        UNROLL
        for (u32 i = 0, distance = run.number; i < HELD_STATES && distance < reach;
             i++, distance += job->runs) {
            shared->held[distance * job->tile_lines + run.line] = seen[i].value;
            /* Nothing before a head matters, so a total with one is as good as a prefix. */
            if (seen[i].state != STATE_TOTAL || part_has_head(seen[i].value))
                simt_lower_shared(&shared->nearest[run.line], 2 * distance + (seen[i].state != STATE_SILENT));
        }
        simt_sync_block();
        if (is_leader(tile, run))
            nearest = shared->nearest[run.line];
    }
#if IS_EXACT
    if (is_leader(tile, run))
        shared->nearest[run.line] = nearest;
    simt_sync_block();
    return fold_held_in_tree(job, shared, run, run.line < tile.lines ? shared->nearest[run.line] / 2 + 1 : 0,
                             true);
#else
    if (!is_leader(tile, run))
        return nothing().value;

    const part_t *held = shared->held + run.line;
    part_t prefix = held[nearest / 2 * job->tile_lines];
    for (u32 distance = nearest / 2; distance > 0; distance--)
        prefix = part_combine(prefix, held[(distance - 1) * job->tile_lines]);
    return prefix;
#endif
}

/* Finds what each run goes on from. Returns false if none needs that. */
INLINE bool link_runs(const struct columns_job *job, struct columns_shared *shared, struct column_tile tile,
                      struct row_run run, part_t own, bool needs_prefix, struct piece *piece)
{
    fold_runs(job, shared, run, own);
    u32 slot = tile_slot(job, tile.number, run.line);
    bool is_lowest = tile.first_row + tile.rows == job->end_row;
    bool has_results = WRITES_SCAN || (IS_CUT ? simt_sync_block_any(needs_prefix)
                                              : is_lowest && job->end_row == job->line_length);
    bool ends_group = (tile.level + 1) % job->group_tiles == 0,
         in_first_group = tile.level < job->group_tiles;
    bool publishes = is_leader(tile, run) && !is_lowest;
    part_t total = shared->folds[(job->runs - 1) * job->tile_lines + run.line];
    if (publishes && !ends_group)
        state_publish(&job->states, slot, STATE_TOTAL, total);
    if (!has_results && !ends_group)
        return false;

    maybe in_group = fold_of_group(job, shared, tile, run), earlier = line_start(job, tile, run);
    total = extend(in_group, total);
    if (publishes && ends_group && !in_first_group)
        state_publish(&job->states, slot, STATE_TOTAL, total);
    u64 line_in_box = tile.first_line - job->first_line + run.line;
    if (!in_first_group)
        earlier = just(fold_of_groups(job, shared, tile, run));
    else if (job->first_row > 0 && is_leader(tile, run))
        earlier = just(((const part_t *)simt_global(job->prefix_in))[line_in_box]);
    if (publishes && ends_group)
        state_publish(&job->states, slot, STATE_PREFIX, extend(earlier, total));
    if (is_leader(tile, run) && is_lowest && job->end_row < job->line_length)
        ((part_t *)simt_global(job->prefix_out))[line_in_box] = extend(earlier, total);
    if (!has_results)
        return false;

    /* Only leaders know the two folds, but all know whether there are any. */
    part_t *held = shared->held + run.line;
    if (is_leader(tile, run)) {
        held[0] = in_group.value;
        held[job->tile_lines] = earlier.value;
    }
    simt_sync_block();
    maybe runs = run.number ? just(shared->folds[simt_thread() - job->tile_lines]) : nothing();
    in_group = tile.level % job->group_tiles ? just(held[0]) : nothing();
    if (job->first_row > 0 || !in_first_group)
        earlier = just(held[job->tile_lines]);
    piece->prefix = join(earlier, join(in_group, runs));
#if IS_MONOTONIC
    *piece = items_piece(piece->prefix, own, extend(earlier, extend(in_group, shared->folds[simt_thread()])));
#endif
    return true;
}

/* ---- A tile. Lines of one run need no linking, and a thread may have several. ---- */

INLINE bool is_linked(const struct columns_job *job)
{
    return job->run_rows < job->line_length;
}

INLINE void scan_tile(const struct columns_job *job, struct columns_shared *shared, struct column_tile tile,
                      struct row_run run)
{
    run = with_heads(job, shared, run);
    struct piece piece = lone_piece(line_start(job, tile, run));
    if (is_linked(job)) {
        part_t own = is_empty(run) ? nothing().value
                     : IS_CUT      ? run_fold(job, shared, tile, run)
                                   : rows_fold(job, shared, tile, run, run.first_row, run.end_row);
        if (!link_runs(job, shared, tile, run, own, has_total(job, tile, run), &piece))
            return;
    }
    if (IS_MONOTONIC && simt_ballot(ALL_LANES, piece_clamps(piece))) {
        run_finish(job, shared, tile, run, piece, SCAN_AND_CLAMP);
    } else {
        for (;;) {
            run_finish(job, shared, tile, run, piece, SCAN);
            if (run.line + THREADS >= tile.lines)
                break;
            run = with_heads(job, shared, run_of(job, tile, run.line + THREADS, 0));
            piece = lone_piece(line_start(job, tile, run));
        }
    }
    if (WRITES_SCAN)
        sink_results(job, shared, tile);
}

INLINE void reduce_tile(const struct columns_job *job, struct columns_shared *shared, struct column_tile tile,
                        struct row_run run)
{
    for (;; run = run_of(job, tile, run.line + THREADS, 0)) {
        struct reduced_run reduced = run_reduce(job, shared, tile, run);
        struct piece piece = lone_piece(line_start(job, tile, run));
        if (is_linked(job) && !link_runs(job, shared, tile, run, reduced.own, reduced.lead_end, &piece))
            return;
        if (reduced.lead_end)
            sink_total(job, tile, run, reduced.lead_end - 1, part_store(extend(piece.prefix, reduced.lead)));
        if (run.line + THREADS >= tile.lines)
            return;
    }
}

INLINE void run_tile(const struct columns_job *job, struct columns_shared *shared, struct column_tile tile)
{
    source_start(job, shared, tile);
    if (IS_CUT && share_marks(job))
        note_shared_heads(job, shared, tile);
    struct row_run run = run_of(job, tile, simt_thread() % job->tile_lines, simt_thread() / job->tile_lines);
    source_finish();
    if (SCANS_RUNS)
        scan_tile(job, shared, tile, run);
    else
        reduce_tile(job, shared, tile, run);
}

struct columns_argument {
    struct columns_job job;
    FIELD_LIST
};

INLINE void run_columns(const struct columns_argument *argument, struct columns_shared *shared)
{
    const struct columns_job *job = &argument->job;
    for (;;) {
        if (simt_thread() == 0)
            shared->tile = take_ticket(&job->states);
        simt_sync_block();
        u32 number = shared->tile;
        if (number >= job->states.tiles)
            return;
        run_tile(job, shared, tile_numbered(job, number));
        if (!blocks_repeat(&job->states))
            return;
        simt_sync_block();
    }
}

SIMT_KERNEL(columns, run_columns, struct columns_argument, struct columns_shared, THREADS, TILE_ITEMS,
            STATE_CELLS)
