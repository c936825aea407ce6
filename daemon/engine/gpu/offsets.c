#include "daemon/engine/gpu/offsets.h"

#include "daemon/engine/gpu/job.h"

enum { MAX_BLOCKS = 1 << 16 };

/* As the client wrote it, or would have for all lines; widened with its sign. Lines of no length have no
 * offsets, and so get 0. */
static int read_offset(const struct step *step, uint64_t number, uint64_t *value, scand_error *err)
{
    const struct segments *segments = &step->segments;
    uint64_t line = segments->repeats ? number / segments->per_line : 0;
    int status = operand_read_integer(&step->marks, segments->mark_type, number - line * segments->per_line,
                                      value, err);
    if (segments->repeats)
        *value +=
            segments->is_mirrored ? step->count - (line + 1) * step->line_length : line * step->line_length;
    return status;
}

/* Without windows one launch checks all the offsets. Their buffer bounds its time, unless they are one value
 * that is broadcast, or so many that crossing the bus takes milliseconds. */
static bool needs_windows(const struct step *step)
{
    enum { MOST_AT_ONCE_ON_HOST = 1 << 25 };
    const struct buffer *buffer = step->marks.buffer;
    return buffer &&
           (step->marks.layout.stride == 0 || (buffer->data && step->segments.count > MOST_AT_ONCE_ON_HOST));
}

/* How many of the segments that are left the next window has. */
static uint64_t window_size(const struct offsets_cursor *offsets, uint64_t left)
{
    uint64_t most = BOUNCE_ARRAY_BYTES / offsets->segment_bytes;
    return offsets->has_windows ? min_u64(left, most) : left;
}

void offsets_start(struct offsets_cursor *offsets, struct stream *stream, const struct step *step,
                   const struct kernel *kernel, bool bounces)
{
    uint64_t count = step->segments.count;
    *offsets = (struct offsets_cursor){stream, step, kernel, .has_windows = bounces || needs_windows(step)};
    uint64_t beside = step->kind == STEP_REPEAT ? bounced_size(&step->in, step_in_size(step))
                                                : bounced_size(&step->totals, step_out_size(step));
    offsets->segment_bytes = max_u64(beside, max_u64(step_out_size(step), sizeof(uint64_t)));
    offsets->are_done = step->segments.repeats && !step->totals.buffer; /* they have been checked */
    if (window_size(offsets, count) < count &&
        !step->segments.repeats) /* or the first slice will see them all */
        offsets->unchecked_count = count;
}

/* The pass checks segments, so it would not see an offset that bounds none. */
static int check_lone_offset(const struct step *step, scand_error *err)
{
    uint64_t value;
    int status = read_offset(step, 0, &value, err);
    return status == 0 && (value != 0 || step->count != 0) ? fail_at_offset(step, 0, value, err) : status;
}

int offsets_bound_slice(const struct offsets_cursor *offsets, struct line_job *job,
                        bool *ends_between_segments, scand_error *err)
{
    struct cuts *cuts = &job->cuts;
    cuts->limit = cuts->first + window_size(offsets, cuts->count - cuts->first);
    /* The offsets have been rewritten since they were checked, and leave these places without an element. */
    if (offsets->step->kind == STEP_REPEAT && cuts->count > 0 && cuts->first == cuts->count)
        return fail_at_offset(offsets->step, cuts->count, job->begin, err);
    if (cuts->limit == cuts->count)
        return cuts->count ? 0 : check_lone_offset(offsets->step, err);
    uint64_t offset;
    int status = read_offset(offsets->step, cuts->limit, &offset, err);
    offset = min_u64(offset, job->count);
    uint64_t window_end = max_u64(job->begin, cuts->is_mirrored ? job->count - offset : offset);
    *ends_between_segments = window_end <= job->end;
    job->end = min_u64(job->end, window_end);
    return status;
}

/* ---- The pass ---- */

static int launch_pass(struct offsets_cursor *offsets, struct line_job *job, scand_error *err)
{
    const struct cuts *cuts = &job->cuts;
    const struct kernel_shape *shape = &offsets->kernel->shape;
    uint64_t blocks = cuts->directory ? job->states.tiles / shape->threads + 1 : 0;
    if (!offsets->are_done && !cuts->checks_by_tile) {
        blocks += min_u64((cuts->limit - cuts->first) / shape->tile_items + 1, MAX_BLOCKS);
        offsets->are_done = !offsets->has_windows;
    }
    return stream_launch(offsets->stream, offsets->kernel, (uint32_t)blocks, job, sizeof *job, err);
}

static int forget_bad_offset(struct stream *stream, scand_error *err)
{
    _Static_assert(NO_BAD_OFFSET == UINT64_MAX, "it is set a byte at a time");
    int status =
        CUDA(err, MemsetD8Async, STREAM_SCRATCH(stream, bad_offset), UINT8_MAX, sizeof(u64), stream->handle);
    stream->params->device_status.has_bad_offset = status < 0;
    return status;
}

int offsets_launch(struct offsets_cursor *offsets, struct line_job *job, scand_error *err)
{
    struct stream *stream = offsets->stream;
    const struct step *step = offsets->step;
    struct cuts *cuts = &job->cuts;
    cuts->marks = bounce_input(stream_bounce(stream),
                               window_of(&step->marks, mark_size(step), cuts->first, cuts->limit + 1))
                      .lines;
    cuts->directory = job->begin < job->end ? STREAM_SCRATCH(stream, directory) : 0;
    bool may_overwrite_input = step->kind == STEP_FOLD && step->out.buffer;
    cuts->checks_by_tile =
        !offsets->are_done && cuts->directory && !may_overwrite_input && !offsets->has_windows;
    stream->params->device_status.has_dense_tile = false;
    int status = stream->params->device_status.has_bad_offset ? forget_bad_offset(stream, err) : 0;
    return status < 0 ? status : launch_pass(offsets, job, err);
}

int offsets_launch_check(struct offsets_cursor *offsets, struct line_job job, scand_error *err)
{
    struct cuts *cuts = &job.cuts;
    if (offsets->is_rechecking) {
        cuts->checks_by_tile = false;
        cuts->directory = 0;
        return launch_pass(offsets, &job, err);
    }
    /* In the client's order, so that the first bad offset is met first. */
    uint64_t left = offsets->unchecked_count, size = window_size(offsets, left);
    cuts->first = cuts->is_mirrored ? left - size : cuts->count - left;
    cuts->limit = cuts->first + size;
    return offsets_launch(offsets, &job, err);
}

/* ---- What it found ---- */

static int fail_at_bad_offset(const struct offsets_cursor *offsets, scand_error *err)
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

int offsets_take_status(struct offsets_cursor *offsets, const struct line_job *job, bool *has_passed,
                        scand_error *err)
{
    const struct device_status *found = &offsets->stream->params->device_status;
    /* A dense tile checks nothing, and the first bad offset may be in a slice that is yet to come. */
    offsets->is_rechecking = !offsets->is_rechecking && job->cuts.checks_by_tile &&
                             (found->has_dense_tile || found->has_bad_offset);
    *has_passed = !offsets->is_rechecking && offsets->unchecked_count == 0;
    offsets->unchecked_count -= window_size(offsets, offsets->unchecked_count);
    return found->has_bad_offset && !offsets->is_rechecking ? fail_at_bad_offset(offsets, err) : 0;
}
