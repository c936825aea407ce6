#include "tests/unit/cpu_rig.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "daemon/engine/cpu/cpu.h"
#include "daemon/engine/cpu/pipeline.h"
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

void rig_poison(struct buffer *buffer, uint64_t size)
{
    void *data;
    REQUIRE(posix_memalign(&data, PAGE, size) == 0);
    *buffer = (struct buffer){.size = size, .data = memset(data, POISON, size)};
}

static void add_extras(struct rig *rig)
{
    rig->step.segments.count = 1;
    rig_poison(&rig->small, sizeof(struct extras));
    rig->extras = (struct extras *)rig->small.data;
    rig->step.totals = (struct operand){&rig->small, offsetof(struct extras, total), .layout = {.stride = 0}};
    rig->step.carry_out =
        (struct operand){&rig->small, offsetof(struct extras, carry_out), .layout = {.stride = 0}};
    rig->step.carries = (struct operand){&rig->small, offsetof(struct extras, carries),
                                         .layout = {.stride = sizeof(scand_carry)}};
}

bool rig_init(struct rig *rig, const char *op, struct job_types types, uint64_t count)
{
    *rig = (struct rig){.step = {.op = scand_op_named(op), .types = types, .count = count, .index_step = 1}};
    if (job_types_resolve(rig->step.op, &rig->step.types, NULL) < 0)
        return false;
    add_extras(rig);
    return true;
}

void rig_init_user(struct rig *rig, enum rig_operator which, uint64_t count)
{
    *rig = (struct rig){.step = {.op = rig_user_op(which), .count = count, .index_step = 1}};
    add_extras(rig);
}

void rig_free(struct rig *rig)
{
    free(rig->in.data);
    free(rig->out.data);
    free(rig->small.data);
    free(rig->marks.data);
    free(rig->totals.data);
    free(rig->keys.data);
    free(rig->starts.data);
    free(rig->index.data);
}

static struct operand place(struct buffer *buffer, const struct type_info *info, uint64_t count,
                            struct placing placing)
{
    int64_t stride = placing.step * info->size + (placing.has_gaps && placing.step > 0 ? info->alignment : 0);
    struct operand operand = {buffer, PAGE + placing.shift * info->alignment, .layout = {.stride = stride}};
    uint64_t extent = info->size;
    for (uint32_t k = 0;; k++) {
        bool wraps = k < COUNT_OF(placing.wraps) && placing.wraps[k];
        uint64_t steps = wraps ? placing.wraps[k] : max_u64(count, 1);
        extent += (steps - 1) * (uint64_t)llabs(stride);
        operand.offset += stride < 0 ? (steps - 1) * (uint64_t)-stride : 0;
        if (!wraps)
            break;
        stride =
            (int64_t)(extent + (placing.padding << k) * info->alignment) * (placing.flips >> k & 1 ? -1 : 1);
        operand.layout.wraps[operand.layout.wrap_count++] = (struct wrap){steps, stride};
        count = divide_up(count, steps);
    }
    free(buffer->data);
    rig_poison(buffer, PAGE + placing.shift * info->alignment + extent + PAGE);
    return operand;
}

struct operand rig_place(struct buffer *buffer, uint32_t type, uint64_t count, struct placing placing)
{
    return place(buffer, type_info(type), count, placing);
}

static struct operand place_role(const struct step *step, enum user_role role, struct buffer *buffer,
                                 uint64_t count, struct placing placing)
{
    if (!step->op->user)
        return rig_place(buffer, role == USER_IN ? step->types.in : step->types.out, count, placing);
    const struct user_type *type = user_op_type(step->op->user, role);
    return place(buffer, &(struct type_info){.size = type->size, .alignment = type->alignment}, count,
                 placing);
}

struct operand rig_place_results(const struct rig *rig, struct buffer *buffer, uint64_t count,
                                 struct placing placing)
{
    return place_role(&rig->step, USER_OUT, buffer, count, placing);
}

