/* The CPU engine yields its turn in every form of job, and goes on as if it had not. */
#include <pthread.h>
#include <string.h>

#include "common/error.h"
#include "common/util.h"
#include "daemon/engine/cpu/pipeline.h"
#include "tests/support/test.h"
#include "tests/unit/cpu_rig.h"

/* ---- A turn that another job takes ---- */

struct rival {
    struct turn turn;
    struct engine *engine;
    struct rig job;
    int job_status;
    unsigned yields, cancels_at; /* 0: never */
    uint64_t away_ns;
};

static void *run_rival(void *argument)
{
    struct rival *rival = argument;
    struct outcome outcome;
    rival->job_status |= rival->engine->run(rival->engine, &rival->job.step, NULL, &outcome, NULL);
    return NULL;
}

static int yield(struct turn *turn, scand_error *err)
{
    struct rival *rival = CONTAINER_OF(turn, struct rival, turn);
    uint64_t start = now_ns();
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, run_rival, rival) == 0);
    pthread_join(thread, NULL);
    rival->away_ns += now_ns() - start;
    if (++rival->yields == 3)
        turn->is_wanted = false;
    return rival->yields == rival->cancels_at ? fail(err, SCAND_ERR_CANCELLED, "called off") : 0;
}

/* Its job overwrites the threads' scratch, and the first time has them move to a larger one. */
static void rival_init(struct rival *rival, unsigned threads, bool is_wanted, unsigned cancels_at)
{
    *rival = (struct rival){{is_wanted, .yield = yield}, rig_engine(threads, NULL), .cancels_at = cancels_at};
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
    CHECK(rival->job_status == 0, "the other job failed");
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

TEST(a_job_that_yields_gets_the_same_bits_and_is_not_charged_for_waiting)
{
    for (enum form form = 0; form < FORMS; form++) {
        struct rig alone, shared;
        struct engine *idle = rig_engine(1, NULL);
        init_job(&alone, form);
        rig_run(&alone, idle);
        for (unsigned threads = 1; threads <= 2; threads++) {
            struct rival rival;
            struct outcome outcome;
            scand_error err;
            rival_init(&rival, threads, true, 0);
            init_job(&shared, form);
            uint64_t start = now_ns();
            REQUIRE_OK(rival.engine->run(rival.engine, &shared.step, &rival.turn, &outcome, &err), err);
            CHECK(outcome.engine_ns <= now_ns() - start - rival.away_ns, "form %d was charged for waiting",
                  form);
            CHECK(rival.yields > 0, "form %d did not yield", form);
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
    struct rival rival;
    struct rig rig;
    rival_init(&rival, 2, false, 1);
    init_job(&rig, WHOLE_STRIPS);
    CHECK(rival.engine->run(rival.engine, &rig.step, &rival.turn, &(struct outcome){0}, NULL) == 0 &&
              rival.yields == 0,
          "it yielded");
    rig_free(&rig);
    rival_free(&rival);
}

TEST(a_copy_yields_and_goes_on)
{
    struct rival rival;
    struct rig rig;
    rival_init(&rival, 2, true, 0);
    REQUIRE(rig_init(&rig, "sum", (struct job_types){.in = SCAND_U8}, 96 * MIB + 5));
    rig_place_input(&rig, (struct placing){.shift = 3, .step = 1});
    rig_place_output(&rig, (struct placing){.shift = 3, .step = 1});
    uint8_t *in = rig_element(&rig.step.in, 0);
    for (uint64_t i = 0; i < rig.step.count; i += 61)
        in[i] = (uint8_t)i;
    memset(rig_element(&rig.step.out, 0), 1, rig.step.count);
    rig.step.is_copy = true;
    REQUIRE(rival.engine->run(rival.engine, &rig.step, &rival.turn, &(struct outcome){0}, NULL) == 0);
    CHECK(rival.yields > 0, "it did not yield");
    CHECK(memcmp(rig.in.data, rig.out.data, rig.in.size) == 0, "the copy is wrong");

    rival.turn.is_wanted = true;
    rival.cancels_at = rival.yields + 1;
    CHECK(rival.engine->run(rival.engine, &rig.step, &rival.turn, &(struct outcome){0}, NULL) ==
              SCAND_ERR_CANCELLED,
          "it was not cancelled");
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

TEST(a_failed_yield_ends_any_job_at_once)
{
    for (unsigned i = 0; i < 2 * ENDLESS_FORMS; i++) {
        struct rival rival;
        struct rig rig;
        scand_error err = {0};
        rival_init(&rival, 1 + i % 2, true, 2);
        init_endless(&rig, i / 2);
        scand_carry before = rig.extras->carry_out;
        int status = rival.engine->run(rival.engine, &rig.step, &rival.turn, &(struct outcome){0}, &err);
        CHECK(status == SCAND_ERR_CANCELLED && rival.yields == 2, "form %u: status %d after %u yields", i / 2,
              status, rival.yields);
        CHECK_ERROR(err, SCAND_ERR_CANCELLED, "called off");
        CHECK(memcmp(&before, &rig.extras->carry_out, sizeof before) == 0, "it wrote a carry");
        rig_free(&rig);
        rival_free(&rival);
    }
}
