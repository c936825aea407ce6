#include "daemon/engine/gpu/columns.h"

#include "daemon/engine/gpu/column_layouts.h"
#include "daemon/engine/gpu/column_tiles.h"
#include "daemon/engine/gpu/fields.h"
#include "daemon/engine/gpu/job.h"

/* ---- Boxes ---- */

static uint64_t tile_rows(const struct columns_job *job)
{
    return (uint64_t)job->loads * job->runs * job->run_rows;
}

/* How many tiles the next slice may have; at least a tile group. */
static uint64_t slice_tiles(const struct stream *stream, const struct step *step,
                            const struct columns_job *job)
{
    uint64_t widest =
        max_u64(bounced_size(&step->in, step_in_size(step)), bounced_size(&step->out, step_out_size(step)));
    widest = max_u64(widest, bounced_size(&step->marks, mark_size(step)));
    uint64_t items = min_u64(stream_slice_traffic(stream) / element_cost(step),
                             widest ? BOUNCE_ARRAY_BYTES / widest : UINT64_MAX);
    return max_u64(items / (job->tile_lines * tile_rows(job)), job->group_tiles);
}

/* The same in tile groups, for lines longer than a tile: each needs cells in each of its tiles. */
static uint64_t slice_groups(const struct stream *stream, const struct step *step,
                             const struct kernel_shape *shape, const struct columns_job *job)
{
    uint64_t tiles_with_cells = LAUNCH_MAX_CELLS / shape->state_cells / job->tile_lines;
    return min_u64(slice_tiles(stream, step, job), tiles_with_cells) / job->group_tiles;
}

static uint64_t box_strips(const struct columns_job *job)
{
    return divide_up(job->box_slabs, job->tile_slabs) * column_tiles_across(job, job->box_width);
}

/* For lines longer than a tile. A box needs room for their prefixes, unless it has them whole. */
static uint64_t most_tall_strips(const struct stream *stream, const struct step *step,
                                 const struct kernel_shape *shape, const struct columns_job *job)
{
    uint64_t groups = slice_groups(stream, step, shape, job);
    return max_u64(min_u64(groups, PREFIX_WORDS / shape->state_cells / job->tile_lines),
                   groups / divide_up(step->line_length, job->group_tiles * tile_rows(job)));
}

static uint64_t most_strips(const struct stream *stream, const struct step *step,
                            const struct kernel_shape *shape, const struct columns_job *job)
{
    uint64_t lines = job->tile_lines, total_size = bounced_size(&step->totals, step_out_size(step));
    uint64_t strips = tile_rows(job) >= step->line_length ? slice_tiles(stream, step, job)
                                                          : most_tall_strips(stream, step, shape, job);
    return min_u64(strips, total_size ? BOUNCE_ARRAY_BYTES / total_size / lines : UINT64_MAX);
}

/* The boxes that stand one below another share their lines, since each goes on from the prefixes of the last.
 * Those that stand side by side share their slabs. A bounce buffer takes only lines that are neighbours. */
static void bound_box(const struct stream *stream, const struct step *step, const struct kernel_shape *shape,
                      struct columns_job *job)
{
    uint64_t strips = most_strips(stream, step, shape, job), across = column_tiles_across(job, job->width);
    bool is_whole = job->first_column == 0 && strips >= across;
    if (job->first_column == 0) {
        uint64_t slabs = is_whole                  ? strips / across * job->tile_slabs
                         : step_needs_bounce(step) ? 1
                                                   : job->tile_slabs;
        job->box_slabs = min_u64(slabs, step->segments.count / job->width - job->first_slab);
    }
    job->box_width =
        is_whole ? job->width : min_u64(strips * job->strip_width, job->width - job->first_column);
}

static uint64_t first_line(const struct columns_job *job)
{
    return job->first_slab * job->width + job->first_column;
}

static uint64_t end_line(const struct columns_job *job)
{
    return first_line(job) + (job->box_slabs - 1) * job->width + job->box_width;
}

/* Each box has its own, so that slices get shorter when others come. */
static uint64_t box_rows(const struct stream *stream, const struct step *step,
                         const struct kernel_shape *shape, const struct columns_job *job)
{
    return max_u64(slice_groups(stream, step, shape, job) / box_strips(job), 1) * job->group_tiles *
           tile_rows(job);
}

/* The box's part of `in` or `out`. */
static struct window rows_window(const struct operand *operand, uint32_t size, const struct columns_job *job)
{
    struct window window = window_of(operand, size, first_line(job), end_line(job));
    window.has_rows = true;
    window.first_row = job->first_row;
    window.more_rows = job->end_row - job->first_row - 1;
    return window;
}

/* The marks on either side tell whether the box begins or ends with a segment. */
static struct window marks_window(const struct step *step, const struct columns_job *job)
{
    struct window window = rows_window(&step->marks, mark_size(step), job);
    window.first_row -= job->first_row > 0;
    window.more_rows += (uint64_t)(job->first_row > 0) + (job->end_row < job->line_length);
    return window;
}

