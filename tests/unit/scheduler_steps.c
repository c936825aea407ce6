/* The scheduler takes a job through its steps, on an engine that only notes what it is asked. */
#include <string.h>

#include "common/error.h"
#include "tests/unit/plan_rig.h"
#include "tests/unit/scheduler_rig.h"

enum { ROOM = 4, STEP_NS = 7 };

/* The engine could not find its job from one of several steps. */
static struct job job;
static uint64_t runs;  /* what the engine finds */
static char calls[16]; /* 'p' for each prepare; for each run, 'r' if it reduces, 's' if it scans */

static void note(char call)
{
    calls[strlen(calls)] = call;
}

static enum readiness examine(struct engine *engine, struct run *run)
{
    run->slots = 1;
    run->batch_key = engine; /* but the steps of one job must not share a batch */
    return run->step->op == &op_latest ? RUN_NEEDS_PREPARING : RUN_READY;
}

static int prepare(struct engine *engine, const struct step *step, scand_error *err)
{
    (void)engine;
    note('p');
    return step->op == &op_latest ? 0 : fail(err, SCAND_ERR_GPU, "this step was ready");
}

static int submit(struct engine *engine, struct run *run, scand_error *err)
{
    (void)engine;
    const struct step *step = run->step;
    job.has_started = true;
    await_flag(&job.is_let_go);
    note(step->out.buffer ? 's' : 'r');
    run->outcome = (struct outcome){.engine_ns = STEP_NS, .segments = step->segments.counts_runs ? runs : 0};
    return run->next ? fail(err, SCAND_ERR_GPU, "it is in a batch") : RUN_DONE;
}

/* A reverse argmin scan by keys, with totals. Its queue may be cancelled during its first step. */
static void run_job(uint64_t runs_to_find, bool cancels)
{
    struct request request = SCAN_OF(SCAND_I32, 0, 100);
    request.op = op_number("argmin");
    request.flags = SCAND_REVERSE;
    request.keys = host_array(2, SCAND_I32);
    request.totals = host_array(3, 0);
    request.segment_count = ROOM;
    runs = runs_to_find;
    memset(calls, 0, sizeof calls);

    struct rig *rig = rig_create();
    rig->engine.examine = examine;
    rig->engine.prepare = prepare;
    rig->engine.submit = submit;
    rig_job(rig, &job, (struct byte_range){0}, (struct byte_range){0});
    job.task.plan = plan_with(&without_gpu, &request);
    scheduler_submit(rig->queues, &job.task);
    await_flag(&job.has_started);
    if (cancels)
        scheduler_cancel(rig->queues, &(scand_error){SCAND_ERR_LOST, "cancelled"});
    job.is_let_go = true;
    rig_await_done(rig, &job);
    rig_destroy(rig);
}

TEST(each_step_is_prepared_in_its_turn_and_their_times_add_up)
{
    run_job(ROOM, false);
    CHECK(strcmp(calls, "rsps") == 0 && !job.task.error.code, "%s: %s", calls, job.task.error.message);
    REQUIRE(job.task.progress.outcome.engine_ns == 3ULL * STEP_NS &&
            job.task.progress.outcome.segments == ROOM);
}

TEST(a_job_without_room_stops_and_keeps_the_number_of_runs)
{
    run_job(ROOM + 1, false);
    CHECK_ERROR(job.task.error, SCAND_ERR_INVALID, "room for 4, but there are 5");
    REQUIRE(strcmp(calls, "r") == 0 && job.task.progress.outcome.segments == ROOM + 1);
}

TEST(a_job_that_has_started_is_cancelled_between_its_steps)
{
    run_job(ROOM, true);
    CHECK_ERROR(job.task.error, SCAND_ERR_LOST, "cancelled");
    CHECK(strcmp(calls, "r") == 0, "%s", calls);
}
