/* The scheduler takes a job through its steps, on an engine that only notes what it is asked. */
#include <semaphore.h>
#include <string.h>

#include "common/error.h"
#include "daemon/sched/scheduler.h"
#include "tests/unit/plan_rig.h"

enum { ROOM = 4, STEP_NS = 7 };

struct rig {
    struct inbox inbox;
    struct engine engine;
    uint64_t runs;  /* what the engine finds */
    char calls[16]; /* 'p' for each prepare; for each run, 'r' if it reduces, 's' if it scans */
    bool pauses;    /* in its first run, until `may_go_on` */
    sem_t has_news, may_go_on;
    struct task task;
    bool is_done;
};

static void note(struct rig *rig, char call)
{
    rig->calls[strlen(rig->calls)] = call;
}

static bool is_ready(struct engine *engine, const struct plan *plan)
{
    (void)engine;
    return plan->op != &op_latest;
}

static int prepare(struct engine *engine, const struct plan *plan, scand_error *err)
{
    note(CONTAINER_OF(engine, struct rig, engine), 'p');
    return plan->op == &op_latest ? 0 : fail(err, SCAND_ERR_GPU, "this step was ready");
}

static int run(struct engine *engine, const struct plan *plan, struct turn *turn, struct outcome *outcome,
               scand_error *err)
{
    (void)turn;
    (void)err;
    struct rig *rig = CONTAINER_OF(engine, struct rig, engine);
    if (rig->pauses && !rig->calls[0]) {
        sem_post(&rig->has_news);
        sem_wait(&rig->may_go_on);
    }
    note(rig, plan->out.buffer ? 's' : 'r');
    *outcome = (struct outcome){.engine_ns = STEP_NS, .segments = plan->segments.counts_runs ? rig->runs : 0};
    return 0;
}

static const void *batch_key(struct engine *engine, const struct plan *plan)
{
    (void)plan;
    return engine; /* a job of several steps runs alone, whatever its key */
}

static bool is_broken(struct engine *engine)
{
    (void)engine;
    return false;
}

static void wake(struct inbox *inbox)
{
    sem_post(&CONTAINER_OF(inbox, struct rig, inbox)->has_news);
}

static void on_done(struct task *task)
{
    CONTAINER_OF(task, struct rig, task)->is_done = true;
}

/* A reverse argmin scan by keys, with totals. Its queue is cancelled while the engine pauses. */
static void run_job(struct rig *rig)
{
    struct request request = SCAN_OF(SCAND_I32, 0, 100);
    request.op = op_number("argmin");
    request.flags = SCAND_REVERSE;
    request.keys = host_array(2, SCAND_I32);
    request.totals = host_array(3, 0);
    request.segment_count = ROOM;
    struct plan plan = plan_with(&without_gpu, &request);

    rig->engine = (struct engine){
        .is_ready = is_ready, .prepare = prepare, .run = run, .batch_key = batch_key, .is_broken = is_broken};
    rig->task = (struct task){.plan = &plan, .done = on_done};
    sem_init(&rig->has_news, 0, 0);
    sem_init(&rig->may_go_on, 0, 0);
    struct scheduler *scheduler;
    struct task_queue queue;
    REQUIRE(scheduler_create((struct engines){.cpu = &rig->engine}, &scheduler, NULL) == 0);
    scheduler_open_inbox(scheduler, &rig->inbox, wake);
    scheduler_open_queue(&rig->inbox, &queue);
    scheduler_submit(&queue, &rig->task);
    if (rig->pauses) {
        sem_wait(&rig->has_news);
        scheduler_cancel(&queue, &(scand_error){SCAND_ERR_LOST, "cancelled"});
        sem_post(&rig->may_go_on);
    }
    while (!rig->is_done) {
        sem_wait(&rig->has_news);
        scheduler_collect(&rig->inbox);
    }
    scheduler_destroy(scheduler);
    rig->task.plan = NULL;
}

TEST(each_step_is_prepared_in_its_turn_and_their_times_add_up)
{
    struct rig rig = {.runs = ROOM};
    run_job(&rig);
    CHECK(strcmp(rig.calls, "rsps") == 0 && !rig.task.error.code, "%s: %s", rig.calls,
          rig.task.error.message);
    REQUIRE(rig.task.progress.outcome.engine_ns == 3ULL * STEP_NS &&
            rig.task.progress.outcome.segments == ROOM);
}

TEST(a_job_without_room_stops_and_keeps_the_number_of_runs)
{
    struct rig rig = {.runs = ROOM + 1};
    run_job(&rig);
    CHECK_ERROR(rig.task.error, SCAND_ERR_INVALID, "room for 4, but there are 5");
    REQUIRE(strcmp(rig.calls, "r") == 0 && rig.task.progress.outcome.segments == ROOM + 1);
}

TEST(a_job_that_has_started_is_cancelled_between_its_steps)
{
    struct rig rig = {.runs = ROOM, .pauses = true};
    run_job(&rig);
    CHECK_ERROR(rig.task.error, SCAND_ERR_LOST, "cancelled");
    CHECK(strcmp(rig.calls, "r") == 0, "%s", rig.calls);
}
