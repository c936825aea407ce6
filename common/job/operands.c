#include "common/job/operands.h"

#include <inttypes.h>
#include <stdalign.h>
#include <string.h>

#include "common/error.h"
#include "common/util.h"

/* ---- Types ---- */

static int take_number(const char *field, uint32_t type, struct element_type *element, scand_error *err)
{
    const struct type_info *info = type_info(type);
    if (type == 0)
        return fail(err, SCAND_ERR_INVALID, "%s is 0, but it has no default", field);
    if (!info)
        return fail(err, SCAND_ERR_INVALID, "%s: there is no type %u", field, type);
    *element = (struct element_type){info->size, info->alignment, type};
    return 0;
}

static int find_element(const struct request *request, const struct element_type *user_types,
                        const struct job_types *types, enum job_role role, struct element_type *element,
                        scand_error *err)
{
    enum type_rule rule = role_rules[role].type;
    const char *field = role_rules[role].type_name;
    uint32_t named = request->arrays[role].type;
    if (rule == A_CARRY) {
        *element = (struct element_type){sizeof(scand_carry), alignof(scand_carry), 0};
        return request->arrays[role].stride_count
                   ? fail(err, SCAND_ERR_INVALID, "strides: carries are packed")
                   : 0;
    }
    if (request->user_op && (rule == AS_INPUT || rule == AS_OUTPUT)) {
        *element = user_types[rule == AS_INPUT ? SCAND_OP_INPUT : SCAND_OP_OUTPUT];
        return user_type_check(field, named, element->number, element->size, err);
    }

    uint32_t type = rule == AS_INPUT    ? types->in
                    : rule == AS_OUTPUT ? types->out
                    : rule == AS_KEYS   ? request->keys.type
                                        : named;
    if (take_number(field, type, element, err) < 0)
        return SCAND_ERR_INVALID;
    if (named && named != type)
        return fail(err, SCAND_ERR_INVALID, "%s %u is not the %s type, %s", field, named,
                    rule == AS_KEYS ? "keys'" : "output's", type_info(type)->name);
    if (rule == AN_INDEX && (type_info(type)->class > TYPE_SIGNED || element->size < sizeof(uint32_t)))
        return fail(err, SCAND_ERR_INVALID, "%s is %s, but must be i32, i64, u32 or u64", field,
                    type_info(type)->name);
    return 0;
}

/* ---- Shapes ---- */

static int measure(const struct request *request, struct operand_table *table, scand_error *err)
{
    table->shape = (struct shape){.rank = (uint32_t)request->rank};
    memcpy(table->shape.extents, request->extents, request->rank * sizeof *request->extents);
    if (request->segment_length)
        table->totals_per_line = divide_up(request->extents[request->axis], request->segment_length);
    else
        table->totals_per_line = table->cut < ROLE_COUNT ? request->segment_count : 1;

    struct shape lines = table->shape;
    lines.extents[request->axis] = 1;
    if (!shape_count(&table->shape, &table->count) || !shape_count(&lines, &table->line_count))
        return fail(err, SCAND_ERR_INVALID, "extents: their product overflows 64 bits");
    return 0;
}

static void find_shape(const struct request *request, const struct operand_table *table, enum shape_rule rule,
                       struct shape *shape)
{
    if (rule == EACH_RESULT)
        rule = request->kind == SCAND_REDUCE ? EACH_TOTAL : EACH_ELEMENT;
    if (rule == EACH_ELEMENT || rule == EACH_TOTAL)
        *shape = table->shape;
    if (rule == EACH_TOTAL)
        shape->extents[request->axis] = table->totals_per_line;
    else if (rule == EACH_BOUND)
        *shape = (struct shape){1, {request->segment_count + 1}};
    else if (rule != EACH_ELEMENT)
        *shape = (struct shape){1, {rule == EACH_CARRY ? request->carry_count : 1}};
}

