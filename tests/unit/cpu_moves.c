/* Selects, repeats, copies and fields on the CPU engine: many tiles on several threads, with pauses, on each
 * instruction set, and while the client rewrites what says where elements go. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/engine/cpu/pipeline.h"
#include "tests/support/test.h"
#include "tests/unit/cpu_rig.h"
#include "tests/unit/operator_rig.h"

enum { POISON = 0xa5, MARGIN = 256, MOST_ARRAYS = 12, THREADS = 4 };

/* A step, and the buffers of its packed arrays, which have poison around them. */
struct mover {
    struct step step;
    struct field fields[4];
    struct buffer buffers[MOST_ARRAYS];
    unsigned buffer_count, pauses;
    struct outcome outcome;
    scand_error err;
};

static void mover_init(struct mover *m, enum step_kind kind, uint64_t count, uint32_t record_size)
{
    *m = (struct mover){.step = {.kind = kind,
                                 .op = SCAND_SUM,
                                 .record_size = record_size,
                                 .count = count,
                                 .line_length = count,
                                 .index_step = 1}};
}

static void mover_free(struct mover *m)
{
    while (m->buffer_count > 0)
        free(m->buffers[--m->buffer_count].data);
}

static struct operand poisoned(struct mover *m, uint64_t count, size_t size)
{
    REQUIRE(m->buffer_count < MOST_ARRAYS);
    struct buffer *buffer = &m->buffers[m->buffer_count++];
    rig_poison(buffer, MARGIN + count * size + MARGIN);
    return (struct operand){buffer, MARGIN, .layout.stride = (int64_t)size};
}

static struct operand drawn(struct mover *m, uint64_t count, size_t size)
{
    struct operand operand = poisoned(m, count, size);
    test_random_bytes(operand_start(&operand), count * size);
    return operand;
}

static struct operand copy_of(struct mover *m, const struct operand *operand)
{
    struct operand copy = poisoned(m, operand->buffer->size - MARGIN - MARGIN, 1);
    memcpy(copy.buffer->data, operand->buffer->data, copy.buffer->size);
    copy.layout = operand->layout;
    return copy;
}

static bool are_equal(const struct operand *a, const struct operand *b)
{
    return memcmp(a->buffer->data, b->buffer->data, a->buffer->size) == 0;
}

