#include "daemon/engine/gpu/groups.h"

#include "daemon/engine/gpu/job.h"

/* As many as fit, up to one for each lane, while clearing and folding them costs little beside the chunk. */
static uint32_t count_copies(const struct segments *segments, uint32_t cells)
{
    enum { MOST_COPIES = 32, ELEMENTS_PER_CELL = 8 };
    uint64_t most = min_u64(cells, segments->period / ELEMENTS_PER_CELL) / segments->digit_count;
    uint32_t copies = MOST_COPIES;
    while (copies > max_u64(most, 1))
        copies /= 2;
    return copies;
}

void groups_start(struct groups_cursor *cursor, struct stream *stream, const struct step *step,
                  const struct kernel *kernel)
{
    const struct segments *segments = &step->segments;
    bool is_tally = step->kind == STEP_TALLY;
    struct groups_job job = {
        .keys = vector_of(&step->marks),
        .in = vector_of(&step->in),
        .out = vector_of(&step->out),
        .sorted_keys = vector_of(&step->run_keys),
        .table = vector_of(step->totals.buffer ? &step->totals : &step->starts),
        .count = step->count,
        .chunk_length = segments->period,
        .chunk_count = step_chunk_count(step),
        .bad_key = STREAM_SCRATCH(stream, bad_indices),
        .device_status = STREAM_PARAMS(stream, device_status),
        .group_count = (uint32_t)segments->per_line,
        .digit_shift = segments->digit_shift,
        .digit_mask = segments->digit_mask,
        .digit_count = segments->digit_count,
        .windows = is_tally ? (uint32_t)divide_up(segments->digit_count, kernel->shape.tile_items) : 1,
        .copies = count_copies(segments, kernel->shape.tile_items),
    };
    *cursor = (struct groups_cursor){stream, step, kernel, job,
                                     step->kind == STEP_BOUNDS ? segments->count : job.chunk_count};
}

/* The bytes that a block reads and writes, or could in the time that it takes. */
static uint64_t block_cost(const struct groups_cursor *cursor)
{
    enum { SEARCH_COST = 256, RANKING_COST = 12 };
    const struct step *step = cursor->step;
    if (step->kind == STEP_BOUNDS)
        return (uint64_t)cursor->kernel->shape.tile_items * SEARCH_COST;
    return cursor->job.chunk_length * (element_traffic(step) + (step->kind == STEP_TALLY ? 0 : RANKING_COST));
}

int groups_launch_slice(struct groups_cursor *cursor, scand_error *err)
{
    enum { LEAST_BLOCKS = 256 }; /* fewer would take as long */
    struct groups_job *job = &cursor->job;
    uint64_t block_items = cursor->step->kind == STEP_BOUNDS ? cursor->kernel->shape.tile_items : 1;
    uint64_t blocks = max_u64(stream_slice_traffic(cursor->stream) / block_cost(cursor), LEAST_BLOCKS);
    job->first = job->limit;
    job->limit = min_u64(cursor->end, job->first + blocks / job->windows * block_items);
    blocks = divide_up(job->limit - job->first, block_items) * job->windows;
    return stream_launch(cursor->stream, cursor->kernel, (uint32_t)blocks, job, sizeof *job, err);
}

int groups_take_status(const struct groups_cursor *cursor, scand_error *err)
{
    const struct step *step = cursor->step;
    if (!cursor->stream->params->device_status.has_bad_index)
        return 0;
    uint64_t element, key;
    int status = CUDA(err, StreamSynchronize, cursor->stream->handle);
    if (status == 0)
        status = CUDA(err, MemcpyDtoH, &element, cursor->job.bad_key, sizeof element);
    if (status == 0)
        status = operand_read_integer(&step->marks, step->segments.mark_type, element, &key, err);
    return status == 0 ? fail_at_key(step, element, key, err) : status;
}
