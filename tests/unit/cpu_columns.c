/* The CPU engine on lines that lie side by side, against a serial loop. */
#include <string.h>

#include "common/util.h"
#include "tests/support/test.h"
#include "tests/unit/cpu_rig.h"

enum { ENGINES = 2 }; /* of one thread, and of several */

struct shape {
    uint64_t slabs, rows, width;
};

/* Split along the axis, with one strip and with more; strips of several patches; slabs that share one. */
static const struct shape large_shapes[] = {
    {1, 70001, 2}, {3, 3001, 17}, {1, 301, 601}, {1, 37, 4999}, {17, 131, 130}, {5000, 5, 7}, {1, 1, 70000},
};

static void set_shape(struct rig *rig, struct shape shape)
{
    rig->step.count = shape.slabs * shape.rows * shape.width;
    rig->step.line_length = shape.rows;
    rig->step.width = shape.width;
    rig->step.segments.count = shape.slabs * shape.width;
}

static struct placing draw_placing(bool is_input, uint64_t width, uint64_t rows)
{
    struct placing placing = test_random_below(3) ? rig_random_placing(is_input) : PACKED;
    placing.wraps[0] = width;
    placing.wraps[1] = rows;
    placing.wraps[2] = rows ? placing.wraps[2] : 0;
    return placing;
}

static bool check_a_random_job(struct engine *engine, struct shape shape)
{
    struct rig rig;
    rig_init_at_random(&rig);
    set_shape(&rig, shape);
    rig_place_input(&rig, draw_placing(true, shape.width, shape.rows));
    rig_draw_the_rest(&rig, draw_placing(false, shape.width, shape.rows),
                      draw_placing(false, shape.width, 0));
    bool is_right = rig_check(&rig, engine);
    rig_free(&rig);
    return is_right;
}

TEST_ON_EACH_ISA(columns_are_right_in_small_jobs)
{
    struct engine *engine = rig_engine(1, isa);
    for (int i = 0; i < 1000; i++)
        if (!check_a_random_job(engine, (struct shape){1 + test_random_below(3), 1 + test_random_below(13),
                                                       2 + test_random_below(35)}))
            break;
    engine->destroy(engine);
}

TEST_ON_EACH_ISA(columns_are_right_across_patches_and_threads)
{
    struct engine *engines[ENGINES] = {rig_engine(1, isa), rig_engine(3, isa)};
    for (size_t i = 0; i < 2 * COUNT_OF(large_shapes); i++)
        check_a_random_job(engines[i % 2], large_shapes[i / 2]);
    for (size_t i = 0; i < ENGINES; i++)
        engines[i]->destroy(engines[i]);
}

static void init_plain(struct rig *rig, const char *op, struct shape shape, bool is_scan)
{
    REQUIRE(rig_init(rig, op, (struct job_types){.in = SCAND_F64}, 0));
    set_shape(rig, shape);
    rig->step.carry_out = (struct operand){0};
    rig->step.totals =
        rig_place(&rig->totals, SCAND_F64, rig->step.segments.count, draw_placing(false, shape.width, 0));
    rig_place_input(rig, draw_placing(false, shape.width, shape.rows));
    if (is_scan)
        rig_place_output(rig, draw_placing(false, shape.width, shape.rows));
}

/* Of two NaNs max keeps the first; and a sum of negative zeros shows any identity that is folded in. */
TEST_ON_EACH_ISA(columns_keep_their_operands_in_order_and_add_none)
{
    struct engine *engine = rig_engine(2, isa);
    for (size_t i = 0; i < 4; i++) {
        struct rig rig;
        init_plain(&rig, i & 1 ? "max" : "sum", large_shapes[1], i & 2);
        for (uint64_t k = 0; k < rig.step.count; k++)
            *(f64 *)rig_element(&rig.step.in, k) = i & 1 ? f64_from_bits(0x7ff8000000000000 + k) : -0.0;
        rig.step.exclusive = test_random_below(2);
        rig_check(&rig, engine);
        rig_free(&rig);
    }
    engine->destroy(engine);
}

static bool totals_are_the_last_rows(const struct step *step)
{
    for (uint64_t j = 0; j < step->segments.count; j++) {
        uint64_t last = ((j / step->width + 1) * step->line_length - 1) * step->width + j % step->width;
        if (memcmp(rig_element(&step->totals, j), rig_element(&step->out, last), sizeof(u64)) != 0)
            return false;
    }
    return true;
}

TEST_ON_EACH_ISA(bits_of_columns_do_not_depend_on_threads_or_layout)
{
    struct engine *one = rig_engine(1, isa), *many = rig_engine(3, isa);
    for (size_t i = 0; i < 8; i++) {
        struct rig a, b;
        init_plain(&a, "sum", large_shapes[i / 2], i % 2);
        init_plain(&b, "sum", large_shapes[i / 2], i % 2);
        uint64_t nans = test_random_below(2) * a.step.count / 2;
        rig_fill_roughly(&a, nans);
        rig_fill_roughly(&b, nans);
        rig_run(&a, one);
        rig_run(&b, many);
        CHECK(rig_has_the_same_bits(&a, &b), "case %zu differs", i);
        CHECK(i % 2 == 0 || totals_are_the_last_rows(&a.step), "case %zu has other totals", i);
        rig_free(&a);
        rig_free(&b);
    }
    one->destroy(one);
    many->destroy(many);
}
