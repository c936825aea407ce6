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
        for (uint32_t field = 0; field == 0 || field < job_field_count(job, role); field++)
            if (is_staged(client, job_operand(job, role, field)))
                return true;
    return false;
}

static struct request_array describe_array(const scand_client *client, const scand_array *array, size_t rank)
{
    if (!array_is_given(array))
        return (struct request_array){0};
    return (struct request_array){.buffer = array->buffer ? array->buffer : ADDRESS_SPACE,
                                  .buffer_size = scand_buffer_size(array->buffer),
                                  .offset = array->offset,
                                  .type = array->type,
                                  .is_staged = is_staged(client, array),
                                  .stride_count = array->strides ? rank : 0,
                                  .strides = array->strides};
}

static void make_request(const scand_client *client, const scand_job *job, struct request *request,
                         struct request_fields *fields)
{
    *request = (struct request){.op = job->op ? job->op->number : 0,
                                .user_op = job->op && job->op->handle ? job->op : NULL,
                                .rank = job->rank ? job->rank : 1,
                                .extents = job->extents,
                                .has_init = job->init,
                                .field_counts = {job->in_field_count, job->out_field_count},
                                .fields = fields};
#define COPY_NUMBER(type, name) request->name = job->name;
    JOB_NUMBERS(COPY_NUMBER)

    for (enum job_role role = 0; role < ROLE_COUNT; role++)
        request->arrays[role] = describe_array(client, job_array(job, role), role_rank(role, request->rank));
    for (enum job_side side = 0; side < SIDE_COUNT; side++) {
        const scand_field_array *list = job_fields(job, side);
        for (uint32_t i = 0; i < request->field_counts[side]; i++)
            fields->lists[side][i] =
                (struct request_field){describe_array(client, &list[i].array, request->rank),
                                       describe_array(client, &list[i].index, 1), list[i].length};
    }
}

static struct element_type describe_type(const scand_layout *layout)
{
    struct element_type type = {layout->size, layout->alignment, .field_count = layout->field_count};
    type.number = layout->field_count == 1 ? layout->fields[0].type : 0;
    for (uint32_t i = 0; i < layout->field_count && i < SCAND_MAX_FIELDS; i++)
        type.field_types[i] = (uint8_t)layout->fields[i].type;
    return type;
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
    struct request_fields fields;
    struct element_type user_types[OP_ROLES];
    make_request(client, job, &request, &fields);
    for (uint32_t role = 0; request.user_op && role < OP_ROLES; role++)
        user_types[role] = describe_type(scand_op_layout(job->op, role));
    int status = request_validate(&request, user_types, table, err);
    for (struct operand_row *row = table->rows; status == 0 && row < table->rows + table->row_count; row++)
        if (request_operand(&request, row->role, row->field)->is_staged)
            move_to_address(job_operand(job, row->role, row->field), &row->view);
    return status;
}
