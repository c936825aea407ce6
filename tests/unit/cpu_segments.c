/* The CPU engine on lines that are cut into segments, against a serial loop. */
#include <math.h>
#include <pthread.h>
#include <string.h>

#include "common/util.h"
#include "daemon/engine/cpu/pipeline.h"
#include "tests/support/test.h"
#include "tests/unit/cpu_rig.h"

enum { ENGINES = 2 }; /* of one thread, and of several */
enum { TILE = TILE_BYTES / sizeof(uint64_t), TILES_FOR_TWO = 2 * TILES_PER_THREAD };

static const enum cut cuts[] = {CUT_BY_PERIOD, CUT_BY_OFFSETS, CUT_BY_MARKS};

/* ---- Cutting. Lengths are up to `longest`, and mostly far less. ---- */

static uint64_t draw_length(uint64_t longest)
{
    return test_random_below(longest + 1) >> test_random_below(4) * 2;
}

static struct placing usually_packed(bool is_input)
{
    return test_random_below(2) ? PACKED : rig_random_placing(is_input);
}

static void cut_by_period(struct rig *rig, uint64_t longest)
{
    struct segments *segments = &rig->step.segments;
    uint64_t count = rig->step.count;
    segments->period = max_u64(1, min_u64(count, draw_length(longest)));
    segments->phase = test_random_below(2) ? 0 : test_random_below(segments->period);
    segments->count = count ? divide_up(count + segments->phase, segments->period) : test_random_below(50);
    if (segments->phase == 0 && count % segments->period == 0 && test_random_below(2))
        rig->step.line_length = min_u64(count, segments->period);
}

static void set_offset(struct rig *rig, uint64_t j, uint64_t offset)
{
    const struct segments *segments = &rig->step.segments;
    offset = segments->is_mirrored ? rig->step.count - offset : offset;
    type_convert(SCAND_U64, &offset, segments->mark_type, rig_element(&rig->step.marks, j));
}

static void place_offsets(struct rig *rig, uint64_t segment_count)
{
    static const uint32_t types[] = {SCAND_I32, SCAND_U32, SCAND_I64, SCAND_U64};
    struct segments *segments = &rig->step.segments;
    segments->cut = CUT_BY_OFFSETS;
    segments->count = segment_count;
    segments->is_mirrored = test_random_below(2);
    segments->mark_type = types[test_random_below(COUNT_OF(types))];
    rig->step.marks = rig_place(&rig->marks, segments->mark_type, segment_count + 1, usually_packed(false));
}

static void cut_by_offsets(struct rig *rig, uint64_t longest)
{
    uint64_t count = rig->step.count,
             segments = count * 6 / (longest + 1) + test_random_below(3) + (count > 0);
    place_offsets(rig, segments);
    rig->step.line_length = count % 3 ? count : count / 3;
    for (uint64_t j = 0, offset = 0; j <= segments; j++, offset += draw_length(longest))
        set_offset(rig, j, j < segments ? min_u64(offset, count) : count);
}

/* Keys, or heads seen from either side. A mark differs from the last in one bit. */
static void cut_by_marks(struct rig *rig, uint64_t longest)
{
    static const uint32_t types[] = {SCAND_U8, SCAND_I16, SCAND_F32, SCAND_I64, SCAND_C64, SCAND_C128};
    struct segments *segments = &rig->step.segments;
    uint64_t count = rig->step.count, way = test_random_below(4), runs = 1;
    cut_by_period(rig, test_random_below(2) ? longest : UINT32_MAX);
    segments->mark_type = types[test_random_below(COUNT_OF(types))];
    rig->step.marks = rig_place(&rig->marks, segments->mark_type, count, usually_packed(false));
    size_t size = scand_type_size(segments->mark_type);
    memset(segments->earlier_mask, way == 0 ? 0 : way == 1 ? 0x7f : 0xff, size);
    memset(segments->later_mask, way == 1 ? 0 : way == 0 ? 0x7f : 0xff, size);

    uint8_t mark[TYPE_MAX_SIZE] = {0};
    for (uint64_t i = 0, next = draw_length(longest); i < count; i++) {
        if (way < 2)
            memset(mark, 0, size);
        if (i >= next) {
            mark[test_random_below(size)] ^= 1 << test_random_below(8);
            next = i + draw_length(longest);
            runs++;
        }
        memcpy(rig_element(&rig->step.marks, i), mark, size);
    }
    segments->count = test_random_below(4) ? runs + segments->count : test_random_below(runs);
}

