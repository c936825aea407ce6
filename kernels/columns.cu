/* The columns kernel: scans or reduces lines that lie side by side, moving whole rows of them at a time.
 *
 * A tile is some rows of some lines. Each line is cut into runs, and a thread takes one run. Lines of one run
 * need no linking, and a thread may have several. The host chooses the tile's proportions from the job's
 * shape alone. */
#define TAKES_LOADS (!WRITES_SCAN && !IS_CUT && !IS_EXACT)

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
/* Folds all of a tile's loads but the first, which it leaves in shared memory. The operator commutes, so a
 * run may have rows in each. Every thread calls it. */
INLINE maybe fold_later_loads(const struct columns_job *job, struct columns_shared *shared)
{
    maybe fold = nothing();
    while (shared->tile.loads) {
        struct row_run run = first_run(job, shared);
        if (!is_empty(run))
            fold = join(just(run_fold(run)), fold);
        take_next_load(job, shared);
        source_start(job, shared);
        source_finish();
    }
    return fold;
}

INLINE void run_tile(struct row_run run)
{
    if (LINES_AT_ONCE > 1 && run.job->tile_lines > LINES_AT_ONCE / 2 * THREADS) {
        reduce_short_lines(run);
        return;
    }
    maybe later = TAKES_LOADS ? fold_later_loads(run.job, run.shared) : nothing();
    if (TAKES_LOADS)
        run = first_run(run.job, run.shared);
    do {
        struct reduced_run reduced = run_reduce(run, later);
        struct piece piece = lone_piece(line_start(run));
        if (is_linked(run.job) && !link_runs(run, reduced.own, reduced.has_lead, &piece))
            return;
        if (reduced.has_lead)
            sink_total(run, totals_of(run), segment_at(run, run.first_row),
                       part_store(extend(piece.prefix, reduced.lead)));
    } while (next_line(&run));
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
