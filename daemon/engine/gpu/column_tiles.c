#include "daemon/engine/gpu/column_tiles.h"

#include "daemon/engine/gpu/column_layouts.h"
#include "daemon/engine/gpu/job.h"

enum {
    /* A tile's row. Below the least, much of what is read is read in vain. Above the usual, lines are so
     * short that their states weigh beside their elements. */
    LEAST_ROW_BYTES = 96,
    USUAL_ROW_BYTES = 256,
    WIDE_ROW_BYTES = 512, /* which is quicker, but for scans of words */
    MOST_TILE_CELLS = 256,
    ENOUGH_LINES = 160, /* of bytes, for a tile that needs no states */
    /* Prefixes spread down a strip by as many tile groups at a time as a line can hold states. With this much
     * traffic in reach over all strips, they keep up with memory. */
    TRAFFIC_IN_REACH = 5 << 20,
    EXACT_SLOWNESS = 8, /* of those steps, for wide integers. To make up for it, rows may be one vector */
    MOST_GROUP_TILES = 32,
    /* A reduce's tile takes several loads, as long as the job keeps a GPU's blocks busy a few times over. */
    MOST_LOADS = 16,
    TILES_AT_ONCE = 512,
    LEAST_TILES = 4 * TILES_AT_ONCE,
};

/* What a job's tiles are made to fit. */
struct demands {
    const struct step *step;
    const struct kernel_shape *shape;
    uint64_t slabs, item_bytes;
    uint64_t halo; /* that its strides call for */

    /* Where one of the input and the output has its lines closest and the other has not: their sizes, and how
     * many elements of one line touch in the other before it goes to the next slab, if it does. */
    uint64_t across_size, other_size, slab_piece;
    bool writes_across;
};

static bool is_exact(const struct step *step)
{
    return step->op->rules & OP_EXACT;
}

static uint64_t scanned_size(const struct step *step)
{
    return step->out.buffer ? step_out_size(step) : 0;
}

/* Of an element of the input, and of a scan's output. */
static uint64_t mean_size(const struct step *step)
{
    return (step_in_size(step) + scanned_size(step)) / (step->out.buffer ? 2 : 1);
}

/* ---- Across ---- */

uint64_t column_tiles_across(const struct columns_job *job, uint64_t lines)
{
    return lines > job->halo ? divide_up(lines - job->halo, job->strip_width) : 1;
}

/* The lines that a sector of the output holds, if its rows begin within sectors and that is worth avoiding.
 */
static uint64_t halo_for(const struct step *step, uint64_t offset)
{
    const struct layout *layout = &step->out.layout;
    uint64_t size = scanned_size(step);
    uint64_t steps = offset | (uint64_t)layout->wraps[0].stride |
                     (step->segments.count > step->width ? (uint64_t)layout->wraps[1].stride : 0);
    bool is_ragged =
        size && !step_has_fields(step) && layout->stride == (int64_t)size && steps % SECTOR_BYTES;
    return is_ragged && step_in_size(step) < 4 * size ? divide_up(SECTOR_BYTES, size) : 0;
}

static uint64_t halo_within(uint64_t halo, uint64_t tile_width)
{
    return 4 * halo <= tile_width ? halo : 0;
}

/* What strips of at most so many lines should be a multiple of, for their rows to lie alike. */
static uint64_t strip_unit(const struct step *step, uint64_t halo, uint64_t most)
{
    uint64_t size = step->out.buffer ? step_out_size(step) : step_in_size(step);
    uint64_t unit = SECTOR_BYTES % size ? 1 : SECTOR_BYTES / size;
    while (unit > most || (!halo && step->width % unit))
        unit /= 2;
    return unit;
}

