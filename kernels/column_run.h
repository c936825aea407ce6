/* A run: the rows of one line that one thread of the columns kernel folds, or scans. */
#ifndef SCAND_KERNELS_COLUMN_RUN_H
#define SCAND_KERNELS_COLUMN_RUN_H

#include "column_tile.h"
#include "marks.h"
#include "monotonic.h"

struct row_run {
    const struct columns_job *job;
    struct columns_shared *shared;
    u32 line, number; /* within the tile, and within that line */
    u32 first_row, end_row;
    struct tile_line where;
};

INLINE struct row_run run_of(const struct columns_job *job, struct columns_shared *shared, u32 line,
                             u32 number)
{
    const struct column_tile *tile = &shared->tile;
    u32 first_row = number * job->run_rows;
    u32 end_row = line < tile->lines ? LEAST(first_row + job->run_rows, tile->extents[BY_ROW]) : 0;
    struct row_run run = {job, shared, line, number, first_row, end_row, tile_line_numbered(tile, line)};
    return run;
}

INLINE bool is_empty(struct row_run run)
{
    return run.first_row >= run.end_row;
}

/* Where that row's input or output lies in shared memory. */
INLINE u8 *run_at(struct row_run run, enum tile_side side, u32 row)
{
    u32 at = line_at(run.job, &run.shared->tile, side, run.where) + row * (u32)row_step(run.job, side);
    return (side == TILE_IN ? run.shared->bytes : outputs_of(run.shared)) + at;
}

INLINE void write_result(u8 *at, out_t result)
{
    simt_keep_order(); /* this may overwrite input of another type, which compilers assume cannot happen */
    *(out_t *)at = result;
}

/* One that has no next piece to agree with. */
INLINE struct piece lone_piece(maybe prefix)
{
    struct piece piece;
    memset(&piece, 0, sizeof piece);
    piece.prefix = prefix;
    return piece;
}

/* ---- Heads. The row after a line's last has one. ---- */

INLINE bool share_marks(const struct columns_job *job)
{
    return !WRITES_SCAN || job->has_shared_marks;
}

INLINE mark_t mark_at(u64 address)
{
    return *(const mark_t *)simt_global(address);
}

/* Every thread calls it, and a block barrier must follow. */
INLINE void note_shared_heads(const struct columns_job *job, struct columns_shared *shared)
{
    const struct column_tile *tile = &shared->tile;
    u64 pitch = (u64)job->marks.pitch, marks = tile->marks + tile->first_row * pitch;
    /* Of the rows that have a mark on either side. No load is under a test, so several can be in flight. */
    u32 rows = tile->extents[BY_ROW], lowest = tile->first_row == 0,
        highest = rows - (tile->first_row + rows == job->line_length);
    UNROLL_BY(4)
    for (u32 first = warp_index() * WARP_SIZE; first <= rows; first += THREADS) {
        u32 row = first + lane_index(), nearest = GREATEST(LEAST(row, highest), lowest);
        u64 later = marks + nearest * pitch;
        bool is_head = (row != nearest) |
                       are_parted(job->earlier_mask, job->later_mask, mark_at(later - pitch), mark_at(later));
        u32 heads = simt_ballot(ALL_LANES, is_head);
        if (lane_index() == 0)
            shared->heads[first / WARP_SIZE] = heads;
    }
}

/* Of so many rows, a constant, from the one whose mark is there. It goes on to the next. */
INLINE u32 read_heads(const struct columns_job *job, u64 *address, mark_t *earlier, u32 count)
{
    mark_t marks[16];
    u32 heads = 0;
    UNROLL
    for (u32 i = 0; i < count; i++, *address += (u64)job->marks.pitch)
        marks[i] = mark_at(*address);
    UNROLL
    for (u32 i = 0; i < count; *earlier = marks[i++])
        heads |= are_parted(job->earlier_mask, job->later_mask, *earlier, marks[i]) ? 1U << i : 0;
    return heads;
}

