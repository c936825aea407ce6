/* Encodes jobs. It checks only what the wire cannot carry; all else is the daemon's to refuse. Any thread. */
#include "client/lib/jobs/encode.h"

#include <stdlib.h>
#include <string.h>

#include "client/lib/handles/buffer.h"
#include "client/lib/handles/operator.h"
#include "common/error.h"
#include "common/job/job.h"

/* Zeros are left off the wire, so an older daemon refuses a newer field only in the jobs that use it. */
#define SET(message, field, value) \
    ((message)->field = (value), (message)->has_##field = (message)->field != 0)

_Static_assert((int)JOB_MAX_NAMED <= (int)PACKET_MAX_ARRAYS, "any job fits in a packet");

/* What few jobs need. It is not cleared. */
struct annex {
    Wire__FieldArray *lists[SIDE_COUNT][SCAND_MAX_FIELDS];
    Wire__FieldArray fields[SIDE_COUNT][SCAND_MAX_FIELDS];
    struct encoded_array arrays[JOB_MAX_NAMED - ENCODED_ARRAYS];
};

static struct annex *annex_of(struct encoded_job *job, scand_error *err)
{
    if (!job->call.annex && !(job->call.annex = malloc(sizeof(struct annex))))
        error_set(err, SCAND_ERR_NO_MEMORY, "out of memory for a job");
    return job->call.annex;
}

static struct encoded_array *add_array(struct encoded_job *job, scand_error *err)
{
    uint32_t number = job->call.array_count++;
    if (number < ENCODED_ARRAYS)
        return &job->arrays[number];
    struct annex *annex = annex_of(job, err);
    return annex ? &annex->arrays[number - ENCODED_ARRAYS] : NULL;
}

static bool is_absent(const scand_array *array)
{
    return !array->buffer && !array->offset && !array->type && !array->reserved;
}

static int check_array(const scand_client *client, const char *name, const scand_array *array,
                       scand_error *err)
{
    const scand_buffer *buffer = array->buffer;
    if (array_is_at_address(array))
        return fail(err, SCAND_ERR_INVALID,
                    "%s lies in no buffer: take its memory from scand_alloc, or use scand_run, which copies. "
                    "GPU memory needs scand_buffer_lend",
                    name);
    if (array->reserved)
        return fail(err, SCAND_ERR_INVALID, "%s.reserved must be 0, not %u", name, array->reserved);
    if (!buffer)
        return fail(err, SCAND_ERR_INVALID, "%s has %s but no buffer", name,
                    array->type ? "a type" : "an offset");
    if (buffer->handle.client != client)
        return fail(err, SCAND_ERR_INVALID, "%s.buffer belongs to another client", name);
    return handle_check_present(&buffer->handle, name, err) < 0 ? SCAND_ERR_LOST : 0;
}

static int encode_array(const scand_client *client, const char *name, enum job_role role,
                        const scand_array *array, struct encoded_job *job, Wire__Array **out,
                        scand_error *err)
{
    int status = check_array(client, name, array, err);
    if (status < 0)
        return status;
    struct encoded_array *encoded = add_array(job, err);
    if (!encoded)
        return SCAND_ERR_NO_MEMORY;

    Wire__Array *message = *out = &encoded->message;
    *message = (Wire__Array)WIRE__ARRAY__INIT;
    message->buffer = array->buffer->handle.name;
    SET(message, offset, array->offset);
    SET(message, type, array->type);
    if (array->strides) {
        message->n_strides = role_rank(role, job->message.n_extents);
        message->strides = memcpy(encoded->strides, array->strides, message->n_strides * sizeof(int64_t));
    }
    job->call.uses_gpu_memory |= buffer_is_on_gpu(array->buffer);
    return 0;
}

static int encode_field(const scand_client *client, enum job_role role, uint32_t number,
                        const scand_field_array *field, struct encoded_job *job, Wire__FieldArray *message,
                        scand_error *err)
{
    const char *name = role_name(role, true, number);
    *message = (Wire__FieldArray)WIRE__FIELD_ARRAY__INIT;
    SET(message, length, field->length);
    if (is_absent(&field->array))
        return fail(err, SCAND_ERR_INVALID, "%s is missing", name);
    int status = encode_array(client, name, role, &field->array, job, &message->array, err);
    if (status < 0 || is_absent(&field->index))
        return status;
    return encode_array(client, role_name(role + 1, true, number), role + 1, &field->index, job,
                        &message->index, err);
}

static int encode_list(const scand_client *client, const scand_job *job, enum job_side side,
                       struct encoded_job *to, Wire__FieldArray ***list, size_t *count, scand_error *err)
{
    enum job_role role = side_role(side);
    int status = 0;
    for (uint32_t i = 0; status == 0 && i < job_field_count(job, role); i++) {
        struct annex *annex = annex_of(to, err);
        if (!annex)
            return SCAND_ERR_NO_MEMORY;
        *list = annex->lists[side];
        (*list)[(*count)++] = &annex->fields[side][i];
        status = encode_field(client, role, i, &job_fields(job, side)[i], to, &annex->fields[side][i], err);
    }
    return status;
}

static int encode_arrays(const scand_client *client, const scand_job *job, struct encoded_job *to,
                         scand_error *err)
{
#define WIRE_ARRAY(role, field, wire, ...) offsetof(Wire__Job, wire),
    static const size_t places[ROLE_COUNT] = {JOB_ROLES(WIRE_ARRAY)};
    Wire__Job *message = &to->message;
    int status = 0;
    for (enum job_role role = 0; status == 0 && role < ROLE_COUNT; role++)
        if (!is_absent(job_array(job, role)))
            status = encode_array(client, role_rules[role].name, role, job_array(job, role), to,
                                  (Wire__Array **)(void *)((char *)message + places[role]), err);
    if (status == 0)
        status = encode_list(client, job, SIDE_IN, to, &message->input_fields, &message->n_input_fields, err);
    if (status == 0)
        status =
            encode_list(client, job, SIDE_OUT, to, &message->output_fields, &message->n_output_fields, err);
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
    uint32_t in_type = is_absent(&job->in) ? SCAND_U8 : job->in.type; /* a count by groups needs no input */
    struct job_types types = {.in = in_type, .acc = job->acc_type, .out = job->out.type};
    if (job_types_resolve(op, &types, err) < 0)
        return SCAND_ERR_INVALID;
    if (op->rules & OP_NO_INIT)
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

static int encode_message(const scand_client *client, const scand_job *job, struct encoded_job *to,
                          scand_error *err)
{
    if (op_check(job->op, client, err) < 0)
        return SCAND_ERR_INVALID;
    const struct client_handle *user_op = job->op && job->op->handle ? &job->op->handle->base : NULL;
    if (user_op && handle_check_present(user_op, "op", err) < 0)
        return SCAND_ERR_LOST;
    Wire__Job *message = &to->message;
    message->n_extents = job->rank ? job->rank : 1;
    message->extents = memcpy(to->extents, job->extents, sizeof to->extents);
    SET(message, op, job->op ? job->op->number : 0);
    SET(message, operator_id, user_op ? user_op->name : 0);
#define ENCODE_NUMBER(type, name) SET(message, name, job->name);
    JOB_NUMBERS(ENCODE_NUMBER)
    int status = encode_arrays(client, job, to, err);
    return status < 0 ? status : encode_init(job, to, err);
}

static bool is_set(const Wire__Job *message, const ProtobufCFieldDescriptor *field)
{
    const char *base = (const char *)message;
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return *(const size_t *)(const void *)(base + field->quantifier_offset);
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        return *(void *const *)(const void *)(base + field->offset);
    return field->label == PROTOBUF_C_LABEL_REQUIRED ||
           *(const protobuf_c_boolean *)(const void *)(base + field->quantifier_offset);
}

/* protobuf-c visits every field that a descriptor lists, twice, which would be most of a small job's cost
 * here. So the message gets one that ends at the last field that is set. */
static void shorten_descriptor(struct encoded_job *job)
{
    unsigned count = wire__job__descriptor.n_fields;
    while (!is_set(&job->message, &wire__job__descriptor.fields[count - 1]))
        count--;
    job->descriptor = wire__job__descriptor;
    job->descriptor.n_fields = count;
    job->message.base.descriptor = &job->descriptor;
}

void encode_job(const scand_client *client, const void *job, size_t job_size, struct encoded_job *to)
{
    scand_job known;
    to->call = (struct channel_call){.kind = CALL_JOB, .job = &to->message};
    to->message = (Wire__Job)WIRE__JOB__INIT;
    scand_error *err = &to->call.result.error;
    int status = job_read(job, job_size, &known, err);
    to->call.result.tag = known.tag;
    if (status == 0 && encode_message(client, &known, to, err) == 0)
        shorten_descriptor(to);
}

void encode_gate(struct encoded_job *job, uint64_t buffer, uint64_t offset)
{
    job->gate = (Wire__Gate)WIRE__GATE__INIT;
    job->gate.buffer = buffer;
    job->gate.offset = offset;
    job->gate.number = job->call.ticket.number;
    job->message.gate = &job->gate;
    shorten_descriptor(job);
}
