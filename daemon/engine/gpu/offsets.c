#include "daemon/engine/gpu/offsets.h"

#include "daemon/engine/gpu/job.h"

enum { MAX_BLOCKS = 1 << 16 };

/* As the client wrote it, widened with its sign. Lines of no length have no offsets, and so get 0. */
static int read_offset(const struct step *step, uint64_t number, uint64_t *value, scand_error *err)
{
    const struct segments *segments = &step->segments;
    const struct buffer *buffer = step->marks.buffer;
    uint64_t at = operand_offset(&step->marks, number), bits = 0;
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

/* Without windows one launch checks all the offsets. Their buffer bounds its time, unless they are one value
 * that is broadcast, or so many that crossing the bus takes milliseconds. */
static bool has_windows(const struct offsets *offsets)
{
    enum { MOST_AT_ONCE_ON_HOST = 1 << 25 };
    const struct step *step = offsets->step;
    const struct segments *segments = &step->segments;
    const struct buffer *buffer = step->marks.buffer;
    if (buffer &&
        (step->marks.layout.stride == 0 || (buffer->data && segments->count > MOST_AT_ONCE_ON_HOST)))
        return true;
    return offsets->stream->job.bounces;
}

/* How many of the segments that are left the next window has. */
static uint64_t window_size(const struct offsets *offsets, uint64_t left)
{
    uint64_t most = BOUNCE_ARRAY_BYTES / max_u64(step_out_size(offsets->step), sizeof(uint64_t));
    return has_windows(offsets) ? min_u64(left, most) : left;
}

int offsets_bound_slice(const struct offsets *offsets, struct line_job *job, bool *ends_between_segments,
                        scand_error *err)
{
    struct cuts *cuts = &job->cuts;
    cuts->limit = cuts->first + window_size(offsets, cuts->count - cuts->first);
    if (cuts->limit == cuts->count)
        return 0;
    uint64_t offset;
    int status = read_offset(offsets->step, cuts->limit, &offset, err);
    offset = min_u64(offset, job->count);
    uint64_t window_end = max_u64(job->begin, cuts->is_mirrored ? job->count - offset : offset);
    *ends_between_segments = window_end <= job->end;
    job->end = min_u64(job->end, window_end);
    return status;
}

/* ---- The pass ---- */

static int launch_pass(struct offsets *offsets, struct line_job *job, scand_error *err)
{
    const struct cuts *cuts = &job->cuts;
    const struct kernel_shape *shape = &offsets->kernel->shape;
    uint64_t blocks = cuts->directory ? job->states.tiles / shape->threads + 1 : 0;
    if (!offsets->are_done && !cuts->checks_by_tile) {
        blocks += min_u64((cuts->limit - cuts->first) / shape->tile_items + 1, MAX_BLOCKS);
        offsets->are_done = !has_windows(offsets);
    }
    return stream_launch(offsets->stream, offsets->kernel, (uint32_t)blocks, job, err);
}

static int forget_bad_offset(struct stream *stream, scand_error *err)
{
    _Static_assert(NO_BAD_OFFSET == UINT64_MAX, "it is set a byte at a time");
    int status =
        CUDA(err, MemsetD8Async, STREAM_SCRATCH(stream, bad_offset), UINT8_MAX, sizeof(u64), stream->handle);
    stream->params->device_status.has_bad_offset = status < 0;
    return status;
}

int offsets_launch(struct offsets *offsets, struct bounce *bounce, struct line_job *job, scand_error *err)
{
    struct stream *stream = offsets->stream;
    const struct step *step = offsets->step;
    struct cuts *cuts = &job->cuts;
    cuts->marks =
        bounce_input(bounce, window_of(&step->marks, mark_size(step), cuts->first, cuts->limit + 1)).lines;
    cuts->directory = job->begin < job->end ? STREAM_SCRATCH(stream, directory) : 0;
    cuts->checks_by_tile =
        !offsets->are_done && cuts->directory && !step->out.buffer && !has_windows(offsets);
    stream->params->device_status.has_dense_tile = false;
    int status = stream->params->device_status.has_bad_offset ? forget_bad_offset(stream, err) : 0;
    return status < 0 ? status : launch_pass(offsets, job, err);
}

static int fail_at_bad_offset(const struct offsets *offsets, scand_error *err)
{
    const struct segments *segments = &offsets->step->segments;
    uint64_t position, value;
    int status =
        CUDA(err, MemcpyDtoH, &position, STREAM_SCRATCH(offsets->stream, bad_offset), sizeof position);
    if (status == 0)
        status = read_offset(offsets->step, segments->is_mirrored ? segments->count - position : position,
                             &value, err);
    return status == 0 ? fail_at_offset(offsets->step, position, value, err) : status;
}

int offsets_await_verdict(struct offsets *offsets, struct line_job job, scand_error *err)
{
    const struct device_status *device_status = &offsets->stream->params->device_status;
    int status = stream_wait(offsets->stream, err);
    /* Tiles pass crowds by, and the first bad offset may be in a slice that is yet to come. */
    if (status == 0 && job.cuts.checks_by_tile &&
        (device_status->has_dense_tile || device_status->has_bad_offset)) {
        job.cuts.checks_by_tile = false;
        job.cuts.directory = 0;
        status = launch_pass(offsets, &job, err);
        if (status == 0)
            status = stream_wait(offsets->stream, err);
    }
    return status == 0 && device_status->has_bad_offset ? fail_at_bad_offset(offsets, err) : status;
}

/* ---- Checking beforehand ---- */

/* The pass checks segments, so it would not see an offset that bounds none. */
static int check_lone_offset(const struct step *step, scand_error *err)
{
    uint64_t value;
    int status = read_offset(step, 0, &value, err);
    return status == 0 && (value != 0 || step->count != 0) ? fail_at_offset(step, 0, value, err) : status;
}

/* In the client's order, so that the first bad offset is met first. */
static int check_each_window(struct offsets *offsets, struct line_job job, scand_error *err)
{
    struct cuts *cuts = &job.cuts;
    int status = 0;
    for (uint64_t done = 0, size; status == 0 && done < cuts->count; done += size) {
        size = window_size(offsets, cuts->count - done);
        cuts->first = cuts->is_mirrored ? cuts->count - done - size : done;
        cuts->limit = cuts->first + size;
        struct bounce *bounce;
        status = stream_next_slice(offsets->stream, &bounce, err);
        if (status == 0)
            status = offsets_launch(offsets, bounce, &job, err);
        if (status == 0)
            status = offsets_await_verdict(offsets, job, err);
    }
    return status;
}

int offsets_start(struct offsets *offsets, const struct line_job *job, scand_error *err)
{
    uint64_t count = job->cuts.count;
    if (count == 0)
        return check_lone_offset(offsets->step, err);
    return window_size(offsets, count) < count ? check_each_window(offsets, *job, err) : 0;
}
