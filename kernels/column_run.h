/* A run: the rows of one line that one thread of the columns kernel folds, or scans. */
#ifndef SCAND_KERNELS_COLUMN_RUN_H
#define SCAND_KERNELS_COLUMN_RUN_H

#include "column_tile.h"
#include "marks.h"
#include "monotonic.h"
#include "partial.h"
#include "warp.h"

struct row_run {
    u32 line, number; /* within the tile, and within that line */
    u32 first_row, end_row;
    u32 place; /* of the line's first row in the tile */
    u64 heads; /* a scan's. Bit i: whether a segment starts at its row i, or the line ends before that */
    u64 marks, totals; /* the line's addresses */
    u64 first_total;   /* the number of the line's */
};

INLINE bool is_empty(struct row_run run)
{
    return run.first_row >= run.end_row;
}

/* ---- Segments ---- */

INLINE mark_t mark_at(const struct columns_job *job, struct row_run run, u64 row)
{
    return *(const mark_t *)simt_global(run.marks + row * (u64)job->marks.pitch);
}

INLINE bool share_marks(const struct columns_job *job)
{
    return !WRITES_SCAN || job->has_shared_marks;
}

/* Every thread calls it, and a block barrier must follow. */
INLINE void note_shared_heads(const struct columns_job *job, struct columns_shared *shared,
                              struct column_tile tile)
{
    u64 marks = array_address(&job->marks.lines, tile.first_line), pitch = (u64)job->marks.pitch;
    UNROLL_BY(1)
    for (u32 first = warp_index() * WARP_SIZE; first <= tile.rows; first += THREADS) {
        u64 row = tile.first_row + LEAST(first + lane_index(), tile.rows);
        bool is_head = row == 0 || row == job->line_length ||
                       are_parted(job->earlier_mask, job->later_mask,
                                  *(const mark_t *)simt_global(marks + (row - 1) * pitch),
                                  *(const mark_t *)simt_global(marks + row * pitch));
        u32 heads = simt_ballot(ALL_LANES, is_head);
        if (lane_index() == 0)
            shared->heads[first / WARP_SIZE] = heads;
    }
}

/* Those of 32 rows, from that one on. */
INLINE u32 shared_heads(const struct columns_shared *shared, u32 row)
{
    return simt_funnel(shared->heads[row / 32], shared->heads[row / 32 + 1], row);
}

/* A line's own come straight from global memory, where neighbouring lanes' marks are neighbours. */
INLINE u64 find_heads(const struct columns_job *job, struct row_run run, u64 first)
{
    enum { FLIGHT = sizeof(mark_t) <= 4 ? 16 : 8 };
    u32 rows = run.end_row - run.first_row, count = rows + (first + rows < job->line_length), done = 0;
    u64 heads = (first == 0) | (u64)(count == rows) << rows;
    mark_t earlier = mark_at(job, run, first - (first > 0));
    UNROLL_BY(1)
    for (; done < count; done += FLIGHT) {
        mark_t marks[FLIGHT];
        u64 address = run.marks + (first + done) * (u64)job->marks.pitch;
        u32 found = 0;
        UNROLL
        for (u32 i = 0; i < FLIGHT; i++, address += (u64)job->marks.pitch)
            marks[i] = done + i < count ? *(const mark_t *)simt_global(address) : earlier;
        UNROLL
        for (u32 i = 0; i < FLIGHT; earlier = marks[i++])
            found |= are_parted(job->earlier_mask, job->later_mask, earlier, marks[i]) ? 1U << i : 0;
        heads |= (u64)found << done;
    }
    return heads;
}

INLINE bool has_head(struct row_run run)
{
    return IS_CUT && SCANS_RUNS && run.heads & ~(~0ULL << (run.end_row - run.first_row));
}

/* Whether a total is due at one of its rows. */
INLINE bool has_total(const struct columns_job *job, struct column_tile tile, struct row_run run)
{
    return job->totals.lines.address &&
           (IS_CUT ? run.heads > 1 : tile.first_row + run.end_row == job->line_length);
}

/* Within its line. Only marks that are numbered can tell. */
INLINE u64 segment_at(const struct columns_job *job, struct column_tile tile, struct row_run run, u32 row)
{
    u64 segment = 0;
    if (IS_CUT) {
        mark_t mark = mark_at(job, run, tile.first_row + row);
        memcpy(&segment, &mark, LEAST(sizeof mark, sizeof segment));
    }
    return segment;
}

INLINE maybe start_at(const struct columns_job *job, struct column_tile tile, struct row_run run, u32 row)
{
    return start_from(&job->init,
                      HAS_STARTS ? run.first_total + segment_at(job, tile, run, row) * job->width : 0);
}

/* What a line's first run goes on from. A cut one begins with a head. */
INLINE maybe line_start(const struct columns_job *job, struct column_tile tile, struct row_run run)
{
    return IS_CUT || run.line >= tile.lines ? nothing() : start_at(job, tile, run, 0);
}

