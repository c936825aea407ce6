/* The one-line calls. The daemon may see their arrays only a chunk at a time, so whatever concerns an array
 * as a whole is checked here, before any output is written. Any thread. */
#include <inttypes.h>

#include "client/buffer.h"
#include "client/client.h"
#include "client/staging.h"
#include "common/error.h"

/* Describes the elements at `data`. The array gets a buffer only if they lie in one of this client's. */
static int locate(const scand_client *client, const char *name, const void *data, uint32_t type,
                  uint64_t count, scand_array *array, scand_error *err)
{
    *array = scand_array_at(data, type);
    if (!data && count > 0)
        return fail(err, SCAND_ERR_INVALID, "%s is NULL", name);
    uint64_t room = array->buffer ? array->buffer->size - array->offset
                                  : min_u64(PTRDIFF_MAX, UINTPTR_MAX - (uintptr_t)data);
    if (count > room / scand_type_size(type))
        return fail(err, SCAND_ERR_INVALID, "%s: %" PRIu64 " elements of %s run past the end of %s", name,
                    count, scand_type_name(type), array->buffer ? "its buffer" : "memory");
    if (array->buffer && array->buffer->client != client)
        *array = (scand_array){.type = type};
    return 0;
}

static int check_overlap(uintptr_t in, uint64_t in_bytes, uintptr_t out, uint64_t out_bytes, scand_error *err)
{
    bool overlap = max_u64(in, out) < min_u64(in + in_bytes, out + out_bytes);
    if (!overlap || (in == out && in_bytes == out_bytes))
        return 0;
    return fail(err, SCAND_ERR_INVALID,
                "out (%" PRIu64 " bytes at %#" PRIxPTR ") overlaps in (%" PRIu64 " bytes at %#" PRIxPTR
                "): it must be exactly the input, or apart from it",
                out_bytes, out, in_bytes, in);
}

static int run(scand_client *client, uint32_t kind, const scand_op *op, const void *in, uint32_t in_type,
               void *out, uint32_t out_type, uint64_t count, scand_error *err)
{
    int status = client_resolve(&client, err);
    if (status < 0)
        return status;

    scand_job job = {.kind = kind, .op = op ? op : SCAND_SUM, .extents = {count}};
    struct job_types types = {.in = in_type, .out = out_type};
    uint64_t out_count = kind == SCAND_REDUCE ? 1 : count;
    if (job_types_resolve(job.op, &types, err) < 0 ||
        locate(client, "in", in, types.in, count, &job.in, err) < 0 ||
        locate(client, "out", out, types.out, out_count, &job.out, err) < 0 ||
        check_overlap((uintptr_t)in, count * scand_type_size(types.in), (uintptr_t)out,
                      out_count * scand_type_size(types.out), err) < 0)
        return SCAND_ERR_INVALID;

    if (job.in.buffer && job.out.buffer)
        return scand_run(client, &job, NULL, err);
    return staging_run(client, &job, in, out, err);
}

int scand_scan_array(scand_client *client, const scand_op *op, const void *in, uint32_t in_type, void *out,
                     uint32_t out_type, uint64_t count, scand_error *err)
{
    return run(client, SCAND_SCAN, op, in, in_type, out, out_type, count, err);
}

int scand_reduce_array(scand_client *client, const scand_op *op, const void *in, uint32_t in_type, void *out,
                       uint32_t out_type, uint64_t count, scand_error *err)
{
    return run(client, SCAND_REDUCE, op, in, in_type, out, out_type, count, err);
}
