/* Steps that only move elements: copies, selects, repeats and group jobs. */
#include "common/util.h"
#include "daemon/plan/passes.h"

/* The widest word, up to a vector, in which all whole elements can move. */
static uint32_t find_alignment(const struct operand_table *table, uint32_t size)
{
    uint64_t steps = size | TYPE_MAX_SIZE;
    FOR_EACH_ROW(row, table) {
        if (role_rules[row->role].type > AS_OUTPUT || row->view.element_size != size)
            continue;
        steps |= row->view.offset;
        for (uint32_t d = 0; d < row->view.shape.rank; d++)
            steps |= (uint64_t)row->view.strides[d];
    }
    return (uint32_t)(steps & (0 - steps));
}

/* Elements that nothing converts are just bytes, so types of one size can share code. */
static uint32_t find_record_size(const struct request *request, const struct step *step)
{
    if (step->op->user)
        return step->kind == STEP_SELECT ? step->op->user->in.size : 0;
    bool numbers_segments = step->kind == STEP_REPEAT && !step->in.buffer;
    if (step->types.in != step->types.out || numbers_segments)
        return 0;
    return (uint32_t)(request->record_size ? request->record_size : scand_type_size(step->types.in));
}

static bool is_packed(const struct operand *operand, uint32_t size)
{
    return !operand->fields && operand->layout.wrap_count == 0 && operand->layout.stride == size;
}

void move_bytes_if_able(struct step *step)
{
    if (!step->record_size || !is_packed(&step->in, step->record_size) ||
        !is_packed(&step->out, step->record_size))
        return;
    bool is_in_place = step->in.buffer == step->out.buffer && step->in.offset == step->out.offset;
    step->kind = STEP_BYTES;
    step->count = is_in_place ? 0 : step->count * step->record_size;
    step->width = 0;
}

static void complete_select(const struct request *request, struct step *step)
{
    step->segments.count = request->room;
    step->others_room = request->others_room;
    step->position_type = request->positions.type;
    step->kept_count_type = request->kept_count.type;
    if (!request->mask.buffer)
        return;
    step->segments.mark_type = request->mask.type;
    cut_mask_bits(step->segments.later_mask, request->mask.type, true);
    if (!step->out.buffer && !step->others.buffer) {
        step->in = (struct operand){0};
        step->record_size = step->record_alignment = 1;
    }
    if (!step_has_fields(step)) /* it gave no more than the elements' size */
        step->op = SCAND_SUM;
}

void group_step(const struct request *request, const struct operand_table *table, struct step *step)
{
    step->kind = STEP_GROUP;
    step->position_type = request->order.type;
    step->types = (struct job_types){SCAND_U8, SCAND_U64,
                                     request->group_offsets.type ? request->group_offsets.type : SCAND_U64};
    walk_lay_out(request, table, step);
    step->segments =
        (struct segments){CUT_BY_GROUPS, .period = 1, .mark_type = request->groups.type,
                          .count = request->segment_count + 1, .per_line = request->segment_count};
}

void move_step(const struct request *request, const struct operand_table *table, struct step *step)
{
    step->kind = request->kind == SCAND_COPY     ? STEP_COPY
                 : request->kind == SCAND_SELECT ? STEP_SELECT
                                                 : STEP_REPEAT;
    walk_lay_out(request, table, step);
    step->record_size = find_record_size(request, step);
    if (step->record_size) {
        step->record_alignment = find_alignment(table, step->record_size);
        step->types = (struct job_types){0};
    }
    if (step->kind == STEP_COPY)
        move_bytes_if_able(step);
    else if (step->kind == STEP_SELECT)
        complete_select(request, step);
    else
        step->segments = (struct segments){CUT_BY_OFFSETS, .period = 1, .mark_type = request->offsets.type,
                                           .count = request->segment_count};
}
