/* Encodes jobs. It checks only what the wire cannot carry; all else is the daemon's to refuse. Any thread. */
#include "client/lib/encode.h"

#include <string.h>

#include "client/lib/buffer.h"
#include "client/lib/client.h"
#include "client/lib/operator.h"
#include "common/error.h"
#include "common/job/job.h"
#include "common/util.h"

/* Zeros are left off the wire, so an older daemon refuses a newer field only in the jobs that use it. */
#define SET(message, field, value) \
    ((message)->field = (value), (message)->has_##field = (message)->field != 0)

static int encode_array(const scand_client *client, const char *name, const scand_array *array,
                        struct encoded_job *job, struct encoded_array *encoded, Wire__Array **field,
                        scand_error *err)
{
    const scand_buffer *buffer = array->buffer;
    if (array_is_at_address(array))
        return fail(err, SCAND_ERR_INVALID,
                    "%s lies in no buffer: take its memory from scand_alloc, or use scand_run, which copies",
                    name);
    if (array->reserved)
        return fail(err, SCAND_ERR_INVALID, "%s.reserved must be 0, not %u", name, array->reserved);
    if (!buffer && (array->type || array->offset))
        return fail(err, SCAND_ERR_INVALID, "%s has %s but no buffer", name,
                    array->type ? "a type" : "an offset");
    if (!buffer)
        return 0;
    if (buffer->client != client)
        return fail(err, SCAND_ERR_INVALID, "%s.buffer belongs to another client", name);
    if (buffer_check_present(buffer, name, err) < 0)
        return SCAND_ERR_LOST;

    Wire__Array *message = *field = &encoded->message;
    *message = (Wire__Array)WIRE__ARRAY__INIT;
    message->buffer = buffer->name;
    SET(message, offset, array->offset);
    SET(message, type, array->type);
    if (array->strides) {
        message->n_strides = job->message.n_extents;
        message->strides = memcpy(encoded->strides, array->strides, message->n_strides * sizeof(int64_t));
    }
    job->uses_gpu_memory |= !buffer->data && client->gpu_name;
    return 0;
}

static int encode_arrays(const scand_client *client, const scand_job *job, struct encoded_job *to,
                         scand_error *err)
{
    Wire__Job *message = &to->message;
    const struct {
        const char *name;
        const scand_array *array;
        struct encoded_array *encoded;
        Wire__Array **field;
    } arrays[] = {{"in", &job->in, &to->in, &message->input},
                  {"out", &job->out, &to->out, &message->output},
                  {"totals", &job->totals, &to->totals, &message->totals},
                  {"carries", &job->carries, &to->carries, &message->carries},
                  {"carry_out", &job->carry_out, &to->carry_out, &message->carry_out},
                  {"offsets", &job->offsets, &to->offsets, &message->offsets},
                  {"heads", &job->heads, &to->heads, &message->heads},
                  {"keys", &job->keys, &to->keys, &message->keys},
                  {"run_keys", &job->run_keys, &to->run_keys, &message->run_keys}};
    int status = 0;
    for (size_t i = 0; i < COUNT_OF(arrays) && status == 0; i++)
        status = encode_array(client, arrays[i].name, arrays[i].array, to, arrays[i].encoded, arrays[i].field,
                              err);
    return status;
}

/* The size of what `init` points to, or a negative code. */
static int init_size(const scand_job *job, scand_error *err)
{
    if (job->init_type && !scand_type_size(job->init_type))
        return fail(err, SCAND_ERR_INVALID, "init_type: there is no type %u", job->init_type);
    if (job->init_type)
        return (int)scand_type_size(job->init_type);
    const scand_layout *record = scand_op_layout(job->op, SCAND_OP_ACCUMULATOR);
    if (record)
        return (int)record->size;

    const scand_op *op = job->op ? job->op : SCAND_SUM;
    struct job_types types = {.in = job->in.type, .acc = job->acc_type, .out = job->out.type};
    if (job_types_resolve(op, &types, err) < 0)
        return SCAND_ERR_INVALID;
    if (op->rules & OP_POSITIONS)
        return fail(err, SCAND_ERR_INVALID, "init: %s takes none", op->name);
    /* The caller may well have the output's type in mind, so reading another would be a guess. */
    if (types.acc != job->acc_type && types.acc != types.out)
        return fail(
            err, SCAND_ERR_INVALID,
            "init_type is 0, but the output is %s and the accumulator %s: say which type init points to",
            scand_type_name(types.out), scand_type_name(types.acc));
    return (int)scand_type_size(types.acc);
}

static int encode_init(const scand_job *job, struct encoded_job *to, scand_error *err)
{
    int size = job->init ? init_size(job, err) : 0;
    if (size <= 0)
        return size;
    to->message.has_init = true;
    to->message.init = (ProtobufCBinaryData){(size_t)size, memcpy(to->init, job->init, (size_t)size)};
    return 0;
}

static int encode_fields(const scand_client *client, const scand_job *job, struct encoded_job *to,
                         scand_error *err)
{
    if (op_check(job->op, client, err) < 0)
        return SCAND_ERR_INVALID;
    if (job->op && job->op->handle && job->op->handle->is_lost)
        return fail(err, SCAND_ERR_LOST, "op: the operator was lost: the new daemon refused it");
    Wire__Job *message = &to->message;
    message->n_extents = job->rank ? job->rank : 1;
    message->extents = memcpy(to->extents, job->extents, sizeof to->extents);
    SET(message, kind, job->kind);
    SET(message, op, job->op ? job->op->number : 0);
    SET(message, operator_id, job->op && job->op->handle ? job->op->handle->creation.operator_id : 0);
    SET(message, flags, job->flags);
    SET(message, acc_type, job->acc_type);
    SET(message, engine, job->engine);
    SET(message, axis, job->axis);
    SET(message, init_type, job->init_type);
    SET(message, carry_count, job->carry_count);
    SET(message, first_index, job->first_index);
    SET(message, segment_length, job->segment_length);
    SET(message, segment_count, job->segment_count);
    int status = encode_arrays(client, job, to, err);
    return status < 0 ? status : encode_init(job, to, err);
}

void encode_job(const scand_client *client, const void *job, size_t job_size, struct call *call)
{
    scand_job known;
    call->result = (scand_result){0};
    scand_error *err = &call->result.error;
    int status = job_read(job, job_size, &known, err);
    call->kind = CALL_JOB;
    call->series = NULL;
    call->result.tag = known.tag;
    call->job.message = (Wire__Job)WIRE__JOB__INIT;
    call->job.uses_gpu_memory = false;

    /* An empty job goes in a bad one's place. The daemon refuses it in its turn, so a job fails in one way
     * only, whoever found the fault. */
    if (status < 0 || encode_fields(client, &known, &call->job, err) < 0)
        call->job.message = (Wire__Job)WIRE__JOB__INIT;
}

int decode_error(const Wire__Error *error, scand_error *err)
{
    return fail(err, error->code < 0 ? error->code : SCAND_ERR_PROTOCOL, "%s", error->message);
}
