/* One resource's thread. It gives turns to the flows that are due, for as long as the engine has slots free,
 * and polls them until they end. A flow that joins preempts them: each pauses after its slice, and its job
 * waits at the head of its flow like any other. */
#include <string.h>

#include "common/deadline.h"
#include "common/error.h"
#include "common/util.h"
#include "daemon/sched/internal.h"

enum {
    QUANTUM_NS = 5 * 1000 * 1000, /* a turn among long jobs, which repays the filling of a pipeline */
    POLL_NS = 3 * 1000 * 1000,    /* after so long without progress, polls are a nap apart */
    NAP_NS = 50 * 1000,
};

/* A batch cannot pause, so it stops growing at about a slice's worth of bytes read and written. */
static const uint64_t batch_bytes[RESOURCE_LIMIT] = {
    [RESOURCE_BUS] = 32 * MIB, [RESOURCE_DEVICE] = 2 * GIB, [RESOURCE_ARITHMETIC] = MIB};

static struct flow *flow_of_share(struct share *share)
{
    return CONTAINER_OF(share, struct flow, share);
}

static struct task *task_of(struct run *run)
{
    return CONTAINER_OF(run, struct task, run);
}

/* ---- Preemption ---- */

static void preempt(struct executor *executor)
{
    for (struct task *task = TAILQ_FIRST(&executor->turns); task; task = TAILQ_NEXT(task, flow_link))
        task->run.pause_at = 0;
}

void executor_join(struct flow *flow)
{
    struct executor *executor = flow->executor;
    shares_join(&executor->shares, &flow->share, now_ns());
    if (TAILQ_FIRST(&flow->tasks)->run.slots > 0)
        preempt(executor);
    event_count_signal(executor->news);
}

uint64_t scheduler_poke(struct scheduler *scheduler)
{
    uint64_t oldest = NO_DEADLINE;
    scheduler_lock(scheduler);
    for (enum resource i = 0; i < RESOURCE_LIMIT; i++) {
        const struct share *earliest = TAILQ_FIRST(&scheduler->executors[i].shares.served);
        oldest = min_u64(oldest, earliest ? earliest->served_at : NO_DEADLINE);
        preempt(&scheduler->executors[i]);
    }
    scheduler_unlock(scheduler);
    return oldest;
}

/* ---- Beginning turns ---- */

struct batch {
    const void *key;
    struct run **end;
    uint64_t jobs_left, bytes_left;
};

/* No two tasks in a flow conflict, so any of them will do. */
static void add_to_batch(struct batch *batch, struct flow *flow, uint64_t now)
{
    shares_serve(&flow->executor->shares, &flow->share, now);
    flow->is_served = true;
    for (struct task *task = TAILQ_FIRST(&flow->tasks), *next; task && batch->jobs_left; task = next) {
        next = TAILQ_NEXT(task, flow_link);
        if (task->run.batch_key != batch->key)
            continue;
        task_take(task);
        *batch->end = &task->run;
        batch->end = &task->run.next;
        uint64_t bytes =
            max_u64(task->bytes, task->run.step->count); /* a broadcast has few, but is no less work */
        batch->bytes_left -= min_u64(bytes, batch->bytes_left);
        batch->jobs_left = batch->bytes_left ? batch->jobs_left - 1 : 0;
    }
}

/* Takes the flow's first job, and all that can share its turn. */
static struct task *gather(struct executor *executor, struct flow *leader, uint64_t now)
{
    struct run *first = &TAILQ_FIRST(&leader->tasks)->run;
    struct batch batch = {first->batch_key, &first, first->batch_key ? BATCH_MAX_JOBS : 1,
                          batch_bytes[executor->resource]};
    add_to_batch(&batch, leader, now);
    for (struct share *share = shares_first(&executor->shares), *next; share && batch.jobs_left;
         share = next) {
        next = shares_next(share);
        struct flow *flow = flow_of_share(share);
        if (TAILQ_FIRST(&flow->tasks)->run.batch_key == batch.key && shares_may_ride(share, &leader->share))
            add_to_batch(&batch, flow, now);
    }
    *batch.end = NULL;
    return task_of(first);
}

/* A task's state is a run_state or a failure, or else this. */
enum { UNSUBMITTED = RUN_PAUSED + 1 };

/* Clients that wait for each job gain more from sharing a launch than from overlapping several. */
static unsigned slots_wanted(const struct flow *flow)
{
    const struct task *first = TAILQ_FIRST(&flow->tasks);
    return first->run.batch_key && !TAILQ_NEXT(first, flow_link) ? flow->executor->engine->slots
                                                                 : first->run.slots;
}

static void begin_turn(struct executor *executor, struct flow *flow, unsigned slots, uint64_t now)
{
    struct task *task = gather(executor, flow, now);
    struct run *run = &task->run;
    uint64_t shared_until = executor->shares.shared_until;
    bool do_others_wait = shares_first(&executor->shares);
    /* A newcomer's turn is short, or a short job could wait for a long turn of each of a burst. */
    run->is_shared = now < shared_until || (do_others_wait && flow->share.visit_ns == 0);
    if (do_others_wait)
        run->pause_at = run->is_shared ? now : now + QUANTUM_NS;
    else
        run->pause_at = run->is_shared ? shared_until : NO_DEADLINE;
    task->state = UNSUBMITTED;
    run->slots = slots;
    executor->free_slots -= slots;
    TAILQ_INSERT_TAIL(&executor->turns, task, flow_link);
}

