#include "daemon/gpu/offsets.h"

#include "daemon/gpu/job.h"

enum { MAX_BLOCKS = 1 << 16 };

/* As the client wrote it, widened with its sign. Lines of no length have no offsets, and so get 0. */
static int read_offset(const struct segments *segments, uint64_t number, uint64_t *value, scand_error *err)
{
    const struct buffer *buffer = segments->marks.buffer;
    uint64_t at = operand_offset(&segments->marks, number), bits = 0;
    *value = 0;
    if (!buffer)
        return 0;
    size_t size = type_info(segments->mark_type)->size;
    int status = 0;
    if (buffer->data)
        memcpy(&bits, buffer->data + at, size);
    else
        status = CUDA(err, MemcpyDtoH, &bits, buffer->gpu_address + at, size);
    type_convert(segments->mark_type, &bits, SCAND_U64, value);
    return status;
}

static uint64_t window_limit(const struct lane *lane, const struct plan *plan, const struct cuts *cuts)
{
    uint64_t most = STAGE_ARRAY_BYTES / max_u64(plan_out_size(plan), sizeof(uint64_t));
    return lane->is_staged ? min_u64(cuts->count, cuts->first + most) : cuts->count;
}

int offsets_bound_slice(const struct lane *lane, const struct plan *plan, struct line_job *job,
                        bool *ends_between_segments, scand_error *err)
{
    job->cuts.limit = window_limit(lane, plan, &job->cuts);
    if (job->cuts.limit == job->cuts.count)
        return 0;
    uint64_t offset;
    int status = read_offset(&plan->segments, job->cuts.limit, &offset, err);
    offset = min_u64(offset, job->count);
    uint64_t window_end = max_u64(job->begin, job->cuts.is_mirrored ? job->count - offset : offset);
    *ends_between_segments = window_end <= job->end;
    job->end = min_u64(job->end, window_end);
    return status;
}

static int launch_pass(struct lane *lane, const struct kernel *kernel, struct line_job *job, scand_error *err)
{
    const struct cuts *cuts = &job->cuts;
    uint64_t finders = cuts->directory ? job->chain.tiles / kernel->shape.threads + 1 : 0;
    uint64_t checkers = min_u64((cuts->limit - cuts->first) / kernel->shape.tile_items + 1, MAX_BLOCKS);
    return kernel_launch(kernel, (uint32_t)(finders + (cuts->checks_by_tile ? 0 : checkers)), lane->stream,
                         job, err);
}

int offsets_launch(struct lane *lane, struct stage *stage, const struct kernel *kernel,
                   const struct plan *plan, struct line_job *job, scand_error *err)
{
    struct cuts *cuts = &job->cuts;
    struct window window = window_of(&plan->segments.marks, mark_size(plan), cuts->first, cuts->limit + 1);
    cuts->marks = stage_input(stage, window).lines;
    cuts->directory = job->begin < job->end ? LANE_SCRATCH(lane, directory) : 0;
    cuts->checks_by_tile = cuts->directory && !plan->out.buffer && !lane->is_staged;
    lane->findings->has_crowds = false;
    return launch_pass(lane, kernel, job, err);
}

int offsets_await_verdict(struct lane *lane, const struct kernel *kernel, const struct plan *plan,
                          struct line_job job, scand_error *err)
{
    const struct findings *findings = lane->findings;
    int status = lane_wait(lane, err);
    /* Tiles pass crowds by, and the first bad offset may be in a slice that is yet to come. */
    if (status == 0 && job.cuts.checks_by_tile && (findings->has_crowds || findings->has_bad_offset)) {
        job.cuts.checks_by_tile = false;
        job.cuts.directory = 0;
        status = launch_pass(lane, kernel, &job, err);
        if (status == 0)
            status = lane_wait(lane, err);
    }
    if (status < 0 || !findings->has_bad_offset)
        return status;

    const struct segments *segments = &plan->segments;
    uint64_t position, value;
    status = CUDA(err, MemcpyDtoH, &position, LANE_SCRATCH(lane, bad_offset), sizeof position);
    if (status == 0)
        status =
            read_offset(segments, segments->is_mirrored ? segments->count - position : position, &value, err);
    return status < 0 ? status : fail_at_offset(plan, position, value, err);
}

static int forget_bad_offset(struct lane *lane, scand_error *err)
{
    _Static_assert(NO_BAD_OFFSET == UINT64_MAX, "it is set a byte at a time");
    int status =
        CUDA(err, MemsetD8Async, LANE_SCRATCH(lane, bad_offset), UINT8_MAX, sizeof(u64), lane->stream);
    lane->findings->has_bad_offset = status < 0;
    return status;
}

/* The pass checks segments, so it would not see an offset that bounds none. */
static int check_lone_offset(const struct plan *plan, scand_error *err)
{
    uint64_t value;
    int status = read_offset(&plan->segments, 0, &value, err);
    return status == 0 && (value != 0 || plan->count != 0) ? fail_at_offset(plan, 0, value, err) : status;
}

static int check_each_window(struct lane *lane, const struct kernel *kernel, const struct plan *plan,
                             struct line_job job, scand_error *err)
{
    int status = 0;
    for (; status == 0 && job.cuts.first < job.cuts.count; job.cuts.first = job.cuts.limit) {
        struct stage *stage;
        job.cuts.limit = window_limit(lane, plan, &job.cuts);
        status = lane_next_slice(lane, &stage, err);
        if (status == 0)
            status = offsets_launch(lane, stage, kernel, plan, &job, err);
    }
    return status < 0 ? status : offsets_await_verdict(lane, kernel, plan, job, err);
}

int offsets_start(struct lane *lane, const struct kernel *kernel, const struct plan *plan,
                  const struct line_job *job, scand_error *err)
{
    int status = lane->findings->has_bad_offset ? forget_bad_offset(lane, err) : 0;
    if (status == 0 && job->cuts.count == 0)
        return check_lone_offset(plan, err);
    if (status == 0 && window_limit(lane, plan, &job->cuts) < job->cuts.count)
        return check_each_window(lane, kernel, plan, *job, err);
    return status;
}
