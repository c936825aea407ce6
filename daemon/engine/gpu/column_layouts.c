#include "daemon/engine/gpu/column_layouts.h"

#include <string.h>

#include "common/job/view.h"
#include "common/util.h"

/* ---- Arrays ---- */

struct rows column_view(struct rows rows, uint32_t size, const struct columns_job *job)
{
    struct layout *layout = &rows.lines.layout;
    bool has_slabs = job->first_slab + job->box_slabs > 1;
    if (!has_slabs)
        layout->wrap_count = 0;
    rows.slab_pitch =
        layout->wrap_count ? layout->wraps[0].stride : (int64_t)(job->width * (uint64_t)layout->stride);
    if (layout->wrap_count == 1 && (uint64_t)rows.slab_pitch == job->width * (uint64_t)layout->stride)
        layout->wrap_count = 0;
    rows.is_region = layout->wrap_count <= 1 || job->tile_slabs == 1;

    uint64_t steps =
        rows.lines.address | (uint64_t)rows.pitch |
        (job->first_column | job->box_width | job->strip_width | (has_slabs ? job->width : 0)) * size;
    for (uint32_t i = 0; i < layout->wrap_count; i++)
        steps |= (uint64_t)layout->wraps[i].stride;
    rows.moves_vectors = layout->stride == size && (VECTOR_BYTES % size | steps % VECTOR_BYTES) == 0;
    return rows;
}

static int64_t stride_of(const struct rows *array, enum dimension dimension)
{
    return dimension == BY_LINE  ? array->lines.layout.stride
           : dimension == BY_ROW ? array->pitch
                                 : array->slab_pitch;
}

/* A tile's part of it. */
static uint64_t extent_of(const struct columns_job *job, enum dimension dimension)
{
    return dimension == BY_LINE  ? job->tile_width
           : dimension == BY_ROW ? min_u64((uint64_t)job->runs * job->run_rows, job->line_length)
                                 : job->tile_slabs;
}

void column_order(const struct rows *array, const struct columns_job *job, u8 order[DIMENSIONS])
{
    uint64_t distances[DIMENSIONS];
    for (enum dimension dimension = 0; dimension < DIMENSIONS; dimension++) {
        /* A stride of 0 comes last. */
        uint64_t distance =
            extent_of(job, dimension) > 1 ? magnitude(stride_of(array, dimension)) - 1 : UINT64_MAX;
        uint32_t place = dimension;
        for (; place > 0 && distances[place - 1] > distance; place--) {
            distances[place] = distances[place - 1];
            order[place] = order[place - 1];
        }
        distances[place] = distance;
        order[place] = (u8)dimension;
    }
}

/* Whether it has rows of elements that touch, which is worth moving it as a region. */
static bool has_rows(const struct rows *array, const u8 *order, uint64_t size)
{
    return array->is_region && magnitude(stride_of(array, order[0])) == size;
}

/* ---- One layout ---- */

/* The least step from `least` up that agrees with `stride` modulo `unit`, a power of two. */
static uint64_t agreeing(uint64_t least, uint64_t stride, uint64_t unit)
{
    return least + (stride - least) % unit;
}

/* Where neighbouring threads' lines are a step apart, it should take them to different banks. A mirror's rows
 * must also not share a vector. */
static uint64_t padded(uint64_t bytes, uint64_t stride, uint64_t size, bool is_mirror, bool parts_threads)
{
    if (is_mirror) {
        uint64_t step = agreeing(bytes + VECTOR_BYTES - size, stride, VECTOR_BYTES);
        return step + (parts_threads && step % (2 * (uint64_t)VECTOR_BYTES) == 0 ? VECTOR_BYTES : 0);
    }
    uint64_t bank = max_u64(size, sizeof(u32));
    return parts_threads && VECTOR_BYTES % size == 0 ? agreeing(bytes, bank, 2 * bank) : bytes;
}

