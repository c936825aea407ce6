#include "common/job/operands.h"

#include <inttypes.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>

#include "common/error.h"
#include "common/util.h"

/* ---- Types ---- */

int check_index_type(const char *name, uint32_t type, scand_error *err)
{
    if (type == SCAND_I32 || type == SCAND_I64 || type == SCAND_U32 || type == SCAND_U64)
        return 0;
    return fail(err, SCAND_ERR_INVALID, "%s.type is %s, but must be i32, i64, u32 or u64", name,
                type_info(type) ? type_info(type)->name : "unknown");
}

static int take_number(const char *name, uint32_t type, struct element_type *element, scand_error *err)
{
    const struct type_info *info = type_info(type);
    if (type == 0)
        return fail(err, SCAND_ERR_INVALID, "%s.type is 0, but it has no default", name);
    if (!info)
        return fail(err, SCAND_ERR_INVALID, "%s.type: there is no type %u", name, type);
    *element = (struct element_type){info->size, info->alignment, .number = type};
    return 0;
}

/* What a job's elements are, where they are not of the table's types. */
static int find_record(const struct request *request, const struct element_type *user_types,
                       const struct operand_row *row, struct element_type *element, scand_error *err)
{
    const char *name = row->view.name;
    uint32_t named = request_operand(request, row->role, row->field)->type;
    if (!request->user_op) {
        *element = (struct element_type){(uint32_t)request->record_size, .alignment = 1};
        return named ? fail(err, SCAND_ERR_INVALID, "%s.type must be 0, since there is a record_size", name)
                     : 0;
    }
    bool is_input = role_rules[row->role].type == AS_INPUT || request->kind == SCAND_SELECT;
    *element = user_types[row->role == ROLE_INITS ? SCAND_OP_ACCUMULATOR
                          : is_input              ? SCAND_OP_INPUT
                                                  : SCAND_OP_OUTPUT];
    uint32_t count = request_field_count(request, row->role);
    if (count && count != element->field_count)
        return fail(err, SCAND_ERR_INVALID, "%s_field_count is %u, but the operator's %s has %u field%s",
                    role_rules[row->role].name, count, is_input ? "input" : "output", element->field_count,
                    element->field_count == 1 ? "" : "s");
    if (count)
        take_number(name, element->field_types[row->field], element, NULL);
    if (named == 0 || named == element->number)
        return 0;
    char field[32];
    snprintf(field, sizeof field, "%s.type", name);
    return user_type_check(field, named, element->number, element->size, err);
}

static int find_element(const struct request *request, const struct element_type *user_types,
                        const struct job_types *types, const struct operand_row *row,
                        struct element_type *element, scand_error *err)
{
    enum type_rule rule = role_rules[row->role].type;
    const struct request_array *array = request_operand(request, row->role, row->field);
    const char *name = row->view.name;
    if (rule == A_CARRY) {
        *element = (struct element_type){sizeof(scand_carry), .alignment = alignof(scand_carry)};
        return array->stride_count ? fail(err, SCAND_ERR_INVALID, "strides: carries are packed") : 0;
    }
    if ((request->user_op || request->record_size) &&
        (rule == AS_INPUT || rule == AS_OUTPUT || rule == AN_INIT))
        return find_record(request, user_types, row, element, err);