struct placing rig_random_placing(bool is_input)
{
    static const int64_t steps[] = {1, 1, 1, -1, 2, -3, 0};
    struct placing placing = {.shift = test_random_below(17), .has_gaps = test_random_below(6) == 0};
    placing.step = steps[test_random_below(COUNT_OF(steps) - !is_input)];
    placing.padding = test_random_below(2) ? 0 : test_random_below(4);
    placing.flips = test_random_below(2) ? 0 : (unsigned)test_random();
    for (uint64_t k = test_random_below(3) ? 0 : 1 + test_random_below(COUNT_OF(placing.wraps)); k > 0; k--)
        placing.wraps[k - 1] = 1 + test_random_below(k == 1 ? 40 : 4);
    return placing;
}

void rig_place_input(struct rig *rig, struct placing placing)
{
    rig->step.in = place_role(&rig->step, USER_IN, &rig->in, rig->step.count, placing);
}

void rig_place_output(struct rig *rig, struct placing placing)
{
    rig->step.out = rig_place_results(rig, &rig->out, rig->step.count, placing);
}

void *rig_element(const struct operand *operand, uint64_t i)
{
    return operand->buffer->data + operand_offset(operand, i);
}

size_t rig_tile_length(const struct rig *rig)
{
    struct pipeline pipeline;
    pipeline_init(&pipeline, &rig->step, (struct isa_loops){0});
    return pipeline.tile_length;
}

static void settle_line_length(struct step *step)
{
    if (step->line_length == 0 || (step->segments.cut == CUT_NONE && !step->width))
        step->line_length = step->count;
}

struct outcome rig_run(struct rig *rig, struct engine *engine)
{
    struct outcome outcome;
    scand_error err;
    settle_line_length(&rig->step);
    REQUIRE(engine->examine(engine, &(struct run){.step = &rig->step}) == RUN_READY);
    REQUIRE_OK(run_whole(engine, &rig->step, &outcome, &err), err);
    return outcome;
}

/* ---- Data ---- */

static bool is_inexact(uint32_t type)
{
    return type_info(type)->class >= TYPE_FLOAT;
}

/* Sums stay whole numbers that the accumulator holds, and products stay 1 or -1. */
static double draw_tame(const struct step *step)
{
    bool negative = test_random_below(2) && type_info(step->types.in)->class != TYPE_UNSIGNED;
    if (step->op->fold == FOLD_prod)
        return negative ? -1 : 1;
    uint64_t room = type_info(step->types.acc)->size == 2 ? 64 : 1 << 20;
    return test_random_below(step->count + 1) >= room ? 0 : negative ? -1 : (double)test_random_below(3);
}

void rig_draw(const struct rig *rig, uint32_t type, void *element)
{
    const struct step *step = &rig->step;
    enum fold fold = step->op->fold;
    bool rounds = is_inexact(step->types.acc) && (fold == FOLD_sum || fold == FOLD_prod || fold == FOLD_mean);
    double value;
    if (is_inexact(type) && step->skip_nan && test_random_below(8) == 0) {
        value = NAN;
    } else if (rounds) {
        value = draw_tame(step);
    } else if (is_inexact(type)) {
        value = test_random_below(4) ? (double)test_random_below(1 << 16) / 8 - 4096 : 0;
    } else {
        uint64_t bits = test_random_below(4) ? test_random() : 0;
        bits |= step->op->fold == FOLD_prod; /* or the product is soon 0 */
        memcpy(element, &bits, type_info(type)->size);
        return;
    }
    type_convert(SCAND_F64, &value, type, element);
}

void rig_draw_accumulator(const struct rig *rig, void *accumulator)
{
    c128 value;
    rig_draw(rig, rig->step.types.acc, &value);
    if (rig->step.op->fold == FOLD_mean) /* a sum and a count */
        memcpy(accumulator, (f64[]){5, 3, 2}, sizeof(counted_c128));
    else
        op_lift(rig->step.op, rig->step.types.acc, &value, rig->step.types.acc, accumulator);
}

void rig_fill(struct rig *rig)
{
    for (uint64_t i = 0; i < rig->step.count; i++)
        if (rig->step.op->user)
            test_random_bytes(rig_element(&rig->step.in, i), step_in_size(&rig->step));
        else
            rig_draw(rig, rig->step.types.in, rig_element(&rig->step.in, i));
}

/* A complex product's zeros take their signs from the grouping. */
bool rig_can_be_exact(const struct rig *rig)
{
    const struct step *step = &rig->step;
    return step->op->fold != FOLD_logsumexp &&
           !(step->op->fold == FOLD_prod && type_info(step->types.acc)->class == TYPE_COMPLEX);
}

