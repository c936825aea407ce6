/* The CPU engine on the steps of a counting sort, against plain loops. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "tests/support/test.h"
#include "tests/unit/cpu_rig.h"

/* ---- Keys ---- */

static uint64_t key_at(const struct step *step, uint64_t i)
{
    uint64_t key;
    type_convert(step->segments.mark_type, rig_element(&step->marks, i), SCAND_U64, &key);
    return key;
}

static void set_key(const struct step *step, uint64_t i, uint64_t key)
{
    type_convert(SCAND_U64, &key, step->segments.mark_type, rig_element(&step->marks, i));
}

static uint64_t entry_of(const struct step *step, uint64_t i)
{
    const struct segments *segments = &step->segments;
    return (key_at(step, i) >> segments->digit_shift & segments->digit_mask) * step_chunk_count(step) +
           i / segments->period;
}

static struct placing straight(void)
{
    return (struct placing){test_random_below(9), .step = test_random_below(3) ? 1 : -2};
}

/* Uniform, skewed, or all in one. A digit is the `bits` from `shift` on. */
static void draw_keys(struct rig *rig, enum step_kind kind, uint64_t groups, uint32_t shift, uint32_t bits)
{
    static const uint32_t types[] = {SCAND_I32, SCAND_U32, SCAND_I64, SCAND_U64, SCAND_I16, SCAND_U8};
    struct step *step = &rig->step;
    uint32_t mask = (1U << bits) - 1, digits = (uint32_t)min_u64((groups - 1) >> shift, mask) + 1;
    step->kind = kind;
    step->carries = step->carry_out = step->totals = (struct operand){0};
    step->segments =
        (struct segments){CUT_BY_GROUPS,
                          CHUNK_GRAIN * (1 + test_random_below(3)),
                          .per_line = groups,
                          .mark_type = types[test_random_below(4 + (groups <= 1 << 15) + (groups <= 1 << 8))],
                          .digit_shift = shift,
                          .digit_mask = mask,
                          .digit_count = digits};
    step->segments.count = digits * step_chunk_count(step);
    step->marks = rig_place(&rig->marks, step->segments.mark_type, step->count, straight());
    uint64_t skew = test_random_below(3);
    for (uint64_t i = 0; i < step->count; i++)
        set_key(step, i, skew == 2 ? groups - 1 : test_random_below(groups) >> skew * test_random_below(16));
}

static uint64_t draw_count(unsigned round)
{
    return round % 8 ? test_random_below(3000) >> test_random_below(3) * 5 : 150000 + test_random_below(9999);
}

/* ---- Tallies ---- */

static void init_tally(struct rig *rig, const char *op, uint32_t type, uint64_t count, uint64_t groups)
{
    struct step *step = &rig->step;
    REQUIRE(rig_init(rig, op, (struct job_types){type, SCAND_I64, SCAND_I64}, count));
    draw_keys(rig, STEP_TALLY, groups, 0, 31);
    step->totals = rig_place(&rig->totals, SCAND_I64, step->segments.count, PACKED);
    if (groups > 1 << CPU_DIGIT_BITS || test_random_below(2))
        step->totals.layout =
            (struct layout){(i64)(groups * sizeof(i64)), 1, {{step_chunk_count(step), sizeof(i64)}}};
}

static bool tally_is_right(const struct step *step)
{
    bool is_sum = step->op->fold == FOLD_sum, is_right = true;
    i64 *table = malloc(step->segments.count * sizeof *table);
    REQUIRE(table);
    for (uint64_t j = 0; j < step->segments.count; j++)
        table[j] = is_sum ? 0 : INT64_MIN;
    for (uint64_t i = 0; i < step->count; i++) {
        i64 value = 1, *entry = &table[entry_of(step, i)];
        if (step->in.buffer)
            type_convert(step->types.in, rig_element(&step->in, i), SCAND_I64, &value);
        *entry = is_sum ? (i64)((u64)*entry + (u64)value) : value > *entry ? value : *entry;
    }
    for (uint64_t j = 0; j < step->segments.count; j++)
        is_right &= table[j] == *(i64 *)rig_element(&step->totals, j);
    free(table);
    return is_right;
}

TEST_ON_EACH_ISA(a_tally_folds_each_chunks_elements_by_their_digits)
{
    static const uint64_t groups[] = {1, 2, 200, 2048, 2049, 40000, 7};
    struct engine *engines[] = {rig_engine(1, isa), rig_engine(3, isa)};
    for (unsigned round = 0; round < 56; round++) {
        struct rig rig;
        init_tally(&rig, round % 3 ? "sum" : "max", round % 5 ? SCAND_I64 : SCAND_I16, draw_count(round),
                   groups[round % COUNT_OF(groups)]);
        if (test_random_below(4)) {
            rig_place_input(&rig, straight());
            rig_fill(&rig);
        }
        rig_run(&rig, engines[test_random_below(2)]);
        CHECK(tally_is_right(&rig.step), "round %u is wrong", round);
        rig_free(&rig);
    }
    for (size_t i = 0; i < COUNT_OF(engines); i++)
        engines[i]->destroy(engines[i]);
}

