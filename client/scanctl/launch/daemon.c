/* One daemon under the supervisor, which does for it what systemd would: it holds the socket, so that
 * connections wait while the daemon is down, hears of its readiness, and is its watchdog. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/scanctl/launch/launch.h"
#include "client/scanctl/support/report.h"
#include "common/util.h"

enum { LISTENER_FD = 3 };

/* The backoff doubles each time a daemon dies young. The longest is shorter than a client's timeout. */
static const uint64_t min_backoff_ns = SECOND / 10, max_backoff_ns = 10 * SECOND, young_ns = 60 * SECOND;

void daemon_exec(const struct daemon *daemon, const char *last_option)
{
    size_t count = 0;
    while (daemon->options[count])
        count++;
    const char *own[] = {"scand",     "--log-level", "warning",        "--gpu",
                         daemon->gpu, "--pin-limit", daemon->pin_limit};
    const char *arguments[COUNT_OF(own) + count + 2];
    const char **end = mempcpy(arguments, own, (*daemon->gpu ? COUNT_OF(own) : 3) * sizeof *own);
    end = mempcpy(end, daemon->options, count * sizeof *own); /* which override ours */
    end[0] = last_option, end[1] = NULL;

    sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
    char self[PATH_MAX] = "", sibling[PATH_MAX + sizeof "/scand"];
    if (readlink("/proc/self/exe", self, sizeof self - 1) > 0) {
        snprintf(sibling, sizeof sibling, "%s/scand", dirname(self));
        execv(sibling, (char **)arguments);
    }
    if (errno == ENOENT)
        execvp("scand", (char **)arguments);
}

static pid_t start(const struct daemon *daemon)
{
    pid_t parent = getpid(), pid = fork();
    if (pid != 0)
        return pid;
    char own_pid[32], watchdog[48];
    snprintf(own_pid, sizeof own_pid, "LISTEN_PID=%d", getpid());
    snprintf(watchdog, sizeof watchdog, "WATCHDOG_USEC=%" PRIu64, daemon->watchdog_ns / 1000);
    unsetenv("WATCHDOG_PID");
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
        dup2(daemon->socket.fd, LISTENER_FD) >= 0 && fcntl(LISTENER_FD, F_SETFD, 0) == 0 &&
        setenv("LISTEN_FDS", "1", 1) == 0 && putenv(own_pid) == 0 && putenv(watchdog) == 0 &&
        setenv("NOTIFY_SOCKET", daemon->notifications.address.sun_path, 1) == 0)
        daemon_exec(daemon, NULL);
    _exit(complain(EXIT_FAILED, "cannot start scand: %m; it belongs beside scanctl, or on PATH"));
}

/* If a cleaner of /tmp has taken the socket for its messages, silence means nothing. */
static void watch(struct daemon *daemon, uint64_t now)
{
    uint64_t patience = max_u64(daemon->watchdog_ns, daemon->is_ready ? 0 : young_ns);
    if (daemon->pid > 0 && daemon->watchdog_ns && now - daemon->heard_ns > patience &&
        access(daemon->notifications.address.sun_path, F_OK) == 0) {
        report("scand has given no sign of life for %" PRIu64 " s, and is killed", patience / SECOND);
        kill(daemon->pid, SIGKILL);
        daemon->heard_ns = now;
    }
}

/* Its first message says that it is ready, and any other that it is alive. Its last may outlast it. */
int daemon_tend(struct daemon *daemon, uint64_t now, scand_error *end)
{
    while (recv(daemon->notifications.fd, &(char){0}, 1, 0) > 0)
        daemon->is_ready = daemon->pid > 0, daemon->heard_ns = now;
    if (!daemon->pid && now >= daemon->restart_ns) {
        daemon->started_ns = daemon->heard_ns = now;
        daemon->pid = start(daemon);
    }
    watch(daemon, now);
    int status = 0;
    if (daemon->pid < 0)
        error_set(end, SCAND_ERR_NO_DAEMON, "cannot fork: %m");
    else if (!daemon->pid || waitpid(daemon->pid, &status, WNOHANG) <= 0)
        return -1;
    else if (WIFSIGNALED(status))
        error_set(end, SCAND_ERR_NO_DAEMON, "scand was ended by a signal: %s", strsignal(WTERMSIG(status)));
    else
        error_set(end, SCAND_ERR_NO_DAEMON, "scand exited with status %d", WEXITSTATUS(status));
    daemon->pid = 0;
    daemon->is_ready = false;
    uint64_t backoff = now - daemon->started_ns < young_ns ? 2 * daemon->backoff_ns : 0;
    daemon->backoff_ns = min_u64(max_u64(backoff, min_backoff_ns), max_backoff_ns);
    daemon->restart_ns = now + daemon->backoff_ns;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}