void rig_fill_roughly(struct rig *rig, uint64_t nans)
{
    for (uint64_t i = 0; i < rig->step.count; i++) {
        uint64_t hash = (i + 1) * 0x9e3779b97f4a7c15;
        f64 x = ldexp((f64)(i64)hash, -83 + (int)(hash >> 20 & 7));
        c128 value = {rig->step.op->fold == FOLD_prod ? 1 + x : x, x / 3};
        if (rig->step.count - i <= nans)
            value.re = f64_from_bits(hash | 0x7ff8000000000000);
        type_convert(SCAND_C128, &value, rig->step.types.in, rig_element(&rig->step.in, i));
    }
}

void rig_init_at_random(struct rig *rig)
{
    static const struct job_types sums[] = {
        {SCAND_BOOL, 0, SCAND_I32}, {SCAND_U8, 0, SCAND_I32},  {SCAND_I32, 0, SCAND_I32},
        {SCAND_BOOL, 0, SCAND_I64}, {SCAND_U8, 0, SCAND_U64},  {SCAND_I32, 0, SCAND_I64},
        {SCAND_U64, 0, SCAND_U64},  {SCAND_F32, 0, SCAND_F32}, {SCAND_F64, 0, SCAND_F64},
    };
    uint64_t kind = test_random_below(3);
    if (kind == 0)
        rig_init_user(rig, test_random_below(RIG_EXACT_OPERATORS), 0);
    bool is_ready =
        kind == 0 || (kind == 1 && rig_init(rig, "sum", sums[test_random_below(COUNT_OF(sums))], 0));
    while (!is_ready) {
        const scand_op *op = op_numbered((uint32_t)test_random_below(16));
        struct job_types types = {1 + (uint32_t)test_random_below(TYPE_LIMIT - 1),
                                  (uint32_t)test_random_below(TYPE_LIMIT),
                                  (uint32_t)test_random_below(TYPE_LIMIT)};
        if (op && scand_op_named(op->name) == op && rig_init(rig, op->name, types, 0) &&
            !(is_ready = rig_can_be_exact(rig)))
            rig_free(rig);
    }
    rig->step.totals = rig->step.carry_out = (struct operand){0};
}

void rig_draw_the_rest(struct rig *rig, struct placing out, struct placing totals)
{
    struct step *step = &rig->step;
    step->has_init = !(step->op->rules & OP_NO_INIT) && test_random_below(2);
    if (step->op->user)
        test_random_bytes(step->init, sizeof step->init);
    else
        rig_draw_accumulator(rig, step->init);
    step->exclusive = test_random_below(2);
    step->skip_nan = !step->op->user && test_random_below(4) == 0;
    step->first_index = test_random_below(1000) + step->count;
    step->index_step = test_random_below(3) ? 1 : -1;
    rig_fill(rig);

    bool fits = step->types.in == step->types.out && step_in_size(step) == step_out_size(step) &&
                step->in.layout.stride != 0;
    if (fits && test_random_below(4) == 0)
        step->out = step->in;
    else if (test_random_below(3))
        rig_place_output(rig, out);
    if (!step->out.buffer || test_random_below(3))
        step->totals = rig_place_results(rig, &rig->totals, step_element_count(step, OPERAND_TOTALS), totals);
}

void rig_maybe_give_starts(struct rig *rig, int64_t direction)
{
    struct step *step = &rig->step;
    if (step->op->rules & OP_NO_INIT || test_random_below(3))
        return;
    uint64_t count = step_element_count(step, OPERAND_STARTS);
    struct placing placing = {.step = direction};
    step->has_init = false;
    step->start_type = step->types.acc;
    step->starts = step->op->user ? place_role(step, USER_ACC, &rig->starts, count, placing)
                                  : rig_place(&rig->starts, step->start_type, count, placing);
    for (uint64_t j = 0; j < count; j++) {
        uint8_t *start = rig_element(&step->starts, j);
        if (step->op->user)
            test_random_bytes(start, step->op->user->acc.size);
        else
            rig_draw(rig, step->start_type, start);
        if (step->start_type == SCAND_BOOL)
            *start = *start != 0;
    }
}