TEST_ON_EACH_ISA(a_tally_names_its_lowest_bad_key)
{
    static const uint64_t bad_keys[] = {100, UINT64_MAX, 1ULL << 32 | 5};
    struct engine *engine = rig_engine(3, isa);
    for (unsigned round = 0; round < 12; round++) {
        struct rig rig;
        scand_error err, expected;
        init_tally(&rig, "sum", SCAND_I64, 200000, 100);
        uint64_t at = test_random_below(rig.step.count);
        set_key(&rig.step, rig.step.count - 1, 101);
        set_key(&rig.step, at, bad_keys[round % (scand_type_size(rig.step.segments.mark_type) == 8 ? 3 : 2)]);
        fail_at_key(&rig.step, at, key_at(&rig.step, at), &expected);
        if (CHECK(run_whole(engine, &rig.step, NULL, &err) == SCAND_ERR_INVALID, "it did not fail"))
            CHECK(strcmp(err.message, expected.message) == 0, "%s", err.message);
        rig_free(&rig);
    }
    engine->destroy(engine);
}

/* One thread takes more than a turn over the only chunk. */
TEST(a_tally_pauses_inside_a_chunk_and_goes_on)
{
    struct engine *engine = rig_engine(1, NULL);
    for (uint64_t groups = 100; groups <= 100000; groups *= 1000) {
        struct rig rig;
        struct run run;
        init_tally(&rig, "sum", SCAND_I64, 1, groups);
        rig.step.count = rig.step.segments.period = 24576ULL * CHUNK_GRAIN;
        rig.step.marks.layout.stride = 0;
        REQUIRE(run_make(engine, &rig.step, &run, NULL) == 0);
        run.pause_at = 0;
        unsigned pauses = 0;
        for (; turn_take(engine, &run, NULL) == RUN_PAUSED; pauses++)
            continue;
        u64 total = *(u64 *)rig_element(&rig.step.totals, key_at(&rig.step, 0));
        CHECK(pauses > 0 && total == rig.step.count, "%" PRIu64 " after %u pauses", (uint64_t)total, pauses);
        rig_free(&rig);
    }
    engine->destroy(engine);
}

/* ---- Splits and merges ---- */

static struct operand place_records(const struct step *step, struct buffer *buffer, struct placing placing)
{
    return rig_place(buffer, step->types.in, step->count, placing);
}

/* The records are of a type that has their size. */
static void init_split(struct rig *rig, uint32_t type, uint64_t count)
{
    struct step *step = &rig->step;
    REQUIRE(rig_init(rig, "sum", (struct job_types){.in = type}, count));
    uint32_t bits = 1 + (uint32_t)test_random_below(CPU_DIGIT_BITS),
             shift = (uint32_t)test_random_below(2) * bits;
    draw_keys(rig, STEP_SPLIT, 1 + test_random_below(2ULL << (shift + bits)), shift, bits);
    step->record_size = type_info(type)->size;
    step->start_type = SCAND_U64;
    step->starts = rig_place(&rig->starts, SCAND_U64, step->segments.count + 1, PACKED);
    u64 *starts = memset(rig_element(&step->starts, 0), 0, (step->segments.count + 1) * sizeof *starts);
    for (uint64_t i = 0; i < count; i++)
        starts[entry_of(step, i) + 1]++;
    for (uint64_t j = 0; j < step->segments.count; j++)
        starts[j + 1] += starts[j];
    step->in = place_records(step, &rig->in, straight());
    for (uint64_t i = 0; i < count; i++)
        test_random_bytes(rig_element(&step->in, i), step->record_size);
    step->out = place_records(step, &rig->out, straight());
    step->run_keys = rig_place(&rig->keys, SCAND_U32, count, PACKED);
}

/* It uses the starts up. */
static bool split_is_right(const struct step *step)
{
    bool is_right = true;
    for (uint64_t i = 0; i < step->count; i++) {
        uint64_t place = (*(u64 *)rig_element(&step->starts, entry_of(step, i)))++, number;
        type_convert(SCAND_U64, &i, step->record_size == sizeof(u32) ? SCAND_U32 : SCAND_U64, &number);
        if (step->out.buffer)
            is_right &= memcmp(rig_element(&step->out, place),
                               step->in.buffer ? rig_element(&step->in, i) : &number, step->record_size) == 0;
        if (step->run_keys.buffer)
            is_right &= *(u32 *)rig_element(&step->run_keys, place) == key_at(step, i);
    }
    return is_right;
}

