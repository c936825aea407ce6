/* A job on an array that is spread over ranks. Each rank reduces its part to a carry, all gather the carries,
 * and each scans its part from those before it. The daemons do all the folding, in jobs that may have no
 * elements, so nothing here knows a type or an operator. */
#include <stdbool.h>
#include <string.h>

#include "client/mpi/calls.h"
#include "common/error.h"
#include "common/job/job.h"

/* The carries of a call, in a host buffer. */
struct spread_scratch {
    scand_carry unwanted; /* room for an element of any type */
    scand_carry part, whole;
    scand_carry chain[]; /* the start, then each rank's part, in the order of the scan */
};

struct spread {
    struct collective *call;
    scand_job job;

    scand_buffer *buffer;
    struct spread_scratch *scratch;
    uint64_t first_index; /* of this rank's part */
    uint32_t part_engine; /* 0: the job's own */
};

/* ---- This rank's jobs. Each notes a failure in the group. ---- */

static scand_array in_scratch(const struct spread *s, const void *place, uint32_t type)
{
    return (scand_array){s->buffer, (uint64_t)((const char *)place - (char *)s->scratch), .type = type};
}

/* The template of every other job. It has no elements, and its output is discarded. */
static scand_job empty_job(const struct spread *s, uint32_t kind)
{
    return (scand_job){.tag = s->job.tag,
                       .kind = kind,
                       .op = s->job.op,
                       .in = in_scratch(s, &s->scratch->unwanted, s->job.in.type),
                       .out = in_scratch(s, &s->scratch->unwanted, s->job.out.type),
                       .flags = s->job.flags & ~(uint32_t)SCAND_EXCLUSIVE,
                       .acc_type = s->job.acc_type,
                       .engine = s->job.engine};
}

static scand_job part_job(const struct spread *s, uint32_t kind)
{
    scand_job job = empty_job(s, kind);
    job.in = s->job.in;
    job.extents[0] = s->job.extents[0];
    job.first_index = s->first_index;
    return job;
}

static void link_carries(const struct spread *s, scand_job *job, const scand_carry *from, int count,
                         scand_carry *to)
{
    job->carries = count ? in_scratch(s, from, 0) : (scand_array){0};
    job->carry_count = (uint32_t)count;
    job->carry_out = to ? in_scratch(s, to, 0) : (scand_array){0};
}

static void fold_start(struct spread *s)
{
    scand_job job = empty_job(s, SCAND_SCAN);
    link_carries(s, &job, NULL, 0, &s->scratch->chain[0]);
    job.init = s->job.init;
    job.init_type = s->job.init_type;
    job.carries = s->job.carries;
    job.carry_count = s->job.carry_count;
    collective_run(s->call, &job);
}

static bool is_gpu_memory(const struct spread *s, const scand_array *array)
{
    return array->buffer && !scand_buffer_data(array->buffer) && scand_gpu_name(s->call->client);
}

/* The next rank starts where this one's scan ends only if the scan is grouped as this reduce was, so one
 * engine does both. A user's operator has no such promise, and may have more carries than the GPU takes. */
static void reduce_part(struct spread *s)
{
    scand_job job = part_job(s, SCAND_REDUCE);
    link_carries(s, &job, NULL, 0, &s->scratch->part);
    if (job.engine == SCAND_ENGINE_AUTO &&
        (is_gpu_memory(s, &s->job.out) || is_gpu_memory(s, &s->job.totals)))
        job.engine = SCAND_ENGINE_GPU;
    collective_run(s->call, &job);
    if (!scand_op_layout(job.op, SCAND_OP_ACCUMULATOR))
        s->part_engine = s->call->result.engine;
}

/* The totals that it writes are provisional. They are given so that the daemon checks them for overlap. */
static void scan_part(struct spread *s, int place)
{
    scand_job job = part_job(s, SCAND_SCAN);
    link_carries(s, &job, s->scratch->chain, place, &s->scratch->whole);
    job.out = s->job.out;
    job.totals = s->job.totals;
    job.flags = s->job.flags;
    job.engine = s->part_engine ? s->part_engine : job.engine;
    collective_run(s->call, &job);
}

static void fold_chain(struct spread *s)
{
    scand_job job = empty_job(s, SCAND_SCAN);
    link_carries(s, &job, s->scratch->chain, 1 + s->call->group.size, &s->scratch->whole);
    collective_run(s->call, &job);
}