static void cut(struct rig *rig, enum cut way, uint64_t longest)
{
    rig->step.segments.cut = way;
    (way == CUT_BY_PERIOD    ? cut_by_period
     : way == CUT_BY_OFFSETS ? cut_by_offsets
                             : cut_by_marks)(rig, longest);
}

/* Draws all but the count and the cuts. */
static void draw_the_rest(struct rig *rig)
{
    struct step *step = &rig->step;
    struct segments *segments = &step->segments;
    rig_place_input(rig, usually_packed(true));
    rig_draw_the_rest(rig, usually_packed(false), usually_packed(false));
    segments->rebases_positions =
        step->op->rules & OP_POSITIONS && step->index_step == 1 && test_random_below(4);
    segments->counts_runs = segments->cut == CUT_BY_MARKS && step->totals.buffer;
    if (segments->counts_runs && test_random_below(2))
        step->run_keys = rig_place(&rig->keys, segments->mark_type, segments->count, usually_packed(false));
}

static bool check_a_random_job(struct engine *engine, enum cut way, uint64_t count, uint64_t longest)
{
    struct rig rig;
    rig_init_at_random(&rig);
    rig.step.count = count;
    cut(&rig, way, longest);
    draw_the_rest(&rig);
    if (way != CUT_BY_MARKS)
        rig_maybe_give_starts(&rig, test_random_below(2) ? 1 : -1);
    rig_maybe_change_input(&rig, usually_packed(false));
    bool is_right = rig_check(&rig, engine);
    rig_free(&rig);
    return is_right;
}

/* ---- Results ---- */

TEST_ON_EACH_ISA(segments_are_right_in_small_jobs)
{
    struct engine *engine = rig_engine(1, isa);
    for (uint64_t i = 0; i < 3000; i++)
        if (!check_a_random_job(engine, cuts[i % 3], draw_length(300), 1 + draw_length(80)))
            break;
    engine->destroy(engine);
}

TEST_ON_EACH_ISA(segments_are_right_across_tiles_and_threads)
{
    static const uint64_t longest[] = {3, 100, 10000, 20ULL * TILE};
    struct engine *engines[ENGINES] = {rig_engine(1, isa), rig_engine(3, isa)};
    for (size_t i = 0; i < 2 * COUNT_OF(cuts) * COUNT_OF(longest); i++)
        check_a_random_job(engines[i % 2], cuts[i / 2 % 3],
                           (uint64_t)TILE * (i % 2 ? TILES_FOR_TWO : 3) + test_random_below(3) - 1,
                           longest[i / 6]);
    for (size_t i = 0; i < ENGINES; i++)
        engines[i]->destroy(engines[i]);
}

/* Lengths that are all short spare the vectors some of their stages. */
TEST_ON_EACH_ISA(short_segments_are_right_for_each_plain_operator_and_type)
{
    static const char *const ops[] = {"sum", "prod", "min", "max", "and", "or", "xor"};
    struct engine *engine = rig_engine(1, isa);
    for (size_t i = 0; i < COUNT_OF(ops) * COUNT_OF(cuts); i++)
        for (uint32_t type = SCAND_BOOL; type <= SCAND_F64; type++) {
            struct rig rig;
            uint64_t count = 4096 + test_random_below(999), longest = 1ULL << test_random_below(6);
            if (!rig_init(&rig, ops[i / 3], (struct job_types){type, 0, type}, count))
                continue;
            rig.step.totals = rig.step.carry_out = (struct operand){0};
            cut(&rig, cuts[i % 3], longest);
            if (cuts[i % 3] == CUT_BY_PERIOD && test_random_below(2))
                rig.step.segments =
                    (struct segments){CUT_BY_PERIOD, longest, .count = divide_up(count, longest)};
            rig.step.line_length = count;
            draw_the_rest(&rig);
            rig_check(&rig, engine);
            rig_free(&rig);
        }
    engine->destroy(engine);
}

