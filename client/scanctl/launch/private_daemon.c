/* We listen, and hand the socket over as systemd would, so our first connection simply waits for the daemon.
 * The daemon shares our standard error, where it gives its own reasons. */
#include "client/scanctl/launch/private_daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/scanctl/support/report.h"
#include "common/deadline.h"

enum { LISTENER_FD = 3, SECONDS_TO_START = 30, SECONDS_TO_END = 10, START_POLL_MS = 10 };

/* The backoff before a restart doubles each time a daemon dies soon after it starts. The longest is shorter
 * than a client's timeout. */
#define SECOND UINT64_C(1000000000)
static const uint64_t min_backoff_ns = SECOND / 10, max_backoff_ns = 10 * SECOND,
                      backoff_reset_ns = 60 * SECOND;

/* ---- The socket. These functions return -1 and set errno. ---- */

static int set_path(struct sockaddr_un *address, const char *folder, const char *name)
{
    address->sun_family = AF_UNIX;
    int length =
        snprintf(address->sun_path, sizeof address->sun_path, "%s%s%s", folder, *folder ? "/" : "", name);
    return (size_t)length < sizeof address->sun_path ? 0 : (errno = ENAMETOOLONG, -1);
}

static int make_folder_in(struct private_daemon *daemon, const char *parent)
{
    snprintf(daemon->folder, sizeof daemon->folder, "%s/scanctl-XXXXXX", parent);
    /* The path must leave room for the suffix of another GPU's socket. */
    if (set_path(&daemon->address, daemon->folder, "socket.99") == 0 && mkdtemp(daemon->folder))
        return set_path(&daemon->address, daemon->folder, "socket");
    *daemon->folder = 0;
    return -1;
}

/* The path is absolute if that fits, so that it holds for a command that changes its folder. */
static int choose_path(struct private_daemon *daemon, const char *path)
{
    char here[PATH_MAX];
    const char *temporary = getenv("TMPDIR");
    if (!path && temporary && *temporary == '/' && make_folder_in(daemon, temporary) == 0)
        return 0;
    if (!path)
        return make_folder_in(daemon, "/tmp");
    if (*path != '/' && getcwd(here, sizeof here) && set_path(&daemon->address, here, path) == 0)
        return 0;
    return set_path(&daemon->address, "", path);
}

static void remove_if_stale(const struct sockaddr_un *address)
{
    struct stat status;
    if (lstat(address->sun_path, &status) < 0 || !S_ISSOCK(status.st_mode))
        return;
    int probe = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return;
    if (connect(probe, (const struct sockaddr *)address, sizeof *address) < 0 && errno == ECONNREFUSED)
        unlink(address->sun_path);
    close(probe);
}

static int listen_at(int listener, const struct sockaddr_un *address)
{
    remove_if_stale(address);
    mode_t mask = umask(0177);
    int bound = bind(listener, (const struct sockaddr *)address, sizeof *address);
    umask(mask);
    return bound < 0 ? -1 : listen(listener, SOMAXCONN);
}

/* ---- The two children. Each has a session of its own, out of reach of the terminal's Ctrl-C. ---- */

static void remove_files(const struct private_daemon *daemon)
{
    unlink(daemon->address.sun_path);
    rmdir(daemon->folder);
}

/* The cleaner removes our files when a pipe from us closes. That works even after SIGKILL, when no handler
 * runs. */
static int start_cleaner(struct private_daemon *daemon)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    pid_t pid = fork();
    if (pid == 0) {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_SETMASK, &all, NULL);
        setsid();
        close(daemon->listener);
        close(ends[1]);
        if (read(ends[0], &(char){0}, 1) == 0)
            remove_files(daemon);
        _exit(0);
    }
    close(ends[0]);
    if (pid < 0) {
        close(ends[1]);
        return -1;
    }
    daemon->cleaner = pid;
    daemon->cleaner_pipe = ends[1];
    return 0;
}

