/* A thread's folds of its run in the columns kernel. exact_rows.h has an exact sum's. */
#include "partial.h"

/* How many rows a loop takes at once. */
enum {
    BATCH = sizeof(part_t) <= 8    ? 8
            : sizeof(part_t) <= 32 ? 4
                                   : 1,
    FOLD_BATCH = IS_COSTLY || sizeof(partial_t) > 8 ? BATCH
                 : IN_SIZE <= 2                     ? 16
                                                    : 8,
    SHORT_BATCH = 4,
};

INLINE struct numbering run_numbering(struct row_run run)
{
    const struct columns_job *job = run.job;
    struct numbering numbering = {job->first_index + run.shared->tile.first_row * (u64)job->index_step,
                                  job->index_step};
    return numbering;
}

INLINE u64 row_index(struct row_run run, struct numbering numbering, u32 row)
{
    return INDEX_IS_POSITION ? position_by_index(INPUT_FIELDS(run.job), 0, run.shared->tile.first_row + row)
                             : index_at(numbering, row);
}

/* `acc` is of that row and perhaps some after it. */
INLINE part_t part_from(struct row_run run, struct numbering numbering, u32 row, bool has_head, acc_t acc)
{
    part_t part = part_of(acc);
#if IS_CUT
    if (HAS_INIT && has_head)
        part.acc = combine(start_at(run, row).value.acc, part.acc);
    part.has_head = has_head;
#if POSITIONS
    part.origin = run.job->rebases_positions ? index_at(numbering, row) : 0;
#endif
#endif
    (void)run, (void)numbering, (void)row, (void)has_head;
    return part;
}

INLINE partial_t row_partial(struct row_run run, struct numbering numbering, u32 row, const u8 *at)
{
#if HAS_PARTIALS
    (void)numbering, (void)row;
    return partial_of(input_at(run.shared, at), row, numbering);
#else
    return load(input_at(run.shared, at), row_index(run, numbering, row));
#endif
}

/* A fold on its way down. `at` is the row's before `row`. */
struct row_fold {
    partial_t value;
    u32 row;
    const u8 *at;
};

/* Goes on by so many rows at a time, a constant, while as many are left before `end`. */
INLINE void fold_batches(struct row_run run, struct numbering numbering, struct row_fold *fold, u32 end,
                         u32 count)
{
    UNROLL_BY(1)
    while (fold->row + count <= end) {
        UNROLL
        for (u32 i = 0; i < count; i++, fold->row++) {
            fold->at += row_step(run.job, TILE_IN);
            fold->value = partial_combine(fold->value, row_partial(run, numbering, fold->row, fold->at));
        }
    }
}

/* Of rows `first` to `end` - 1, which are of one segment. Without partials, it is in the order of a scan. */
INLINE part_t rows_fold(struct row_run run, struct numbering numbering, const u8 *at, u32 first, u32 end,
                        bool has_head)
{
    struct row_fold fold = {row_partial(run, numbering, first, at), first + 1, at};
#if !HAS_PARTIALS
    part_t part = part_from(run, numbering, first, has_head, fold.value);
    fold.value = part_acc(part);
#endif
    if (FOLD_BATCH > SHORT_BATCH)
        fold_batches(run, numbering, &fold, end, FOLD_BATCH);
    if (FOLD_BATCH >= SHORT_BATCH)
        fold_batches(run, numbering, &fold, end, SHORT_BATCH);
    fold_batches(run, numbering, &fold, end, 1);
#if HAS_PARTIALS
    return part_from(run, numbering, first, has_head, partial_lift(fold.value, end - first, numbering));
#else
    part_acc(part) = fold.value;
    return part;
#endif
}

/* Of a run that is not empty. Nothing before its last head matters. */
INLINE part_t run_fold(struct row_run run)
{
    u32 first = last_head(run);
    return rows_fold(run, run_numbering(run), run_at(run, TILE_IN, first), first, run.end_row,
                     heads_from(run, first) & 1);
}

