/* The one-line calls: each is one job on packed vectors, for scand_run. Any thread. */
#include "common/error.h"
#include "common/util.h"

static int run_on_vector(scand_client *client, uint32_t kind, const scand_op *op, scand_array in,
                         scand_array out, uint64_t count, scand_error *err)
{
    scand_job job = {.kind = kind, .op = op, .in = in, .out = out, .extents = {count}};
    return scand_run(client, &job, NULL, err);
}

int scand_scan_array(scand_client *client, const scand_op *op, const void *in, uint32_t in_type, void *out,
                     uint32_t out_type, uint64_t count, scand_error *err)
{
    return run_on_vector(client, SCAND_SCAN, op, scand_array_at(in, in_type), scand_array_at(out, out_type),
                         count, err);
}

int scand_reduce_array(scand_client *client, const scand_op *op, const void *in, uint32_t in_type, void *out,
                       uint32_t out_type, uint64_t count, scand_error *err)
{
    return run_on_vector(client, SCAND_REDUCE, op, scand_array_at(in, in_type), scand_array_at(out, out_type),
                         count, err);
}

/* A copy, a select or a repeat of records. */
static int move_records(scand_client *client, scand_job *job, const void *in, void *out, size_t size,
                        scand_result *result, scand_error *err)
{
    if (size == 0) /* which a job would take for elements that have a type */
        return fail(err, SCAND_ERR_INVALID, "size is 0, but an element has at least one byte");
    job->in = scand_array_at(in, 0);
    job->out = scand_array_at(out, 0);
    job->record_size = size;
    return scand_run(client, job, result, err);
}

int64_t scand_compress_array(scand_client *client, const void *in, uint64_t in_count, const void *mask,
                             uint32_t mask_type, void *out, uint64_t out_count, size_t size, scand_error *err)
{
    scand_job job = {.kind = SCAND_SELECT,
                     .extents = {in_count},
                     .mask = scand_array_at(mask, mask_type),
                     .room = min_u64(in_count, out_count)};
    scand_result result = {0};
    int status = move_records(client, &job, in, out, size, &result, err);
    return status < 0 ? status : (int64_t)result.segments;
}

int scand_gather_array(scand_client *client, const void *in, uint64_t in_count, const void *index,
                       uint32_t index_type, void *out, uint64_t out_count, size_t size, scand_error *err)
{
    scand_job job = {.kind = SCAND_COPY,
                     .extents = {out_count},
                     .in_index = scand_array_at(index, index_type),
                     .in_length = in_count};
    return move_records(client, &job, in, out, size, NULL, err);
}

int scand_scatter_array(scand_client *client, const void *in, uint64_t in_count, const void *index,
                        uint32_t index_type, void *out, uint64_t out_count, size_t size, scand_error *err)
{
    scand_job job = {.kind = SCAND_COPY,
                     .extents = {in_count},
                     .out_index = scand_array_at(index, index_type),
                     .out_length = out_count};
    return move_records(client, &job, in, out, size, NULL, err);
}

int scand_repeat_array(scand_client *client, const void *in, uint64_t in_count, const void *offsets,
                       uint32_t offsets_type, void *out, uint64_t out_count, size_t size, scand_error *err)
{
    scand_job job = {.kind = SCAND_REPEAT,
                     .extents = {out_count},
                     .offsets = scand_array_at(offsets, offsets_type),
                     .segment_count = in_count};
    return move_records(client, &job, in, out, size, NULL, err);
}

static int run_by_groups(scand_client *client, scand_job *job, const void *groups, uint32_t groups_type,
                         uint64_t count, uint64_t group_count, scand_error *err)
{
    job->groups = scand_array_at(groups, groups_type);
    job->extents[0] = count;
    job->segment_count = group_count;
    return scand_run(client, job, NULL, err);
}

int scand_scan_by_group_array(scand_client *client, const scand_op *op, const void *in, uint32_t in_type,
                              const void *groups, uint32_t groups_type, uint64_t count, void *out,
                              uint32_t out_type, uint64_t group_count, scand_error *err)
{
    scand_job job = {.op = op, .in = scand_array_at(in, in_type), .out = scand_array_at(out, out_type)};
    return run_by_groups(client, &job, groups, groups_type, count, group_count, err);
}

int scand_reduce_by_group_array(scand_client *client, const scand_op *op, const void *in, uint32_t in_type,
                                const void *groups, uint32_t groups_type, uint64_t count, void *out,
                                uint32_t out_type, uint64_t group_count, scand_error *err)
{
    scand_job job = {.kind = SCAND_REDUCE, .op = op, .out = scand_array_at(out, out_type)};
    if (in || in_type || op != SCAND_COUNT)
        job.in = scand_array_at(in, in_type);
    return run_by_groups(client, &job, groups, groups_type, count, group_count, err);
}

int scand_group_array(scand_client *client, const void *groups, uint32_t groups_type, uint64_t count,
                      void *order, uint32_t order_type, void *offsets, uint32_t offsets_type,
                      uint64_t group_count, scand_error *err)
{
    scand_job job = {.kind = SCAND_GROUP,
                     .order = scand_array_at(order, order_type),
                     .group_offsets = scand_array_at(offsets, offsets_type)};
    return run_by_groups(client, &job, groups, groups_type, count, group_count, err);
}
