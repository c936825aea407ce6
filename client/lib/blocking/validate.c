#include "client/lib/blocking/validate.h"

#include "client/lib/handles/buffer.h"
#include "client/lib/handles/operator.h"
#include "common/job/job.h"
#include "common/job/validate.h"

/* Another client's host buffer is ordinary memory to this one. */
static bool is_staged(const scand_client *client, const scand_array *array)
{
    const scand_buffer *buffer = array->buffer;
    return buffer ? buffer->handle.client != client && buffer->data : array_is_at_address(array);
}

bool job_needs_staging(const scand_client *client, const scand_job *job)
{
    for (enum job_role role = 0; role < ROLE_COUNT; role++)
        if (is_staged(client, job_array(job, role)))
            return true;
    return false;
}

static void make_request(const scand_client *client, const scand_job *job, struct request *request)
{
    *request = (struct request){.op = job->op ? job->op->number : 0,
                                .user_op = job->op && job->op->handle ? job->op : NULL,
                                .rank = job->rank ? job->rank : 1,
                                .extents = job->extents,
                                .has_init = job->init};
#define COPY_NUMBER(type, name) request->name = job->name;
    JOB_NUMBERS(COPY_NUMBER)

    for (enum job_role role = 0; role < ROLE_COUNT; role++) {
        const scand_array *array = job_array(job, role);
        if (array_is_given(array))
            request->arrays[role] =
                (struct request_array){.buffer = array->buffer ? array->buffer : ADDRESS_SPACE,
                                       .buffer_size = scand_buffer_size(array->buffer),
                                       .offset = array->offset,
                                       .type = array->type,
                                       .is_staged = is_staged(client, array),
                                       .stride_count = array->strides ? request->rank : 0,
                                       .strides = array->strides};
    }
}

static void move_to_address(scand_array *array, struct view *view)
{
    uint64_t start = (uintptr_t)scand_buffer_data(array->buffer);
    *array = (scand_array){NULL, start + array->offset, array->strides, array->type, ARRAY_AT_ADDRESS};
    view->buffer = ADDRESS_SPACE;
    view->offset += start;
    view->begin += start;
    view->end += start;
}

int job_validate(const scand_client *client, scand_job *job, struct operand_table *table, scand_error *err)
{
    if (op_check(job->op, client, err) < 0)
        return SCAND_ERR_INVALID;
    struct request request;
    struct element_type user_types[OP_ROLES];
    make_request(client, job, &request);
    for (uint32_t role = 0; request.user_op && role < OP_ROLES; role++) {
        const scand_layout *layout = scand_op_layout(job->op, role);
        user_types[role] = (struct element_type){
            layout->size, layout->alignment, .number = layout->field_count == 1 ? layout->fields[0].type : 0};
    }
    int status = request_validate(&request, user_types, table, err);
    for (size_t i = 0; status == 0 && i < table->row_count; i++)
        if (request.arrays[table->rows[i].role].is_staged)
            move_to_address(job_array(job, table->rows[i].role), &table->rows[i].view);
    return status;
}
