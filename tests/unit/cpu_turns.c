/* The CPU engine pauses in every form of job, and goes on as if it had not. */
#include <pthread.h>
#include <string.h>

#include "common/util.h"
#include "daemon/engine/cpu/pipeline.h"
#include "tests/support/test.h"
#include "tests/unit/cpu_rig.h"

/* ---- A job that runs in another's pauses ---- */

struct rival {
    struct engine *engine;
    struct rig job;
    unsigned pauses;
    uint64_t away_ns;
};

/* A turn on a thread of its own, since a paused job must need nothing of the last one's. */
struct attempt {
    struct engine *engine;
    struct run *run;
    int state;
};

static void *take_turn(void *argument)
{
    struct attempt *attempt = argument;
    attempt->state = turn_take(attempt->engine, attempt->run, NULL);
    return NULL;
}

/* Asks for `most_pauses`, and returns the state after the last. */
static int run_with_rival(struct rival *rival, const struct step *step, struct run *run, unsigned most_pauses)
{
    REQUIRE(run_make(rival->engine, step, run, NULL) == 0);
    run->pause_at = 0;
    struct attempt attempt = {rival->engine, run, RUN_PAUSED};
    for (rival->pauses = 0; attempt.state == RUN_PAUSED && rival->pauses < most_pauses;) {
        pthread_t thread;
        if (rival->pauses % 2)
            REQUIRE(pthread_create(&thread, NULL, take_turn, &attempt) == 0 &&
                    pthread_join(thread, NULL) == 0);
        else
            take_turn(&attempt);
        rival->pauses += attempt.state == RUN_PAUSED;
        uint64_t start = now_ns();
        CHECK(run_whole(rival->engine, &rival->job.step, NULL, NULL) == 0, "the other job failed");
        rival->away_ns += now_ns() - start;
    }
    run->pause_at = NO_DEADLINE;
    return attempt.state;
}

static void finish_with_rival(struct rival *rival, const struct step *step, struct run *run)
{
    int state = run_with_rival(rival, step, run, 3);
    REQUIRE((state == RUN_PAUSED ? turn_take(rival->engine, run, NULL) : state) == RUN_DONE && !run->cursor);
}

/* Its job overwrites the threads' scratch, and the first time has them move to a larger one. */
static void rival_init(struct rival *rival, unsigned threads)
{
    *rival = (struct rival){.engine = rig_engine(threads, NULL)};
    struct step *step = &rival->job.step;
    rig_init_user(&rival->job, RIG_LARGEST, 0);
    step->count = step->line_length = rig_tile_length(&rival->job) * TILES_PER_THREAD * threads;
    step->segments = (struct segments){CUT_BY_PERIOD, 2, .count = step->count / 2};
    step->carry_out = (struct operand){0};
    rig_place_input(&rival->job, (struct placing){.step = -1});
    step->totals =
        rig_place_results(&rival->job, &rival->job.totals, step->count / 2, (struct placing){.step = -1});
}

static void rival_free(struct rival *rival)
{
    rig_free(&rival->job);
    rival->engine->destroy(rival->engine);
}

/* ---- Jobs that round, and take some milliseconds ---- */

enum form { LINE, OFFSETS, SPLIT_COLUMNS, WHOLE_STRIPS, USERS_LINE, FORMS };

static void cut_in_sevens(struct rig *rig)
{
    struct segments *segments = &rig->step.segments;
    *segments =
        (struct segments){CUT_BY_OFFSETS, .mark_type = SCAND_U32, .count = divide_up(rig->step.count, 7)};
    rig->step.marks = rig_place(&rig->marks, SCAND_U32, segments->count + 1, PACKED);
    for (uint64_t j = 0; j <= segments->count; j++)
        *(u32 *)rig_element(&rig->step.marks, j) = (u32)min_u64(7 * j, rig->step.count);
}

