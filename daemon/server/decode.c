#include "daemon/server/decode.h"

#include <inttypes.h>

#include "common/error.h"
#include "common/util.h"

int decode_check_fields(const ProtobufCMessage *message, scand_error *err)
{
    if (message->n_unknown_fields == 0)
        return 0;
    return fail(err, SCAND_ERR_PROTOCOL, "unknown field %" PRIu32 " in %s: the client is newer than scand %s",
                message->unknown_fields[0].tag, message->descriptor->short_name, SCAND_VERSION);
}

static int decode_array(const char *role, const Wire__Array *array, struct buffer_table *table,
                        struct request_array *out, scand_error *err)
{
    int status = decode_check_fields(&array->base, err);
    if (status < 0)
        return status;
    *out = (struct request_array){.buffer = buffer_table_find(table, array->buffer),
                                  .offset = array->offset,
                                  .type = array->type,
                                  .stride_count = array->n_strides,
                                  .strides = array->strides};
    if (!out->buffer)
        return fail(err, SCAND_ERR_INVALID, "%s: this connection has no buffer %" PRIu64, role,
                    array->buffer);
    return 0;
}

int decode_job(const Wire__Job *job, struct buffer_table *table, struct request *request,
               struct held_buffers *held, scand_error *err)
{
    *request = (struct request){.kind = job->kind,
                                .op = job->op,
                                .flags = job->flags & ~(uint32_t)SCAND_LINKED, /* the scheduler's */
                                .acc_type = job->acc_type,
                                .engine = job->engine,
                                .axis = job->axis,
                                .rank = job->n_extents,
                                .extents = job->extents,
                                .has_init = job->has_init,
                                .init = job->init.data,
                                .init_size = job->init.len,
                                .init_type = job->init_type,
                                .carry_count = job->carry_count,
                                .first_index = job->first_index,
                                .segment_length = job->segment_length,
                                .segment_count = job->segment_count};
    const struct {
        const char *role;
        const Wire__Array *from;
        struct request_array *to;
    } arrays[] = {{"in", job->input, &request->in},
                  {"out", job->output, &request->out},
                  {"totals", job->totals, &request->totals},
                  {"carries", job->carries, &request->carries},
                  {"carry_out", job->carry_out, &request->carry_out},
                  {"offsets", job->offsets, &request->offsets},
                  {"heads", job->heads, &request->heads},
                  {"keys", job->keys, &request->keys},
                  {"run_keys", job->run_keys, &request->run_keys}};
    _Static_assert(COUNT_OF(arrays) == JOB_MAX_ARRAYS, "each array can hold a buffer");

    int status = decode_check_fields(&job->base, err);
    for (size_t i = 0; i < COUNT_OF(arrays) && status == 0; i++) {
        if (arrays[i].from)
            status = decode_array(arrays[i].role, arrays[i].from, table, arrays[i].to, err);
        if (arrays[i].to->buffer)
            held->buffers[held->count++] = arrays[i].to->buffer;
    }
    return status;
}
