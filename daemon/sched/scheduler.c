/* A queue that has tasks is always in one place: waiting in the lane that its first task needs, or with one
 * of that lane's threads. That thread sends it on to its next lane, so the owner is not on the way from one
 * job to the next. One lock guards everything, and nothing blocks under it. */
#include "daemon/sched/scheduler.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "common/error.h"
#include "common/util.h"

/* A lane for each resource, with one thread, and a last one for the rest, with as many as it needs. */
enum { CHORE_LANE = RESOURCE_LIMIT, LANE_LIMIT, MAX_THREADS = 256 };

struct lane {
    struct scheduler *scheduler;
    TAILQ_HEAD(, task_queue) waiting;
    atomic_uint waiting_count; /* read without the lock by a spinning thread */
    unsigned sleeping_count;
    pthread_cond_t has_work;
};

STAILQ_HEAD(task_list, task);

struct scheduler {
    struct engines engines;
    void (*wake)(void *context);
    void *context;

    pthread_mutex_t lock;
    struct lane lanes[LANE_LIMIT];
    struct task_list finished;
    scand_error breakage; /* written once */
    bool is_ending;
    unsigned thread_count; /* those being started too */
    unsigned started_count;
    pthread_t threads[MAX_THREADS];
};

static struct engine *engine_for(const struct scheduler *scheduler, const struct plan *plan)
{
    return plan->resource == RESOURCE_CORES ? scheduler->engines.cpu : scheduler->engines.gpu;
}

/* ---- Moving queues; the lock is held ---- */

static void join_lane(struct task_queue *queue, struct lane *lane)
{
    queue->lane = lane;
    TAILQ_INSERT_TAIL(&lane->waiting, queue, link);
    lane->waiting_count++;
    pthread_cond_signal(&lane->has_work);
}

static void leave_lane(struct task_queue *queue)
{
    TAILQ_REMOVE(&queue->lane->waiting, queue, link);
    queue->lane->waiting_count--;
    queue->lane = NULL;
}

static void finish_first(struct task_queue *queue)
{
    struct task *task = STAILQ_FIRST(&queue->tasks);
    STAILQ_REMOVE_HEAD(&queue->tasks, link);
    STAILQ_INSERT_TAIL(&queue->scheduler->finished, task, link);
}

/* NULL for a job that has failed already. */
static struct lane *lane_for(struct task_queue *queue, struct task *task)
{
    struct scheduler *scheduler = queue->scheduler;
    if (task->chore)
        return &scheduler->lanes[CHORE_LANE];
    if (!task->error.code && queue->cancellation.code && task->progress.steps_done == 0)
        task->error = queue->cancellation;
    if (task->error.code)
        return NULL;
    struct engine *engine = engine_for(scheduler, task->plan);
    struct plan scratch;
    bool is_ready =
        task->is_prepared || engine->is_ready(engine, steps_next(task->plan, &task->progress, &scratch));
    return &scheduler->lanes[is_ready ? (int)task->plan->resource : CHORE_LANE];
}

static void dispatch(struct task_queue *queue)
{
    while (!STAILQ_EMPTY(&queue->tasks)) {
        struct lane *lane = lane_for(queue, STAILQ_FIRST(&queue->tasks));
        if (lane) {
            join_lane(queue, lane);
            return;
        }
        finish_first(queue);
    }
}

static void unlock_and_wake(struct scheduler *scheduler)
{
    bool has_finished = !STAILQ_EMPTY(&scheduler->finished);
    pthread_mutex_unlock(&scheduler->lock);
    if (has_finished)
        scheduler->wake(scheduler->context);
}

/* ---- The lanes' threads ---- */

static void *serve_lane(void *argument);

static bool is_chore_lane(const struct lane *lane)
{
    return lane == &lane->scheduler->lanes[CHORE_LANE];
}

/* Returns an errno value. Drops the lock meanwhile, since mapping a stack can wait for another's pinning. */
static int add_thread(struct lane *lane)
{
    struct scheduler *scheduler = lane->scheduler;
    if (scheduler->thread_count == MAX_THREADS)
        return EAGAIN;
    scheduler->thread_count++;
    pthread_mutex_unlock(&scheduler->lock);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, serve_lane, lane);
    pthread_mutex_lock(&scheduler->lock);
    if (error)
        scheduler->thread_count--;
    else
        scheduler->threads[scheduler->started_count++] = thread;
    return error;
}

/* Takes the lock, and waits for the lane's next queue; NULL when the scheduler ends. */
static struct task_queue *take_queue(struct lane *lane)
{
    struct scheduler *scheduler = lane->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    lane->sleeping_count++;
    while (TAILQ_EMPTY(&lane->waiting) && !scheduler->is_ending)
        pthread_cond_wait(&lane->has_work, &scheduler->lock);
    lane->sleeping_count--;

    struct task_queue *queue = TAILQ_FIRST(&lane->waiting);
    if (queue)
        leave_lane(queue);
    /* A chore may take long, so keep a thread spare for the next. Failing that, chores take turns. */
    if (queue && is_chore_lane(lane) && lane->sleeping_count == 0)
        add_thread(lane);
    return queue;
}

static int run_step(struct engine *engine, const struct plan *step, struct task *task, scand_error *err)
{
    struct outcome outcome = {0};
    int status = engine->run(engine, step, NULL, &outcome, err);
    return status < 0 ? status : steps_record(task->plan, &outcome, &task->progress, err);
}