/* Returns when to try again, if nothing happens before. */
static uint64_t begin_turns(struct executor *executor)
{
    uint64_t now = now_ns(), retry_at;
    for (struct share *first; (first = shares_first(&executor->shares));) {
        struct flow *flow = flow_of_share(first);
        unsigned slots = slots_wanted(flow);
        if (slots > executor->free_slots)
            break;
        /* A GPU's slots are a queue, but a job that leaves a core free holds up nobody. */
        bool leaves_a_core = executor->resource == RESOURCE_CORES && slots < executor->free_slots;
        if (!leaves_a_core && !shares_due(&executor->shares, now, &retry_at))
            return retry_at;
        begin_turn(executor, flow, slots, now);
    }
    return NO_DEADLINE;
}

/* ---- Driving them, without the lock ---- */

static void set_state(struct task *task, int state, const scand_error *err)
{
    task->state = state;
    for (struct run *run = &task->run; run && state != RUN_BUSY; run = run->next)
        task_record(task_of(run), state, err);
}

/* With nothing to do but watch gates, a spin before each nap would take a core for as long as they stay shut.
 */
static void rest_between_looks(struct executor *executor, uint32_t seen, uint64_t look_at)
{
    uint64_t now = now_ns();
    if (now < look_at || !spin_until(NO_DEADLINE))
        event_count_wait(executor->news, seen, 0, max_u64(look_at, now + NAP_NS));
}

/* Returns once a turn has ended, there is news since `seen`, or it is time to retry. */
static void drive(struct executor *executor, uint32_t seen, uint64_t retry_at, bool is_watching)
{
    struct engine *engine = executor->engine;
    scand_error err;
    for (struct task *task = TAILQ_FIRST(&executor->turns); task; task = TAILQ_NEXT(task, flow_link))
        if (task->state == UNSUBMITTED)
            set_state(task, engine->submit(engine, &task->run, &err), &err);

    for (uint64_t now = 0; now < retry_at;) {
        uint64_t active_at = 0;
        for (struct task *task = TAILQ_FIRST(&executor->turns); task; task = TAILQ_NEXT(task, flow_link)) {
            if (task->state == RUN_BUSY)
                set_state(task, engine->poll(engine, &task->run, &err), &err);
            if (task->state != RUN_BUSY) /* at once, since the next poll may compute for a while */
                return;
            active_at = max_u64(active_at, task->run.active_at);
        }
        if (engine->news || TAILQ_EMPTY(&executor->turns)) {
            if (is_watching && TAILQ_EMPTY(&executor->turns) && now_ns() > executor->idle_at)
                rest_between_looks(executor, seen, retry_at);
            else
                event_count_wait(executor->news, seen, SPIN_NS, retry_at);
            return;
        }
        uint32_t latest = event_count_read(executor->news);
        if (latest != seen)
            return;
        if ((now = now_ns()) > active_at + POLL_NS)
            event_count_wait(executor->news, latest, 0, now + NAP_NS);
    }
}

/* ---- Ending them ---- */

/* A batch's time is shared out by bytes, with one more for each job, since an empty one takes time too. */
static void end_turn(struct executor *executor, struct task *leader, uint64_t now)
{
    TAILQ_REMOVE(&executor->turns, leader, flow_link);
    executor->free_slots += leader->run.slots;
    executor->idle_at = now + SPIN_NS;
    uint64_t bytes = 0, start = leader->queue->flows[executor->resource].share.served_at;
    for (struct run *run = &leader->run; run; run = run->next)
        bytes += task_of(run)->bytes + 1;
    double ns_per_byte = (double)(now - start) / (double)bytes;

    for (struct run *run = &leader->run; run;) {
        struct task_queue *queue = task_of(run)->queue;
        struct flow *flow = &queue->flows[executor->resource];
        for (bytes = 0; run && task_of(run)->queue == queue;) {
            struct task *task = task_of(run);
            run = run->next;
            bytes += task->bytes + 1;
            task_return(task);
        }
        flow->is_served = false;
        shares_charge(&executor->shares, &flow->share, (uint64_t)(ns_per_byte * (double)bytes),
                      !TAILQ_EMPTY(&flow->tasks), now);
    }
}

/* ---- The thread ---- */

static void *execute(void *argument)
{
    struct executor *executor = argument;
    pthread_setname_np(pthread_self(), "scand-executor");
    scheduler_lock(executor->scheduler);
    while (!executor->is_ending) {
        for (struct task *task = TAILQ_FIRST(&executor->turns), *next; task; task = next) {
            next = TAILQ_NEXT(task, flow_link);
            if (task->state != RUN_BUSY)
                end_turn(executor, task, now_ns());
        }
        uint64_t look_at = gates_watch(executor), retry_at = begin_turns(executor);
        uint32_t seen = event_count_read(executor->news);
        scheduler_unlock(executor->scheduler);
        drive(executor, seen, min_u64(look_at, retry_at), look_at < retry_at);
        scheduler_lock(executor->scheduler);
    }
    scheduler_unlock(executor->scheduler);
    return NULL;
}

int executor_open(struct executor *executor, struct scheduler *scheduler, enum resource resource,
                  scand_error *err)
{
    struct engine *engine = engine_for(scheduler, resource);
    *executor = (struct executor){scheduler, engine, resource, .free_slots = engine->slots,
                                  .news = engine->news ? engine->news : &executor->own_news};
    shares_init(&executor->shares);
    TAILQ_INIT(&executor->turns);
    int error = pthread_create(&executor->thread, NULL, execute, executor);
    if (error)
        executor->engine = NULL;
    return error ? fail(err, SCAND_ERR_SYSTEM, "cannot start a thread: %s", strerror(error)) : 0;
}

void executor_close(struct executor *executor)
{
    if (!executor->engine)
        return;
    scheduler_lock(executor->scheduler);
    executor->is_ending = true;
    scheduler_unlock(executor->scheduler);
    event_count_signal(executor->news);
    pthread_join(executor->thread, NULL);
}
