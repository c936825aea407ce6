/* What the CPU engine computes, against a serial loop. */
#include <string.h>

#include "common/util.h"
#include "daemon/engine/cpu/pipeline.h"
#include "tests/support/test.h"
#include "tests/unit/cpu_rig.h"

/* Every sum that has vector loops, and some that reach them through a conversion. */
static const struct job_types sums[] = {
    {SCAND_BOOL, 0, SCAND_I32}, {SCAND_U8, 0, SCAND_I32},  {SCAND_I32, 0, SCAND_I32},
    {SCAND_BOOL, 0, SCAND_I64}, {SCAND_U8, 0, SCAND_U64},  {SCAND_I32, 0, SCAND_I64},
    {SCAND_U64, 0, SCAND_U64},  {SCAND_F32, 0, SCAND_F32}, {SCAND_F64, 0, SCAND_F64},
    {SCAND_U32, 0, SCAND_I64},  {SCAND_F32, 0, SCAND_F64}, {SCAND_I8, SCAND_I32, SCAND_F32},
};

static void draw_start(struct rig *rig)
{
    struct step *step = &rig->step;
    bool has_positions = step->op->rules & OP_POSITIONS;
    step->has_init = !(step->op->rules & OP_NO_INIT) && test_random_below(2);
    rig_draw_accumulator(rig, step->init);
    step->carry_count = test_random_below(2) ? 0 : (uint32_t)test_random_below(4);
    for (uint32_t i = 0; i < step->carry_count; i++) {
        scand_carry *carry = &rig->extras->carries[i];
        carry->has_value = test_random_below(3) << 40;
        if (has_positions)
            test_random_bytes(carry->accumulator, sizeof(ranked));
        else
            rig_draw_accumulator(rig, carry->accumulator);
    }
    if (step->carry_count > 0 && test_random_below(2))
        step->carry_out = step->carries;
}

/* Draws all that rig_init has left open, checks the job and frees it. */
static bool check_at_random(struct rig *rig, struct engine *engine)
{
    struct step *step = &rig->step;
    draw_start(rig);
    step->exclusive = test_random_below(2);
    step->skip_nan = test_random_below(3) == 0;
    step->first_index = test_random() >> 20;
    step->index_step = test_random_below(2) ? 1 : -1;
    rig_place_input(rig, rig_random_placing(true));
    rig_fill(rig);

    bool fits = scand_type_size(step->types.in) == scand_type_size(step->types.out) &&
                step->in.layout.stride != 0 && step->in.offset % type_info(step->types.out)->alignment == 0;
    if (fits && test_random_below(4) == 0)
        step->out = step->in;
    else if (test_random_below(4))
        rig_place_output(rig, rig_random_placing(false));

    bool matches = rig_check(rig, engine);
    rig_free(rig);
    return matches;
}

TEST_ON_EACH_ISA(sums_are_right_at_every_short_length)
{
    struct engine *engine = rig_engine(1, isa);
    struct rig rig;
    bool right = true;
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        for (uint64_t count = 0; count <= 200 && right; count++) {
            REQUIRE(rig_init(&rig, "sum", sums[i], count));
            right = check_at_random(&rig, engine);
        }
    engine->destroy(engine);
}

TEST_ON_EACH_ISA(sums_are_right_around_the_edges_of_tiles)
{
    struct engine *engine = rig_engine(2, isa);
    struct rig rig;
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        for (uint64_t k = 0; k < 4; k++) {
            REQUIRE(rig_init(&rig, "sum", sums[i], 0));
            uint64_t tile = rig_tile_length(&rig);
            rig.step.count = k < 3 ? tile + k - 1 : tile * 2 * TILES_PER_THREAD + test_random_below(3) - 1;
            check_at_random(&rig, engine);
        }
    engine->destroy(engine);
}

