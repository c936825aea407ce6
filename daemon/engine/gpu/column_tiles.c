#include "daemon/engine/gpu/column_tiles.h"

#include "common/job/view.h"
#include "common/util.h"

enum {
    /* A tile's row, in bytes. Below the least, memory is read in vain; above the most, lines are so short
     * that their states weigh beside their elements. */
    LEAST_ROW_BYTES = 32,
    MOST_ROW_BYTES = 256,
    /* Prefixes spread down a strip by as many tile groups at a time as a tile group has tiles. With this much
     * traffic in reach over all strips, they keep up with memory. */
    TRAFFIC_IN_REACH = 6 << 20,
    LEAST_RUNS = 2,
};

static uint64_t vector_lines(uint64_t size)
{
    return VECTOR_BYTES % size ? 1 : VECTOR_BYTES / size;
}

/* ---- Arrays ---- */

struct rows column_tiles_view(struct rows rows, uint32_t size, const struct columns_job *job)
{
    struct layout *layout = &rows.lines.layout;
    struct wrap *slab = &layout->wraps[0];
    bool has_slabs = job->end_line > job->width;
    if (layout->wrap_count && !has_slabs)
        layout->wrap_count = 0;
    rows.slab_pitch = layout->wrap_count ? slab->stride : (int64_t)(job->width * (uint64_t)layout->stride);
    if (layout->wrap_count == 1 && (uint64_t)slab->stride == job->width * (uint64_t)layout->stride)
        layout->wrap_count = 0;
    rows.is_region = layout->wrap_count <= 1 || job->tile_lines <= job->width;
    rows.is_transposed = rows.pitch && magnitude(rows.pitch) < magnitude(layout->stride);

    uint64_t steps = rows.lines.address | (uint64_t)rows.pitch | job->first_line * size |
                     job->end_line * size | (uint64_t)job->tile_lines * size |
                     (has_slabs ? job->width * size : 0);
    for (uint32_t i = 0; i < layout->wrap_count; i++)
        steps |= (uint64_t)layout->wraps[i].stride;
    rows.moves_vectors = layout->stride == size && (VECTOR_BYTES % size | steps % VECTOR_BYTES) == 0;
    return rows;
}

/* ---- A layout that mirrors the input ---- */

/* A tile's part of one of the input's dimensions. */
struct extent {
    uint64_t count;
    int64_t stride;
    bool is_whole;
    i32 *step;
};

/* The places from one stretch to the next: so many that no vector holds both. A transposing thread's
 * neighbour is that far away, and should be in another bank. */
static uint64_t padded(uint64_t places, int64_t stride, uint64_t size, bool transposes)
{
    uint64_t unit = vector_lines(size), least = places + unit - 1;
    uint64_t step = least + (magnitude(stride) / size - least) % unit;
    return step + (transposes && step % (2 * unit) == 0 ? unit : 0);
}

/* Returns whether there is such a layout that fits. Stretches that touch in the input touch in it too. */
static bool mirror(const struct rows *in, uint64_t size, bool transposes, const struct kernel_shape *shape,
                   const struct columns_job *job, struct tile_layout *layout)
{
    uint64_t across = min_u64(job->tile_lines, job->width), down = (uint64_t)job->runs * job->run_rows;
    struct extent extents[3];
    extents[in->is_transposed] =
        (struct extent){across, in->lines.layout.stride, across == job->width, &layout->line_step};
    extents[!in->is_transposed] = (struct extent){min_u64(down, job->line_length), in->pitch,
                                                  down >= job->line_length, &layout->row_step};
    extents[2] = (struct extent){job->tile_lines / across, in->slab_pitch, false, &layout->slab_step};
    if (VECTOR_BYTES % size || magnitude(extents[0].stride) != size)
        return false;

    uint64_t places = 1;
    bool is_packed = true;
    for (const struct extent *extent = extents; extent < extents + COUNT_OF(extents); extent++) {
        if (extent->count > 1 && magnitude(extent->stride) % size)
            return false;
        is_packed &= magnitude(extent->stride) == places * size;
        uint64_t step = is_packed ? places : padded(places, extent->stride, size, transposes);
        *extent->step = extent->stride < 0 ? -(i32)step : (i32)step;
        places += (extent->count - 1) * step;
        is_packed &= extent->is_whole;
        if (places > shape->tile_items)
            return false;
    }
    layout->mirrors_input = true;
    return true;
}

void column_tiles_lay_out(const struct step *step, const struct kernel_shape *shape, struct columns_job *job)
{
    uint32_t size = step_in_size(step);
    bool transposes = job->in.is_transposed || job->out.is_transposed;
    bool may_mirror = !step->in.fields && !step->out.fields && job->in.is_region && job->out.is_region;
    uint64_t steps = job->in.lines.address;
    for (uint32_t i = 0; i < job->in.lines.layout.wrap_count; i++)
        steps |= (uint64_t)job->in.lines.layout.wraps[i].stride;
    if (may_mirror && steps % size == 0 && (transposes || !job->in.moves_vectors) &&
        mirror(&job->in, size, transposes, shape, job, &job->layout))
        job->in.moves_vectors = job->out.moves_vectors = false;
    else
        job->layout =
            (struct tile_layout){1, (i32)job->tile_lines, (i32)min_u64(job->width, job->tile_lines), false};
}

