/* A job of several dimensions, spread along its axis. A carry serves one line, and costs a few jobs and
 * messages. So long lines go one at a time, as spread.c has it. Short ones change hands instead: each rank
 * gets the whole of a share of them, runs one job, and sends the results back. */
#include <limits.h>
#include <string.h>

#include "client/mpi/calls.h"
#include "common/error.h"
#include "common/job/job.h"
#include "common/util.h"

enum { SHORT_PART = 4096 }; /* so many elements take about as long to send as a line's carries do */

/* The caller's job, in which each array has strides. */
struct lines {
    struct collective *call;
    scand_job job;
    int64_t in_strides[SCAND_MAX_RANK], out_strides[SCAND_MAX_RANK], total_strides[SCAND_MAX_RANK];
    uint64_t count, part; /* of lines; and this rank's length along them */
    size_t in_size, out_size;
};

/* ---- Shapes ---- */

/* Row-major, with that length along the axis. */
static const int64_t *pack(const scand_job *job, uint64_t length, uint64_t size, int64_t *strides)
{
    for (uint32_t d = job->rank; d-- > 0; size *= d == job->axis ? length : job->extents[d])
        strides[d] = (int64_t)size;
    return strides;
}

static size_t element_size(const scand_job *job, uint32_t role, uint32_t type)
{
    const scand_layout *layout = scand_op_layout(job->op, role);
    return layout ? layout->size : scand_type_size(type);
}

static scand_array *totals_of(scand_job *job)
{
    return job->kind == SCAND_REDUCE ? &job->out : &job->totals;
}

static void step_to_line(const scand_job *job, uint64_t line, scand_array *array)
{
    if (!array_is_given(array))
        return;
    for (uint32_t d = job->rank; d-- > 0;) {
        uint64_t extent = d == job->axis ? 1 : max_u64(job->extents[d], 1);
        array->offset += line % extent * (uint64_t)array->strides[d];
        line /= extent;
    }
    array->strides += job->axis;
}

static scand_job line_job(const struct lines *lines, uint64_t line)
{
    scand_job job = lines->job;
    step_to_line(&lines->job, line, &job.in);
    step_to_line(&lines->job, line, &job.out);
    step_to_line(&lines->job, line, &job.totals);
    job.rank = job.axis = 0;
    memset(job.extents, 0, sizeof job.extents);
    job.extents[0] = lines->part;
    return job;
}

static int describe(struct lines *lines, scand_error *err)
{
    scand_job *job = &lines->job;
    if (job->axis >= job->rank)
        return fail(err, SCAND_ERR_INVALID, "axis: there is no axis %u in %u dimensions", job->axis,
                    job->rank);
    if (job->carry_count || job->first_index || array_is_given(&job->carry_out))
        return fail(err, SCAND_ERR_INVALID,
                    "carries, carry_out and first_index are for a job of one dimension");
    lines->part = job->extents[job->axis];
    lines->count = 1;
    for (uint32_t d = 0; d < job->rank; d++)
        if (d != job->axis && __builtin_mul_overflow(lines->count, job->extents[d], &lines->count))
            return fail(err, SCAND_ERR_LIMIT, "extents: there are more than 2^64 lines");
    lines->in_size = element_size(job, SCAND_OP_INPUT, job->in.type);
    lines->out_size = element_size(job, SCAND_OP_OUTPUT, job->out.type);
    if (!lines->in_size || !lines->out_size)
        return fail(err, SCAND_ERR_INVALID,
                    "%s.type: across ranks, a job of several dimensions must name one",
                    lines->in_size ? "out" : "in");
    if (job->totals.type && job->totals.type != job->out.type && !scand_op_layout(job->op, SCAND_OP_OUTPUT))
        return fail(err, SCAND_ERR_INVALID, "totals.type must be the output's");

    scand_array *totals = totals_of(job);
    if (!job->in.strides)
        job->in.strides = pack(job, lines->part, lines->in_size, lines->in_strides);
    if (!totals->strides && array_is_given(totals))
        totals->strides = pack(job, 1, lines->out_size, lines->total_strides);
    if (!job->out.strides)
        job->out.strides = pack(job, lines->part, lines->out_size, lines->out_strides);
    scand_job first = line_job(lines, 0);
    return job_check_divisible(&first, "a job across ranks", err);
}

