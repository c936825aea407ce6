#undef NDEBUG
#include "tests/fuzz/promises.h"

#include <assert.h>

#include "common/util.h"

/* ---- What the arrays hold, worked out without the help of step.c ---- */

static struct elements numbers(uint64_t count, uint32_t type)
{
    assert(type_info(type));
    return (struct elements){.count = count, type_info(type)->size, type_info(type)->alignment};
}

static struct elements values(const struct step *step, uint64_t count, enum user_role role)
{
    if (step->record_size)
        return (struct elements){.count = count, step->record_size, step->record_alignment};
    if (!step->op->user)
        return numbers(count, role == USER_IN ? step->types.in : step->types.out);
    const struct user_type *type = user_op_type(step->op->user, role);
    return (struct elements){.count = count, type->size, type->alignment};
}

static uint64_t count_totals(const struct step *step)
{
    const struct segments *segments = &step->segments;
    return step->width && segments->cut != CUT_NONE ? segments->count * segments->per_line : segments->count;
}

static uint64_t count_marks(const struct step *step)
{
    const struct segments *segments = &step->segments;
    if (segments->cut == CUT_BY_OFFSETS)
        return (step->width || segments->repeats ? segments->per_line : segments->count) + 1;
    return segments->cut == CUT_BY_GROUPS ? step->line_length : step->count;
}

static struct elements whole_elements(const struct step *step, enum operand_number number)
{
    const struct segments *segments = &step->segments;
    if (step->kind == STEP_BYTES)
        return numbers(step->count, SCAND_U8);
    switch (number) {
    case OPERAND_IN:
        return values(step, step->kind == STEP_REPEAT ? segments->count : step->count, USER_IN);
    case OPERAND_MARKS:
        return numbers(count_marks(step), segments->mark_type);
    case OPERAND_STARTS:
        return step->op->user ? values(step, count_totals(step), USER_ACC)
                              : numbers(count_totals(step), step->start_type);
    case OPERAND_OUT:
        return values(step, step->kind == STEP_SELECT ? segments->count : step->count, USER_OUT);
    case OPERAND_TOTALS:
        return step->kind == STEP_SPLIT ? numbers(segments->per_line + 1, step->start_type)
                                        : values(step, count_totals(step), USER_OUT);
    case OPERAND_RUN_KEYS:
        return step->kind == STEP_SPLIT ? numbers(step->count, SCAND_U32)
                                        : numbers(segments->count, segments->mark_type);
    case OPERAND_OTHERS:
        return values(step, step->others_room, USER_IN);
    case OPERAND_POSITIONS:
        return numbers(step->kind == STEP_GROUP ? step->count : segments->count, step->position_type);
    case OPERAND_KEPT_COUNT:
        return numbers(1, step->kept_count_type);
    default:
        return (struct elements){.count = number == OPERAND_CARRIES ? step->carry_count : 1,
                                 sizeof(scand_carry),
                                 _Alignof(scand_carry)};
    }
}

static struct elements *list_fields(const struct elements *whole, struct elements *next)
{
    const struct operand *operand = &whole->operand;
    uint32_t end = 0;
    for (const struct field *field = operand->fields; field < operand->fields + operand->field_count;
         field++) {
        assert(field->at >= end && field->at + field->size <= whole->size);
        end = field->at + field->size;
        *next = *whole;
        next->operand = field->array;
        next->indexed = field->index.buffer ? field : NULL;
        if (field->size < whole->size) /* it is one number */
            next->size = next->alignment = field->size;
        if (!next++->indexed)
            continue;
        *next = numbers(whole->count, field->index_type);
        next->operand = field->index;
        next->number = whole->number;
        next++->is_index = true;
    }
    return next;
}

size_t elements_list(const struct step *step, struct elements list[JOB_MAX_ARRAYS])
{
    struct elements *next = list;
    for (enum operand_number number = 0; number < OPERAND_LIMIT; number++) {
        if (!step->operands[number].buffer)
            continue;
        struct elements whole = whole_elements(step, number);
        whole.operand = step->operands[number];
        whole.number = number;
        whole.is_written = number >= OPERAND_OUT;
        if (step->kind == STEP_BYTES || number == OPERAND_CARRIES)
            whole.operand.layout = (struct layout){.stride = whole.size};
        if (whole.operand.fields)
            next = list_fields(&whole, next);
        else
            *next++ = whole;
    }
    return (size_t)(next - list);
}

