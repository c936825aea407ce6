#include "daemon/engine/gpu/line.h"

#include "daemon/engine/gpu/fields.h"
#include "daemon/engine/gpu/job.h"
#include "daemon/engine/gpu/program.h"

/* The most that an element takes of one array on a bounce buffer. Any may end a segment, or be kept. */
static uint64_t widest_bounced(const struct step *step)
{
    uint64_t widest = 0;
    for (enum operand_number i = 0; i < OPERAND_KEPT_COUNT; i++) {
        bool is_by_segments = i == OPERAND_TOTALS || i == OPERAND_MARKS;
        if (i == OPERAND_CARRIES || (is_by_segments && step->segments.cut == CUT_BY_OFFSETS))
            continue;
        widest = max_u64(widest, bounced_size(&step->operands[i], step_element_size(step, i)));
    }
    return widest;
}

static uint64_t slice_items(const struct stream *stream, const struct step *step, uint64_t tile_items)
{
    uint64_t widest = widest_bounced(step), items = stream_slice_traffic(stream) / element_cost(step);
    if (widest)
        items = min_u64(items, BOUNCE_ARRAY_BYTES / widest);
    uint64_t groups = min_u64(items / tile_items, LAUNCH_MAX_TILES) / GROUP_TILES;
    return max_u64(groups, 1) * GROUP_TILES * tile_items;
}

/* It keeps look-backs from waiting for stragglers. A plain reduce's tiles hardly wait, and it would slow
 * them. */
static bool prefetches(const struct step *step)
{
    bool is_plain_reduce = step->kind == STEP_FOLD && !step_scans(step) && !(step->op->rules & OP_EXACT);
    return step->resource == RESOURCE_DEVICE && !is_plain_reduce;
}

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
            prefetches(step) ? (uint32_t)(PREFETCH_TRAFFIC / (element_traffic(step) * tile_items)) : 0,
        .width = max_u64(step->width, 1),
        .exclusive = step->exclusive,
        .has_wide_positions = scand_type_size(step->position_type) == sizeof(uint64_t),
        .has_wide_count = scand_type_size(step->kept_count_type) == sizeof(uint64_t),
        .init = init_of(step),
        .cuts = {.period = segments->period,
                 .phase = segments->phase,
                 .earlier_mask = {segments->earlier_mask[0], segments->earlier_mask[1]},
                 .later_mask = {segments->later_mask[0], segments->later_mask[1]},
                 .count = segments->count,
                 .per_line = segments->per_line,
                 .device_status = STREAM_PARAMS(stream, device_status),
                 .bad_offset = STREAM_SCRATCH(stream, bad_offset),
                 .mean_length = (u16)min_u64(step_mean_length(step), UINT16_MAX),
                 .counts_runs = segments->counts_runs,
                 .rebases_positions = segments->rebases_positions,
                 .has_wide_offsets = mark && mark->size == sizeof(uint64_t),
                 .has_signed_offsets = mark && mark->class == TYPE_SIGNED,
                 .is_mirrored = segments->is_mirrored},
    };
}

/* ---- One slice ---- */

/* Settles where the slice ends, and which segments it may end. */
static int bound_slice(struct line_cursor *line, scand_error *err)
{
    struct line_job *job = &line->job;
    struct cuts *cuts = &job->cuts;
    job->origin = job->begin - job->begin % ((uint64_t)GROUP_TILES * job->tile_items);
    job->end = min_u64(job->count, job->origin + slice_items(line->stream, line->step, job->tile_items));
    line->ends_between_segments = job->end == job->count;
    if (line->offsets.kernel)
        return offsets_bound_slice(&line->offsets, job, &line->ends_between_segments, err);
    if (line->step->segments.cut == CUT_BY_MARKS || line->step->kind == STEP_SELECT)
        cuts->limit = min_u64(cuts->count, cuts->first + (job->end - job->begin));
    else if (job->end == job->count)
        cuts->limit = cuts->count;
    else if (line->step->segments.cut == CUT_BY_PERIOD)
        cuts->limit = (job->end + cuts->phase) / cuts->period;
    return 0;
}

