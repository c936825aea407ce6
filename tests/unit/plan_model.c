#include "tests/unit/plan_model.h"

#include "common/util.h"
#include "tests/support/test.h"

int64_t model_result(const scand_op *op, const struct model_fold *fold)
{
    return op->fold == FOLD_sum ? fold->sum : fold->has_value ? fold->position : -1;
}

void model_append(const scand_op *op, struct model_fold *fold, int64_t x, int64_t position, bool exclusive,
                  int64_t *out)
{
    int64_t before = model_result(op, fold);
    fold->sum += x;
    if (op->fold == FOLD_latest) {
        fold->position = x;
    } else if (!fold->has_value || x < fold->least || (x == fold->least && position < fold->position)) {
        fold->least = x;
        fold->position = position;
    }
    fold->has_value = true;
    if (out)
        *out = exclusive ? before : model_result(op, fold);
}

static int64_t *element(const struct operand *operand, uint64_t i)
{
    if (!operand->buffer)
        return NULL;
    uint64_t offset = operand_offset(operand, i);
    if (offset >= operand->buffer->size)
        REQUIRE(offset < operand->buffer->size);
    return (int64_t *)(operand->buffer->data + offset);
}

static void put(const struct step *step, int64_t *place, int64_t result, uint64_t first_position)
{
    if (place)
        *place = step->segments.rebases_positions && result >= 0 ? result - (int64_t)first_position : result;
}

/* Segment j is `count` elements, `apart` apart in the sequence, from `first` on. */
static void run_segment(const struct step *step, uint64_t j, uint64_t first, uint64_t apart, uint64_t count)
{
    struct model_fold fold = {0};
    uint64_t start = count ? first / apart % step->line_length : 0;
    for (uint64_t k = 0; k < count; k++) {
        int64_t result, position = (int64_t)(step->first_index + (start + k) * step->index_step);
        model_append(step->op, &fold, *element(&step->in, first + k * apart), position, step->exclusive,
                     &result);
        put(step, element(&step->out, first + k * apart), result, start);
    }
    if (j >= step->segments.count)
        return;
    put(step, element(&step->totals, j), model_result(step->op, &fold), start);
    if (step->run_keys.buffer)
        *element(&step->run_keys, j) = *element(&step->marks, first + count - 1);
}

static bool wraps_after(const struct operand *operand, uint32_t wrap, uint64_t after)
{
    return !operand->buffer ||
           (wrap < operand->layout.wrap_count && operand->layout.wraps[wrap].after == after);
}

static bool marks_differ(const struct step *step, uint64_t earlier, uint64_t later)
{
    const struct segments *segments = &step->segments;
    return segments->cut == CUT_BY_MARKS && (*element(&step->marks, earlier) & segments->earlier_mask[0]) !=
                                                (*element(&step->marks, later) & segments->later_mask[0]);
}

static void run_column(const struct step *step, uint64_t j)
{
    uint64_t width = step->width, top = j / width * width * step->line_length + j % width;
    for (uint64_t first = 0, row = 1; row <= step->line_length; row++)
        if (row == step->line_length || marks_differ(step, top + (row - 1) * width, top + row * width)) {
            run_segment(step, j, top + first * width, width, row - first);
            first = row;
        }
}

static void run_side_by_side(const struct step *step)
{
    REQUIRE(step->width >= 2 && step->count > 0);
    REQUIRE(step->segments.cut == CUT_NONE || (step->segments.cut == CUT_BY_MARKS && !step->totals.buffer));
    REQUIRE(step->segments.count * step->line_length == step->count);
    for (enum operand_number number = 0; number <= OPERAND_OUT; number++)
        REQUIRE(wraps_after(&step->operands[number], 0, step->width) &&
                wraps_after(&step->operands[number], 1, step->line_length));
    REQUIRE(wraps_after(&step->totals, 0, step->width));
    for (uint64_t j = 0; j < step->segments.count; j++)
        run_column(step, j);
}

static uint64_t offset_at(const struct step *step, uint64_t j)
{
    uint64_t offset = *element(&step->marks, j);
    return step->segments.is_mirrored ? step->count - offset : offset;
}

static bool starts_segment(const struct step *step, uint64_t i)
{
    const struct segments *segments = &step->segments;
    return (i + segments->phase) % segments->period == 0 || marks_differ(step, i - 1, i);
}

static uint64_t run_cut_sequence(const struct step *step)
{
    const struct segments *segments = &step->segments;
    REQUIRE(segments->phase < segments->period && segments->period <= max_u64(step->count, 1));
    uint64_t j = 0;
    for (uint64_t first = 0, i = 1; i <= step->count; i++)
        if (i == step->count || starts_segment(step, i)) {
            run_segment(step, j++, first, 1, i - first);
            first = i;
        }
    if (segments->cut == CUT_BY_MARKS) {
        REQUIRE(segments->counts_runs || !(step->totals.buffer || step->run_keys.buffer));
        return segments->counts_runs ? j : 0;
    }
    for (; step->count == 0 && j < segments->count; j++)
        run_segment(step, j, 0, 1, 0);
    REQUIRE(j == segments->count);
    return j;
}

struct outcome model_run(const struct step *step)
{
    REQUIRE(step->line_length > 0 || step->count == 0);
    REQUIRE(step->index_step == 1 || !step->segments.rebases_positions);
    struct outcome outcome = {.segments = step->segments.count};
    if (step->width)
        run_side_by_side(step);
    else if (step->segments.cut == CUT_NONE)
        run_segment(step, 0, 0, 1, step->count);
    else if (step->segments.cut != CUT_BY_OFFSETS)
        outcome.segments = run_cut_sequence(step);
    else
        for (uint64_t j = 0; j < step->segments.count; j++)
            run_segment(step, j, offset_at(step, j), 1, offset_at(step, j + 1) - offset_at(step, j));
    return outcome;
}