TEST_ON_EACH_ISA(every_operator_is_right_on_every_mix_of_types)
{
    struct engine *engine = rig_engine(1, isa);
    struct rig rig;
    bool right = true;
    for (uint32_t op = 0; op_numbered(op); op++)
        for (uint32_t in = 1; in < TYPE_LIMIT; in++)
            for (uint32_t acc = 1; acc < TYPE_LIMIT && right; acc++) {
                struct job_types types = {in, acc, 1 + (uint32_t)test_random_below(TYPE_LIMIT - 1)};
                if (!rig_init(&rig, op_numbered(op)->name, types, test_random_below(100)))
                    continue;
                if (rig_can_be_exact(&rig))
                    right = check_at_random(&rig, engine);
                else
                    rig_free(&rig);
            }
    engine->destroy(engine);
}

TEST(every_operator_is_right_across_tiles_and_threads)
{
    enum { ENGINES = 2 };
    struct engine *engines[ENGINES] = {rig_engine(1, NULL), rig_engine(3, NULL)};
    struct rig rig;
    for (uint32_t op = 0; op_numbered(op); op++)
        for (size_t done = 0; done < ENGINES && op_numbered(op)->fold != FOLD_logsumexp;) {
            struct job_types types = {.in = 1 + (uint32_t)test_random_below(TYPE_LIMIT - 1)};
            if (!rig_init(&rig, op_numbered(op)->name, types, 0))
                continue;
            rig.step.count =
                rig_tile_length(&rig) * (done ? 2 * TILES_PER_THREAD : 2) + test_random_below(99);
            if (rig_can_be_exact(&rig) && scand_type_size(types.in) >= 4)
                check_at_random(&rig, engines[done++]);
            else
                rig_free(&rig);
        }
    for (size_t i = 0; i < ENGINES; i++)
        engines[i]->destroy(engines[i]);
}

/* A job over `tiles` tiles and a bit, packed, whose elements the caller sets. */
static void init_long_scan(struct rig *rig, const char *op, struct job_types types, uint64_t tiles)
{
    REQUIRE(rig_init(rig, op, types, 0));
    rig->step.count = tiles * rig_tile_length(rig) + 70;
    rig_place_input(rig, PACKED);
    rig_place_output(rig, PACKED);
}

/* Of two NaNs max keeps the first, which makes it an operator that does not commute. */
TEST(the_earlier_operand_is_always_on_the_left)
{
    struct engine *engine = rig_engine(3, NULL);
    struct rig rig;
    init_long_scan(&rig, "max", (struct job_types){.in = SCAND_F64}, 3ULL * TILES_PER_THREAD);
    for (uint64_t i = 0; i < rig.step.count; i++)
        *(f64 *)rig_element(&rig.step.in, i) = i < 5 ? 1 : f64_from_bits(0x7ff8000000000000 + i);
    rig_check(&rig, engine);

    for (uint64_t i = 0; i < 3; i++)
        rig.extras->carries[i] = (scand_carry){.has_value = i, .accumulator = {0xfff8000000000000 + i}};
    rig.step.carry_count = 3;
    rig_check(&rig, engine);
    rig_free(&rig);
    engine->destroy(engine);
}

TEST_ON_EACH_ISA(no_identity_is_folded_in)
{
    static const struct {
        const char *op;
        uint32_t type;
        c128 element;
    } cases[] = {{"sum", SCAND_F32, {-0.0, 0}},
                 {"sum", SCAND_F64, {-0.0, 0}},
                 {"sum", SCAND_C64, {-0.0, -0.0}},
                 {"prod", SCAND_C128, {INFINITY, 0}}};
    struct engine *engine = rig_engine(2, isa);
    struct rig rig;
    for (size_t k = 0; k < 2 * COUNT_OF(cases); k++) {
        init_long_scan(&rig, cases[k / 2].op, (struct job_types){.in = cases[k / 2].type}, 2);
        rig.step.exclusive = k % 2;
        if (rig.step.op->fold == FOLD_prod)
            rig.step.count = 1; /* a second factor makes a NaN by itself */
        for (uint64_t i = 0; i < rig.step.count; i++)
            type_convert(SCAND_C128, &cases[k / 2].element, cases[k / 2].type, rig_element(&rig.step.in, i));
        rig_check(&rig, engine);
        rig_free(&rig);
    }
    engine->destroy(engine);
}