/* In place, so that no part can be done twice unseen. */
static void init_job(struct rig *rig, enum form form)
{
    struct step *step = &rig->step;
    if (form == USERS_LINE)
        rig_init_user(rig, RIG_ROUNDING, 1 << 20);
    else
        REQUIRE(rig_init(rig, "logsumexp", (struct job_types){.in = SCAND_F64}, 1 << 19));
    step->width = form == SPLIT_COLUMNS ? 4 : form == WHOLE_STRIPS ? 4096 : 0;
    step->line_length = step->count / max_u64(step->width, 1);
    step->segments.count = max_u64(step->width, 1);
    if (form == OFFSETS)
        cut_in_sevens(rig);
    if (step->segments.count > 1)
        step->carry_out = (struct operand){0};
    step->totals = rig_place_results(rig, &rig->totals, step->segments.count,
                                     (struct placing){.step = 1, .wraps = {step->width}});
    rig_place_input(rig, (struct placing){.step = 1, .wraps = {step->width, step->line_length}});
    step->out = step->in;
    f64 *elements = rig_element(&step->in, 0);
    for (uint64_t i = 0; i < step->count; i++)
        elements[i] = (f64)(i64)(i * 0x9e3779b97f4a7c15) / 3e18;
}

TEST(a_job_that_pauses_gets_the_same_bits_and_is_not_charged_for_waiting)
{
    for (enum form form = 0; form < FORMS; form++) {
        struct rig alone, shared;
        struct engine *idle = rig_engine(1, NULL);
        init_job(&alone, form);
        rig_run(&alone, idle);
        for (unsigned threads = 1; threads <= 2; threads++) {
            struct rival rival;
            struct run run;
            rival_init(&rival, threads);
            init_job(&shared, form);
            uint64_t start = now_ns();
            finish_with_rival(&rival, &shared.step, &run);
            CHECK(run.outcome.engine_ns <= now_ns() - start - rival.away_ns,
                  "form %d was charged for waiting", form);
            CHECK(rival.pauses > 0, "form %d did not pause", form);
            CHECK(rig_has_the_same_bits(&alone, &shared), "form %d on %u threads differs", form, threads);
            rig_free(&shared);
            rival_free(&rival);
        }
        rig_free(&alone);
        idle->destroy(idle);
    }
}

TEST(a_turn_that_nobody_wants_is_kept)
{
    struct engine *engine = rig_engine(2, NULL);
    struct rig rig;
    init_job(&rig, WHOLE_STRIPS);
    CHECK(run_whole(engine, &rig.step, NULL, NULL) == RUN_DONE, "it paused");
    rig_free(&rig);
    engine->destroy(engine);
}

TEST(a_copy_pauses_and_goes_on)
{
    struct rival rival;
    struct rig rig;
    struct run run;
    rival_init(&rival, 2);
    REQUIRE(rig_init(&rig, "sum", (struct job_types){.in = SCAND_U8}, 96 * MIB + 5));
    rig_place_input(&rig, (struct placing){.shift = 3, .step = 1});
    rig_place_output(&rig, (struct placing){.shift = 3, .step = 1});
    uint8_t *in = rig_element(&rig.step.in, 0);
    for (uint64_t i = 0; i < rig.step.count; i += 61)
        in[i] = (uint8_t)i;
    memset(rig_element(&rig.step.out, 0), 1, rig.step.count);
    rig.step.kind = STEP_BYTES;
    finish_with_rival(&rival, &rig.step, &run);
    CHECK(rival.pauses > 0, "it did not pause");
    CHECK(memcmp(rig.in.data, rig.out.data, rig.in.size) == 0, "the copy is wrong");

    REQUIRE(run_with_rival(&rival, &rig.step, &run, 1) == RUN_PAUSED);
    rival.engine->discard(rival.engine, &run);
    CHECK(!run.cursor, "it was not discarded");
    rig_free(&rig);
    rival_free(&rival);
}

/* ---- Jobs that would take hours, over one element that is repeated ---- */

