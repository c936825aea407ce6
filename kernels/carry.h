/* Carries: how a whole line's fold goes on from one job to the next. */
#ifndef SCAND_KERNELS_CARRY_H
#define SCAND_KERNELS_CARRY_H

#include "lookback.h"

/* Init, and then the carries. */
INLINE maybe carries_fold(const struct line_job *job)
{
    const struct carry *carries = (const struct carry *)simt_global(job->carries);
    maybe start = start_from(&job->init, 0);
    UNROLL_BY(1)
    for (u32 i = 0; i < job->carry_count; i++)
        if (carries[i].has_value)
            start = just(extend(start, part_of(acc_of_words(carries[i].words))));
    return start;
}

/* What comes before a launch's first element. A tile is told as much of it as it needs. */
struct origin {
    maybe start;  /* init and carries */
    maybe groups; /* of the earlier slices */
};

#if IS_MONOTONIC && !IS_CUT
/* What a carry holds between a job that suspends and one that resumes. */
struct suspended_sum {
    acc_t start, groups;
};

/* Every result needs the start. Carries may be many, or about to be overwritten, so only tile 0 reads them.
 * One whole warp must call it. */
INLINE struct origin origin_of(const struct line_job *job, u32 tile)
{
    struct origin origin = {nothing(), nothing()};
    if (job->resumes) {
        struct suspended_sum sum;
        memcpy(&sum, ((const struct carry *)simt_global(job->carries))->words, sizeof sum);
        origin.start = just(sum.start);
        origin.groups = just(sum.groups);
    } else if (tile == 0 || job->carry_count == 0) {
        origin.start = carries_fold(job);
        if (job->carry_count > 0 && lane_index() == 0)
            state_publish(&job->states, START_SLOT, STATE_TOTAL,
                          origin.start.has_value ? origin.start.value : neutral());
    } else {
        origin.start = just(state_await(&job->states, START_SLOT));
    }
    return origin;
}
#else
INLINE struct origin origin_of(const struct line_job *job, u32 tile)
{
    struct origin origin = {!IS_CUT && tile == 0 ? carries_fold(job) : nothing(), nothing()};
    if (tile < GROUP_TILES && job->prefix_in)
        origin.groups = just(*(const part_t *)simt_global(job->prefix_in));
    return origin;
}
#endif

INLINE void carry_write(u64 address, bool has_value, const void *value, u32 size)
{
    struct carry carry = {has_value, {0}};
    if (has_value)
        memcpy(carry.words, value, size);
    *(struct carry *)simt_global(address) = carry;
}

#endif
