#include "common/util.h"
#include "daemon/plan/draft.h"

uint32_t stage_alignment(const struct step *step, enum operand_number number)
{
    const struct user_op *user = step->op->user;
    if (number == OPERAND_MARKS || number == OPERAND_POSITIONS)
        return step_element_size(step, number);
    if (user)
        return (number == OPERAND_IN ? user->in : number == OPERAND_STARTS ? user->acc : user->out).alignment;
    return type_info(number == OPERAND_IN ? step->types.in : step->types.out)->alignment;
}

static struct step copy_of_records(uint64_t count, uint32_t size, uint32_t alignment)
{
    struct step copy = draft_line(STEP_COPY, count, (struct job_types){0});
    copy.record_size = size;
    copy.record_alignment = (uint32_t)min_u64(alignment, size);
    return copy;
}

static bool is_out_of_reach(const struct plan *plan, const struct buffer *buffer)
{
    return plan->whole.resource != RESOURCE_CORES && buffer->data;
}

static void stage_field(struct plan *plan, const struct step *step, enum operand_number number,
                        struct field *field)
{
    struct field whole = *field;
    whole.at = 0;
    struct operand home = field->index.buffer
                              ? (struct operand){field->array.buffer, .field_count = 1, .fields = &whole}
                              : field->array;
    *field = (struct field){draft_temporary_like(plan, step, number, field->size), .at = field->at,
                            .size = field->size};

    bool is_input = number < OPERAND_OUT;
    struct step copy =
        copy_of_records(step_element_count(step, number), field->size, stage_alignment(step, number));
    copy.in = is_input ? home : field->array;
    copy.out = is_input ? field->array : home;
    (is_input ? draft_add : draft_defer)(plan, &copy);
}

void stage_operand(struct plan *plan, struct step *step, enum operand_number number)
{
    struct operand *operand = &step->operands[number];
    if (!operand->buffer)
        return;
    struct field whole = {.array = *operand, .size = step_element_size(step, number)};
    struct field *fields = operand->fields ? operand->fields : &whole;
    for (struct field *field = fields; field < fields + max_u64(operand->field_count, 1); field++)
        if (field->index.buffer || is_out_of_reach(plan, field->array.buffer) ||
            (number == OPERAND_POSITIONS && field->array.layout.stride != field->size))
            stage_field(plan, step, number, field);
    if (operand->field_count <= 1)
        *operand = fields->array;
}

void stage_starts(struct plan *plan, struct step *fold)
{
    uint64_t count = step_element_count(fold, OPERAND_STARTS);
    const struct user_op *user = fold->op->user;
    struct job_types types = {fold->start_type, fold->types.acc, fold->types.acc};
    uint32_t size = user ? user->acc.size : type_info(types.acc)->size;
    struct step copy =
        user ? copy_of_records(count, size, user->acc.alignment) : draft_line(STEP_COPY, count, types);
    if (!user && op_saturates(fold->op, types.in, types.acc)) { /* as each would in a segment of its own */
        copy.kind = STEP_FOLD;
        copy.op = fold->op;
        copy.segments = (struct segments){CUT_BY_PERIOD, .period = 1, .count = count};
    }
    copy.in = fold->starts;
    copy.out = fold->starts = draft_temporary(plan, count, size);
    fold->start_type = types.acc;
    draft_add(plan, &copy);
}
