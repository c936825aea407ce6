/* The order in which a job's lines are visited, and so which of a step's two forms it takes. Lines are
 * independent, so any order is right; this looks for the one that keeps memory in sequence. */
#include <string.h>

#include "common/util.h"
#include "daemon/plan/passes.h"

/* One other than the axis. It is moved, flipped and merged in all arrays alike. */
struct dimension {
    uint64_t extent;
    unsigned members; /* a bit for each of the job's that it was merged from */
    uint32_t number;  /* of the fastest of those */
    bool is_flipped;
};

struct walk {
    const struct request *request;
    const struct operand_table *table;
    bool is_side_by_side; /* if so, dimensions[0] is the width */
    uint32_t rank;
    struct dimension dimensions[SCAND_MAX_RANK - 1]; /* the fastest first; no extent is below 2 */
    unsigned flipped;                                /* a bit for each of the job's */
};

/* An index, like the carries, is 1-D in any job. */
static int64_t stride_in(const struct operand_row *row, const struct dimension *dimension)
{
    int64_t stride = row->view.shape.rank > 1 ? row->view.strides[dimension->number] : 0;
    return dimension->is_flipped ? -stride : stride;
}

static int64_t axis_stride(const struct walk *walk, const struct operand_row *row)
{
    return row->view.strides[row->view.shape.rank > 1 ? walk->request->axis : 0];
}

/* Whether a step of `next` lands where one more step of `stride` would, after `extent` of them. */
static bool continues(uint64_t extent, int64_t stride, int64_t next)
{
    return extent * (uint64_t)stride == (uint64_t)next;
}

/* ---- Ordering the dimensions ---- */

static void gather(struct walk *walk)
{
    const struct shape *shape = &walk->table->shape;
    for (uint32_t d = shape->rank; d-- > 0 && walk->table->line_count > 0;)
        if (d != walk->request->axis && shape->extents[d] != 1)
            walk->dimensions[walk->rank++] = (struct dimension){shape->extents[d], 1U << d, .number = d};
}

static bool is_broadcast(const struct walk *walk, const struct operand_row *row)
{
    for (uint32_t d = 0; d < walk->rank; d++)
        if (stride_in(row, &walk->dimensions[d]) == 0)
            return true;
    return false;
}

/* The array whose order is followed: the first input or output that has one. */
static const struct operand_row *leader_of(const struct walk *walk)
{
    FOR_EACH_ROW(row, walk->table)
        if (role_rules[row->role].type <= AS_OUTPUT && !is_broadcast(walk, row))
            return row;
    return walk->table->rows;
}

static void flip(struct walk *walk, struct dimension *dimension)
{
    walk->flipped ^= dimension->members;
    dimension->is_flipped = !dimension->is_flipped;
}

static void move_forward(struct walk *walk, uint32_t from, uint32_t to)
{
    struct dimension moved = walk->dimensions[from];
    memmove(&walk->dimensions[to + 1], &walk->dimensions[to], (from - to) * sizeof moved);
    walk->dimensions[to] = moved;
}

static void sort(struct walk *walk, const struct operand_row *leader)
{
    for (uint32_t d = 0; d < walk->rank; d++) {
        if (stride_in(leader, &walk->dimensions[d]) < 0)
            flip(walk, &walk->dimensions[d]);
        uint32_t place = d;
        while (place > 0 &&
               stride_in(leader, &walk->dimensions[place - 1]) > stride_in(leader, &walk->dimensions[d]))
            place--;
        move_forward(walk, d, place);
    }
}

static bool continues_in_all(const struct walk *walk, const struct dimension *inner,
                             const struct dimension *outer)
{
    FOR_EACH_ROW(row, walk->table)
        if (!continues(inner->extent, stride_in(row, inner), stride_in(row, outer)))
            return false;
    return true;
}

static void merge(struct walk *walk)
{
    uint32_t kept = 0;
    for (uint32_t d = 0; d < walk->rank; d++) {
        if (kept > 0 && continues_in_all(walk, &walk->dimensions[kept - 1], &walk->dimensions[d])) {
            walk->dimensions[kept - 1].extent *= walk->dimensions[d].extent;
            walk->dimensions[kept - 1].members |= walk->dimensions[d].members;
        } else {
            walk->dimensions[kept++] = walk->dimensions[d];
        }
    }
    walk->rank = kept;
}