static bool wants_value(const struct spread *s)
{
    return s->job.kind == SCAND_REDUCE || array_is_given(&s->job.totals);
}

static void store_whole(struct spread *s)
{
    scand_job job = empty_job(s, wants_value(s) ? SCAND_REDUCE : SCAND_SCAN);
    link_carries(s, &job, &s->scratch->whole, 1, NULL);
    job.carry_out = s->job.carry_out;
    if (wants_value(s))
        job.out = s->job.kind == SCAND_REDUCE ? s->job.out : s->job.totals;
    job.out.type = s->job.out.type;
    collective_run(s->call, &job);
}

/* ---- The order of the scan ---- */

/* A rank's place in the chain. */
static int place_of(const struct spread *s, int rank)
{
    return s->job.flags & SCAND_REVERSE ? s->call->group.size - rank : 1 + rank;
}

static void reverse_carries(scand_carry *first, scand_carry *last)
{
    for (; first < last; first++, last--) {
        scand_carry earlier = *first;
        *first = *last;
        *last = earlier;
    }
}

/* The rank that scans the last element; -1 if there are none. */
static int last_rank(const struct spread *s)
{
    int last = -1;
    for (int rank = 0; rank < s->call->group.size; rank++)
        if (s->scratch->chain[place_of(s, rank)].has_value &&
            (last < 0 || place_of(s, rank) > place_of(s, last)))
            last = rank;
    return last;
}

/* ---- The rounds. Each is collective, and fails on all ranks or none. ---- */

static void prepare(struct spread *s)
{
    size_t size = sizeof *s->scratch + (1 + (size_t)s->call->group.size) * sizeof(scand_carry);
    if (job_check_divisible(&s->job, "a job across ranks", &s->call->group.error) < 0 ||
        scand_buffer_borrow(s->call->client, size, &s->buffer, &s->call->group.error) < 0)
        return;
    s->scratch = memset(scand_buffer_data(s->buffer), 0, size);
    fold_start(s);

    /* The daemon would tell only the first rank, while the others overwrote their arrays. */
    bool has_start = s->scratch->chain[0].has_value || scand_op_has_identity(s->job.op);
    if (!s->call->group.error.code && s->job.flags & SCAND_EXCLUSIVE && !has_start)
        error_set(&s->call->group.error, SCAND_ERR_INVALID,
                  "init: an exclusive scan needs one, since the operator has no identity");
}

static int reduce_parts(struct spread *s)
{
    struct group *group = &s->call->group;
    uint64_t before = 0;
    if (!group->error.code)
        prepare(s);
    if (group_begin(group, &s->job, s->scratch ? s->scratch->chain : NULL, &before) < 0 || !s->scratch)
        return SCAND_ERR_SYSTEM;
    s->first_index = s->job.first_index + before;
    if (s->job.extents[0] > 0 && collective_check_length(s->call, &s->job, before + s->job.extents[0]) == 0)
        reduce_part(s);
    return group_agree(group);
}

static int scan_parts(struct spread *s)
{
    struct group *group = &s->call->group;
    scand_carry *chain = s->scratch->chain;
    if (group_gather(group, &s->scratch->part, chain + 1, sizeof *chain) < 0)
        return SCAND_ERR_SYSTEM;
    if (s->job.flags & SCAND_REVERSE)
        reverse_carries(chain + 1, chain + group->size);
    if (s->job.kind == SCAND_SCAN && s->job.extents[0] > 0)
        scan_part(s, place_of(s, group->rank));
    return 0;
}

/* All ranks take one rank's total, since their engines may round differently. In a scan it is the last
 * result. */
static int share_whole(struct spread *s)
{
    struct group *group = &s->call->group;
    int last = s->job.kind == SCAND_SCAN ? last_rank(s) : -1, root = last < 0 ? 0 : last;
    if (last < 0 && group->rank == root && !group->error.code)
        fold_chain(s);
    int status = group_agree(group);
    if (status == 0)
        status = group_broadcast(group, root, &s->scratch->whole, sizeof s->scratch->whole);
    if (status == 0)
        store_whole(s);
    return status;
}

void spread_run(struct collective *call, const scand_job *job)
{
    struct spread *s = &(struct spread){call, .job = *job};
    int status = reduce_parts(s);
    if (status == 0)
        status = scan_parts(s);
    if (status == 0 && (wants_value(s) || array_is_given(&s->job.carry_out)))
        status = share_whole(s);
    if (status == 0)
        group_agree(&s->call->group);
    scand_buffer_return(s->buffer);
}
