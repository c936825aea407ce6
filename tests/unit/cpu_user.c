/* The CPU engine with users' operators. The tests of segments and columns draw them too. */
#include <string.h>

#include "common/util.h"
#include "daemon/engine/cpu/pipeline.h"
#include "tests/support/test.h"
#include "tests/unit/cpu_rig.h"
#include "tests/unit/operator_rig.h"

static bool check_a_random_line(struct engine *engine, enum rig_operator which, uint64_t tiles, uint64_t more)
{
    struct rig rig;
    rig_init_user(&rig, which, 0);
    rig.step.totals = (struct operand){0}; /* which has no room for a record */
    rig.step.count = tiles * rig_tile_length(&rig) + more;
    rig_place_input(&rig, test_random_below(2) ? PACKED : rig_random_placing(true));
    rig_draw_the_rest(&rig, test_random_below(2) ? PACKED : rig_random_placing(false), PACKED);
    rig.step.carry_count = (uint32_t)test_random_below(COUNT_OF(rig.extras->carries) + 1);
    test_random_bytes(rig.extras->carries, sizeof rig.extras->carries);
    for (size_t i = 0; i < COUNT_OF(rig.extras->carries); i++)
        rig.extras->carries[i].has_value = test_random_below(2);
    bool is_right = rig_check(&rig, engine);
    rig_free(&rig);
    return is_right;
}

TEST(a_users_operator_is_right_on_short_lines_with_carries)
{
    struct engine *engine = rig_engine(1, NULL);
    for (uint64_t i = 0; i < 900; i++)
        if (!check_a_random_line(engine, i % RIG_EXACT_OPERATORS, 0,
                                 test_random_below(5000) >> test_random_below(13)))
            break;
    engine->destroy(engine);
}

TEST(a_users_operator_is_right_across_tiles_and_threads)
{
    struct engine *engines[] = {rig_engine(1, NULL), rig_engine(3, NULL)};
    for (uint64_t i = 0; i < 2ULL * RIG_EXACT_OPERATORS; i++)
        check_a_random_line(engines[i % 2], i / 2, i % 2 ? 2 * TILES_PER_THREAD : 2,
                            test_random_below(3) - 1);
    for (size_t i = 0; i < COUNT_OF(engines); i++)
        engines[i]->destroy(engines[i]);
}

/* The first three run on the built-in sum's loops, and the others only look as if they could. */
TEST_ON_EACH_ISA(a_users_sum_is_reduced_as_it_is_written)
{
    static const char *const files[] = {
        "int combine(int a, int b) { return a + b; } int identity(void) { return 0; }",
        "float load(signed char x) { return x % 2; } float combine(float a, float b) { return b + a; }"
        "float identity(void) { return 0; }",
        "double load(short x) { return x % 2 ? x : -0.0; } double combine(double a, double b) { return a + "
        "b; }"
        "double identity(void) { return 0; }",
        "short combine(short a, short b) { return a + b; } short identity(void) { return 0; }",
        "long combine(long a, long b) { return a + b + 1; } long identity(void) { return -1; }",
        "long combine(long a, long b) { return a + b; }",
        "double load(short x) { return x; } double combine(double a, double b) { return a + b; }"
        "double identity(void) { return -0.0; }",
    };
    struct engine *engine = rig_engine(2, isa);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct evaluator *evaluator;
        struct user_op *user = rig_parse(files[i]);
        REQUIRE(evaluator_create(user, engine->isa, &evaluator, NULL) == 0);
        CHECK(!user_sum_type(user) == (i >= 3), "%s", files[i]);

        enum { SEGMENTS = 5000 };
        struct rig rig;
        struct step *step = &rig.step;
        rig_init_user(&rig, RIG_WIDENED, 0);
        step->op = &(scand_op){.name = files[i], .user = user, .evaluator = evaluator};
        step->segments = (struct segments){CUT_BY_OFFSETS, 1, .mark_type = SCAND_U64, .count = SEGMENTS};
        step->marks = rig_place(&rig.marks, SCAND_U64, SEGMENTS + 1, PACKED);
        for (uint64_t j = 0; j <= SEGMENTS; j++) {
            step->count += j == 0 ? 0 : test_random_below(j % 1000 ? 12 : 50000);
            *(u64 *)rig_element(&step->marks, j) = step->count;
        }
        step->carry_out = (struct operand){0};
        step->totals = rig_place_results(&rig, &rig.totals, SEGMENTS, PACKED);
        rig_place_input(&rig, PACKED);
        rig_fill(&rig);
        rig_check(&rig, engine);
        rig_free(&rig);
        evaluator_destroy(evaluator);
        user_op_destroy(user);
    }
    engine->destroy(engine);
}

