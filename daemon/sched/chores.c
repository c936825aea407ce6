/* The threads for chores and for preparing jobs, and those for compiling. Any of that may take long, so one
 * of each kind is kept spare. */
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

/* Without the lock. */
static void prepare(struct task *task, bool only_compiles)
{
    struct engine *engine = engine_for(task->queue->scheduler, task->plan->resource);
    struct plan scratch;
    scand_error err = {0};
    task->engine = engine_number(task->plan);
    const struct plan *step = steps_next(task->plan, &task->progress, &scratch);
    int status = (only_compiles ? engine->compile : engine->prepare)(engine, step, &err);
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
            prepare(task, chores == &scheduler->compiles);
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
