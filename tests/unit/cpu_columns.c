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

enum marking { UNCUT, NUMBERED, SHARED, OWN, MARKINGS };

/* Segments are `usual` rows long on average, or all exactly so. Some numbers are passed over. */
static void number_rows(struct rig *rig, struct shape shape, uint64_t usual)
{
    struct segments *segments = &rig->step.segments;
    bool is_even = test_random_below(3) == 0;
    uint64_t number = test_random_below(2);
    for (uint64_t row = 0; row < shape.rows; row++) {
        number += (is_even ? row % usual : test_random_below(usual)) ? 0 : 1 + (test_random_below(4) == 0);
        for (uint64_t slab = 0; slab < shape.slabs; slab++)
            type_convert(SCAND_U64, &number, segments->mark_type,
                         rig_element(&rig->step.marks, (slab * shape.rows + row) * shape.width));
    }
    segments->are_numbered = true;
    segments->per_line = number + 1 + test_random_below(2);
}

/* Keys, or heads seen from either side. */
static void draw_marks(struct rig *rig, struct shape shape, uint64_t usual)
{
    struct segments *segments = &rig->step.segments;
    size_t size = scand_type_size(segments->mark_type);
    uint64_t way = test_random_below(3);
    memset(way == 0 ? segments->earlier_mask : segments->later_mask, way == 2 ? 0xff : 0, size);
    for (uint64_t i = 0; i < rig->step.count; i += rig->step.marks.layout.stride ? 1 : shape.width) {
        uint8_t *mark = memset(rig_element(&rig->step.marks, i), 0, size);
        if (way == 2 && i >= shape.width)
            memcpy(mark, rig_element(&rig->step.marks, i - shape.width), size);
        if (test_random_below(usual) == 0)
            mark[test_random_below(size)] ^= 1 << test_random_below(8);
    }
}

static void cut(struct rig *rig, struct shape shape, enum marking marking, uint64_t usual)
{
    static const uint32_t types[] = {SCAND_U32, SCAND_U64, SCAND_U8, SCAND_I16, SCAND_C128};
    struct segments *segments = &rig->step.segments;
    if (marking == UNCUT)
        return;
    *segments =
        (struct segments){CUT_BY_MARKS, shape.rows, .count = segments->count,
                          .mark_type = types[test_random_below(marking == NUMBERED ? 2 : COUNT_OF(types))]};
    memset(segments->earlier_mask, 0xff, scand_type_size(segments->mark_type));
    memset(segments->later_mask, 0xff, scand_type_size(segments->mark_type));
    struct placing placing = draw_placing(false, shape.width, shape.rows);
    placing.step = marking == OWN ? placing.step : 0;
    rig->step.marks = rig_place(&rig->marks, segments->mark_type, rig->step.count, placing);
    (marking == NUMBERED ? number_rows : draw_marks)(rig, shape, usual);
}

static bool check_a_random_job(struct engine *engine, struct shape shape, enum marking marking)
{
    struct rig rig;
    struct step *step = &rig.step;
    rig_init_at_random(&rig);
    set_shape(&rig, shape);
    cut(&rig, shape, marking, 1 + (test_random_below(shape.rows) >> test_random_below(4) * 3));
    rig_place_input(&rig, draw_placing(true, shape.width, shape.rows));
    rig_draw_the_rest(&rig, draw_placing(false, shape.width, shape.rows),
                      draw_placing(false, shape.width, 0));
    step->segments.rebases_positions =
        marking != UNCUT && step->op->rules & OP_POSITIONS && step->index_step == 1;
    if (marking <= NUMBERED)
        rig_maybe_give_starts(&rig, 1);
    else
        step->totals = (struct operand){0};
    if (!step->out.buffer && !step->totals.buffer)
        rig_place_output(&rig, draw_placing(false, shape.width, shape.rows));
    rig_maybe_change_input(&rig, draw_placing(false, shape.width, shape.rows));
    bool is_right = rig_check(&rig, engine);
    rig_free(&rig);
    return is_right;
}

TEST_ON_EACH_ISA(columns_are_right_in_small_jobs)
{
    struct engine *engine = rig_engine(1, isa);
    for (unsigned i = 0; i < 2000; i++)
        if (!check_a_random_job(engine,
                                (struct shape){1 + test_random_below(3), 1 + test_random_below(13),
                                               2 + test_random_below(35)},
                                i % MARKINGS))
            break;
    engine->destroy(engine);
}

TEST_ON_EACH_ISA(columns_are_right_across_patches_and_threads)
{
    struct engine *engines[ENGINES] = {rig_engine(1, isa), rig_engine(3, isa)};
    for (size_t i = 0; i < MARKINGS * COUNT_OF(large_shapes); i++)
        check_a_random_job(engines[test_random_below(3) > 0], large_shapes[i / MARKINGS], i % MARKINGS);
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

/* A step up is far smaller than the rounding of the sum so far. */
static void init_cut_sum(struct rig *rig, struct shape shape, enum marking marking, bool has_nans)
{
    init_plain(rig, "sum", shape, true);
    rig->step.totals = (struct operand){0};
    rig_fill_roughly(rig, has_nans ? rig->step.count / 2 : 0);
    rig->step.segments = (struct segments){CUT_BY_MARKS, shape.rows, .mark_type = SCAND_U8,
                                           .later_mask = {0xff}, .count = rig->step.segments.count};
    rig->step.marks = rig_place(&rig->marks, SCAND_U8, rig->step.count,
                                (struct placing){.step = marking == OWN, .wraps = {shape.width, shape.rows}});
    for (uint64_t i = 0; i < rig->step.count; i++) {
        f64 *element = rig_element(&rig->step.in, i);
        *element = i % 5 ? fabs(*element) * 0x1p-50 : fabs(*element);
        *(u8 *)rig_element(&rig->step.marks, i) =
            (marking == OWN ? i : i / shape.width) % (shape.rows / 3 | 1) == 6;
    }
}

static bool rises_within_segments(const struct step *step)
{
    for (uint64_t i = step->width; i < step->count; i++)
        if (i / step->width % step->line_length && !*(u8 *)rig_element(&step->marks, i) &&
            *(f64 *)rig_element(&step->out, i) < *(f64 *)rig_element(&step->out, i - step->width))
            return false;
    return true;
}

TEST_ON_EACH_ISA(sums_of_cut_columns_are_monotonic_with_the_same_bits_on_any_threads)
{
    struct engine *one = rig_engine(1, isa), *many = rig_engine(3, isa);
    for (size_t i = 0; i < 8; i++) {
        struct rig a, b;
        bool has_nans = test_random_below(2);
        init_cut_sum(&a, large_shapes[i / 2], i % 2 ? OWN : SHARED, has_nans);
        init_cut_sum(&b, large_shapes[i / 2], i % 2 ? OWN : SHARED, has_nans);
        rig_run(&a, one);
        rig_run(&b, many);
        CHECK(rig_has_the_same_bits(&a, &b), "case %zu differs", i);
        CHECK(rises_within_segments(&a.step), "case %zu falls", i);
        rig_free(&a);
        rig_free(&b);
    }
    one->destroy(one);
    many->destroy(many);
}
