/* One resource's threads. Exactly one has the baton: it asks whose turn it is, and runs that flow's jobs. A
 * job that yields keeps its thread, so the baton goes to a spare one, and comes back when the job is due. */
#include <string.h>

#include "common/error.h"
#include "common/util.h"
#include "daemon/sched/internal.h"

/* A job that runs alone, on its thread's stack. */
struct hold {
    struct turn turn;
    struct flow *flow;
    struct task *task;
    bool has_baton;
    struct bell baton;
};

/* A batch does not yield, so it stops growing at about a slice's worth of bytes read and written. */
static const uint64_t batch_bytes[RESOURCE_LIMIT] = {
    [RESOURCE_CORES] = 8 * MIB, [RESOURCE_BUS] = 32 * MIB, [RESOURCE_DEVICE] = 2 * GIB};

static struct flow *flow_of(struct share *share)
{
    return CONTAINER_OF(share, struct flow, share);
}

void lane_join(struct flow *flow)
{
    struct lane *lane = flow->lane;
    shares_join(&lane->shares, &flow->share, now_ns());
    if (lane->hold) {
        lane->hold->turn.is_shared = true;
        lane->hold->turn.is_wanted = true;
    }
    bell_ring(&lane->work);
}

void lane_interrupt(struct flow *flow)
{
    if (flow->hold && flow->hold->task->cancellation)
        flow->hold->turn.is_wanted = true;
}

uint64_t scheduler_poke(struct scheduler *scheduler)
{
    uint64_t oldest = NO_DEADLINE;
    scheduler_lock(scheduler);
    for (struct lane *lane = scheduler->lanes; lane < scheduler->lanes + RESOURCE_LIMIT; lane++) {
        if (lane->shares.leader)
            oldest = min_u64(oldest, lane->shares.turn_start);
        if (lane->hold)
            lane->hold->turn.is_wanted = true;
    }
    scheduler_unlock(scheduler);
    return oldest;
}

/* ---- Turns ---- */

/* Sets *now to when that flow fell due. NULL when the scheduler ends. */
static struct flow *await_due(struct lane *lane, uint64_t *now)
{
    while (!lane->scheduler->is_ending) {
        uint64_t retry_at;
        *now = now_ns();
        struct share *share = shares_due(&lane->shares, *now, &retry_at);
        if (share)
            return flow_of(share);
        bell_wait(&lane->work, lane->scheduler, SPIN_NS, retry_at);
    }
    return NULL;
}

static void begin_turn(struct flow *flow, uint64_t now)
{
    shares_serve(&flow->lane->shares, &flow->share, now);
    flow->is_served = true;
}

static void end_turn(struct flow *flow, uint64_t ns, uint64_t now)
{
    flow->is_served = false;
    shares_charge(&flow->lane->shares, &flow->share, ns, !TAILQ_EMPTY(&flow->tasks), now);
}

static void hold_lane(struct hold *hold, uint64_t now)
{
    struct lane *lane = hold->flow->lane;
    begin_turn(hold->flow, now);
    lane->hold = hold;
    hold->turn.is_wanted = !TAILQ_EMPTY(&lane->shares.waiting);
    hold->turn.is_shared = hold->turn.is_wanted || shares_are_contended(&lane->shares, now);
}

/* ---- Yielding ---- */

static void *serve(void *argument);

static uint64_t baton_spin_ns(const struct lane *lane)
{
    return lane->resource == RESOURCE_CORES ? SPIN_NS : GPU_SPIN_NS;
}

static void resume(struct hold *hold)
{
    hold->has_baton = true;
    bell_ring(&hold->baton);
}

/* Returns whether there was a thread to take it. */
static bool free_baton(struct lane *lane)
{
    if (lane->spare_count == 0 && scheduler_add_thread(lane->scheduler, &lane->thread_count, serve, lane))
        return false;
    lane->is_baton_free = true;
    bell_ring(&lane->baton);
    return true;
}

static void let_others_run(struct hold *hold)
{
    struct lane *lane = hold->flow->lane;
    uint64_t now = now_ns();
    lane->hold = NULL;
    shares_charge(&lane->shares, &hold->flow->share, now - lane->shares.turn_start, true, now);

    for (struct flow *due; (due = await_due(lane, &now)) != hold->flow;) {
        if (due->hold) /* NOLINT(clang-analyzer-core.NullDereference): nothing ends while a job runs */
            resume(due->hold);
        else if (!free_baton(lane))
            break;
        for (hold->has_baton = false; !hold->has_baton;)
            bell_wait(&hold->baton, lane->scheduler, baton_spin_ns(lane), NO_DEADLINE);
    }
    hold_lane(hold, now);
}

static int yield(struct turn *turn, scand_error *err)
{
    struct hold *hold = CONTAINER_OF(turn, struct hold, turn);
    struct task *task = hold->task;
    scheduler_lock(task->queue->scheduler);
    if (!task->cancellation)
        let_others_run(hold);
    int status =
        task->cancellation ? fail(err, task->cancellation->code, "%s", task->cancellation->message) : 0;
    scheduler_unlock(task->queue->scheduler);
    return status;
}

/* ---- Running ---- */

