/* Runs tasks off the event loops: jobs on the engines, and any other work that may block.
 *
 * The tasks of one queue behave as if run one at a time, and are done in the order submitted. Jobs whose
 * bytes do not conflict may run at once, or in one batch. Users share each resource by time, and so do each
 * one's queues. What blocks takes a thread for each queue, so it holds up no other; but compiles are few, and
 * users take turns at them. A queue belongs to an inbox, whose owner is the one thread that makes every call
 * on either. */
#ifndef SCAND_SCHEDULER_H
#define SCAND_SCHEDULER_H

#include "common/gate.h"
#include "daemon/engine/engine.h"
#include "daemon/plan/steps.h"
#include "daemon/sched/claims.h"
#include "daemon/sched/shares.h"

/* How long a thread looks out for more work before it sleeps. Waking it takes as long as a small job. */
enum {
    SPIN_NS = 200 * 1000,
    GPU_SPIN_NS = 2 * 1000 * 1000, /* while a GPU job, which leaves the cores idle, is what it waits for */
};

struct engines {
    struct engine *cpu;
    struct engine *_Atomic gpu; /* NULL if there is none, or none yet */
};

/* Start from zeros. It is the scheduler's from its submission until `done` is called. */
struct task {
    uint64_t id;                     /* for scheduler_cancel_jobs */
    struct plan *plan;               /* a job's */
    struct account *account;         /* who pays for its temporaries */
    void (*work)(struct task *task); /* NULL for a job. A queue has jobs or other work, not both */
    void (*done)(struct task *task); /* called once, by scheduler_collect; may free the task and its queue */
    bool is_linked;                  /* it is cancelled if the queue's task before it did not succeed */
    struct gate_ticket ticket;       /* a job's, if it is in a client's stream */

    /* The scheduler's own. */
    bool is_finished;
    enum readiness readiness; /* of the run */
    uint32_t allocated_count; /* of the plan's temporaries */
    struct task_queue *queue;
    uint64_t after; /* it starts once so many of the queue's tasks have retired */
    struct run run; /* of its next step, which is NULL until the engine has examined it */
    int state;      /* of the turn that it leads */
    uint64_t bytes;
    const scand_error *cancellation;
    struct flow *flow; /* where it waits, or NULL */
    STAILQ_ENTRY(task) link;
    TAILQ_ENTRY(task) flow_link; /* in that flow, or among the turns in flight */

    uint32_t engine; /* the SCAND_ENGINE_ that it reached, or 0 */
    struct progress progress;
    scand_error error; /* a job that is submitted with one only keeps its place in the order */
};

STAILQ_HEAD(task_list, task);

/* Those of a queue's tasks that may start, and wait for the same executor or pool. One is served at a time,
 * or one batch. */
struct flow {
    TAILQ_HEAD(, task) tasks;
    bool is_served;

    struct executor *executor; /* NULL: it is for `blocking` */
    struct share share;

    struct blocking *blocking;
    unsigned
        *thread_count; /* how many of the pool's threads its user has; NULL if there are enough for all */
    TAILQ_ENTRY(flow) link;
};

/* One user's part of each resource. Its fields are the scheduler's, and it needs no cleaning up. */
struct tenant {
    struct user_share shares[RESOURCE_LIMIT];
    unsigned compile_count;
};

/* Where finished tasks wait for their owner. Its fields are the scheduler's, which it must outlive. */
struct inbox {
    struct scheduler *scheduler;
    void (*wake)(struct inbox *inbox);
    unsigned number;
    struct task_list retired;
    LIST_HEAD(, task_queue) polled; /* those with a job that the owner has begun itself */
};

enum { MAX_INBOXES = 8 };

/* Its fields are the scheduler's. Once its tasks are done it needs no cleaning up. */
struct task_queue {
    struct scheduler *scheduler;
    struct inbox *inbox;

    /* Only the owner touches these. */
    struct task_list added; /* and not yet started */
    uint64_t added_count, done_count;
    struct claims claims;
    struct task *polled; /* the job that the owner has begun itself, or NULL. It is the queue's first */
    LIST_ENTRY(task_queue) polled_link;
    unsigned hint; /* of its latest such run */

    struct task_list tasks; /* started, and not yet retired to the owner */
    struct task *blocked;   /* the first of them that waits for earlier ones, or NULL */
    uint64_t retired_count;
    bool has_last_failed;
    bool is_gated; /* `blocked` waits for nothing but its stream */
    uint64_t gated_at;
    LIST_ENTRY(task_queue) gated_link;
    struct flow flows[RESOURCE_LIMIT], blocking, compiles;
    scand_error cancellation;
};

int scheduler_create(struct engines engines, struct scheduler **out, scand_error *err);

/* Gives a GPU to one that had none. Any thread, but only once, and before any job for it. */
int scheduler_add_gpu(struct scheduler *scheduler, struct engine *gpu, scand_error *err);

/* Every task must be done. NULL is ignored. */
void scheduler_destroy(struct scheduler *scheduler);

/* Any thread may call it. Returns when the oldest turn in progress began, or NO_DEADLINE if there is none,
 * and asks the running jobs to pause. So a turn that is still there at the next call has a stuck engine. */
uint64_t scheduler_poke(struct scheduler *scheduler);

/* Any thread, the owner too, may call `wake` when scheduler_collect has something to do. */
void scheduler_open_inbox(struct scheduler *scheduler, struct inbox *inbox,
                          void (*wake)(struct inbox *inbox));

/* A tenant has an id that no other has, and outlives its queues' tasks. A queue without jobs needs none. */
void scheduler_open_tenant(struct tenant *tenant, uint64_t id);
void scheduler_open_queue(struct inbox *inbox, struct tenant *tenant, struct task_queue *queue);

/* Submits tasks in two moves, so that many cost one lock and can share a batch. */
void scheduler_add(struct task_queue *queue, struct task *task);
void scheduler_start(struct task_queue *queue);

/* Before scheduler_start, begins the one job that was added on this thread, if it is brief and its queue has
 * no other. Returns it if it has ended, for the caller to call `done`. */
struct task *scheduler_run_here(struct task_queue *queue, bool more_follow);

/* Those that have not, the owner must poll without sleeping. It returns one that has ended likewise, or NULL.
 */
struct task *scheduler_poll(struct inbox *inbox);

static inline bool scheduler_needs_polling(const struct inbox *inbox)
{
    return !LIST_EMPTY(&inbox->polled);
}

static inline void scheduler_submit(struct task_queue *queue, struct task *task)
{
    scheduler_add(queue, task);
    scheduler_start(queue);
}

/* Fails the submitted jobs that have these ids with SCAND_ERR_CANCELLED. One that is running stops after its
 * slice, and if it ends first, keeps its own result. */
void scheduler_cancel_jobs(struct task_queue *queue, const uint64_t *ids, size_t count);

/* The same, with `why`, for every job of the queue and any submitted later. */
void scheduler_cancel(struct task_queue *queue, const scand_error *why);

/* Calls `done` for the tasks that have finished. Returns the failure that broke an engine, or NULL. */
const scand_error *scheduler_collect(struct inbox *inbox);

#endif