/* ---- Short lines ---- */

struct exchange {
    uint64_t length;             /* of a whole line */
    uint64_t share;              /* how many lines this rank gets */
    const uint64_t *parts;       /* each rank's length */
    struct slices shares;        /* of the lines */
    struct slices own, received; /* of this rank's parts of all lines; of all ranks' parts of its share */
    scand_buffer *buffer;
    char *own_parts, *blocks, *whole_in, *whole_out, *own_totals, *all_totals;
};

static void slice(struct slices slices, int rank, uint64_t count)
{
    slices.counts[rank] = (int)count;
    slices.starts[rank] = rank ? slices.starts[rank - 1] + slices.counts[rank - 1] : 0;
}

static char *take(char **room, uint64_t size)
{
    return (*room += size) - size;
}

static uint64_t share_of(const struct lines *lines, int rank)
{
    uint64_t ranks = (uint64_t)lines->call->group.size;
    return lines->count / ranks + ((uint64_t)rank < lines->count % ranks);
}

static int exchange_open(const struct lines *lines, struct exchange *x)
{
    struct group *group = &lines->call->group;
    x->share = share_of(lines, group->rank);
    uint64_t width = divide_up(max_u64(lines->in_size, lines->out_size), sizeof(uint64_t)) * sizeof(uint64_t);
    /* None is empty, since Open MPI takes two equal addresses for an exchange in place. */
    uint64_t own = (lines->count * lines->part + 1) * width, whole = (x->share * x->length + 1) * width;
    uint64_t totals = lines->count * width, list = (uint64_t)group->size * sizeof(int);
    if (scand_buffer_borrow(lines->call->client, own + 3 * whole + 2 * totals + 6 * list, &x->buffer,
                            &group->error) < 0)
        return group->error.code;
    char *room = scand_buffer_data(x->buffer);
    x->own_parts = take(&room, own);
    x->blocks = take(&room, whole);
    x->whole_in = take(&room, whole);
    x->whole_out = take(&room, whole);
    x->own_totals = take(&room, totals);
    x->all_totals = take(&room, totals);
    struct slices *all[] = {&x->shares, &x->own, &x->received};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        all[i]->counts = (int *)(void *)take(&room, list);
        all[i]->starts = (int *)(void *)take(&room, list);
    }
    for (int rank = 0; rank < group->size; rank++) {
        slice(x->shares, rank, share_of(lines, rank));
        slice(x->own, rank, share_of(lines, rank) * lines->part);
        slice(x->received, rank, x->share * x->parts[rank]);
    }
    return 0;
}

static scand_array in_buffer(const struct exchange *x, const char *place, uint32_t type)
{
    return (scand_array){x->buffer, (uint64_t)(place - x->own_parts), .type = type};
}

/* Copies between one of the caller's arrays and packed lines of that length. */
static void copy_lines(const struct lines *lines, scand_array theirs, scand_array ours, uint64_t length,
                       bool is_input)
{
    int64_t strides[SCAND_MAX_RANK];
    scand_job copy = {.kind = SCAND_COPY,
                      .tag = lines->job.tag,
                      .rank = lines->job.rank,
                      .record_size = is_input ? lines->in_size : lines->out_size};
    memcpy(copy.extents, lines->job.extents, sizeof copy.extents);
    copy.extents[lines->job.axis] = length;
    ours.strides = pack(&lines->job, 1, length * copy.record_size, strides);
    strides[lines->job.axis] = (int64_t)copy.record_size;
    theirs.type = 0;
    copy.in = is_input ? theirs : ours;
    copy.out = is_input ? ours : theirs;
    if (length > 0)
        collective_run(lines->call, &copy);
}

