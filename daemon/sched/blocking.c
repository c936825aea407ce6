/* Work that may block, on a thread pool: tasks that are no jobs, and whatever a job needs before a step or
 * after its last. */
#include "common/error.h"
#include "common/util.h"
#include "daemon/sched/internal.h"

/* ---- Temporaries. A trip to a pool's thread takes as long as a step, so spares are tried first. ---- */

static enum quota quota_of(const struct plan *plan)
{
    return plan->whole.resource == RESOURCE_CORES ? QUOTA_MAPPED : QUOTA_DEVICE;
}

/* NULL once the job has all that are planned. */
static struct buffer *next_temporary(struct task *task)
{
    if (task->allocated_count == task->plan->temporary_count)
        return NULL;
    struct buffer *buffer = &task->plan->temporaries[task->allocated_count];
    buffer->account = task->account;
    return buffer;
}

bool blocking_take_spare(struct task *task)
{
    struct buffer *buffer = next_temporary(task);
    bool is_taken = buffer && spares_take(engine_of(task), buffer, quota_of(task->plan));
    task->allocated_count += is_taken;
    return is_taken;
}

void blocking_leave_spares(struct task *task)
{
    while (task->allocated_count > 0 &&
           spares_leave(engine_of(task), &task->plan->temporaries[task->allocated_count - 1],
                        quota_of(task->plan), task->queue->scheduler->blocking.threads))
        task->allocated_count--;
}

/* ---- What a job may need. These run without the lock. ---- */

static int allocate_temporaries(struct task *task, struct engine *engine, scand_error *err)
{
    for (struct buffer *buffer; (buffer = next_temporary(task)); task->allocated_count++) {
        scand_error cause;
        int status = buffer_allocate(buffer, engine, quota_of(task->plan), &cause);
        if (status < 0)
            return fail(err, status, "the job needs a temporary array: %s", cause.message);
        buffer->size = max_u64(buffer->size, buffer->gpu_size); /* all that is charged */
    }
    return 0;
}

/* Gets a job nearer to its next step, or, after its last, frees its temporaries. */
static void attend(struct task *task)
{
    struct engine *engine = engine_of(task);
    const struct step *step = next_step(task);
    if (!step) {
        while (task->allocated_count > 0)
            buffer_free(&task->plan->temporaries[--task->allocated_count], engine, quota_of(task->plan));
        return;
    }
    scand_error err = {0};
    int status;
    task->engine = engine_number(task->plan);
    if (task->readiness == RUN_NEEDS_COMPILING) {
        status = engine->compile(engine, step, &err);
    } else {
        status = allocate_temporaries(task, engine, &err);
        if (status == 0 && engine->prepare)
            status = engine->prepare(engine, step, &err);
        task->readiness = RUN_READY;
    }
    if (status < 0)
        task_fail(task, status, &err);
}

/* ---- Flows ---- */

void blocking_join(struct flow *flow)
{
    struct blocking *blocking = flow->blocking;
    TAILQ_INSERT_TAIL(&blocking->waiting, flow, link);
    blocking->call_count++;
    thread_pool_add(blocking->threads, &blocking->work, 1);
}

static void serve(struct blocking *blocking, struct flow *flow)
{
    struct task *task = TAILQ_FIRST(&flow->tasks);
    TAILQ_REMOVE(&blocking->waiting, flow, link);
    flow->is_served = true;
    task_take(task);
    if (flow->thread_count)
        ++*flow->thread_count;

    scheduler_unlock(blocking->scheduler);
    (task->work ? task->work : attend)(task);
    scheduler_lock(blocking->scheduler);

    if (flow->thread_count)
        --*flow->thread_count;
    task_return(task);
    flow->is_served = false;
    if (!TAILQ_EMPTY(&flow->tasks))
        blocking_join(flow);
}

/* The first of those whose users have the fewest threads. */
static struct flow *flow_due(const struct blocking *blocking)
{
    struct flow *due = TAILQ_FIRST(&blocking->waiting);
    for (struct flow *flow = due; flow && due->thread_count && *due->thread_count;
         flow = TAILQ_NEXT(flow, link))
        due = *flow->thread_count < *due->thread_count ? flow : due;
    return due;
}

/* There may be none: a flow leaves when its last job is cancelled. */
static void serve_first(struct work *work)
{
    struct blocking *blocking = CONTAINER_OF(work, struct blocking, work);
    scheduler_lock(blocking->scheduler);
    if (!TAILQ_EMPTY(&blocking->waiting))
        serve(blocking, flow_due(blocking));
    scheduler_unlock(blocking->scheduler);
    event_count_signal(&blocking->returns);
}

void blocking_open(struct blocking *blocking, struct scheduler *scheduler, struct thread_pool *threads)
{
    *blocking = (struct blocking){scheduler, threads, .work.run = serve_first};
    TAILQ_INIT(&blocking->waiting);
}

void blocking_close(struct blocking *blocking)
{
    if (blocking->threads)
        event_count_await(&blocking->returns,
                          blocking->call_count - thread_pool_withdraw(blocking->threads, &blocking->work), 0);
}