void exec_scand(const char *const *own, const char *const *options)
{
    size_t count = 0;
    while (options[count])
        count++;
    const char *arguments[count + 8], **end = arguments + 3;
    memcpy(arguments, (const char *[]){"scand", "--log-level", "warning"}, 3 * sizeof *arguments);
    while (*own)
        *end++ = *own++;
    memcpy(end, options, (count + 1) * sizeof *arguments);

    char self[PATH_MAX] = "", sibling[PATH_MAX + sizeof "/scand"];
    if (readlink("/proc/self/exe", self, sizeof self - 1) > 0) {
        snprintf(sibling, sizeof sibling, "%s/scand", dirname(self));
        execv(sibling, (char **)arguments);
    }
    if (errno == ENOENT)
        execvp("scand", (char **)arguments);
}

static _Noreturn void exec_daemon(const struct private_daemon *daemon, pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILED);
    setsid();
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    const char *own[] = {*daemon->gpu ? "--gpu" : NULL, daemon->gpu, "--pin-limit", daemon->pin_limit, NULL};
    char pid[16];
    snprintf(pid, sizeof pid, "%d", getpid());
    unsetenv("LISTEN_FDNAMES");
    unsetenv("NOTIFY_SOCKET"); /* it must not notify systemd for a service that we run in */
    if (dup2(daemon->listener, LISTENER_FD) >= 0 && fcntl(LISTENER_FD, F_SETFD, 0) == 0 &&
        setenv("LISTEN_FDS", "1", 1) == 0 && setenv("LISTEN_PID", pid, 1) == 0)
        exec_scand(own, daemon->options);
    _exit(complain(EXIT_FAILED, "cannot start scand: %m; it belongs beside scanctl, or on PATH"));
}

static int spawn(struct private_daemon *daemon)
{
    daemon->started_ns = now_ns();
    pid_t parent = getpid(), pid = fork();
    if (pid == 0)
        exec_daemon(daemon, parent);
    daemon->pid = pid < 0 ? 0 : pid;
    return pid < 0 ? -1 : 0;
}

/* ---- Exits ---- */

/* From now on the daemon's death closes the socket, and fails the connections that wait there. */
static void stop_supervising(struct private_daemon *daemon)
{
    if (daemon->options)
        close(daemon->listener);
    daemon->options = NULL;
}

/* Waits up to `seconds` for the daemon to end. If it has, stores its status as waitpid gives it. */
static bool reap(struct private_daemon *daemon, int seconds, int *status)
{
    sigset_t child, before;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, &before);
    pid_t ended;
    while ((ended = waitpid(daemon->pid, status, WNOHANG)) == 0 && seconds > 0)
        if (sigtimedwait(&child, NULL, &(struct timespec){.tv_sec = seconds}) < 0 && errno == EAGAIN)
            break;
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (ended)
        daemon->pid = 0;
    return ended;
}

static bool has_ended(const struct private_daemon *daemon)
{
    siginfo_t ended = {0};
    return waitid(P_PID, (id_t)daemon->pid, &ended, WEXITED | WNOHANG | WNOWAIT) < 0 || ended.si_pid != 0;
}

static void report_exit(int status, const char *suffix)
{
    if (WIFSIGNALED(status))
        report("the private scand was ended by a signal: %s%s", strsignal(WTERMSIG(status)), suffix);
    else
        report("the private scand exited with status %d%s", WEXITSTATUS(status), suffix);
}

/* ---- Starting, restarting and stopping ---- */

int private_daemon_launch(struct private_daemon *daemon, const char *socket_path, const char *const *options)
{
    signal(SIGCHLD, SIG_DFL); /* if our parent left it ignored, children would have no status */
    daemon->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (daemon->listener < 0)
        return complain(EXIT_NO_DAEMON, "cannot make a socket: %m");
    daemon->options = options;
    if (choose_path(daemon, socket_path) < 0 || listen_at(daemon->listener, &daemon->address) < 0) {
        report("cannot listen at %s: %m", socket_path ? socket_path : daemon->address.sun_path);
        rmdir(daemon->folder);
        return EXIT_NO_DAEMON;
    }
    if (start_cleaner(daemon) < 0 || spawn(daemon) < 0) {
        report("cannot start scand: %m");
        remove_files(daemon);
        return EXIT_NO_DAEMON;
    }
    return 0;
}

