/* What the ranks of a call must agree on. */
#include <inttypes.h>
#include <string.h>

#include "client/mpi/group.h"
#include "common/error.h"
#include "common/job/job.h"

enum term {
    TERM_KIND,
    TERM_OP,
    TERM_FLAGS,
    TERM_IN_TYPE,
    TERM_OUT_TYPE,
    TERM_ACC_TYPE,
    TERM_RECORD_SIZE,
    TERM_FIRST_INDEX,
    TERM_HAS_TOTALS,
    TERM_HAS_CARRY_OUT,
    TERM_RANK,
    TERM_AXIS,
    TERM_LIMIT
};

struct terms {
    uint64_t values[TERM_LIMIT];
    uint64_t extents[SCAND_MAX_RANK]; /* with 0 for that along the axis */
    scand_carry start;                /* the fold of `init` and `carries` */
};

static struct terms terms_of(const scand_job *job, const scand_carry *start)
{
    struct terms terms = {.values = {[TERM_KIND] = job->kind,
                                     [TERM_OP] = scand_op_fingerprint(job->op),
                                     [TERM_FLAGS] = job->flags,
                                     [TERM_IN_TYPE] = job->in.type,
                                     [TERM_OUT_TYPE] = job->out.type,
                                     [TERM_ACC_TYPE] = job->acc_type,
                                     [TERM_RECORD_SIZE] = job->record_size,
                                     [TERM_FIRST_INDEX] = job->first_index,
                                     [TERM_HAS_TOTALS] = array_is_given(&job->totals),
                                     [TERM_HAS_CARRY_OUT] = array_is_given(&job->carry_out),
                                     [TERM_RANK] = job->rank ? job->rank : 1,
                                     [TERM_AXIS] = job->axis}};
    for (uint32_t d = 0; d < job->rank; d++)
        terms.extents[d] = d == job->axis ? 0 : job->extents[d];
    if (start)
        terms.start = *start;
    return terms;
}

static const char *type_name(uint64_t type)
{
    return type ? scand_type_name((uint32_t)type) : "the default";
}

static const char *flag_name(uint64_t flag)
{
    return flag == SCAND_EXCLUSIVE  ? "exclusive"
           : flag == SCAND_REVERSE  ? "reverse"
           : flag == SCAND_SKIP_NAN ? "skip_nan"
           : flag == SCAND_EXACT    ? "exact"
                                    : "a flag";
}

static const char *where(bool is_here)
{
    return is_here ? "here, but not on rank 0" : "on rank 0, but not here";
}

/* The bindings show these too, so a field that they have under another name is described. */
static int fail_to_agree(enum term term, uint64_t own, uint64_t other, scand_error *err)
{
    static const char *const names[TERM_LIMIT] = {
        [TERM_IN_TYPE] = "the input's type",
        [TERM_OUT_TYPE] = "the output's type",
        [TERM_ACC_TYPE] = "the accumulator's type",
        [TERM_RECORD_SIZE] = "an element's size",
        [TERM_FIRST_INDEX] = "first_index",
        [TERM_RANK] = "the number of dimensions",
        [TERM_AXIS] = "axis",
    };
    uint64_t lowest_difference = (own ^ other) & -(own ^ other);
    switch (term) {
    case TERM_OP:
        return fail(err, SCAND_ERR_INVALID, "op is another operator here than on rank 0");
    case TERM_KIND:
        return fail(err, SCAND_ERR_INVALID, "this is a %s here, but a %s on rank 0",
                    job_kind_name((uint32_t)own), job_kind_name((uint32_t)other));
    case TERM_FLAGS:
        return fail(err, SCAND_ERR_INVALID, "%s is given %s", flag_name(lowest_difference),
                    where(own & lowest_difference));
    case TERM_IN_TYPE:
    case TERM_OUT_TYPE:
    case TERM_ACC_TYPE:
        return fail(err, SCAND_ERR_INVALID, "%s is %s here, but %s on rank 0", names[term], type_name(own),
                    type_name(other));
    case TERM_HAS_TOTALS:
        return fail(err, SCAND_ERR_INVALID, "totals are asked for %s", where(own));
    case TERM_HAS_CARRY_OUT:
        return fail(err, SCAND_ERR_INVALID, "carry_out is given %s", where(own));
    default:
        return fail(err, SCAND_ERR_INVALID, "%s is %" PRIu64 " here, but %" PRIu64 " on rank 0", names[term],
                    own, other);
    }
}

/* If rank 0 has failed, the others disagree with it; but its error is the one that all return. */
int group_begin(struct group *group, const scand_job *job, const scand_carry *start, uint64_t *before)
{
    struct terms own = group->error.code ? (struct terms){0} : terms_of(job, start), of_rank_0 = own;
    if (group_broadcast(group, 0, &of_rank_0, sizeof of_rank_0) < 0)
        return SCAND_ERR_SYSTEM;
    for (enum term term = 0; term < TERM_LIMIT && !group->error.code; term++)
        if (own.values[term] != of_rank_0.values[term])
            fail_to_agree(term, own.values[term], of_rank_0.values[term], &group->error);
    for (int d = 0; d < SCAND_MAX_RANK && !group->error.code; d++)
        if (own.extents[d] != of_rank_0.extents[d])
            error_set(&group->error, SCAND_ERR_INVALID,
                      "a dimension across the axis has an extent of %" PRIu64 " here, but %" PRIu64
                      " on rank 0",
                      own.extents[d], of_rank_0.extents[d]);
    if (!group->error.code && memcmp(&own.start, &of_rank_0.start, sizeof own.start) != 0)
        error_set(&group->error, SCAND_ERR_INVALID,
                  "init, or what is carried in, differs here from rank 0's");
    return group_count_before(group, job->extents[0], before) < 0 ? SCAND_ERR_SYSTEM : group_agree(group);
}
