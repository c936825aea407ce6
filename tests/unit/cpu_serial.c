/* What daemon/engine/engine.h says that a step means, one element at a time. */
#include <string.h>

#include "daemon/engine/evaluator/evaluator.h"
#include "tests/unit/cpu_rig.h"

struct serial {
    /* Folds in a value, or the accumulator `lifted`, or with neither the identity. */
    void (*append)(scand_carry *running, const void *value, uint64_t index, const void *lifted);
    void (*lower)(const scand_carry *running, void *result);
};

#define DEFINE_SERIAL(T, NAME, f)                                                                     \
    static void append_##f##_##T(scand_carry *running, const void *value, uint64_t index,             \
                                 const void *lifted)                                                  \
    {                                                                                                 \
        f##_##T##_acc a, b = value ? f##_##T##_lift(*(const T *)value, index) : f##_##T##_identity(); \
        memcpy(&a, running->accumulator, sizeof a);                                                   \
        if (lifted)                                                                                   \
            memcpy(&b, lifted, sizeof b);                                                             \
        a = running->has_value ? f##_##T##_combine(a, b) : b;                                         \
        memcpy(running->accumulator, &a, sizeof a);                                                   \
        running->has_value = 1;                                                                       \
    }                                                                                                 \
    static void lower_##f##_##T(const scand_carry *running, void *result)                             \
    {                                                                                                 \
        f##_##T##_acc a = f##_##T##_identity();                                                       \
        if (running->has_value)                                                                       \
            memcpy(&a, running->accumulator, sizeof a);                                               \
        __typeof__(f##_##T##_lower(a)) lowered = f##_##T##_lower(a);                                  \
        memcpy(result, &lowered, sizeof lowered);                                                     \
    }
#define DEFINE_SERIALS(f, TYPES) TYPES(DEFINE_SERIAL, f)
FOLDS(DEFINE_SERIALS)

#define SERIAL(T, NAME, f) [SCAND_##NAME] = {append_##f##_##T, lower_##f##_##T},
#define SERIALS(f, TYPES) [FOLD_##f] = {TYPES(SERIAL, f)},
static const struct serial serials[FOLD_LIMIT][TYPE_LIMIT] = {FOLDS(SERIALS)};

static const struct serial *serial_of(const struct step *step)
{
    return &serials[step->op->fold][step->types.acc];
}

static bool missed_identity; /* by the step being run */

static void call(const struct step *step, enum user_function function, void *result, const void *first,
                 const void *second)
{
    static _Alignas(ROW_ALIGNMENT) uint8_t scratch[1 << 16];
    evaluator_run_one(step->op->evaluator, function, result, first, second, scratch);
}

static void append_record(const struct step *step, scand_carry *running, const void *record)
{
    const struct user_type *type = &step->op->user->acc;
    if (running->has_value)
        call(step, USER_COMBINE, running->accumulator, running->accumulator, record);
    else /* all but the padding */
        for (const struct user_leaf *leaf = type->leaves; leaf < type->leaves + type->leaf_count; leaf++)
            memcpy((char *)running->accumulator + leaf->offset, (const char *)record + leaf->offset,
                   scand_type_size(leaf->type));
    running->has_value = 1;
}

static void put_record(const struct step *step, scand_carry running, void *out)
{
    if (!running.has_value) {
        missed_identity |= !step->op->user->has_identity;
        call(step, USER_IDENTITY, running.accumulator, NULL, NULL);
    }
    call(step, USER_STORE, out, running.accumulator, NULL);
}

static void append_accumulator(const struct step *step, scand_carry *running, const void *accumulator)
{
    if (step->op->user) {
        append_record(step, running, accumulator);
        return;
    }
    bool is_bool = step->types.acc == SCAND_BOOL && !(step->op->rules & OP_POSITIONS);
    uint8_t truth = *(const uint8_t *)accumulator != 0;
    serial_of(step)->append(running, NULL, 0, is_bool ? &truth : accumulator);
}

static uint64_t index_of(const struct step *step, uint64_t i)
{
    if (step->index_is_position)
        return *(const u32 *)rig_element(&step->in.fields->index, i);
    uint64_t position = step->line_length ? i / (step->width ? step->width : 1) % step->line_length : 0;
    return step->first_index + position * (uint64_t)step->index_step;
}

static const void *element_at(const struct step *step, uint64_t i)
{
    static c128 one;
    const struct field *field = step->in.fields;
    if (field)
        return (const char *)rig_element(&field->array, i) + field->index_stride * (int64_t)index_of(step, i);
    if (step->in.buffer)
        return rig_element(&step->in, i);
    type_convert(SCAND_I32, &(i32){1}, step->types.in, &one);
    return &one;
}

static void append_element(const struct step *step, scand_carry *running, uint64_t i)
{
    const void *element = element_at(step, i);
    if (step->op->user) {
        scand_carry loaded;
        call(step, USER_LOAD, loaded.accumulator, element, &(uint64_t){index_of(step, i)});
        append_record(step, running, loaded.accumulator);
        return;
    }
    c128 widest = {0}, value;
    uint8_t truth;
    if (step->skip_nan)
        type_convert(step->types.in, element, SCAND_C128, &widest);
    if (step->op->rules & OP_OF_TRUTH) {
        type_convert(step->types.in, element, SCAND_BOOL, &truth);
        type_convert(SCAND_BOOL, &truth, step->types.acc, &value);
    } else if (step->op->rules & OP_SATURATES) {
        op_lift(step->op, step->types.in, element, step->types.acc, &value);
    } else {
        type_convert(step->types.in, element, step->types.acc, &value);
    }
    serial_of(step)->append(running, isnan(widest.re) || isnan(widest.im) ? NULL : &value, index_of(step, i),
                            NULL);
}

static void put_result(const struct step *step, const scand_carry *running, uint64_t first, void *out)
{
    if (step->op->user) {
        put_record(step, *running, out);
        return;
    }
    c128 result;
    i64 position;
    serial_of(step)->lower(running, &result);
    memcpy(&position, &result, sizeof position);
    if (step->segments.rebases_positions && position >= 0) {
        position -= (i64)index_of(step, first);
        memcpy(&result, &position, sizeof position);
    }
    type_convert(step->op->rules & OP_POSITIONS ? SCAND_I64 : step->types.acc, &result, step->types.out, out);
}

/* Runs line or segment `j`, which is `count` elements, `apart` apart. */
static void run_segment(const struct step *step, uint64_t j, uint64_t first, uint64_t count, uint64_t apart)
{
    const struct segments *segments = &step->segments;
    scand_carry running = {0};
    if (step->has_init)
        append_accumulator(step, &running, step->init);
    if (step->starts.buffer && step->op->user)
        append_record(step, &running, rig_element(&step->starts, j));
    else if (step->starts.buffer)
        serial_of(step)->append(&running, rig_element(&step->starts, j), 0, NULL);
    for (uint32_t i = 0; i < step->carry_count; i++) {
        const scand_carry *carry = rig_element(&step->carries, i);
        if (carry->has_value)
            append_accumulator(step, &running, carry->accumulator);
    }
    for (uint64_t k = 0, i = first; k < count; k++, i += apart) {
        scand_carry before = running;
        append_element(step, &running, i);
        if (step->out.buffer)
            put_result(step, step->exclusive ? &before : &running, first, rig_element(&step->out, i));
    }
    if (step->totals.buffer && j < step_element_count(step, OPERAND_TOTALS))
        put_result(step, &running, first, rig_element(&step->totals, j));
    if (step->run_keys.buffer && j < segments->count)
        memcpy(rig_element(&step->run_keys, j), rig_element(&step->marks, first + count - 1),
               scand_type_size(segments->mark_type));
    if (step->carry_out.buffer)
        memcpy(rig_element(&step->carry_out, 0), &running, sizeof running);
}

static uint64_t offset_at(const struct step *step, uint64_t j)
{
    uint64_t offset;
    type_convert(step->segments.mark_type, rig_element(&step->marks, j), SCAND_U64, &offset);
    return step->segments.is_mirrored ? step->count - offset : offset;
}

static bool marks_differ(const struct step *step, uint64_t above, uint64_t i)
{
    const struct segments *segments = &step->segments;
    uint64_t earlier[2] = {0}, later[2] = {0};
    if (segments->cut == CUT_BY_MARKS) {
        memcpy(earlier, rig_element(&step->marks, above), scand_type_size(segments->mark_type));
        memcpy(later, rig_element(&step->marks, i), scand_type_size(segments->mark_type));
    }
    for (size_t k = 0; k < 2; k++)
        if ((earlier[k] & segments->earlier_mask[k]) != (later[k] & segments->later_mask[k]))
            return true;
    return false;
}

static bool starts_a_segment(const struct step *step, uint64_t i)
{
    return marks_differ(step, i - 1, i) || (i + step->segments.phase) % step->segments.period == 0;
}

static void run_column(const struct step *step, uint64_t slab, uint64_t column)
{
    const struct segments *segments = &step->segments;
    uint64_t width = step->width, top = slab * step->line_length * width + column;
    for (uint64_t first = 0, end = 1; end <= step->line_length; end++) {
        if (end < step->line_length && !marks_differ(step, top + (end - 1) * width, top + end * width))
            continue;
        uint64_t row = slab;
        if (segments->are_numbered) {
            type_convert(segments->mark_type, rig_element(&step->marks, top + first * width), SCAND_U64,
                         &row);
            row += slab * segments->per_line;
        }
        run_segment(step, row * width + column, top + first * width, end - first, width);
        first = end;
    }
}

struct outcome rig_run_serially(const struct step *step)
{
    const struct segments *segments = &step->segments;
    uint64_t j = 0, width = step->width;
    missed_identity = false;
    if (width) {
        for (; j < segments->count; j++)
            run_column(step, j / width, j % width);
    } else if (segments->cut == CUT_BY_OFFSETS) {
        for (; j < segments->count; j++)
            run_segment(step, j, offset_at(step, j), offset_at(step, j + 1) - offset_at(step, j), 1);
    } else if (segments->cut == CUT_NONE || (segments->cut == CUT_BY_PERIOD && step->count == 0)) {
        for (; j < segments->count; j++)
            run_segment(step, j, 0, step->count, 1);
    } else {
        for (uint64_t first = 0, end = 1; end <= step->count; end++)
            if (end == step->count || starts_a_segment(step, end)) {
                run_segment(step, j++, first, end - first, 1);
                first = end;
            }
    }
    return (struct outcome){.segments = segments->counts_runs ? j : 0, .missed_identity = missed_identity};
}