static struct step merge_of(struct rig *rig)
{
    struct step merge = rig->step;
    merge.kind = STEP_MERGE;
    merge.run_keys = (struct operand){0};
    merge.in = merge.out;
    merge.out = place_records(&merge, &rig->totals, straight());
    return merge;
}

static bool merge_undoes(struct rig *rig, struct engine *engine)
{
    struct step merge = merge_of(rig);
    bool is_right = run_whole(engine, &merge, NULL, NULL) == RUN_DONE;
    for (uint64_t i = 0; i < merge.count; i++)
        is_right &= memcmp(rig_element(&merge.out, i), rig_element(&rig->step.in, i), merge.record_size) == 0;
    return is_right;
}

TEST(a_split_is_stable_and_a_merge_undoes_it)
{
    static const uint32_t types[] = {SCAND_U32, SCAND_U64, SCAND_U8, SCAND_U16, SCAND_C128};
    struct engine *engines[] = {rig_engine(1, NULL), rig_engine(3, NULL)};
    for (unsigned round = 0; round < 120; round++) {
        struct rig rig;
        struct step *step = &rig.step;
        struct engine *engine = engines[test_random_below(2)];
        init_split(&rig, types[round % COUNT_OF(types)], draw_count(round));
        struct operand *absent[] = {&step->run_keys, &step->carries, &step->out, &step->in};
        *absent[test_random_below(round % COUNT_OF(types) < 2 ? 4 : 3)] = (struct operand){0};
        rig_run(&rig, engine);
        if (step->in.buffer && step->out.buffer)
            CHECK(merge_undoes(&rig, engine), "round %u did not come back", round);
        CHECK(split_is_right(step), "round %u is wrong", round);
        rig_free(&rig);
    }
    for (size_t i = 0; i < COUNT_OF(engines); i++)
        engines[i]->destroy(engines[i]);
}

static bool is_poison_after(const struct buffer *buffer, const struct operand *array, uint64_t count)
{
    const uint8_t *after = rig_element(array, count), *end = buffer->data + buffer->size;
    return memcmp(after, after + 1, (size_t)(end - after - 1)) == 0 && *after == buffer->data[0];
}

TEST(keys_that_change_after_their_tally_take_no_split_outside_its_arrays)
{
    struct engine *engine = rig_engine(1, NULL);
    for (unsigned round = 0; round < 40; round++) {
        struct rig rig;
        struct step *step = &rig.step;
        init_split(&rig, SCAND_U64, draw_count(round));
        step->out = place_records(step, &rig.out, PACKED);
        for (uint64_t i = 0; i < step->count; i++)
            set_key(step, i, round % 2 ? test_random() : step->segments.per_line - 1);
        rig_run(&rig, engine);
        CHECK(is_poison_after(&rig.out, &step->out, step->count) &&
                  is_poison_after(&rig.keys, &step->run_keys, step->count),
              "round %u wrote past an end", round);
        rig_free(&rig);
    }
    engine->destroy(engine);
}

/* ---- Bounds ---- */

TEST(bounds_count_the_keys_below_each_group_however_dense_they_are)
{
    struct engine *engine = rig_engine(3, NULL);
    for (unsigned round = 0; round < 48; round++) {
        struct rig rig;
        struct step *step = &rig.step;
        uint32_t type = round % 3 ? SCAND_U32 : SCAND_U64;
        uint64_t groups = 1 + (test_random_below(200000) >> test_random_below(4) * 5), key = 0;
        REQUIRE(rig_init(&rig, "sum", (struct job_types){.in = type}, draw_count(round)));
        *step = (struct step){.kind = STEP_BOUNDS,
                              .op = step->op,
                              .count = step->count,
                              .record_size = type_info(type)->size,
                              .segments = {CUT_BY_GROUPS, CHUNK_GRAIN, .mark_type = SCAND_U32,
                                           .count = groups + 1, .per_line = groups}};
        step->marks = rig_place(&rig.marks, SCAND_U32, step->count, PACKED);
        step->totals = rig_place(&rig.totals, type, groups + 1, PACKED);
        for (uint64_t i = 0; i < step->count; i++) {
            key +=
                test_random_below(step->count) < groups ? test_random_below(3 + 2 * groups / step->count) : 0;
            set_key(step, i, min_u64(key, groups - 1));
        }
        rig_run(&rig, engine);
        bool is_right = true;
        for (uint64_t j = 0, below = 0, bound; j <= groups; j++) {
            while (below < step->count && key_at(step, below) < j)
                below++;
            type_convert(type, rig_element(&step->totals, j), SCAND_U64, &bound);
            is_right &= bound == below;
        }
        CHECK(is_right, "round %u is wrong", round);
        rig_free(&rig);
    }
    engine->destroy(engine);
}
