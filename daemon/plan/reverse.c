#include "daemon/plan/passes.h"

static void reverse_elements(struct operand *operand, uint64_t count)
{
    if (!operand->buffer || count < 2)
        return;
    struct layout *layout = &operand->layout;
    operand->offset = operand_offset(operand, count - 1);
    layout->stride = -layout->stride;
    for (uint32_t i = 0; i < layout->wrap_count; i++)
        layout->wraps[i].stride = -layout->wraps[i].stride;
}

void reverse_operand(struct operand *operand, uint64_t count)
{
    fields_change_arrays(reverse_elements, operand, count);
}

/* Side by side, the rows of each slab are reversed, and the lines keep their order. */
static void reverse_rows(struct operand *operand, uint64_t line_length)
{
    struct wrap *row = &operand->layout.wraps[0];
    operand->offset += (line_length - 1) * (uint64_t)row->stride;
    row->stride = -row->stride;
}

static void swap_masks(struct segments *segments)
{
    for (int i = 0; i < 2; i++) {
        uint64_t earlier = segments->earlier_mask[i];
        segments->earlier_mask[i] = segments->later_mask[i];
        segments->later_mask[i] = earlier;
    }
}

/* The order of the lines is reversed too, so what was flat stays flat. */
static void reverse_sequence(struct step *step)
{
    struct segments *segments = &step->segments;
    reverse_operand(&step->in, step->count);
    reverse_operand(&step->out, step->count);
    if (segments->cut == CUT_BY_MARKS) {
        reverse_operand(&step->marks, step->count);
        swap_masks(segments);
        return;
    }
    reverse_operand(&step->totals, segments->count);
    reverse_operand(&step->starts, segments->count);
    if (segments->cut == CUT_BY_OFFSETS) {
        reverse_operand(&step->marks, step_element_count(step, OPERAND_MARKS));
        segments->is_mirrored = !segments->is_mirrored;
    } else if (segments->cut == CUT_BY_PERIOD) {
        uint64_t overhang = (step->count + segments->phase) % segments->period;
        segments->phase = overhang ? segments->period - overhang : 0;
    }
}

void reverse_step(struct step *step)
{
    if (step->width) {
        fields_change_arrays(reverse_rows, &step->in, step->line_length);
        fields_change_arrays(reverse_rows, &step->out, step->line_length);
        reverse_rows(&step->marks, step->line_length);
        swap_masks(&step->segments);
    } else {
        reverse_sequence(step);
    }
    step->first_index += (step->line_length - 1) * (uint64_t)step->index_step;
    step->index_step = -step->index_step;
    step->segments.rebases_positions = step->index_step == 1 && cut_shifts_positions(step);
}