/* Up to so many lines: whole slabs, or else equal strips, so that a slab's last is no sliver. */
static void shape_across(const struct demands *demands, uint64_t lines, bool is_tall, struct columns_job *job)
{
    uint64_t width = lines;
    while (demands->slab_piece && width >= 4 && lines / width < demands->slabs &&
           2 * width * demands->across_size > lines / width * demands->slab_piece * demands->other_size)
        width /= 2;
    if (width < job->width) {
        uint64_t halo = halo_within(demands->halo, width),
                 unit = strip_unit(demands->step, halo, width - halo);
        uint64_t strips = divide_up(job->width - halo, (width - halo) / unit * unit);
        width = divide_up(divide_up(job->width - halo, strips), unit) * unit + halo;
    }
    job->tile_width = (uint32_t)min_u64(width, job->width);
    bool takes_slabs = demands->slab_piece || (!is_tall && job->tile_width == job->width);
    job->tile_slabs = takes_slabs ? (uint32_t)min_u64(lines / job->tile_width, demands->slabs) : 1;
    job->tile_lines = job->tile_width * job->tile_slabs;
}

/* The most that a tile of so many items should have, if lines are too long for it. A transposed array's rows
 * are what the items leave; those that are written should be the longer. */
static uint64_t most_lines(const struct demands *demands, uint64_t items)
{
    const struct step *step = demands->step;
    uint64_t lines = demands->shape->threads, size = mean_size(step);
    while (lines > 32 && lines * demands->shape->state_cells > MOST_TILE_CELLS)
        lines /= 2;
    if (demands->slab_piece)
        return lines;
    uint64_t weight = demands->writes_across ? 1 : 4;
    while (demands->other_size && lines > 2 &&
           lines * demands->across_size * weight > 2 * items / lines * demands->other_size)
        lines /= 2;
    uint64_t usual = 2;
    while (usual * size < (step->out.buffer && size == sizeof(u32) ? USUAL_ROW_BYTES : WIDE_ROW_BYTES))
        usual *= 2;
    return min_u64(lines, step->width < 2 * usual ? max_u64(step->width, usual) : usual);
}

/* ---- Down ---- */

static uint64_t tiles_across_job(const struct demands *demands, const struct columns_job *job)
{
    return divide_up(job->width, job->tile_width) * divide_up(demands->slabs, job->tile_slabs);
}

/* An odd number keeps a warp's runs in different banks. Heads and exact terms have room for only so many. */
static uint64_t most_rows(const struct demands *demands, uint64_t rows)
{
    if (demands->step->segments.cut != CUT_NONE || is_exact(demands->step))
        rows = min_u64(rows, demands->shape->tile_items / demands->shape->threads);
    return (max_u64(rows, 1) - 1) | 1;
}

static uint64_t loads_of(const struct demands *demands, uint64_t levels, const struct columns_job *job)
{
    const struct step *step = demands->step;
    if (!column_takes_loads(step) || (step->segments.cut == CUT_NONE && !step->op->commutes))
        return 1;
    uint64_t most = min_u64(MOST_LOADS, levels * tiles_across_job(demands, job) / LEAST_TILES);
    return divide_up(levels, divide_up(levels, max_u64(most, 1)));
}

/* Whether few tiles but a group's last need a prefix, as in a reduce of long segments. */
static bool seldom_links(const struct step *step, uint64_t height)
{
    uint64_t segments = step->segments.cut == CUT_NONE ? 1 : step->segments.per_line;
    return !step->out.buffer && (segments == 1 || step->line_length / segments > 8 * height);
}

/* Sizes the look-back of so many levels. A group that `doubles` has twice the tiles that a line can hold the
 * states of. Returns whether prefixes keep up. */
static bool shape_groups(const struct demands *demands, uint64_t levels, uint64_t states, bool doubles,
                         struct columns_job *job)
{
    const struct step *step = demands->step;
    uint64_t tile_items = (uint64_t)job->tile_lines * job->runs * job->run_rows * job->loads;
    uint64_t bounced_mark = step->segments.are_numbered ? 0 : mark_size(step);
    uint64_t widest = max_u64(max_u64(step_in_size(step), scanned_size(step)), bounced_mark);
    uint64_t most = min_u64(min_u64(levels, MOST_GROUP_TILES), BOUNCE_ARRAY_BYTES / widest / tile_items - 1);
    uint64_t group = job->runs * states << doubles;
    /* A reduce's tiles end in waves, and the job waits for the last wave's chain of groups. */
    while (doubles && !step->out.buffer && group * group * tiles_across_job(demands, job) < TILES_AT_ONCE)
        group *= 2;
    job->group_tiles = (uint32_t)min_u64(group, most);
    job->held_tiles = (uint32_t)min_u64(job->runs * states, most);