INLINE void sink_total(const struct columns_job *job, struct column_tile tile, struct row_run run, u32 row,
                       out_t total)
{
    u64 segment = segment_at(job, tile, run, row);
    u64 address = IS_CUT ? run.totals + segment * (u64)job->totals.pitch
                         : array_address(&job->totals.lines, run.first_total);
    total_store(OUTPUT_FIELDS(job), simt_global(address), run.first_total + segment * job->width, total);
}

INLINE struct row_run run_of(const struct columns_job *job, struct column_tile tile, u32 line, u32 number)
{
    u32 first_row = number * job->run_rows;
    u32 end_row = line < tile.lines ? LEAST(first_row + job->run_rows, tile.rows) : 0;
    struct row_run run = {
        line, number, first_row, end_row, line_place(job, tile, line), 0, 0, 0, tile.first_line + line};
    if (IS_CUT && !is_empty(run)) {
        run.marks = array_address(&job->marks.lines, run.first_total);
        run.totals = array_address(&job->totals.lines, run.first_total);
        if (!share_marks(job))
            run.heads = find_heads(job, run, tile.first_row + first_row);
        run.first_total += run.first_total / job->width * (job->per_line - 1) * job->width;
    }
    return run;
}

/* For a scan, once the shared heads are there. */
INLINE struct row_run with_heads(const struct columns_job *job, const struct columns_shared *shared,
                                 struct row_run run)
{
    if (!IS_CUT || is_empty(run))
        return run;
    if (share_marks(job))
        run.heads = (u64)shared_heads(shared, run.first_row + 32) << 32 | shared_heads(shared, run.first_row);
    run.heads &= (2ULL << (run.end_row - run.first_row) % 64) - 1;
    return run;
}

INLINE u32 row_place(const struct columns_job *job, struct row_run run, u32 row)
{
    return run.place + row * (u32)job->layout.row_step;
}

/* ---- Scanning ---- */

/* All but the first also write the totals of segments. */
enum pass { ONLY_FOLD, SCAN, SCAN_AND_CLAMP };

#if IS_EXACT
#include "exact_rows.h"
#else
INLINE part_t run_item(const struct columns_job *job, const struct columns_shared *shared,
                       struct column_tile tile, struct row_run run, u32 row, bool is_head)
{
    u64 index = INDEX_IS_POSITION ? position_by_index(INPUT_FIELDS(job), 0, tile.first_row + row)
                                  : job->first_index + (tile.first_row + row) * (u64)job->index_step;
    part_t part = part_of(load(input_at(shared, row_place(job, run, row)), index));
#if IS_CUT
    if (HAS_INIT && is_head)
        part.acc = combine(start_at(job, tile, run, row).value.acc, part.acc);
    part.has_head = is_head;
#if POSITIONS
    part.origin = job->rebases_positions ? index : 0;
#endif
#else
    (void)is_head;
#endif
    return part;
}

enum { BATCH = sizeof(part_t) <= 16 ? 6 : 1 };

/* `heads` has this row's bit lowest. */
INLINE void row_write(const struct columns_job *job, struct columns_shared *shared, struct column_tile tile,
                      struct row_run run, u32 row, u32 heads, part_t before, part_t result)
{
    if (IS_CUT && heads & 2 && job->totals.lines.address)
        sink_total(job, tile, run, row, part_store(result));
    if (!WRITES_SCAN)
        return;
    if (job->exclusive)
        result = IS_CUT && heads & 1 ? start_at(job, tile, run, row).value : before;
    simt_keep_order(); /* this may overwrite input of another type, which compilers assume cannot happen */
    ((out_t *)outputs_of(shared))[row_place(job, run, row)] = part_store(result);
}

/* Goes on over up to a batch of rows. All are read first, since the compiler cannot know that writing one
 * spares the next. */
INLINE void rows_scan(const struct columns_job *job, struct columns_shared *shared, struct column_tile tile,
                      struct row_run run, u32 first_row, u32 count, u32 heads, struct cursor *cursor,
                      enum pass pass)
{
    part_t items[BATCH];
    UNROLL
    for (u32 i = 0; i < count; i++)
        items[i] = run_item(job, shared, tile, run, first_row + i, heads >> i & 1);
    UNROLL
    for (u32 i = 0; i < count; i++) {
        part_t before = cursor->result;
        cursor_step(cursor, items[i], pass == SCAN_AND_CLAMP);
        if (pass != ONLY_FOLD)
            row_write(job, shared, tile, run, first_row + i, heads >> i, before, cursor->result);
    }
}

INLINE u32 heads_from(struct row_run run, u32 row)
{
    return IS_CUT && SCANS_RUNS ? (u32)(run.heads >> (row - run.first_row)) : 0;
}

