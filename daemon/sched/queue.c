/* A queue's tasks start in order, each once the last that it conflicts with has retired. They then go their
 * own ways, through the thread pools and an executor, and retire in order again. */
#include "common/error.h"
#include "daemon/sched/internal.h"

static const scand_error cancelled = {SCAND_ERR_CANCELLED, "the job was cancelled"};
static const scand_error link_broken = {SCAND_ERR_CANCELLED,
                                        "the job is linked to the one before it, which did not succeed"};

/* ---- Where a task goes next ---- */

/* Asks the engine about a job's next step. One that has been prepared stays ready, since pinning may fail. */
static void examine(struct task *task)
{
    bool is_prepared = task->run.step && task->readiness == RUN_READY;
    struct engine *engine = engine_of(task);
    task->run =
        (struct run){.step = next_step(task), .is_in_stream = task->ticket.gate, .hint = task->run.hint};
    enum readiness readiness = engine->examine(engine, &task->run);
    if (readiness == RUN_READY && task->allocated_count < task->plan->temporary_count)
        readiness = RUN_NEEDS_PREPARING;
    task->readiness = is_prepared ? RUN_READY : readiness;
}

static void enter_flow(struct task *task, struct flow *flow)
{
    bool was_away = !flow->is_served && TAILQ_EMPTY(&flow->tasks);
    task->flow = flow;
    if (task->run.cursor) /* a paused job keeps its place */
        TAILQ_INSERT_HEAD(&flow->tasks, task, flow_link);
    else
        TAILQ_INSERT_TAIL(&flow->tasks, task, flow_link);
    if (was_away && flow->executor)
        executor_join(flow);
    else if (was_away)
        blocking_join(flow);
}

static void end_job(struct task *task)
{
    if (task->run.cursor) { /* it was cancelled on the way */
        task->progress.outcome.engine_ns += task->run.outcome.engine_ns;
        engine_of(task)->discard(engine_of(task), &task->run);
    }
    gate_release(task->ticket);
    blocking_leave_spares(task);
    task->is_finished = task->allocated_count == 0;
    if (!task->is_finished)
        enter_flow(task, &task->queue->blocking);
}

void task_route(struct task *task)
{
    struct task_queue *queue = task->queue;
    if (!task->work && task->cancellation && next_step(task))
        task->error = *task->cancellation;
    if (!task->work && next_step(task) && task->readiness == RUN_NEEDS_PREPARING && blocking_take_spare(task))
        examine(task);
    if (!task->work && !next_step(task))
        end_job(task);
    else if (task->work || task->readiness == RUN_NEEDS_PREPARING)
        enter_flow(task, &queue->blocking);
    else if (task->readiness == RUN_NEEDS_COMPILING)
        enter_flow(task, &queue->compiles);
    else
        enter_flow(task, &queue->flows[next_step(task)->resource]);
}

/* ---- Starting and retiring ---- */

static void owe_wake(const struct task_queue *queue)
{
    queue->scheduler->owed_wakes |= 1U << queue->inbox->number;
}

static void retire_finished(struct task_queue *queue)
{
    for (struct task *task; (task = STAILQ_FIRST(&queue->tasks)) && task->is_finished;) {
        STAILQ_REMOVE_HEAD(&queue->tasks, link);
        queue->retired_count++;
        queue->has_last_failed = task->error.code != 0;
        if (STAILQ_EMPTY(&queue->inbox->retired))
            owe_wake(queue);
        STAILQ_INSERT_TAIL(&queue->inbox->retired, task, link);
    }
}

void queue_advance(struct task_queue *queue)
{
    retire_finished(queue);
    for (struct task *task; (task = queue->blocked) && task->after <= queue->retired_count;) {
        if (!task->cancellation && queue->cancellation.code)
            task->cancellation = &queue->cancellation;
        if (!task->cancellation && task->is_linked && queue->has_last_failed)
            task->cancellation = &link_broken;
        if (task->ticket.gate && gate_holds(task))
            return;
        queue->blocked = STAILQ_NEXT(task, link);
        if (task->readiness != RUN_READY) /* the jobs before it may have done what it needed */
            examine(task);
        task_route(task);
        retire_finished(queue);
    }
}

void scheduler_open_tenant(struct tenant *tenant, uint64_t id)
{
    tenant->compile_count = 0;
    for (enum resource i = 0; i < RESOURCE_LIMIT; i++)
        user_share_init(&tenant->shares[i], id);
}

