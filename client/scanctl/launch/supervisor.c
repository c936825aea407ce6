/* scanctl supervise: the supervisor of proto/client/launch.h. It lives as long as its members, whatever
 * signals their job gets. Nothing here is freed or closed, since it exits when it is done. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/scanctl/launch/daemon.h"
#include "client/scanctl/launch/folder.h"
#include "client/scanctl/launch/mps.h"
#include "client/scanctl/launch/private_daemon.h"
#include "client/scanctl/support/report.h"
#include "common/util.h"
#include "proto/client/local_rank.h"

enum { MAX_DAEMONS = 64, WATCHDOG_SECONDS = 60, SECONDS_TO_END = 10, NOT_A_MEMBER = -1 };

struct supervisor {
    enum launch_kind kind;
    struct daemon daemons[MAX_DAEMONS], *end;
    struct launch_reply reply;
    int poller, listener;
    uint64_t clock_ns; /* skips any time that the job is suspended for, which would look like a hang */
};

static void only_interrupt(int signal)
{
    (void)signal;
}

/* Whoever started us may wait for a pipe to close, or be bound to one core. Returns the first member. */
static int detach(enum launch_kind kind)
{
    DIR *open_files = opendir("/proc/self/fd");
    for (struct dirent *entry; open_files && (entry = readdir(open_files));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != dirfd(open_files))
            close(fd);
    }
    if (open_files)
        closedir(open_files);
    int member = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    dup2(STDOUT_FILENO, STDIN_FILENO); /* /dev/null */
    prctl(PR_SET_NAME, "scanctl");

    cpu_set_t all;
    memset(&all, 0xff, sizeof all);
    if (kind == LAUNCH_SHARED || kind == LAUNCH_AUTOSTART)
        sched_setaffinity(0, sizeof all, &all); /* the job's cpuset still confines us */
    if (kind == LAUNCH_AUTOSTART && chdir("/") == 0)
        umask(077);
    struct rlimit limit; /* each member takes a descriptor */
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});

    /* Unlike an ignored or a blocked signal, a handled one is not inherited. */
    static const int signals[] = {SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        signal(signals[i], only_interrupt);
    sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
    return member;
}

static bool watch(const struct supervisor *s, int fd, int data)
{
    return epoll_ctl(s->poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = data}}) == 0;
}

/* Waits for news or a child's end. Returns a member that has hung up, or NOT_A_MEMBER. */
static int wait_a_little(struct supervisor *s, bool is_urgent)
{
    struct epoll_event event;
    uint64_t before = now_ns();
    int count = epoll_pwait(s->poller, &event, 1, is_urgent ? 20 : 1000, &(sigset_t){0});
    s->clock_ns += min_u64(now_ns() - before, SECOND);
    return count == 1 ? event.data.fd : NOT_A_MEMBER;
}

/* ---- Starting ---- */

/* Only scand loads CUDA. If it cannot list the GPUs there are none, and the daemon will say why. */
static unsigned assign_gpus(struct daemon *daemons)
{
    int ends[2];
    pid_t pid = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (pid == 0 && dup2(STDOUT_FILENO, STDERR_FILENO) >= 0 && dup2(ends[1], STDOUT_FILENO) >= 0)
        daemon_exec(daemons, "--list-gpus");
    if (pid == 0)
        _exit(EXIT_FAILED);
    FILE *list = pid > 0 && close(ends[1]) == 0 ? fdopen(ends[0], "r") : NULL;
    unsigned count = 0;
    for (char line[512]; list && count < MAX_DAEMONS && fgets(line, sizeof line, list);)
        count += sscanf(line, "%11[0-9]", daemons[count].gpu) == 1;
    if (list && fclose(list) == 0)
        waitpid(pid, NULL, 0);
    return count;
}

