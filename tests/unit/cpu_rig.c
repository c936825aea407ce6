#include "tests/unit/cpu_rig.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "daemon/cpu/cpu.h"
#include "daemon/cpu/tile.h"
#include "tests/support/test.h"

enum { PAGE = 4096, POISON = 0xa5 };

/* ---- Engines and jobs ---- */

int rig_create_engine(unsigned threads, const char *isa, struct engine **out, scand_error *err)
{
    char *before = getenv("SCAND_CPU_ISA");
    before = strdup(before ? before : "");
    setenv("SCAND_CPU_ISA", isa ? isa : before, 1);
    int status = cpu_engine_create(threads, out, err);
    setenv("SCAND_CPU_ISA", before, 1);
    free(before);
    return status;
}

struct engine *rig_engine(unsigned threads, const char *isa)
{
    struct engine *engine;
    scand_error err;
    REQUIRE_OK(rig_create_engine(threads, isa, &engine, &err), err);
    const char *name = isa && strcmp(isa, "avx512") == 0 ? "AVX-512" : isa;
    if (name && !strcasestr(engine->description, name)) {
        engine->destroy(engine);
        test_skip("the processor lacks this instruction set");
    }
    return engine;
}

static void poisoned_buffer(struct buffer *buffer, uint64_t size)
{
    void *data;
    free(buffer->data);
    REQUIRE(posix_memalign(&data, PAGE, size) == 0);
    *buffer = (struct buffer){.size = size, .data = memset(data, POISON, size)};
}

bool rig_init(struct rig *rig, const char *op, struct job_types types, uint64_t count)
{
    *rig = (struct rig){.plan = {.op = scand_op_named(op), .types = types, .count = count, .index_step = 1}};
    if (job_types_resolve(rig->plan.op, &rig->plan.types, NULL) < 0)
        return false;
    poisoned_buffer(&rig->small, sizeof(struct extras));
    rig->extras = (struct extras *)rig->small.data;
    rig->plan.totals = (struct operand){&rig->small, offsetof(struct extras, total), {.stride = 0}};
    rig->plan.carry_out = (struct operand){&rig->small, offsetof(struct extras, carry_out), {.stride = 0}};
    rig->plan.carries =
        (struct operand){&rig->small, offsetof(struct extras, carries), {.stride = sizeof(scand_carry)}};
    return true;
}

void rig_free(struct rig *rig)
{
    free(rig->in.data);
    free(rig->out.data);
    free(rig->small.data);
}

static struct operand place(struct buffer *buffer, uint32_t type, uint64_t count, struct placing placing)
{
    const struct type_info *info = type_info(type);
    uint64_t lowest = PAGE + placing.shift * info->alignment;
    int64_t stride = placing.step * info->size + (placing.has_gaps && placing.step > 0 ? info->alignment : 0);
    uint64_t extent = (count ? count - 1 : 0) * (uint64_t)llabs(stride);
    poisoned_buffer(buffer, lowest + extent + info->size + PAGE);
    return (struct operand){buffer, placing.step < 0 ? lowest + extent : lowest, {.stride = stride}};
}

void rig_place_input(struct rig *rig, struct placing placing)
{
    rig->plan.in = place(&rig->in, rig->plan.types.in, rig->plan.count, placing);
}

void rig_place_output(struct rig *rig, struct placing placing)
{
    rig->plan.out = place(&rig->out, rig->plan.types.out, rig->plan.count, placing);
}

void *rig_element(const struct operand *operand, uint64_t i)
{
    return operand->buffer->data + operand->offset + (int64_t)i * operand->layout.stride;
}

size_t rig_tile_length(const struct rig *rig)
{
    struct pipeline pipeline;
    pipeline_init(&pipeline, &rig->plan, NULL);
    return pipeline.tile_length;
}

void rig_run(struct rig *rig, struct engine *engine)
{
    struct outcome outcome;
    scand_error err;
    rig->plan.line_length = rig->plan.count;
    rig->plan.segments.count = 1;
    REQUIRE(engine->is_ready(engine, &rig->plan));
    REQUIRE_OK(engine->run(engine, &rig->plan, &outcome, &err), err);
    REQUIRE(outcome.segments == 1);
}

/* ---- Data ---- */

static bool is_inexact(uint32_t type)
{
    return type_info(type)->class >= TYPE_FLOAT;
}

/* Sums stay whole numbers that the accumulator holds, and products stay 1 or -1. */
static double draw_tame(const struct plan *plan)
{
    bool negative = test_random_below(2) && type_info(plan->types.in)->class != TYPE_UNSIGNED;
    if (plan->op->fold == FOLD_prod)
        return negative ? -1 : 1;
    uint64_t room = type_info(plan->types.acc)->size == 2 ? 64 : 1 << 20;
    return test_random_below(plan->count + 1) >= room ? 0 : negative ? -1 : (double)test_random_below(3);
}

