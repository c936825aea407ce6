/* A thread's scan of its run in the columns kernel. exact_rows.h has an exact sum's. */
#include "column_fold.h"

struct run_scan {
    struct numbering numbering;
    u32 row;
    u8 *in_at, *out_at;
    u64 totals;
#if PARTIAL_POSITION
    struct leader leader;
#else
    struct cursor cursor;
#endif
    bool is_exclusive;
    out_t before, at_head; /* an exclusive scan's next result; and at a head, unless the kernel HAS_STARTS */
};

INLINE part_t scan_item(struct row_run run, const struct run_scan *scan, element_t x, bool is_head)
{
    return part_from(run, scan->numbering, scan->row, is_head,
                     load(x, row_index(run, scan->numbering, scan->row)));
}

/* Returns the row's inclusive result. */
INLINE out_t scan_step(struct row_run run, struct run_scan *scan, element_t x, bool is_head, bool may_clamp)
{
#if PARTIAL_POSITION
    (void)may_clamp;
    if (!IS_REVERSED && is_head && run.job->rebases_positions)
        scan->leader.position = 0;
    return leader_step(&scan->leader, x, is_head);
#else
    cursor_step(&scan->cursor, scan_item(run, scan, x, is_head), may_clamp);
    return part_store(scan->cursor.result);
#endif
}

/* It then goes on to the next row. */
INLINE void scan_write(struct row_run run, struct run_scan *scan, out_t result, bool is_head, bool is_end)
{
    if (HAS_TOTALS && is_end)
        sink_total(run, scan->totals, segment_at(run, scan->row), result);
    if (is_head && (!HAS_STARTS || scan->is_exclusive))
        scan->before = HAS_STARTS ? part_store(start_at(run, scan->row).value) : scan->at_head;
    write_result(scan->out_at, scan->is_exclusive ? scan->before : result);
    scan->before = result;
    scan->row++;
    scan->out_at += row_step(run.job, TILE_OUT);
}

INLINE element_t scan_read(struct row_run run, struct run_scan *scan)
{
    const u8 *at = scan->in_at;
    scan->in_at += row_step(run.job, TILE_IN);
    return input_at(run.shared, at);
}

/* Goes on over so many rows, a constant. All are read first, since the compiler cannot know that writing one
 * spares the next. */
INLINE void rows_scan(struct row_run run, struct run_scan *scan, u32 count, u32 heads, bool may_clamp)
{
    element_t elements[BATCH];
    UNROLL
    for (u32 i = 0; i < count; i++)
        elements[i] = scan_read(run, scan);
    UNROLL
    for (u32 i = 0; i < count; i++) {
        bool is_head = heads & 1U << i;
        scan_write(run, scan, scan_step(run, scan, elements[i], is_head, may_clamp), is_head,
                   heads & 2U << i);
    }
}

INLINE void batches_scan(struct row_run run, struct run_scan *scan, bool is_exclusive, bool may_clamp)
{
    scan->is_exclusive = is_exclusive;
    UNROLL_BY(1)
    while (scan->row + BATCH <= run.end_row)
        rows_scan(run, scan, BATCH, heads_from(run, scan->row), may_clamp);
}

/* The thread that owns the last element of a line or segment writes the total, and so gives it that element's
 * bits. `may_clamp` is as in cursor_step. */
INLINE void run_finish(struct row_run run, struct piece piece, bool has_head, bool may_clamp)
{
    if (is_empty(run))
        return;
    struct run_scan scan;
    scan.numbering = run_numbering(run);
    scan.row = run.first_row;
    scan.is_exclusive = run.job->exclusive;
    scan.in_at = run_at(run, TILE_IN, run.first_row);
    scan.out_at = run_at(run, TILE_OUT, run.first_row);
    scan.totals = totals_of(run);
    scan.before = part_store(piece.prefix.value);
    scan.at_head = part_store(HAS_STARTS ? piece.prefix.value : start_at(run, 0).value);
    (void)has_head;
#if IS_MONOTONIC
    scan.cursor = cursor_start(piece, has_head);
#elif PARTIAL_POSITION
    scan.leader = leader_of(piece.prefix.value, index_at(scan.numbering, scan.row));
#else
    scan.cursor.result = piece.prefix.value;
    if (!IS_CUT) { /* or it begins with a head, unless it has a prefix */
        scan.cursor.result = extend(piece.prefix, scan_item(run, &scan, scan_read(run, &scan), false));
        scan_write(run, &scan, part_store(scan.cursor.result), false, false);
    }
#endif
    /* Narrow results leave no time to ask at each row whether the scan is exclusive. */
    if (OUT_SIZE <= sizeof(u16) && !may_clamp && !scan.is_exclusive)
        batches_scan(run, &scan, false, false);
    else
        batches_scan(run, &scan, scan.is_exclusive, may_clamp);
    UNROLL_BY(1)
    for (u32 heads = heads_from(run, scan.row); BATCH > 1 && scan.row < run.end_row; heads >>= 1)
        rows_scan(run, &scan, 1, heads, may_clamp);
    if (!IS_CUT && has_total(run))
        sink_total(run, scan.totals, 0, scan.before);
}
