/* The order in which a job's lines are visited, and so which of a step's two forms it takes. Lines are
 * independent, so any order is right; this looks for the one that keeps memory in sequence. */
#include <string.h>

#include "daemon/plan/passes.h"

/* One other than the axis. It is moved, flipped and merged in all arrays alike. */
struct dimension {
    uint64_t extent;
    int64_t strides[OPERAND_LIMIT];
};

struct walk {
    const struct view *views[OPERAND_LIMIT]; /* one that the job lacks has no buffer */
    uint32_t axis;
    uint64_t offsets[OPERAND_LIMIT];
    bool is_side_by_side; /* if so, dimensions[0] is the width */
    uint32_t rank;
    struct dimension dimensions[SCAND_MAX_RANK - 1]; /* the fastest first; no extent is below 2 */
};

static int64_t axis_stride(const struct walk *walk, enum operand_number array)
{
    return walk->views[array]->strides[walk->axis];
}

/* Whether a step of `next` lands where one more step of `stride` would, after `extent` of them. */
static bool continues(uint64_t extent, int64_t stride, int64_t next)
{
    return extent * (uint64_t)stride == (uint64_t)next;
}

/* ---- Ordering the dimensions ---- */

/* What each array of a job is to an engine. A switch, so that the compiler asks about a new role. */
static enum operand_number operand_of(enum job_role role, uint32_t kind)
{
    switch (role) {
    case ROLE_OFFSETS:
    case ROLE_HEADS:
    case ROLE_KEYS:
        return OPERAND_MARKS;
    case ROLE_CARRIES:
        return OPERAND_CARRIES;
    case ROLE_OUT:
        return kind == SCAND_REDUCE ? OPERAND_TOTALS : OPERAND_OUT;
    case ROLE_TOTALS:
        return OPERAND_TOTALS;
    case ROLE_RUN_KEYS:
        return OPERAND_RUN_KEYS;
    case ROLE_CARRY_OUT:
        return OPERAND_CARRY_OUT;
    case ROLE_IN:
    case ROLE_COUNT:
        break;
    }
    return OPERAND_IN;
}

static void gather(struct walk *walk, const struct operand_table *table, uint32_t kind)
{
    static const struct view absent;
    for (enum operand_number array = 0; array < OPERAND_LIMIT; array++)
        walk->views[array] = &absent;
    FOR_EACH_ROW(row, table) {
        enum operand_number array = operand_of(row->role, kind);
        walk->views[array] = &row->view;
        walk->offsets[array] = row->view.offset;
    }
    for (uint32_t d = table->shape.rank; d-- > 0 && table->line_count > 0;) {
        if (d == walk->axis || table->shape.extents[d] == 1)
            continue;
        struct dimension *dimension = &walk->dimensions[walk->rank++];
        dimension->extent = table->shape.extents[d];
        for (enum operand_number array = 0; array < OPERAND_LIMIT; array++)
            dimension->strides[array] = walk->views[array]->strides[d];
    }
}

/* The array whose order is followed: the input, unless a broadcast leaves it without one. */
static enum operand_number leader_of(const struct walk *walk)
{
    for (uint32_t d = 0; d < walk->rank; d++)
        if (walk->dimensions[d].strides[OPERAND_IN] == 0)
            return view_has_bytes(walk->views[OPERAND_OUT]) ? OPERAND_OUT : OPERAND_TOTALS;
    return OPERAND_IN;
}

static void flip(struct walk *walk, struct dimension *dimension)
{
    for (enum operand_number array = 0; array < OPERAND_LIMIT; array++) {
        walk->offsets[array] += (dimension->extent - 1) * (uint64_t)dimension->strides[array];
        dimension->strides[array] = -dimension->strides[array];
    }
}

static void move_forward(struct walk *walk, uint32_t from, uint32_t to)
{
    struct dimension moved = walk->dimensions[from];
    memmove(&walk->dimensions[to + 1], &walk->dimensions[to], (from - to) * sizeof moved);
    walk->dimensions[to] = moved;
}

static void sort(struct walk *walk, enum operand_number leader)
{
    for (uint32_t d = 0; d < walk->rank; d++) {
        if (walk->dimensions[d].strides[leader] < 0)
            flip(walk, &walk->dimensions[d]);
        uint32_t place = d;
        while (place > 0 && walk->dimensions[place - 1].strides[leader] > walk->dimensions[d].strides[leader])
            place--;
        move_forward(walk, d, place);
    }
}

static bool continues_in_all(const struct dimension *inner, const struct dimension *outer)
{
    for (enum operand_number array = 0; array < OPERAND_LIMIT; array++)
        if (!continues(inner->extent, inner->strides[array], outer->strides[array]))
            return false;
    return true;
}

static void merge(struct walk *walk)
{
    uint32_t kept = 0;
    for (uint32_t d = 0; d < walk->rank; d++) {
        if (kept > 0 && continues_in_all(&walk->dimensions[kept - 1], &walk->dimensions[d]))
            walk->dimensions[kept - 1].extent *= walk->dimensions[d].extent;
        else
            walk->dimensions[kept++] = walk->dimensions[d];
    }
    walk->rank = kept;
}

/* If the array's lines lie closer to each other than their elements do, makes the closest way the width. */
static bool find_width(struct walk *walk, enum operand_number array)
{
    uint32_t closest = walk->rank;
    uint64_t least = magnitude(axis_stride(walk, array));
    for (uint32_t d = 0; d < walk->rank; d++) {
        uint64_t stride = magnitude(walk->dimensions[d].strides[array]);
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

static void order(struct walk *walk)
{
    enum operand_number leader = leader_of(walk);
    sort(walk, leader);
    merge(walk);
    walk->is_side_by_side = !walk->views[OPERAND_MARKS]->buffer &&
                            (find_width(walk, OPERAND_IN) || find_width(walk, OPERAND_OUT));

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

static void lay_out(const struct walk *walk, enum operand_number array, struct operand *operand)
{
    const struct view *view = walk->views[array];
    if (!view->buffer)
        return;
    *operand = (struct operand){view->buffer, walk->offsets[array], {.stride = view->element_size}};
    if (!view_has_bytes(view))
        return;

    struct odometer odometer = {.layout = &operand->layout};
    const struct dimension *next = walk->dimensions, *end = next + walk->rank;
    if (walk->is_side_by_side) {
        add_wheel(&odometer, next->extent, next->strides[array]);
        next++;
    }
    uint32_t axis = view->shape.rank > 1 ? walk->axis : 0; /* carries are 1-D in any job */
    if (view->shape.extents[axis] > 1)
        add_wheel(&odometer, view->shape.extents[axis], view->strides[axis]);
    /* Slabs have a wheel of their own, even if there is just one. */
    if (walk->is_side_by_side)
        add_wheel(&odometer, 1,
                  next < end ? next->strides[array] : (int64_t)(odometer.extent * (uint64_t)odometer.stride));
    for (; next < end; next++)
        add_or_lengthen_wheel(&odometer, next->extent, next->strides[array]);
}

void walk_lay_out(const struct request *request, const struct operand_table *table, struct step *step)
{
    struct walk walk = {.axis = request->axis};
    gather(&walk, table, request->kind);
    order(&walk);

    step->count = table->count;
    step->line_length = table->count ? table->shape.extents[walk.axis] : 0;
    step->width = walk.is_side_by_side ? walk.dimensions[0].extent : 0;
    for (enum operand_number array = 0; array < OPERAND_LIMIT; array++)
        if (array != OPERAND_CARRIES || step->carry_count)
            lay_out(&walk, array, &step->operands[array]);
}
