/* Each chunk is filled, started, and then waited for and drained. Any of the call's threads takes whichever
 * step is ready, so the copies overlap each other and the daemon's work, with helpers or without.
 * Chunks start in order, each from the carry that the one before leaves in the ring's header. */
#include "client/lib/blocking/staging.h"

#include <sched.h>
#include <signal.h>
#include <string.h>

#include "client/lib/connection/client.h"
#include "client/lib/connection/recovery.h"
#include "client/lib/handles/buffer.h"
#include "client/lib/jobs/encode.h"
#include "client/lib/jobs/jobs.h"
#include "common/fold/types.h"
#include "common/job/job.h"

/* The ring's bytes: two carries that chunks write by turns, then the slots. */
enum { SLOTS_OFFSET = 4096 };

enum { LINE_GRAIN = 64 }; /* elements; it keeps every part of a slot on a cache line of its own */

struct slot {
    enum { SLOT_FREE, SLOT_FILLED, SLOT_BUSY } state;
    struct encoded_job job;
};

struct pipeline {
    scand_client *client;
    const scand_job *job;
    const struct cancel_scope *scope;
    const uint8_t *in; /* NULL unless its elements pass through the slots */
    uint8_t *out;      /* likewise */
    size_t in_size, out_size;
    bool suspends; /* between chunks: see JOB_SUSPENDS */
    uint64_t chunk_length, chunk_count;
    uint64_t slot_bytes, out_offset; /* of the output in a slot: 0 if it takes the input's place */
    scand_buffer *ring;

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t changed;
    uint64_t next_to_fill, next_to_start, next_to_drain;
    scand_result result; /* its engine is the first chunk's. The rest wait for that, and use the same */
    struct slot slots[STAGING_DEPTH];
};

static bool sums_floats(const scand_job *job)
{
    const scand_op *op = job->op ? job->op : SCAND_SUM;
    struct job_types types = {job->in.type, job->acc_type, job->out.type};
    return job->kind != SCAND_COPY && !op->handle && job_types_resolve(op, &types, NULL) == 0 &&
           op_sums_floats(op, types.acc);
}

/* Cuts the job into chunks, and returns the bytes of ring that they need. */
static uint64_t lay_out(struct pipeline *p)
{
    uint64_t count = p->job->extents[0];
    size_t in_size = p->in ? p->in_size : 0, out_size = p->out ? p->out_size : 0;
    size_t element_bytes = max_u64(1, in_size == out_size ? in_size : in_size + out_size);
    uint64_t longest = p->suspends ? CHUNK_GRAIN_BYTES / max_u64(1, max_u64(p->in_size, p->out_size))
                                   : STAGING_CHUNK_BYTES / element_bytes;
    p->chunk_length = min_u64(divide_up(count, LINE_GRAIN), longest / LINE_GRAIN) * LINE_GRAIN;
    p->chunk_count = divide_up(count, p->chunk_length);
    p->slot_bytes = p->chunk_length * element_bytes;
    p->out_offset = p->slot_bytes - p->chunk_length * out_size;
    return SLOTS_OFFSET + min_u64(p->chunk_count, STAGING_DEPTH) * p->slot_bytes;
}

/* ---- One chunk ---- */

struct chunk {
    struct slot *slot;
    uint64_t first, length; /* elements */
    uint64_t offset;        /* of its slot in the ring */
};

static struct chunk chunk_at(struct pipeline *p, uint64_t index)
{
    uint64_t count = p->job->extents[0], done = index * p->chunk_length;
    uint64_t length = min_u64(count - done, p->chunk_length);
    return (struct chunk){.slot = &p->slots[index % STAGING_DEPTH],
                          .first = p->job->flags & SCAND_REVERSE ? count - done - length : done,
                          .length = length,
                          .offset = SLOTS_OFFSET + index % STAGING_DEPTH * p->slot_bytes};
}

static scand_array in_ring(const struct pipeline *p, uint64_t offset, uint32_t type)
{
    return (scand_array){.buffer = p->ring, .offset = offset, .type = type};
}

static void join_chunk(const struct pipeline *p, uint64_t index, uint64_t first, scand_job *job)
{
    job->first_index += first;
    if (index > 0) {
        job->engine = p->result.engine;
        job->init = NULL;
        job->init_type = 0;
        job->carries = in_ring(p, (index - 1) % 2 * sizeof(scand_carry), 0);
        job->carry_count = 1;
        job->flags |= p->suspends ? JOB_RESUMES : 0;
    }
    if (index + 1 < p->chunk_count) {
        job->carry_out = in_ring(p, index % 2 * sizeof(scand_carry), 0);
        job->flags |= p->suspends ? JOB_SUSPENDS : 0;
    }
}

static void start_chunk(struct pipeline *p, uint64_t index)
{
    struct chunk chunk = chunk_at(p, index);
    scand_job job = *p->job;
    job.extents[0] = chunk.length;
    if (p->in)
        job.in = in_ring(p, chunk.offset, job.in.type);
    else
        job.in.offset += chunk.first * p->in_size;
    if (p->out)
        job.out = in_ring(p, chunk.offset + p->out_offset, job.out.type);
    else if (job.kind != SCAND_REDUCE)
        job.out.offset += chunk.first * p->out_size;
    if (job.kind != SCAND_COPY)
        join_chunk(p, index, chunk.first, &job);

    chunk.slot->state = SLOT_BUSY;
    encode_job(p->client, &job, sizeof job, &chunk.slot->job);
    chunk.slot->job.call.scope = p->scope;
    channel_start(&p->client->channel, &chunk.slot->job.call);
}