enum endless { TILES, PATCHES, STRIPS, CHECK_OF_OFFSETS, SEARCH_OF_OFFSETS, EMPTY_LINES, ENDLESS_FORMS };

static void init_endless(struct rig *rig, enum endless form)
{
    const uint64_t many = 1ULL << 50;
    struct step *step = &rig->step;
    REQUIRE(rig_init(rig, "sum", (struct job_types){.in = SCAND_F64}, 1));
    rig_place_input(rig, (struct placing){.step = 0});
    step->count = step->line_length = form == CHECK_OF_OFFSETS || form == EMPTY_LINES ? 0 : many;
    if (form == PATCHES || form == STRIPS) {
        step->segments.count = step->width = form == PATCHES ? 2 : 8192;
        step->line_length /= step->width;
        step->in.layout = (struct layout){.wrap_count = 2, .wraps = {{step->width}, {step->line_length}}};
        step->totals.layout = (struct layout){.wrap_count = 1, .wraps = {{step->width}}};
    } else if (form == EMPTY_LINES) {
        step->segments = (struct segments){CUT_BY_PERIOD, 1, .count = many};
    } else if (form != TILES) {
        step->segments = (struct segments){CUT_BY_OFFSETS, .mark_type = SCAND_U64, .count = many};
        step->marks = rig_place(&rig->marks, SCAND_U64, 1, (struct placing){.step = 0});
        *(u64 *)rig_element(&step->marks, 0) = 0;
    }
    if (form != TILES)
        step->carry_out = (struct operand){0};
}

TEST(any_job_pauses_soon_and_can_then_be_discarded)
{
    for (unsigned i = 0; i < 2 * ENDLESS_FORMS; i++) {
        struct rival rival;
        struct rig rig;
        struct run run;
        rival_init(&rival, 1 + i % 2);
        init_endless(&rig, i / 2);
        scand_carry before = rig.extras->carry_out;
        int state = run_with_rival(&rival, &rig.step, &run, 2);
        REQUIRE(CHECK(state == RUN_PAUSED && rival.pauses == 2, "form %u: state %d after %u pauses", i / 2,
                      state, rival.pauses));
        rival.engine->discard(rival.engine, &run);
        CHECK(!run.cursor, "it was not discarded");
        CHECK(memcmp(&before, &rig.extras->carry_out, sizeof before) == 0, "it wrote a carry");
        rig_free(&rig);
        rival_free(&rival);
    }
}

/* ---- Side by side ---- */

TEST(turns_of_one_thread_each_run_side_by_side_and_hold_up_no_poll)
{
    enum { JOBS = 3 };
    struct engine *engine = rig_engine(JOBS, NULL);
    struct rig rigs[JOBS];
    struct run runs[JOBS];
    for (int i = 0; i < JOBS; i++) {
        init_endless(&rigs[i], TILES);
        rigs[i].step.count = i + 1 < JOBS ? rigs[i].step.count : 100000;
        *(f64 *)rig_element(&rigs[i].step.in, 0) = 2;
        REQUIRE(run_make(engine, &rigs[i].step, &runs[i], NULL) == 0);
        runs[i].slots = 1;
        REQUIRE(engine->submit(engine, &runs[i], NULL) == RUN_BUSY);
    }
    for (int i = 0; i + 1 < JOBS; i++)
        REQUIRE(engine->poll(engine, &runs[i], NULL) == RUN_BUSY);
    REQUIRE(turn_finish(engine, &runs[JOBS - 1], RUN_BUSY, NULL) == RUN_DONE);
    CHECK(f64_from_bits(rigs[JOBS - 1].extras->total[0]) == 200000, "the short job is wrong");
    for (int i = 0; i + 1 < JOBS; i++) {
        runs[i].pause_at = 0;
        REQUIRE(turn_finish(engine, &runs[i], RUN_BUSY, NULL) == RUN_PAUSED);
        engine->discard(engine, &runs[i]);
    }
    for (int i = 0; i < JOBS; i++)
        rig_free(&rigs[i]);
    engine->destroy(engine);
}
