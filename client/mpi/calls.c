/* What libscand-mpi exports. */
#include "client/mpi/calls.h"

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

static int finish(const struct collective *call, scand_error *err)
{
    if (err && call->group.error.code)
        *err = call->group.error;
    return call->group.error.code;
}

int scand_mpi_run_sized(MPI_Comm comm, scand_client *client, const scand_job *job, size_t job_size,
                        scand_result *result, size_t result_size, scand_error *err)
{
    struct collective call = {.client = client};
    scand_job known = {0};
    if (group_open(&call.group, comm) == 0) {
        job_read(job, job_size, &known, &call.group.error);
        (known.rank > 1 && !call.group.error.code ? lines_run : spread_run)(&call, &known);
    }
    call.result.tag = known.tag;
    call.result.segments = call.group.error.code == 0;
    for (uint32_t d = 0; call.result.segments && d < known.rank; d++)
        call.result.segments *= d == known.axis ? 1 : known.extents[d];
    call.result.error = call.group.error;
    if (result)
        result_store(&call.result, result, result_size);
    return finish(&call, err);
}

static void select_part(struct collective *call, scand_job *job, scand_mpi_kept *kept)
{
    struct group *group = &call->group;
    scand_mpi_kept found = {0};
    uint64_t before = 0;
    if (!group->error.code && job->kind != SCAND_SELECT)
        error_set(&group->error, SCAND_ERR_INVALID, "kind is %u, but must be SCAND_SELECT", job->kind);
    else if (!group->error.code && job->flags)
        error_set(&group->error, SCAND_ERR_INVALID, "flags: a select across ranks takes none");
    if (group_begin(group, job, NULL, &before) < 0)
        return;
    job->first_index += before;
    if (job->extents[0] > 0 || array_is_given(&job->kept_count))
        collective_run(call, job);
    if (group_agree(group) < 0 || group_count_before(group, call->result.segments, &found.offset) < 0)
        return;
    found.count = call->result.segments;
    found.total = found.offset + found.count;
    if (group_broadcast(group, group->size - 1, &found.total, sizeof found.total) == 0 && kept)
        *kept = found;
}

int scand_mpi_select_sized(MPI_Comm comm, scand_client *client, const scand_job *job, size_t job_size,
                           scand_mpi_kept *kept, scand_error *err)
{
    struct collective call = {.client = client};
    scand_job known;
    if (group_open(&call.group, comm) == 0) {
        job_read(job, job_size, &known, &call.group.error);
        select_part(&call, &known, kept);
    }
    return finish(&call, err);
}

int scand_mpi_scan_array(MPI_Comm comm, scand_client *client, const scand_op *op, uint32_t flags,
                         const void *in, uint32_t in_type, void *out, uint32_t out_type, uint64_t count,
                         void *total, scand_error *err)
{
    scand_job job = {.op = op,
                     .flags = flags,
                     .in = scand_array_at(in, in_type),
                     .out = scand_array_at(out, out_type),
                     .extents = {count}};
    if (total)
        job.totals = scand_array_at(total, 0);
    return scand_mpi_run(comm, client, &job, NULL, err);
}

int scand_mpi_reduce_array(MPI_Comm comm, scand_client *client, const scand_op *op, uint32_t flags,
                           const void *in, uint32_t in_type, void *out, uint32_t out_type, uint64_t count,
                           scand_error *err)
{
    scand_job job = {.kind = SCAND_REDUCE,
                     .op = op,
                     .flags = flags,
                     .in = scand_array_at(in, in_type),
                     .out = scand_array_at(out, out_type),
                     .extents = {count}};
    return scand_mpi_run(comm, client, &job, NULL, err);
}
