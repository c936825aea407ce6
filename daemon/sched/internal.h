/* What the scheduler's files share.
 *
 *     scheduler.c  the lock, the threads, and handing tasks back to the owner
 *     queue.c      when a task may start, where it goes next, and cancelling
 *     lane.c       running jobs on a resource: turns, yielding and batches
 *     chores.c     running whatever may block
 *
 * The thread that ends a task sends the queue's next ones on their way, so the owner is not on the path from
 * one job to the next. One lock guards everything, nothing blocks under it, and all here needs it unless it
 * says otherwise. */
#ifndef SCAND_SCHED_INTERNAL_H
#define SCAND_SCHED_INTERNAL_H

#include <pthread.h>

#include "daemon/sched/scheduler.h"

enum {
    MAX_THREADS_OF_A_KIND = 256,
    MAX_THREADS = (RESOURCE_LIMIT + 1) * MAX_THREADS_OF_A_KIND + MAX_COMPILES,
};

/* A condition variable that can also be watched without the lock. */
struct bell {
    atomic_uint rings;
    pthread_cond_t sleepers;
};

#define BELL_INITIALIZER ((struct bell){.sleepers = PTHREAD_COND_INITIALIZER})

struct batch {
    size_t count, flow_count;
    uint64_t bytes;
    struct task *tasks[BATCH_MAX_JOBS];
    const struct step *plans[BATCH_MAX_JOBS];
    struct outcome outcomes[BATCH_MAX_JOBS];
    struct {
        struct flow *flow;
        uint64_t bytes;
    } parts[BATCH_MAX_JOBS];
};

struct lane {
    struct scheduler *scheduler;
    enum resource resource;
    struct shares shares;
    struct bell work;  /* for the thread that has the baton */
    struct hold *hold; /* of the job that is running alone, or NULL */

    bool is_baton_free;
    struct bell baton; /* for the spare threads */
    unsigned thread_count, spare_count;
    struct batch batch;
};

/* Threads for one kind of work that blocks. */
struct chores {
    struct scheduler *scheduler;
    unsigned most_threads;
    TAILQ_HEAD(, flow) waiting;
    struct bell work;
    unsigned thread_count, spare_count;
};

struct scheduler {
    struct engines engines;

    pthread_mutex_t lock;
    struct inbox *inboxes[MAX_INBOXES];
    unsigned inbox_count;
    unsigned owed_wakes; /* a bit for each inbox, to be woken once the lock is dropped */
    bool is_ending;
    scand_error breakage; /* written once */
    struct chores chores, compiles;
    struct lane lanes[RESOURCE_LIMIT];
    unsigned thread_count;
    pthread_t threads[MAX_THREADS];
};

/* These two need no lock. */
static inline uint32_t engine_number(const struct plan *plan)
{
    return plan->whole.resource == RESOURCE_CORES ? SCAND_ENGINE_CPU : SCAND_ENGINE_GPU;
}

static inline struct engine *engine_for(const struct scheduler *scheduler, enum resource resource)
{
    return resource == RESOURCE_CORES ? scheduler->engines.cpu : scheduler->engines.gpu;
}

/* NULL once a job has failed, or taken all its steps. */
static inline const struct step *next_step(const struct task *task)
{
    bool is_over = task->error.code || task->progress.steps_done == task->plan->step_count;
    return is_over ? NULL : &task->plan->steps[task->progress.steps_done];
}

/* ---- scheduler.c ---- */

void scheduler_lock(struct scheduler *scheduler);
void scheduler_unlock(struct scheduler *scheduler);

/* Adds one to the *count threads of a kind. Drops the lock meanwhile, and returns an errno value. */
int scheduler_add_thread(struct scheduler *scheduler, unsigned *count, void *(*serve)(void *),
                         void *argument);

void bell_ring(struct bell *bell);

/* Drops the lock until the bell rings or the deadline comes, or sooner. It spins before it sleeps. */
void bell_wait(struct bell *bell, struct scheduler *scheduler, uint64_t spin_ns, uint64_t deadline);

/* ---- queue.c ---- */

/* Takes a task out of its flow, for a thread to work on. */
void task_take(struct task *task);

/* Gives it back, with its error or its progress noted. Its queue lasts for as long as the lock is held. */
void task_return(struct task *task);

/* Notes a failure of the engine's. Needs no lock, but a task that was taken. */
void task_fail(struct task *task, int status, const scand_error *err);

/* ---- lane.c and chores.c ---- */

/* Both return an errno value. */
int lane_open(struct lane *lane);
int chores_open(struct chores *chores, struct scheduler *scheduler, unsigned most_threads);

/* A flow that is not being served has got its first task. */
void lane_join(struct flow *flow);
void chores_join(struct flow *flow);

/* Asks the flow's running job, if it has one, to yield. */
void lane_interrupt(struct flow *flow);

#endif
