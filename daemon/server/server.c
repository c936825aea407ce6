/* The main thread: it accepts connections, hands them to the I/O threads, and tells those when to stop.
 * It also answers to the service manager. */
#include "daemon/server/server.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "common/error.h"
#include "common/util.h"
#include "daemon/log.h"
#include "daemon/server/catalog.h"
#include "daemon/server/holes.h"
#include "daemon/server/io_thread.h"
#include "daemon/server/lazy_gpu.h"
#include "daemon/server/notifier.h"

enum {
    ACCEPTS_PER_TURN = 16,
    ACCEPT_PAUSE_MS = 100,
    CHECKS_PER_WATCHDOG = 4,
    CORES_PER_IO_THREAD = 2,
    LEAST_IO_THREADS = 2, /* so that every machine runs the same arrangement */
};

static const uint64_t phase_ms[] = {
    [PHASE_FINISHING] = 10000, [PHASE_CANCELLING] = 1000, [PHASE_ABANDONING] = 1000, [PHASE_OVERDUE] = 29000};

struct server {
    uv_loop_t loop;
    struct engines engines;
    struct scheduler *scheduler;
    struct catalog catalog;
    struct accounts accounts;
    struct io_thread io_threads[MAX_INBOXES];
    unsigned io_thread_count;

    struct limits given_limits, limits;
    struct gpu_starter *gpu_starter; /* NULL unless the GPU is lazy */
    struct lazy_gpu lazy_gpu;

    struct listener *listener;
    int signal_fd;
    uv_poll_t listener_poll, signal_poll;
    uv_async_t reports;
    uv_timer_t accept_timer, phase_timer;
    bool is_accept_failing;
    enum phase phase;
    scand_error reason; /* for stopping; clients are told it */
    bool is_broken;

    struct notifier notifier;
    uv_timer_t watchdog_timer;
    uint64_t checked_ns;
};

/* ---- Accepting ---- */

static void on_connection(uv_poll_t *poll, int status, int events);

static void resume_accepting(uv_timer_t *timer)
{
    struct server *server = timer->loop->data;
    uv_poll_start(&server->listener_poll, UV_READABLE, on_connection);
}

/* When descriptors run out the listener stays readable, and the loop would spin on it. */
static void pause_accepting(struct server *server, const scand_error *why)
{
    if (!server->is_accept_failing)
        log_warning("%s; new clients must wait", why->message);
    server->is_accept_failing = true;
    uv_poll_stop(&server->listener_poll);
    uv_timer_start(&server->accept_timer, resume_accepting, ACCEPT_PAUSE_MS, 0);
}