static struct window slice_window(const struct line_cursor *line, enum operand_number number)
{
    const struct step *step = line->step;
    return window_of(&step->operands[number], step_element_size(step, number), line->job.begin,
                     line->job.end);
}

static struct window segments_window(const struct line_cursor *line, enum operand_number number)
{
    struct window window = slice_window(line, number);
    window.begin = line->job.cuts.first;
    window.end = line->job.cuts.limit;
    window.ending = number >= OPERAND_OUT && line_needs_status(line) ? ENDS_WITH_SEGMENTS : ENDS_AS_GIVEN;
    return window;
}

static struct array input(struct line_cursor *line, struct window window)
{
    return fields_place(line->stream, window, TO_BOUNCE).lines;
}

static struct array output(struct line_cursor *line, struct window window)
{
    return fields_place(line->stream, window, FROM_BOUNCE).lines;
}

static void place_fold(struct line_cursor *line)
{
    struct line_job *job = &line->job;
    job->in = input(line, slice_window(line, OPERAND_IN));
    job->out = output(line, slice_window(line, OPERAND_OUT));
    if (line->step->totals.buffer)
        job->totals = output(line, segments_window(line, OPERAND_TOTALS));
    if (line->step->segments.cut != CUT_BY_MARKS)
        return;
    /* The marks on either side tell whether the slice begins or ends with a segment. */
    struct window marks = slice_window(line, OPERAND_MARKS);
    marks.begin -= job->begin > 0;
    marks.end += job->end < job->count;
    job->cuts.marks = input(line, marks);
    job->cuts.keys = output(line, segments_window(line, OPERAND_RUN_KEYS));
}

static void place_select(struct line_cursor *line)
{
    struct line_job *job = &line->job;
    struct window others = slice_window(line, OPERAND_OTHERS), count = slice_window(line, OPERAND_KEPT_COUNT);
    others.begin -= job->cuts.first;
    others.end = min_u64(others.end - job->cuts.first, line->step->others_room);
    others.ending = ENDS_WITH_OTHERS;
    count.begin = 0;
    count.end = job->end == job->count;
    job->in = input(line, slice_window(line, OPERAND_IN));
    job->cuts.marks = input(line, slice_window(line, OPERAND_MARKS));
    job->out = output(line, segments_window(line, OPERAND_OUT));
    job->cuts.positions = output(line, segments_window(line, OPERAND_POSITIONS));
    job->others = output(line, others);
    job->others_room = others.end;
    job->kept_count = output(line, count).address;
}

static void place_copy(struct line_cursor *line)
{
    if (line->step->kind == STEP_REPEAT)
        fields_place_gathered(line->stream, segments_window(line, OPERAND_IN));
    else
        line->job.in = input(line, slice_window(line, OPERAND_IN));
    line->job.out = output(line, slice_window(line, OPERAND_OUT));
}

static struct window carries_window(const struct operand *operand, uint32_t count)
{
    return window_of(operand, sizeof(scand_carry), 0, count);
}

/* A whole line's monotonic sum suspends itself after each slice, into a carry that serves as the prefix. */
static void place_suspended_sum(struct line_cursor *line, uint64_t previous)
{
    struct line_job *job = &line->job;
    job->resumes = job->begin > 0 || line->step->resumes;
    job->suspends = job->end < job->count || line->step->suspends;
    if (job->begin > 0)
        job->carries = previous;
    if (job->end < job->count)
        job->carry_out = stream_next_prefix(line->stream, sizeof(struct carry));
}

/* The client's carries go at the job's two ends, and the stream's prefixes between its slices. */
static void place_carries(struct line_cursor *line)
{
    const struct step *step = line->step;
    struct line_job *job = &line->job;
    uint64_t previous = job->carry_out;
    job->carry_count = job->begin == 0 ? step->carry_count : 0;
    job->carries = bounce_input(stream_bounce(line->stream), carries_window(&step->carries, job->carry_count))
                       .lines.address;
    job->carry_out =
        bounce_output(stream_bounce(line->stream), carries_window(&step->carry_out, job->end == job->count))
            .lines.address;
    job->init.is_given &= job->begin == 0 || step->segments.cut != CUT_NONE;
    if (step_is_monotonic(step) && step->segments.cut == CUT_NONE) {
        place_suspended_sum(line, previous);
        return;
    }
    job->prefix_in = job->prefix_out;
    job->prefix_out = line->ends_between_segments
                          ? 0
                          : stream_next_prefix(line->stream, sizeof(u64) * line->kernel->shape.state_cells);
}

