/* The one-line calls. The daemon may see their arrays only a chunk at a time, so whatever concerns an array
 * as a whole is checked here, before any output is written. Any thread. */
#include <inttypes.h>

#include "client/buffer.h"
#include "client/client.h"
#include "client/operator.h"
#include "client/staging.h"
#include "common/error.h"
#include "common/job.h"

struct element {
    uint32_t type; /* may be 0 with a user's operator */
    size_t size;
};

static int measure_users(const char *field, const scand_layout *layout, struct element *element,
                         scand_error *err)
{
    element->size = layout->size;
    uint32_t sole_type = layout->field_count == 1 ? layout->fields[0].type : 0;
    return user_type_check(field, element->type, sole_type, layout->size, err);
}

/* Checks the types that the caller gave, and completes both elements. */
static int measure(const scand_op *op, uint32_t acc_type, struct element *in, struct element *out,
                   scand_error *err)
{
    if (op->handle) {
        int status = measure_users("in.type", scand_op_layout(op, SCAND_OP_INPUT), in, err);
        return status < 0 ? status
                          : measure_users("out.type", scand_op_layout(op, SCAND_OP_OUTPUT), out, err);
    }
    struct job_types types = {.in = in->type, .acc = acc_type, .out = out->type};
    int status = job_types_resolve(op, &types, err);
    *in = (struct element){types.in, scand_type_size(types.in)};
    *out = (struct element){types.out, scand_type_size(types.out)};
    return status;
}

/* Describes the elements at `data`. The array gets a buffer only if they lie in one of this client's. */
static int locate(const scand_client *client, const char *name, const void *data, struct element element,
                  uint64_t count, scand_array *array, scand_error *err)
{
    *array = scand_array_at(data, element.type);
    if (!data && count > 0)
        return fail(err, SCAND_ERR_INVALID, "%s is NULL", name);
    uint64_t room = array->buffer ? array->buffer->size - array->offset
                                  : min_u64(PTRDIFF_MAX, UINTPTR_MAX - (uintptr_t)data);
    if (count > room / element.size)
        return fail(err, SCAND_ERR_INVALID, "%s: %" PRIu64 " elements of %s run past the end of %s", name,
                    count, element.type ? scand_type_name(element.type) : "the operator's type",
                    array->buffer ? "its buffer" : "memory");
    if (array->buffer && array->buffer->client != client)
        *array = (scand_array){.type = element.type};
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

int scand_run_on_sized(scand_client *client, const scand_job *job, size_t job_size, const void *in, void *out,
                       scand_error *err)
{
    scand_job known;
    if (job_read(job, job_size, &known, err) < 0 ||
        job_check_divisible(&known, "a job on any memory", err) < 0)
        return SCAND_ERR_INVALID;
    if (known.in.strides || known.out.strides)
        return fail(err, SCAND_ERR_INVALID, "strides: a job on any memory has packed arrays");
    int status = client_resolve(&client, err);
    if (status < 0)
        return status;

    known.op = known.op ? known.op : SCAND_SUM;
    struct element from = {.type = known.in.type}, to = {.type = known.out.type};
    uint64_t count = known.extents[0], out_count = known.kind == SCAND_REDUCE ? 1 : count;
    if (op_check_client(known.op, client, err) < 0 ||
        measure(known.op, known.acc_type, &from, &to, err) < 0 ||
        locate(client, "in", in, from, count, &known.in, err) < 0 ||
        locate(client, "out", out, to, out_count, &known.out, err) < 0 ||
        check_overlap((uintptr_t)in, count * from.size, (uintptr_t)out, out_count * to.size, err) < 0)
        return SCAND_ERR_INVALID;

    if (known.in.buffer && known.out.buffer)
        return scand_run(client, &known, NULL, err);
    return staging_run(client, &known, in, from.size, out, to.size, err);
}

int scand_scan_array(scand_client *client, const scand_op *op, const void *in, uint32_t in_type, void *out,
                     uint32_t out_type, uint64_t count, scand_error *err)
{
    scand_job job = {
        .kind = SCAND_SCAN, .op = op, .in.type = in_type, .out.type = out_type, .extents = {count}};
    return scand_run_on(client, &job, in, out, err);
}

int scand_reduce_array(scand_client *client, const scand_op *op, const void *in, uint32_t in_type, void *out,
                       uint32_t out_type, uint64_t count, scand_error *err)
{
    scand_job job = {
        .kind = SCAND_REDUCE, .op = op, .in.type = in_type, .out.type = out_type, .extents = {count}};
    return scand_run_on(client, &job, in, out, err);
}