TEST_ON_EACH_ISA(reduces_by_a_short_length_are_right_for_each_plain_operator_and_type)
{
    static const char *const ops[] = {"sum", "prod", "min", "max", "and", "or", "xor"};
    struct engine *engine = rig_engine(1, isa);
    for (size_t i = 0; i < COUNT_OF(ops) * 9; i++)
        for (uint32_t type = SCAND_BOOL; type <= SCAND_F64; type++) {
            struct rig rig;
            uint64_t length = 1 + i % 9, phase = test_random_below(length);
            uint64_t count =
                length + (test_random_below(20) ? draw_length(1000) : 2ULL * TILE + draw_length(99));
            if (!rig_init(&rig, ops[i / 9], (struct job_types){type, 0, type}, count))
                continue;
            rig.step.carry_out = (struct operand){0};
            rig.step.segments =
                (struct segments){CUT_BY_PERIOD, length, phase, .count = divide_up(count + phase, length)};
            rig_place_input(&rig, usually_packed(false));
            rig_fill(&rig);
            rig.step.has_init = test_random_below(2);
            rig_draw_accumulator(&rig, rig.step.init);
            rig.step.totals =
                rig_place_results(&rig, &rig.totals, rig.step.segments.count, usually_packed(false));
            rig_check(&rig, engine);
            rig_free(&rig);
        }
    engine->destroy(engine);
}

/* After a tile of short segments the next is flagged before it is listed, and may turn out to have few. */
TEST_ON_EACH_ISA(scans_without_totals_are_right_as_segments_turn_short_and_long)
{
    struct engine *engine = rig_engine(1, isa);
    for (size_t i = 0; i < 4 * COUNT_OF(cuts); i++) {
        struct rig rig;
        uint64_t count = 5ULL * TILE + test_random_below(3) - 1;
        REQUIRE(rig_init(&rig, i & 1 ? "max" : "sum", (struct job_types){.in = SCAND_I32}, count));
        rig.step.totals = rig.step.carry_out = (struct operand){0};
        cut(&rig, cuts[i % 3], 2 + test_random_below(9));
        for (uint64_t k = TILE + 9; cuts[i % 3] == CUT_BY_MARKS && k < 3ULL * TILE - 9; k++)
            memset(rig_element(&rig.step.marks, k), 0, scand_type_size(rig.step.segments.mark_type));
        rig_place_input(&rig, usually_packed(false));
        rig_fill(&rig);
        rig.step.exclusive = i & 2;
        rig_place_output(&rig, usually_packed(false));
        rig_check(&rig, engine);
        rig_free(&rig);
    }
    engine->destroy(engine);
}

/* The ends may be short, as a period allows, or too long. One offset may be out of step. */
static void cut_almost_evenly(struct rig *rig, uint64_t segments, uint64_t length)
{
    uint64_t first = test_random_below(2) ? length : test_random_below(length + 2);
    uint64_t last = test_random_below(2) ? length : test_random_below(length + 2);
    uint64_t odd = test_random_below(2) ? 0 : test_random_below(2) ? segments - 2 : draw_length(segments - 2);
    rig->step.count = rig->step.line_length = first + (segments - 2) * length + last;
    place_offsets(rig, segments);
    set_offset(rig, 0, 0);
    for (uint64_t j = 1; j < segments; j++)
        set_offset(rig, j, first + (j - 1) * length + (j == odd));
    set_offset(rig, segments, rig->step.count);
}

