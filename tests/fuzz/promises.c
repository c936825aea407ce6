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

static struct elements values(const struct plan *plan, struct operand operand, uint64_t count,
                              enum user_role role)
{
    if (!plan->op->user || !operand.buffer)
        return numbers(operand, count, role == USER_IN ? plan->types.in : plan->types.out);
    const struct user_type *type = user_op_type(plan->op->user, role);
    return (struct elements){operand, count, type->size, type->alignment};
}

static struct elements packed(struct operand operand, uint64_t count, uint32_t size, uint32_t alignment)
{
    operand.layout = (struct layout){.stride = size};
    return (struct elements){operand, operand.buffer ? count : 0, size, alignment};
}

struct elements elements_of(const struct plan *plan, enum role role)
{
    const struct segments *segments = &plan->segments;
    if (plan->is_copy)
        return packed(role == IN    ? plan->in
                      : role == OUT ? plan->out
                                    : (struct operand){0},
                      plan->count, 1, 1);
    switch (role) {
    case IN:
        return values(plan, plan->in, plan->count, USER_IN);
    case MARKS:
        return numbers(segments->marks, segments->cut == CUT_BY_OFFSETS ? segments->count + 1 : plan->count,
                       segments->mark_type);
    case CARRIES:
        return packed(plan->carries, plan->carry_count, sizeof(scand_carry), _Alignof(scand_carry));
    case OUT:
        return values(plan, plan->out, plan->count, USER_OUT);
    case TOTALS:
        return values(plan, plan->totals, segments->count, USER_OUT);
    case KEYS:
        return numbers(segments->keys, segments->count, segments->mark_type);
    default:
        return packed(plan->carry_out, 1, sizeof(scand_carry), _Alignof(scand_carry));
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

static size_t take_spans(const struct plan *plan, enum role role, struct span *spans)
{
    struct elements elements = elements_of(plan, role);
    const struct layout *layout = &elements.operand.layout;
    assert(layout->wrap_count <= LAYOUT_MAX_WRAPS);
    size_t count = min_u64(elements.count, AT_BOTH_ENDS);
    for (size_t i = 0; i < count; i++) {
        uint64_t element = i < AT_EACH_END ? i : elements.count - (count - i),
                 begin = operand_offset(&elements.operand, element);
        spans[i] = (struct span){{elements.operand.buffer, begin, begin + elements.size}, role, element};
        assert(begin % elements.alignment == 0 && begin < spans[i].bytes.end);
        assert(is_in_footprint(&plan->footprint, &spans[i]));
    }
    return count;
}

/* `a` comes before `b` in the order of roles. A reduce works in place if each element is a segment. */
static bool may_overlap(const struct plan *plan, const struct span *a, const struct span *b)
{
    if (a->role == CARRIES)
        return b->role == CARRY_OUT;
    bool is_elementwise = b->role == OUT || (b->role == TOTALS && !plan->segments.marks.buffer &&
                                             !plan->out.buffer && plan->segments.count == plan->count);
    return a->role == IN && is_elementwise && a->element == b->element && a->bytes.begin == b->bytes.begin &&
           a->bytes.end == b->bytes.end;
}

/* The fuzzer learns nothing from these comparisons, and there are thousands. */
__attribute__((no_sanitize("coverage"))) static void check_apart(const struct plan *plan,
                                                                 const struct span *spans, size_t count)
{
    for (const struct span *b = spans; b < spans + count; b++)
        for (const struct span *a = spans; b->role >= OUT && a < b; a++)
            assert(a->bytes.buffer != b->bytes.buffer || a->bytes.end <= b->bytes.begin ||
                   b->bytes.end <= a->bytes.begin || may_overlap(plan, a, b));
}

static void check_arrays(const struct plan *plan)
{
    const struct footprint *footprint = &plan->footprint;
    assert(footprint->read_count <= footprint->count && footprint->count <= COUNT_OF(footprint->ranges));
    for (const struct byte_range *range = footprint->ranges; range < footprint->ranges + footprint->count;
         range++) {
        assert(range->begin < range->end && range->end <= range->buffer->size);
        assert(range->buffer->data || plan->resource != RESOURCE_CORES);
    }
    struct span spans[ROLE_LIMIT * AT_BOTH_ENDS];
    size_t count = 0;
    for (enum role role = IN; role < ROLE_LIMIT; role++)
        count += take_spans(plan, role, spans + count);
    check_apart(plan, spans, count);
}

/* ---- The two forms ---- */

static void check_side_by_side(const struct plan *plan)
{
    assert(plan->width >= 2 && plan->count > 0 && plan->segments.cut == CUT_NONE);
    assert(plan->carry_count == 0 && !plan->carry_out.buffer);
    assert(plan->segments.count == plan->count / plan->line_length &&
           plan->segments.count % plan->width == 0);
    const struct operand *operands[] = {&plan->in, &plan->out, &plan->totals};
    for (size_t i = 0; i < COUNT_OF(operands); i++) {
        const struct layout *layout = &operands[i]->layout;
        if (!operands[i]->buffer)
            continue;
        assert(layout->wrap_count >= 1 && layout->wraps[0].after == plan->width);
        if (operands[i] != &plan->totals)
            assert(layout->wrap_count >= 2 && layout->wraps[1].after == plan->line_length);
    }
}

static void check_one_after_another(const struct plan *plan)
{
    const struct segments *segments = &plan->segments;
    if (segments->cut == CUT_BY_PERIOD || segments->cut == CUT_BY_MARKS)
        assert(segments->phase < segments->period && (segments->period <= plan->count || plan->count == 0));
    if (segments->cut == CUT_BY_MARKS || segments->cut == CUT_BY_OFFSETS)
        assert(segments->marks.buffer);
    if (segments->cut == CUT_BY_MARKS && !segments->counts_runs)
        assert(!plan->totals.buffer && !segments->keys.buffer);
    if (plan->carry_count > 0)
        assert(plan->carries.buffer && plan->carry_count <= PLAN_MAX_CARRIES && segments->cut == CUT_NONE);
}

void promises_check(const struct plan *plan)
{
    assert(plan->resource < RESOURCE_LIMIT);
    check_arrays(plan);
    if (plan->is_copy)
        return;
    assert(plan->count == 0 || (plan->line_length > 0 && plan->count % plan->line_length == 0));
    assert(plan->index_step == 1 || (plan->index_step == -1 && !plan->segments.rebases_positions));
    if (plan->width)
        check_side_by_side(plan);
    else
        check_one_after_another(plan);
}