static int check_limits(const struct request *request, const struct operand_table *table, scand_error *err)
{
    uint64_t most = max_u64(table->count, table->line_count);
    if (most > JOB_MAX_ELEMENTS)
        return fail(err, SCAND_ERR_LIMIT, "extents: %" PRIu64 " %s are past the limit of 2^40", most,
                    table->count ? "elements" : "lines");
    if (request->first_index > INT64_MAX - table->count)
        return fail(err, SCAND_ERR_INVALID, "first_index %" PRIu64 " makes positions overflow an i64",
                    request->first_index);
    return 0;
}

/* ---- Places ---- */

static int check_address(const struct view *view, scand_error *err)
{
    if (view_has_bytes(view) && view->offset == 0)
        return fail(err, SCAND_ERR_INVALID, "%s is NULL", view->name);
    if (view->end - view->begin > PTRDIFF_MAX)
        return fail(err, SCAND_ERR_INVALID, "%s runs past the end of memory", view->name);
    return 0;
}

/* Completes a view that has its name and shape. */
static int place(const struct request_array *array, struct element_type element, struct view *view,
                 scand_error *err)
{
    uint32_t rank = view->shape.rank;
    if (array->stride_count && array->stride_count != rank)
        return fail(err, SCAND_ERR_INVALID, "%s has %zu strides for %u dimension%s", view->name,
                    array->stride_count, rank, rank == 1 ? "" : "s");
    view->buffer = array->buffer;
    view->offset = array->offset;
    view->element_size = element.size;
    if (view_lay_out(view, array->stride_count ? array->strides : NULL, err) < 0)
        return SCAND_ERR_INVALID;
    if (array->buffer == ADDRESS_SPACE)
        return check_address(view, err);
    if (view_check_inside(view, array->buffer_size, err) < 0)
        return SCAND_ERR_INVALID;
    return array->is_staged ? 0 : view_check_aligned(view, element.alignment, err);
}

/* Whether each element of an output replaces the very element of another array that it is made from. */
static bool works_in_place(const struct request *request, const struct operand_table *table,
                           const struct operand_row *output, const struct operand_row *other)
{
    const struct view *written = &output->view, *read = &other->view;
    if (output->role == ROLE_CARRY_OUT && other->role == ROLE_CARRIES)
        return written->offset >= read->offset && (written->offset - read->offset) % sizeof(scand_carry) == 0;

    /* Unless an array cuts it, a reduce has its input's shape only if each element is a segment. */
    bool is_elementwise = request->kind != SCAND_REDUCE || table->cut == ROLE_COUNT;
    return output->role == ROLE_OUT && other->role == ROLE_IN && is_elementwise &&
           view_is_same(written, read);
}

static int check_overlaps(const struct request *request, const struct operand_table *table, scand_error *err)
{
    FOR_EACH_ROW(output, table) {
        if (!role_is_written(output->role))
            continue;
        if (view_check_apart_from_itself(&output->view, err) < 0)
            return SCAND_ERR_INVALID;
        for (const struct operand_row *other = table->rows; other < output; other++)
            if (!works_in_place(request, table, output, other) &&
                view_check_apart(&output->view, &other->view, err) < 0)
                return SCAND_ERR_INVALID;
    }
    return 0;
}

int operands_make(const struct request *request, const struct element_type *user_types,
                  struct operand_table *table, scand_error *err)
{
    if (measure(request, table, err) < 0)
        return SCAND_ERR_INVALID;
    table->row_count = 0;
    for (enum job_role role = 0; role < ROLE_COUNT; role++) {
        if (!request->arrays[role].buffer)
            continue;
        struct operand_row *row = &table->rows[table->row_count++];
        struct element_type element;
        row->role = role;
        row->view.name = role_rules[role].name;
        find_shape(request, table, role_rules[role].shape, &row->view.shape);
        if (find_element(request, user_types, &table->types, role, &element, err) < 0 ||
            place(&request->arrays[role], element, &row->view, err) < 0)
            return SCAND_ERR_INVALID;
    }
    int status = check_limits(request, table, err);
    return status < 0 ? status : check_overlaps(request, table, err);
}