/* It has the array's order and directions, and what touches there touches in it. Threads are side by side in
 * its lines, and as results leave, along `spread`. Returns its bytes. */
static uint64_t follow(const struct rows *array, uint64_t size, bool is_mirror, enum dimension spread,
                       const struct columns_job *job, struct tile_layout *layout)
{
    *layout = (struct tile_layout){.shift_mask = is_mirror ? VECTOR_BYTES - 1 : 0, .is_region = true};
    u8 order[DIMENSIONS];
    column_order(array, job, order);
    uint64_t bytes = size;
    bool is_packed = true;
    for (const u8 *dimension = order; dimension < order + DIMENSIONS; dimension++) {
        int64_t stride = stride_of(array, *dimension);
        uint64_t extent = extent_of(job, *dimension);
        bool parts_threads = (*dimension == BY_LINE || *dimension == spread) && dimension > order;
        is_packed &= magnitude(stride) == bytes && !(parts_threads && bytes % 128 == 0);
        uint64_t step = is_packed ? bytes : padded(bytes, magnitude(stride), size, is_mirror, parts_threads);
        layout->steps[*dimension] = stride < 0 ? -(i32)step : (i32)step;
        layout->extents[dimension - order].dimensions = *dimension;
        layout->origin += stride < 0 ? (u32)((extent - 1) * step) : 0;
        bytes += (extent - 1) * step;
    }
    return is_mirror ? bytes + 2 * (uint64_t)VECTOR_BYTES : bytes;
}

/* Row after row of the tile's lines. Returns its bytes. */
static uint64_t pack(uint64_t size, const struct columns_job *job, struct tile_layout *layout)
{
    *layout = (struct tile_layout){
        .steps = {(i32)size, (i32)(job->tile_lines * size), (i32)(job->tile_width * size)},
        .extents = {{.dimensions = BY_LINE}, {.dimensions = BY_SLAB}, {.dimensions = BY_ROW}}};
    return job->tile_lines * size * extent_of(job, BY_ROW);
}

/* How long it is in every tile of the box; 0 if they differ. */
static uint64_t common_extent(const struct columns_job *job, enum dimension dimension)
{
    uint64_t box = dimension == BY_LINE  ? job->box_width
                   : dimension == BY_ROW ? job->end_row - job->first_row
                                         : job->box_slabs;
    uint64_t tile = dimension == BY_LINE ? job->strip_width + job->halo : extent_of(job, dimension);
    return box <= tile ? box : tile == 1;
}

/* Each of the layout's extents has just a dimension's number so far. Those that go on from the last join it.
 */
static void find_extents(const struct rows *array, const struct columns_job *job, struct tile_layout *layout)
{
    struct extent extents[DIMENSIONS] = {0}, *last = NULL;
    int64_t length = 0; /* of the last */
    for (const struct extent *next = layout->extents; next < layout->extents + DIMENSIONS; next++) {
        enum dimension dimension = next->dimensions;
        i32 sign = layout->steps[dimension] < 0 ? -1 : 1;
        struct extent extent = {sign * stride_of(array, dimension), sign * layout->steps[dimension], 0};
        int64_t own = (int64_t)common_extent(job, dimension);
        if (!last || (own != 1 && (!length || extent.stride != length * last->stride ||
                                   extent.step != length * last->step))) {
            *(last = last ? last + 1 : extents) = extent;
            length = 1;
        }
        last->dimensions |= 1U << dimension;
        length *= own;
    }
    memcpy(layout->extents, extents, sizeof extents);
}

/* ---- The input's and the output's ---- */

static bool has_planes(const struct step *step)
{
    return step->in.field_count > 1;
}

static bool sizes_differ(const struct step *step)
{
    return step->out.buffer && step_in_size(step) != step_out_size(step);
}