/* While we hold the listener, a client would not notice that the daemon failed to start. So we watch the
 * process, and poll a half-closed connection, which the daemon closes as soon as it serves. */
static bool wait_until_serving(const struct private_daemon *daemon)
{
    int probe = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return false;
    bool is_up = false;
    uint64_t deadline = now_ns() + SECONDS_TO_START * SECOND;
    if (connect(probe, (const struct sockaddr *)&daemon->address, sizeof daemon->address) == 0 &&
        shutdown(probe, SHUT_WR) == 0)
        while (!is_up && !has_ended(daemon) && now_ns() < deadline)
            is_up = poll(&(struct pollfd){.fd = probe, .events = POLLIN}, 1, START_POLL_MS) > 0;
    close(probe);
    return is_up;
}

int private_daemon_await(struct private_daemon *daemon, scand_client **client)
{
    scand_error err = {.message = "it has not begun to serve"};
    int status = 0;
    if ((!daemon->options || wait_until_serving(daemon)) &&
        scand_connect(daemon->address.sun_path, client, &err) == 0)
        return 0;
    stop_supervising(daemon);
    if (!reap(daemon, SECONDS_TO_END, &status))
        return complain(EXIT_NO_DAEMON, "the private scand does not answer: %s", err.message);
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    if (code != EXIT_FAILED && code != EXIT_USAGE) /* with these statuses it has said why itself */
        report_exit(status, "");
    return code == EXIT_USAGE ? EXIT_USAGE : EXIT_NO_DAEMON;
}

int private_daemon_start(struct private_daemon *daemon, const char *const *options, scand_client **client)
{
    int status = private_daemon_launch(daemon, NULL, options);
    stop_supervising(daemon);
    return status != 0 ? status : private_daemon_await(daemon, client);
}

int connect_or_start_daemon(struct private_daemon *daemon, const char *socket_path, const char *engine,
                            scand_client **client)
{
    scand_error err;
    if (scand_connect(socket_path, client, &err) == 0)
        return 0;
    const char *from_environment = getenv("SCAND_SOCKET");
    bool is_named = socket_path || (from_environment && *from_environment);
    if (is_named || err.code != SCAND_ERR_NO_DAEMON)
        return complain(EXIT_NO_DAEMON, "%s", err.message);
    return private_daemon_start(daemon, (const char *[]){"--engine", engine, NULL}, client);
}

static void plan_restart(struct private_daemon *daemon)
{
    uint64_t now = now_ns(),
             backoff = now - daemon->started_ns < backoff_reset_ns ? 2 * daemon->backoff_ns : 0;
    daemon->backoff_ns = min_u64(max_u64(backoff, min_backoff_ns), max_backoff_ns);
    daemon->restart_ns = now + daemon->backoff_ns;
}

uint64_t private_daemon_supervise(struct private_daemon *daemon)
{
    if (!daemon->options)
        return NO_DEADLINE;
    int status = 0;
    if (daemon->pid && reap(daemon, 0, &status)) {
        plan_restart(daemon);
        char suffix[48];
        snprintf(suffix, sizeof suffix, "; starting another in %g s", (double)daemon->backoff_ns / SECOND);
        report_exit(status, suffix);
    }
    if (!daemon->pid && now_ns() >= daemon->restart_ns && spawn(daemon) < 0) {
        report("cannot start scand: %m");
        plan_restart(daemon);
    }
    return daemon->pid ? NO_DEADLINE : daemon->restart_ns;
}

void private_daemon_signal(struct private_daemon *daemon)
{
    stop_supervising(daemon);
    if (daemon->pid && !daemon->is_signalled)
        kill(daemon->pid, SIGTERM);
    daemon->is_signalled = true;
}

void private_daemon_stop(struct private_daemon *daemon)
{
    private_daemon_signal(daemon);
    if (daemon->cleaner) {
        close(daemon->cleaner_pipe);
        waitpid(daemon->cleaner, NULL, 0);
    }
    if (daemon->pid && !reap(daemon, SECONDS_TO_END, NULL)) {
        kill(daemon->pid, SIGKILL);
        waitpid(daemon->pid, NULL, 0);
    }
    *daemon = (struct private_daemon){0};
}