/* The path is absolute if that fits, so that it holds for a command that changes its folder. */
static int choose_socket(struct launch_reply *reply, const char *path)
{
    char here[PATH_MAX], *chosen = reply->socket_path;
    const char *folder = !*path ? reply->folder : *path == '/' ? NULL : getcwd(here, sizeof here);
    if ((folder &&
         snprintf(chosen, SOCKET_PATH_MAX, "%s/%s", folder, *path ? path : "socket") < SOCKET_PATH_MAX) ||
        snprintf(chosen, SOCKET_PATH_MAX, "%s", path) < SOCKET_PATH_MAX)
        return 0;
    return fail(&reply->failure, SCAND_ERR_INVALID, "cannot listen at %s: the path is too long", path);
}

static int make_sockets(struct supervisor *s, const char *const *options)
{
    const char *seconds = getenv("SCAND_WATCHDOG");
    if (seconds && (strlen(seconds) > 6 || seconds[strspn(seconds, "0123456789")]))
        return fail(&s->reply.failure, SCAND_ERR_INVALID, "SCAND_WATCHDOG is \"%s\", not seconds", seconds);
    s->daemons->options = options;
    bool has_every_gpu = s->kind == LAUNCH_RUN || s->kind == LAUNCH_SHARED;
    unsigned count = (unsigned)max_u64(has_every_gpu ? assign_gpus(s->daemons) : 0, 1);
    for (unsigned i = 0; i < count; i++) {
        struct daemon *daemon = s->end++;
        daemon->options = options;
        daemon->watchdog_ns = SECOND * (seconds && *seconds ? strtoul(seconds, NULL, 10) : WATCHDOG_SECONDS);
        snprintf(daemon->pin_limit, sizeof daemon->pin_limit, "%" PRIu64, pin_limit_among(count));
        char path[PATH_MAX];
        nth_socket(s->reply.socket_path, i, path);
        if (snprintf(daemon->notify_path, SOCKET_PATH_MAX, "%s/notify.%u", s->reply.folder, i) >=
                SOCKET_PATH_MAX ||
            !memccpy(daemon->socket_path, path, 0, SOCKET_PATH_MAX))
            return *daemon->socket_path = 0, fail(&s->reply.failure, SCAND_ERR_INVALID,
                                                  "cannot listen at %s: the path is too long", path);
        if (daemon_listen(daemon, &s->reply.failure) < 0)
            return SCAND_ERR_SYSTEM;
        watch(s, daemon->notifications, NOT_A_MEMBER);
    }
    return 0;
}

/* They start CUDA side by side. Sets the outcome. */
static void await_daemons(struct supervisor *s)
{
    struct launch_reply *reply = &s->reply;
    for (;; wait_a_little(s, false)) {
        bool are_ready = true;
        for (struct daemon *daemon = s->daemons; daemon < s->end; daemon++) {
            scand_error end;
            int status = daemon_tend(daemon, s->clock_ns, &end);
            are_ready &= daemon->is_ready;
            if (status < 0 && daemon->pid)
                continue;
            int code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
            reply->outcome = code == EXIT_USAGE ? LAUNCH_BAD_USAGE : LAUNCH_FAILED;
            reply->is_logged = code == EXIT_FAILED || code == EXIT_USAGE;
            char log[PATH_MAX] = "the first rank's standard error";
            if (s->kind == LAUNCH_AUTOSTART)
                last_log_path(log);
            error_set(&reply->failure, SCAND_ERR_NO_DAEMON, "the daemon did not start: %s%s%s",
                      status < 0 ? strerror(errno) : end.message, reply->is_logged ? "; see " : "",
                      reply->is_logged ? log : "");
            return;
        }
        if (are_ready) {
            reply->outcome = LAUNCH_READY;
            return;
        }
    }
}

/* ---- Serving ---- */

static bool admit(struct supervisor *s, int member)
{
    if (peer_is_this_user(member) && watch(s, member, member)) {
        send(member, &s->reply, sizeof s->reply, MSG_NOSIGNAL);
        return true;
    }
    close(member);
    return false;
}

/* Returns whether a daemon is waiting to start again. */
static bool tend_daemons(struct supervisor *s)
{
    bool is_one_down = false;
    for (struct daemon *daemon = s->daemons; s->reply.outcome == LAUNCH_READY && daemon < s->end; daemon++) {
        scand_error end;
        bool has_ended = daemon_tend(daemon, s->clock_ns, &end) >= 0;
        if (has_ended && s->kind == LAUNCH_ONCE)
            s->reply.outcome = LAUNCH_FAILED, close(daemon->listener);
        else if (has_ended)
            report("%s; starting another in %g s", end.message, (double)daemon->backoff_ns / SECOND);
        is_one_down |= !daemon->pid;
    }
    return is_one_down;
}

