/* scand_run, and the one-line calls on top of it. Arrays that the daemon cannot see are copied to where it
 * can: a long, plain vector through staging.c's ring, and any other whole. Any thread. */
#include "client/lib/blocking/packing.h"
#include "client/lib/blocking/staging.h"
#include "client/lib/blocking/survey.h"
#include "client/lib/connection/client.h"
#include "client/lib/handles/buffer.h"
#include "client/lib/jobs/jobs.h"
#include "common/error.h"
#include "common/job/job.h"

enum { COPY_ALIGNMENT = 256 };

/* More room than this is not kept for the next call. */
#define LARGEST_KEPT (256 * MIB)

struct copy {
    bool is_made;
    uint64_t offset; /* in the buffer */
    struct packing packing;
};

struct detour {
    scand_job *job;
    struct operand_table table;
    bool is_chunked;
    struct copy copies[ROLE_COUNT];
    uint64_t size;
    scand_buffer *buffer;
};

/* ---- Which way each array goes ---- */

static bool is_vector(const scand_job *job, enum job_role role)
{
    enum shape_rule shape = role_rules[role].shape;
    return shape == EACH_ELEMENT || (shape == EACH_RESULT && job->kind != SCAND_REDUCE);
}

static bool goes_in_chunks(const struct detour *d)
{
    bool is_long = false;
    FOR_EACH_ROW(row, &d->table) {
        const struct view *view = &row->view;
        if (!is_vector(d->job, row->role))
            continue;
        if (!view_has_bytes(view) || !view_is_packed(view))
            return false;
        is_long |= view->buffer == ADDRESS_SPACE && view->end - view->begin > STAGING_CHUNK_BYTES;
    }
    scand_job fold = *d->job;
    fold.kind = fold.kind == SCAND_COPY ? SCAND_SCAN : fold.kind;
    return is_long && job_check_divisible(&fold, "", NULL) == 0;
}

static const struct copy *copy_of_the_same(const struct detour *d, const struct operand_row *row)
{
    for (const struct operand_row *other = d->table.rows; other < row; other++)
        if (d->copies[other->role].is_made && view_is_same(&row->view, &other->view))
            return &d->copies[other->role];
    return NULL;
}

static int place_copies(struct detour *d, scand_error *err)
{
    FOR_EACH_ROW(row, &d->table) {
        if (row->view.buffer != ADDRESS_SPACE || (d->is_chunked && is_vector(d->job, row->role)))
            continue;
        struct copy *copy = &d->copies[row->role];
        const struct copy *same = copy_of_the_same(d, row);
        if (same) {
            *copy = *same;
            continue;
        }
        copy->is_made = true;
        copy->offset = divide_up(d->size, COPY_ALIGNMENT) * COPY_ALIGNMENT;
        if (!packing_plan(&row->view, &copy->packing) || copy->offset + copy->packing.size > INT64_MAX)
            return fail(err, SCAND_ERR_NO_MEMORY, "%s has more bytes than any memory", row->view.name);
        d->size = copy->offset + copy->packing.size + 1; /* so that even an empty copy gets a buffer */
    }
    return 0;
}

/* ---- There and back ---- */

static void move(const struct detour *d, const struct operand_row *row, enum direction direction)
{
    const struct copy *copy = &d->copies[row->role];
    if (copy->is_made)
        packing_move(&copy->packing, pointer_to(row->view.begin), d->buffer->data + copy->offset, direction);
}

/* Totals of runs may not fill their room, and what they leave must stay as it was. */
static bool is_partly_written(const struct detour *d, enum job_role role)
{
    return !is_vector(d->job, role) && (d->table.cut == ROLE_HEADS || d->table.cut == ROLE_KEYS);
}

static void copy_in(struct detour *d)
{
    FOR_EACH_ROW(row, &d->table) {
        const struct copy *copy = &d->copies[row->role];
        scand_array *array = job_array(d->job, row->role);
        if (!role_is_written(row->role) || is_partly_written(d, row->role))
            move(d, row, INTO_COPY);
        if (copy->is_made)
            *array = (scand_array){d->buffer, copy->offset + copy->packing.first,
                                   array->strides ? copy->packing.strides : NULL, .type = array->type};
    }
}

static void run_with_copies(scand_client *client, scand_job *job, const struct series *series,
                            scand_result *result)
{
    struct detour d = {.job = job};
    int status = survey_operands(client, job, &d.table, &result->error);
    d.is_chunked = status == 0 && goes_in_chunks(&d);
    if (status == 0)
        status = place_copies(&d, &result->error);
    if (status == 0 && d.size > 0)
        status = scand_buffer_borrow(client, d.size, &d.buffer, &result->error);
    if (status < 0) {
        job_refuse(client, result);
        return;
    }

    copy_in(&d);
    status = d.is_chunked ? staging_run(client, job, series, operands_view(&d.table, ROLE_IN)->element_size,
                                        operands_view(&d.table, ROLE_OUT)->element_size, result)
                          : job_run_in_buffers(client, job, series, result);
    FOR_EACH_ROW(row, &d.table)
        if (status == 0 && role_is_written(row->role))
            move(&d, row, OUT_OF_COPY);

    if (d.size > LARGEST_KEPT)
        scand_buffer_destroy(d.buffer);
    else
        scand_buffer_return(d.buffer);
}

/* ---- The calls ---- */

static void run(scand_client *client, const scand_job *job, size_t job_size, scand_result *result)
{
    scand_job known;
    if (job_read(job, job_size, &known, &result->error) < 0) {
        job_refuse(client, result);
    } else if (survey_has_outsiders(client, &known)) {
        struct series series = {.tag = known.tag};
        channel_begin_series(&client->channel, &series);
        run_with_copies(client, &known, &series, result);
        channel_end_series(&client->channel, &series);
    } else {
        job_run_in_buffers(client, &known, NULL, result);
    }
}

int scand_run_sized(scand_client *client, const scand_job *job, size_t job_size, scand_result *result,
                    size_t result_size, scand_error *err)
{
    if (!job)
        return fail(err, SCAND_ERR_INVALID, "job is NULL");
    if (check_struct_size("job_size", job_size, err) < 0 ||
        (result && check_struct_size("result_size", result_size, err) < 0))
        return SCAND_ERR_INVALID;

    scand_result outcome = {.tag = job->tag};
    if (client_resolve(&client, &outcome.error) == 0)
        run(client, job, job_size, &outcome);
    if (result)
        result_store(&outcome, result, result_size);
    if (err && outcome.error.code)
        *err = outcome.error;
    return outcome.error.code;
}

static int run_on_vector(scand_client *client, uint32_t kind, const scand_op *op, scand_array in,
                         scand_array out, uint64_t count, scand_error *err)
{
    scand_job job = {.kind = kind, .op = op, .in = in, .out = out, .extents = {count}};
    return scand_run(client, &job, NULL, err);
}

int scand_scan_array(scand_client *client, const scand_op *op, const void *in, uint32_t in_type, void *out,
                     uint32_t out_type, uint64_t count, scand_error *err)
{
    return run_on_vector(client, SCAND_SCAN, op, scand_array_at(in, in_type), scand_array_at(out, out_type),
                         count, err);
}

int scand_reduce_array(scand_client *client, const scand_op *op, const void *in, uint32_t in_type, void *out,
                       uint32_t out_type, uint64_t count, scand_error *err)
{
    return run_on_vector(client, SCAND_REDUCE, op, scand_array_at(in, in_type), scand_array_at(out, out_type),
                         count, err);
}
