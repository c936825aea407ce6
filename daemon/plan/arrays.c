#include "daemon/plan/arrays.h"

#include <inttypes.h>
#include <stdalign.h>
#include <string.h>

#include "common/error.h"
#include "common/util.h"

static int check_alignment(const struct view *view, uint32_t alignment, scand_error *err)
{
    if (view->offset % alignment)
        return fail(err, SCAND_ERR_INVALID, "%s.offset %" PRIu64 " is not aligned to its type's %u bytes",
                    view->name, view->offset, alignment);
    for (uint32_t d = 0; d < view->shape.rank; d++)
        if (magnitude(view->strides[d]) & (alignment - 1))
            return fail(err, SCAND_ERR_INVALID,
                        "%s.strides: %" PRId64 " is not aligned to its type's %u bytes", view->name,
                        view->strides[d], alignment);
    return 0;
}

int view_make(const char *name, const struct request_array *array, const struct shape *shape,
              struct element element, struct view *view, scand_error *err)
{
    *view = (struct view){.name = name};
    if (!array->buffer)
        return 0;
    if (array->stride_count && array->stride_count != shape->rank)
        return fail(err, SCAND_ERR_INVALID, "%s has %zu strides for %u dimension%s", name,
                    array->stride_count, shape->rank, shape->rank == 1 ? "" : "s");

    view->buffer = array->buffer;
    view->offset = array->offset;
    view->shape = *shape;
    view->element_size = element.size;
    if (view_lay_out(view, array->stride_count ? array->strides : NULL, err) < 0 ||
        view_check_inside(view, array->buffer->size, err) < 0)
        return SCAND_ERR_INVALID;
    return check_alignment(view, element.alignment, err);
}

struct shape request_shape(const struct request *request)
{
    struct shape shape = {.rank = (uint32_t)request->rank};
    memcpy(shape.extents, request->extents, request->rank * sizeof *shape.extents);
    return shape;
}

static struct shape with_length(const struct arrays *arrays, uint64_t length)
{
    struct shape shape = arrays->shape;
    shape.extents[arrays->axis] = length;
    return shape;
}

static int measure(const struct request *request, struct arrays *arrays, scand_error *err)
{
    arrays->shape = request_shape(request);
    arrays->axis = request->axis;
    if (request->segment_length)
        arrays->totals_per_line = divide_up(request->extents[request->axis], request->segment_length);
    else
        arrays->totals_per_line = request_marks(request)->buffer ? request->segment_count : 1;

    struct shape lines = with_length(arrays, 1);
    if (!shape_count(&arrays->shape, &arrays->count) || !shape_count(&lines, &arrays->line_count))
        return fail(err, SCAND_ERR_INVALID, "extents: their product overflows 64 bits");
    return 0;
}

static struct element record_of(const struct user_type *type)
{
    return (struct element){type->size, type->alignment};
}

static int make_views(const struct request *request, const struct job_types *types, struct arrays *arrays,
                      scand_error *err)
{
    static const struct request_array absent;
    const struct request_array *marks = request_marks(request);
    const char *marks_name = request->offsets.buffer ? "offsets" : request->heads.buffer ? "heads" : "keys";
    bool is_scan = request->kind == SCAND_SCAN;
    const struct shape *whole = &arrays->shape, totals = with_length(arrays, arrays->totals_per_line),
                       offsets = {1, {request->segment_count + 1}}, carries = {1, {request->carry_count}},
                       one = {1, {1}};
    const struct user_op *user = request_op(request)->user;
    const struct element carry = {sizeof(scand_carry), alignof(scand_carry)},
                         in = user ? record_of(&user->in) : element_of(types->in),
                         out = user ? record_of(&user->out) : element_of(types->out),
                         mark = marks->buffer ? element_of(marks->type) : (struct element){0};
    const struct {
        const char *name;
        const struct request_array *array;
        const struct shape *shape;
        struct element element;
    } rows[OPERAND_LIMIT] = {
        [OPERAND_IN] = {"in", &request->in, whole, in},
        [OPERAND_MARKS] = {marks_name, marks, request->offsets.buffer ? &offsets : whole, mark},
        [OPERAND_CARRIES] = {"carries", &request->carries, &carries, carry},
        [OPERAND_OUT] = {"out", is_scan ? &request->out : &absent, whole, out},
        [OPERAND_TOTALS] = {is_scan ? "totals" : "out", is_scan ? &request->totals : &request->out, &totals,
                            out},
        [OPERAND_RUN_KEYS] = {"run_keys", &request->run_keys, &totals, mark},
        [OPERAND_CARRY_OUT] = {"carry_out", &request->carry_out, &one, carry},
    };
    int status = 0;
    for (enum operand_number i = 0; i < OPERAND_LIMIT && status == 0; i++)
        status =
            view_make(rows[i].name, rows[i].array, rows[i].shape, rows[i].element, &arrays->views[i], err);
    return status;
}

static int check_limits(const struct request *request, const struct arrays *arrays, scand_error *err)
{
    uint64_t most = max_u64(arrays->count, arrays->line_count);
    if (most > PLAN_MAX_ELEMENTS)
        return fail(err, SCAND_ERR_LIMIT, "extents: %" PRIu64 " %s are past the limit of 2^40", most,
                    arrays->count ? "elements" : "lines");
    if (request->first_index > INT64_MAX - arrays->count)
        return fail(err, SCAND_ERR_INVALID, "first_index %" PRIu64 " makes positions overflow an i64",
                    request->first_index);
    return 0;
}

/* Whether each element of `output` replaces the very element of `other` that it is made from. */
static bool works_in_place(const struct view *views, enum operand_number output, enum operand_number other)
{
    const struct view *written = &views[output], *read = &views[other];
    if (output == OPERAND_CARRY_OUT && other == OPERAND_CARRIES)
        return written->offset >= read->offset && (written->offset - read->offset) % sizeof(scand_carry) == 0;

    /* Without marks, a reduce has its input's shape only if each element is a segment. */
    bool is_elementwise = output == OPERAND_OUT || (output == OPERAND_TOTALS && !views[OPERAND_OUT].buffer &&
                                                    !views[OPERAND_MARKS].buffer);
    return is_elementwise && other == OPERAND_IN && view_is_same(written, read);
}

static int check_overlaps(const struct view *views, scand_error *err)
{
    for (enum operand_number output = OPERAND_OUT; output < OPERAND_LIMIT; output++) {
        if (!views[output].buffer)
            continue;
        if (view_check_apart_from_itself(&views[output], err) < 0)
            return SCAND_ERR_INVALID;
        for (enum operand_number other = 0; other < output; other++)
            if (!works_in_place(views, output, other) &&
                view_check_apart(&views[output], &views[other], err) < 0)
                return SCAND_ERR_INVALID;
    }
    return 0;
}

int arrays_make(const struct request *request, const struct job_types *types, struct arrays *arrays,
                scand_error *err)
{
    int status = measure(request, arrays, err);
    if (status == 0)
        status = make_views(request, types, arrays, err);
    if (status == 0)
        status = check_limits(request, arrays, err);
    return status < 0 ? status : check_overlaps(arrays->views, err);
}