/* Leaves the last member's connection open, so that it can wait for the end. A program that connects again
 * and again should not start a daemon each time, so its own lingers for a second. */
static void serve(struct supervisor *s, int first)
{
    bool lingers = s->kind == LAUNCH_AUTOSTART && s->reply.outcome == LAUNCH_READY;
    watch(s, s->listener, NOT_A_MEMBER);
    uint64_t left_ns = 0;
    for (unsigned members = admit(s, first); members > 0 || (lingers && s->clock_ns - left_ns < SECOND);) {
        int gone = wait_a_little(s, tend_daemons(s) || members == 0);
        if (s->listener >= 0 && s->reply.outcome == LAUNCH_READY && access(s->reply.socket_path, F_OK) < 0)
            close(s->listener), s->listener = -1; /* it was cleaned away, so newcomers need another */
        for (int member; (member = accept4(s->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;)
            members += admit(s, member);
        if (gone != NOT_A_MEMBER && (--members > 0 || lingers))
            close(gone), left_ns = s->clock_ns;
    }
}

static void stop_daemons(struct supervisor *s)
{
    close(s->poller);
    s->poller = epoll_create1(EPOLL_CLOEXEC); /* only children are news now */
    for (struct daemon *daemon = s->daemons; daemon < s->end; daemon++) {
        unlink(daemon->socket_path);
        if (daemon->pid)
            kill(daemon->pid, SIGTERM);
    }
    uint64_t deadline = s->clock_ns + SECONDS_TO_END * SECOND;
    for (struct daemon *daemon = s->daemons; daemon < s->end; daemon++)
        for (; daemon->pid && waitpid(daemon->pid, NULL, WNOHANG) == 0; wait_a_little(s, false))
            if (s->clock_ns >= deadline)
                kill(daemon->pid, SIGKILL);
}

/* The address is free only after the GPUs are, so a member that comes late waits for that. */
int supervise(char **words)
{
    static struct supervisor supervisor = {.end = supervisor.daemons, .listener = -1};
    struct supervisor *s = &supervisor;
    for (int i = 0; i < WORD_OPTIONS; i++)
        if (!words[i] || !peer_is_this_user(STDIN_FILENO))
            return complain(EXIT_USAGE, "supervise is for libscand and scanctl to call; see scanctl run");
    s->kind = (enum launch_kind) * words[WORD_KIND];
    int first = detach(s->kind);
    if (*words[WORD_NAME]) {
        struct sockaddr_un address;
        socklen_t size = launch_address(words[WORD_NAME], &address);
        s->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        s->reply.outcome = LAUNCH_RETRY;
        if (bind(s->listener, (struct sockaddr *)&address, size) < 0 || listen(s->listener, SOMAXCONN) < 0)
            return send(first, &s->reply, sizeof s->reply, MSG_NOSIGNAL) < 0;
    }

    s->reply.outcome = LAUNCH_FAILED;
    s->poller = epoll_create1(EPOLL_CLOEXEC);
    FILE *mps = NULL;
    scand_error *err = &s->reply.failure;
    bool is_prepared = folder_create(s->reply.folder, s->kind == LAUNCH_AUTOSTART, err) == 0 &&
                       choose_socket(&s->reply, words[WORD_SOCKET]) == 0 &&
                       (!*words[WORD_MPS] || mps_start(s->reply.folder, &mps, err) == 0) &&
                       make_sockets(s, (const char *const *)words + WORD_OPTIONS) == 0;
    sigset_t child = {0};
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_SETMASK, &child, NULL);
    if (is_prepared)
        await_daemons(s);
    serve(s, first);
    stop_daemons(s);
    if (mps)
        pclose(mps);
    if (*s->reply.folder)
        folder_destroy(s->reply.folder);
    return 0;
}