    uint32_t type = rule == AS_INPUT    ? types->in
                    : rule == AS_OUTPUT ? types->out
                    : rule == AS_KEYS   ? request->keys.type
                                        : array->type;
    if (take_number(name, type, element, err) < 0)
        return SCAND_ERR_INVALID;
    if (array->type && array->type != type)
        return fail(err, SCAND_ERR_INVALID, "%s.type %s is not the %s type, %s", name,
                    type_info(array->type) ? type_info(array->type)->name : "unknown",
                    rule == AS_KEYS                 ? "keys'"
                    : request->kind == SCAND_SELECT ? "input's"
                                                    : "output's",
                    type_info(type)->name);
    if (rule == AN_INTEGER && type_info(type)->class >= TYPE_FLOAT)
        return fail(err, SCAND_ERR_INVALID, "%s.type is %s, but must be an integer", name,
                    type_info(type)->name);
    if (rule == AN_INIT && !type_converts(type, types->acc))
        return fail(err, SCAND_ERR_INVALID, "%s: cannot convert %s to the accumulator's type, %s", name,
                    type_info(type)->name, type_info(types->acc)->name);
    return rule == AN_INDEX ? check_index_type(name, type, err) : 0;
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

uint64_t operands_extent(const struct request *request, const struct operand_table *table, enum job_role role)
{
    uint64_t elements = request->extents[request->axis];
    switch (role_rules[role].shape) {
    case EACH_ELEMENT:
    case EACH_PLACE:
        return elements;
    case EACH_TOTAL:
    case EACH_RUN:
        return table->totals_per_line;
    case EACH_SOURCE:
        return request->kind == SCAND_REPEAT ? table->totals_per_line : elements;
    case EACH_RESULT:
        return request->kind == SCAND_REDUCE   ? table->totals_per_line
               : request->kind == SCAND_SELECT ? request->room
                                               : elements;
    case EACH_KEPT:
        return request->room;
    case EACH_OTHER:
        return request->others_room;
    case EACH_BOUND:
        return request->segment_count + 1;
    case EACH_CARRY:
        return request->carry_count;
    case JUST_ONE:
        break;
    }
    return 1;
}

static void find_shape(const struct request *request, const struct operand_table *table,
                       struct operand_row *row)
{
    uint64_t extent = row->is_indexed ? request_length(request, row->role, row->field)
                                      : operands_extent(request, table, row->role);
    if (role_is_vector(row->role)) {
        row->view.shape = (struct shape){1, {extent}};
    } else {
        row->view.shape = table->shape;
        row->view.shape.extents[request->axis] = extent;
    }
}

static int check_limits(const struct request *request, const struct operand_table *table, scand_error *err)
{
    uint64_t most = max_u64(table->count, table->line_count);
    if (most > JOB_MAX_ELEMENTS)
        return fail(err, SCAND_ERR_LIMIT, "extents: %" PRIu64 " %s are past the limit of 2^40", most,
                    table->count ? "elements" : "lines");
    if (table->line_count > 1 && table->totals_per_line > JOB_MAX_ELEMENTS / table->line_count)
        return fail(err, SCAND_ERR_LIMIT,
                    "%" PRIu64 " lines of %" PRIu64 " segments are past the limit of 2^40", table->line_count,
                    table->totals_per_line);
    FOR_EACH_ROW(row, table)
        if (row->is_indexed && row->view.shape.extents[request->axis] > JOB_MAX_ELEMENTS)
            return fail(err, SCAND_ERR_LIMIT, "%s: a length of %" PRIu64 " is past the limit of 2^40",
                        row->view.name, row->view.shape.extents[request->axis]);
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

/* Whether each element of an output replaces one of another array that has been read by then. */
static bool works_in_place(const struct request *request, const struct operand_table *table,
                           const struct operand_row *output, const struct operand_row *other)
{
    const struct view *written = &output->view, *read = &other->view;
    if (output->role == ROLE_CARRY_OUT && other->role == ROLE_CARRIES)
        return written->offset >= read->offset && (written->offset - read->offset) % sizeof(scand_carry) == 0;

    if (other->role == ROLE_INITS) /* which are copied first */
        return output->role == (request->kind == SCAND_REDUCE ? ROLE_OUT : ROLE_TOTALS) &&
               view_is_same(written, read);

    /* Unless an array cuts it, a reduce has its input's shape only if each element is a segment. */
    bool is_in_order = !output->is_indexed && !other->is_indexed &&
                       (request->kind == SCAND_SCAN || table->cut == ROLE_COUNT);
    return output->role == ROLE_OUT && other->role == ROLE_IN && is_in_order && view_is_same(written, read);
}

static int check_overlaps(const struct request *request, const struct operand_table *table, scand_error *err)
{
    FOR_EACH_ROW(output, table) {
        if (!role_is_written(output->role))
            continue;
        if (view_check_apart_from_itself(&output->view, err) < 0)
            return SCAND_ERR_INVALID;
        FOR_EACH_ROW(other, table)
            if ((other < output || !role_is_written(other->role)) &&
                !works_in_place(request, table, output, other) &&
                view_check_apart(&output->view, &other->view, err) < 0)
                return SCAND_ERR_INVALID;
    }
    return 0;
}

static int add_row(const struct request *request, const struct element_type *user_types, enum job_role role,
                   uint32_t field, struct operand_table *table, scand_error *err)
{
    const struct request_array *array = request_operand(request, role, field);
    struct operand_row *row = &table->rows[table->row_count++];
    struct element_type element;
    row->role = role;
    row->field = field;
    row->is_indexed =
        (role == ROLE_IN || role == ROLE_OUT) && request_operand(request, role + 1, field)->buffer;
    row->view.name = role_name(role, request_field_count(request, role), field);
    find_shape(request, table, row);
    if (find_element(request, user_types, &table->types, row, &element, err) < 0)
        return SCAND_ERR_INVALID;
    return place(array, element, &row->view, err);
}

static int add_rows(const struct request *request, const struct element_type *user_types, enum job_role role,
                    struct operand_table *table, scand_error *err)
{
    for (uint32_t field = 0; field == 0 || field < request_field_count(request, role); field++)
        if (request_operand(request, role, field)->buffer &&
            add_row(request, user_types, role, field, table, err) < 0)
            return SCAND_ERR_INVALID;
    return 0;
}

int operands_make(const struct request *request, const struct element_type *user_types,
                  struct operand_table *table, scand_error *err)
{
    if (measure(request, table, err) < 0)
        return SCAND_ERR_INVALID;
    table->row_count = 0;
    bool has_lists = request->field_counts[SIDE_IN] || request->field_counts[SIDE_OUT];
    for (enum job_role role = 0; role < ROLE_COUNT; role++)
        if ((has_lists || request->arrays[role].buffer) &&
            add_rows(request, user_types, role, table, err) < 0)
            return SCAND_ERR_INVALID;
    int status = check_limits(request, table, err);
    return status < 0 ? status : check_overlaps(request, table, err);
}