/* A line's own come straight from global memory, where neighbouring lanes' marks are neighbours. */
INLINE void note_own_heads(struct row_run run)
{
    enum { FLIGHT = sizeof(mark_t) <= 4 ? 16 : 8, SHORT_FLIGHT = 4 };
    if (!IS_CUT || share_marks(run.job) || is_empty(run))
        return;
    const struct columns_job *job = run.job;
    u64 first = run.shared->tile.first_row + run.first_row, pitch = (u64)job->marks.pitch;
    u64 address =
        line_address(job, &run.shared->tile, &job->marks, run.shared->tile.marks, run.where) + first * pitch;
    u32 rows = run.end_row - run.first_row, count = rows + (first + rows < job->line_length);
    u32 *words = run.shared->heads + simt_thread() * HEAD_WORDS, heads = first == 0, done = 0;
    mark_t earlier = mark_at(first ? address - pitch : address);
    UNROLL_BY(1)
    while (done < count) {
        u32 flight = count - done >= FLIGHT ? FLIGHT : count - done >= SHORT_FLIGHT ? SHORT_FLIGHT : 1;
        heads |= (flight == FLIGHT         ? read_heads(job, &address, &earlier, FLIGHT)
                  : flight == SHORT_FLIGHT ? read_heads(job, &address, &earlier, SHORT_FLIGHT)
                                           : read_heads(job, &address, &earlier, 1))
                 << done % 32;
        done += flight;
        if (done % 32 == 0) {
            words[done / 32 - 1] = heads;
            heads = 0;
        }
    }
    if (done <= rows || done % 32)
        words[done / 32] = heads | (u32)(done == rows) << done % 32;
}

/* A bit for each of 32 rows, from that one on. Those past the row after the run's last mean nothing. */
INLINE u32 heads_from(struct row_run run, u32 row)
{
    if (!IS_CUT)
        return 0;
    u32 bit = share_marks(run.job) ? row : simt_thread() * HEAD_WORDS * 32 + row - run.first_row;
    return simt_funnel(run.shared->heads[bit / 32], run.shared->heads[bit / 32 + 1], bit);
}

/* The first row after that one that has a head. It is past the run's end_row if no segment ends in the run.
 */
INLINE u32 next_head(struct row_run run, u32 row)
{
    if (!IS_CUT) {
        const struct column_tile *tile = &run.shared->tile;
        return tile->is_lowest && run.job->end_row == run.job->line_length ? tile->extents[BY_ROW] : ~0U;
    }
    UNROLL_BY(1)
    for (row++; row <= run.end_row; row += 32) {
        u32 heads = heads_from(run, row);
        if (heads)
            return row + simt_lowest_bit(heads);
    }
    return row;
}

/* The last of the run's rows that has one, or else its first. */
INLINE u32 last_head(struct row_run run)
{
    u32 last = run.first_row;
    if (!IS_CUT)
        return last;
    UNROLL_BY(1)
    for (u32 row = run.first_row; row < run.end_row; row += 32) {
        u32 left = run.end_row - row;
        u32 heads = heads_from(run, row) & (left < 32 ? (1U << left) - 1 : ~0U);
        last = heads ? row + simt_highest_bit(heads) : last;
    }
    return last;
}

/* ---- Totals ---- */

/* Whether one is due at a row of the run. */
INLINE bool has_total(struct row_run run)
{
    return HAS_TOTALS && run.job->totals.lines.address && !is_empty(run) &&
           next_head(run, run.first_row) <= run.end_row;
}

/* Within its line. Only marks that are numbered can tell. */
INLINE u64 segment_at(struct row_run run, u32 row)
{
    u64 segment = 0;
    if (IS_CUT) {
        const struct column_tile *tile = &run.shared->tile;
        mark_t mark = mark_at(tile->marks + (tile->first_row + row) * (u64)run.job->marks.pitch);
        memcpy(&segment, &mark, LEAST(sizeof mark, sizeof segment));
    }
    return segment;
}

/* That of a segment's total, among all the job's. */
INLINE u64 total_number(struct row_run run, u64 segment)
{
    const struct column_tile *tile = &run.shared->tile;
    u64 rows_above = IS_CUT ? (tile->first_slab + run.where.slab) * (run.job->per_line - 1) + segment : 0;
    return line_numbered(run.job, tile, run.where.slab, run.where.column) + rows_above * run.job->width;
}

INLINE maybe start_at(struct row_run run, u32 row)
{
    return start_from(&run.job->init, HAS_STARTS ? total_number(run, segment_at(run, row)) : 0);
}

/* What a line's first run goes on from. A cut one begins with a head. */
INLINE maybe line_start(struct row_run run)
{
    return IS_CUT || run.line >= run.shared->tile.lines ? nothing() : start_at(run, 0);
}

/* Where the line's lie. */
INLINE u64 totals_of(struct row_run run)
{
    return HAS_TOTALS ? line_address(run.job, &run.shared->tile, &run.job->totals, run.shared->tile.totals,
                                     run.where)
                      : 0;
}

INLINE void sink_total(struct row_run run, u64 totals, u64 segment, out_t total)
{
    total_store(OUTPUT_FIELDS(run.job), totals + segment * (u64)run.job->totals.pitch,
                total_number(run, segment), total);
}

#endif
