/* The columns kernel: scans or reduces lines that lie side by side, moving whole rows of them at a time.
 *
 * A tile is some rows of some lines. Each line is cut into runs, and a thread scans one run. Where
 * lines are longer than a tile, the tiles of a strip stand level below level, and each line has a look-back
 * of its own, like lookback.h's: here a group has as many tiles as a line has runs in one. The host
 * chooses the tile's proportions from the job's shape alone. */
#include "column_tile.h"
#include "monotonic.h"
#include "tile_states.h"
#include "warp.h"

/* ---- One run ---- */

struct row_run {
    u32 line, number; /* within the tile, and within that line */
    u32 first_row, end_row;
};

INLINE struct row_run run_of(const struct columns_job *job, struct column_tile tile, u32 line, u32 number)
{
    u32 first_row = number * job->run_rows;
    u32 end_row = line < tile.lines ? LEAST(first_row + job->run_rows, tile.rows) : 0;
    struct row_run run = {line, number, first_row, end_row};
    return run;
}

INLINE bool is_empty(struct row_run run)
{
    return run.first_row >= run.end_row;
}

INLINE part_t run_item(const struct columns_job *job, const struct columns_shared *shared,
                       struct column_tile tile, u32 line, u32 row)
{
    return load(input_at(shared, row * job->tile_lines + line),
                job->first_index + (tile.first_row + row) * (u64)job->index_step);
}

INLINE void run_write(const struct columns_job *job, struct columns_shared *shared, u32 line, u32 row,
                      part_t value)
{
    simt_keep_order(); /* this may overwrite input of another type, which compilers assume cannot happen */
    ((out_t *)outputs_of(shared))[row * job->tile_lines + line] = store(value);
}

enum { BATCH = sizeof(part_t) <= 16 ? 6 : 1 };

enum pass { ONLY_FOLD, SCAN, SCAN_AND_CLAMP };

/* Goes on over up to a batch of rows. All are read first, since the compiler cannot know that writing one
 * spares the next. */
INLINE void rows_scan(const struct columns_job *job, struct columns_shared *shared, struct column_tile tile,
                      u32 line, u32 first_row, u32 count, struct cursor *cursor, enum pass pass)
{
    part_t items[BATCH];
    UNROLL
    for (u32 i = 0; i < count; i++)
        items[i] = run_item(job, shared, tile, line, first_row + i);
    UNROLL
    for (u32 i = 0; i < count; i++) {
        part_t before = cursor->result;
        cursor_step(cursor, items[i], pass == SCAN_AND_CLAMP);
        if (pass != ONLY_FOLD)
            run_write(job, shared, line, first_row + i, job->exclusive ? before : cursor->result);
    }
}

/* Scans a run that is not empty, and returns its last result. */
INLINE part_t run_scan(const struct columns_job *job, struct columns_shared *shared, struct column_tile tile,
                       struct row_run run, struct piece piece, enum pass pass)
{
    u32 row = run.first_row;
#if IS_MONOTONIC
    struct cursor cursor = cursor_start(piece, false);
#else
    struct cursor cursor = {extend(piece.prefix, run_item(job, shared, tile, run.line, row))};
    if (pass != ONLY_FOLD)
        run_write(job, shared, run.line, row, job->exclusive ? piece.prefix.value : cursor.result);
    row++;
#endif
    UNROLL_BY(1)
    for (; row + BATCH <= run.end_row; row += BATCH)
        rows_scan(job, shared, tile, run.line, row, BATCH, &cursor, pass);
    UNROLL_BY(1)
    for (; row < run.end_row; row++)
        rows_scan(job, shared, tile, run.line, row, 1, &cursor, pass);
    return cursor.result;
}

/* The thread that owns a line's last element writes the total, and so gives it that element's bits. */
INLINE void run_finish(const struct columns_job *job, struct columns_shared *shared, struct column_tile tile,
                       struct row_run run, struct piece piece, enum pass pass)
{
    bool ends_line = tile.first_row + run.end_row == job->line_length;
    if (is_empty(run) || !(WRITES_SCAN || ends_line))
        return;
    part_t total = run_scan(job, shared, tile, run, piece, pass);
    if (ends_line)
        sink_total(job, tile.first_line + run.line, total);
}

/* One that has no next piece to agree with. */
INLINE struct piece lone_piece(maybe prefix)
{
    struct piece piece;
    memset(&piece, 0, sizeof piece);
    piece.prefix = prefix;
    return piece;
}

/* ---- Linking runs. There is a thread for each, and every thread must make these calls. ---- */

/* Leaves in shared->folds the scan of each line's runs, as warp_scan would, and returns this one's own. */
INLINE part_t fold_runs(const struct columns_job *job, struct columns_shared *shared, struct column_tile tile,
                        struct row_run run)
{
    part_t own =
        is_empty(run) ? identity() : run_scan(job, shared, tile, run, lone_piece(nothing()), ONLY_FOLD);
    part_t fold = shared->folds[simt_thread()] = own;
    simt_sync_block();
    for (u32 half = 1; half < job->runs; half *= 2) {
        u32 last_of_lower = (run.number & ~(half - 1)) - 1;
        if (run.number & half)
            shared->folds[simt_thread()] = fold =
                combine(shared->folds[last_of_lower * job->tile_lines + run.line], fold);
        simt_sync_block();
    }
    return own;
}