struct shape {
    uint64_t slabs, rows, width; /* with no width, the slabs are segments */
};

static void run_rounding(struct rig *rig, struct shape shape, unsigned kind, unsigned threads)
{
    struct step *step = &rig->step;
    uint64_t lines = shape.slabs * max_u64(shape.width, 1);
    struct placing placing = {threads, threads == 1 ? 1 : -1, .wraps = {shape.width, shape.rows}};
    rig_init_user(rig, RIG_ROUNDING, lines * shape.rows);
    step->line_length = shape.rows;
    step->width = shape.width;
    step->segments =
        (struct segments){shape.width || lines == 1 ? CUT_NONE : CUT_BY_PERIOD, shape.rows, .count = lines};
    step->exclusive = kind == 2;
    step->has_init = step->exclusive;
    if (lines > 1)
        step->carry_out = (struct operand){0};
    rig_place_input(rig, placing);
    if (kind > 0)
        rig_place_output(rig, placing);
    step->totals =
        rig_place_results(rig, &rig->totals, lines, (struct placing){.step = 1, .wraps = {shape.width}});
    for (uint64_t i = 0; i < step->count; i++)
        *(f64 *)rig_element(&step->in, i) = (f64)(i64)((i + 1) * 0x9e3779b97f4a7c15) / 3e18;

    struct engine *engine = rig_engine(threads, NULL);
    rig_run(rig, engine);
    engine->destroy(engine);
}

static bool totals_are_last_results(const struct step *totalled, const struct step *inclusive)
{
    uint64_t width = max_u64(inclusive->width, 1);
    for (uint64_t j = 0; j < inclusive->segments.count; j++) {
        uint64_t last = ((j / width + 1) * inclusive->line_length - 1) * width + j % width;
        if (memcmp(rig_element(&totalled->totals, j), rig_element(&inclusive->out, last), sizeof(f64)) != 0)
            return false;
    }
    return true;
}

TEST(a_users_bits_do_not_depend_on_threads_or_layout)
{
    static const struct shape shapes[] = {{1, 50001, 0}, {7001, 7, 0},  {21, 2501, 0}, {1, 25001, 2},
                                          {5001, 5, 2},  {1, 1301, 40}, {1, 17, 4097}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        struct rig alone[3], shared; /* a reduce, an inclusive scan, and an exclusive one from zeros */
        for (unsigned kind = 0; kind < COUNT_OF(alone); kind++) {
            run_rounding(&alone[kind], shapes[i], kind, 1);
            run_rounding(&shared, shapes[i], kind, 3);
            CHECK(rig_has_the_same_bits(&alone[kind], &shared), "shape %zu, kind %u differs", i, kind);
            rig_free(&shared);
        }
        CHECK(totals_are_last_results(&alone[1].step, &alone[1].step), "shape %zu has other totals", i);
        CHECK(totals_are_last_results(&alone[2].step, &alone[1].step), "shape %zu: exclusive totals differ",
              i);
        for (unsigned kind = 0; kind < COUNT_OF(alone); kind++)
            rig_free(&alone[kind]);
    }
}
