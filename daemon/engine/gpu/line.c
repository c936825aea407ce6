#include "daemon/engine/gpu/line.h"

#include "daemon/engine/gpu/job.h"
#include "daemon/engine/gpu/offsets.h"

struct run {
    struct stream *stream;
    const struct step *step;
    const struct kernel *line;
    struct offsets offsets; /* its kernel is NULL if the step has none */

    /* The slice in hand. Its job's `begin` and `cuts.first` are how far the run has come. */
    struct line_job job;
    struct bounce *bounce;
    bool ends_between_segments;
};

static uint64_t slice_items(const struct stream *stream, const struct step *step, uint64_t tile_items)
{
    const struct segments *segments = &step->segments;
    uint64_t widest =
        max_u64(bounced_size(&step->in, step_in_size(step)), bounced_size(&step->out, step_out_size(step)));
    if (segments->cut == CUT_BY_PERIOD || segments->cut == CUT_BY_MARKS) /* every element may end one */
        widest = max_u64(widest, bounced_size(&step->totals, step_out_size(step)));
    if (segments->cut == CUT_BY_MARKS)
        widest = max_u64(widest, max_u64(bounced_size(&step->marks, mark_size(step)),
                                         bounced_size(&step->run_keys, mark_size(step))));
    uint64_t items = stream_slice_traffic(stream) / element_traffic(step);
    if (widest)
        items = min_u64(items, BOUNCE_ARRAY_BYTES / widest);
    uint64_t groups = min_u64(items / tile_items, LAUNCH_MAX_TILES) / GROUP_TILES;
    return max_u64(groups, 1) * GROUP_TILES * tile_items;
}

/* Far enough ahead to hide the memory's latency, and near enough that the traffic between evicts nothing. */
#define PREFETCH_TRAFFIC (5 * MIB)

/* What all slices have in common. */
static struct line_job job_of(const struct stream *stream, const struct step *step, uint32_t tile_items)
{
    const struct segments *segments = &step->segments;
    const struct type_info *mark = type_info(segments->mark_type);
    return (struct line_job){
        .count = step->count,
        .line_length = step->line_length,
        .first_index = step->first_index,
        .index_step = step->index_step,
        .tile_items = tile_items,
        .prefetch_tiles =
            stream->job.crosses_bus ? 0 : (uint32_t)(PREFETCH_TRAFFIC / (element_traffic(step) * tile_items)),
        .exclusive = step->exclusive,
        .init = init_of(step),
        .cuts = {.period = segments->period,
                 .phase = segments->phase,
                 .earlier_mask = {segments->earlier_mask[0], segments->earlier_mask[1]},
                 .later_mask = {segments->later_mask[0], segments->later_mask[1]},
                 .count = segments->count,
                 .device_status = STREAM_PARAMS(stream, device_status),
                 .bad_offset = STREAM_SCRATCH(stream, bad_offset),
                 .counts_runs = segments->counts_runs,
                 .rebases_positions = segments->rebases_positions,
                 .has_wide_offsets = mark && mark->size == sizeof(uint64_t),
                 .has_signed_offsets = mark && mark->class == TYPE_SIGNED,
                 .is_mirrored = segments->is_mirrored},
    };
}

/* ---- One slice ---- */

/* Settles where the slice ends, and which segments it may end. */
static int bound_slice(struct run *run, scand_error *err)
{
    struct line_job *job = &run->job;
    struct cuts *cuts = &job->cuts;
    job->origin = job->begin - job->begin % ((uint64_t)GROUP_TILES * job->tile_items);
    job->end = min_u64(job->count, job->origin + slice_items(run->stream, run->step, job->tile_items));
    run->ends_between_segments = job->end == job->count;
    if (run->offsets.kernel)
        return offsets_bound_slice(&run->offsets, job, &run->ends_between_segments, err);
    if (run->step->segments.cut == CUT_BY_MARKS)
        cuts->limit = min_u64(cuts->count, cuts->first + (job->end - job->begin));
    else if (job->end == job->count)
        cuts->limit = cuts->count;
    else if (run->step->segments.cut == CUT_BY_PERIOD)
        cuts->limit = (job->end + cuts->phase) / cuts->period;
    return 0;
}

/* Whether only the GPU can tell how many segments a slice has ended. */
static bool needs_status(const struct run *run)
{
    return run->offsets.kernel || run->step->segments.counts_runs;
}

static struct array segment_output(const struct run *run, const struct operand *operand, uint32_t size)
{
    struct window window = window_of(operand, size, run->job.cuts.first, run->job.cuts.limit);
    window.is_open_ended = needs_status(run);
    return bounce_output(run->bounce, window).lines;
}

static void place_arrays(struct run *run)
{
    const struct step *step = run->step;
    const struct segments *segments = &step->segments;
    struct line_job *job = &run->job;
    job->in = bounce_input(run->bounce, window_of(&step->in, step_in_size(step), job->begin, job->end)).lines;
    job->out =
        bounce_output(run->bounce, window_of(&step->out, step_out_size(step), job->begin, job->end)).lines;
    job->totals = segment_output(run, &step->totals, step_out_size(step));
    if (segments->cut != CUT_BY_MARKS)
        return;
    /* The marks on either side tell whether the slice begins or ends with a segment. */
    struct window marks = window_of(&step->marks, mark_size(step), job->begin - (job->begin > 0),
                                    job->end + (job->end < job->count));
    job->cuts.marks = bounce_input(run->bounce, marks).lines;
    job->cuts.keys = segment_output(run, &step->run_keys, mark_size(step));
}