INLINE u32 tile_slot(const struct columns_job *job, u32 tile, u32 line)
{
    return tile * job->tile_lines + line;
}

/* A group's last tile has no need to publish its own total, so its slot holds the group's states. */
INLINE u32 group_slot(const struct columns_job *job, struct column_tile tile, u32 group, u32 line)
{
    u32 level = (group + 1) * job->runs - 1;
    return tile_slot(job, tile.number - (tile.level - level) * job->strips, line);
}

INLINE bool is_leader(struct column_tile tile, struct row_run run)
{
    return run.number == 0 && run.line < tile.lines;
}

/* Gives each line's leader the fold of the tiles above this one in its group. */
INLINE maybe fold_of_group(const struct columns_job *job, struct columns_shared *shared,
                           struct column_tile tile, struct row_run run)
{
    u32 place = tile.level % job->runs;
    if (place == 0)
        return nothing();
    if (run.line < tile.lines && run.number < place) {
        u32 slot = tile_slot(job, tile.number - (place - run.number) * job->strips, run.line);
        shared->held[simt_thread()] = state_await(&job->states, slot);
    }
    simt_sync_block();
    if (!is_leader(tile, run))
        return nothing();
    part_t fold = shared->held[run.line];
    UNROLL_BY(4)
    for (u32 i = 1; i < place; i++)
        fold = combine(fold, shared->held[i * job->tile_lines + run.line]);
    return just(fold);
}

/* Gives each line's leader the fold of the groups above this one, which is not group 0. */
INLINE part_t fold_of_groups(const struct columns_job *job, struct columns_shared *shared,
                             struct column_tile tile, struct row_run run)
{
    enum { NONE_IN_REACH = 2 * THREADS };
    u32 group = tile.level / job->runs, nearest = NONE_IN_REACH;
    for (;;) {
        if (is_leader(tile, run))
            shared->nearest[run.line] = NONE_IN_REACH;
        if (!simt_sync_block_any(is_leader(tile, run) && nearest % 2 == 0))
            break;
        if (run.line < tile.lines && run.number < LEAST(group, job->runs)) {
            struct snapshot seen =
                state_load(&job->states, group_slot(job, tile, group - 1 - run.number, run.line));
            shared->held[simt_thread()] = seen.value;
            if (seen.state != STATE_TOTAL)
                simt_lower_shared(&shared->nearest[run.line], 2 * run.number + (seen.state == STATE_PREFIX));
        }
        simt_sync_block();
        if (is_leader(tile, run))
            nearest = shared->nearest[run.line];
    }
    if (!is_leader(tile, run))
        return identity();

    const part_t *held = shared->held + run.line;
    part_t prefix = held[nearest / 2 * job->tile_lines];
    for (u32 distance = nearest / 2; distance > 0; distance--)
        prefix = combine(prefix, held[(distance - 1) * job->tile_lines]);
    return prefix;
}

/* Finds what each run goes on from. Returns false if the tile has no results, and so no use for that. */
INLINE bool link_runs(const struct columns_job *job, struct columns_shared *shared, struct column_tile tile,
                      struct row_run run, struct piece *piece)
{
    part_t own = fold_runs(job, shared, tile, run);
    u32 slot = tile_slot(job, tile.number, run.line);
    bool is_lowest = tile.first_row + tile.rows == job->end_row;
    bool has_results = WRITES_SCAN || (is_lowest && job->end_row == job->line_length);
    bool ends_group = (tile.level + 1) % job->runs == 0, in_first_group = tile.level < job->runs;
    bool publishes = is_leader(tile, run) && !is_lowest;
    part_t total = shared->folds[(job->runs - 1) * job->tile_lines + run.line];
    if (publishes && !ends_group)
        state_publish(&job->states, slot, STATE_TOTAL, total);
    if (!has_results && !ends_group)
        return false;

    maybe in_group = fold_of_group(job, shared, tile, run), earlier = start_from(&job->init);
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
    in_group = tile.level % job->runs ? just(held[0]) : nothing();
    if (job->first_row > 0 || !in_first_group)
        earlier = just(held[job->tile_lines]);
    piece->prefix = join(earlier, join(in_group, runs));
#if IS_MONOTONIC
    *piece = items_piece(piece->prefix, own, extend(earlier, extend(in_group, shared->folds[simt_thread()])));
#else
    (void)own;
#endif
    return true;
}

/* ---- A tile ---- */

INLINE void run_tile(const struct columns_job *job, struct columns_shared *shared, struct column_tile tile)
{
    source_load(job, shared, tile);

    /* Lines of one run need no linking, and a thread may have several. */
    bool is_linked = job->run_rows < job->line_length;
    struct piece piece = lone_piece(start_from(&job->init));
    struct row_run run = run_of(job, tile, simt_thread() % job->tile_lines, simt_thread() / job->tile_lines);
    if (is_linked && !link_runs(job, shared, tile, run, &piece))
        return;
    if (IS_MONOTONIC && simt_ballot(ALL_LANES, piece_clamps(piece)))
        run_finish(job, shared, tile, run, piece, SCAN_AND_CLAMP);
    else
        for (; run.line < tile.lines; run.line += THREADS)
            run_finish(job, shared, tile, run, piece, WRITES_SCAN ? SCAN : ONLY_FOLD);
    if (WRITES_SCAN)
        sink_results(job, shared, tile);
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
