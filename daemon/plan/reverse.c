#include "daemon/plan/reverse.h"

#include "daemon/plan/cut.h"

void reverse_operand(struct operand *operand, uint64_t count)
{
    if (!operand->buffer || count < 2)
        return;
    struct layout *layout = &operand->layout;
    operand->offset = operand_offset(operand, count - 1);
    layout->stride = -layout->stride;
    for (uint32_t i = 0; i < layout->wrap_count; i++)
        layout->wraps[i].stride = -layout->wraps[i].stride;
}

/* Side by side, the rows of each slab are reversed, and the lines keep their order. */
static void reverse_rows(struct operand *operand, uint64_t line_length)
{
    struct wrap *row = &operand->layout.wraps[0];
    operand->offset += (line_length - 1) * (uint64_t)row->stride;
    row->stride = -row->stride;
}

static void reverse_marks(struct segments *segments, uint64_t count)
{
    reverse_operand(&segments->marks, count);
    for (int i = 0; i < 2; i++) {
        uint64_t earlier = segments->earlier_mask[i];
        segments->earlier_mask[i] = segments->later_mask[i];
        segments->later_mask[i] = earlier;
    }
}

/* The order of the lines is reversed too, so what was flat stays flat. */
static void reverse_sequence(struct plan *plan)
{
    struct segments *segments = &plan->segments;
    reverse_operand(&plan->in, plan->count);
    reverse_operand(&plan->out, plan->count);
    if (segments->cut == CUT_BY_MARKS) {
        reverse_marks(segments, plan->count);
        return;
    }
    reverse_operand(&plan->totals, segments->count);
    if (segments->cut == CUT_BY_OFFSETS) {
        reverse_operand(&segments->marks, segments->count + 1);
        segments->is_mirrored = !segments->is_mirrored;
    } else if (segments->cut == CUT_BY_PERIOD) {
        uint64_t overhang = (plan->count + segments->phase) % segments->period;
        segments->phase = overhang ? segments->period - overhang : 0;
    }
}

void reverse_plan(struct plan *plan)
{
    if (plan->width) {
        reverse_rows(&plan->in, plan->line_length);
        reverse_rows(&plan->out, plan->line_length);
    } else {
        reverse_sequence(plan);
    }
    plan->first_index += (plan->line_length - 1) * (uint64_t)plan->index_step;
    plan->index_step = -plan->index_step;
    plan->segments.rebases_positions = plan->index_step == 1 && cut_shifts_positions(plan);
}