TEST_ON_EACH_ISA(offsets_may_be_evenly_spaced_or_nearly_so)
{
    struct engine *engines[ENGINES] = {rig_engine(1, isa), rig_engine(3, isa)};
    for (size_t i = 0; i < 400; i++) {
        struct rig rig;
        rig_init_at_random(&rig);
        bool is_large = i < 4;
        cut_almost_evenly(&rig, is_large ? 9ULL * TILE : 60 + draw_length(1500),
                          1 + draw_length(is_large ? 2 : 20));
        draw_the_rest(&rig);
        rig_maybe_give_starts(&rig, test_random_below(2) ? 1 : -1);
        bool is_right = rig_check(&rig, engines[i % 2]);
        rig_free(&rig);
        if (!is_right)
            break;
    }
    for (size_t i = 0; i < ENGINES; i++)
        engines[i]->destroy(engines[i]);
}

TEST(segments_may_end_on_either_side_of_a_tiles_edge)
{
    struct engine *engine = rig_engine(1, NULL);
    for (uint64_t i = 0; i < 24; i++) {
        struct rig rig;
        uint64_t length = TILE + i / 4 - 3;
        rig_init_at_random(&rig);
        rig.step.count = 2 * length;
        rig.step.segments = (struct segments){CUT_BY_PERIOD, length, .count = 2};
        if (i % 4 > 0) {
            const uint64_t offsets[] = {0, length, length, 2 * length, 2 * length};
            place_offsets(&rig, COUNT_OF(offsets) - 1);
            for (size_t j = 0; j < COUNT_OF(offsets); j++)
                set_offset(&rig, j, offsets[j]);
        }
        draw_the_rest(&rig);
        rig_check(&rig, engine);
        rig_free(&rig);
    }
    engine->destroy(engine);
}

TEST(a_million_empty_segments_in_a_row_get_their_totals)
{
    enum { THIRD = 1 << 20, COUNT = 100 };
    struct engine *engine = rig_engine(3, NULL);
    struct rig rig;
    rig_init_at_random(&rig);
    rig.step.count = COUNT;
    place_offsets(&rig, THIRD + 2ULL * TILE);
    for (uint64_t j = 0; j <= rig.step.segments.count; j++)
        set_offset(&rig, j, j < TILE ? 0 : j < TILE + THIRD ? COUNT / 2 : COUNT);
    draw_the_rest(&rig);
    rig.step.totals = rig_place_results(&rig, &rig.totals, rig.step.segments.count, PACKED);
    rig_check(&rig, engine);
    rig_free(&rig);
    engine->destroy(engine);
}

static void init_plain(struct rig *rig, const char *op, uint32_t type, uint64_t count)
{
    REQUIRE(rig_init(rig, op, (struct job_types){.in = type}, count));
    rig->step.carry_out = (struct operand){0};
    rig_place_input(rig, PACKED);
}

/* Of two NaNs max keeps the first; and a sum of negative zeros shows any identity that is folded in. */
TEST_ON_EACH_ISA(segments_keep_their_operands_in_order_and_add_none)
{
    struct engine *engine = rig_engine(2, isa);
    for (size_t i = 0; i < 8; i++) {
        struct rig rig;
        init_plain(&rig, i & 1 ? "max" : "sum", SCAND_F64, (uint64_t)TILES_FOR_TWO * TILE);
        cut(&rig, CUT_BY_OFFSETS, i & 2 ? 40 : 4ULL * TILE);
        for (uint64_t k = 0; k < rig.step.count; k++)
            *(f64 *)rig_element(&rig.step.in, k) = i & 1 ? f64_from_bits(0x7ff8000000000000 + k) : -0.0;
        rig.step.totals = rig_place(&rig.totals, SCAND_F64, rig.step.segments.count, PACKED);
        rig.step.exclusive = test_random_below(2);
        if (i & 4)
            rig_place_output(&rig, PACKED);
        rig_check(&rig, engine);
        rig_free(&rig);
    }
    engine->destroy(engine);
}