/* The engines pin and bounce by that list. */
static void check_listing(const struct step *step, const struct elements *list, size_t count)
{
    struct step_array arrays[JOB_MAX_ARRAYS];
    assert(step_list_arrays(step, arrays) == count);
    for (size_t i = 0; i < count; i++) {
        assert(arrays[i].operand->buffer == list[i].operand.buffer && arrays[i].size == list[i].size);
        assert(arrays[i].is_written == list[i].is_written && arrays[i].is_indexed == !!list[i].indexed);
        assert(step_element_count(step, arrays[i].number) == list[i].count);
    }
}

/* ---- Where the elements lie. Of a long array, only so many at each end are looked at. ---- */

enum { AT_EACH_END = 16, AT_BOTH_ENDS = 2 * AT_EACH_END };

struct span {
    struct byte_range bytes;
    const struct elements *array;
    uint64_t element;
};

static bool is_in_footprint(const struct footprint *footprint, const struct span *span)
{
    for (uint32_t i = span->array->is_written ? footprint->read_count : 0; i < footprint->count; i++) {
        const struct byte_range *range = &footprint->ranges[i];
        if (range->buffer == span->bytes.buffer && range->begin <= span->bytes.begin &&
            span->bytes.end <= range->end)
            return true;
    }
    return false;
}

static bool is_temporary(const struct plan *plan, const struct buffer *buffer)
{
    for (uint32_t i = 0; i < plan->temporary_count; i++)
        if (buffer == &plan->temporaries[i])
            return true;
    return false;
}

static bool is_in_temporary(const struct plan *plan, const struct span *span)
{
    return is_temporary(plan, span->bytes.buffer) && span->bytes.end <= span->bytes.buffer->size;
}

/* Whether the plan itself has put its elements in the order of their groups. */
static bool is_ordered(const struct plan *plan, const struct elements *array)
{
    return array->indexed && is_temporary(plan, array->indexed->index.buffer);
}

/* An index is taken to be each of its limits in turn. */
static size_t take_spans(const struct plan *plan, const struct elements *array, struct span *spans)
{
    assert(array->operand.layout.wrap_count <= LAYOUT_MAX_WRAPS);
    uint64_t length = array->indexed ? array->indexed->length : 1;
    size_t count = length ? min_u64(array->count, AT_BOTH_ENDS) : 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t element = i < AT_EACH_END ? i : array->count - (count - i),
                 begin = elements_offset(array, element, (count - i) % 2 * (length - 1));
        spans[i] = (struct span){{array->operand.buffer, begin, begin + array->size}, array, element};
        assert(begin % array->alignment == 0 && begin < spans[i].bytes.end);
        assert(is_in_footprint(&plan->footprint, &spans[i]) || is_in_temporary(plan, &spans[i]));
    }
    return count;
}

/* `a` comes before `b` in the order of operands. A reduce works in place if each element is a segment. */
static bool may_overlap(const struct plan *plan, const struct step *step, const struct span *a,
                        const struct span *b)
{
    const struct elements *first = a->array, *second = b->array;
    if (first->is_index || second->is_index)
        return false;
    if (first->indexed || second->indexed)
        return first == second ||
               (is_ordered(plan, first) && is_ordered(plan, second) && first->number == OPERAND_IN &&
                first->operand.offset == second->operand.offset);
    if (first->number == OPERAND_CARRIES)
        return second->number == OPERAND_CARRY_OUT;
    bool is_elementwise = second->number == OPERAND_OUT
                              ? step->kind < STEP_REPEAT
                              : second->number == OPERAND_TOTALS &&
                                    plan->whole.segments.cut <= CUT_BY_PERIOD && !step->out.buffer &&
                                    count_totals(step) == step->count;
    return first->number == OPERAND_IN && is_elementwise && a->element == b->element &&
           a->bytes.begin == b->bytes.begin && a->bytes.end == b->bytes.end;
}