void scheduler_open_queue(struct inbox *inbox, struct tenant *tenant, struct task_queue *queue)
{
    struct scheduler *scheduler = inbox->scheduler;
    *queue = (struct task_queue){.scheduler = scheduler, .inbox = inbox};
    STAILQ_INIT(&queue->added);
    STAILQ_INIT(&queue->tasks);
    TAILQ_INIT(&queue->blocking.tasks);
    TAILQ_INIT(&queue->compiles.tasks);
    queue->blocking.blocking = &scheduler->blocking;
    queue->compiles.blocking = &scheduler->compiles;
    queue->compiles.thread_count = tenant ? &tenant->compile_count : NULL;
    for (enum resource i = 0; i < RESOURCE_LIMIT; i++) {
        TAILQ_INIT(&queue->flows[i].tasks);
        queue->flows[i].executor = &scheduler->executors[i];
        queue->flows[i].share.user = tenant ? &tenant->shares[i] : NULL;
    }
}

/* All that can be done without the lock. */
void scheduler_add(struct task_queue *queue, struct task *task)
{
    task->queue = queue;
    task->after = task->work || task->is_linked ? queue->added_count : queue->done_count;
    queue->added_count++;
    STAILQ_INSERT_TAIL(&queue->added, task, link);
    if (task->work || task->error.code)
        return;

    /* So one job of a queue has temporaries at a time, and timing cannot take it past a limit. */
    if (task->plan->temporary_count > 0)
        task->after = queue->added_count - 1;
    const struct footprint *footprint = &task->plan->footprint;
    task->after = claims_add(&queue->claims, footprint, queue->added_count, task->after);
    for (uint32_t i = 0; i < footprint->count; i++)
        task->bytes += footprint->ranges[i].end - footprint->ranges[i].begin;
    examine(task);
}

void scheduler_start(struct task_queue *queue)
{
    struct task *first = STAILQ_FIRST(&queue->added);
    if (first && first == queue->polled)
        first = STAILQ_NEXT(first, link);
    if (!first)
        return;
    scheduler_lock(queue->scheduler);
    if (!queue->blocked)
        queue->blocked = first;
    STAILQ_CONCAT(&queue->tasks, &queue->added);
    queue_advance(queue);
    scheduler_unlock(queue->scheduler);
}

/* ---- To and from the threads ---- */

void task_take(struct task *task)
{
    TAILQ_REMOVE(&task->flow->tasks, task, flow_link);
    task->flow = NULL;
}

void task_fail(struct task *task, int status, const scand_error *err)
{
    error_set(&task->error, status, "%s", err->message);
}

void task_record(struct task *task, int state, const scand_error *err)
{
    task->engine = engine_number(task->plan);
    if (state == RUN_DONE)
        steps_record(task->plan, &task->run.outcome, &task->progress, &task->error);
    else if (state < 0)
        task_fail(task, state, err);
    if (state != RUN_PAUSED)
        task->run.step = NULL;
}

void task_return(struct task *task)
{
    struct scheduler *scheduler = task->queue->scheduler;
    struct engine *gpu = scheduler->engines.gpu;
    if (!scheduler->breakage.code && gpu && gpu->is_broken(gpu)) {
        /* Not every call of the driver's is a job's. */
        static const scand_error spoilt = {SCAND_ERR_GPU, "the GPU's context no longer works"};
        scheduler->breakage = task->error.code == SCAND_ERR_GPU ? task->error : spoilt;
        owe_wake(task->queue);
    }
    task->is_finished = task->work;
    if (!task->is_finished && !task->run.cursor && next_step(task))
        examine(task);
    if (!task->is_finished)
        task_route(task);
    queue_advance(task->queue);
}

/* ---- Cancelling ---- */

static void leave_flow(struct task *task)
{
    struct flow *flow = task->flow;
    task_take(task);
    if (flow->is_served || !TAILQ_EMPTY(&flow->tasks))
        return;
    if (flow->executor)
        shares_withdraw(&flow->executor->shares, &flow->share);
    else
        TAILQ_REMOVE(&flow->blocking->waiting, flow, link);
}

static void cancel(struct task *task, const scand_error *why)
{
    if (task->work || task->is_finished || task->cancellation)
        return;
    task->cancellation = why;
    task->run.pause_at = 0;
    if (task->flow) {
        leave_flow(task);
        task_route(task);
    }
}

void scheduler_cancel_jobs(struct task_queue *queue, const uint64_t *ids, size_t count)
{
    scheduler_lock(queue->scheduler);
    for (struct task *task = STAILQ_FIRST(&queue->tasks); task; task = STAILQ_NEXT(task, link))
        for (size_t i = 0; i < count; i++)
            if (task->id == ids[i])
                cancel(task, &cancelled);
    queue_advance(queue);
    scheduler_unlock(queue->scheduler);
}

void scheduler_cancel(struct task_queue *queue, const scand_error *why)
{
    scheduler_lock(queue->scheduler);
    queue->cancellation = *why;
    for (struct task *task = STAILQ_FIRST(&queue->tasks); task; task = STAILQ_NEXT(task, link))
        cancel(task, &queue->cancellation);
    queue_advance(queue);
    scheduler_unlock(queue->scheduler);
}