static bool is_poison(const uint8_t *bytes, size_t size)
{
    return size == 0 || (bytes[0] == POISON && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static bool has_whole_margins(const struct mover *m)
{
    for (const struct buffer *b = m->buffers; b < m->buffers + m->buffer_count; b++)
        if (!is_poison(b->data, MARGIN) || !is_poison(b->data + b->size - MARGIN, MARGIN))
            return false;
    return true;
}

/* It is asked to pause in every turn. */
static int run_in_turns(struct mover *m, struct engine *engine)
{
    struct run run;
    REQUIRE(run_make(engine, &m->step, &run, NULL) == 0);
    run.pause_at = 0;
    int state;
    while ((state = turn_take(engine, &run, &m->err)) == RUN_PAUSED)
        m->pauses++;
    m->outcome = run.outcome;
    return state;
}

static uint32_t random_record_size(void)
{
    static const uint32_t sizes[] = {1, 2, 3, 4, 4, 8, 12, 16, 24, 32, 50, 128};
    return sizes[test_random_below(COUNT_OF(sizes))];
}

/* Often enough for every thread. */
static uint64_t random_count(uint32_t size)
{
    return test_random_below(test_random_below(3) ? (THREADS + 1ULL) * JOB_BYTES_PER_THREAD / max_u64(size, 8)
                                                  : 200);
}

/* ---- Selects ---- */

/* A mark's highest bit does not count, like a float's sign. */
static bool *draw_mask(struct mover *m, uint64_t percent)
{
    static const uint32_t types[] = {SCAND_U8, SCAND_F16, SCAND_F32, SCAND_F64, SCAND_C128};
    struct segments *segments = &m->step.segments;
    segments->mark_type = types[test_random_below(COUNT_OF(types))];
    size_t size = scand_type_size(segments->mark_type);
    memset(segments->later_mask, 0xff, size);
    ((uint8_t *)segments->later_mask)[size - 1] = 0x7f;
    m->step.marks = poisoned(m, m->step.count, size);
    bool *truths = malloc(m->step.count + 1);
    REQUIRE(truths);
    for (uint64_t i = 0; i < m->step.count; i++) {
        uint8_t *mark = memset(rig_element(&m->step.marks, i), 0, size);
        uint64_t bit = test_random_below(8 * size - 1);
        truths[i] = test_random_below(100) < percent;
        mark[size - 1] = (uint8_t)(i << 7);
        mark[bit / 8] |= (uint8_t)(truths[i] << bit % 8);
    }
    return truths;
}

static void put_if_it_fits(const struct operand *array, uint64_t room, uint64_t i, const void *element)
{
    if (i < room)
        memcpy(rig_element(array, i), element, (size_t)array->layout.stride);
}

static void check_select(struct mover *m, struct engine *engine, uint64_t percent, bool is_in_place)
{
    struct step *step = &m->step;
    bool *truths = draw_mask(m, percent);
    step->first_index = test_random_below(1000);
    step->position_type = test_random_below(2) ? SCAND_I32 : SCAND_U64;
    step->kept_count_type = SCAND_U32;
    uint64_t room = step->segments.count =
        is_in_place || test_random_below(2) ? step->count : step->count / 3;
    step->others_room = test_random_below(2) ? step->count : step->count / 3;
    step->in = drawn(m, step->count, step->record_size);
    step->out = is_in_place ? step->in : poisoned(m, room, step->record_size);
    step->others = poisoned(m, step->others_room, step->record_size);
    step->positions = poisoned(m, room, scand_type_size(step->position_type));
    step->kept_count = poisoned(m, 1, sizeof(u32));

    struct operand out = copy_of(m, &step->out), others = copy_of(m, &step->others),
                   positions = copy_of(m, &step->positions);
    uint64_t kept = 0;
    for (uint64_t i = 0; i < step->count; kept += truths[i++]) {
        if (truths[i]) {
            put_if_it_fits(&out, room, kept, rig_element(&step->in, i));
            put_if_it_fits(&positions, room, kept, &(uint64_t){step->first_index + i});
        } else {
            put_if_it_fits(&others, step->others_room, i - kept, rig_element(&step->in, i));
        }
    }
    REQUIRE(run_in_turns(m, engine) == RUN_DONE);
    CHECK(m->outcome.segments == kept && *(u32 *)operand_start(&step->kept_count) == kept &&
              are_equal(&out, &step->out) && are_equal(&others, &step->others) &&
              are_equal(&positions, &step->positions) && has_whole_margins(m),
          "%" PRIu64 " of %" PRIu64 " records of %u bytes, in place %d", kept, step->count, step->record_size,
          is_in_place);
    free(truths);
    mover_free(m);
}

TEST_ON_EACH_ISA(a_select_writes_what_a_serial_loop_does)
{
    static const uint64_t percents[] = {0, 1, 50, 99, 100};
    struct engine *engine = rig_engine(THREADS, isa);
    for (unsigned i = 0; i < 20; i++) {
        struct mover m;
        uint32_t size = random_record_size();
        mover_init(&m, STEP_SELECT, random_count(size), size);
        check_select(&m, engine, percents[i % COUNT_OF(percents)], i % 2);
    }
    engine->destroy(engine);
}

TEST(a_long_select_in_place_pauses_and_goes_on)
{
    struct engine *engine = rig_engine(THREADS, NULL);
    struct mover m;
    mover_init(&m, STEP_SELECT, LEAST_BYTES_TO_BYPASS_CACHE / 4 + 5, 12);
    check_select(&m, engine, 90, true);
    CHECK(m.pauses > 0, "it did not pause");
    engine->destroy(engine);
}

/* ---- Repeats ---- */

/* One segment in `one_in` has a random length, and the others are empty. With 0, all are the longest. */
static u64 *cut_at_random(struct mover *m, uint64_t segments, uint64_t longest, uint64_t one_in)
{
    m->step.segments = (struct segments){CUT_BY_OFFSETS, 1, .mark_type = SCAND_U64, .count = segments};
    m->step.marks = poisoned(m, segments + 1, sizeof(u64));
    u64 *offsets = operand_start(&m->step.marks);
    offsets[0] = 0;
    for (uint64_t j = 0; j < segments; j++)
        offsets[j + 1] = offsets[j] + (!one_in                     ? longest
                                       : test_random_below(one_in) ? 0
                                                                   : test_random_below(longest + 1));
    m->step.count = m->step.line_length = offsets[segments];
    m->step.in = drawn(m, segments, m->step.record_size);
    m->step.out = poisoned(m, m->step.count, m->step.record_size);
    return offsets;
}

TEST_ON_EACH_ISA(a_repeat_writes_what_a_serial_loop_does)
{
    static const struct {
        uint64_t longest, one_in;
    } shapes[] = {{0, 1}, {2, 1}, {40, 20}, {100000, 50000}, {1, 0}, {2, 0}, {3, 0}, {11, 0}};
    struct engine *engine = rig_engine(THREADS, isa);
    for (unsigned i = 0; i < 48; i++) {
        struct mover m;
        uint32_t size = random_record_size();
        mover_init(&m, STEP_REPEAT, 0, size);
        uint64_t segments = random_count(size);
        const u64 *offsets = cut_at_random(&m, segments, shapes[i % 8].longest, shapes[i % 8].one_in);
        struct operand out = copy_of(&m, &m.step.out);
        for (uint64_t j = 0; j < segments; j++)
            for (uint64_t at = offsets[j]; at < offsets[j + 1]; at++)
                memcpy(rig_element(&out, at), rig_element(&m.step.in, j), size);
        CHECK(run_in_turns(&m, engine) == RUN_DONE && are_equal(&out, &m.step.out),
              "%" PRIu64 " segments of %u bytes", segments, size);
        mover_free(&m);
    }
    engine->destroy(engine);
}

TEST(a_repeat_with_a_bad_offset_writes_nothing)
{
    struct engine *engine = rig_engine(THREADS, NULL);
    struct mover m;
    mover_init(&m, STEP_REPEAT, 0, 4);
    cut_at_random(&m, 300000, 3, 1)[250000] = 7;
    CHECK(run_in_turns(&m, engine) == SCAND_ERR_INVALID && strstr(m.err.message, "offsets[250000] is 7"),
          "%s", m.err.message);
    CHECK(is_poison(m.step.out.buffer->data, m.step.out.buffer->size), "it wrote");
    mover_free(&m);
    engine->destroy(engine);
}

TEST(a_repeat_pauses_among_empty_segments)
{
    struct engine *engine = rig_engine(THREADS, NULL);
    struct mover m;
    struct run run;
    mover_init(&m, STEP_REPEAT, 0, 4);
    cut_at_random(&m, 1, 0, 1);
    m.step.segments.count = 1ULL << 40;
    m.step.marks.layout.stride = m.step.in.layout.stride = 0;
    REQUIRE(run_make(engine, &m.step, &run, NULL) == 0);
    run.pause_at = 0;
    REQUIRE(turn_take(engine, &run, NULL) == RUN_PAUSED);
    engine->discard(engine, &run);
    mover_free(&m);
    engine->destroy(engine);
}

/* ---- Indices and fields ---- */

/* Makes one side of a copy an indexed array, whose index is the reverse order. */
static i32 *index_backwards(struct mover *m, struct operand *side)
{
    struct field *field = m->fields;
    uint64_t count = m->step.count;
    *field = (struct field){*side,
                            poisoned(m, count, sizeof(i32)),
                            .size = m->step.record_size,
                            .index_type = SCAND_I32,
                            .length = count,
                            .index_stride = side->layout.stride,
                            .index_name = "index",
                            .index_offset = MARGIN,
                            .index_pitch = sizeof(i32)};
    field->array.layout.stride = 0;
    *side = (struct operand){side->buffer, .field_count = 1, .fields = field};
    i32 *index = operand_start(&field->index);
    for (uint64_t i = 0; i < count; i++)
        index[i] = (i32)(count - 1 - i);
    return index;
}

TEST(the_lowest_bad_index_is_named_and_brings_no_stray_bytes)
{
    enum { COUNT = 1 << 20, LOWEST = 400000 };
    struct engine *engine = rig_engine(THREADS, NULL);
    for (int gathers = 0; gathers < 2; gathers++) {
        struct mover m;
        mover_init(&m, STEP_COPY, COUNT, sizeof(u32));
        m.step.in = drawn(&m, COUNT, sizeof(u32));
        m.step.out = poisoned(&m, COUNT, sizeof(u32));
        const u32 *in = operand_start(&m.step.in), *out = operand_start(&m.step.out);
        i32 *index = index_backwards(&m, gathers ? &m.step.in : &m.step.out);
        for (uint64_t i = LOWEST; i < COUNT; i += 1 + test_random_below(5000))
            index[i] = i % 2 ? COUNT : -1;
        CHECK(run_in_turns(&m, engine) == SCAND_ERR_INVALID && strstr(m.err.message, "index[400000] is -1,"),
              "%s", m.err.message);
        for (uint64_t i = 0; i < COUNT; i++) {
            u32 got = out[gathers ? i : COUNT - 1 - i], source = in[gathers ? COUNT - 1 - i : i];
            REQUIRE(got == (index[i] >= 0 && index[i] < COUNT ? source : gathers ? 0 : POISON * 0x01010101U));
        }
        REQUIRE(has_whole_margins(&m));
        mover_free(&m);
    }
    engine->destroy(engine);
}

/* The same elements as an array for each leaf, each of whose rows follows the last. */
static struct operand split(struct mover *m, const struct operand *whole, const struct user_type *type)
{
    const struct step *step = &m->step;
    for (uint32_t k = 0; k < type->leaf_count; k++) {
        uint32_t size = (uint32_t)scand_type_size(type->leaves[k].type), at = type->leaves[k].offset;
        struct operand array = poisoned(m, step->count, size);
        if (step->width)
            array.layout =
                (struct layout){size, 2, {{step->width, (i64)(size * step->width)}, {step->line_length, 0}}};
        for (uint64_t i = 0; i < step->count; i++)
            memcpy(rig_element(&array, i), (uint8_t *)rig_element(whole, i) + at, size);
        m->fields[k] = (struct field){array, .at = at, .size = size};
    }
    return (struct operand){m->fields->array.buffer, .field_count = type->leaf_count, .fields = m->fields};
}

TEST(a_scan_of_fields_is_that_of_their_records)
{
    static const uint64_t widths[] = {0, 3, 300, 5000};
    struct engine *engine = rig_engine(THREADS, NULL);
    for (unsigned i = 0; i < 2 * COUNT_OF(widths); i++) {
        struct mover m;
        struct step *step = &m.step;
        mover_init(&m, STEP_FOLD, 105000, 0);
        step->op = rig_user_op(RIG_PADDED);
        const struct user_type *type = &step->op->user->in;
        step->width = widths[i / 2];
        step->segments.count = max_u64(step->width, 1);
        step->line_length /= step->segments.count;
        step->in = drawn(&m, step->count, type->size);
        step->out = poisoned(&m, step->count, type->size);
        if (step->width)
            step->in.layout = step->out.layout = (struct layout){
                type->size, 2, {{step->width, (i64)(type->size * step->width)}, {step->line_length, 0}}};
        struct operand out = step->out, right = step->out = copy_of(&m, &out);
        rig_run_serially(step);

        bool splits_input = i % 2;
        step->out = splits_input ? out : split(&m, &out, type);
        step->in = splits_input ? split(&m, &step->in, type) : step->in;
        REQUIRE(run_in_turns(&m, engine) == RUN_DONE && has_whole_margins(&m));
        for (const struct field *field = m.fields; !splits_input && field < m.fields + type->leaf_count;
             field++)
            for (uint64_t e = 0; e < step->count; e++)
                REQUIRE(memcmp(rig_element(&field->array, e), (uint8_t *)rig_element(&right, e) + field->at,
                               field->size) == 0);
        CHECK(!splits_input || are_equal(&out, &right), "width %" PRIu64, step->width);
        mover_free(&m);
    }
    engine->destroy(engine);
}

/* Floats whose products round in f32, but whose sums are exact in f64. */
static void draw_factors(struct operand *records, uint64_t count, const struct user_type *type)
{
    for (uint64_t i = 0; i < count; i++)
        for (const struct user_leaf *leaf = type->leaves; leaf < type->leaves + type->leaf_count; leaf++)
            type_convert(SCAND_I64, &(i64){(i64)test_random_below(60000) - 30000}, leaf->type,
                         (uint8_t *)rig_element(records, i) + leaf->offset);
}

TEST_ON_EACH_ISA(a_dot_product_multiplies_what_its_load_does_and_in_that_type)
{
    static const struct {
        const char *members, *term;
        enum dot_kind kind;
    } cases[] = {
        {"float a, b;", "x.a * x.b", DOT_F32_IN_F32},
        {"float a, b;", "(double)x.b * x.a", DOT_F32_IN_F64},
        {"double a; int unused; double b;", "x.a * x.b", DOT_F64_IN_F64},
        {"float a, b;", "x.b * x.b", DOT_F32_IN_F32},
        {"double a;", "x.a * x.a", DOT_F64_IN_F64},
        {"float a; double b;", "x.a * x.b", DOT_NONE},
        {"double a, b;", "(float)x.a * (float)x.b", DOT_NONE},
        {"double a, b;", "(float)(x.a * x.b)", DOT_NONE},
        {"int a, b;", "x.a * x.b", DOT_NONE},
        {"float a, b;", "x.a * 3", DOT_NONE},
    };
    struct engine *engine = rig_engine(THREADS, isa);
    for (size_t i = 0; i < 3 * COUNT_OF(cases); i++) {
        char file[256];
        snprintf(file, sizeof file,
                 "typedef struct { %s } in; double load(in x) { return %s; }"
                 "double combine(double a, double b) { return a + b; } double identity(void) { return 0; }",
                 cases[i / 3].members, cases[i / 3].term);
        struct user_op *user = rig_parse(file);
        struct evaluator *evaluator;
        REQUIRE(evaluator_create(user, engine->isa, &evaluator, NULL) == 0);
        CHECK(user_dot_kind(user, (uint32_t[2]){0}) == cases[i / 3].kind, "%s", file);

        struct mover m;
        struct step *step = &m.step;
        mover_init(&m, STEP_FOLD, 1 + test_random_below(i % 3 ? 200000 : 100), 0);
        step->op = &(scand_op){.name = file, .user = user, .evaluator = evaluator};
        uint64_t length = divide_up(step->count, i % 3 == 2 ? 3 : 1);
        step->segments = (struct segments){i % 3 == 2 ? CUT_BY_PERIOD : CUT_NONE, length,
                                           .count = divide_up(step->count, length)};
        step->in = poisoned(&m, step->count, user->in.size);
        draw_factors(&step->in, step->count, &user->in);
        struct operand right = step->totals = poisoned(&m, step->segments.count, sizeof(f64));
        rig_run_serially(step);

        step->totals = poisoned(&m, step->segments.count, sizeof(f64));
        step->in = user->in.leaf_count > 1 ? split(&m, &step->in, &user->in) : step->in;
        CHECK(run_in_turns(&m, engine) == RUN_DONE && are_equal(&step->totals, &right), "%s", file);
        mover_free(&m);
        evaluator_destroy(evaluator);
        user_op_destroy(user);
    }
    engine->destroy(engine);
}

TEST(a_record_made_of_fields_has_zeros_for_padding)
{
    struct engine *engine = rig_engine(1, NULL);
    struct mover m;
    struct step *step = &m.step;
    const struct user_type *type = &rig_user_op(RIG_PADDED)->user->in;
    mover_init(&m, STEP_SELECT, 1000, type->size);
    step->segments.count = step->count;
    free(draw_mask(&m, 100));
    struct operand records = drawn(&m, step->count, type->size),
                   right = poisoned(&m, step->count, type->size);
    step->out = poisoned(&m, step->count, type->size);
    step->in = records;
    step->in.offset += (step->count - 1) * type->size;
    step->in.layout.stride *= -1;
    REQUIRE(run_in_turns(&m, engine) == RUN_DONE); /* which leaves the scratch full of them */

    step->in = split(&m, &records, type);
    memset(operand_start(&right), 0, step->count * type->size);
    for (const struct field *field = m.fields; field < m.fields + type->leaf_count; field++)
        for (uint64_t i = 0; i < step->count; i++)
            memcpy((uint8_t *)rig_element(&right, i) + field->at, rig_element(&field->array, i), field->size);
    REQUIRE(run_in_turns(&m, engine) == RUN_DONE && are_equal(&step->out, &right));
    mover_free(&m);
    engine->destroy(engine);
}

/* ---- A client that writes while its job runs. ThreadSanitizer would rightly call it a race. ---- */

#ifndef __SANITIZE_THREAD__
struct meddler {
    volatile u32 *words;
    uint64_t count;
    atomic_bool must_stop;
};

/* Each word is wrong for a moment, by a little or by a lot. */
static void *meddle(void *argument)
{
    struct meddler *meddler = argument;
    for (u32 i = 1; !meddler->must_stop; i++) {
        volatile u32 *word = &meddler->words[i * 2654435761ULL % meddler->count];
        u32 right = *word;
        for (int moment = 0; moment < 100; moment++)
            *word = right ^ 1U << i % 32;
        *word = right;
    }
    return NULL;
}

TEST(a_job_stays_in_its_arrays_whatever_the_client_rewrites)
{
    enum { COUNT = 50000 };
    struct engine *engine = rig_engine(2, NULL);
    for (enum step_kind kind = STEP_COPY; kind <= STEP_REPEAT; kind++) {
        struct mover m;
        mover_init(&m, kind, COUNT, sizeof(u32));
        struct meddler meddler = {.count = COUNT};
        m.step.in = drawn(&m, COUNT, sizeof(u32));
        m.step.out = poisoned(&m, COUNT, sizeof(u32));
        if (kind == STEP_COPY) {
            meddler.words = (u32 *)index_backwards(&m, &m.step.out);
        } else if (kind == STEP_SELECT) {
            free(draw_mask(&m, 50));
            m.step.others = poisoned(&m, m.step.others_room = m.step.segments.count = COUNT, sizeof(u32));
            meddler.words = operand_start(&m.step.marks);
            meddler.count /= sizeof(u32);
        } else {
            meddler.words = (u32 *)cut_at_random(&m, COUNT / 2, 4, 1);
        }
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, meddle, &meddler) == 0);
        for (int round = 0; round < 200; round++) {
            int state = run_in_turns(&m, engine);
            CHECK(state == RUN_DONE || (state == SCAND_ERR_INVALID && kind != STEP_SELECT), "state %d",
                  state);
        }
        meddler.must_stop = true;
        REQUIRE(pthread_join(thread, NULL) == 0);
        CHECK(has_whole_margins(&m), "kind %d wrote outside an array", kind);
        mover_free(&m);
    }
    engine->destroy(engine);
}
#endif
