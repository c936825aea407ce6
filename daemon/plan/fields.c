/* Indexed arrays, and an array for each field. To an engine both are fields: see daemon/engine/step.h. */
#include <stdlib.h>

#include "common/error.h"
#include "daemon/plan/passes.h"

/* A switch, so that the compiler asks about a new role. */
static struct operand *whole_operand_of(struct step *step, enum job_role role, uint32_t kind)
{
    switch (role) {
    case ROLE_OFFSETS:
    case ROLE_HEADS:
    case ROLE_KEYS:
    case ROLE_GROUPS:
    case ROLE_MASK:
        return &step->marks;
    case ROLE_CARRIES:
        return &step->carries;
    case ROLE_INITS:
        return &step->starts;
    case ROLE_OUT:
    case ROLE_OUT_INDEX:
        return kind == SCAND_REDUCE ? &step->totals : &step->out;
    case ROLE_TOTALS:
    case ROLE_GROUP_OFFSETS:
        return &step->totals;
    case ROLE_RUN_KEYS:
        return &step->run_keys;
    case ROLE_OTHERS:
        return &step->others;
    case ROLE_POSITIONS:
    case ROLE_ORDER:
        return &step->positions;
    case ROLE_KEPT_COUNT:
        return &step->kept_count;
    case ROLE_CARRY_OUT:
        return &step->carry_out;
    case ROLE_IN:
    case ROLE_IN_INDEX:
    case ROLE_COUNT:
        break;
    }
    return &step->in;
}

struct operand *fields_operand_of(struct step *step, const struct operand_row *row, uint32_t kind)
{
    struct operand *operand = whole_operand_of(step, row->role, kind);
    if (!operand->fields)
        return operand;
    struct field *field = &operand->fields[row->field];
    return role_is_index(row->role) ? &field->index : &field->array;
}

void fields_change_arrays(array_change *change, struct operand *operand, uint64_t argument)
{
    if (!operand->fields)
        change(operand, argument);
    for (uint32_t i = 0; i < operand->field_count; i++) {
        change(&operand->fields[i].array, argument);
        change(&operand->fields[i].index, argument);
    }
}

static bool is_field(const struct request *request, const struct operand_row *row)
{
    return !role_is_index(row->role) && (row->is_indexed || request_field_count(request, row->role) > 1);
}

static struct field field_of(const struct request *request, const struct operand_row *row)
{
    const struct view *view = &row->view;
    struct field field = {.size = view->element_size,
                          .length = view->shape.extents[request->axis],
                          .index_stride = view->strides[request->axis]};
    if (request_field_count(request, row->role)) {
        const struct user_op *op = request->user_op->user;
        bool is_input = row->role == ROLE_IN || request->kind == SCAND_SELECT;
        field.at = (is_input ? &op->in : &op->out)->leaves[row->field].offset;
    }
    return field;
}

static void add_index(const struct request *request, const struct operand_row *row, struct field *field)
{
    field->index_type = request_operand(request, row->role, row->field)->type;
    field->index_name = row->view.name;
    field->index_offset = row->view.offset;
    field->index_pitch = row->view.strides[0];
}

int fields_make(const struct request *request, const struct operand_table *table, struct plan *plan,
                scand_error *err)
{
    size_t count = 0;
    FOR_EACH_ROW(row, table)
        count += is_field(request, row);
    if (count == 0)
        return 0;
    struct field *next = plan->fields = malloc(count * sizeof *next);
    if (!next)
        return fail(err, SCAND_ERR_NO_MEMORY, "the daemon is out of memory for a job's fields");
    FOR_EACH_ROW(row, table) {
        struct operand *operand = whole_operand_of(&plan->whole, row->role, request->kind);
        if (role_is_index(row->role)) {
            add_index(request, row, &operand->fields[row->field]);
        } else if (is_field(request, row)) {
            if (!operand->fields)
                *operand = (struct operand){row->view.buffer, .fields = next};
            operand->field_count++;
            *next++ = field_of(request, row);
        }
    }
    return 0;
}
