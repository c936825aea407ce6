#include "daemon/server/io_thread.h"

#include <stdlib.h>
#include <string.h>

#include "common/deadline.h"
#include "daemon/server/call.h"

/* ---- From other threads ---- */

/* This and poll_sockets each set their own flag before they read the other's, so no wake-up is lost. */
static void raise_flag(struct io_thread *io_thread, atomic_bool *flag)
{
    *flag = true;
    if (io_thread->may_be_asleep)
        uv_async_send(&io_thread->wakeup);
}

static void wake_for_tasks(struct inbox *inbox)
{
    struct io_thread *io_thread = CONTAINER_OF(inbox, struct io_thread, inbox);
    raise_flag(io_thread, &io_thread->has_finished_tasks);
}

int io_thread_admit(struct io_thread *io_thread, int socket, scand_error *err)
{
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection) {
        error_set(err, SCAND_ERR_NO_MEMORY, "the daemon is out of memory for a connection");
        return connection_refuse(socket, err);
    }
    connection->io_thread = io_thread;
    connection->socket = socket;
    io_thread->load++;
    pthread_mutex_lock(&io_thread->lock);
    STAILQ_INSERT_TAIL(&io_thread->arrivals, connection, arrival_link);
    pthread_mutex_unlock(&io_thread->lock);
    raise_flag(io_thread, &io_thread->has_orders);
    return 0;
}

bool io_thread_poke(struct io_thread *io_thread)
{
    bool has_answered = !atomic_exchange(&io_thread->is_poked, true);
    raise_flag(io_thread, &io_thread->has_orders);
    return has_answered || io_thread->has_ended;
}

void io_thread_stop(struct io_thread *io_thread, enum phase phase, const scand_error *reason)
{
    pthread_mutex_lock(&io_thread->lock);
    io_thread->ordered_phase = phase;
    io_thread->reason = *reason;
    pthread_mutex_unlock(&io_thread->lock);
    raise_flag(io_thread, &io_thread->has_orders);
}

/* ---- Its own thread ---- */

static void enter_phase(struct io_thread *io_thread, enum phase phase, const scand_error *reason)
{
    io_thread->phase = phase;
    for (struct connection *connection = LIST_FIRST(&io_thread->connections); connection;
         connection = LIST_NEXT(connection, link)) {
        if (phase >= PHASE_CANCELLING)
            scheduler_cancel(&connection->jobs, reason);
        if (phase >= PHASE_ABANDONING)
            connection_abandon(connection);
        else
            connection_drain(connection, reason);
    }
}

static void obey_orders(struct io_thread *io_thread)
{
    io_thread->is_poked = false;
    pthread_mutex_lock(&io_thread->lock);
    struct connection *arrival = STAILQ_FIRST(&io_thread->arrivals);
    STAILQ_INIT(&io_thread->arrivals);
    enum phase phase = io_thread->ordered_phase;
    scand_error reason = io_thread->reason;
    pthread_mutex_unlock(&io_thread->lock);

    for (struct connection *next; arrival; arrival = next) {
        next = STAILQ_NEXT(arrival, arrival_link);
        connection_open(arrival);
    }
    if (phase > io_thread->phase)
        enter_phase(io_thread, phase, &reason);
}

static void collect_tasks(struct io_thread *io_thread)
{
    io_thread->event_ns = now_ns();
    const scand_error *breakage = scheduler_collect(&io_thread->inbox);
    connections_flush(io_thread);
    if (breakage && !atomic_exchange(&io_thread->breakage, breakage))
        uv_async_send(io_thread->report);
    io_thread->last_work_ns = now_ns();
}

/* Longer than a pool's threads stay idle, so that the last trim finds their memory too. */
enum { TRIM_MS = 1000 * THREAD_POOL_IDLE_SECONDS + 500 };

static void on_trim(uv_timer_t *timer)
{
    struct io_thread *io_thread = CONTAINER_OF(timer, struct io_thread, trim_timer);
    call_pool_free(io_thread);
    io_thread->wants_trim = true;
    uv_async_send(io_thread->report);
    if (now_ns() - io_thread->last_work_ns >= TRIM_MS * 1000000ULL)
        uv_timer_stop(timer);
}

static void poll_brief_jobs(struct io_thread *io_thread)
{
    for (struct task *task; (task = scheduler_poll(&io_thread->inbox));) {
        io_thread->last_work_ns = io_thread->event_ns = now_ns();
        task->done(task);
        connections_flush(io_thread);
    }
}

