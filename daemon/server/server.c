#include "daemon/server/server.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/error.h"
#include "common/spin.h"
#include "common/util.h"
#include "daemon/log.h"
#include "daemon/server/connection.h"

enum {
    ACCEPTS_PER_TURN = 16,
    ACCEPT_PAUSE_MS = 100,
};

/* Stopping goes through these in turn, for as long as a connection is left. */
enum phase {
    PHASE_SERVING,
    PHASE_FINISHING,  /* the jobs that were accepted still run */
    PHASE_CANCELLING, /* they are cancelled */
    PHASE_ABANDONING, /* Results that nobody reads are dropped */
    PHASE_STUCK,      /* an engine never came back */
};

static const uint64_t phase_ms[] = {
    [PHASE_FINISHING] = 10000, [PHASE_CANCELLING] = 1000, [PHASE_ABANDONING] = 30000};

struct server {
    struct service service;
    struct listener *listener;
    int signal_fd;
    uv_poll_t listener_poll, signal_poll;
    uv_async_t tasks_finished; /* needed only to end a sleep */
    atomic_bool has_finished_tasks, may_be_asleep;
    uv_timer_t accept_timer, phase_timer;
    bool is_accept_failing;
    enum phase phase;
    scand_error reason; /* for stopping; clients are told it */
    bool is_broken;
};

/* ---- Accepting ---- */

static void on_connection(uv_poll_t *poll, int status, int events);

static void resume_accepting(uv_timer_t *timer)
{
    struct server *server = timer->loop->data;
    uv_poll_start(&server->listener_poll, UV_READABLE, on_connection);
}

/* Out of descriptors, the listener stays readable, and the loop would spin on it. */
static void pause_accepting(struct server *server, const scand_error *why)
{
    if (!server->is_accept_failing)
        log_warning("%s; new clients must wait", why->message);
    server->is_accept_failing = true;
    uv_poll_stop(&server->listener_poll);
    uv_timer_start(&server->accept_timer, resume_accepting, ACCEPT_PAUSE_MS, 0);
}

static void on_connection(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct server *server = poll->loop->data;
    scand_error err;
    if (status < 0)
        error_set(&err, SCAND_ERR_SYSTEM, "cannot watch the socket: %s", uv_strerror(status));
    for (int i = 0; i < ACCEPTS_PER_TURN && status >= 0; i++) {
        int socket = accept4(server->listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (socket >= 0) {
            status = connection_create(&server->service, socket, &err);
        } else if (errno == EAGAIN) {
            server->is_accept_failing = false;
            break;
        } else if (errno != EINTR && errno != ECONNABORTED) {
            status = fail(&err, SCAND_ERR_SYSTEM, "cannot accept a connection: %m");
        }
    }
    if (status < 0)
        pause_accepting(server, &err);
}

/* ---- Stopping ---- */

static void on_phase_over(uv_timer_t *timer);

static void enter_phase(struct server *server, enum phase phase)
{
    if (phase <= server->phase)
        return;
    if (phase == PHASE_STUCK) {
        log_error("an engine has not come back from its work; exiting without it");
        _exit(EXIT_FAILURE);
    }
    if (server->phase == PHASE_SERVING) {
        uv_timer_stop(&server->accept_timer);
        uv_close((uv_handle_t *)&server->listener_poll, NULL);
        listener_close(server->listener);
    }
    server->phase = phase;
    uv_timer_start(&server->phase_timer, on_phase_over, phase_ms[phase], 0);

    for (struct connection *connection = LIST_FIRST(&server->service.connections); connection;
         connection = LIST_NEXT(connection, link)) {
        if (phase >= PHASE_CANCELLING)
            scheduler_cancel(&connection->jobs, &server->reason);
        if (phase >= PHASE_ABANDONING)
            connection_abandon(connection);
        else
            connection_drain(connection, &server->reason);
    }
}

static void on_phase_over(uv_timer_t *timer)
{
    struct server *server = timer->loop->data;
    if (server->phase == PHASE_FINISHING)
        log_warning("clients are left after %d s; cancelling their jobs",
                    (int)(phase_ms[PHASE_FINISHING] / 1000));
    enter_phase(server, server->phase + 1);
}

/* A second signal does not wait for the jobs. */
static void on_signal(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct server *server = poll->loop->data;
    struct signalfd_siginfo signal;
    if (read(server->signal_fd, &signal, sizeof signal) != sizeof signal)
        return;
    if (server->phase == PHASE_SERVING) {
        log_info("stopping on %s", signal.ssi_signo == SIGINT ? "SIGINT" : "SIGTERM");
        error_set(&server->reason, SCAND_ERR_LOST, "the daemon is stopping");
        enter_phase(server, PHASE_FINISHING);
    } else {
        enter_phase(server, PHASE_CANCELLING);
    }
}

static sigset_t stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    return signals;
}

