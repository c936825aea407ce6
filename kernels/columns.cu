/* The columns kernel: scans or reduces lines that lie side by side, moving whole rows of them at a time.
 *
 * A tile is some rows of some lines. Each line is cut into runs, and a thread takes one run. Lines of one run
 * need no linking, and a thread may have several. The host chooses the tile's proportions from the job's
 * shape alone. */
#define TAKES_LOADS (!WRITES_SCAN && !IS_EXACT)

#include "column_link.h"
#include "column_moves.h"
#if IS_EXACT
#include "exact_rows.h"
#elif WRITES_SCAN
#include "column_scan.h"
#else
#include "column_fold.h"
#endif

INLINE bool is_linked(const struct columns_job *job)
{
    return job->run_rows < job->line_length;
}

INLINE struct row_run first_run(const struct columns_job *job, struct columns_shared *shared)
{
    return run_of(job, shared, simt_thread() % job->tile_lines, simt_thread() / job->tile_lines);
}

/* Returns false after the thread's last. */
INLINE bool next_line(struct row_run *run)
{
    *run = run_of(run->job, run->shared, run->line + THREADS, 0);
    note_own_heads(*run);
    return !is_empty(*run);
}

#if WRITES_SCAN || IS_EXACT
INLINE void run_tile(struct row_run run)
{
    if (!is_linked(run.job)) {
        do
            run_finish(run, lone_piece(line_start(run)), IS_CUT, false);
        while (next_line(&run));
    } else {
        part_t own = is_empty(run) ? nothing().value : run_fold(run);
        struct piece piece;
        if (!link_runs(run, own, has_total(run), &piece))
            return;
        if (IS_MONOTONIC && simt_ballot(ALL_LANES, piece_clamps(piece)))
            run_finish(run, piece, part_has_head(own), true);
        else
            run_finish(run, piece, part_has_head(own), false);
    }
    if (WRITES_SCAN)
        sink_results(run.job, run.shared);
}
#else
/* Every thread calls it. Returns false after the tile's first load, which is the last to come. */
INLINE bool next_load(struct row_run *run)
{
    if (!run->shared->tile.loads)
        return false;
    take_next_load(run->job, run->shared);
    source_start(run->job, run->shared);
    if (IS_CUT)
        note_shared_heads(run->job, run->shared);
    source_finish();
    *run = first_run(run->job, run->shared);
    return true;
}

/* Writes the total of the segment that has this row, if the fold of its last rows goes back to its head.
 * Otherwise it returns that. */
INLINE maybe close_segment(struct row_run run, u32 row, part_t last_rows)
{
    if (!part_has_head(last_rows))
        return just(last_rows);
    sink_total(run, totals_of(run), segment_at(run, row), part_store(last_rows));
    return nothing();
}

/* A tile's loads come from the last to the first, so each may close a segment that ends in a later one. At
 * most one of a line's is left open, for the look-back. A whole line's operator commutes, so its runs need
 * not meet until the end. */
INLINE void reduce_linked(struct row_run run)
{
    maybe later = nothing(), open = nothing();
    for (; !IS_CUT && run.shared->tile.loads; next_load(&run))
        if (!is_empty(run))
            later = join(just(run_fold(run)), later);
    for (bool is_lowest = true;; is_lowest = false) {
        struct reduced_run reduced = run_reduce(run, later);
        fold_runs(run, reduced.own);
        if (is_leader(run)) /* there are no registers to keep the tile's total in */
            *held(run, 0) = is_lowest ? *all_runs(run) : part_combine(*all_runs(run), *held(run, 0));
        if (open.has_value)
            open = close_segment(run, run.shared->tile.extents[BY_ROW] - 1,
                                 part_combine(*all_runs(run), open.value));
        if (reduced.has_lead)
            open = close_segment(run, run.first_row, extend(runs_above(run), reduced.lead));
        if (!IS_CUT || !next_load(&run))
            break;
    }

    struct tile_prefix prefix;
    if (link_tile(run, is_leader(run) ? *held(run, 0) : open.value, open.has_value, &prefix) &&
        open.has_value)
        sink_total(run, totals_of(run), segment_at(run, 0),
                   part_store(extend(join(prefix.earlier, prefix.in_group), open.value)));
}

INLINE void run_tile(struct row_run run)
{
    if (is_linked(run.job)) {
        reduce_linked(run);
    } else if (LINES_AT_ONCE > 1 && run.job->tile_lines > LINES_AT_ONCE / 2 * THREADS) {
        reduce_short_lines(run);
    } else {
        do {
            struct reduced_run reduced = run_reduce(run, nothing());
            if (reduced.has_lead)
                sink_total(run, totals_of(run), 0, part_store(extend(line_start(run), reduced.lead)));
        } while (next_line(&run));
    }
}
#endif

struct columns_argument {
    struct columns_job job;
    FIELD_LIST
};

INLINE void run_columns(const struct columns_argument *argument, struct columns_shared *shared)
{
    const struct columns_job *job = &argument->job;
    while (take_tile(job, shared)) {
        source_start(job, shared);
        if (simt_thread() == THREADS - WARP_SIZE)
            describe_outputs(job, &shared->tile);
        if (WRITES_SCAN && simt_thread() == WARP_SIZE && job->prefetch_levels)
            source_prefetch(job, &shared->tile);
        if (IS_CUT && share_marks(job))
            note_shared_heads(job, shared);
        struct row_run run = first_run(job, shared);
        note_own_heads(run);
        source_finish();
        run_tile(run);
        if (!blocks_repeat(&job->states))
            return;
        simt_sync_block();
    }
}

SIMT_KERNEL(columns, run_columns, struct columns_argument, struct columns_shared, THREADS, TILE_ITEMS,
            STATE_CELLS)
