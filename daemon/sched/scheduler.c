#include <assert.h>
#include <errno.h>
#include <stdlib.h>

#include "common/error.h"
#include "common/spin.h"
#include "common/util.h"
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

void bell_ring(struct bell *bell)
{
    bell->rings++;
    pthread_cond_signal(&bell->sleepers);
}

void bell_wait(struct bell *bell, struct scheduler *scheduler, uint64_t spin_ns, uint64_t deadline)
{
    unsigned rings = bell->rings;
    scheduler_unlock(scheduler);
    for (uint64_t spin_end = min_u64(now_ns() + spin_ns, deadline);
         bell->rings == rings && spin_until(spin_end);)
        continue;
    scheduler_lock(scheduler);
    if (bell->rings != rings || now_ns() >= deadline)
        return;
    struct timespec until = timespec_of(deadline);
    if (deadline == NO_DEADLINE)
        pthread_cond_wait(&bell->sleepers, &scheduler->lock);
    else
        pthread_cond_clockwait(&bell->sleepers, &scheduler->lock, CLOCK_MONOTONIC, &until);
}

static void bell_ring_for_all(struct bell *bell)
{
    bell->rings++;
    pthread_cond_broadcast(&bell->sleepers);
}

/* ---- Life ---- */

int scheduler_add_thread(struct scheduler *scheduler, unsigned *count, void *(*serve)(void *), void *argument)
{
    if (*count == MAX_THREADS_OF_A_KIND)
        return EAGAIN;
    ++*count;
    scheduler_unlock(scheduler); /* mapping a stack can wait for another thread's pinning */
    pthread_t thread;
    int error = pthread_create(&thread, NULL, serve, argument);
    scheduler_lock(scheduler);
    if (error)
        --*count;
    else
        scheduler->threads[scheduler->thread_count++] = thread;
    return error;
}

int scheduler_create(struct engines engines, struct scheduler **out, scand_error *err)
{
    struct scheduler *scheduler = calloc(1, sizeof *scheduler);
    if (!scheduler)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for the scheduler");
    scheduler->engines = engines;
    scheduler->chores.work = scheduler->compiles.work = BELL_INITIALIZER;

    /* Adaptive, since the lock is held for far less time than it takes to sleep on it. */
    scheduler->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    for (enum resource i = 0; i < RESOURCE_LIMIT; i++) {
        struct lane *lane = &scheduler->lanes[i];
        lane->scheduler = scheduler;
        lane->resource = i;
        lane->work = lane->baton = BELL_INITIALIZER;
        shares_init(&lane->shares);
    }

    scheduler_lock(scheduler);
    int error = chores_open(&scheduler->chores, scheduler, MAX_THREADS_OF_A_KIND);
    if (!error && engines.gpu)
        error = chores_open(&scheduler->compiles, scheduler, MAX_COMPILES);
    for (enum resource i = 0; i < RESOURCE_LIMIT && !error; i++)
        if (engine_for(scheduler, i))
            error = lane_open(&scheduler->lanes[i]);
    scheduler_unlock(scheduler);
    if (error) {
        scheduler_destroy(scheduler);
        errno = error;
        return fail(err, SCAND_ERR_SYSTEM, "cannot start a thread: %m");
    }
    *out = scheduler;
    return 0;
}

void scheduler_destroy(struct scheduler *scheduler)
{
    if (!scheduler)
        return;
    scheduler_lock(scheduler);
    scheduler->is_ending = true;
    bell_ring_for_all(&scheduler->chores.work);
    bell_ring_for_all(&scheduler->compiles.work);
    for (enum resource i = 0; i < RESOURCE_LIMIT; i++) {
        bell_ring_for_all(&scheduler->lanes[i].work);
        bell_ring_for_all(&scheduler->lanes[i].baton);
    }
    scheduler_unlock(scheduler);

    for (unsigned i = 0; i < scheduler->thread_count; i++)
        pthread_join(scheduler->threads[i], NULL);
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