static struct window carries_window(const struct operand *operand, uint32_t count)
{
    return window_of(operand, sizeof(scand_carry), 0, count);
}

/* A whole line's monotonic sum suspends itself after each slice, into a carry that serves as the relay. */
static void place_suspended_sum(struct run *run, uint64_t previous)
{
    struct line_job *job = &run->job;
    job->resumes = job->begin > 0 || run->step->resumes;
    job->suspends = job->end < job->count || run->step->suspends;
    if (job->begin > 0)
        job->carries = previous;
    if (job->end < job->count)
        job->carry_out = stream_relay(run->stream, sizeof(struct carry));
}

/* The client's carries go at the job's two ends, and the stream's relays between its slices. */
static void place_carries(struct run *run)
{
    const struct step *step = run->step;
    struct line_job *job = &run->job;
    uint64_t previous = job->carry_out;
    job->carry_count = job->begin == 0 ? step->carry_count : 0;
    job->carries = bounce_input(run->bounce, carries_window(&step->carries, job->carry_count)).lines.address;
    job->carry_out =
        bounce_output(run->bounce, carries_window(&step->carry_out, job->end == job->count)).lines.address;
    job->init.is_given &= job->begin == 0 || step->segments.cut != CUT_NONE;
    if (step_is_monotonic(step) && step->segments.cut == CUT_NONE) {
        place_suspended_sum(run, previous);
        return;
    }
    job->prefix_in = job->prefix_out;
    job->prefix_out = run->ends_between_segments
                          ? 0
                          : stream_relay(run->stream, sizeof(u64) * run->line->shape.state_cells);
}

static int launch_slice(struct run *run, scand_error *err)
{
    struct line_job *job = &run->job;
    uint64_t places = job->end - job->origin;
    job->states = stream_next_states(run->stream, (uint32_t)max_u64(1, divide_up(places, job->tile_items)));
    int status = run->offsets.kernel ? offsets_launch(&run->offsets, run->bounce, job, err) : 0;
    if (status == 0 && (job->begin < job->end || run->step->segments.cut == CUT_NONE))
        status = stream_launch(run->stream, run->line, job->states.blocks, job, err);
    return status;
}

static int launch_ferried_slice(struct run *run, scand_error *err)
{
    struct stream *stream = run->stream;
    struct line_job *job = &run->job;
    uint64_t size = step_in_size(run->step), begin = job->begin * size, end = job->end * size, origin;
    int status = ferry_load(stream->ferry, stream->handle, &run->step->in, begin, end, &origin, err);
    job->in.address = job->out.address = origin;
    if (status == 0)
        status = launch_slice(run, err);
    return status < 0 ? status
                      : ferry_unload(stream->ferry, stream->handle, &run->step->out, begin, end, origin, err);
}

/* Moves on to where the slice ended, waiting for it if that is the only way to know. */
static int pass_slice(struct run *run, scand_error *err)
{
    struct line_job *job = &run->job;
    int status = 0;
    if (run->offsets.kernel)
        status = offsets_await_verdict(&run->offsets, *job, err);
    else if (needs_status(run))
        status = stream_wait(run->stream, err);
    if (status < 0)
        return status;
    bool is_foreseen = run->offsets.kernel ? run->ends_between_segments : !needs_status(run);
    job->begin = job->end;
    job->cuts.first = is_foreseen ? job->cuts.limit : run->stream->params->device_status.segments_ended;
    bounce_trim(run->bounce, job->cuts.first);
    return 0;
}

static int run_slice(struct run *run, scand_error *err)
{
    int status = stream_next_slice(run->stream, &run->bounce, err);
    if (status == 0)
        status = bound_slice(run, err);
    if (status < 0)
        return status;
    place_arrays(run);
    place_carries(run);
    status = run->stream->job.is_ferried ? launch_ferried_slice(run, err) : launch_slice(run, err);
    return status < 0 ? status : pass_slice(run, err);
}

/* ---- All of them ---- */

static bool is_done(const struct run *run)
{
    return run->job.begin == run->job.count &&
           (!run->offsets.kernel || run->job.cuts.first == run->job.cuts.count);
}

int line_on_gpu(struct stream *stream, const struct kernel *line, const struct kernel *offsets,
                const struct step *step, uint64_t *runs, scand_error *err)
{
    uint32_t tile_items = line ? line->shape.tile_items : 1;
    struct run run = {.stream = stream,
                      .step = step,
                      .line = line,
                      .offsets = {.stream = stream, .step = step, .kernel = offsets},
                      .job = job_of(stream, step, tile_items)};
    int status = offsets ? offsets_start(&run.offsets, &run.job, err) : 0;
    for (bool has_work = line || offsets; status == 0 && has_work; has_work = !is_done(&run))
        status = run_slice(&run, err);
    if (step->segments.cut == CUT_BY_MARKS)
        *runs = step->segments.counts_runs ? run.job.cuts.first : 0;
    return status;
}

void line_job_of_whole(struct stream *stream, const struct kernel *line, const struct step *step,
                       struct line_job *job)
{
    struct run run = {.stream = stream,
                      .step = step,
                      .line = line,
                      .job = job_of(stream, step, line->shape.tile_items),
                      .ends_between_segments = true};
    run.job.end = step->count;
    run.job.cuts.limit = step->segments.count;
    run.job.prefetch_tiles = 0;
    place_arrays(&run);
    place_carries(&run);
    *job = run.job;
}