TEST(a_mean_counts_what_it_does_not_skip_and_is_nan_of_nothing)
{
    struct engine *engine = rig_engine(2, NULL);
    struct rig rig;
    init_long_scan(&rig, "mean", (struct job_types){.in = SCAND_F32}, 2ULL * TILES_PER_THREAD);
    rig.step.skip_nan = true;
    for (uint64_t i = 0; i < rig.step.count; i++)
        *(f32 *)rig_element(&rig.step.in, i) = i % 2 ? (f32)i : NAN;
    rig_run(&rig, engine);
    const f32 *means = rig_element(&rig.step.out, 0);
    bool is_right = CHECK(isnan(means[0]), "the mean of nothing is %g", (double)means[0]);
    for (uint64_t i = 1, odd = 1; i < rig.step.count && is_right; odd += ++i % 2) /* n odd numbers make n^2 */
        is_right = CHECK(means[i] == (f32)odd, "mean %d is %g", (int)i, (double)means[i]);
    rig_free(&rig);
    engine->destroy(engine);
}

TEST(logsumexp_of_logarithms_is_the_logarithm_of_the_sum)
{
    struct engine *engine = rig_engine(2, NULL);
    struct rig rig;
    init_long_scan(&rig, "logsumexp", (struct job_types){.in = SCAND_F64}, 2ULL * TILES_PER_THREAD);
    f64 *in = rig_element(&rig.step.in, 0), *out = rig_element(&rig.step.out, 0), sum = 0;
    for (uint64_t i = 0; i < rig.step.count; i++)
        in[i] = log((f64)(i % 7 + 1));
    rig_run(&rig, engine);
    for (uint64_t i = 0; i < rig.step.count; i++) {
        sum += (f64)(i % 7 + 1);
        if (!CHECK(fabs(out[i] - log(sum)) < 1e-9, "result %d is %.17g, not %.17g", (int)i, out[i], log(sum)))
            break;
    }
    rig_free(&rig);
    engine->destroy(engine);
}

TEST(a_complex_product_turns_by_the_sum_of_its_angles)
{
    static const c128 turns[] = {{1, 0}, {0, 1}, {-1, 0}, {0, -1}};
    struct engine *engine = rig_engine(2, NULL);
    struct rig rig;
    init_long_scan(&rig, "prod", (struct job_types){.in = SCAND_C128}, 2ULL * TILES_PER_THREAD);
    c128 *in = rig_element(&rig.step.in, 0), *out = rig_element(&rig.step.out, 0);
    for (uint64_t i = 0; i < rig.step.count; i++)
        in[i] = turns[i % 11 % 4];
    rig_run(&rig, engine);
    for (uint64_t i = 0, angle = 0; i < rig.step.count; i++) {
        angle = (angle + i % 11) % 4;
        if (!CHECK(out[i].re == turns[angle].re && out[i].im == turns[angle].im, "result %d is wrong",
                   (int)i))
            break;
    }
    rig_free(&rig);
    engine->destroy(engine);
}

/* ---- The same bits ---- */

static const struct {
    const char *op;
    struct job_types types;
} rounding[] = {
    {"sum", {SCAND_F32, 0, 0}},  {"sum", {SCAND_F64, 0, 0}},  {"sum", {SCAND_F32, SCAND_F32, 0}},
    {"prod", {SCAND_F64, 0, 0}}, {"sum", {SCAND_C128, 0, 0}}, {"sum", {SCAND_F32, 0, SCAND_F64}},
};

