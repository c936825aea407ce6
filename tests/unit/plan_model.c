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

static void put(const struct plan *plan, int64_t *place, int64_t result, uint64_t first_position)
{
    if (place)
        *place = plan->segments.rebases_positions && result >= 0 ? result - (int64_t)first_position : result;
}

/* Segment j is `count` elements, `step` apart in the sequence, from `first` on. */
static void run_segment(const struct plan *plan, uint64_t j, uint64_t first, uint64_t step, uint64_t count)
{
    struct model_fold fold = {0};
    uint64_t start = count ? first / step % plan->line_length : 0;
    for (uint64_t k = 0; k < count; k++) {
        int64_t result, position = (int64_t)(plan->first_index + (start + k) * plan->index_step);
        model_append(plan->op, &fold, *element(&plan->in, first + k * step), position, plan->exclusive,
                     &result);
        put(plan, element(&plan->out, first + k * step), result, start);
    }
    if (j >= plan->segments.count)
        return;
    put(plan, element(&plan->totals, j), model_result(plan->op, &fold), start);
    if (plan->segments.keys.buffer)
        *element(&plan->segments.keys, j) = *element(&plan->segments.marks, first + count - 1);
}

static bool wraps_after(const struct operand *operand, uint32_t wrap, uint64_t after)
{
    return !operand->buffer ||
           (wrap < operand->layout.wrap_count && operand->layout.wraps[wrap].after == after);
}

static void run_side_by_side(const struct plan *plan)
{
    REQUIRE(plan->width >= 2 && plan->count > 0 && plan->segments.cut == CUT_NONE);
    REQUIRE(plan->segments.count * plan->line_length == plan->count);
    REQUIRE(wraps_after(&plan->in, 0, plan->width) && wraps_after(&plan->in, 1, plan->line_length));
    REQUIRE(wraps_after(&plan->out, 0, plan->width) && wraps_after(&plan->out, 1, plan->line_length));
    REQUIRE(wraps_after(&plan->totals, 0, plan->width));
    for (uint64_t j = 0; j < plan->segments.count; j++)
        run_segment(plan, j, j / plan->width * plan->width * plan->line_length + j % plan->width, plan->width,
                    plan->line_length);
}

static uint64_t offset_at(const struct plan *plan, uint64_t j)
{
    uint64_t offset = *element(&plan->segments.marks, j);
    return plan->segments.is_mirrored ? plan->count - offset : offset;
}

static bool starts_segment(const struct segments *segments, uint64_t i)
{
    return (i + segments->phase) % segments->period == 0 ||
           (segments->cut == CUT_BY_MARKS &&
            (*element(&segments->marks, i - 1) & segments->earlier_mask[0]) !=
                (*element(&segments->marks, i) & segments->later_mask[0]));
}

static uint64_t run_cut_sequence(const struct plan *plan)
{
    const struct segments *segments = &plan->segments;
    REQUIRE(segments->phase < segments->period && segments->period <= max_u64(plan->count, 1));
    uint64_t j = 0;
    for (uint64_t first = 0, i = 1; i <= plan->count; i++)
        if (i == plan->count || starts_segment(segments, i)) {
            run_segment(plan, j++, first, 1, i - first);
            first = i;
        }
    if (segments->cut == CUT_BY_MARKS) {
        REQUIRE(segments->counts_runs || !(plan->totals.buffer || segments->keys.buffer));
        return segments->counts_runs ? j : 0;
    }
    for (; plan->count == 0 && j < segments->count; j++)
        run_segment(plan, j, 0, 1, 0);
    REQUIRE(j == segments->count);
    return j;
}

struct outcome model_run(const struct plan *plan)
{
    REQUIRE(plan->line_length > 0 || plan->count == 0);
    REQUIRE(plan->index_step == 1 || !plan->segments.rebases_positions);
    struct outcome outcome = {.segments = plan->segments.count};
    if (plan->width)
        run_side_by_side(plan);
    else if (plan->segments.cut == CUT_NONE)
        run_segment(plan, 0, 0, 1, plan->count);
    else if (plan->segments.cut != CUT_BY_OFFSETS)
        outcome.segments = run_cut_sequence(plan);
    else
        for (uint64_t j = 0; j < plan->segments.count; j++)
            run_segment(plan, j, offset_at(plan, j), 1, offset_at(plan, j + 1) - offset_at(plan, j));
    return outcome;
}
