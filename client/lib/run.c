/* scand_run, and the one-line calls on top of it. Arrays that the daemon cannot see are copied to where it
 * can: a long, plain vector through staging.c's ring, and any other whole. Any thread. */
#include "client/lib/buffer.h"
#include "client/lib/client.h"
#include "client/lib/jobs.h"
#include "client/lib/packing.h"
#include "client/lib/staging.h"
#include "client/lib/survey.h"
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
    struct view views[ROLE_LIMIT];
    bool is_chunked;
    struct copy copies[ROLE_LIMIT];
    uint64_t size;
    scand_buffer *buffer;
};

/* ---- Which way each array goes ---- */

static bool is_vector(const scand_job *job, enum role role)
{
    return role == IN || (role == OUT && job->kind != SCAND_REDUCE);
}

static bool goes_in_chunks(const struct detour *d)
{
    scand_job fold = *d->job;
    fold.kind = fold.kind == SCAND_COPY ? SCAND_SCAN : fold.kind;
    bool is_long = false;
    for (enum role role = 0; role < ROLE_LIMIT; role++) {
        const struct view *view = &d->views[role];
        if (!is_vector(d->job, role))
            continue;
        if (!view_has_bytes(view) || !view_is_packed(view))
            return false;
        is_long |= !view->buffer && view->end - view->begin > STAGING_CHUNK_BYTES;
    }
    return is_long && job_check_divisible(&fold, "", NULL) == 0;
}

static const struct copy *copy_of_the_same(const struct detour *d, enum role role)
{
    for (enum role other = 0; other < role; other++)
        if (d->copies[other].is_made && view_is_same(&d->views[role], &d->views[other]))
            return &d->copies[other];
    return NULL;
}

static int place_copies(struct detour *d, scand_error *err)
{
    for (enum role role = 0; role < ROLE_LIMIT; role++) {
        if (!array_is_at_address(job_array(d->job, role)) || (d->is_chunked && is_vector(d->job, role)))
            continue;
        struct copy *copy = &d->copies[role];
        const struct copy *same = copy_of_the_same(d, role);
        if (same) {
            *copy = *same;
            continue;
        }
        copy->is_made = true;
        copy->offset = divide_up(d->size, COPY_ALIGNMENT) * COPY_ALIGNMENT;
        if (!packing_plan(&d->views[role], &copy->packing) || copy->offset + copy->packing.size > INT64_MAX)
            return fail(err, SCAND_ERR_NO_MEMORY, "%s has more bytes than any memory", d->views[role].name);
        d->size = copy->offset + copy->packing.size + 1; /* so that even an empty copy gets a buffer */
    }
    return 0;
}

/* ---- There and back ---- */

static void move(const struct detour *d, enum role role, enum direction direction)
{
    const struct copy *copy = &d->copies[role];
    if (copy->is_made)
        packing_move(&copy->packing, pointer_to(d->views[role].begin), d->buffer->data + copy->offset,
                     direction);
}

/* Totals of runs may not fill their room, and what they leave must stay as it was. */
static bool is_partly_written(const scand_job *job, enum role role)
{
    return !is_vector(job, role) && (array_is_given(&job->heads) || array_is_given(&job->keys));
}

static void copy_in(struct detour *d)
{
    for (enum role role = 0; role < ROLE_LIMIT; role++) {
        const struct copy *copy = &d->copies[role];
        scand_array *array = job_array(d->job, role);
        if (role < OUT || is_partly_written(d->job, role))
            move(d, role, INTO_COPY);
        if (copy->is_made)
            *array = (scand_array){d->buffer, copy->offset + copy->packing.first,
                                   array->strides ? copy->packing.strides : NULL, .type = array->type};
    }
}

static void run_with_copies(scand_client *client, scand_job *job, const struct series *series,
                            scand_result *result)
{
    struct detour d = {.job = job};
    int status = survey_views(client, job, d.views, &result->error);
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
    status = d.is_chunked ? staging_run(client, job, series, d.views[IN].element_size,
                                        d.views[OUT].element_size, result)
                          : job_run_in_buffers(client, job, series, result);
    for (enum role role = OUT; role < ROLE_LIMIT && status == 0; role++)
        move(&d, role, OUT_OF_COPY);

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