/* The fuzzer learns nothing from these comparisons, and there are thousands. */
__attribute__((no_sanitize("coverage"))) static void
check_apart(const struct plan *plan, const struct step *step, const struct span *spans, size_t count)
{
    for (const struct span *b = spans; b < spans + count; b++)
        for (const struct span *a = spans; b->array->number >= OPERAND_OUT && a < b; a++)
            assert(!(a->array->is_written || b->array->is_written) || a->bytes.buffer != b->bytes.buffer ||
                   a->bytes.end <= b->bytes.begin || b->bytes.end <= a->bytes.begin ||
                   may_overlap(plan, step, a, b));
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
    static struct elements arrays[JOB_MAX_ARRAYS];
    static struct span spans[JOB_MAX_ARRAYS * AT_BOTH_ENDS];
    size_t array_count = elements_list(step, arrays), count = 0;
    check_listing(step, arrays, array_count);
    for (size_t i = 0; i < array_count; i++)
        count += take_spans(plan, &arrays[i], spans + count);
    check_apart(plan, step, spans, count);
}

/* ---- The two forms ---- */

static void check_side_by_side(const struct plan *plan, const struct step *step)
{
    assert(step->width >= 2 && step->count > 0 && step->in.buffer && !step->run_keys.buffer);
    assert(step->segments.cut == (step->marks.buffer ? CUT_BY_MARKS : CUT_NONE));
    if (step->marks.buffer && (step->totals.buffer || step->starts.buffer))
        assert(step->segments.are_numbered && is_temporary(plan, step->marks.buffer));
    assert(step->carry_count == 0 && !step->carry_out.buffer);
    assert(step->segments.count == step->count / step->line_length &&
           step->segments.count % step->width == 0);
    static struct elements arrays[JOB_MAX_ARRAYS];
    for (size_t i = 0, count = elements_list(step, arrays); i < count; i++) {
        const struct layout *layout = &arrays[i].operand.layout;
        if (arrays[i].number == OPERAND_STARTS || arrays[i].count == 0)
            continue;
        assert(layout->wrap_count >= 1 && layout->wraps[0].after == step->width);
        if (arrays[i].number != OPERAND_TOTALS)
            assert(layout->wrap_count >= 2 && layout->wraps[1].after == step->line_length);
    }
}

static void check_one_after_another(const struct plan *plan, const struct step *step)
{
    const struct segments *segments = &step->segments;
    if (segments->repeats) {
        assert(segments->cut == CUT_BY_OFFSETS && step->resource != RESOURCE_CORES);
        assert(is_temporary(plan, step->marks.buffer) && segments->mark_type == SCAND_U64);
        assert(step->line_length > 0 && step->count % step->line_length == 0 &&
               segments->count == step->count / step->line_length * segments->per_line);
    }
    if (segments->cut == CUT_BY_PERIOD || segments->cut == CUT_BY_MARKS)
        assert(segments->phase < segments->period && (segments->period <= step->count || step->count == 0));
    if (segments->cut == CUT_BY_MARKS || segments->cut == CUT_BY_OFFSETS)
        assert(step->marks.buffer);
    if (segments->cut == CUT_BY_MARKS && !segments->counts_runs)
        assert(!step->totals.buffer && !step->run_keys.buffer);
    if (step->starts.buffer)
        assert(segments->cut == CUT_BY_PERIOD || segments->cut == CUT_BY_OFFSETS);
    if (step->carry_count > 0)
        assert(step->carries.buffer && step->carry_count <= JOB_MAX_CARRIES && segments->cut == CUT_NONE);
}

static void check_fold(const struct plan *plan, const struct step *step)
{
    const struct user_op *user = step->op->user;
    assert(step->segments.cut != CUT_BY_GROUPS && (!user || (user->has_combine && step->in.buffer)));
    assert(!step->index_is_position || step->in.fields[0].index.buffer);
    if (step->starts.buffer)
        assert(is_temporary(plan, step->starts.buffer) && !step->has_init &&
               (user || step->start_type == step->types.acc));
    if (step->width)
        check_side_by_side(plan, step);
    else
        check_one_after_another(plan, step);
}