TEST_ON_EACH_ISA(extremes_of_short_segments_order_zeros_infinities_and_nans)
{
    static const f64 values[] = {0.0,       -0.0, INFINITY, -INFINITY, 0x1p-149, -0x1p-149,
                                 0x1p-1074, 1,    -1,       NAN,       -NAN};
    struct engine *engine = rig_engine(1, isa);
    for (size_t i = 0; i < 64; i++) {
        struct rig rig;
        uint32_t type = i & 2 ? SCAND_F32 : SCAND_F64;
        init_plain(&rig, i & 1 ? "max" : "min", type, 3000);
        uint64_t length = 1 + i / 16;
        if (i < 16)
            cut(&rig, CUT_BY_OFFSETS, 20);
        else
            rig.step.segments = (struct segments){CUT_BY_PERIOD, length, .count = rig.step.count / length};
        for (uint64_t k = 0; k < rig.step.count; k++) /* some stretches have no NaN */
            type_convert(SCAND_F64, &values[test_random_below(COUNT_OF(values) - k / 100 % 2 * 2)], type,
                         rig_element(&rig.step.in, k));
        rig.step.totals = rig_place(&rig.totals, type, rig.step.segments.count, PACKED);
        rig.step.exclusive = i & 4;
        rig.step.has_init = i & 8;
        type_convert(SCAND_F64, &values[test_random_below(COUNT_OF(values))], type, rig.step.init);
        if (i < 16 || i & 4)
            rig_place_output(&rig, PACKED);
        rig_check(&rig, engine);
        rig_free(&rig);
    }
    engine->destroy(engine);
}

TEST_ON_EACH_ISA(sums_of_short_segments_never_fall_and_exclusive_ones_are_those_shifted)
{
    struct engine *engine = rig_engine(1, isa);
    for (uint64_t length = 3; length < 1000; length = 2 * length + 1) {
        struct rig rig;
        uint64_t count = 2ULL * TILE, faults = 0;
        init_plain(&rig, "sum", SCAND_F64, count);
        rig.step.segments = (struct segments){CUT_BY_PERIOD, length, .count = divide_up(count, length)};
        rig.step.totals = (struct operand){0};
        rig.step.has_init = test_random_below(2);
        f64 *in = rig_element(&rig.step.in, 0), init = rig.step.has_init ? 0.1 : 0;
        memcpy(rig.step.init, &init, sizeof init);
        for (uint64_t i = 0; i < count; i++)
            in[i] = test_random_below(2) ? ldexp((f64)test_random(), -64 - (int)test_random_below(50)) : 0;
        rig_place_output(&rig, PACKED);
        const f64 *inclusive = rig_element(&rig.step.out, 0), *exclusive = in;
        rig_run(&rig, engine);
        rig.step.exclusive = true;
        rig.step.out = rig.step.in;
        rig_run(&rig, engine);
        for (uint64_t i = 0; i < count; i++)
            faults += inclusive[i] < exclusive[i] || exclusive[i] != (i % length ? inclusive[i - 1] : init);
        CHECK(faults == 0, "%d faults at length %d", (int)faults, (int)length);
        rig_free(&rig);
    }
    engine->destroy(engine);
}

/* ---- The same bits ---- */

static void place_and_run(struct rig *rig, struct engine *engine, bool is_scan, uint64_t nans)
{
    rig_place_input(rig, usually_packed(false));
    rig_fill_roughly(rig, nans);
    rig->step.totals =
        rig_place(&rig->totals, rig->step.types.out, rig->step.segments.count, usually_packed(false));
    if (is_scan && test_random_below(4) == 0)
        rig->step.out = rig->step.in;
    else if (is_scan)
        rig_place_output(rig, usually_packed(false));
    rig_run(rig, engine);
}

TEST_ON_EACH_ISA(bits_of_segments_do_not_depend_on_threads_or_layout)
{
    static const uint64_t longest[] = {50, 20000, 8ULL * TILE};
    struct engine *one = rig_engine(1, isa), *many = rig_engine(3, isa);
    for (size_t i = 0; i < 9; i++) {
        struct rig a, b;
        const char *op = test_random_below(4) ? "sum" : "prod";
        uint32_t type = test_random_below(4) ? SCAND_F64 : SCAND_F32;
        uint64_t count = 3ULL * TILES_PER_THREAD * TILE + 9, nans = test_random_below(2) * TILE;
        bool is_scan = test_random_below(3);
        init_plain(&a, op, type, count);
        init_plain(&b, op, type, count);
        cut(&a, cuts[i % 3], longest[i / 3]);
        a.step.segments.counts_runs = true;
        b.step.segments = a.step.segments;
        b.step.marks = a.step.marks;
        place_and_run(&a, one, is_scan, nans);
        place_and_run(&b, many, is_scan, nans);
        CHECK(rig_has_the_same_bits(&a, &b), "case %zu differs", i);
        rig_free(&a);
        rig_free(&b);
    }
    one->destroy(one);
    many->destroy(many);
}

