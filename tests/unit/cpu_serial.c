/* What daemon/engine/engine.h says that a plan means, one element at a time. */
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

static const struct serial *serial_of(const struct plan *plan)
{
    return &serials[plan->op->fold][plan->types.acc];
}

static bool missed_identity; /* by the plan being run */

static void call(const struct plan *plan, enum user_function function, void *result, const void *first,
                 const void *second)
{
    static _Alignas(ROW_ALIGNMENT) uint8_t scratch[1 << 16];
    evaluator_run_one(plan->op->evaluator, function, result, first, second, scratch);
}

static void append_record(const struct plan *plan, scand_carry *running, const void *record)
{
    const struct user_type *type = &plan->op->user->acc;
    if (running->has_value)
        call(plan, USER_COMBINE, running->accumulator, running->accumulator, record);
    else /* all but the padding */
        for (const struct user_leaf *leaf = type->leaves; leaf < type->leaves + type->leaf_count; leaf++)
            memcpy((char *)running->accumulator + leaf->offset, (const char *)record + leaf->offset,
                   scand_type_size(leaf->type));
    running->has_value = 1;
}

static void put_record(const struct plan *plan, scand_carry running, void *out)
{
    if (!running.has_value) {
        missed_identity |= !plan->op->user->has_identity;
        call(plan, USER_IDENTITY, running.accumulator, NULL, NULL);
    }
    call(plan, USER_STORE, out, running.accumulator, NULL);
}

static void append_accumulator(const struct plan *plan, scand_carry *running, const void *accumulator)
{
    if (plan->op->user) {
        append_record(plan, running, accumulator);
        return;
    }
    bool is_bool = plan->types.acc == SCAND_BOOL && !(plan->op->rules & OP_POSITIONS);
    uint8_t truth = *(const uint8_t *)accumulator != 0;
    serial_of(plan)->append(running, NULL, 0, is_bool ? &truth : accumulator);
}

static uint64_t index_of(const struct plan *plan, uint64_t i)
{
    uint64_t position = plan->line_length ? i / (plan->width ? plan->width : 1) % plan->line_length : 0;
    return plan->first_index + position * (uint64_t)plan->index_step;
}

static void append_element(const struct plan *plan, scand_carry *running, uint64_t i)
{
    const void *element = rig_element(&plan->in, i);
    if (plan->op->user) {
        scand_carry loaded;
        call(plan, USER_LOAD, loaded.accumulator, element, &(uint64_t){index_of(plan, i)});
        append_record(plan, running, loaded.accumulator);
        return;
    }
    c128 widest = {0}, value;
    uint8_t truth;
    if (plan->skip_nan)
        type_convert(plan->types.in, element, SCAND_C128, &widest);
    if (plan->op->rules & OP_OF_TRUTH) {
        type_convert(plan->types.in, element, SCAND_BOOL, &truth);
        type_convert(SCAND_BOOL, &truth, plan->types.acc, &value);
    } else if (plan->op->rules & OP_SATURATES) {
        op_lift(plan->op, plan->types.in, element, plan->types.acc, &value);
    } else {
        type_convert(plan->types.in, element, plan->types.acc, &value);
    }
    serial_of(plan)->append(running, isnan(widest.re) || isnan(widest.im) ? NULL : &value, index_of(plan, i),
                            NULL);
}

static void put_result(const struct plan *plan, const scand_carry *running, uint64_t first, void *out)
{
    if (plan->op->user) {
        put_record(plan, *running, out);
        return;
    }
    c128 result;
    i64 position;
    serial_of(plan)->lower(running, &result);
    memcpy(&position, &result, sizeof position);
    if (plan->segments.rebases_positions && position >= 0) {
        position -= (i64)index_of(plan, first);
        memcpy(&result, &position, sizeof position);
    }
    type_convert(plan->op->rules & OP_POSITIONS ? SCAND_I64 : plan->types.acc, &result, plan->types.out, out);
}

/* Runs line or segment `j`, which is `count` elements, `step` apart. */
static void run_segment(const struct plan *plan, uint64_t j, uint64_t first, uint64_t count, uint64_t step)
{
    const struct segments *segments = &plan->segments;
    scand_carry running = {0};
    if (plan->has_init)
        append_accumulator(plan, &running, plan->init);
    for (uint32_t i = 0; i < plan->carry_count; i++) {
        const scand_carry *carry = rig_element(&plan->carries, i);
        if (carry->has_value)
            append_accumulator(plan, &running, carry->accumulator);
    }
    for (uint64_t k = 0, i = first; k < count; k++, i += step) {
        scand_carry before = running;
        append_element(plan, &running, i);
        if (plan->out.buffer)
            put_result(plan, plan->exclusive ? &before : &running, first, rig_element(&plan->out, i));
    }
    if (plan->totals.buffer && j < segments->count)
        put_result(plan, &running, first, rig_element(&plan->totals, j));
    if (segments->keys.buffer && j < segments->count)
        memcpy(rig_element(&segments->keys, j), rig_element(&segments->marks, first + count - 1),
               scand_type_size(segments->mark_type));
    if (plan->carry_out.buffer)
        memcpy(rig_element(&plan->carry_out, 0), &running, sizeof running);
}

static uint64_t offset_at(const struct plan *plan, uint64_t j)
{
    uint64_t offset;
    type_convert(plan->segments.mark_type, rig_element(&plan->segments.marks, j), SCAND_U64, &offset);
    return plan->segments.is_mirrored ? plan->count - offset : offset;
}

static bool starts_a_segment(const struct segments *segments, uint64_t i)
{
    uint64_t earlier[2] = {0}, later[2] = {0};
    if (segments->cut == CUT_BY_MARKS) {
        memcpy(earlier, rig_element(&segments->marks, i - 1), scand_type_size(segments->mark_type));
        memcpy(later, rig_element(&segments->marks, i), scand_type_size(segments->mark_type));
    }
    for (size_t k = 0; k < 2; k++)
        if ((earlier[k] & segments->earlier_mask[k]) != (later[k] & segments->later_mask[k]))
            return true;
    return (i + segments->phase) % segments->period == 0;
}

struct outcome rig_run_serially(const struct plan *plan)
{
    const struct segments *segments = &plan->segments;
    uint64_t j = 0, width = plan->width;
    missed_identity = false;
    if (width) {
        for (; j < segments->count; j++)
            run_segment(plan, j, j / width * width * plan->line_length + j % width, plan->line_length, width);
    } else if (segments->cut == CUT_BY_OFFSETS) {
        for (; j < segments->count; j++)
            run_segment(plan, j, offset_at(plan, j), offset_at(plan, j + 1) - offset_at(plan, j), 1);
    } else if (segments->cut == CUT_NONE || (segments->cut == CUT_BY_PERIOD && plan->count == 0)) {
        for (; j < segments->count; j++)
            run_segment(plan, j, 0, plan->count, 1);
    } else {
        for (uint64_t first = 0, end = 1; end <= plan->count; end++)
            if (end == plan->count || starts_a_segment(segments, end)) {
                run_segment(plan, j++, first, end - first, 1);
                first = end;
            }
    }
    return (struct outcome){.segments = segments->cut == CUT_BY_MARKS && !segments->counts_runs ? 0 : j,
                            .missed_identity = missed_identity};
}
