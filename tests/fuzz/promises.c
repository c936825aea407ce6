#undef NDEBUG
#include "tests/fuzz/promises.h"

#include <assert.h>

#include "common/util.h"

static struct elements numbers(struct operand operand, uint64_t count, uint32_t type)
{
    if (!operand.buffer)
        return (struct elements){0};
    assert(type_info(type));
    return (struct elements){operand, count, type_info(type)->size, type_info(type)->alignment};
}

static struct elements values(const struct step *step, struct operand operand, uint64_t count,
                              enum user_role role)
{
    if (!step->op->user || !operand.buffer)
        return numbers(operand, count, role == USER_IN ? step->types.in : step->types.out);
    const struct user_type *type = user_op_type(step->op->user, role);
    return (struct elements){operand, count, type->size, type->alignment};
}

static struct elements packed(struct operand operand, uint64_t count, uint32_t size, uint32_t alignment)
{
    operand.layout = (struct layout){.stride = size};
    return (struct elements){operand, operand.buffer ? count : 0, size, alignment};
}

struct elements elements_of(const struct step *step, enum role role)
{
    const struct segments *segments = &step->segments;
    if (step->kind == STEP_BYTES)
        return packed(role == IN    ? step->in
                      : role == OUT ? step->out
                                    : (struct operand){0},
                      step->count, 1, 1);
    switch (role) {
    case IN:
        return values(step, step->in, step->count, USER_IN);
    case MARKS:
        return numbers(step->marks, segments->cut == CUT_BY_OFFSETS ? segments->count + 1 : step->count,
                       segments->mark_type);
    case CARRIES:
        return packed(step->carries, step->carry_count, sizeof(scand_carry), _Alignof(scand_carry));
    case OUT:
        return values(step, step->out, step->count, USER_OUT);
    case TOTALS:
        return values(step, step->totals, segments->count, USER_OUT);
    case KEYS:
        return numbers(step->run_keys, segments->count, segments->mark_type);
    default:
        return packed(step->carry_out, 1, sizeof(scand_carry), _Alignof(scand_carry));
    }
}

/* ---- Where the elements lie. Of a long array, only so many at each end are looked at. ---- */

enum { AT_EACH_END = 16, AT_BOTH_ENDS = 2 * AT_EACH_END };

struct span {
    struct byte_range bytes;
    enum role role;
    uint64_t element;
};

static bool is_in_footprint(const struct footprint *footprint, const struct span *span)
{
    for (uint32_t i = span->role >= OUT ? footprint->read_count : 0; i < footprint->count; i++) {
        const struct byte_range *range = &footprint->ranges[i];
        if (range->buffer == span->bytes.buffer && range->begin <= span->bytes.begin &&
            span->bytes.end <= range->end)
            return true;
    }
    return false;
}

static bool is_in_temporary(const struct plan *plan, const struct span *span)
{
    for (uint32_t i = 0; i < plan->temporary_count; i++)
        if (span->bytes.buffer == &plan->temporaries[i])
            return span->bytes.end <= plan->temporaries[i].size;
    return false;
}

static size_t take_spans(const struct plan *plan, const struct step *step, enum role role, struct span *spans)
{
    struct elements elements = elements_of(step, role);
    const struct layout *layout = &elements.operand.layout;
    assert(layout->wrap_count <= LAYOUT_MAX_WRAPS);
    size_t count = min_u64(elements.count, AT_BOTH_ENDS);
    for (size_t i = 0; i < count; i++) {
        uint64_t element = i < AT_EACH_END ? i : elements.count - (count - i),
                 begin = operand_offset(&elements.operand, element);
        spans[i] = (struct span){{elements.operand.buffer, begin, begin + elements.size}, role, element};
        assert(begin % elements.alignment == 0 && begin < spans[i].bytes.end);
        assert(is_in_footprint(&plan->footprint, &spans[i]) || is_in_temporary(plan, &spans[i]));
    }
    return count;
}