TEST_ON_EACH_ISA(a_segments_total_is_its_last_inclusive_result_bit_for_bit)
{
    static const uint64_t lengths[] = {3, 37, 2000, TILE - 1, TILE, TILE + 1};
    struct engine *engine = rig_engine(2, isa);
    for (size_t i = 0; i < 2 * COUNT_OF(lengths); i++) {
        struct rig rig;
        uint64_t length = lengths[i / 2], segments = 3ULL * TILE / length, differing = 0;
        init_plain(&rig, "sum", SCAND_F64, segments * length);
        rig.step.segments = (struct segments){CUT_BY_PERIOD, length, .count = segments};
        if (i % 2)
            place_offsets(&rig, segments);
        for (uint64_t j = 0; i % 2 && j <= segments; j++)
            set_offset(&rig, j, j * length);
        rig.step.totals = rig_place(&rig.totals, SCAND_F64, segments, PACKED);
        rig_fill_roughly(&rig, 100);
        rig_place_output(&rig, PACKED);
        struct operand inclusive = rig.step.out;
        for (int pass = 0; pass < 2; pass++) {
            rig_run(&rig, engine);
            for (uint64_t j = 0; j < segments; j++)
                differing += *(u64 *)rig_element(&rig.step.totals, j) !=
                             *(u64 *)rig_element(&inclusive, (j + 1) * length - 1);
            rig.step.exclusive = true;
            rig.step.out = rig.step.in;
        }
        CHECK(differing == 0, "%d totals differ in case %zu", (int)differing, i);
        rig_free(&rig);
    }
    engine->destroy(engine);
}

/* ---- Bad offsets ---- */

/* The offset at that place in the client's order. */
static void *clients_offset(const struct step *step, uint64_t position)
{
    return rig_element(&step->marks, step->segments.is_mirrored ? step->segments.count - position : position);
}

static void spoil_offset(const struct step *step, uint64_t position, int64_t value)
{
    type_convert(SCAND_I64, &value, step->segments.mark_type, clients_offset(step, position));
}

TEST(the_first_bad_offset_is_named_before_a_scan_writes)
{
    struct engine *engines[ENGINES] = {rig_engine(1, NULL), rig_engine(3, NULL)};
    for (size_t i = 0; i < 200; i++) {
        struct rig rig;
        int64_t count = i % 5 ? 2 + (int64_t)test_random_below(9) : 3LL * TILE, n = 2 * count;
        init_plain(&rig, "sum", SCAND_I32, n);
        place_offsets(&rig, count);
        const struct segments *segments = &rig.step.segments;
        for (int64_t j = 0; j <= count; j++)
            set_offset(&rig, j, 2 * j);
        rig.step.line_length = n;
        rig.step.totals = rig_place(&rig.totals, SCAND_I32, count, PACKED);
        rig.step.out = i / 2 % 2 ? rig.step.in : rig.step.out;

        /* A third of a tile's steps are ends, so the large jobs are spoiled near the edge of one. */
        int64_t at = i % 5 ? (int64_t)test_random_below(count + 1)
                           : (int64_t)((1 + test_random_below(8)) * TILE / 3 + test_random_below(5) - 2);
        bool is_wide = scand_type_size(segments->mark_type) == 8;
        const int64_t values[] = {at ? 2 * at - 3 : 1, n + 1, -1, is_wide ? 2 * at + (1LL << 32) : INT32_MAX,
                                  is_wide ? INT64_MIN + 2 * at : INT32_MIN};
        spoil_offset(&rig.step, at, values[test_random_below(COUNT_OF(values))]);
        if (at + 1 < count && test_random_below(2))
            spoil_offset(&rig.step, count - 1, 0);

        scand_error err = {0}, expected;
        uint64_t value;
        type_convert(segments->mark_type, clients_offset(&rig.step, at), SCAND_U64, &value);
        fail_at_offset(&rig.step, at, value, &expected);
        int status = run_whole(engines[i % 2], &rig.step, NULL, &err);
        bool is_right =
            CHECK(status < 0, "case %zu passed", i) && CHECK_ERROR(err, expected.code, expected.message) &&
            CHECK(memcmp(rig.in.data, rig.in.data + 1, rig.in.size - 1) == 0, "case %zu wrote", i);
        rig_free(&rig);
        if (!is_right)
            break;
    }
    for (size_t i = 0; i < ENGINES; i++)
        engines[i]->destroy(engines[i]);
}