/* ---- The steps of a counting sort ---- */

static void check_digits(const struct step *step)
{
    const struct segments *segments = &step->segments;
    uint64_t highest = (max_u64(segments->per_line, 1) - 1) >> segments->digit_shift;
    assert(segments->period > 0 && segments->period % CHUNK_GRAIN == 0);
    assert(min_u64(highest, segments->digit_mask) < segments->digit_count);
    assert(segments->count == segments->digit_count * max_u64(divide_up(step->count, segments->period), 1));
    if (step->kind == STEP_TALLY) {
        assert(step->totals.buffer && !step->op->user && !(step->op->rules & OP_NO_INIT));
        return;
    }
    assert(segments->digit_count <=
           1U << (step->resource == RESOURCE_CORES ? CPU_DIGIT_BITS : GPU_DIGIT_BITS));
    assert(step->starts.buffer && step->record_size > 0 && step->record_size <= MAX_SPLIT_SIZE);
    assert(step->kind == STEP_SPLIT || (step->in.buffer && step->out.buffer && !step->run_keys.buffer));
}

static void check_sorting(const struct step *step)
{
    assert(step->kind != STEP_GROUP && step->segments.cut == CUT_BY_GROUPS && step->width == 0 &&
           step->marks.buffer);
    for (const struct operand *operand = step->operands; operand < step->operands + OPERAND_LIMIT; operand++)
        if (operand->buffer)
            assert(!operand->fields && operand->layout.wrap_count <=
                                           (step->kind == STEP_TALLY && step->resource == RESOURCE_CORES &&
                                            operand == &step->totals));
    if (step->kind == STEP_BOUNDS)
        assert(step->segments.mark_type == SCAND_U32 && step->segments.count == step->segments.per_line + 1);
    else
        check_digits(step);
}

/* Temporaries have no memory yet, or the CPU engine's. */
static void check_reach(const struct plan *plan, const struct step *step)
{
    for (const struct operand *operand = step->operands; operand < step->operands + OPERAND_LIMIT; operand++)
        assert(step->resource == RESOURCE_CORES || !operand->buffer || !operand->buffer->data ||
               is_temporary(plan, operand->buffer));
}

/* ---- Steps that fold nothing ---- */

static void check_move(const struct step *step)
{
    const struct user_op *user = step->op->user;
    assert(!step->carries.buffer && !step->carry_out.buffer && !step->totals.buffer &&
           !step->run_keys.buffer);
    assert(step->index_step == 1 &&
           step->segments.cut == (step->kind == STEP_REPEAT ? CUT_BY_OFFSETS : CUT_NONE));
    if (step->record_size)
        assert(step->record_size <= USER_OP_MAX_SIZE && step->record_size % step->record_alignment == 0 &&
               !step->types.in && !step->types.out);
    if (step->kind == STEP_SELECT) {
        assert(step->record_size && !step->marks.buffer == (user && user->has_keep));
        assert(step->in.buffer || (step->marks.buffer && !step->out.buffer && !step->others.buffer));
        return;
    }
    assert(step->out.buffer && !step->others.buffer && !step->positions.buffer && !step->kept_count.buffer);
    assert(!!step->marks.buffer == (step->kind == STEP_REPEAT));
    assert(step->in.buffer || (step->kind == STEP_REPEAT && step->types.in == SCAND_I64));
}

void promises_check(const struct plan *plan, const struct step *step)
{
    assert(step->resource < RESOURCE_LIMIT);
    check_arrays(plan, step);
    if (step->kind == STEP_BYTES)
        return;
    assert(step->count == 0 || (step->line_length > 0 && step->count % step->line_length == 0));
    assert(step->index_step == 1 || (step->index_step == -1 && !step->segments.rebases_positions));
    assert(!step->marks.fields && !(step->out.fields && step->totals.fields));
    if (step->kind == STEP_FOLD) {
        check_fold(plan, step);
    } else if (step->kind < STEP_TALLY) {
        check_move(step);
    } else {
        check_sorting(step);
        check_reach(plan, step);
    }
}