/* ---- Proportions ---- */

/* Equal strips of at most so many lines, so that a slab's last is no sliver; whole vectors, if a row is. */
static uint64_t strip_lines(const struct step *step, uint64_t most, uint64_t size)
{
    uint64_t unit = step->width % vector_lines(size) || most < vector_lines(size) ? 1 : vector_lines(size);
    return divide_up(step->width / unit, divide_up(step->width, most - most % unit)) * unit;
}

/* With tiles of so many lines, and threads that each hold so many states. */
static bool prefixes_keep_up(const struct step *step, const struct kernel_shape *shape, uint64_t lines,
                             uint64_t states)
{
    uint64_t group_tiles = shape->threads / lines * states;
    uint64_t traffic =
        shape->tile_items * (uint64_t)(step_in_size(step) + (step->out.buffer ? step_out_size(step) : 0));
    return divide_up(step->segments.count, lines) >=
           divide_up(TRAFFIC_IN_REACH, group_tiles * group_tiles * traffic);
}

static uint64_t most_states(const struct step *step, const struct kernel_shape *shape)
{
    return STATES_PER_THREAD(step_in_size(step), shape->state_cells);
}

/* How many lines a tile takes if they are too long for it. Each thread has one run. */
static uint64_t lines_of_tall_tile(const struct step *step, const struct kernel_shape *shape)
{
    uint64_t size = step_in_size(step), most = min_u64(MOST_ROW_BYTES / size, shape->threads / LEAST_RUNS),
             lines = most;
    while (lines >= 4 && lines * size > LEAST_ROW_BYTES &&
           !prefixes_keep_up(step, shape, lines, most_states(step, shape)))
        lines /= 2;
    /* Two strips of a few ragged bytes would be mostly ends. */
    bool is_ragged = step->width % vector_lines(size) && step->width * size <= 4 * (uint64_t)LEAST_ROW_BYTES;
    return strip_lines(step, is_ragged ? min_u64(2 * lines, most) : lines, size);
}

/* With at most so many items for each thread. */
static void shape_tiles(const struct step *step, const struct kernel_shape *shape, uint64_t rows,
                        struct columns_job *job)
{
    uint64_t size = step_in_size(step), length = step->line_length, threads = shape->threads, states = 1;
    uint64_t lines = lines_of_tall_tile(step, shape), runs = threads / lines;
    if (runs * rows >= length) {
        /* A tile holds whole lines, and fills up with more of them. An odd number of rows keeps a warp's
         * runs in different banks. */
        runs = divide_up(length, rows);
        lines = runs > 1 ? threads / runs : rows / length * threads;
        rows = runs > 1 ? divide_up(length, runs) | 1 : length;
        lines = lines < step->width ? strip_lines(step, lines, size) : lines - lines % step->width;
    } else {
        /* Equal levels, so that the last is no sliver. */
        rows = divide_up(length, divide_up(length, runs * rows) * runs) | 1;
        while (states < most_states(step, shape) && !prefixes_keep_up(step, shape, lines, states))
            states++;
    }
    job->group_tiles = (uint32_t)(runs * states);
    job->tile_lines = (uint32_t)min_u64(lines, step->segments.count);
    job->runs = (uint32_t)runs;
    job->run_rows = (uint32_t)rows;
}

/* As the whole job has it, were it aligned and in the GPU's reach. */
static struct rows whole_view(const struct operand *operand, uint32_t size, const struct step *step,
                              struct columns_job job)
{
    const struct layout *layout = &operand->layout;
    struct rows rows = {.lines.layout = {layout->stride, 1, {{step->width, layout->wraps[1].stride}}},
                        .pitch = layout->wraps[0].stride};
    job.end_line = step->segments.count;
    return column_tiles_view(rows, size, &job);
}

/* Tiles give up as much as half of their items, if the gaps of a layout that mirrors the input then fit. */
void column_tiles_shape(const struct step *step, const struct kernel_shape *shape, struct columns_job *job)
{
    uint64_t most = shape->tile_items / shape->threads, size = step_in_size(step);
    for (uint64_t rows = most; rows > most / 2 && !step->in.fields && !step->out.fields;
         rows -= 2 + most / 64 * 2) {
        shape_tiles(step, shape, rows, job);
        struct rows in = whole_view(&step->in, (uint32_t)size, step, *job);
        bool transposes =
            in.is_transposed || whole_view(&step->out, step_out_size(step), step, *job).is_transposed;
        struct tile_layout layout;
        if ((in.moves_vectors && !transposes) || mirror(&in, size, transposes, shape, job, &layout))
            return;
        if (rows < 3)
            break;
    }
    shape_tiles(step, shape, most, job);
}