/* ---- A client that rewrites its marks ---- */

struct vandal {
    const struct operand *marks;
    uint64_t count;
    atomic_bool stops;
};

/* Spoils a mark and mends it, so that some jobs get past any check. */
__attribute__((no_sanitize("thread"))) static void *rewrite_marks(void *argument)
{
    struct vandal *vandal = argument;
    for (uint64_t x = 1; !vandal->stops; x = x * 6364136223846793005 + 1442695040888963407) {
        volatile u32 *mark = rig_element(vandal->marks, (x >> 33) % vandal->count);
        u32 sound = *mark;
        for (int i = 0; i < 50; i++)
            *mark = sound ^ (u32)x >> (x >> 59);
        *mark = sound;
    }
    return NULL;
}

/* The input is zeros, so any other result is poison that was left, or another job's bytes. */
static bool holds_only_zeros_and_poison(const struct buffer *buffer, uint64_t first, uint64_t end)
{
    bool holds = true;
    for (uint64_t i = 0; i < buffer->size; i++)
        holds &= buffer->data[i] == buffer->data[0] || (buffer->data[i] == 0 && i >= first && i < end);
    return holds;
}

TEST(rewritten_marks_spoil_only_their_own_job)
{
    struct engine *engine = rig_engine(2, NULL);
    for (size_t i = 0; i < 12; i++) {
        struct rig rig;
        check_a_random_job(engine, CUT_BY_OFFSETS, 2ULL * TILE, 3); /* to dirty the scratch */
        init_plain(&rig, i & 4 ? "sum" : "max", SCAND_U16, (uint64_t)TILES_FOR_TWO * TILE);
        struct step *step = &rig.step;
        do
            cut(&rig, i & 1 ? CUT_BY_OFFSETS : CUT_BY_MARKS, test_random_below(2) ? 20 : 2000);
        while (scand_type_size(step->segments.mark_type) < sizeof(u32));
        step->line_length = step->count;
        struct operand totals = rig_place(&rig.totals, SCAND_U16, step->segments.count, PACKED);
        step->segments.counts_runs = i < 8;
        step->totals = i < 8 ? totals : (struct operand){0};
        if (i & 2 || i >= 8)
            rig_place_output(&rig, PACKED);
        memset(rig_element(&step->in, 0), 0, step->count * sizeof(u16));

        struct vandal vandal = {&step->marks, i & 1 ? step->segments.count + 1 : step->count, false};
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, rewrite_marks, &vandal) == 0);
        for (uint64_t end = now_ns() + 30000000; now_ns() < end;) {
            int status = run_whole(engine, step, NULL, NULL);
            CHECK(status == 0 || status == SCAND_ERR_INVALID, "the status is %d", status);
        }
        vandal.stops = true;
        pthread_join(thread, NULL);
        CHECK(holds_only_zeros_and_poison(&rig.out, step->out.offset,
                                          operand_offset(&step->out, step->count)) &&
                  holds_only_zeros_and_poison(&rig.totals, totals.offset,
                                              operand_offset(&totals, step->segments.count)),
              "case %zu wrote what it should not", i);
        rig_free(&rig);
    }
    engine->destroy(engine);
}
