/* The pipeline's steps are copies, which any number of threads may make at once. A chunk is only started when
 * it is run, and waited for when it is written, so the copies overlap the daemon's work even without helpers.
 */
#include "client/lib/blocking/staging.h"

#include <sched.h>

#include "client/lib/connection/recovery.h"
#include "client/lib/handles/buffer.h"
#include "client/lib/jobs/encode.h"
#include "client/lib/jobs/jobs.h"
#include "common/copy.h"
#include "common/job/job.h"

/* The ring's bytes: the carries, then the slots. */
enum { SLOTS_OFFSET = 4096 };

enum { LINE_GRAIN = 64 }; /* elements; it keeps every part of a slot on a cache line of its own */

/* The input or the output. */
struct staged_vector {
    uint8_t *memory;       /* NULL unless its elements pass through the slots */
    uint64_t element_size; /* 0 for a reduce's output, which is the same for every chunk */
    uint64_t offset;       /* in a slot */
};

struct staging {
    struct chunk_pipeline pipeline;
    scand_client *client;
    const struct cancel_scope *scope;
    struct staged_vector in, out;
    bool exchanges; /* the output bypasses the cache, and a slot is filled again as it is drained */
    uint64_t slot_bytes;
    scand_buffer *ring;
    struct encoded_job slots[PIPELINE_MAX_DEPTH];

    /* These belong to the stage that runs. */
    scand_job job;
    uint64_t started_count, collected_count;
    scand_result result;
};

static struct staging *staging_of(struct chunk_pipeline *pipeline)
{
    return CONTAINER_OF(pipeline, struct staging, pipeline);
}

/* ---- One chunk ---- */

static uint64_t offset_in_ring(const struct staging *s, const struct staged_vector *vector,
                               const struct job_chunk *chunk)
{
    return SLOTS_OFFSET + chunk->number % s->pipeline.depth * s->slot_bytes + vector->offset;
}

static uint8_t *in_memory(const struct staged_vector *vector, const struct job_chunk *chunk)
{
    return vector->memory + chunk->first * vector->element_size;
}

static struct copy copy_of_input(const struct staging *s, const struct job_chunk *chunk)
{
    if (!s->in.memory)
        return (struct copy){0};
    return (struct copy){in_memory(&s->in, chunk), s->ring->data + offset_in_ring(s, &s->in, chunk),
                         chunk->length * s->in.element_size};
}

static int fill(struct chunk_pipeline *pipeline, const struct job_chunk *chunk)
{
    struct staging *s = staging_of(pipeline);
    struct copy input = copy_of_input(s, chunk);
    if (!s->exchanges || chunk->number < pipeline->depth)
        copy_into_cache(input.in, input.out, input.size);
    return 0;
}

/* Waits for the first `count` chunks, and adds up their results. Returns the first error. */
static int collect(struct staging *s, uint64_t count)
{
    while (s->collected_count < count) {
        struct channel_call *call = &s->slots[s->collected_count++ % s->pipeline.depth].call;
        if (channel_finish(&s->client->channel, call, s->result.error.code ? NULL : &s->result.error) == 0) {
            s->result.segments = call->result.segments;
            s->job.engine = s->result.engine = call->result.engine;
        }
        s->result.engine_ns += call->result.engine_ns;
    }
    return s->result.error.code;
}

static void place(const struct staging *s, const struct staged_vector *vector, const struct job_chunk *chunk,
                  scand_array *array)
{
    if (vector->memory)
        *array = (scand_array){s->ring, offset_in_ring(s, vector, chunk), .type = array->type};
    else
        array->offset += chunk->first * vector->element_size;
}

/* The rest wait for the first chunk, to use the same engine, and for the last one in their slot. */
static int start(struct chunk_pipeline *pipeline, const struct job_chunk *chunk)
{
    struct staging *s = staging_of(pipeline);
    uint64_t awaited =
        chunk->number < pipeline->depth ? chunk->number > 0 : chunk->number - pipeline->depth + 1;
    if (collect(s, awaited) < 0)
        return s->result.error.code;

    scand_job job = s->job;
    chunk_shape_job(&pipeline->plan, chunk, s->ring, &job);
    place(s, &s->in, chunk, &job.in);
    place(s, &s->out, chunk, &job.out);
    struct encoded_job *slot = &s->slots[s->started_count++ % s->pipeline.depth];
    encode_job(s->client, &job, sizeof job, slot);
    slot->call.scope = s->scope;
    channel_start(&s->client->channel, &slot->call);
    return 0;
}