static struct io_thread *least_loaded(struct server *server)
{
    struct io_thread *least = server->io_threads;
    for (struct io_thread *io_thread = least; io_thread < server->io_threads + server->io_thread_count;
         io_thread++)
        least = io_thread->load < least->load ? io_thread : least;
    return least;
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
            status = io_thread_admit(least_loaded(server), socket, &err);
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

/* ---- The watchdog ---- */

/* Each check asks for signs of life, and the next one looks for them. Returns what gave none, or NULL. */
static const char *find_stuck(struct server *server)
{
    uint64_t last_check = server->checked_ns;
    server->checked_ns = now_ns();
    const char *stuck = NULL;
    for (unsigned i = 0; i < server->io_thread_count; i++)
        if (!io_thread_poke(&server->io_threads[i]))
            stuck = "a thread that serves connections";
    struct engine *gpu = server->engines.gpu;
    if (gpu && gpu->due_ns(gpu) < last_check)
        stuck = "the GPU's driver";
    return scheduler_poke(server->scheduler) < last_check ? "an engine" : stuck;
}

static void on_watchdog(uv_timer_t *timer)
{
    struct server *server = timer->loop->data;
    const char *stuck = find_stuck(server);
    if (stuck)
        log_warning("%s does not respond; if that lasts, the watchdog will restart the daemon", stuck);
    else
        notifier_send(&server->notifier, "WATCHDOG=1");
}

static void announce_readiness(struct server *server)
{
    notifier_send(&server->notifier, "READY=1");
    uint64_t interval_ms = divide_up(server->notifier.watchdog_ms, CHECKS_PER_WATCHDOG);
    if (interval_ms > 0)
        uv_timer_start(&server->watchdog_timer, on_watchdog, 0, interval_ms);
}

/* ---- Stopping ---- */

static void on_phase_over(uv_timer_t *timer);

static bool is_an_engine_busy(struct server *server)
{
    struct engine *gpu = server->engines.gpu;
    return scheduler_poke(server->scheduler) != NO_DEADLINE || (gpu && gpu->due_ns(gpu) != NO_DEADLINE);
}

/* A client can make a close last for as long as it likes, and others may be waiting for the next daemon. */
static _Noreturn void exit_without_clients(const struct server *server)
{
    log_warning("a client's descriptor or compile is not done with; exiting without it");
    if (server->is_broken)
        log_error("%s", server->reason.message);
    _exit(server->is_broken ? EXIT_FAILURE : EXIT_SUCCESS);
}

static void enter_phase(struct server *server, enum phase phase)
{
    if (phase <= server->phase)
        return;
    if (phase == PHASE_OVERDUE && !is_an_engine_busy(server))
        exit_without_clients(server);
    if (phase == PHASE_STUCK) {
        log_error("an engine has not come back from its work; exiting without it");
        _exit(EXIT_FAILURE);
    }
    if (server->phase == PHASE_SERVING) {
        uv_timer_stop(&server->accept_timer);
        uv_close((uv_handle_t *)&server->listener_poll, NULL);
        listener_close(server->listener);
        notifier_send(&server->notifier, "STOPPING=1");
    }
    server->phase = phase;
    uv_timer_start(&server->phase_timer, on_phase_over, phase_ms[phase], 0);
    for (unsigned i = 0; i < server->io_thread_count; i++)
        io_thread_stop(&server->io_threads[i], phase, &server->reason);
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

static void on_report(uv_async_t *reports)
{
    struct server *server = reports->loop->data;
    bool have_all_ended = true, wants_trim = false;
    for (unsigned i = 0; i < server->io_thread_count; i++) {
        have_all_ended &= server->io_threads[i].has_ended;
        wants_trim |= atomic_exchange(&server->io_threads[i].wants_trim, false);
        const scand_error *breakage = server->io_threads[i].breakage;
        if (!breakage || server->is_broken)
            continue;
        server->is_broken = true;
        error_set(&server->reason, breakage->code, "the daemon must be restarted: %s", breakage->message);
        enter_phase(server, PHASE_CANCELLING);
    }
    if (wants_trim) /* here, since it takes long after a burst */
        malloc_trim(0);
    if (have_all_ended)
        uv_stop(&server->loop);
}

/* ---- Life ---- */

/* On a pool's thread. Nothing has been charged to the limit on device buffers, which only a status reads. */
static struct engine *start_lazy_gpu(struct lazy_gpu *lazy, scand_error *why_none)
{
    struct server *server = CONTAINER_OF(lazy, struct server, lazy_gpu);
    struct engine *gpu;
    if (server->gpu_starter->start(server->gpu_starter, &gpu, why_none) < 0 ||
        scheduler_add_gpu(server->scheduler, gpu, why_none) < 0)
        return NULL;
    server->engines.gpu = server->catalog.engines.gpu = gpu;
    limits_settle(&server->given_limits, gpu->room);
    pthread_mutex_lock(&server->accounts.lock);
    memcpy(server->limits.most[QUOTA_DEVICE], server->given_limits.most[QUOTA_DEVICE],
           sizeof server->limits.most[QUOTA_DEVICE]);
    pthread_mutex_unlock(&server->accounts.lock);
    return gpu;
}

/* Returns a libuv error. */
static int watch(struct server *server, uv_poll_t *poll, int fd, uv_poll_cb callback)
{
    int error = uv_poll_init(&server->loop, poll, fd);
    return error ? error : uv_poll_start(poll, UV_READABLE, callback);
}

static int start_io_threads(struct server *server, const struct plan_settings *settings, scand_error *err)
{
    uint64_t wanted =
        min_u64(max_u64(settings->cpu_threads / CORES_PER_IO_THREAD, LEAST_IO_THREADS), MAX_INBOXES);
    int status = scheduler_create(server->engines, &server->scheduler, err);
    while (status == 0 && server->io_thread_count < wanted) {
        struct io_thread *io_thread = &server->io_threads[server->io_thread_count];
        io_thread->engines = server->engines;
        io_thread->settings = *settings;
        io_thread->lazy_gpu = server->gpu_starter ? &server->lazy_gpu : NULL;
        io_thread->catalog = &server->catalog;
        io_thread->accounts = &server->accounts;
        io_thread->report = &server->reports;
        status = io_thread_start(io_thread, server->scheduler, err);
        server->io_thread_count += status == 0;
    }
    return status;
}

static int start_watching(struct server *server, scand_error *err)
{
    server->loop.data = server;
    uv_timer_init(&server->loop, &server->accept_timer);
    uv_timer_init(&server->loop, &server->phase_timer);
    uv_timer_init(&server->loop, &server->watchdog_timer);

    sigset_t signals = stop_signals();
    server->signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    if (server->signal_fd < 0)
        return fail(err, SCAND_ERR_SYSTEM, "cannot watch for signals: %m");
    int error = uv_async_init(&server->loop, &server->reports, on_report);
    if (!error)
        error = watch(server, &server->signal_poll, server->signal_fd, on_signal);
    if (!error)
        error = watch(server, &server->listener_poll, server->listener->fd, on_connection);
    return error ? fail(err, SCAND_ERR_SYSTEM, "cannot start the event loop: %s", uv_strerror(error)) : 0;
}

static void finish(struct server *server)
{
    for (unsigned i = 0; i < server->io_thread_count; i++) {
        io_thread_stop(&server->io_threads[i], PHASE_ABANDONING, &server->reason); /* after a failed start */
        pthread_join(server->io_threads[i].thread, NULL);
    }
    scheduler_destroy(server->scheduler);
    for (unsigned i = 0; i < server->io_thread_count; i++)
        io_thread_close(&server->io_threads[i]);
    loop_close(&server->loop);
    if (server->signal_fd >= 0)
        close(server->signal_fd);
    notifier_close(&server->notifier);
}

int server_run(struct listener *listener, struct engines engines, const struct plan_settings *settings,
               const struct limits *limits, struct gpu_starter *lazy, scand_error *err)
{
    if (holes_start(err) < 0)
        return SCAND_ERR_SYSTEM;
    struct server *server = calloc(1, sizeof *server);
    int error = server ? uv_loop_init(&server->loop) : UV_ENOMEM;
    if (error || !server) {
        free(server);
        return fail(err, SCAND_ERR_SYSTEM, "cannot make an event loop: %s", uv_strerror(error));
    }
    /* Left alone, these rise with the largest block freed, until each thread's heap keeps 64 MiB at its end,
     * where malloc_trim does not reach. */
    mallopt(M_MMAP_THRESHOLD, 4 * MIB);
    mallopt(M_TRIM_THRESHOLD, MIB);
    server->given_limits = server->limits = *limits;
    limits_settle(&server->limits, engines.gpu ? engines.gpu->room : 0);
    accounts_init(&server->accounts, &server->limits);
    server->gpu_starter = lazy;
    server->lazy_gpu = (struct lazy_gpu){start_lazy_gpu, .lock = PTHREAD_MUTEX_INITIALIZER};
    server->engines = engines;
    server->listener = listener;
    server->signal_fd = -1;
    server->catalog = (struct catalog){.engines = engines, .lock = PTHREAD_MUTEX_INITIALIZER};

    int status = notifier_open(&server->notifier, err);
    if (status == 0)
        status = start_watching(server, err);
    if (status == 0)
        status = start_io_threads(server, settings, err);
    if (status == 0) {
        announce_readiness(server);
        uv_run(&server->loop, UV_RUN_DEFAULT);
    }
    if (server->is_broken)
        status = fail(err, server->reason.code, "%s", server->reason.message);
    finish(server);
    free(server);
    return status;
}
