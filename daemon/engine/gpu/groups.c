#include "daemon/engine/gpu/groups.h"

#include "daemon/engine/gpu/job.h"

/* As many as fit, up to one for each lane, while clearing and folding them costs little beside the chunk. */
static uint32_t count_copies(const struct segments *segments, uint32_t cells)
{
    enum { MOST_COPIES = 32, ELEMENTS_PER_CELL = 16 };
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
        .ends = vector_of(&step->totals),
        .table = vector_of(is_tally ? &step->totals : &step->starts),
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
    *cursor = (struct groups_cursor){stream, step, *kernel, job};
    struct kernel_shape *shape = &cursor->kernel.shape;
    if (is_tally && job.windows == 1)
        shape->shared_bytes = shape->shared_bytes / shape->tile_items * job.digit_count * job.copies;
}

int groups_launch_slice(struct groups_cursor *cursor, scand_error *err)
{
    enum {
        RANKING_COST = 12,  /* as bytes of traffic, for each element */
        LEAST_BLOCKS = 256, /* fewer would take as long */
    };
    const struct step *step = cursor->step;
    struct groups_job *job = &cursor->job;
    uint64_t cost =
        job->chunk_length * (element_traffic(step) + (step->kind == STEP_TALLY ? 0 : RANKING_COST));
    uint64_t blocks = max_u64(stream_slice_traffic(cursor->stream) / cost, LEAST_BLOCKS);
    job->first = job->limit;
    job->limit = min_u64(job->chunk_count, job->first + blocks / job->windows);
    return stream_launch(cursor->stream, &cursor->kernel, (uint32_t)(job->limit - job->first) * job->windows,
                         job, sizeof *job, err);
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
