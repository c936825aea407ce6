#include "daemon/server/service.h"

#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/spin.h"
#include "common/util.h"
#include "daemon/log.h"
#include "daemon/server/call.h"

/* ---- From other threads ---- */

/* This and `serve` each set their flag before they read the other's, so one of them sees both. */
static void raise_flag(struct service *service, atomic_bool *flag)
{
    *flag = true;
    if (service->may_be_asleep)
        uv_async_send(&service->alarm);
}

static void wake_for_tasks(struct inbox *inbox)
{
    struct service *service = CONTAINER_OF(inbox, struct service, inbox);
    raise_flag(service, &service->has_finished_tasks);
}

int service_admit(struct service *service, int socket, scand_error *err)
{
    struct arrival *arrival = malloc(sizeof *arrival);
    if (!arrival) {
        error_set(err, SCAND_ERR_NO_MEMORY, "the daemon is out of memory for a connection");
        return connection_refuse(socket, err);
    }
    arrival->socket = socket;
    service->load++;
    pthread_mutex_lock(&service->lock);
    STAILQ_INSERT_TAIL(&service->arrivals, arrival, link);
    pthread_mutex_unlock(&service->lock);
    raise_flag(service, &service->has_orders);
    return 0;
}

bool service_poke(struct service *service)
{
    bool has_answered = !atomic_exchange(&service->is_poked, true);
    raise_flag(service, &service->has_orders);
    return has_answered || service->has_ended;
}

void service_stop(struct service *service, enum phase phase, const scand_error *reason)
{
    pthread_mutex_lock(&service->lock);
    service->ordered_phase = phase;
    service->reason = *reason;
    pthread_mutex_unlock(&service->lock);
    raise_flag(service, &service->has_orders);
}

/* ---- Its own thread ---- */

static void enter_phase(struct service *service, enum phase phase, const scand_error *reason)
{
    service->phase = phase;
    for (struct connection *connection = LIST_FIRST(&service->connections); connection;
         connection = LIST_NEXT(connection, link)) {
        if (phase >= PHASE_CANCELLING)
            scheduler_cancel(&connection->jobs, reason);
        if (phase >= PHASE_ABANDONING)
            connection_abandon(connection);
        else
            connection_drain(connection, reason);
    }
}

static void obey_orders(struct service *service)
{
    service->is_poked = false;
    pthread_mutex_lock(&service->lock);
    struct arrival *arrival = STAILQ_FIRST(&service->arrivals);
    STAILQ_INIT(&service->arrivals);
    enum phase phase = service->ordered_phase;
    scand_error reason = service->reason;
    pthread_mutex_unlock(&service->lock);

    for (struct arrival *next; arrival; arrival = next) {
        scand_error err;
        next = STAILQ_NEXT(arrival, link);
        if (connection_create(service, arrival->socket, &err) < 0) {
            log_warning("%s", err.message);
            service->load--;
        }
        free(arrival);
    }
    if (phase > service->phase)
        enter_phase(service, phase, &reason);
}

static void collect_tasks(struct service *service)
{
    service->event_ns = now_ns();
    const scand_error *breakage = scheduler_collect(&service->inbox);
    connections_flush(service);
    if (breakage && !atomic_exchange(&service->breakage, breakage))
        uv_async_send(service->report);
    service->last_work_ns = now_ns();
}

static bool lower_flag(atomic_bool *flag)
{
    return *flag && atomic_exchange(flag, false);
}

static void *serve(void *argument)
{
    struct service *service = argument;
    pthread_setname_np(pthread_self(), "scand-service");
    uint64_t work_seen = 0;
    while (service->phase == PHASE_SERVING || !LIST_EMPTY(&service->connections)) {
        bool found_work = service->last_work_ns != work_seen;
        bool spins =
            found_work || spin_until(work_seen + (service->gpu_job_count > 0 ? GPU_SPIN_NS : SPIN_NS));
        work_seen = service->last_work_ns;

        service->may_be_asleep = !spins;
        bool has_flags = service->has_finished_tasks || service->has_orders;
        uv_run(&service->loop, spins || has_flags ? UV_RUN_NOWAIT : UV_RUN_ONCE);
        service->may_be_asleep = false;
        if (lower_flag(&service->has_orders))
            obey_orders(service);
        if (lower_flag(&service->has_finished_tasks))
            collect_tasks(service);
    }
    service->has_ended = true;
    uv_async_send(service->report);
    return NULL;
}

/* ---- Life ---- */

int service_start(struct service *service, struct scheduler *scheduler, scand_error *err)
{
    service->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    STAILQ_INIT(&service->arrivals);
    STAILQ_INIT(&service->spare_calls);
    scheduler_open_inbox(scheduler, &service->inbox, wake_for_tasks);

    int error = uv_loop_init(&service->loop);
    if (error)
        return fail(err, SCAND_ERR_SYSTEM, "cannot make an event loop: %s", uv_strerror(error));
    error = uv_async_init(&service->loop, &service->alarm, NULL);
    if (error) {
        uv_loop_close(&service->loop);
        return fail(err, SCAND_ERR_SYSTEM, "cannot start an event loop: %s", uv_strerror(error));
    }
    uv_timer_init(&service->loop, &service->hello_timer);
    error = pthread_create(&service->thread, NULL, serve, service);
    if (!error)
        return 0;
    service_close(service);
    return fail(err, SCAND_ERR_SYSTEM, "cannot start a thread: %s", strerror(error));
}

void service_join(struct service *service)
{
    pthread_join(service->thread, NULL);
}

void service_close(struct service *service)
{
    uv_close((uv_handle_t *)&service->alarm, NULL);
    uv_close((uv_handle_t *)&service->hello_timer, NULL);
    uv_run(&service->loop, UV_RUN_DEFAULT);
    uv_loop_close(&service->loop);
    calls_free_spares(service);
}
