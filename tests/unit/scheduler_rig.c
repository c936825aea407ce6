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

static bool is_compiled(struct engine *engine, const struct step *step)
{
    (void)engine;
    return !job_of(step)->needs_compiling || job_of(step)->is_compiled;
}

static int compile(struct engine *engine, const struct step *step, scand_error *err)
{
    (void)engine, (void)err;
    struct job *job = job_of(step);
    job->is_compiling = true;
    await_flag(&job->is_let_go);
    job->is_compiled = true;
    return 0;
}

static bool is_ready(struct engine *engine, const struct step *step)
{
    return is_compiled(engine, step) && (!job_of(step)->needs_preparing || job_of(step)->is_prepared);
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

static const void *batch_key(struct engine *engine, const struct step *step)
{
    return is_ready(engine, step) ? job_of(step)->key : NULL;
}

static void take_resource(const struct job *job)
{
    job->rig->fault_count += job->rig->holders[job->plan.whole.resource]++ != 0;
}

static void free_resource(const struct job *job)
{
    job->rig->holders[job->plan.whole.resource]--;
}

static void start(struct job *job)
{
    job->rig->fault_count += atomic_exchange(&job->has_started, true) || !is_ready(NULL, job->plan.steps);
    job->hash = rig_read(job);
}

static int run(struct engine *engine, const struct step *step, struct turn *turn, struct outcome *outcome,
               scand_error *err)
{
    (void)engine, (void)outcome;
    struct job *job = job_of(step);
    take_resource(job);
    start(job);
    int status = 0;
    for (unsigned i = 0; status == 0 && (i < job->slices || (job->is_endless && !job->is_let_go)); i++) {
        usleep(NAP_US);
        if (job->is_stubborn || !turn->is_wanted)
            continue;
        job->rig->yield_count++;
        free_resource(job);
        status = turn->yield(turn, err);
        take_resource(job);
    }
    if (status == 0 && job->fails)
        status = fail(err, SCAND_ERR_GPU, "it was to fail");
    if (status == 0)
        rig_write(job, job->hash);
    free_resource(job);
    return status;
}

/* All read before any writes, and the last writes first, so any conflict among them shows. */
static int run_batch(struct engine *engine, const struct step *const *steps, size_t count,
                     struct outcome *outcomes, scand_error *err)
{
    (void)engine;
    struct job *first = job_of(steps[0]);
    take_resource(first);
    for (size_t i = 0; i < count; i++) {
        struct job *job = job_of(steps[i]);
        job->rig->fault_count +=
            job->key != first->key || job->plan.whole.resource != first->plan.whole.resource;
        job->batch_size = count;
        outcomes[i].segments = job->task.id;
        start(job);
    }
    for (size_t i = count; !first->fails && i-- > 0;)
        rig_write(job_of(steps[i]), job_of(steps[i])->hash);
    free_resource(first);
    return first->fails ? fail(err, SCAND_ERR_GPU, "it was to fail") : 0;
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
    rig->engine = (struct engine){.is_ready = is_ready,
                                  .prepare = prepare,
                                  .is_compiled = is_compiled,
                                  .compile = compile,
                                  .run = run,
                                  .batch_key = batch_key,
                                  .run_batch = run_batch,
                                  .is_broken = is_broken};
    sem_init(&rig->has_news, 0, 0);
    REQUIRE(scheduler_create((struct engines){&rig->engine, &rig->engine}, &rig->scheduler, NULL) == 0);
    scheduler_open_inbox(rig->scheduler, &rig->inbox, wake);
    for (int q = 0; q < RIG_QUEUES; q++) {
        scheduler_open_queue(&rig->inbox, &rig->queues[q]);
        for (int b = 0; b < RIG_BUFFERS; b++)
            rig->buffers[q][b].data = rig->bytes[q][b];
    }
    return rig;
}

void rig_destroy(struct rig *rig)
{
    scheduler_destroy(rig->scheduler);
    CHECK(rig->fault_count == 0, "the engine's rules were broken %u times", rig->fault_count);
    CHECK(rig->done_count == rig->job_count, "%ju results of %ju jobs", (uintmax_t)rig->done_count,
          (uintmax_t)rig->job_count);
    free(rig);
}

void rig_job(struct rig *rig, struct job *job, struct byte_range read, struct byte_range written)
{
    *job = (struct job){
        .task = {.id = ++rig->job_count, .plan = &job->plan, .done = on_done},
        .plan = {{2, 1, {read, written}}, 1, .steps = &job->plan.whole, .whole.resource = RESOURCE_DEVICE},
        .rig = rig};
}

void rig_await_done(struct rig *rig, const struct job *job)
{
    while (!job->done_count) {
        sem_wait(&rig->has_news);
        scheduler_collect(&rig->inbox);
    }
}