void server_block_signals(void)
{
    sigset_t signals = stop_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

/* ---- The loop ---- */

/* This and `serve` each set their flag before they read the other's, so one of them sees both. */
static void wake_loop(void *context)
{
    struct server *server = context;
    server->has_finished_tasks = true;
    if (server->may_be_asleep)
        uv_async_send(&server->tasks_finished);
}

static void collect_tasks(struct server *server)
{
    if (!server->has_finished_tasks)
        return;
    server->has_finished_tasks = false;
    const scand_error *breakage = scheduler_collect(server->service.scheduler);
    connections_flush(&server->service);
    if (breakage && !server->is_broken) {
        server->is_broken = true;
        error_set(&server->reason, breakage->code, "the daemon must be restarted: %s", breakage->message);
        enter_phase(server, PHASE_CANCELLING);
    }
    server->service.last_work_ns = now_ns();
}

static void serve(struct server *server)
{
    struct service *service = &server->service;
    uint64_t work_seen = 0;
    while (server->phase == PHASE_SERVING || !LIST_EMPTY(&service->connections)) {
        bool found_work = service->last_work_ns != work_seen;
        bool spins =
            found_work || spin_until(work_seen + (service->gpu_job_count > 0 ? GPU_SPIN_NS : SPIN_NS));
        work_seen = service->last_work_ns;

        server->may_be_asleep = !spins;
        uv_run(&service->loop, spins || server->has_finished_tasks ? UV_RUN_NOWAIT : UV_RUN_ONCE);
        server->may_be_asleep = false;
        collect_tasks(server);
    }
}

/* Returns a libuv error. */
static int watch(struct server *server, uv_poll_t *poll, int fd, uv_poll_cb callback)
{
    int error = uv_poll_init(&server->service.loop, poll, fd);
    return error ? error : uv_poll_start(poll, UV_READABLE, callback);
}

static int start(struct server *server, scand_error *err)
{
    struct service *service = &server->service;
    service->loop.data = server;
    STAILQ_INIT(&service->spare_calls);
    uv_timer_init(&service->loop, &server->accept_timer);
    uv_timer_init(&service->loop, &server->phase_timer);

    sigset_t signals = stop_signals();
    server->signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    if (server->signal_fd < 0)
        return fail(err, SCAND_ERR_SYSTEM, "cannot watch for signals: %m");
    int error = uv_async_init(&service->loop, &server->tasks_finished, NULL);
    if (!error)
        error = watch(server, &server->signal_poll, server->signal_fd, on_signal);
    if (!error)
        error = watch(server, &server->listener_poll, server->listener->fd, on_connection);
    if (error)
        return fail(err, SCAND_ERR_SYSTEM, "cannot start the event loop: %s", uv_strerror(error));
    return scheduler_create(service->engines, wake_loop, server, &service->scheduler, err);
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void finish(struct server *server)
{
    /* First, since its threads use a handle. */
    scheduler_destroy(server->service.scheduler);
    uv_walk(&server->service.loop, close_handle, NULL);
    uv_run(&server->service.loop, UV_RUN_DEFAULT);
    uv_loop_close(&server->service.loop);
    calls_free_spares(&server->service);
    if (server->signal_fd >= 0)
        close(server->signal_fd);
}

int server_run(struct listener *listener, struct engines engines, const struct plan_settings *settings,
               scand_error *err)
{
    struct server *server = calloc(1, sizeof *server);
    int error = server ? uv_loop_init(&server->service.loop) : UV_ENOMEM;
    if (error || !server) {
        free(server);
        return fail(err, SCAND_ERR_SYSTEM, "cannot make an event loop: %s", uv_strerror(error));
    }
    server->listener = listener;
    server->service.engines = engines;
    server->service.catalog = (struct catalog){.engines = engines, .lock = PTHREAD_MUTEX_INITIALIZER};
    server->service.settings = *settings;

    int status = start(server, err);
    if (status == 0)
        serve(server);
    if (server->is_broken)
        status = fail(err, server->reason.code, "%s", server->reason.message);
    finish(server);
    free(server);
    return status;
}
