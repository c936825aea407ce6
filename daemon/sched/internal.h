/* What the scheduler's files share.
 *
 *     scheduler.c  the lock, and handing tasks back to the owner
 *     queue.c      when a task may start, where it goes next, and cancelling
 *     here.c       brief jobs that their owner runs itself
 *     gates.c      jobs that wait for a client's stream
 *     executor.c   running jobs on a resource: turns, preemption and batches
 *     blocking.c   running whatever may block
 *
 * The thread that ends a task sends the queue's next ones on their way, so the owner is not on the path from
 * one job to the next. One lock guards everything, nothing blocks under it, and all here needs it unless it
 * says otherwise. */
#ifndef SCAND_SCHED_INTERNAL_H
#define SCAND_SCHED_INTERNAL_H

#include <pthread.h>

#include "daemon/sched/scheduler.h"

struct executor {
    struct scheduler *scheduler;
    struct engine *engine; /* NULL unless it is open */
    enum resource resource;
    struct shares shares;

    TAILQ_HEAD(, task) turns; /* the tasks that lead those in flight. Only its thread changes this */
    unsigned free_slots;
    uint64_t idle_at;              /* when it last had a turn, plus SPIN_NS */
    LIST_HEAD(, task_queue) gated; /* the latest first */

    struct event_count *news, own_news; /* the first is the engine's, if that has one */
    bool is_ending;
    pthread_t thread;
};

/* Flows that wait for a pool's threads. */
struct blocking {
    struct scheduler *scheduler;
    struct thread_pool *threads;
    TAILQ_HEAD(, flow) waiting;
    struct work work; /* is called once for each join, and serves the first flow */
    uint32_t call_count;
    struct event_count returns;
};

struct scheduler {
    struct engines engines;

    pthread_mutex_t lock;
    struct inbox *inboxes[MAX_INBOXES];
    unsigned inbox_count;
    unsigned owed_wakes;  /* a bit for each inbox, to be woken once the lock is dropped */
    scand_error breakage; /* written once */
    struct blocking blocking, compiles;
    struct executor executors[RESOURCE_LIMIT];
};

/* These three need no lock. */
static inline uint32_t engine_number(const struct plan *plan)
{
    return plan->whole.resource == RESOURCE_CORES ? SCAND_ENGINE_CPU : SCAND_ENGINE_GPU;
}

static inline struct engine *engine_for(const struct scheduler *scheduler, enum resource resource)
{
    return resource == RESOURCE_CORES ? scheduler->engines.cpu : scheduler->engines.gpu;
}

static inline struct engine *engine_of(const struct task *task)
{
    return engine_for(task->queue->scheduler, task->plan->whole.resource);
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

/* ---- queue.c ---- */

/* Starts the tasks that may start, and retires those that have finished. */
void queue_advance(struct task_queue *queue);

/* Sends a task that is in no flow to the one for what it needs next. */
void task_route(struct task *task);

/* Takes a task out of its flow, for a thread to work on. */
void task_take(struct task *task);

/* Gives it back, with its error or its progress noted. Its queue lasts for as long as the lock is held. */
void task_return(struct task *task);

/* Notes a failure of the engine's. Needs no lock, but a task that was taken. */
void task_fail(struct task *task, int status, const scand_error *err);

/* Likewise, whatever state an engine has left its run in, but for RUN_BUSY. */
void task_record(struct task *task, int state, const scand_error *err);

/* ---- gates.c ---- */

/* Whether a queue's next task must still wait for its stream. If so, an executor watches for it. */
bool gate_holds(struct task *task);

/* Advances the queues whose streams have arrived, and returns when to look again. */
uint64_t gates_watch(struct executor *executor);

/* ---- executor.c and blocking.c. Opening and closing need no lock, and closing waits for the threads. ----
 */

int executor_open(struct executor *executor, struct scheduler *scheduler, enum resource resource,
                  scand_error *err);
void executor_close(struct executor *executor);

void blocking_open(struct blocking *blocking, struct scheduler *scheduler, struct thread_pool *threads);
void blocking_close(struct blocking *blocking);

/* A flow that is not being served has got its first task. */
void executor_join(struct flow *flow);
void blocking_join(struct flow *flow);

/* What needs no pool's thread. The first returns whether the job has gained a temporary. */
bool blocking_take_spare(struct task *task);
void blocking_leave_spares(struct task *task);

#endif