bool column_layouts_transpose(const struct step *step, const struct columns_job *job)
{
    const struct rows *in = &job->sides[TILE_IN], *out = &job->sides[TILE_OUT];
    u8 in_order[DIMENSIONS], out_order[DIMENSIONS];
    column_order(in, job, in_order);
    column_order(out, job, out_order);
    return step->out.buffer && !step_has_fields(step) && in_order[0] != out_order[0] &&
           has_rows(in, in_order, step_in_size(step)) && has_rows(out, out_order, step_out_size(step));
}

bool column_layouts_are_apart(const struct step *step, const struct columns_job *job)
{
    return sizes_differ(step) ||
           (step_out_size(step) < LEAST_SPREAD_SIZE && column_layouts_transpose(step, job));
}

bool column_takes_loads(const struct step *step)
{
    return !step->out.buffer && !(step->op->rules & OP_EXACT);
}

uint64_t column_layouts_room(const struct step *step, const struct kernel_shape *shape, uint64_t states)
{
    states = column_takes_loads(step) ? 1 : states;
    return shape->tile_items *
               (uint64_t)(step_in_size(step) + (sizes_differ(step) ? step_out_size(step) : 0)) -
           (states - 1) * shape->threads * shape->state_cells * sizeof(u64);
}

static bool can_mirror(const struct rows *in, uint64_t size, const struct columns_job *job)
{
    u8 order[DIMENSIONS];
    column_order(in, job, order);
    uint64_t steps = in->lines.address | (uint64_t)in->lines.layout.stride | (uint64_t)in->pitch;
    for (uint32_t i = 0; i < in->lines.layout.wrap_count; i++)
        steps |= (uint64_t)in->lines.layout.wraps[i].stride;
    return has_rows(in, order, size) && VECTOR_BYTES % size == 0 && steps % size == 0;
}

/* Returns the bytes that both take. */
static uint64_t lay_out(const struct step *step, bool may_follow, struct columns_job *job)
{
    const struct rows *in = &job->sides[TILE_IN], *out = &job->sides[TILE_OUT];
    struct tile_layout *inputs = &job->layouts[TILE_IN], *outputs = &job->layouts[TILE_OUT];
    uint64_t in_size = step_in_size(step), out_size = step_out_size(step);
    u8 order[DIMENSIONS];
    column_order(out, job, order);
    bool are_apart = sizes_differ(step) || (may_follow && column_layouts_are_apart(step, job));
    enum dimension spread = !are_apart && column_layouts_transpose(step, job) ? order[0] : BY_LINE;
    uint64_t bytes = may_follow && can_mirror(in, in_size, job)
                         ? follow(in, in_size, true, spread, job, inputs)
                         : pack(has_planes(step) ? 1 : in_size, job, inputs);
    if (has_planes(step)) {
        pack(out_size, job, outputs);
    } else if (are_apart) {
        uint64_t start = divide_up(bytes, VECTOR_BYTES) * VECTOR_BYTES;
        bytes = start + (may_follow && has_rows(out, order, out_size)
                             ? follow(out, out_size, false, BY_LINE, job, outputs)
                             : pack(out_size, job, outputs));
        outputs->origin += (u32)start;
    } else {
        *outputs = *inputs;
        for (uint32_t i = 0; i < DIMENSIONS; i++)
            outputs->extents[i].dimensions = order[i];
    }
    find_extents(in, job, inputs);
    find_extents(out, job, outputs);
    outputs->is_region = out->is_region && magnitude(outputs->extents[0].stride) == out_size;
    return bytes;
}

bool column_layouts_make(const struct step *step, const struct kernel_shape *shape, struct columns_job *job)
{
    uint64_t room = column_layouts_room(step, shape, divide_up(job->held_tiles, job->runs));
    bool has_fields = step->in.fields || step->out.fields;
    if (!has_fields && lay_out(step, true, job) <= room + TILE_SLACK_BYTES - sizeof(u64))
        return true;
    lay_out(step, false, job);
    return has_fields;
}
