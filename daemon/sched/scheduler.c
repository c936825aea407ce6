#include <assert.h>
#include <limits.h>
#include <stdlib.h>

#include "common/error.h"
#include "daemon/sched/internal.h"

/* ---- The lock ---- */

void scheduler_lock(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
}

void scheduler_unlock(struct scheduler *scheduler)
{
    unsigned owed = scheduler->owed_wakes;
    scheduler->owed_wakes = 0;
    pthread_mutex_unlock(&scheduler->lock);
    for (unsigned i = 0; owed >> i; i++)
        if (owed >> i & 1)
            scheduler->inboxes[i]->wake(scheduler->inboxes[i]);
}

/* ---- Life ---- */

int scheduler_add_gpu(struct scheduler *scheduler, struct engine *gpu, scand_error *err)
{
    int status = 0;
    scheduler_lock(scheduler);
    scheduler->engines.gpu = gpu;
    scheduler->compiles.threads = gpu->compilers;
    for (enum resource i = 0; status == 0 && i < RESOURCE_LIMIT; i++)
        if (i != RESOURCE_CORES)
            status = executor_open(&scheduler->executors[i], scheduler, i, err);
    scheduler_unlock(scheduler);
    return status;
}

int scheduler_create(struct engines engines, struct scheduler **out, scand_error *err)
{
    struct scheduler *scheduler = calloc(1, sizeof *scheduler);
    if (!scheduler)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for the scheduler");
    scheduler->engines = engines;
    /* Adaptive, since the lock is held for far less time than it takes to sleep on it. */
    scheduler->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;

    /* A queue takes one thread at a time, so the limits on connections bound this pool. Any tighter bound
     * would let one client's blocked threads hold up another's. */
    struct thread_pool *threads = NULL;
    int status = thread_pool_create("scand-blocking", UINT_MAX, 0, &threads, err);
    blocking_open(&scheduler->blocking, scheduler, threads);
    blocking_open(&scheduler->compiles, scheduler, NULL);
    if (status == 0)
        status = executor_open(&scheduler->executors[RESOURCE_CORES], scheduler, RESOURCE_CORES, err);
    if (status == 0 && engines.gpu)
        status = scheduler_add_gpu(scheduler, engines.gpu, err);
    if (status == 0)
        *out = scheduler;
    else
        scheduler_destroy(scheduler);
    return status;
}

void scheduler_destroy(struct scheduler *scheduler)
{
    if (!scheduler)
        return;
    for (enum resource i = 0; i < RESOURCE_LIMIT; i++)
        executor_close(&scheduler->executors[i]);
    blocking_close(&scheduler->compiles);
    blocking_close(&scheduler->blocking);
    for (enum resource i = 0; i < RESOURCE_LIMIT; i++)
        if (engine_for(scheduler, i))
            spares_drop(engine_for(scheduler, i));
    thread_pool_destroy(scheduler->blocking.threads);
    free(scheduler);
}

/* ---- Inboxes ---- */

void scheduler_open_inbox(struct scheduler *scheduler, struct inbox *inbox, void (*wake)(struct inbox *inbox))
{
    scheduler_lock(scheduler);
    assert(scheduler->inbox_count < MAX_INBOXES);
    *inbox = (struct inbox){.scheduler = scheduler, .wake = wake, .number = scheduler->inbox_count++};
    STAILQ_INIT(&inbox->retired);
    scheduler->inboxes[inbox->number] = inbox;
    scheduler_unlock(scheduler);
}

const scand_error *scheduler_collect(struct inbox *inbox)
{
    struct scheduler *scheduler = inbox->scheduler;
    scheduler_lock(scheduler);
    struct task *task = STAILQ_FIRST(&inbox->retired);
    STAILQ_INIT(&inbox->retired);
    const scand_error *breakage = scheduler->breakage.code ? &scheduler->breakage : NULL;
    scheduler_unlock(scheduler);

    while (task) {
        struct task *next = STAILQ_NEXT(task, link);
        task->queue->done_count++;
        task->done(task);
        task = next;
    }
    return breakage;
}
