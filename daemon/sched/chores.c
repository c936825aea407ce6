/* The threads for chores, and for preparing jobs. Any of that may take long, so one is always kept spare. */
#include "common/util.h"
#include "daemon/sched/internal.h"

void chores_join(struct scheduler *scheduler, struct flow *flow)
{
    TAILQ_INSERT_TAIL(&scheduler->chores.waiting, flow, link);
    bell_ring(&scheduler->chores.work);
}

/* NULL when the scheduler ends. */
static struct flow *await_flow(struct scheduler *scheduler)
{
    struct chores *chores = &scheduler->chores;
    chores->spare_count++;
    while (TAILQ_EMPTY(&chores->waiting) && !scheduler->is_ending)
        bell_wait(&chores->work, scheduler, 0, NO_DEADLINE);
    chores->spare_count--;
    return TAILQ_FIRST(&chores->waiting);
}

/* Without the lock. */
static void prepare(struct task *task)
{
    struct engine *engine = engine_for(task->queue->scheduler, task->plan->resource);
    struct plan scratch;
    scand_error err = {0};
    task->engine = engine_number(task->plan);
    int status = engine->prepare(engine, steps_next(task->plan, &task->progress, &scratch), &err);
    if (status < 0)
        task_fail(task, status, &err);
    task->is_ready = true;
}

static void *serve(void *argument)
{
    struct scheduler *scheduler = argument;
    struct chores *chores = &scheduler->chores;
    scheduler_lock(scheduler);
    for (struct flow *flow; (flow = await_flow(scheduler));) {
        struct task *task = TAILQ_FIRST(&flow->tasks);
        TAILQ_REMOVE(&chores->waiting, flow, link);
        flow->is_served = true;
        task_take(task);
        if (chores->spare_count == 0) /* failing that, chores take turns */
            scheduler_add_thread(scheduler, &chores->thread_count, serve, scheduler);

        scheduler_unlock(scheduler);
        if (task->chore)
            task->chore(task);
        else
            prepare(task);
        scheduler_lock(scheduler);

        task_return(task);
        flow->is_served = false;
        if (!TAILQ_EMPTY(&flow->tasks))
            TAILQ_INSERT_TAIL(&chores->waiting, flow, link);
    }
    scheduler_unlock(scheduler);
    return NULL;
}

int chores_open(struct scheduler *scheduler)
{
    TAILQ_INIT(&scheduler->chores.waiting);
    scheduler->chores.work = BELL_INITIALIZER;
    return scheduler_add_thread(scheduler, &scheduler->chores.thread_count, serve, scheduler);
}