/* If the array's lines lie closer to each other than their elements do, makes the closest way the width. */
static bool find_width(struct walk *walk, const struct operand_row *row)
{
    uint32_t closest = walk->rank;
    uint64_t least = magnitude(axis_stride(walk, row));
    for (uint32_t d = 0; d < walk->rank; d++) {
        uint64_t stride = magnitude(stride_in(row, &walk->dimensions[d]));
        if (stride != 0 && stride < least) {
            least = stride;
            closest = d;
        }
    }
    if (closest == walk->rank)
        return false;
    move_forward(walk, closest, 0);
    return true;
}

/* Side by side, the totals of all segments are first written as if they were empty, which takes a value. */
static bool may_lack_a_total(const struct request *request)
{
    bool has_start = !request->user_op || request->user_op->user->has_identity || request->has_init ||
                     request->inits.buffer;
    return !has_start && request_has_totals(request) && (request->offsets.buffer || request->groups.buffer);
}

/* The CPU runs a user's operator a row at a time on lines that are cut, which costs more than to read a few
 * apart. */
static bool is_too_narrow(const struct walk *walk)
{
    enum { NARROWEST = 8 };
    const struct buffer *buffer = walk->table->rows->view.buffer;
    return walk->request->user_op && operands_are_cut(walk->table) && walk->table->line_count < NARROWEST &&
           walk->request->engine != SCAND_ENGINE_GPU && buffer->data;
}

/* Whether all arrays are plain ones in the GPU's memory, but for a cut that the lines share. */
static bool has_alike_lines_on_gpu(const struct walk *walk)
{
    FOR_EACH_ROW(row, walk->table) {
        const struct buffer *buffer = row->view.buffer;
        bool is_cut = row->role == walk->table->cut;
        if (is_cut ? row->role == ROLE_GROUPS || !is_broadcast(walk, row) : buffer->data || row->is_indexed)
            return false;
    }
    return true;
}

/* A thread that writes several totals of a line fills its sectors in parts, which is worth it only where the
 * line kernel is slower still: on narrow elements. */
static bool has_costly_totals(const struct walk *walk)
{
    const struct operand_table *table = walk->table;
    if (table->totals_per_line * type_info(table->types.out)->size <= sizeof(uint64_t))
        return false;
    return table->rows->view.element_size >= sizeof(uint32_t) ||
           request_op(walk->request)->rules & OP_POSITIONS;
}

/* The GPU has less to do for many short lines if a thread takes each whole, unless threads then meet in a
 * bank. Where arrays lie must not change a result, so no fold that rounds goes that way. */
static bool are_better_whole(const struct walk *walk)
{
    enum { LEAST_LINES = 1 << 16, LONGEST_REDUCED = 7, BANK_PERIOD = 32, MOST_SCANNED_BYTES = 128 };
    const struct request *request = walk->request;
    if (walk->rank == 0 || walk->dimensions[0].extent < LEAST_LINES || !request_folds(request) ||
        request->user_op || !has_alike_lines_on_gpu(walk))
        return false;
    if (request_op(request)->rules & (OP_WIDENS | OP_FLOAT_OUT) &&
        type_info(walk->table->types.acc)->class >= TYPE_FLOAT)
        return false;
    uint64_t length = request->extents[request->axis], bytes = length * walk->table->rows->view.element_size;
    if (request->kind == SCAND_REDUCE)
        return length <= LONGEST_REDUCED && bytes < BANK_PERIOD && !has_costly_totals(walk);
    return walk->table->cut < ROLE_COUNT && bytes < MOST_SCANNED_BYTES && bytes % BANK_PERIOD != 0;
}

static bool lies_side_by_side(struct walk *walk)
{
    const struct request *request = walk->request;
    if (request->extents[request->axis] < 2 || may_lack_a_total(request) || is_too_narrow(walk))
        return false;
    FOR_EACH_ROW(row, walk->table)
        if ((row->role == ROLE_IN || (row->role == ROLE_OUT && request->kind != SCAND_REDUCE)) &&
            find_width(walk, row))
            return true;
    return are_better_whole(walk);
}

static void order(struct walk *walk)
{
    const struct operand_row *leader = leader_of(walk);
    sort(walk, leader);
    merge(walk);
    walk->is_side_by_side = lies_side_by_side(walk);

    /* Lines that run down through memory join up if they also follow each other downwards. */
    if (!walk->is_side_by_side && axis_stride(walk, leader) < 0)
        for (uint32_t d = 0; d < walk->rank; d++)
            flip(walk, &walk->dimensions[d]);
}