/* Those of segments lie in the GPU's memory, and any box may have some. */
static struct window totals_window(const struct step *step, const struct columns_job *job)
{
    bool has_totals = step->segments.are_numbered || job->end_row == job->line_length;
    struct window window =
        window_of(&step->totals, step_out_size(step), first_line(job), has_totals ? end_line(job) : 0);
    window.has_rows = step->segments.are_numbered && !step->totals.fields;
    return window;
}

/* With many strips, the tiles above are long done, and none waits. */
static uint32_t prefetch_levels(const struct step *step, const struct columns_job *job)
{
    const struct rows *in = &job->sides[TILE_IN];
    uint64_t size = step_in_size(step),
             level = job->strips * (job->tile_lines * tile_rows(job)) * element_traffic(step);
    bool is_packed = !step->in.fields && in->lines.layout.stride == (int64_t)size &&
                     job->box_width == job->width && job->tile_slabs == 1 &&
                     magnitude(in->pitch) <= 2 * job->width * size;
    return is_packed && step->resource == RESOURCE_DEVICE ? (uint32_t)((PREFETCH_TRAFFIC + level / 2) / level)
                                                          : 0;
}

static int launch_box(struct stream *stream, const struct kernel *kernel, const struct step *step,
                      struct columns_job *job, scand_error *err)
{
    uint32_t in_size = step_in_size(step), out_size = step_out_size(step);
    job->sides[TILE_IN] =
        column_view(fields_place(stream, rows_window(&step->in, in_size, job), TO_BOUNCE), in_size, job);
    job->sides[TILE_OUT] =
        column_view(fields_place(stream, rows_window(&step->out, out_size, job), FROM_BOUNCE), out_size, job);
    struct field_array *fields = fields_of_input(stream);
    for (uint32_t i = 0; i < step->in.field_count; i++)
        if (!step->in.fields[i].index.buffer)
            fields[i].array = column_view(fields[i].array, fields[i].size, job);
    job->marks = column_view(fields_place(stream, marks_window(step, job), TO_BOUNCE), 1, job);
    job->totals = column_view(fields_place(stream, totals_window(step, job), FROM_BOUNCE), 1, job);
    column_layouts_make(step, &kernel->shape, job);

    uint64_t strips = box_strips(job);
    uint64_t levels = divide_up(job->end_row - job->first_row, tile_rows(job));
    job->strips = (uint32_t)strips;
    job->slab_strips = (uint32_t)column_tiles_across(job, job->box_width);
    job->prefetch_levels = prefetch_levels(step, job);
    job->prefix_in = job->prefix_out;
    job->prefix_out = stream_next_prefix(stream, job->end_row == job->line_length
                                                     ? 0
                                                     : job->box_slabs * job->box_width *
                                                           kernel->shape.state_cells * sizeof(u64));
    job->states = stream_next_states(stream, (uint32_t)(strips * levels));
    return stream_launch(stream, kernel, job->states.blocks, job, sizeof *job, err);
}

static bool has_shared_marks(const struct step *step)
{
    const struct layout *layout = &step->marks.layout;
    bool are_shared = layout->stride == 0;
    for (uint32_t i = 1; i < layout->wrap_count; i++)
        are_shared &= layout->wraps[i].stride == 0 || step->segments.count == step->width;
    return are_shared;
}

size_t columns_start(struct columns_cursor *cursor, struct stream *stream, const struct step *step,
                     const struct kernel *kernel)
{
    const struct segments *segments = &step->segments;
    *cursor = (struct columns_cursor){stream,
                                      step,
                                      kernel,
                                      {.line_length = step->line_length,
                                       .first_index = step->first_index,
                                       .index_step = step->index_step,
                                       .exclusive = step->exclusive,
                                       .rebases_positions = segments->rebases_positions,
                                       .has_shared_marks = has_shared_marks(step),
                                       .init = init_of(step),
                                       .width = step->width,
                                       .per_line = segments->per_line,
                                       .earlier_mask = {segments->earlier_mask[0], segments->earlier_mask[1]},
                                       .later_mask = {segments->later_mask[0], segments->later_mask[1]}}};
    column_tiles_shape(step, &kernel->shape, &cursor->job);
    uint64_t lines = tile_rows(&cursor->job) < step->line_length ? step->segments.count : 0;
    return min_u64(lines * kernel->shape.state_cells, PREFIX_WORDS) * sizeof(u64);
}

bool columns_are_done(const struct columns_cursor *cursor)
{
    return first_line(&cursor->job) == cursor->step->segments.count;
}

int columns_launch_slice(struct columns_cursor *cursor, scand_error *err)
{
    struct stream *stream = cursor->stream;
    const struct step *step = cursor->step;
    const struct kernel_shape *shape = &cursor->kernel->shape;
    struct columns_job *job = &cursor->job;
    if (job->first_row == 0)
        bound_box(stream, step, shape, job);
    job->end_row = min_u64(job->line_length, job->first_row + box_rows(stream, step, shape, job));
    int status = launch_box(stream, cursor->kernel, step, job, err);
    job->first_row = job->end_row % job->line_length;
    if (job->first_row == 0 && (job->first_column += job->box_width) == job->width) {
        job->first_column = 0;
        job->first_slab += job->box_slabs;
    }
    return status;
}