/* Does what the task came to this lane for. Returns whether that finished it. */
static bool advance(const struct lane *lane, struct task *task)
{
    if (task->chore) {
        task->chore(task);
        return true;
    }
    struct engine *engine = engine_for(lane->scheduler, task->plan);
    task->engine = task->plan->resource == RESOURCE_CORES ? SCAND_ENGINE_CPU : SCAND_ENGINE_GPU;

    struct plan scratch;
    const struct plan *step = steps_next(task->plan, &task->progress, &scratch);

    /* An engine may leave a message behind from a failure that it got around. */
    scand_error err = {0};
    int status =
        is_chore_lane(lane) ? engine->prepare(engine, step, &err) : run_step(engine, step, task, &err);
    if (status < 0)
        error_set(&task->error, status, "%s", err.message);
    task->is_prepared = is_chore_lane(lane);
    return status < 0 || !steps_remain(task->plan, &task->progress);
}

static bool is_broken(struct engine *engine)
{
    return engine && engine->is_broken(engine);
}

static void spin_for_work(const struct lane *lane)
{
    for (uint64_t start = now_ns(); lane->waiting_count == 0 && now_ns() - start < SPIN_NS;)
        sched_yield();
}

static void *serve_lane(void *argument)
{
    struct lane *lane = argument;
    struct scheduler *scheduler = lane->scheduler;
    for (struct task_queue *queue; (queue = take_queue(lane));) {
        struct task *task = STAILQ_FIRST(&queue->tasks);
        pthread_mutex_unlock(&scheduler->lock);

        bool is_finished = advance(lane, task);
        bool broke =
            task->error.code && (is_broken(scheduler->engines.cpu) || is_broken(scheduler->engines.gpu));

        pthread_mutex_lock(&scheduler->lock);
        if (broke && !scheduler->breakage.code)
            scheduler->breakage = task->error;
        if (is_finished)
            finish_first(queue);
        dispatch(queue);
        unlock_and_wake(scheduler);
        if (!is_chore_lane(lane))
            spin_for_work(lane);
    }
    pthread_mutex_unlock(&scheduler->lock);
    return NULL;
}

/* ---- The owner's side ---- */

int scheduler_create(struct engines engines, void (*wake)(void *context), void *context,
                     struct scheduler **out, scand_error *err)
{
    struct scheduler *scheduler = malloc(sizeof *scheduler);
    if (!scheduler)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for the scheduler");
    /* Adaptive, since the lock is held for far less time than it takes to sleep on it. */
    *scheduler = (struct scheduler){
        .engines = engines, .wake = wake, .context = context, .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};
    STAILQ_INIT(&scheduler->finished);
    for (int i = 0; i < LANE_LIMIT; i++) {
        scheduler->lanes[i].scheduler = scheduler;
        TAILQ_INIT(&scheduler->lanes[i].waiting);
        pthread_cond_init(&scheduler->lanes[i].has_work, NULL);
    }

    int error = 0;
    pthread_mutex_lock(&scheduler->lock);
    for (int i = 0; i < LANE_LIMIT && !error; i++)
        if (engines.gpu || i == RESOURCE_CORES || i == CHORE_LANE)
            error = add_thread(&scheduler->lanes[i]);
    pthread_mutex_unlock(&scheduler->lock);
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
    pthread_mutex_lock(&scheduler->lock);
    scheduler->is_ending = true;
    for (int i = 0; i < LANE_LIMIT; i++)
        pthread_cond_broadcast(&scheduler->lanes[i].has_work);
    pthread_mutex_unlock(&scheduler->lock);

    for (unsigned i = 0; i < scheduler->started_count; i++)
        pthread_join(scheduler->threads[i], NULL);
    for (int i = 0; i < LANE_LIMIT; i++)
        pthread_cond_destroy(&scheduler->lanes[i].has_work);
    pthread_mutex_destroy(&scheduler->lock);
    free(scheduler);
}

void scheduler_open_queue(struct scheduler *scheduler, struct task_queue *queue)
{
    *queue = (struct task_queue){.scheduler = scheduler};
    STAILQ_INIT(&queue->tasks);
}

void scheduler_submit(struct task_queue *queue, struct task *task)
{
    pthread_mutex_lock(&queue->scheduler->lock);
    bool was_empty = STAILQ_EMPTY(&queue->tasks);
    STAILQ_INSERT_TAIL(&queue->tasks, task, link);
    if (was_empty)
        dispatch(queue);
    unlock_and_wake(queue->scheduler);
}

void scheduler_cancel(struct task_queue *queue, const scand_error *why)
{
    pthread_mutex_lock(&queue->scheduler->lock);
    queue->cancellation = *why;
    if (queue->lane) {
        leave_lane(queue);
        dispatch(queue);
    }
    unlock_and_wake(queue->scheduler);
}

const scand_error *scheduler_collect(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    struct task *task = STAILQ_FIRST(&scheduler->finished);
    STAILQ_INIT(&scheduler->finished);
    const scand_error *breakage = scheduler->breakage.code ? &scheduler->breakage : NULL;
    pthread_mutex_unlock(&scheduler->lock);

    while (task) {
        struct task *next = STAILQ_NEXT(task, link);
        task->done(task);
        task = next;
    }
    return breakage;
}
