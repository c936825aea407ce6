#include "tests/unit/scheduler_rig.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/error.h"
#include "common/util.h"
#include "tests/support/test.h"

enum { NAP_US = 50 };

static struct job *job_of(const struct step *step)
{
    return CONTAINER_OF(step, struct job, plan.whole);
}

void await_flag(const atomic_bool *flag)
{
    while (!*flag)
        usleep(NAP_US);
}

uint64_t rig_read(const struct job *job)
{
    const struct byte_range *range = &job->plan.footprint.ranges[0];
    uint64_t hash = job->task.id;
    for (uint64_t i = range->begin; i < range->end; i++)
        hash = (hash ^ range->buffer->data[i]) * 0x100000001b3;
    return hash;
}

void rig_write(const struct job *job, uint64_t hash)
{
    const struct byte_range *range = &job->plan.footprint.ranges[1];
    for (uint64_t i = range->begin; i < range->end; i++)
        range->buffer->data[i] = (uint8_t)((hash + i) * 0x9e3779b97f4a7c15 >> 56);
}

/* ---- The engine ---- */

static int compile(struct engine *engine, const struct step *step, scand_error *err)
{
    (void)engine, (void)err;
    struct job *job = job_of(step);
    job->is_compiling = true;
    await_flag(&job->is_let_go);
    job->is_compiled = true;
    return 0;
}

static enum readiness examine(struct engine *engine, struct run *run)
{
    const struct job *job = job_of(run->step);
    if (job->needs_compiling && !job->is_compiled)
        return RUN_NEEDS_COMPILING;
    if (job->needs_preparing && !job->is_prepared)
        return RUN_NEEDS_PREPARING;
    run->batch_key = job->key;
    run->is_brief = job->here != NOT_HERE;
    run->slots = job->slots ? job->slots : engine->slots;
    return RUN_READY;
}

static int prepare(struct engine *engine, const struct step *step, scand_error *err)
{
    (void)engine, (void)err;
    struct job *job = job_of(step);
    job->is_preparing = true;
    if (job->is_slow_to_prepare)
        await_flag(&job->is_let_go);
    job->is_prepared = true;
    return 0;
}

static void start(struct engine *engine, struct job *job)
{
    job->rig->fault_count += atomic_exchange(&job->has_started, true) ||
                             examine(engine, &(struct run){.step = job->plan.steps}) != RUN_READY;
    job->hash = rig_read(job);
}

/* All of a batch read before any writes, and the last writes first, so any conflict among them shows. */
static int submit(struct engine *engine, struct run *first, scand_error *err)
{
    (void)err;
    struct job *leader = job_of(first->step);
    struct rig *rig = leader->rig;
    unsigned taken = atomic_fetch_add(&rig->slots_taken[first->step->resource], first->slots);
    rig->fault_count += taken + first->slots > engine->slots || (first->next && !leader->key);
    rig->overlap_count += taken > 0;
    if (first->cursor)
        return RUN_BUSY;
    size_t count = 0;
    for (struct run *run = first; run; run = run->next)
        count++;
    for (struct run *run = first; run; run = run->next) {
        struct job *job = job_of(run->step);
        rig->fault_count += job->key != leader->key || run->step->resource != first->step->resource;
        job->batch_size = job->key ? count : 0;
        run->outcome.segments = job->task.id;
        start(engine, job);
    }
    first->cursor = leader;
    rig->cursor_count++;
    return RUN_BUSY;
}

static void discard(struct engine *engine, struct run *run)
{
    (void)engine;
    job_of(run->step)->rig->cursor_count--;
    run->cursor = NULL;
}

static void write_backwards(const struct run *run)
{
    if (run->next)
        write_backwards(run->next);
    rig_write(job_of(run->step), job_of(run->step)->hash);
}

static int take_slice(struct job *job, const struct run *run)
{
    if (job->slices_done >= job->slices && (!job->is_endless || job->is_let_go))
        return RUN_DONE;
    usleep(NAP_US);
    job->slices_done++;
    return job->key || job->is_stubborn || now_ns() < run->pause_at ? RUN_BUSY : RUN_PAUSED;
}

static int run_here(struct engine *engine, struct run *run, scand_error *err)
{
    (void)err;
    struct job *job = job_of(run->step);
    job->is_here = job->here != IS_DECLINED && !job->was_here;
    job->was_here |= job->is_here;
    if (!job->is_here && job->slots == 1)
        run->slots = 0;
    if (job->here == RUNS_HERE)
        start(engine, job);
    return job->is_here ? RUN_BUSY : RUN_PAUSED;
}

