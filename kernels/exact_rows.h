/* A thread's two passes over its run in the columns kernel, for an exact sum or mean. */
typedef struct {
    struct row_run run;
    u64 heads; /* a bit for each row, and for the one after */
    u8 *in_at, *out_at;
    out_t before; /* the result above the next, for an exclusive scan */
    out_t start;  /* likewise at a head, unless the kernel HAS_STARTS */
} terms_t;

enum { TERM_BATCH = 4 };

INLINE u32 row_count(struct row_run run)
{
    return run.end_row - run.first_row;
}

INLINE u64 own_heads(const terms_t *terms)
{
    return IS_CUT ? terms->heads & ~(~0ULL << row_count(terms->run)) : 0;
}

INLINE void terms_read(const terms_t *terms, u32 first, in_t *elements)
{
    struct row_run run = terms->run;
    UNROLL
    for (u32 i = 0; i < TERM_BATCH; i++)
        elements[i] = input_at(run.shared, terms->in_at + (i32)LEAST(first + i, row_count(run) - 1) *
                                                              row_step(run.job, TILE_IN));
}

INLINE u32 terms_heads(const terms_t *terms, u32 first)
{
    return IS_CUT ? (u32)(own_heads(terms) >> first) : 0;
}

INLINE u64 terms_segment(const terms_t *terms, u32 head)
{
    return HAS_STARTS ? total_number(terms->run, segment_at(terms->run, terms->run.first_row + head)) : 0;
}

/* A bit for each of the batch's rows that has a total due. */
INLINE u32 terms_ends(const terms_t *terms, u32 first)
{
    if (!HAS_TOTALS || !(IS_CUT || has_total(terms->run)))
        return 0;
    u32 ends = IS_CUT ? (u32)(terms->heads >> first >> 1)
                      : 1U << LEAST(row_count(terms->run) - 1 - first, (u32)TERM_BATCH);
    return ends % (1U << TERM_BATCH);
}

INLINE bool terms_are_due(const terms_t *terms, u32 first)
{
    return WRITES_SCAN || terms_ends(terms, first);
}

INLINE void terms_write(terms_t *terms, u32 first, const out_t *results)
{
    struct row_run run = terms->run;
    for (u32 ends = terms_ends(terms, first); ends; ends &= ends - 1) {
        out_t total = results[0];
        UNROLL
        for (u32 i = 1; i < TERM_BATCH; i++)
            total = simt_lowest_bit(ends) == i ? results[i] : total;
        sink_total(run, totals_of(run), segment_at(run, run.first_row + first + simt_lowest_bit(ends)),
                   total);
    }
    UNROLL
    for (u32 i = 0; i < TERM_BATCH; i++) {
        if (!WRITES_SCAN || first + i >= row_count(run))
            break;
        if (run.job->exclusive && terms_heads(terms, first) >> i & 1)
            terms->before = HAS_STARTS ? store(init_value(&run.job->init, terms_segment(terms, first + i)))
                                       : terms->start;
        write_result(terms->out_at + (i32)(first + i) * row_step(run.job, TILE_OUT),
                     run.job->exclusive ? terms->before : results[i]);
        terms->before = results[i];
    }
}

#include "exact_fold.h"
#include "exact_scan.h"

INLINE terms_t terms_of(struct row_run run)
{
    u64 heads =
        (u64)heads_from(run, LEAST(run.first_row + 32, run.end_row)) << 32 | heads_from(run, run.first_row);
    out_t zero = CONVERT(u8, OUT, 0);
    terms_t terms = {run,
                     heads & ((2ULL << row_count(run) % 64) - 1),
                     run_at(run, TILE_IN, run.first_row),
                     run_at(run, TILE_OUT, run.first_row),
                     zero,
                     zero};
    return terms;
}

INLINE part_t run_fold(struct row_run run)
{
    terms_t terms = terms_of(run);
    return terms_fold(&terms, &run.job->init, row_count(run), own_heads(&terms));
}

INLINE void run_finish(struct row_run run, struct piece piece, bool has_head, bool may_clamp)
{
    (void)has_head, (void)may_clamp;
    if (is_empty(run) || !(WRITES_SCAN || has_total(run)))
        return;
    terms_t terms = terms_of(run);
    if (WRITES_SCAN && run.job->exclusive) {
        terms.before = part_store(piece.prefix.value);
        if (IS_CUT && !HAS_STARTS)
            terms.start = part_store(start_from(&run.job->init, 0).value);
    }
    terms_scan(&terms, &run.job->init, row_count(run), own_heads(&terms), piece.prefix);
}