/* What a reduce's one pass over a run leaves. */
struct reduced_run {
    part_t own;
    part_t lead; /* the first piece, if it ends a line, or a segment that began before the run */
    bool has_lead;
};

/* It writes the totals of the segments that lie within the run. A whole line's may have `more` of other
 * loads. */
INLINE struct reduced_run run_reduce(struct row_run run, maybe more)
{
    struct reduced_run reduced = {nothing().value, nothing().value, false};
    if (is_empty(run))
        return reduced;
    struct numbering numbering = run_numbering(run);
    u64 totals = totals_of(run);
    const u8 *top = run_at(run, TILE_IN, 0);
    u32 row = run.first_row;
    bool has_head = heads_from(run, row) & 1;
    UNROLL_BY(1)
    do {
        u64 segment = segment_at(run, row);
        u32 head = next_head(run, row);
        reduced.own = rows_fold(run, numbering, top + (i32)row * row_step(run.job, TILE_IN), row,
                                LEAST(head, run.end_row), has_head);
        reduced.own = join(just(reduced.own), more).value;
        if (head > run.end_row)
            break;
        if (has_head) {
            sink_total(run, totals, segment, part_store(reduced.own));
        } else {
            reduced.lead = reduced.own;
            reduced.has_lead = true;
        }
        if (!IS_CUT)
            break;
        has_head = true;
        row = head;
    } while (row < run.end_row);
    return reduced;
}

/* Of short lines, a thread takes several at once, so that they share the work of finding each segment. */
enum { LINES_AT_ONCE = sizeof(partial_t) <= 8 && HAS_STARTS + TOTAL_FIELDS == 0 ? 4 : 1 };

/* For rows `first` to `end` - 1 of each, which are a whole segment. */
INLINE void reduce_together(struct row_run run, const u8 *const *tops, const u64 *totals, u32 first, u32 end)
{
    struct numbering numbering = run_numbering(run);
    i32 step = row_step(run.job, TILE_IN);
    u64 segment = segment_at(run, first);
    partial_t folds[LINES_AT_ONCE];
    UNROLL
    for (u32 i = 0; i < LINES_AT_ONCE; i++)
        folds[i] = row_partial(run, numbering, first, tops[i] + (i32)first * step);
    UNROLL_BY(1)
    for (u32 row = first + 1; row < end; row++) {
        UNROLL
        for (u32 i = 0; i < LINES_AT_ONCE; i++)
            folds[i] = partial_combine(folds[i], row_partial(run, numbering, row, tops[i] + (i32)row * step));
    }
    UNROLL
    for (u32 i = 0; i < LINES_AT_ONCE; i++) {
        part_t total =
            part_from(run, numbering, first, IS_CUT, partial_lift(folds[i], end - first, numbering));
        sink_total(run, totals[i], segment, part_store(extend(line_start(run), total)));
    }
}

/* For a tile of whole lines. Where they run out, a thread does the last again. */
INLINE void reduce_short_lines(struct row_run run)
{
    UNROLL_BY(1)
    for (u32 line = simt_thread(), lines = run.shared->tile.lines; line < lines;
         line += LINES_AT_ONCE * THREADS) {
        const u8 *tops[LINES_AT_ONCE];
        u64 totals[LINES_AT_ONCE];
        UNROLL
        for (u32 i = 0; i < LINES_AT_ONCE; i++) {
            run.where = tile_line_numbered(&run.shared->tile, LEAST(line + i * THREADS, lines - 1));
            tops[i] = run_at(run, TILE_IN, 0);
            totals[i] = totals_of(run);
        }
        UNROLL_BY(1)
        for (u32 row = 0, head; row < run.end_row; row = head) {
            head = IS_CUT ? next_head(run, row) : run.end_row;
            reduce_together(run, tops, totals, row, head);
        }
    }
}