/* Scans a run that is not empty, and returns its last result. */
INLINE part_t run_scan(const struct columns_job *job, struct columns_shared *shared, struct column_tile tile,
                       struct row_run run, struct piece piece, enum pass pass)
{
    u32 row = run.first_row;
#if IS_MONOTONIC
    struct cursor cursor = cursor_start(piece, has_head(run));
#else
    struct cursor cursor = {
        extend(piece.prefix, run_item(job, shared, tile, run, row, heads_from(run, row) & 1))};
    if (pass != ONLY_FOLD)
        row_write(job, shared, tile, run, row, heads_from(run, row), piece.prefix.value, cursor.result);
    row++;
#endif
    UNROLL_BY(1)
    for (; row + BATCH <= run.end_row; row += BATCH)
        rows_scan(job, shared, tile, run, row, BATCH, heads_from(run, row), &cursor, pass);
    UNROLL_BY(1)
    for (; row < run.end_row; row++)
        rows_scan(job, shared, tile, run, row, 1, heads_from(run, row), &cursor, pass);
#if IS_CUT && IS_MONOTONIC
    cursor.result.has_head = has_head(run);
#endif
    return cursor.result;
}

#define run_fold(...) run_scan(__VA_ARGS__, lone_piece(nothing()), ONLY_FOLD)

/* The thread that owns the last element of a line or segment writes the total, and so gives it that element's
 * bits. */
INLINE void run_finish(const struct columns_job *job, struct columns_shared *shared, struct column_tile tile,
                       struct row_run run, struct piece piece, enum pass pass)
{
    if (is_empty(run) || !(WRITES_SCAN || has_total(job, tile, run)))
        return;
    part_t total = run_scan(job, shared, tile, run, piece, pass);
    bool ends_whole_line = !IS_CUT && has_total(job, tile, run);
    if (ends_whole_line)
        sink_total(job, tile, run, 0, part_store(total));
}
#endif

/* One that has no next piece to agree with. */
INLINE struct piece lone_piece(maybe prefix)
{
    struct piece piece;
    memset(&piece, 0, sizeof piece);
    piece.prefix = prefix;
    return piece;
}

/* ---- Reducing ---- */

/* The fold of rows `first` to `end` - 1, which are of one segment. */
INLINE part_t rows_fold(const struct columns_job *job, struct columns_shared *shared, struct column_tile tile,
                        struct row_run run, u32 first, u32 end)
{
#if HAS_PARTIALS
    struct numbering numbering = {job->first_index + tile.first_row * (u64)job->index_step, job->index_step};
    partial_t fold = partial_of(input_at(shared, row_place(job, run, first)), first, numbering);
    UNROLL_BY(8)
    for (u32 row = first + 1; row < end; row++)
        fold = partial_combine(fold, partial_of(input_at(shared, row_place(job, run, row)), row, numbering),
                               numbering);
    return part_of(partial_lift(fold, end - first, numbering));
#else
    run.first_row = first;
    run.end_row = end;
    run.heads = 0;
    return run_fold(job, shared, tile, run);
#endif
}

/* The first row after that one that has a head, if it is no later than `last`; otherwise a later one. */
INLINE u32 next_head(const struct columns_job *job, const struct columns_shared *shared,
                     struct column_tile tile, u32 row, u32 last)
{
    if (!IS_CUT)
        return tile.first_row + last == job->line_length ? last : last + 1;
    for (row++; row <= last; row += 32)
        if (shared_heads(shared, row))
            return row + simt_lowest_bit(shared_heads(shared, row));
    return row;
}

/* What a reduce's one pass over a run leaves. */
struct reduced_run {
    part_t own;
    part_t lead;  /* the first piece, if it ends a segment or a line that began before the run */
    u32 lead_end; /* the row after that; 0 if there is none */
};

/* Writes the totals of the segments that lie within the run. */
INLINE struct reduced_run run_reduce(const struct columns_job *job, struct columns_shared *shared,
                                     struct column_tile tile, struct row_run run)
{
    struct reduced_run reduced = {nothing().value, nothing().value, 0};
    UNROLL_BY(1)
    for (u32 row = run.first_row, head; row < run.end_row; row = head) {
        head = next_head(job, shared, tile, row, run.end_row);
        part_t piece =
            rows_fold(job, shared, tile, run, row, IS_CUT ? LEAST(head, run.end_row) : run.end_row);
#if IS_CUT
        piece.has_head = row > run.first_row || shared_heads(shared, row) & 1;
        if (HAS_INIT && piece.has_head)
            piece.acc = combine(start_at(job, tile, run, row).value.acc, piece.acc);
#if POSITIONS
        piece.origin = job->rebases_positions ? job->first_index + tile.first_row + row : 0;
#endif
#endif
        reduced.own = piece;
        if (head <= run.end_row && part_has_head(piece)) {
            sink_total(job, tile, run, row, part_store(piece));
        } else if (head <= run.end_row) {
            reduced.lead = piece;
            reduced.lead_end = head;
        }
        if (!IS_CUT)
            break;
    }
    return reduced;
}

#endif