/* Without the lock. An engine may leave a message behind from a failure that it got around. */
static void record(struct task *task, int status, const struct outcome *outcome, const scand_error *err)
{
    task->engine = engine_number(task->plan);
    task->is_ready = false;
    if (status >= 0)
        steps_record(task->plan, outcome, &task->progress, &task->error);
    else
        task_fail(task, status, err);
}

static void run_alone(struct lane *lane, struct flow *flow, uint64_t now)
{
    struct task *task = TAILQ_FIRST(&flow->tasks);
    struct hold hold = {.turn.yield = yield, .flow = flow, .task = task, .baton = BELL_INITIALIZER};
    flow->hold = &hold;
    hold_lane(&hold, now);
    task_take(task);
    scheduler_unlock(lane->scheduler);

    struct engine *engine = engine_for(lane->scheduler, lane->resource);
    struct outcome outcome = {0};
    scand_error err = {0};
    const struct step *step = next_step(task);
    record(task, engine->run(engine, step, &hold.turn, &outcome, &err), &outcome, &err);

    scheduler_lock(lane->scheduler);
    lane->hold = flow->hold = NULL;
    task_return(task);
    now = now_ns();
    end_turn(flow, now - lane->shares.turn_start, now);
}

static bool has_room(const struct lane *lane)
{
    return lane->batch.count < BATCH_MAX_JOBS && lane->batch.bytes < batch_bytes[lane->resource];
}

/* No two tasks in a flow conflict, so any of them will do. */
static void add_to_batch(struct lane *lane, struct flow *flow, const void *key, uint64_t now)
{
    struct batch *batch = &lane->batch;
    uint64_t bytes_before = batch->bytes;
    begin_turn(flow, now);
    for (struct task *task = TAILQ_FIRST(&flow->tasks), *next; task && has_room(lane); task = next) {
        next = TAILQ_NEXT(task, flow_link);
        if (task->batch_key != key)
            continue;
        task_take(task);
        batch->tasks[batch->count] = task;
        batch->plans[batch->count++] = task->plan->steps;
        batch->bytes += task->bytes + 1; /* an empty job has its part in the time too */
    }
    batch->parts[batch->flow_count].flow = flow;
    batch->parts[batch->flow_count++].bytes = batch->bytes - bytes_before;
}

static void gather_batch(struct lane *lane, struct flow *leader, uint64_t now)
{
    const void *key = TAILQ_FIRST(&leader->tasks)->batch_key;
    lane->batch.count = lane->batch.flow_count = lane->batch.bytes = 0;
    add_to_batch(lane, leader, key, now);
    for (struct share *share = TAILQ_FIRST(&lane->shares.waiting), *next; share && has_room(lane);
         share = next) {
        next = TAILQ_NEXT(share, link);
        struct flow *flow = flow_of(share);
        if (!flow->hold && TAILQ_FIRST(&flow->tasks)->batch_key == key &&
            shares_may_ride(&lane->shares, share))
            add_to_batch(lane, flow, key, now);
    }
}

static void run_batch(struct lane *lane, struct flow *leader, uint64_t now)
{
    struct batch *batch = &lane->batch;
    gather_batch(lane, leader, now);
    scheduler_unlock(lane->scheduler);

    struct engine *engine = engine_for(lane->scheduler, lane->resource);
    scand_error err = {0};
    memset(batch->outcomes, 0, batch->count * sizeof *batch->outcomes);
    int status = engine->run_batch(engine, batch->plans, batch->count, batch->outcomes, &err);
    for (size_t i = 0; i < batch->count; i++)
        record(batch->tasks[i], status, &batch->outcomes[i], &err);

    scheduler_lock(lane->scheduler);
    for (size_t i = 0; i < batch->count; i++)
        task_return(batch->tasks[i]);
    now = now_ns();
    double ns_per_byte = (double)(now - lane->shares.turn_start) / (double)batch->bytes;
    for (size_t i = 0; i < batch->flow_count; i++)
        end_turn(batch->parts[i].flow, (uint64_t)(ns_per_byte * (double)batch->parts[i].bytes), now);
}

/* ---- Threads ---- */

/* False when the scheduler ends. */
static bool await_baton(struct lane *lane)
{
    lane->spare_count++;
    while (!lane->is_baton_free && !lane->scheduler->is_ending)
        bell_wait(&lane->baton, lane->scheduler, baton_spin_ns(lane), NO_DEADLINE);
    lane->spare_count--;
    lane->is_baton_free = false;
    return !lane->scheduler->is_ending;
}

static void *serve(void *argument)
{
    struct lane *lane = argument;
    scheduler_lock(lane->scheduler);
    while (await_baton(lane)) {
        uint64_t now;
        struct flow *flow;
        while ((flow = await_due(lane, &now)) && !flow->hold) {
            if (TAILQ_FIRST(&flow->tasks)->batch_key)
                run_batch(lane, flow, now);
            else
                run_alone(lane, flow, now);
        }
        if (flow)
            resume(flow->hold);
    }
    scheduler_unlock(lane->scheduler);
    return NULL;
}

int lane_open(struct lane *lane)
{
    lane->is_baton_free = true;
    return scheduler_add_thread(lane->scheduler, &lane->thread_count, serve, lane);
}