TEST_ON_EACH_ISA(bits_do_not_depend_on_threads_alignment_or_stride)
{
    enum { ENGINES = 4 };
    struct engine *engines[ENGINES] = {rig_engine(1, isa), rig_engine(2, isa), rig_engine(3, isa),
                                       rig_engine(7, isa)};
    for (size_t k = 0; k < COUNT_OF(rounding); k++) {
        struct rig rigs[ENGINES];
        bool is_scan = k + 1 < COUNT_OF(rounding), exclusive = test_random_below(2);
        for (size_t e = 0; e < ENGINES; e++) {
            struct rig *rig = &rigs[e];
            REQUIRE(rig_init(rig, rounding[k].op, rounding[k].types, 0));
            rig->step.count = rig_tile_length(rig) * 7 * TILES_PER_THREAD + 77;
            rig->step.exclusive = exclusive;
            rig_place_input(rig, e ? rig_random_placing(false) : PACKED);
            if (is_scan)
                rig_place_output(rig, e ? rig_random_placing(false) : PACKED);
            rig_fill_roughly(rig, k == 0 ? 2 * rig_tile_length(rig) - 9 : 0);
            rig_run(rig, engines[e]);
            CHECK(rig_has_the_same_bits(rigs, rig), "case %zu differs on %s", k, engines[e]->description);
        }
        for (size_t e = 0; e < ENGINES; e++)
            rig_free(&rigs[e]);
    }
    for (size_t e = 0; e < ENGINES; e++)
        engines[e]->destroy(engines[e]);
}

TEST_ON_EACH_ISA(a_total_is_the_last_inclusive_result_bit_for_bit)
{
    struct engine *engine = rig_engine(2, isa);
    struct rig rig;
    for (size_t k = 0; k < 4 * COUNT_OF(rounding); k++) {
        init_long_scan(&rig, rounding[k / 4].op, rounding[k / 4].types, 2);
        rig.step.count -= k % 2 ? 70 : 0;
        rig_fill_roughly(&rig, k & 2 ? 100 : 0);
        uint8_t last[TYPE_MAX_SIZE];
        size_t size = scand_type_size(rig.step.types.out);
        rig_run(&rig, engine);
        memcpy(last, rig_element(&rig.step.out, rig.step.count - 1), size);
        CHECK(memcmp(rig.extras->total, last, size) == 0, "case %zu differs when inclusive", k);

        memset(rig.extras->total, 0, size);
        rig.step.exclusive = true;
        rig_run(&rig, engine);
        CHECK(memcmp(rig.extras->total, last, size) == 0, "case %zu differs when exclusive", k);
        rig_free(&rig);
    }
    engine->destroy(engine);
}

/* ---- Large jobs ---- */

TEST_ON_EACH_ISA(outputs_that_bypass_the_cache_are_right)
{
    static const uint32_t types[] = {SCAND_I32, SCAND_F32, SCAND_F64};
    struct engine *engine = rig_engine(2, isa);
    for (size_t k = 0; k < 2 * COUNT_OF(types); k++) {
        /* The same job in place, which bypasses nothing, says what is right. */
        struct rig rig;
        size_t size = scand_type_size(types[k / 2]);
        REQUIRE(rig_init(&rig, "sum", (struct job_types){.in = types[k / 2]},
                         LEAST_BYTES_TO_BYPASS_CACHE / size + 5));
        rig.step.exclusive = test_random_below(2);
        rig_place_input(&rig, PACKED);
        rig_place_output(&rig, (struct placing){.shift = k % 2, .step = 1});
        uint8_t *in = rig_element(&rig.step.in, 0), *out = rig_element(&rig.step.out, 0);
        for (uint64_t i = 0; i < rig.step.count; i += 61)
            rig_draw(&rig, types[k / 2], in + i * size);
        struct operand apart = rig.step.out;
        for (int is_cut = 0; is_cut < 2; is_cut++) {
            rig.step.out = apart;
            rig_run(&rig, engine);
            rig.step.out = rig.step.in;
            rig_run(&rig, engine);
            CHECK(memcmp(in - 64, out - 64, rig.step.count * size + 128) == 0, "case %zu differs, pass %d", k,
                  is_cut);
            rig.step.segments = (struct segments){CUT_BY_PERIOD, 3, .count = divide_up(rig.step.count, 3)};
            rig.step.totals = rig.step.carry_out = (struct operand){0};
        }
        rig_free(&rig);
    }
    engine->destroy(engine);
}
