#include "daemon/engine/gpu/columns.h"

#include "daemon/engine/gpu/fields.h"
#include "daemon/engine/gpu/job.h"

enum {
    /* A tile's row, in bytes. Below the least, memory is read in vain; above the most, lines are so short
     * that their states weigh beside their elements. */
    LEAST_ROW_BYTES = 32,
    MOST_ROW_BYTES = 256,
    /* Prefixes spread down a strip by as many tile groups at a time as a tile group has tiles. With this many
     * tiles in reach over all strips, they keep up with memory. */
    TILES_IN_REACH = 256,
    LEAST_RUNS = 4,
};

/* ---- A tile's proportions, from the shape and the types alone ---- */

static uint64_t vector_lines(uint64_t size)
{
    return VECTOR_BYTES % size ? 1 : VECTOR_BYTES / size;
}

/* How many lines a tile takes if they are too long for it. Each thread has one run. */
static uint64_t lines_of_tall_tile(const struct step *step, uint64_t threads, uint64_t size)
{
    uint64_t lines = min_u64(MOST_ROW_BYTES / size, threads / LEAST_RUNS);
    while (lines >= 4 && lines * size > LEAST_ROW_BYTES &&
           step->segments.count * threads * threads < TILES_IN_REACH * lines * lines * lines)
        lines /= 2;
    /* Equal strips, so that the last is no sliver; whole vectors, if a row is. */
    uint64_t unit = step->width % vector_lines(size) ? 1 : vector_lines(size);
    return divide_up(step->width / unit, divide_up(step->width, lines)) * unit;
}

static void shape_tiles(const struct step *step, const struct kernel_shape *shape, struct columns_job *job)
{
    uint64_t size = step_in_size(step), length = step->line_length;
    uint64_t lines = lines_of_tall_tile(step, shape->threads, size);
    uint64_t runs = shape->threads / lines, rows = shape->tile_items / shape->threads;
    if (runs * rows >= length) {
        /* A tile holds whole lines, and fills up with more of them. An odd number of rows keeps a warp's
         * runs in different banks. */
        runs = divide_up(length, rows);
        rows = runs > 1 ? divide_up(length, runs) | 1 : length;
        lines = runs > 1 ? shape->threads / runs : shape->tile_items / rows / shape->threads * shape->threads;
        uint64_t unit = vector_lines(size);
        lines -= lines > unit ? lines % unit : 0;
    }
    job->tile_lines = (uint32_t)min_u64(lines, step->segments.count);
    job->runs = (uint32_t)runs;
    job->run_rows = (uint32_t)rows;
}

/* ---- Boxes ---- */

static uint64_t tile_rows(const struct columns_job *job)
{
    return (uint64_t)job->runs * job->run_rows;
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
    return max_u64(items / (job->tile_lines * tile_rows(job)), job->runs);
}

/* The same in tile groups, for lines longer than a tile: each needs cells in each of its tiles. */
static uint64_t slice_groups(const struct stream *stream, const struct step *step,
                             const struct kernel_shape *shape, const struct columns_job *job)
{
    uint64_t tiles_with_cells = LAUNCH_MAX_CELLS / shape->state_cells / job->tile_lines;
    return min_u64(slice_tiles(stream, step, job), tiles_with_cells) / job->runs;
}

/* The boxes that stand one below another share this, since each goes on from the prefixes of the last. */
static uint64_t box_lines(const struct stream *stream, const struct step *step,
                          const struct kernel_shape *shape, const struct columns_job *job)
{
    uint64_t lines = job->tile_lines, total_size = bounced_size(&step->totals, step_out_size(step));
    uint64_t strips =
        tile_rows(job) >= step->line_length
            ? slice_tiles(stream, step, job)
            : min_u64(slice_groups(stream, step, shape, job), PREFIX_WORDS / shape->state_cells / lines);
    return min_u64(strips, total_size ? BOUNCE_ARRAY_BYTES / total_size / lines : UINT64_MAX) * lines;
}

/* Each box has its own, so that slices get shorter when others come. */
static uint64_t box_rows(const struct stream *stream, const struct step *step,
                         const struct kernel_shape *shape, const struct columns_job *job)
{
    uint64_t strips = divide_up(job->end_line - job->first_line, job->tile_lines);
    return max_u64(slice_groups(stream, step, shape, job) / strips, 1) * job->runs * tile_rows(job);
}

