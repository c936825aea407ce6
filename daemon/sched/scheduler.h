/* Runs tasks off the event loop: jobs on the engines, and chores, which are any other work that may block.
 *
 * The tasks of one queue run one at a time, and finish in the order submitted. Queues take turns at each
 * resource. Chores, compiling and pinning get a thread for each queue, so they hold up no other queue.
 * One thread, the owner, makes every call here. */
#ifndef SCAND_SCHEDULER_H
#define SCAND_SCHEDULER_H

#include <sys/queue.h>

#include "daemon/engine.h"
#include "daemon/plan/steps.h"

/* How long a thread looks out for more work before it sleeps. Waking it takes as long as a small job. */
enum { SPIN_NS = 200 * 1000 };

struct engines {
    struct engine *cpu;
    struct engine *gpu; /* NULL if there is none */
};

/* Start from zeros. It is the scheduler's from scheduler_submit until `done` is called. */
struct task {
    const struct plan *plan;          /* a job's */
    void (*chore)(struct task *task); /* NULL for a job */
    void (*done)(struct task *task);  /* called once, by scheduler_collect; may free the task and its queue */

    scand_error error; /* a job that is submitted with one only keeps its place in the order */
    uint32_t engine;   /* the SCAND_ENGINE_ that it reached, or 0 */
    struct progress progress;

    bool is_prepared; /* for its next step */
    STAILQ_ENTRY(task) link;
};

/* Its fields are the scheduler's. Once its tasks are done it needs no cleaning up. */
struct task_queue {
    struct scheduler *scheduler;
    STAILQ_HEAD(, task) tasks; /* the first is running, or waits in `lane` */
    struct lane *lane;
    TAILQ_ENTRY(task_queue) link;
    scand_error cancellation;
};

/* The scheduler's threads call `wake` when scheduler_collect has something to do. */
int scheduler_create(struct engines engines, void (*wake)(void *context), void *context,
                     struct scheduler **out, scand_error *err);

/* Every task must be done. NULL is ignored. */
void scheduler_destroy(struct scheduler *scheduler);

void scheduler_open_queue(struct scheduler *scheduler, struct task_queue *queue);
void scheduler_submit(struct task_queue *queue, struct task *task);

/* Fails, with `why`, every job of the queue that has not started, and any submitted later. */
void scheduler_cancel(struct task_queue *queue, const scand_error *why);

/* Calls `done` for the tasks that have finished. Returns the failure that broke an engine, or NULL. */
const scand_error *scheduler_collect(struct scheduler *scheduler);

#endif
