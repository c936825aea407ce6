#include "client/lib/survey.h"

#include <string.h>

#include "client/lib/buffer.h"
#include "client/lib/operator.h"
#include "common/error.h"
#include "common/job/job.h"
#include "common/util.h"

#define FIELD(name) #name, offsetof(scand_job, name)
static const struct {
    const char *name;
    size_t offset;
} fields[ROLE_LIMIT] = {{FIELD(in)},     {FIELD(offsets)},  {FIELD(heads)},
                        {FIELD(keys)},   {FIELD(carries)},  {FIELD(out)},
                        {FIELD(totals)}, {FIELD(run_keys)}, {FIELD(carry_out)}};

scand_array *job_array(scand_job *job, enum role role)
{
    return (scand_array *)(void *)((char *)job + fields[role].offset);
}

static bool is_others_memory(const scand_client *client, const scand_buffer *buffer)
{
    return buffer && buffer->client != client && buffer->data;
}

bool survey_has_outsiders(const scand_client *client, scand_job *job)
{
    for (enum role role = 0; role < ROLE_LIMIT; role++) {
        const scand_array *array = job_array(job, role);
        if (array_is_at_address(array) || is_others_memory(client, array->buffer))
            return true;
    }
    return false;
}

/* ---- Sizes and shapes ---- */

struct sizes {
    size_t in, out;
};

static int measure_users(const char *field, const scand_layout *layout, uint32_t type, size_t *size,
                         scand_error *err)
{
    *size = layout->size;
    uint32_t sole_type = layout->field_count == 1 ? layout->fields[0].type : 0;
    return user_type_check(field, type, sole_type, layout->size, err);
}

static int measure(const scand_job *job, struct sizes *sizes, scand_error *err)
{
    const scand_op *op = job->op ? job->op : SCAND_SUM;
    if (job->kind == SCAND_COPY) {
        sizes->in = sizes->out = scand_type_size(job->in.type ? job->in.type : SCAND_U8);
        return 0;
    }
    if (op->handle) {
        int status =
            measure_users("in.type", scand_op_layout(op, SCAND_OP_INPUT), job->in.type, &sizes->in, err);
        return status < 0 ? status
                          : measure_users("out.type", scand_op_layout(op, SCAND_OP_OUTPUT), job->out.type,
                                          &sizes->out, err);
    }
    struct job_types types = {.in = job->in.type, .acc = job->acc_type, .out = job->out.type};
    int status = job_types_resolve(op, &types, err);
    *sizes = (struct sizes){scand_type_size(types.in), scand_type_size(types.out)};
    return status;
}

static uint64_t totals_per_line(const scand_job *job)
{
    if (job->segment_length)
        return divide_up(job->extents[job->axis], job->segment_length);
    bool has_marks =
        array_is_given(&job->offsets) || array_is_given(&job->heads) || array_is_given(&job->keys);
    return has_marks ? job->segment_count : 1;
}

/* A type that is none has no size. Nothing is copied then, and the daemon says what is wrong. */
static void describe(const scand_job *job, struct sizes sizes, struct view views[ROLE_LIMIT])
{
    struct shape whole = {.rank = job->rank ? job->rank : 1};
    memcpy(whole.extents, job->extents, sizeof whole.extents);
    struct shape totals = whole;
    if (job->axis < whole.rank)
        totals.extents[job->axis] = totals_per_line(job);

    const struct {
        struct shape shape;
        size_t element_size;
    } rows[ROLE_LIMIT] = {
        [IN] = {whole, sizes.in},
        [OFFSETS] = {{1, {job->segment_count + 1}}, scand_type_size(job->offsets.type)},
        [HEADS] = {whole, scand_type_size(job->heads.type)},
        [KEYS] = {whole, scand_type_size(job->keys.type)},
        [CARRIES] = {{1, {job->carry_count}}, sizeof(scand_carry)},
        [OUT] = {job->kind == SCAND_REDUCE ? totals : whole, sizes.out},
        [TOTALS] = {totals, sizes.out},
        [RUN_KEYS] = {totals, scand_type_size(job->keys.type)},
        [CARRY_OUT] = {{1, {1}}, sizeof(scand_carry)},
    };
    for (enum role role = 0; role < ROLE_LIMIT; role++)
        views[role] = (struct view){.name = fields[role].name,
                                    .shape = rows[role].shape,
                                    .element_size = (uint32_t)rows[role].element_size};
}

/* ---- Places ---- */

static int locate(const scand_client *client, scand_array *array, struct view *view, scand_error *err)
{
    scand_buffer *buffer = array->buffer;
    view->buffer = buffer;
    view->offset = array->offset;
    if (view_lay_out(view, array->strides, err) < 0 ||
        (buffer && view_check_inside(view, buffer->size, err) < 0))
        return SCAND_ERR_INVALID;
    if (is_others_memory(client, buffer)) {
        *array = (scand_array){.offset = (uintptr_t)buffer->data + array->offset,
                               .strides = array->strides,
                               .type = array->type,
                               .reserved = ARRAY_AT_ADDRESS};
        view->buffer = NULL;
        view->offset = array->offset;
        return view_lay_out(view, array->strides, err);
    }
    if (!buffer && view_has_bytes(view) && view->offset == 0)
        return fail(err, SCAND_ERR_INVALID, "%s is NULL", view->name);
    if (view->end - view->begin > PTRDIFF_MAX)
        return fail(err, SCAND_ERR_INVALID, "%s runs past the end of memory", view->name);
    return 0;
}

/* Arrays that are one and the same pass: they get one copy, for the daemon to judge. */
static int check_overlaps(const struct view views[ROLE_LIMIT], scand_error *err)
{
    for (enum role output = OUT; output < ROLE_LIMIT; output++) {
        if (view_check_apart_from_itself(&views[output], err) < 0)
            return SCAND_ERR_INVALID;
        for (enum role other = 0; other < output; other++)
            if (!view_is_same(&views[output], &views[other]) && !(output == CARRY_OUT && other == CARRIES) &&
                view_check_apart(&views[output], &views[other], err) < 0)
                return SCAND_ERR_INVALID;
    }
    return 0;
}

int survey_views(const scand_client *client, scand_job *job, struct view views[ROLE_LIMIT], scand_error *err)
{
    if (!array_is_given(&job->in) || !array_is_given(&job->out))
        return fail(err, SCAND_ERR_INVALID, "%s is missing", array_is_given(&job->in) ? "out" : "in");
    struct sizes sizes;
    if (op_check(job->op, client, err) < 0 || measure(job, &sizes, err) < 0)
        return SCAND_ERR_INVALID;
    describe(job, sizes, views);
    for (enum role role = 0; role < ROLE_LIMIT; role++) {
        scand_array *array = job_array(job, role);
        if (array_is_given(array) && locate(client, array, &views[role], err) < 0)
            return SCAND_ERR_INVALID;
    }
    return check_overlaps(views, err);
}