static bool lower_flag(atomic_bool *flag)
{
    return *flag && atomic_exchange(flag, false);
}

/* It takes a system call, so while rings are watched it is not done in every round. */
enum { POLL_SPACING_NS = 10 * 1000 };

static void poll_sockets(struct io_thread *io_thread, bool may_sleep)
{
    io_thread->may_be_asleep = may_sleep;
    bool has_flags = io_thread->has_finished_tasks || io_thread->has_orders;
    uv_run(&io_thread->loop, may_sleep && !has_flags ? UV_RUN_ONCE : UV_RUN_NOWAIT);
    io_thread->may_be_asleep = false;
}

/* Even a busy thread offers its core. A client that shares it would otherwise take to sleeping, and each of
 * its jobs would then cost this thread a wake-up. */
enum { YIELD_SPACING_NS = 50 * 1000 };

static void *serve(void *argument)
{
    struct io_thread *io_thread = argument;
    pthread_setname_np(pthread_self(), "scand-io");
    uint64_t work_seen = 0, poll_at = 0, yield_at = 0;
    while (io_thread->phase == PHASE_SERVING || !LIST_EMPTY(&io_thread->connections)) {
        bool found_work = io_thread->last_work_ns != work_seen;
        bool spins =
            found_work || spin_until(work_seen + (io_thread->gpu_job_count > 0 ? GPU_SPIN_NS : SPIN_NS));
        work_seen = io_thread->last_work_ns;
        if (found_work && !uv_is_active((uv_handle_t *)&io_thread->trim_timer))
            uv_timer_start(&io_thread->trim_timer, on_trim, TRIM_MS, TRIM_MS);

        connections_watch(io_thread, !spins);
        poll_brief_jobs(io_thread);
        spins = spins || io_thread->last_work_ns != work_seen || !LIST_EMPTY(&io_thread->watched) ||
                scheduler_needs_polling(&io_thread->inbox);
        if (LIST_EMPTY(&io_thread->watched) || now_ns() >= poll_at) {
            poll_sockets(io_thread, !spins);
            poll_at = now_ns() + POLL_SPACING_NS;
        }
        if (lower_flag(&io_thread->has_orders))
            obey_orders(io_thread);
        connections_flush(io_thread); /* a job that ran where it was read has left its connection listed */
        if (lower_flag(&io_thread->has_finished_tasks))
            collect_tasks(io_thread);
        if (io_thread->last_work_ns > yield_at) {
            spin_until(NO_DEADLINE);
            yield_at = now_ns() + YIELD_SPACING_NS;
        }
    }
    io_thread->has_ended = true;
    uv_async_send(io_thread->report);
    return NULL;
}

/* ---- Life ---- */

int io_thread_start(struct io_thread *io_thread, struct scheduler *scheduler, scand_error *err)
{
    io_thread->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    STAILQ_INIT(&io_thread->arrivals);
    STAILQ_INIT(&io_thread->call_pool);
    scheduler_open_inbox(scheduler, &io_thread->inbox, wake_for_tasks);

    int error = uv_loop_init(&io_thread->loop);
    if (error)
        return fail(err, SCAND_ERR_SYSTEM, "cannot make an event loop: %s", uv_strerror(error));
    error = uv_async_init(&io_thread->loop, &io_thread->wakeup, NULL);
    if (error) {
        uv_loop_close(&io_thread->loop);
        return fail(err, SCAND_ERR_SYSTEM, "cannot start an event loop: %s", uv_strerror(error));
    }
    uv_timer_init(&io_thread->loop, &io_thread->hello_timer);
    uv_timer_init(&io_thread->loop, &io_thread->stall_timer);
    uv_timer_init(&io_thread->loop, &io_thread->trim_timer);
    error = pthread_create(&io_thread->thread, NULL, serve, io_thread);
    if (!error)
        return 0;
    io_thread_close(io_thread);
    return fail(err, SCAND_ERR_SYSTEM, "cannot start a thread: %s", strerror(error));
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

void loop_close(uv_loop_t *loop)
{
    uv_walk(loop, close_handle, NULL);
    uv_run(loop, UV_RUN_DEFAULT);
    uv_loop_close(loop);
}

void io_thread_close(struct io_thread *io_thread)
{
    loop_close(&io_thread->loop);
    call_pool_free(io_thread);
}
