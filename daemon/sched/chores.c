/* The threads for chores and for preparing jobs, and those for compiling. Any of that may take long, so one
 * of each kind is kept spare. */
#include "common/error.h"
#include "common/util.h"
#include "daemon/sched/internal.h"

void chores_join(struct flow *flow)
{
    TAILQ_INSERT_TAIL(&flow->chores->waiting, flow, link);
    bell_ring(&flow->chores->work);
}

/* NULL when the scheduler ends. */
static struct flow *await_flow(struct chores *chores)
{
    struct scheduler *scheduler = chores->scheduler;
    chores->spare_count++;
    while (TAILQ_EMPTY(&chores->waiting) && !scheduler->is_ending)
        bell_wait(&chores->work, scheduler, 0, NO_DEADLINE);
    chores->spare_count--;
    return TAILQ_FIRST(&chores->waiting);
}

/* ---- What a job may need. These run without the lock. ---- */

static enum quota quota_of(const struct plan *plan)
{
    return plan->whole.resource == RESOURCE_CORES ? QUOTA_MAPPED : QUOTA_DEVICE;
}

static int allocate_temporaries(struct task *task, struct engine *engine, scand_error *err)
{
    for (; task->allocated_count < task->plan->temporary_count; task->allocated_count++) {
        struct buffer *buffer = &task->plan->temporaries[task->allocated_count];
        buffer->account = task->account;
        scand_error cause;
        int status = buffer_allocate(buffer, engine, quota_of(task->plan), &cause);
        if (status < 0)
            return fail(err, status, "the job needs a temporary array: %s", cause.message);
    }
    return 0;
}

/* Gets a job ready for its next step, or, after its last, frees its temporaries. */
static void attend(struct task *task, bool only_compiles)
{
    struct engine *engine = engine_for(task->queue->scheduler, task->plan->whole.resource);
    const struct step *step = next_step(task);
    if (!step) {
        while (task->allocated_count > 0)
            buffer_free(&task->plan->temporaries[--task->allocated_count], engine, quota_of(task->plan));
        return;
    }
    scand_error err = {0};
    task->engine = engine_number(task->plan);
    int status = only_compiles ? 0 : allocate_temporaries(task, engine, &err);
    if (status == 0)
        status = (only_compiles ? engine->compile : engine->prepare)(engine, step, &err);
    if (status < 0)
        task_fail(task, status, &err);
    task->is_ready = !only_compiles;
}

static void *serve(void *argument)
{
    struct chores *chores = argument;
    struct scheduler *scheduler = chores->scheduler;
    scheduler_lock(scheduler);
    for (struct flow *flow; (flow = await_flow(chores));) {
        struct task *task = TAILQ_FIRST(&flow->tasks);
        TAILQ_REMOVE(&chores->waiting, flow, link);
        flow->is_served = true;
        task_take(task);
        if (chores->spare_count == 0 && chores->thread_count < chores->most_threads) /* or they take turns */
            scheduler_add_thread(scheduler, &chores->thread_count, serve, chores);

        scheduler_unlock(scheduler);
        if (task->work)
            task->work(task);
        else
            attend(task, chores == &scheduler->compiles);
        scheduler_lock(scheduler);

        task_return(task);
        flow->is_served = false;
        if (!TAILQ_EMPTY(&flow->tasks))
            TAILQ_INSERT_TAIL(&chores->waiting, flow, link);
    }
    scheduler_unlock(scheduler);
    return NULL;
}

int chores_open(struct chores *chores, struct scheduler *scheduler, unsigned most_threads)
{
    chores->scheduler = scheduler;
    chores->most_threads = most_threads;
    TAILQ_INIT(&chores->waiting);
    return scheduler_add_thread(scheduler, &chores->thread_count, serve, chores);
}
