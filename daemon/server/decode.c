#include "daemon/server/decode.h"

#include <inttypes.h>

#include "common/error.h"

int decode_check_fields(const ProtobufCMessage *message, scand_error *err)
{
    if (message->n_unknown_fields == 0)
        return 0;
    return fail(err, SCAND_ERR_PROTOCOL, "unknown field %" PRIu32 " in %s: the client is newer than scand %s",
                message->unknown_fields[0].tag, message->descriptor->short_name, SCAND_VERSION);
}

static int decode_array(const char *name, const Wire__Array *array, struct handle_table *table,
                        struct request_array *out, struct held_buffers *held, scand_error *err)
{
    int status = decode_check_fields(&array->base, err);
    if (status < 0)
        return status;
    struct buffer *buffer = buffer_find(table, array->buffer);
    if (!buffer)
        return fail(err, SCAND_ERR_INVALID, "%s: this connection has no buffer %" PRIu64, name,
                    array->buffer);
    held->buffers[held->count++] = buffer;
    *out = (struct request_array){.buffer = buffer,
                                  .buffer_size = buffer->size,
                                  .offset = array->offset,
                                  .type = array->type,
                                  .stride_count = array->n_strides,
                                  .strides = array->strides};
    return 0;
}

int decode_job(const Wire__Job *job, struct handle_table *table, struct request *request,
               struct held_buffers *held, scand_error *err)
{
    *request = (struct request){.op = job->op,
                                .rank = job->n_extents,
                                .extents = job->extents,
                                .has_init = job->has_init,
                                .init = job->init.data,
                                .init_size = job->init.len};
#define DECODE_NUMBER(type, name) request->name = job->name;
    JOB_NUMBERS(DECODE_NUMBER)

#define WIRE_ARRAY(role, field, wire, ...) job->wire,
    const Wire__Array *arrays[ROLE_COUNT] = {JOB_ROLES(WIRE_ARRAY)};
    int status = decode_check_fields(&job->base, err);
    for (enum job_role role = 0; role < ROLE_COUNT && status == 0; role++)
        if (arrays[role])
            status =
                decode_array(role_rules[role].name, arrays[role], table, &request->arrays[role], held, err);
    return status;
}