/* ---- From dimensions to layouts ---- */

/* A layout as it grows, from its fastest wheel outwards. */
struct odometer {
    struct layout *layout;
    uint64_t extent; /* of the last wheel; 0 before the first */
    int64_t stride;
};

static void add_wheel(struct odometer *odometer, uint64_t extent, int64_t stride)
{
    struct layout *layout = odometer->layout;
    if (odometer->extent == 0)
        layout->stride = stride;
    else
        layout->wraps[layout->wrap_count++] = (struct wrap){odometer->extent, stride};
    odometer->extent = extent;
    odometer->stride = stride;
}

static void add_or_lengthen_wheel(struct odometer *odometer, uint64_t extent, int64_t stride)
{
    if (odometer->extent && continues(odometer->extent, odometer->stride, stride))
        odometer->extent *= extent;
    else
        add_wheel(odometer, extent, stride);
}

/* Where the array's first element lies. */
static uint64_t find_offset(const struct walk *walk, const struct operand_row *row)
{
    uint64_t offset = row->view.offset;
    for (uint32_t d = 0; walk->flipped >> d && row->view.shape.rank > 1; d++)
        if (walk->flipped >> d & 1)
            offset += (row->view.shape.extents[d] - 1) * (uint64_t)row->view.strides[d];
    return offset;
}

static void lay_out(const struct walk *walk, const struct operand_row *row, struct operand *operand)
{
    uint64_t extent = operands_extent(walk->request, walk->table, row->role);
    *operand =
        (struct operand){row->view.buffer, find_offset(walk, row), .layout.stride = row->view.element_size};
    if (extent == 0 || walk->table->line_count == 0)
        return;

    if (role_is_vector(row->role) && !role_is_index(row->role)) {
        operand->layout.stride = extent > 1 ? row->view.strides[0] : operand->layout.stride;
        return;
    }

    /* A fold by rows has a wheel for the axis and one for the slabs, even where one stride would do. So have
     * lines that are cut, for the planner to work on. */
    bool is_cut = operands_are_cut(walk->table) && walk->rank > 0;
    bool keeps_axis = request_folds(walk->request) && (walk->is_side_by_side || is_cut);
    struct odometer odometer = {.layout = &operand->layout};
    const struct dimension *next = walk->dimensions, *end = next + walk->rank;
    if (walk->is_side_by_side) {
        add_wheel(&odometer, next->extent, stride_in(row, next));
        next++;
    }
    if (extent > 1 || is_cut)
        (keeps_axis ? add_wheel : add_or_lengthen_wheel)(&odometer, extent,
                                                         row->is_indexed ? 0 : axis_stride(walk, row));
    if (keeps_axis)
        add_wheel(&odometer, 1,
                  next < end ? stride_in(row, next) : (int64_t)(odometer.extent * (uint64_t)odometer.stride));
    for (; next < end; next++)
        add_or_lengthen_wheel(&odometer, next->extent, stride_in(row, next));
}

void walk_lay_out(const struct request *request, const struct operand_table *table, struct step *step)
{
    struct walk walk = {.request = request, .table = table};
    gather(&walk);
    order(&walk);

    step->count = table->count;
    step->line_length = table->count ? table->shape.extents[request->axis] : 0;
    step->width = walk.is_side_by_side ? walk.dimensions[0].extent : 0;
    FOR_EACH_ROW(row, table)
        if (row->role != ROLE_CARRIES || step->carry_count)
            lay_out(&walk, row, fields_operand_of(step, row, request->kind));
}

static void merge_wheels(struct operand *operand, uint64_t count)
{
    if (operand->layout.wrap_count == 0)
        return;
    const struct layout wheels = operand->layout;
    struct odometer odometer = {.layout = &operand->layout};
    operand->layout.wrap_count = 0;
    for (uint32_t i = 0; i <= wheels.wrap_count; i++) {
        uint64_t extent = i < wheels.wrap_count ? wheels.wraps[i].after : count;
        if (extent > 1)
            add_or_lengthen_wheel(&odometer, extent, i ? wheels.wraps[i - 1].stride : wheels.stride);
        count /= max_u64(extent, 1);
    }
}

void walk_merge_step(struct step *step)
{
    for (enum operand_number number = 0; number < OPERAND_LIMIT && !step->width; number++)
        if (step->operands[number].buffer)
            fields_change_arrays(merge_wheels, &step->operands[number], step_element_count(step, number));
}
