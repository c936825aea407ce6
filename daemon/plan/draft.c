#include "daemon/plan/draft.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/util.h"
#include "daemon/plan/passes.h"

enum {
    MOST_STEPS = 30,   /* and a copy for each field. A sort takes up to 18 */
    FIELD_COPIES = 10, /* of the fold, and one more for those that stage them */
    TEMPORARY_ALIGNMENT = 256,
};

/* A temporary is one allocation, for all the steps that are planned together. */
struct draft {
    struct buffer temporaries[2];
    uint32_t closed_count; /* of those */
    struct step *deferred, *end;
    struct field *next_field, *fields_end;
    struct step steps[]; /* and then the fields */
};

int draft_create(struct plan *plan, scand_error *err)
{
    const struct step *whole = &plan->whole;
    size_t arrays =
        max_u64(whole->in.field_count, 1) + max_u64(whole->out.field_count + whole->totals.field_count, 1);
    size_t steps = MOST_STEPS + arrays, fields = FIELD_COPIES * arrays;
    struct draft *draft = malloc(sizeof *draft + steps * sizeof(struct step) + fields * sizeof(struct field));
    if (!draft)
        return fail(err, SCAND_ERR_NO_MEMORY, "the daemon is out of memory for a job's steps");
    struct step *end = draft->steps + steps;
    struct field *first_field = (struct field *)(void *)end;
    *draft = (struct draft){
        .deferred = end, .end = end, .next_field = first_field, .fields_end = first_field + fields};
    plan->draft = draft;
    plan->step_count = 0;
    plan->steps = draft->steps;
    plan->temporaries = draft->temporaries;
    return 0;
}

void draft_close(struct plan *plan, uint32_t first)
{
    struct draft *draft = plan->draft;
    while (draft->deferred < draft->end)
        plan->steps[plan->step_count++] = *draft->deferred++;
    draft->closed_count = plan->temporary_count;
    for (struct step *step = plan->steps + first; step < plan->steps + plan->step_count; step++) {
        walk_merge_step(step);
        if (step->kind == STEP_COPY)
            move_bytes_if_able(step);
        step->resource = route_part(plan->whole.resource, step);
    }
}

/* ---- Steps ---- */

static struct field *copy_fields(struct plan *plan, const struct field *fields, uint32_t count)
{
    struct draft *draft = plan->draft;
    assert(draft->next_field + count <= draft->fields_end);
    draft->next_field += count;
    return memcpy(draft->next_field - count, fields, count * sizeof *fields);
}

struct step draft_copy(struct plan *plan, const struct step *step)
{
    struct step copy = *step;
    for (struct operand *operand = copy.operands; operand < copy.operands + OPERAND_LIMIT; operand++)
        if (operand->fields)
            operand->fields = copy_fields(plan, operand->fields, operand->field_count);
    return copy;
}

struct step *draft_add(struct plan *plan, const struct step *step)
{
    struct step *added = &plan->steps[plan->step_count++];
    assert(added < plan->draft->deferred);
    *added = draft_copy(plan, step);
    return added;
}

struct step *draft_defer(struct plan *plan, const struct step *step)
{
    struct step *added = --plan->draft->deferred;
    assert(added >= plan->steps + plan->step_count);
    *added = draft_copy(plan, step);
    return added;
}

void draft_give_fields(struct plan *plan, struct step *step, enum operand_number number)
{
    struct operand *operand = &step->operands[number];
    struct field whole = {.array = *operand, .size = step_element_size(step, number)};
    if (!operand->fields)
        *operand =
            (struct operand){operand->buffer, .field_count = 1, .fields = copy_fields(plan, &whole, 1)};
}

struct step draft_line(enum step_kind kind, uint64_t count, struct job_types types)
{
    return (struct step){.kind = kind,
                         .op = SCAND_SUM,
                         .types = types,
                         .count = count,
                         .line_length = count,
                         .segments = {.period = max_u64(count, 1), .count = kind == STEP_FOLD},
                         .index_step = 1};
}

void draft_add_offsets(struct plan *plan, uint32_t type, struct operand lengths, uint64_t count,
                       struct operand offsets)
{
    struct step scan = draft_line(STEP_FOLD, count, (struct job_types){type, type, type});
    scan.exclusive = true;
    scan.in = lengths;
    scan.out = scan.totals = offsets;
    scan.totals.offset += count * type_info(type)->size;
    draft_add(plan, &scan);
}

/* ---- Arrays ---- */

struct operand draft_temporary(struct plan *plan, uint64_t count, uint32_t size)
{
    struct draft *draft = plan->draft;
    struct buffer *buffer = &draft->temporaries[draft->closed_count];
    plan->temporary_count = draft->closed_count + 1;
    uint64_t offset = divide_up(buffer->size, TEMPORARY_ALIGNMENT) * TEMPORARY_ALIGNMENT;
    buffer->size = offset + count * size;
    return (struct operand){buffer, offset, .layout.stride = size};
}

struct operand draft_temporary_like(struct plan *plan, const struct step *step, enum operand_number number,
                                    uint32_t size)
{
    const struct operand *model = &step->operands[number];
    struct operand array = draft_temporary(plan, step_element_count(step, number), size);
    struct layout *layout = &array.layout;
    *layout = model->fields ? model->fields[0].array.layout : model->layout;
    int64_t stride = layout->stride = size;
    for (struct wrap *wrap = layout->wraps; wrap < layout->wraps + layout->wrap_count; wrap++)
        wrap->stride = stride *= (int64_t)wrap->after;
    return array;
}

struct operand draft_broadcast(const struct step *step, struct operand vector)
{
    int64_t stride = vector.layout.stride;
    if (step->width)
        vector.layout = (struct layout){0, 2, {{step->width, stride}, {step->line_length, 0}}};
    else if (step->line_length < step->count)
        vector.layout = (struct layout){stride, 1, {{step->line_length, 0}}};
    return vector;
}
