/* scand_run, and the one-line calls on top of it. Arrays that the daemon cannot see are copied to where it
 * can: a long, plain vector through staging.c's ring, and any other whole. Any thread. */
#include "client/lib/blocking/packing.h"
#include "client/lib/blocking/staging.h"
#include "client/lib/blocking/validate.h"
#include "client/lib/handles/buffer.h"
#include "client/lib/jobs/jobs.h"
#include "common/error.h"
#include "common/job/job.h"

enum { COPY_ALIGNMENT = 256 };

/* More room than this is not kept for the next call. */
#define LARGEST_KEPT (256 * MIB)

struct staged_array {
    bool is_made;
    uint64_t offset; /* in the buffer */
    struct packing packing;
};

struct staged_run {
    scand_job *job;
    struct operand_table table;
    bool is_chunked;
    struct staged_array copies[ROLE_COUNT];
    uint64_t size;
    scand_buffer *buffer;
};

/* ---- Which way each array goes ---- */

static bool is_vector(const scand_job *job, enum job_role role)
{
    enum shape_rule shape = role_rules[role].shape;
    return shape == EACH_ELEMENT || (shape == EACH_RESULT && job->kind != SCAND_REDUCE);
}

static bool goes_in_chunks(const struct staged_run *run)
{
    bool is_long = false;
    FOR_EACH_ROW(row, &run->table) {
        const struct view *view = &row->view;
        if (!is_vector(run->job, row->role))
            continue;
        if (!view_has_bytes(view) || !view_is_packed(view))
            return false;
        is_long |= view->buffer == ADDRESS_SPACE && view->end - view->begin > STAGING_CHUNK_BYTES;
    }
    scand_job fold = *run->job;
    fold.kind = fold.kind == SCAND_COPY ? SCAND_SCAN : fold.kind;
    return is_long && job_check_divisible(&fold, "", NULL) == 0;
}

static const struct staged_array *copy_of_the_same(const struct staged_run *run,
                                                   const struct operand_row *row)
{
    for (const struct operand_row *other = run->table.rows; other < row; other++)
        if (run->copies[other->role].is_made && view_is_same(&row->view, &other->view))
            return &run->copies[other->role];
    return NULL;
}

static int place_copies(struct staged_run *run, scand_error *err)
{
    FOR_EACH_ROW(row, &run->table) {
        if (row->view.buffer != ADDRESS_SPACE || (run->is_chunked && is_vector(run->job, row->role)))
            continue;
        struct staged_array *copy = &run->copies[row->role];
        const struct staged_array *same = copy_of_the_same(run, row);
        if (same) {
            *copy = *same;
            continue;
        }
        copy->is_made = true;
        copy->offset = divide_up(run->size, COPY_ALIGNMENT) * COPY_ALIGNMENT;
        if (!packing_plan(&row->view, &copy->packing) || copy->offset + copy->packing.size > INT64_MAX)
            return fail(err, SCAND_ERR_NO_MEMORY, "%s has more bytes than any memory", row->view.name);
        run->size = copy->offset + copy->packing.size + 1; /* so that even an empty copy gets a buffer */
    }
    return 0;
}

/* ---- There and back ---- */

static void move(const struct staged_run *run, const struct operand_row *row, enum direction direction)
{
    const struct staged_array *copy = &run->copies[row->role];
    if (copy->is_made)
        packing_move(&copy->packing, pointer_to(row->view.begin), run->buffer->data + copy->offset,
                     direction);
}

/* Totals of runs may not fill their room, and what they leave must stay as it was. */
static bool is_partly_written(const struct staged_run *run, enum job_role role)
{
    return !is_vector(run->job, role) && (run->table.cut == ROLE_HEADS || run->table.cut == ROLE_KEYS);
}

static void copy_in(struct staged_run *run)
{
    FOR_EACH_ROW(row, &run->table) {
        const struct staged_array *copy = &run->copies[row->role];
        scand_array *array = job_array(run->job, row->role);
        if (!role_is_written(row->role) || is_partly_written(run, row->role))
            move(run, row, INTO_COPY);
        if (copy->is_made)
            *array = (scand_array){run->buffer, copy->offset + copy->packing.first,
                                   array->strides ? copy->packing.strides : NULL, .type = array->type};
    }
}

static void run_with_copies(scand_client *client, scand_job *job, const struct cancel_scope *scope,
                            scand_result *result)
{
    struct staged_run run = {.job = job};
    int status = job_validate(client, job, &run.table, &result->error);
    run.is_chunked = status == 0 && goes_in_chunks(&run);
    if (status == 0)
        status = place_copies(&run, &result->error);
    if (status == 0 && run.size > 0)
        status = scand_buffer_borrow(client, run.size, &run.buffer, &result->error);
    if (status < 0) {
        job_refuse(client, result);
        return;
    }

    copy_in(&run);
    status = run.is_chunked ? staging_run(client, job, &run.table, scope, result)
                            : job_run_in_buffers(client, job, scope, result);
    FOR_EACH_ROW(row, &run.table)
        if (status == 0 && role_is_written(row->role))
            move(&run, row, OUT_OF_COPY);

    if (run.size > LARGEST_KEPT)
        scand_buffer_destroy(run.buffer);
    else
        scand_buffer_return(run.buffer);
}

/* ---- The calls ---- */

static void run_job(scand_client *client, const scand_job *job, size_t job_size, scand_result *result)
{
    scand_job known;
    if (job_read(job, job_size, &known, &result->error) < 0) {
        job_refuse(client, result);
    } else if (job_needs_staging(client, &known)) {
        struct cancel_scope scope = {.tag = known.tag};
        channel_begin_scope(&client->channel, &scope);
        run_with_copies(client, &known, &scope, result);
        channel_end_scope(&client->channel, &scope);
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
        run_job(client, job, job_size, &outcome);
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