/* ---- The steps. Each has the lock, and lets go of it to copy or wait ---- */

static void start_filled_chunks(struct pipeline *p)
{
    while (!p->result.error.code && (p->next_to_start == 0 || p->result.engine) &&
           p->slots[p->next_to_start % STAGING_DEPTH].state == SLOT_FILLED)
        start_chunk(p, p->next_to_start++);
}

static void fill(struct pipeline *p, struct chunk chunk)
{
    chunk.slot->state = SLOT_BUSY;
    pthread_mutex_unlock(&p->lock);
    if (p->in)
        memcpy(p->ring->data + chunk.offset, p->in + chunk.first * p->in_size, chunk.length * p->in_size);
    pthread_mutex_lock(&p->lock);
    chunk.slot->state = SLOT_FILLED;
    start_filled_chunks(p);
    pthread_cond_broadcast(&p->changed);
}

static void drain(struct pipeline *p, struct chunk chunk)
{
    struct channel_call *call = &chunk.slot->job.call;
    pthread_mutex_unlock(&p->lock);
    int status = channel_finish(&p->client->channel, call, NULL);
    pthread_mutex_lock(&p->lock);
    if (status < 0 && !p->result.error.code)
        p->result.error = call->result.error;
    p->result.engine_ns += call->result.engine_ns;
    if (status == 0 && !p->result.engine) {
        p->result.segments = call->result.segments;
        p->result.engine = call->result.engine;
        start_filled_chunks(p);
        pthread_cond_broadcast(&p->changed);
    }

    if (p->out && !p->result.error.code) {
        pthread_mutex_unlock(&p->lock);
        memcpy(p->out + chunk.first * p->out_size, p->ring->data + chunk.offset + p->out_offset,
               chunk.length * p->out_size);
        pthread_mutex_lock(&p->lock);
    }
    chunk.slot->state = SLOT_FREE;
    pthread_cond_broadcast(&p->changed);
}

/* After an error nothing more is started, but what has been is still waited for. */
static void *work(void *pipeline)
{
    struct pipeline *p = pipeline;
    pthread_mutex_lock(&p->lock);
    while (p->next_to_drain < (p->result.error.code ? p->next_to_start : p->chunk_count)) {
        bool can_fill = !p->result.error.code && p->next_to_fill < p->chunk_count &&
                        p->slots[p->next_to_fill % STAGING_DEPTH].state == SLOT_FREE;
        if (can_fill)
            fill(p, chunk_at(p, p->next_to_fill++));
        else if (p->next_to_drain < p->next_to_start)
            drain(p, chunk_at(p, p->next_to_drain++));
        else
            pthread_cond_wait(&p->changed, &p->lock);
    }
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

/* ---- Threads ---- */

/* Returns how many it started; any number will do. They take none of the program's signals. */
static size_t start_helpers(struct pipeline *p, pthread_t helpers[STAGING_MAX_HELPERS])
{
    uint64_t wanted = min_u64(p->chunk_count / STAGING_CHUNKS_PER_HELPER, STAGING_MAX_HELPERS);
    if (wanted == 0)
        return 0;
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0)
        wanted = min_u64(wanted, (uint64_t)CPU_COUNT(&cores) - 1);

    /* But for a fault in the program's own arrays, which its handler may be there to mend. */
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    size_t count = 0;
    while (count < wanted && pthread_create(&helpers[count], NULL, work, p) == 0)
        count++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return count;
}

int staging_run(scand_client *client, const scand_job *job, const struct cancel_scope *scope, size_t in_size,
                size_t out_size, scand_result *result)
{
    struct pipeline p = {.client = client,
                         .job = job,
                         .scope = scope,
                         .in = job->in.buffer ? NULL : pointer_to(job->in.offset),
                         .out = job->out.buffer ? NULL : pointer_to(job->out.offset),
                         .in_size = in_size,
                         .out_size = out_size,
                         .suspends = sums_floats(job),
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .changed = PTHREAD_COND_INITIALIZER,
                         .result.tag = job->tag};
    if (scand_buffer_borrow(client, lay_out(&p), &p.ring, &result->error) < 0)
        return job_refuse(client, result);

    pthread_t helpers[STAGING_MAX_HELPERS];
    connection_hold(client);
    size_t helper_count = start_helpers(&p, helpers);
    work(&p);
    while (helper_count > 0)
        pthread_join(helpers[--helper_count], NULL);
    connection_release(client);
    pthread_cond_destroy(&p.changed);
    pthread_mutex_destroy(&p.lock);

    scand_buffer_return(p.ring);
    *result = p.result;

    /* A later chunk may have succeeded. A lost connection breaks links by itself. */
    int status = result->error.code;
    return status < 0 && status != SCAND_ERR_LOST ? job_refuse(client, result) : status;
}