/* Between whole lines, and a block of their parts for each rank. */
static void regroup(const struct lines *lines, const struct exchange *x, bool is_input)
{
    size_t size = is_input ? lines->in_size : lines->out_size;
    char *block = x->blocks, *whole = is_input ? x->whole_in : x->whole_out;
    for (int rank = 0; rank < lines->call->group.size; whole += x->parts[rank++] * size)
        for (uint64_t line = 0; line < x->share; line++, block += x->parts[rank] * size) {
            char *part = whole + line * x->length * size;
            memcpy(is_input ? part : block, is_input ? block : part, x->parts[rank] * size);
        }
}

static void run_share(const struct lines *lines, const struct exchange *x, bool has_totals)
{
    scand_job job = lines->job;
    job.rank = 2;
    job.axis = 1;
    memset(job.extents, 0, sizeof job.extents);
    job.extents[0] = x->share;
    job.extents[1] = x->length;
    job.in = in_buffer(x, x->whole_in, job.in.type);
    job.out = in_buffer(x, x->whole_out, job.out.type);
    if (has_totals)
        *totals_of(&job) = in_buffer(x, x->own_totals, job.out.type);
    if (x->share > 0)
        collective_run(lines->call, &job);
}

static int exchange_lines(struct lines *lines, struct exchange *x)
{
    struct group *group = &lines->call->group;
    scand_job *job = &lines->job;
    bool has_totals = job->kind == SCAND_REDUCE || array_is_given(&job->totals);
    if (collective_check_length(lines->call, job, x->length) == 0 && exchange_open(lines, x) == 0)
        copy_lines(lines, job->in, in_buffer(x, x->own_parts, 0), lines->part, true);
    if (group_agree(group) < 0 ||
        group_exchange(group, x->own_parts, x->own, x->blocks, x->received, lines->in_size) < 0)
        return group->error.code;
    regroup(lines, x, true);
    run_share(lines, x, has_totals);
    if (group_agree(group) < 0)
        return group->error.code;
    if (job->kind == SCAND_SCAN) {
        regroup(lines, x, false);
        if (group_exchange(group, x->blocks, x->received, x->own_parts, x->own, lines->out_size) < 0)
            return group->error.code;
        copy_lines(lines, job->out, in_buffer(x, x->own_parts, 0), lines->part, false);
    }
    if (has_totals) {
        if (group_gather_slices(group, x->own_totals, x->all_totals, x->shares, lines->out_size) < 0)
            return group->error.code;
        copy_lines(lines, *totals_of(job), in_buffer(x, x->all_totals, 0), 1, false);
    }
    return group_agree(group);
}

/* ---- Either ---- */

/* This finds what is wrong with the operator, the types and `init`, even where there are no lines. */
static int try_empty_line(const struct lines *lines)
{
    scand_job job = line_job(lines, 0);
    job.kind = SCAND_SCAN;
    job.extents[0] = 0;
    job.totals = (scand_array){0};
    spread_run(lines->call, &job);
    return lines->call->group.error.code;
}

static void run_by_length(struct lines *lines, const uint64_t *parts)
{
    struct group *group = &lines->call->group;
    struct exchange x = {.parts = parts};
    uint64_t longest = 0;
    for (int rank = 0; rank < group->size; x.length += parts[rank++])
        longest = max_u64(longest, parts[rank]);
    if (longest <= SHORT_PART &&
        lines->count <= (INT_MAX - x.length) / (longest + 1)) { /* MPI counts in int */
        exchange_lines(lines, &x);
        scand_buffer_return(x.buffer);
        return;
    }
    for (uint64_t line = 0; line < lines->count && !group->error.code; line++) {
        scand_job job = line_job(lines, line);
        spread_run(lines->call, &job);
    }
}

void lines_run(struct collective *call, const scand_job *job)
{
    struct group *group = &call->group;
    struct lines lines = {call, .job = *job};
    scand_buffer *parts = NULL;
    if (describe(&lines, &group->error) == 0)
        scand_buffer_borrow(call->client, (size_t)group->size * sizeof lines.part, &parts, &group->error);
    if (group_begin(group, job, NULL, &(uint64_t){0}) == 0 && try_empty_line(&lines) == 0 &&
        lines.count > 0 && group_gather(group, &lines.part, scand_buffer_data(parts), sizeof lines.part) == 0)
        run_by_length(&lines, scand_buffer_data(parts));
    scand_buffer_return(parts);
}
