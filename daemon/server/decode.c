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

static int decode_list(enum job_side side, Wire__FieldArray *const *list, size_t count,
                       struct handle_table *table, struct request_field *fields, struct held_buffers *held,
                       scand_error *err)
{
    enum job_role role = side_role(side);
    int status = check_field_count(side, count, err);
    for (uint32_t i = 0; status == 0 && i < count; i++) {
        fields[i] = (struct request_field){.length = list[i]->length};
        status = decode_check_fields(&list[i]->base, err);
        if (status == 0)
            status =
                decode_array(role_name(role, true, i), list[i]->array, table, &fields[i].array, held, err);
        if (status == 0 && list[i]->index)
            status = decode_array(role_name(role + 1, true, i), list[i]->index, table, &fields[i].index, held,
                                  err);
    }
    return status;
}

int decode_job(const Wire__Job *job, struct handle_table *table, struct request *request,
               struct request_fields *fields, struct held_buffers *held, scand_error *err)
{
    *request =
        (struct request){.op = job->op,
                         .rank = job->n_extents,
                         .extents = job->extents,
                         .has_init = job->has_init,
                         .init = job->init.data,
                         .init_size = job->init.len,
                         .field_counts = {(uint32_t)job->n_input_fields, (uint32_t)job->n_output_fields},
                         .fields = fields};
#define DECODE_NUMBER(type, name) request->name = job->name;
    JOB_NUMBERS(DECODE_NUMBER)

#define WIRE_ARRAY(role, field, wire, ...) job->wire,
    const Wire__Array *arrays[ROLE_COUNT] = {JOB_ROLES(WIRE_ARRAY)};
    int status = decode_check_fields(&job->base, err);
    for (enum job_role role = 0; role < ROLE_COUNT && status == 0; role++)
        if (arrays[role])
            status =
                decode_array(role_rules[role].name, arrays[role], table, &request->arrays[role], held, err);

    Wire__FieldArray *const *lists[SIDE_COUNT] = {job->input_fields, job->output_fields};
    for (enum job_side side = 0; side < SIDE_COUNT && status == 0; side++)
        if (request->field_counts[side])
            status = decode_list(side, lists[side], request->field_counts[side], table, fields->lists[side],
                                 held, err);
    return status;
}