void rig_maybe_change_input(struct rig *rig, struct placing placing)
{
    struct step *step = &rig->step;
    bool is_exact_in_ones = !step->op->user && (step->count < 64 || !is_inexact(step->types.acc));
    if (step->out.buffer == &rig->in || step->count == 0 || test_random_below(4))
        return;
    if (is_exact_in_ones && !step->width && test_random_below(2)) {
        step->in = (struct operand){0};
        return;
    }
    rig_place_input(rig, PACKED);
    rig_fill(rig);
    rig->field = (struct field){.array = {&rig->in, step->in.offset, .layout.stride = 0},
                                rig_place(&rig->index, SCAND_U32, step->count, placing),
                                .size = step_in_size(step),
                                SCAND_U32,
                                step->count,
                                step_in_size(step)};
    for (uint64_t i = 0; i < step->count; i++)
        *(u32 *)rig_element(&rig->field.index, i) = (u32)test_random_below(step->count);
    step->in = (struct operand){&rig->in, .field_count = 1, .fields = &rig->field};
    step->index_is_position = true;
    step->segments.rebases_positions = false;
}

/* ---- Comparing ---- */

static bool are_the_same(const struct operand *a, const struct operand *b, size_t size, uint64_t count)
{
    for (uint64_t i = 0; a->buffer && i < count; i++)
        if (memcmp(rig_element(a, i), rig_element(b, i), size) != 0)
            return false;
    return true;
}

bool rig_has_the_same_bits(const struct rig *a, const struct rig *b)
{
    const struct step *step = &a->step;
    return are_the_same(&step->out, &b->step.out, step_out_size(step), step->count) &&
           are_the_same(&step->totals, &b->step.totals, step_out_size(step), step->segments.count) &&
           memcmp(a->small.data, b->small.data, a->small.size) == 0;
}

static uint8_t *snapshot(const struct buffer *buffer)
{
    uint8_t *copy = calloc(buffer->size + 1, 1);
    REQUIRE(copy);
    return buffer->data ? memcpy(copy, buffer->data, buffer->size) : copy;
}

static const char *name_of(uint32_t type)
{
    return type ? scand_type_name(type) : "records";
}

static bool check_buffer(const struct step *step, const char *name, const struct buffer *buffer,
                         const uint8_t *expected)
{
    if (!buffer->data || memcmp(buffer->data, expected, buffer->size) == 0)
        return true;
    uint64_t at = 0;
    while (at + 1 < buffer->size && buffer->data[at] == expected[at])
        at++;
    return CHECK(false,
                 "%s of %" PRIu64
                 " %s in %s to %s (cut %d, width %d, exclusive %d, skip-nan %d, strides %" PRId64
                 " and %" PRId64 "): byte %" PRIu64 " of the %s buffer is %#x, not %#x",
                 step->op->name, step->count, name_of(step->types.in), name_of(step->types.acc),
                 name_of(step->types.out), step->segments.cut, (int)step->width, step->exclusive,
                 step->skip_nan, (int64_t)step->in.layout.stride, (int64_t)step->out.layout.stride, at, name,
                 buffer->data[at], expected[at]);
}

bool rig_check(struct rig *rig, struct engine *engine)
{
    struct buffer *buffers[] = {&rig->in, &rig->out, &rig->small, &rig->marks, &rig->totals, &rig->keys};
    const char *names[] = {"input's", "output's", "small", "marks'", "totals'", "keys'"};
    uint8_t *others[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++)
        others[i] = snapshot(buffers[i]);

    settle_line_length(&rig->step);
    struct outcome right = rig_run_serially(&rig->step);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        uint8_t *expected = snapshot(buffers[i]);
        if (buffers[i]->data)
            memcpy(buffers[i]->data, others[i], buffers[i]->size);
        free(others[i]);
        others[i] = expected;
    }

    struct outcome got = rig_run(rig, engine);
    bool matches =
        CHECK(got.segments == right.segments, "%" PRIu64 " segments, not %" PRIu64, got.segments,
              right.segments) &&
        CHECK(got.missed_identity == right.missed_identity, "missed_identity is %d", got.missed_identity);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        matches = matches && check_buffer(&rig->step, names[i], buffers[i], others[i]);
        free(others[i]);
    }
    return matches;
}
