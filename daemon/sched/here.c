/* Brief jobs that a queue's owner runs itself. While such a job is alone in its queue, it stays among those
 * added and takes no lock: no other thread touches a queue whose started tasks are all done. Nor is it
 * charged to a share, since it holds up no turn, and the owner reads its connections in turn. */
#include "daemon/sched/internal.h"

/* Far-flung elements would miss the cache, a gate may be shut, and a link or a cancellation may fail it. */
static bool may_run_here(const struct task *task)
{
    enum { MOST_BYTES = 128 << 10 };
    const struct task_queue *queue = task->queue;
    return task->run.is_brief && task->readiness == RUN_READY && task->plan->step_count == 1 &&
           task->bytes <= MOST_BYTES && !task->ticket.gate && !queue->cancellation.code &&
           !(task->is_linked && queue->has_last_failed);
}

static int begin(struct task *task, scand_error *err)
{
    task->run.hint = task->queue->hint;
    int state = engine_of(task)->run_here(engine_of(task), &task->run, err);
    task->queue->hint = task->run.hint;
    return state;
}

/* Returns the task if it is simply done. Otherwise it goes on as if it had just had a turn. */
static struct task *settle(struct task *task, int state, const scand_error *err)
{
    struct task_queue *queue = task->queue;
    bool is_alone = STAILQ_FIRST(&queue->added) == task;
    task_record(task, state, err);
    if (is_alone)
        STAILQ_INIT(&queue->added);
    if (is_alone && state == RUN_DONE && !next_step(task)) { /* recording a step may add more */
        queue->retired_count++;
        queue->done_count++;
        queue->has_last_failed = task->error.code != 0;
        return task;
    }
    scheduler_lock(queue->scheduler);
    if (is_alone)
        STAILQ_INSERT_TAIL(&queue->tasks, task, link);
    if (state == RUN_PAUSED)
        task_route(task);
    else
        task_return(task);
    queue_advance(queue);
    scheduler_unlock(queue->scheduler);
    return NULL;
}

struct task *scheduler_run_here(struct task_queue *queue, bool more_follow)
{
    struct task *task = STAILQ_FIRST(&queue->added);
    if (!task || queue->polled || queue->added_count - queue->done_count > 1 || !may_run_here(task))
        return NULL;
    if (more_follow && task->plan->whole.resource != RESOURCE_CORES) /* it can share their launch */
        return NULL;
    scand_error err;
    int state = begin(task, &err);
    if (state == RUN_BUSY) {
        queue->polled = task;
        LIST_INSERT_HEAD(&queue->inbox->polled, queue, polled_link);
    }
    return state > RUN_DONE ? NULL : settle(task, state, &err);
}

struct task *scheduler_poll(struct inbox *inbox)
{
    for (struct task_queue *queue = LIST_FIRST(&inbox->polled), *next; queue; queue = next) {
        next = LIST_NEXT(queue, polled_link);
        scand_error err;
        struct task *task = queue->polled;
        int state = engine_of(task)->poll(engine_of(task), &task->run, &err);
        if (state == RUN_PAUSED)
            state = begin(task, &err);
        if (state == RUN_BUSY)
            continue;
        LIST_REMOVE(queue, polled_link);
        queue->polled = NULL;
        if (settle(task, state, &err))
            return task;
    }
    return NULL;
}