void rig_draw(const struct rig *rig, uint32_t type, void *element)
{
    const struct plan *plan = &rig->plan;
    bool rounds = is_inexact(plan->types.acc) && (plan->op->fold == FOLD_sum || plan->op->fold == FOLD_prod);
    double value;
    if (is_inexact(type) && plan->skip_nan && test_random_below(8) == 0) {
        value = NAN;
    } else if (rounds) {
        value = draw_tame(plan);
    } else if (is_inexact(type)) {
        value = test_random_below(4) ? (double)test_random_below(1 << 16) / 8 - 4096 : 0;
    } else {
        uint64_t bits = test_random_below(4) ? test_random() : 0;
        bits |= plan->op->fold == FOLD_prod; /* or the product is soon 0 */
        memcpy(element, &bits, type_info(type)->size);
        return;
    }
    type_convert(SCAND_F64, &value, type, element);
}

void rig_fill(struct rig *rig)
{
    for (uint64_t i = 0; i < rig->plan.count; i++)
        rig_draw(rig, rig->plan.types.in, rig_element(&rig->plan.in, i));
}

/* ---- The serial loop ---- */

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

static void append_accumulator(const struct plan *plan, scand_carry *running, const void *accumulator)
{
    bool is_bool = plan->types.acc == SCAND_BOOL && !(plan->op->rules & OP_POSITIONS);
    uint8_t truth = *(const uint8_t *)accumulator != 0;
    serial_of(plan)->append(running, NULL, 0, is_bool ? &truth : accumulator);
}

static void append_element(const struct plan *plan, scand_carry *running, uint64_t i)
{
    const void *element = rig_element(&plan->in, i);
    c128 widest = {0}, value;
    uint8_t truth;
    if (plan->skip_nan)
        type_convert(plan->types.in, element, SCAND_C128, &widest);
    if (plan->op->rules & OP_OF_TRUTH) {
        type_convert(plan->types.in, element, SCAND_BOOL, &truth);
        type_convert(SCAND_BOOL, &truth, plan->types.acc, &value);
    } else {
        type_convert(plan->types.in, element, plan->types.acc, &value);
    }
    serial_of(plan)->append(running, isnan(widest.re) || isnan(widest.im) ? NULL : &value,
                            plan->first_index + i * (uint64_t)plan->index_step, NULL);
}

static void put_result(const struct plan *plan, const scand_carry *running, void *out)
{
    c128 result;
    serial_of(plan)->lower(running, &result);
    type_convert(plan->op->rules & OP_POSITIONS ? SCAND_I64 : plan->types.acc, &result, plan->types.out, out);
}

static void run_serially(const struct plan *plan)
{
    scand_carry running = {0};
    if (plan->has_init)
        append_accumulator(plan, &running, plan->init);
    for (uint32_t i = 0; i < plan->carry_count; i++) {
        const scand_carry *carry = rig_element(&plan->carries, i);
        if (carry->has_value)
            append_accumulator(plan, &running, carry->accumulator);
    }
    for (uint64_t i = 0; i < plan->count; i++) {
        scand_carry before = running;
        append_element(plan, &running, i);
        if (plan->out.buffer)
            put_result(plan, plan->exclusive ? &before : &running, rig_element(&plan->out, i));
    }
    put_result(plan, &running, rig_element(&plan->totals, 0));
    memcpy(rig_element(&plan->carry_out, 0), &running, sizeof running);
}

/* ---- Comparing ---- */

static uint8_t *snapshot(const struct buffer *buffer)
{
    uint8_t *copy = calloc(buffer->size + 1, 1);
    REQUIRE(copy);
    return buffer->data ? memcpy(copy, buffer->data, buffer->size) : copy;
}

static bool check_buffer(const struct plan *plan, const char *name, const struct buffer *buffer,
                         const uint8_t *expected)
{
    if (!buffer->data || memcmp(buffer->data, expected, buffer->size) == 0)
        return true;
    uint64_t at = 0;
    while (at + 1 < buffer->size && buffer->data[at] == expected[at])
        at++;
    return CHECK(false,
                 "%s of %" PRIu64 " %s in %s to %s (exclusive %d, skip-nan %d, strides %" PRId64
                 " and %" PRId64 "): byte %" PRIu64 " of the %s buffer is %#x, not %#x",
                 plan->op->name, plan->count, scand_type_name(plan->types.in),
                 scand_type_name(plan->types.acc), scand_type_name(plan->types.out), plan->exclusive,
                 plan->skip_nan, (int64_t)plan->in.layout.stride, (int64_t)plan->out.layout.stride, at, name,
                 buffer->data[at], expected[at]);
}

bool rig_check(struct rig *rig, struct engine *engine)
{
    struct buffer *buffers[] = {&rig->in, &rig->out, &rig->small};
    const char *names[] = {"input's", "output's", "small"};
    uint8_t *others[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++)
        others[i] = snapshot(buffers[i]);

    run_serially(&rig->plan);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        uint8_t *expected = snapshot(buffers[i]);
        if (buffers[i]->data)
            memcpy(buffers[i]->data, others[i], buffers[i]->size);
        free(others[i]);
        others[i] = expected;
    }

    rig_run(rig, engine);
    bool matches = true;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        matches = matches && check_buffer(&rig->plan, names[i], buffers[i], others[i]);
        free(others[i]);
    }
    return matches;
}