static int poll_here(struct job *job, scand_error *err)
{
    if (job->slices_done++ < job->slices)
        return RUN_BUSY;
    job->is_here = false;
    if (job->here == IS_LEFT_BEHIND)
        return RUN_PAUSED;
    if (job->fails)
        return fail(err, SCAND_ERR_GPU, "it was to fail");
    rig_write(job, job->hash);
    return RUN_DONE;
}

static int poll(struct engine *engine, struct run *run, scand_error *err)
{
    struct job *job = job_of(run->step);
    if (job->is_here)
        return poll_here(job, err);
    int state = take_slice(job, run);
    if (state != RUN_BUSY)
        job->rig->slots_taken[run->step->resource] -= run->slots;
    job->rig->pause_count += state == RUN_PAUSED;
    if (state != RUN_DONE)
        return state;
    discard(engine, run);
    if (job->fails)
        return fail(err, SCAND_ERR_GPU, "it was to fail");
    write_backwards(run);
    return RUN_DONE;
}

static bool is_broken(struct engine *engine)
{
    (void)engine;
    return false;
}

/* ---- The owner ---- */

static void wake(struct inbox *inbox)
{
    sem_post(&CONTAINER_OF(inbox, struct rig, inbox)->has_news);
}

static void on_done(struct task *task)
{
    struct job *job = CONTAINER_OF(task, struct job, task);
    job->done_count++;
    job->done_at = job->rig->done_count++;
}

struct rig *rig_create(void)
{
    struct rig *rig = calloc(1, sizeof *rig);
    REQUIRE(rig);
    rig->engine = (struct engine){.slots = RIG_SLOTS,
                                  .examine = examine,
                                  .submit = submit,
                                  .poll = poll,
                                  .run_here = run_here,
                                  .discard = discard,
                                  .compile = compile,
                                  .prepare = prepare,
                                  .is_broken = is_broken};
    REQUIRE(thread_pool_create("compile", MAX_COMPILES, 0, &rig->engine.compilers, NULL) == 0);
    sem_init(&rig->has_news, 0, 0);
    REQUIRE(scheduler_create((struct engines){&rig->engine, &rig->engine}, &rig->scheduler, NULL) == 0);
    scheduler_open_inbox(rig->scheduler, &rig->inbox, wake);
    scheduler_open_tenant(&rig->tenant, 0);
    for (int q = 0; q < RIG_QUEUES; q++) {
        scheduler_open_queue(&rig->inbox, &rig->tenant, &rig->queues[q]);
        for (int b = 0; b < RIG_BUFFERS; b++)
            rig->buffers[q][b].data = rig->bytes[q][b];
    }
    return rig;
}

void rig_destroy(struct rig *rig)
{
    scheduler_destroy(rig->scheduler);
    thread_pool_destroy(rig->engine.compilers);
    CHECK(rig->cursor_count == 0, "%u cursors were left", rig->cursor_count);
    CHECK(rig->fault_count == 0, "the engine's rules were broken %u times", rig->fault_count);
    CHECK(rig->done_count == rig->job_count, "%ju results of %ju jobs", (uintmax_t)rig->done_count,
          (uintmax_t)rig->job_count);
    free(rig);
}

void rig_job(struct rig *rig, struct job *job, struct byte_range read, struct byte_range written)
{
    *job = (struct job){.task = {.id = ++rig->job_count, .plan = &job->plan, .done = on_done},
                        .plan = {.footprint = {2, 1, {read, written}},
                                 .step_count = 1,
                                 .steps = &job->plan.whole,
                                 .whole = {.resource = RESOURCE_DEVICE, .kind = STEP_SELECT}},
                        .rig = rig};
}

void rig_start(struct task_queue *queue)
{
    struct task *task = scheduler_run_here(queue, false);
    if (task)
        task->done(task);
    scheduler_start(queue);
}

void rig_await_done(struct rig *rig, const struct job *job)
{
    while (!job->done_count) {
        if (!scheduler_needs_polling(&rig->inbox))
            sem_wait(&rig->has_news);
        scheduler_collect(&rig->inbox);
        struct task *task = scheduler_poll(&rig->inbox);
        if (task)
            task->done(task);
    }
}
