/* A thread's two passes over its run in the columns kernel, for an exact sum or mean. It is a part of
 * column_run.h. */
typedef struct {
    const struct columns_job *job;
    struct columns_shared *shared;
    struct column_tile tile;
    struct row_run run;
    out_t before; /* the result above the next, for an exclusive scan */
    out_t start;  /* likewise at a head, unless the kernel HAS_STARTS */
} terms_t;

enum { TERM_BATCH = 4 };

INLINE u32 row_count(struct row_run run)
{
    return run.end_row - run.first_row;
}

INLINE u64 run_heads(struct row_run run)
{
    return IS_CUT ? run.heads & ~(~0ULL << row_count(run)) : 0;
}

INLINE u32 term_place(const terms_t *terms, u32 term)
{
    return row_place(terms->job, terms->run, terms->run.first_row + term);
}

INLINE void terms_read(const terms_t *terms, u32 first, in_t *elements)
{
    UNROLL
    for (u32 i = 0; i < TERM_BATCH; i++)
        elements[i] = input_at(terms->shared, term_place(terms, LEAST(first + i, row_count(terms->run) - 1)));
}

INLINE u32 terms_heads(const terms_t *terms, u32 first)
{
    return IS_CUT ? (u32)(run_heads(terms->run) >> first) : 0;
}

INLINE u64 terms_segment(const terms_t *terms, u32 head)
{
    if (!HAS_STARTS)
        return 0;
    u64 segment = segment_at(terms->job, terms->tile, terms->run, terms->run.first_row + head);
    return terms->run.first_total + segment * terms->job->width;
}

/* A bit for each of the batch's rows that has a total due. */
INLINE u32 terms_ends(const terms_t *terms, u32 first)
{
    if (!has_total(terms->job, terms->tile, terms->run))
        return 0;
    u32 ends = IS_CUT ? (u32)(terms->run.heads >> first >> 1)
                      : 1U << LEAST(row_count(terms->run) - 1 - first, (u32)TERM_BATCH);
    return ends % (1U << TERM_BATCH);
}

INLINE bool terms_are_due(const terms_t *terms, u32 first)
{
    return WRITES_SCAN || terms_ends(terms, first);
}

INLINE void terms_write(terms_t *terms, u32 first, const out_t *results)
{
    const struct columns_job *job = terms->job;
    for (u32 ends = terms_ends(terms, first); ends; ends &= ends - 1) {
        out_t total = results[0];
        UNROLL
        for (u32 i = 1; i < TERM_BATCH; i++)
            total = simt_lowest_bit(ends) == i ? results[i] : total;
        sink_total(job, terms->tile, terms->run, terms->run.first_row + first + simt_lowest_bit(ends), total);
    }
    simt_keep_order(); /* as in row_write */
    UNROLL
    for (u32 i = 0; i < TERM_BATCH; i++) {
        if (!WRITES_SCAN || first + i >= row_count(terms->run))
            break;
        if (terms_heads(terms, first) >> i & 1 && job->exclusive)
            terms->before =
                HAS_STARTS ? store(init_value(&job->init, terms_segment(terms, first + i))) : terms->start;
        ((out_t *)outputs_of(terms->shared))[term_place(terms, first + i)] =
            job->exclusive ? terms->before : results[i];
        terms->before = results[i];
    }
}

#include "exact_fold.h"
#include "exact_scan.h"

INLINE terms_t terms_of(const struct columns_job *job, struct columns_shared *shared, struct column_tile tile,
                        struct row_run run)
{
    out_t zero = CONVERT(u8, OUT, 0);
    terms_t terms = {job, shared, tile, run, zero, zero};
    return terms;
}

INLINE part_t run_fold(const struct columns_job *job, struct columns_shared *shared, struct column_tile tile,
                       struct row_run run)
{
    terms_t terms = terms_of(job, shared, tile, run);
    return terms_fold(&terms, &job->init, row_count(run), run_heads(run));
}

INLINE void run_finish(const struct columns_job *job, struct columns_shared *shared, struct column_tile tile,
                       struct row_run run, struct piece piece, enum pass pass)
{
    (void)pass;
    if (is_empty(run) || !(WRITES_SCAN || has_total(job, tile, run)))
        return;
    terms_t terms = terms_of(job, shared, tile, run);
    if (WRITES_SCAN && job->exclusive) {
        terms.before = part_store(piece.prefix.value);
        if (IS_CUT && !HAS_STARTS)
            terms.start = part_store(start_from(&job->init, 0).value);
    }
    terms_scan(&terms, &job->init, row_count(run), run_heads(run), piece.prefix);
}