    uint64_t level_traffic =
        tile_items * (step_in_size(step) + scanned_size(step)) * tiles_across_job(demands, job);
    uint64_t needed =
        divide_up((uint64_t)TRAFFIC_IN_REACH * (is_exact(step) ? EXACT_SLOWNESS : 1), level_traffic);
    if (step->out.buffer && 2 * needed <= job->held_tiles) { /* then one trip to the L2 cache will do */
        job->group_tiles = 1;
        job->held_tiles = (uint32_t)(2 * needed);
    }
    return (uint64_t)job->group_tiles * job->held_tiles >= min_u64(levels, needed);
}

/* For lines that are too long for one tile. Returns the same. */
static bool shape_down(const struct demands *demands, uint64_t items, uint64_t states, bool doubles,
                       struct columns_job *job)
{
    const struct step *step = demands->step;
    uint64_t runs = job->runs = demands->shape->threads / job->tile_lines;
    uint64_t levels = divide_up(job->line_length, runs * most_rows(demands, items / job->tile_lines / runs));
    job->run_rows = (uint32_t)divide_up(job->line_length, levels * runs) | 1; /* the last is no sliver */
    job->loads = (uint32_t)loads_of(demands, levels, job);
    doubles = (doubles || seldom_links(step, runs * job->run_rows)) && !is_exact(step);
    return shape_groups(demands, divide_up(levels, job->loads), states, doubles, job);
}

/* A tile that holds whole lines needs no states, and fills up with as many as fit. Returns false if that is
 * far fewer than are wanted. */
static bool shape_whole_lines(const struct demands *demands, uint64_t items, uint64_t wanted,
                              struct columns_job *job)
{
    uint64_t threads = demands->shape->threads, length = job->line_length, lines = max_u64(items / length, 1);
    uint64_t runs = max_u64(threads / lines, divide_up(length, most_rows(demands, items)));
    if (runs > 1)
        lines = min_u64(lines, threads / runs);
    else if (lines > threads && lines % threads < threads / 2) /* a last turn for so few would not pay */
        lines -= lines % threads;
    if (lines < 2 || 4 * lines < 3 * min_u64(wanted, job->width))
        return false;
    job->runs = (uint32_t)runs;
    job->run_rows = (uint32_t)(runs > 1 ? divide_up(length, runs) | 1 : length);
    job->loads = job->group_tiles = job->held_tiles = 1;
    shape_across(demands, lines, false, job);
    return true;
}

/* ---- Both ---- */

enum { WHOLE_SHARE = 32 };

static uint64_t items_in(const struct demands *demands, uint64_t share, uint64_t states)
{
    uint64_t room = column_layouts_room(demands->step, demands->shape, states);
    return max_u64(room / demands->item_bytes * share / WHOLE_SHARE, demands->shape->threads);
}

/* They take that share of their room, and are as wide as lets their prefixes keep up. */
static void shape_tiles(const struct demands *demands, uint64_t share, struct columns_job *job)
{
    const struct step *step = demands->step;
    uint64_t items = items_in(demands, share, 1), lines = most_lines(demands, items), size = mean_size(step);
    uint64_t most_states = step_has_fields(step) ? 1 : STATES_PER_THREAD(demands->shape->state_cells);
    if (shape_whole_lines(demands, items, min_u64(lines, min_u64(USUAL_ROW_BYTES / size, ENOUGH_LINES)), job))
        return;
    for (;; lines /= 2) {
        shape_across(demands, lines, true, job);
        for (uint64_t states = column_takes_loads(step) ? most_states : 1; states <= most_states; states++)
            if (shape_down(demands, items_in(demands, share, states), states, false, job))
                return;
        if (job->tile_lines < 4 ||
            job->tile_lines / 2 * size < (is_exact(step) ? VECTOR_BYTES : LEAST_ROW_BYTES))
            break;
    }
    shape_down(demands, items_in(demands, share, most_states), most_states, true, job);
}

