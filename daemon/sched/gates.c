/* Queues whose next job waits for a client's stream to get to its gate. Nothing signals that, so the executor
 * that the job is for looks at the word between its other work. No GPU stream of the daemon's ever waits for
 * a client, and so one that never arrives holds up only its own queue. */
#include "common/util.h"
#include "daemon/sched/internal.h"

/* A gate is watched without pause at first. After that a job starts late by a small part of its wait. */
enum { EAGER_NS = 3 * 1000 * 1000, WAIT_PER_NAP = 32, LONGEST_NAP_NS = 1000 * 1000 };

bool gate_holds(struct task *task)
{
    struct task_queue *queue = task->queue;
    bool holds = !gate_has_arrival(task->ticket) && !task->cancellation && next_step(task);
    if (holds && !queue->is_gated) {
        struct executor *executor = &queue->scheduler->executors[next_step(task)->resource];
        LIST_INSERT_HEAD(&executor->gated, queue, gated_link);
        queue->gated_at = now_ns();
        event_count_signal(executor->news);
    } else if (!holds && queue->is_gated) {
        LIST_REMOVE(queue, gated_link);
    }
    return queue->is_gated = holds;
}

uint64_t gates_watch(struct executor *executor)
{
    for (struct task_queue *queue = LIST_FIRST(&executor->gated), *next; queue; queue = next) {
        next = LIST_NEXT(queue, gated_link);
        if (gate_has_arrival(queue->blocked->ticket))
            queue_advance(queue);
    }
    const struct task_queue *latest = LIST_FIRST(&executor->gated);
    if (!latest)
        return NO_DEADLINE;
    uint64_t now = now_ns(), waited = now - latest->gated_at;
    return waited < EAGER_NS ? now : now + min_u64(waited / WAIT_PER_NAP, LONGEST_NAP_NS);
}