static void place_arrays(struct line_cursor *line)
{
    if (line->step->kind == STEP_FOLD) {
        place_fold(line);
        place_carries(line);
    } else if (line->step->kind == STEP_SELECT) {
        place_select(line);
    } else {
        place_copy(line);
    }
}

static int launch_elements(struct line_cursor *line, scand_error *err)
{
    struct line_job *job = &line->job;
    int status = bound_slice(line, err);
    if (status < 0)
        return status;
    place_arrays(line);
    uint64_t places = job->end - job->origin;
    job->states = stream_next_states(line->stream, (uint32_t)max_u64(1, divide_up(places, job->tile_items)));
    status = line->offsets.kernel ? offsets_launch(&line->offsets, job, err) : 0;
    if (status == 0 && (job->begin < job->end || line->step->segments.cut == CUT_NONE))
        status = stream_launch(line->stream, line->kernel, job->states.blocks, job, sizeof *job, err);
    return status;
}

/* ---- From one slice to the next ---- */

size_t line_start(struct line_cursor *line, struct stream *stream, const struct step *step,
                  const struct kernel *kernel, const struct kernel *offsets_kernel, bool bounces)
{
    *line = (struct line_cursor){stream, step, kernel,
                                 .job = job_of(stream, step, kernel ? kernel->shape.tile_items : 1),
                                 .is_done = !kernel && !offsets_kernel};
    if (offsets_kernel)
        offsets_start(&line->offsets, stream, step, offsets_kernel, bounces);
    return kernel ? max_u64(sizeof(struct carry), sizeof(u64) * kernel->shape.state_cells) : 0;
}

static void pass_slice(struct line_cursor *line, uint64_t segments_ended)
{
    struct line_job *job = &line->job;
    job->begin = job->end;
    job->cuts.first = segments_ended;
    line->is_done = job->begin == job->count && (!line->offsets.kernel || segments_ended == job->cuts.count);
}

int line_launch_slice(struct line_cursor *line, scand_error *err)
{
    if (line->is_done) /* from the start, with nothing to do */
        return 0;
    if (line->offsets.unchecked_count || line->offsets.is_rechecking)
        return offsets_launch_check(&line->offsets, line->job, err);
    int status = launch_elements(line, err);
    if (!line_needs_status(line))
        pass_slice(line, line->job.cuts.limit);
    return status;
}

int line_take_status(struct line_cursor *line, struct bounce *bounce, scand_error *err)
{
    bool has_passed = !line->is_done;
    int status = line->offsets.kernel ? offsets_take_status(&line->offsets, &line->job, &has_passed, err) : 0;
    if (status < 0 || !has_passed)
        return status;
    bool is_foreseen = line->offsets.kernel && line->ends_between_segments;
    pass_slice(line, is_foreseen ? line->job.cuts.limit : line->stream->params->device_status.segments_ended);
    bounce_trim(bounce, ENDS_WITH_SEGMENTS, line->job.cuts.first);
    bounce_trim(bounce, ENDS_WITH_OTHERS, line->job.end - line->job.cuts.first);
    return 0;
}

void line_job_of_whole(const struct kernel *kernel, const struct step *step, struct line_job *job)
{
    static struct stream none; /* such a job leaves nothing in its stream */
    struct line_cursor line = {&none, step, kernel, .job = job_of(&none, step, kernel->shape.tile_items),
                               .ends_between_segments = true};
    line.job.end = step->count;
    line.job.cuts.limit = step->segments.count;
    line.job.prefetch_tiles = 0;
    place_arrays(&line);
    *job = line.job;
}