static int drain(struct chunk_pipeline *pipeline, const struct job_chunk *chunk)
{
    struct staging *s = staging_of(pipeline);
    int status = channel_finish(&s->client->channel, &s->slots[chunk->number % s->pipeline.depth].call, NULL);
    if (status < 0 || !s->out.memory)
        return status;
    struct copy output = {s->ring->data + offset_in_ring(s, &s->out, chunk), in_memory(&s->out, chunk),
                          chunk->length * s->out.element_size};
    struct job_chunk next = chunk_at(&pipeline->plan, chunk->number + pipeline->depth);
    if (s->exchanges)
        copy_exchange(output, copy_of_input(s, &next));
    else
        copy_into_cache(output.in, output.out, output.size);
    return 0;
}

/* ---- The whole job ---- */

static struct staged_vector vector_of(const struct view *view)
{
    return (struct staged_vector){view->buffer == ADDRESS_SPACE ? pointer_to(view->offset) : NULL,
                                  .element_size = view->element_size};
}

/* The cores that are left when the caller has one, and the daemon another. */
static uint64_t spare_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? max_u64((uint64_t)CPU_COUNT(&cores), 2) - 2
                                                           : PIPELINE_MAX_HELPERS;
}

/* Only an integer's bits cannot tell where the chunks were cut, so only those may depend on the cores. */
static uint64_t chunk_bytes(uint64_t spare, uint32_t acc)
{
    return spare == 0 && acc && type_info(acc)->class < TYPE_FLOAT ? STAGING_SMALL_CHUNK_BYTES
                                                                   : STAGING_CHUNK_BYTES;
}

/* Cuts the job into chunks, and returns how many. An output of the input's size takes its place in a slot. */
static uint64_t lay_out(struct staging *s, const struct operand_table *table, uint64_t spare)
{
    s->in = vector_of(operands_view(table, ROLE_IN));
    if (s->job.kind != SCAND_REDUCE)
        s->out = vector_of(operands_view(table, ROLE_OUT));
    uint64_t in_size = s->in.memory ? s->in.element_size : 0,
             out_size = s->out.memory ? s->out.element_size : 0;
    uint64_t element_bytes = max_u64(1, in_size == out_size ? in_size : in_size + out_size);

    struct chunk_plan *plan = &s->pipeline.plan;
    *plan = (struct chunk_plan){table->count, ONE_LINE,
                                .capacity = chunk_bytes(spare, table->types.acc) / element_bytes /
                                            LINE_GRAIN * LINE_GRAIN};
    chunk_plan_complete(plan, &s->job, table->types);
    s->exchanges = table->count * out_size >= LEAST_BYTES_TO_BYPASS_CACHE;
    s->slot_bytes = plan->capacity * element_bytes;
    s->out.offset = s->slot_bytes - plan->capacity * out_size;
    return divide_up(table->count, plan->capacity);
}

int staging_run(scand_client *client, const scand_job *job, const struct operand_table *table,
                const struct cancel_scope *scope, scand_result *result)
{
    /* Helpers take none of the program's signals, but for a fault in its arrays, which its handler may mend.
     */
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    struct staging s = {
        .pipeline = {.stages = {{fill, false}, {start, true}, {drain, false}}, .blocked_signals = &blocked},
        .client = client,
        .scope = scope,
        .job = *job,
        .result.tag = job->tag};
    /* Only the last chunk names carry_out, and the first picks the engine. */
    if (job->engine == SCAND_ENGINE_AUTO && job->carry_out.buffer && buffer_is_on_gpu(job->carry_out.buffer))
        s.job.engine = SCAND_ENGINE_GPU;
    uint64_t spare = spare_cores(), chunk_count = lay_out(&s, table, spare);
    s.pipeline.helper_count =
        (unsigned)min_u64(chunk_count / STAGING_CHUNKS_PER_HELPER, min_u64(spare, PIPELINE_MAX_HELPERS));
    /* A slot for each stage and each helper. More would only push the ring out of the cache. */
    s.pipeline.depth = (unsigned)min_u64(STAGE_COUNT + s.pipeline.helper_count, PIPELINE_MAX_DEPTH);
    uint64_t ring_bytes = SLOTS_OFFSET + min_u64(chunk_count, s.pipeline.depth) * s.slot_bytes;
    if (scand_buffer_borrow(client, ring_bytes, &s.ring, &result->error) < 0)
        return job_refuse(client, result);

    connection_hold(client);
    pipeline_run(&s.pipeline);
    int status = collect(&s, s.started_count);
    connection_release(client);
    scand_buffer_return(s.ring);
    *result = s.result;
    return status < 0 ? job_refuse(client, result) : 0; /* a later chunk may have succeeded */
}