/* `a` comes before `b` in the order of roles. A reduce works in place if each element is a segment. */
static bool may_overlap(const struct step *step, const struct span *a, const struct span *b)
{
    if (a->role == CARRIES)
        return b->role == CARRY_OUT;
    bool is_elementwise = b->role == OUT || (b->role == TOTALS && !step->marks.buffer && !step->out.buffer &&
                                             step->segments.count == step->count);
    return a->role == IN && is_elementwise && a->element == b->element && a->bytes.begin == b->bytes.begin &&
           a->bytes.end == b->bytes.end;
}

/* The fuzzer learns nothing from these comparisons, and there are thousands. */
__attribute__((no_sanitize("coverage"))) static void check_apart(const struct step *step,
                                                                 const struct span *spans, size_t count)
{
    for (const struct span *b = spans; b < spans + count; b++)
        for (const struct span *a = spans; b->role >= OUT && a < b; a++)
            assert(a->bytes.buffer != b->bytes.buffer || a->bytes.end <= b->bytes.begin ||
                   b->bytes.end <= a->bytes.begin || may_overlap(step, a, b));
}

static void check_arrays(const struct plan *plan, const struct step *step)
{
    const struct footprint *footprint = &plan->footprint;
    assert(footprint->read_count <= footprint->count && footprint->count <= COUNT_OF(footprint->ranges));
    for (const struct byte_range *range = footprint->ranges; range < footprint->ranges + footprint->count;
         range++) {
        assert(range->begin < range->end && range->end <= range->buffer->size);
        assert(range->buffer->data || step->resource != RESOURCE_CORES);
    }
    struct span spans[ROLE_LIMIT * AT_BOTH_ENDS];
    size_t count = 0;
    for (enum role role = IN; role < ROLE_LIMIT; role++)
        count += take_spans(plan, step, role, spans + count);
    check_apart(step, spans, count);
}

/* ---- The two forms ---- */

static void check_side_by_side(const struct step *step)
{
    assert(step->width >= 2 && step->count > 0 && step->segments.cut == CUT_NONE);
    assert(step->carry_count == 0 && !step->carry_out.buffer);
    assert(step->segments.count == step->count / step->line_length &&
           step->segments.count % step->width == 0);
    const struct operand *operands[] = {&step->in, &step->out, &step->totals};
    for (size_t i = 0; i < COUNT_OF(operands); i++) {
        const struct layout *layout = &operands[i]->layout;
        if (!operands[i]->buffer)
            continue;
        assert(layout->wrap_count >= 1 && layout->wraps[0].after == step->width);
        if (operands[i] != &step->totals)
            assert(layout->wrap_count >= 2 && layout->wraps[1].after == step->line_length);
    }
}

static void check_one_after_another(const struct step *step)
{
    const struct segments *segments = &step->segments;
    if (segments->cut == CUT_BY_PERIOD || segments->cut == CUT_BY_MARKS)
        assert(segments->phase < segments->period && (segments->period <= step->count || step->count == 0));
    if (segments->cut == CUT_BY_MARKS || segments->cut == CUT_BY_OFFSETS)
        assert(step->marks.buffer);
    if (segments->cut == CUT_BY_MARKS && !segments->counts_runs)
        assert(!step->totals.buffer && !step->run_keys.buffer);
    if (step->carry_count > 0)
        assert(step->carries.buffer && step->carry_count <= JOB_MAX_CARRIES && segments->cut == CUT_NONE);
}

void promises_check(const struct plan *plan, const struct step *step)
{
    assert(step->resource < RESOURCE_LIMIT);
    check_arrays(plan, step);
    if (step->kind == STEP_BYTES)
        return;
    assert(step->count == 0 || (step->line_length > 0 && step->count % step->line_length == 0));
    assert(step->index_step == 1 || (step->index_step == -1 && !step->segments.rebases_positions));
    if (step->width)
        check_side_by_side(step);
    else
        check_one_after_another(step);
}
