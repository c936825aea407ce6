/* scand_run. Arrays that the daemon cannot see are copied to where it can: a long, plain vector through
 * staging.c's ring, and any other whole. GPU memory is lent instead. Any thread. */
#include <string.h>

#include "client/lib/blocking/lending.h"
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
    bool is_shared;  /* with an earlier row, which fills it if it is read */
    uint64_t offset; /* in the buffer */
    struct packing packing;
};

struct staged_run {
    scand_job *job;
    bool is_chunked;
    uint64_t size;
    scand_buffer *buffer;

    /* These are too large to clear. */
    scand_field_array lists[SIDE_COUNT][SCAND_MAX_FIELDS]; /* the job's, for the caller's must not change */
    struct operand_table table;
    struct job_loans loans;
    struct staged_array copies[JOB_MAX_ARRAYS]; /* one for each row */
};

static const scand_field_array *copy_list(const scand_field_array *list, uint32_t count,
                                          scand_field_array *copy)
{
    return count ? memcpy(copy, list, count * sizeof *list) : NULL;
}

static void begin_run(struct staged_run *run, scand_job *job)
{
    memset(run, 0, offsetof(struct staged_run, lists));
    run->job = job;
    run->loans.count = 0;
    job->in_fields = copy_list(job->in_fields, job->in_field_count, run->lists[SIDE_IN]);
    job->out_fields = copy_list(job->out_fields, job->out_field_count, run->lists[SIDE_OUT]);
}

static struct staged_array *copy_of(struct staged_run *run, const struct operand_row *row)
{
    return &run->copies[row - run->table.rows];
}

/* ---- Which way each array goes ---- */

/* In a job that can go in chunks, whether each chunk has a piece of this array. */
static bool is_vector(const scand_job *job, enum job_role role)
{
    return role == ROLE_IN || (role == ROLE_OUT && job->kind != SCAND_REDUCE);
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
    if (fold.kind == SCAND_COPY) { /* which divides wherever a scan would, whatever its elements */
        fold.kind = SCAND_SCAN;
        fold.record_size = 0;
    }
    return is_long && job_check_divisible(&fold, "", NULL) == 0;
}

static const struct staged_array *copy_of_the_same(struct staged_run *run, const struct operand_row *row)
{
    for (const struct operand_row *other = run->table.rows; other < row; other++)
        if (copy_of(run, other)->is_made && view_is_same(&row->view, &other->view))
            return copy_of(run, other);
    return NULL;
}

static int place_copies(struct staged_run *run, scand_error *err)
{
    FOR_EACH_ROW(row, &run->table) {
        struct staged_array *copy = copy_of(run, row);
        copy->is_made =
            row->view.buffer == ADDRESS_SPACE && !(run->is_chunked && is_vector(run->job, row->role));
        if (!copy->is_made)
            continue;
        const struct staged_array *same = copy_of_the_same(run, row);
        if (same) {
            *copy = *same;
            copy->is_shared = true;
            continue;
        }
        copy->is_shared = false;
        copy->offset = divide_up(run->size, COPY_ALIGNMENT) * COPY_ALIGNMENT;
        if (!packing_plan(&row->view, &copy->packing) || copy->offset + copy->packing.size > INT64_MAX)
            return fail(err, SCAND_ERR_NO_MEMORY, "%s has more bytes than any memory", row->view.name);
        run->size = copy->offset + copy->packing.size + 1; /* so that even an empty copy gets a buffer */
    }
    return 0;
}

/* ---- There and back ---- */

/* Whether an output has room that the job fills only as far as its result says. */
static bool has_room(const struct staged_run *run, const struct operand_row *row)
{
    bool has_runs = run->table.cut == ROLE_HEADS || run->table.cut == ROLE_KEYS;
    return run->job->kind == SCAND_SELECT || (has_runs && !is_vector(run->job, row->role));
}

/* Such an output is copied both ways, since the job need not write all of it, or just its start: an indexed
 * one, one with room in each of many lines, and a select's count, which some failures write. */
static bool may_be_left_alone(const struct staged_run *run, const struct operand_row *row)
{
    return row->is_indexed || (has_room(run, row) && row->view.shape.rank > 1) ||
           row->role == ROLE_KEPT_COUNT;
}

static void copy_in(struct staged_run *run)
{
    FOR_EACH_ROW(row, &run->table) {
        const struct staged_array *copy = copy_of(run, row);
        if (!copy->is_made)
            continue;
        if (!copy->is_shared && (!role_is_written(row->role) || may_be_left_alone(run, row)))
            packing_move(&copy->packing, pointer_to(row->view.begin), run->buffer->data + copy->offset,
                         INTO_COPY);
        scand_array *array = job_operand(run->job, row->role, row->field);
        *array = (scand_array){run->buffer, copy->offset + copy->packing.first,
                               array->strides ? copy->packing.strides : NULL, .type = array->type};
    }
}

/* What is copied back of an output, after a job that succeeded. */
static struct view written_part(const struct staged_run *run, const struct operand_row *row,
                                uint64_t segments)
{
    struct view part = row->view;
    if (has_room(run, row) && !may_be_left_alone(run, row)) {
        uint64_t count = row->role == ROLE_OTHERS ? run->table.count - segments : segments;
        part.shape.extents[0] = min_u64(part.shape.extents[0], count);
        view_lay_out(&part, row->view.strides, NULL);
    }
    return part;
}

static void copy_out(struct staged_run *run, const scand_result *result)
{
    FOR_EACH_ROW(row, &run->table) {
        const struct staged_array *copy = copy_of(run, row);
        if (!copy->is_made || !role_is_written(row->role) ||
            (result->error.code && row->role != ROLE_KEPT_COUNT))
            continue;
        struct view part = written_part(run, row, result->segments);
        struct packing packing;
        packing_plan(&part, &packing);
        uint64_t offset = copy->offset + copy->packing.first - packing.first;
        packing_move(&packing, pointer_to(part.begin), run->buffer->data + offset, OUT_OF_COPY);
    }
}

static void run_with_copies(scand_client *client, scand_job *job, const struct cancel_scope *scope,
                            scand_result *result)
{
    struct staged_run run;
    begin_run(&run, job);
    int status = job_validate(client, job, &run.table, &result->error);
    if (status == 0)
        status = job_lend(client, job, &run.table, &run.loans, &result->error);
    run.is_chunked = status == 0 && goes_in_chunks(&run);
    if (status == 0)
        status = place_copies(&run, &result->error);
    if (status == 0 && run.size > 0)
        status = scand_buffer_borrow(client, run.size, &run.buffer, &result->error);
    if (status < 0) {
        job_refuse(client, result);
        job_recall(&run.loans);
        return;
    }

    copy_in(&run);
    if (run.is_chunked)
        staging_run(client, job, &run.table, scope, result);
    else
        job_run_in_buffers(client, job, scope, result);
    copy_out(&run, result);
    job_recall(&run.loans);

    if (run.size > LARGEST_KEPT)
        scand_buffer_destroy(run.buffer);
    else
        scand_buffer_return(run.buffer);
}

/* ---- The call ---- */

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