/* The job as one box, were it aligned and in the GPU's reach, with a token tile. */
static struct columns_job whole_box(const struct step *step)
{
    uint64_t slabs = step->segments.count / step->width;
    struct columns_job job = {.box_slabs = slabs,
                              .box_width = step->width,
                              .end_row = step->line_length,
                              .line_length = step->line_length,
                              .width = step->width,
                              .tile_width = 2,
                              .tile_slabs = (uint32_t)min_u64(slabs, 2),
                              .runs = 1,
                              .run_rows = 2};
    for (enum tile_side side = 0; side < TILE_SIDES; side++) {
        const struct layout *layout = side == TILE_IN ? &step->in.layout : &step->out.layout;
        struct rows rows = {.lines.layout = {layout->stride, 1, {{job.width, layout->wraps[1].stride}}},
                            .pitch = layout->wraps[0].stride};
        job.sides[side] = column_view(rows, 1, &job);
    }
    return job;
}

static struct demands demands_of(const struct step *step, const struct kernel_shape *shape,
                                 const struct columns_job *whole)
{
    uint64_t sizes[TILE_SIDES] = {step_in_size(step), step_out_size(step)};
    struct demands demands = {step, shape, whole->box_slabs,
                              sizes[TILE_IN] + column_layouts_are_apart(step, whole) * sizes[TILE_OUT],
                              .halo = halo_for(step, 0)};
    u8 orders[TILE_SIDES][DIMENSIONS];
    column_order(&whole->sides[TILE_IN], whole, orders[TILE_IN]);
    column_order(&whole->sides[TILE_OUT], whole, orders[TILE_OUT]);
    demands.writes_across = orders[TILE_OUT][0] == BY_LINE;
    if (!column_layouts_transpose(step, whole) || demands.writes_across == (orders[TILE_IN][0] == BY_LINE))
        return demands;
    enum tile_side other = demands.writes_across ? TILE_IN : TILE_OUT;
    demands.across_size = sizes[!other];
    demands.other_size = sizes[other];
    if (orders[other][0] == BY_SLAB)
        demands.slab_piece = 1;
    else if (orders[other][1] == BY_SLAB && whole->line_length * sizes[other] < USUAL_ROW_BYTES)
        demands.slab_piece = whole->line_length;
    return demands;
}

static bool is_in_place(const struct step *step)
{
    const struct buffer *in = step->in.buffer, *out = step->out.buffer;
    return in == out
               ? step->in.offset == step->out.offset
               : in->gpu_address && in->gpu_address + step->in.offset == out->gpu_address + step->out.offset;
}

void column_tiles_shape(const struct step *step, const struct kernel_shape *shape, struct columns_job *job)
{
    /* Tiles give up as much as half of their items, if the gaps in their layouts then fit. */
    struct columns_job whole = whole_box(step);
    struct demands demands = demands_of(step, shape, &whole);
    uint64_t share = WHOLE_SHARE;
    do
        shape_tiles(&demands, share, &whole);
    while (!column_layouts_make(step, shape, &whole) && --share > WHOLE_SHARE / 2);
    shape_tiles(&demands, share > WHOLE_SHARE / 2 ? share : WHOLE_SHARE, job);

    /* In place, a halo would be read as it is overwritten. The L2 cache then has its sectors in any case. */
    uint64_t halo =
        job->tile_width < job->width ? halo_within(halo_for(step, step->out.offset), job->tile_width) : 0;
    job->halo = halo && !is_in_place(step) ? (uint32_t)halo : 0;
    uint64_t unit = job->halo ? strip_unit(step, halo, job->tile_width - halo) : 1;
    job->strip_width = (uint32_t)((job->tile_width - job->halo) / unit * unit);
}