/* The box's part of `in` or `out`. */
static struct window rows_window(const struct operand *operand, uint32_t size, const struct columns_job *job)
{
    struct window window = window_of(operand, size, job->first_line, job->end_line);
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
        window_of(&step->totals, step_out_size(step), job->first_line, has_totals ? job->end_line : 0);
    window.has_rows = step->segments.are_numbered && !step->totals.fields;
    return window;
}

static struct rows with_vectors(struct rows rows, uint32_t size, const struct columns_job *job)
{
    struct layout *layout = &rows.lines.layout;
    if (layout->wrap_count && layout->wraps[0].after >= job->end_line)
        layout->wrap_count = 0;
    uint64_t steps = rows.lines.address | (uint64_t)rows.pitch | job->first_line * size |
                     job->end_line * size | (uint64_t)job->tile_lines * size;
    if (layout->wrap_count)
        steps |= layout->wraps[0].after * size;
    for (uint32_t i = 0; i < layout->wrap_count; i++)
        steps |= (uint64_t)layout->wraps[i].stride;
    rows.moves_vectors = layout->stride == size && (VECTOR_BYTES % size | steps % VECTOR_BYTES) == 0;
    return rows;
}

static int launch_box(struct stream *stream, const struct kernel *kernel, const struct step *step,
                      struct columns_job *job, scand_error *err)
{
    job->in = with_vectors(fields_place(stream, rows_window(&step->in, step_in_size(step), job), TO_BOUNCE),
                           step_in_size(step), job);
    job->out =
        with_vectors(fields_place(stream, rows_window(&step->out, step_out_size(step), job), FROM_BOUNCE),
                     step_out_size(step), job);
    struct field_array *fields = fields_of_input(stream);
    for (uint32_t i = 0; i < step->in.field_count; i++)
        if (!step->in.fields[i].index.buffer)
            fields[i].array = with_vectors(fields[i].array, fields[i].size, job);
    job->marks = fields_place(stream, marks_window(step, job), TO_BOUNCE);
    job->totals = fields_place(stream, totals_window(step, job), FROM_BOUNCE);

    uint64_t strips = divide_up(job->end_line - job->first_line, job->tile_lines);
    uint64_t levels = divide_up(job->end_row - job->first_row, tile_rows(job));
    job->strips = (uint32_t)strips;
    job->prefix_in = job->prefix_out;
    job->prefix_out = stream_next_prefix(stream, job->end_row == job->line_length
                                                     ? 0
                                                     : (job->end_line - job->first_line) *
                                                           kernel->shape.state_cells * sizeof(u64));
    job->states = stream_next_states(stream, (uint32_t)(strips * levels));
    return stream_launch(stream, kernel, job->states.blocks, job, sizeof *job, err);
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
                                       .init = init_of(step),
                                       .width = step->width,
                                       .per_line = segments->per_line,
                                       .earlier_mask = {segments->earlier_mask[0], segments->earlier_mask[1]},
                                       .later_mask = {segments->later_mask[0], segments->later_mask[1]}}};
    shape_tiles(step, &kernel->shape, &cursor->job);
    uint64_t lines = tile_rows(&cursor->job) < step->line_length ? step->segments.count : 0;
    return min_u64(lines * kernel->shape.state_cells, PREFIX_WORDS) * sizeof(u64);
}

int columns_launch_slice(struct columns_cursor *cursor, scand_error *err)
{
    struct stream *stream = cursor->stream;
    const struct step *step = cursor->step;
    const struct kernel_shape *shape = &cursor->kernel->shape;
    struct columns_job *job = &cursor->job;
    if (job->first_row == 0)
        job->end_line = min_u64(step->segments.count, job->first_line + box_lines(stream, step, shape, job));
    job->end_row = min_u64(job->line_length, job->first_row + box_rows(stream, step, shape, job));
    int status = launch_box(stream, cursor->kernel, step, job, err);
    job->first_row = job->end_row % job->line_length;
    if (job->first_row == 0)
        job->first_line = job->end_line;
    return status;
}
