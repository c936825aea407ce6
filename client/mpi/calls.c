#include "client/mpi/calls.h"

#include <inttypes.h>

#include "common/error.h"
#include "common/job/job.h"

void collective_run(struct collective *call, const scand_job *job)
{
    scand_result result = {0};
    if (call->group.error.code)
        return;
    scand_run(call->client, job, &result, &call->group.error);
    call->result.engine_ns += result.engine_ns;
    call->result.segments = result.segments;
    if (job->kind != SCAND_COPY && job->extents[0] > 0 && job->extents[job->axis] > 0)
        call->result.engine = result.engine;
}

int collective_check_length(struct collective *call, const scand_job *job, uint64_t length)
{
    uint32_t type = job->out.type;
    if (!call->guards_positions || (job->op != SCAND_ARGMIN && job->op != SCAND_ARGMAX) || type < SCAND_I8 ||
        type > SCAND_U64 || length <= UINT64_MAX >> (64 - 8 * scand_type_size(type) + (type <= SCAND_I64)))
        return 0;
    return fail(&call->group.error, SCAND_ERR_INVALID,
                "positions need an integer type that holds %" PRIu64 ", not %s", length,
                scand_type_name(type));
}

void fold_run(struct collective *call, const scand_job *job)
{
    (job->rank > 1 && !call->group.error.code ? lines_run : spread_run)(call, job);
    call->result.segments = call->group.error.code == 0;
    for (uint32_t d = 0; call->result.segments && d < job->rank; d++)
        call->result.segments *= d == job->axis ? 1 : job->extents[d];
}

void select_run(struct collective *call, const scand_job *job)
{
    struct group *group = &call->group;
    uint64_t before = 0;
    if (!group->error.code && job->kind != SCAND_SELECT)
        error_set(&group->error, SCAND_ERR_INVALID, "kind is %u, but must be SCAND_SELECT", job->kind);
    else if (!group->error.code && job->flags)
        error_set(&group->error, SCAND_ERR_INVALID, "flags: a select across ranks takes none");
    if (group_begin(group, job, NULL, &before) < 0)
        return;
    scand_job part = *job;
    part.first_index += before;
    if (part.extents[0] > 0 || array_is_given(&part.kept_count))
        collective_run(call, &part);
    call->kept = call->result.segments;
    if (group_agree(group) < 0 || group_count_before(group, call->kept, &call->kept_before) < 0)
        return;
    call->kept_by_all = call->kept_before + call->kept;
    group_broadcast(group, group->size - 1, &call->kept_by_all, sizeof call->kept_by_all);
}

int scand_collective_call(struct collective *call, const scand_job *job, size_t job_size)
{
    scand_job known = {0};
    call->guards_positions = true;
    if (!call->group.error.code)
        job_read(job, job_size, &known, &call->group.error);
    (known.kind == SCAND_SELECT ? select_run : fold_run)(call, &known);
    return call->group.error.code;
}
