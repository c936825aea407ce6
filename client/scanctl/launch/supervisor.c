/* scanctl supervise: the supervisor of proto/client/launch.h. It lives as long as its members: every
 * signal that their job may get stays blocked. Nothing here is freed, since it exits when it is done. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/scanctl/launch/launch.h"
#include "client/scanctl/support/report.h"
#include "common/util.h"
#include "proto/client/local_rank.h"

enum { MAX_DAEMONS = 64, WATCHDOG_SECONDS = 60, SECONDS_TO_END = 10, NOT_A_MEMBER = -1 };

struct supervisor {
    struct launch launch;
    struct daemon daemons[MAX_DAEMONS], *end;
    struct launch_reply reply;
    int poller, listener;
    bool has_served;
    sigset_t child_end;
    uint64_t clock_ns; /* skips any time that the job is suspended for, which would look like a hang */
};

/* Whoever started us may wait for a pipe to close, or be bound to one core. Returns the first member. */
static int detach(enum launch_kind kind)
{
    struct dirent **files = NULL;
    for (int i = scandir("/proc/self/fd", &files, NULL, NULL), fd; i-- > 0; free(files[i]))
        if ((fd = (int)strtol(files[i]->d_name, NULL, 10)) > STDERR_FILENO)
            close(fd);
    free(files);
    int member = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    dup2(STDOUT_FILENO, STDIN_FILENO); /* /dev/null */
    prctl(PR_SET_NAME, "scanctl");

    cpu_set_t all;
    memset(&all, 0xff, sizeof all);
    if (kind == LAUNCH_SHARED || kind == LAUNCH_AUTOSTART)
        sched_setaffinity(0, sizeof all, &all); /* the job's cpuset still confines us */
    if (kind == LAUNCH_AUTOSTART && chdir("/") == 0)
        umask(077);
    socket_allow_many();
    signal(SIGUSR1, SIG_IGN); /* a request for a checkpoint must spare our children from their start */
    signal(SIGUSR2, SIG_IGN);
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
    int count = epoll_wait(s->poller, &event, 1, is_urgent ? 20 : 1000);
    sigtimedwait(&s->child_end, NULL, &(struct timespec){0});
    s->clock_ns += min_u64(now_ns() - before, SECOND);
    return count == 1 ? event.data.fd : NOT_A_MEMBER;
}

/* ---- Starting ---- */

/* Only scand loads CUDA. If it cannot list the GPUs there are none, and the daemon will say why. */
static unsigned assign_gpus(struct supervisor *s)
{
    int ends[2];
    pid_t pid = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (pid == 0 && dup2(STDOUT_FILENO, STDERR_FILENO) >= 0 && dup2(ends[1], STDOUT_FILENO) >= 0)
        daemon_exec(&(struct daemon){.options = s->launch.options}, "--list-gpus");
    if (pid == 0)
        _exit(EXIT_FAILED);
    FILE *list = pid > 0 && close(ends[1]) == 0 ? fdopen(ends[0], "r") : NULL;
    unsigned count = 0;
    for (char line[512]; list && count < MAX_DAEMONS && fgets(line, sizeof line, list);)
        count += sscanf(line, "%11[0-9]", s->daemons[count].gpu) == 1;
    if (list && fclose(list) == 0)
        waitpid(pid, NULL, 0);
    return count;
}

static void make_sockets(struct supervisor *s)
{
    const char *seconds = getenv("SCAND_WATCHDOG");
    if (seconds && (strlen(seconds) > 6 || seconds[strspn(seconds, "0123456789")]))
        error_set(&s->reply.failure, SCAND_ERR_NO_DAEMON, "SCAND_WATCHDOG is \"%s\", not seconds", seconds);
    unsigned count = 1, gpus = 1; /* Together, a node's daemons pin no more than one would by default. */
    if (s->launch.kind == LAUNCH_AUTOSTART) {
        struct local_gpus local = local_gpus();
        snprintf(s->daemons->gpu, sizeof s->daemons->gpu, "%u", local.own);
        gpus = local.count;
    } else if (s->launch.kind != LAUNCH_ONCE) {
        count = gpus = (unsigned)max_u64(assign_gpus(s), 1);
    }
    char path[PATH_MAX], notify_path[PATH_MAX];
    snprintf(path, sizeof path, "%s/socket", s->reply.folder);
    socket_anchor(*s->launch.socket_path ? s->launch.socket_path : path, s->reply.socket_path);
    mode_t mask = umask(0177);
    for (unsigned i = 0; i < count && !s->reply.failure.code; i++) {
        struct daemon *daemon = s->end++;
        daemon->options = s->launch.options;
        daemon->watchdog_ns = SECOND * (seconds && *seconds ? strtoul(seconds, NULL, 10) : WATCHDOG_SECONDS);
        snprintf(daemon->pin_limit, sizeof daemon->pin_limit, "%ld",
                 sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2 / gpus);
        nth_socket(s->reply.socket_path, i, path);
        snprintf(notify_path, sizeof notify_path, "%s/notify.%u", s->reply.folder, i);
        if (listener_bind(&daemon->socket, path, SOCK_SEQPACKET, &s->reply.failure) == 0 &&
            listener_bind(&daemon->notifications, notify_path, SOCK_DGRAM, &s->reply.failure) == 0)
            watch(s, daemon->notifications.fd, NOT_A_MEMBER);
    }
    umask(mask);
}

static void fail_to_start(struct supervisor *s, int status, const char *why)
{
    char log[PATH_MAX] = "the first rank's standard error";
    if (s->launch.kind == LAUNCH_AUTOSTART)
        last_log_path(log);
    s->reply.logged_status = status == EXIT_FAILED || status == EXIT_USAGE ? status : 0;
    error_set(&s->reply.failure, SCAND_ERR_NO_DAEMON, "the daemon did not start: %s%s%s", why,
              s->reply.logged_status ? "; see " : "", s->reply.logged_status ? log : "");
}

/* ---- Serving ---- */

static bool admit(struct supervisor *s, int member)
{
    if (socket_peer(member).uid == geteuid() && watch(s, member, member)) {
        send(member, &s->reply, sizeof s->reply, MSG_NOSIGNAL);
        return true;
    }
    close(member);
    return false;
}

/* Returns whether one is still starting. They start CUDA side by side. */
static bool tend_daemons(struct supervisor *s)
{
    bool is_starting = false;
    for (struct daemon *daemon = s->daemons; !s->reply.failure.code && daemon < s->end; daemon++) {
        scand_error end;
        int status = daemon_tend(daemon, s->clock_ns, &end);
        if (status >= 0 && !s->has_served)
            fail_to_start(s, status, end.message);
        else if (status >= 0 && s->launch.kind == LAUNCH_ONCE)
            s->reply.failure = end, listener_close(&daemon->socket);
        else if (status >= 0)
            report("%s; starting another in %g s", end.message, (double)daemon->backoff_ns / SECOND);
        is_starting |= !daemon->is_ready;
    }
    return is_starting && !s->reply.failure.code;
}

/* Leaves the last member's connection open, so that it can wait for the end. A program that connects again
 * and again should not start a daemon each time, so its own lingers for a second. */
static void serve(struct supervisor *s, int first)
{
    while (tend_daemons(s))
        wait_a_little(s, false);
    s->has_served = !s->reply.failure.code;
    bool lingers = s->launch.kind == LAUNCH_AUTOSTART && s->has_served;
    watch(s, s->listener, NOT_A_MEMBER);
    uint64_t left_ns = 0;
    for (unsigned members = admit(s, first); members > 0 || (lingers && s->clock_ns - left_ns < SECOND);) {
        int gone = wait_a_little(s, tend_daemons(s) || members == 0);
        if (s->listener >= 0 && s->has_served && access(s->reply.socket_path, F_OK) < 0)
            close(s->listener), s->listener = -1; /* it was cleaned away, so newcomers need another */
        for (int member; (member = accept4(s->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;)
            members += admit(s, member);
        if (gone != NOT_A_MEMBER && (--members > 0 || lingers))
            close(gone), left_ns = s->clock_ns;
    }
}

static void stop_daemons(struct supervisor *s)
{
    for (struct daemon *daemon = s->daemons; daemon < s->end; daemon++) {
        listener_close(&daemon->socket);
        if (daemon->pid)
            kill(daemon->pid, SIGTERM);
    }
    for (struct daemon *daemon = s->daemons; daemon < s->end; daemon++)
        while (daemon->pid && waitpid(daemon->pid, NULL, WNOHANG) == 0)
            if (sigtimedwait(&s->child_end, NULL, &(struct timespec){SECONDS_TO_END, 0}) < 0 &&
                errno == EAGAIN)
                kill(daemon->pid, SIGKILL);
}

/* The address is free only after the GPUs are, so a member that comes late waits for that. */
int supervise(char **options)
{
    static struct supervisor supervisor = {.end = supervisor.daemons, .listener = -1};
    struct supervisor *s = &supervisor;
    if (recv(STDIN_FILENO, &s->launch, sizeof s->launch, MSG_DONTWAIT | MSG_TRUNC) != sizeof s->launch)
        return complain(EXIT_USAGE, "supervise is for libscand and scanctl to call; see scanctl run");
    s->launch.options = (const char *const *)options;
    int first = detach(s->launch.kind);
    if (*s->launch.name && (s->listener = launch_meet(s->launch.name, true)) < 0)
        return 0; /* another has the address */

    s->poller = epoll_create1(EPOLL_CLOEXEC);
    sigaddset(&s->child_end, SIGCHLD);
    watch(s, signalfd(-1, &s->child_end, SFD_CLOEXEC), NOT_A_MEMBER);
    FILE *mps = NULL;
    if (folder_create(s->reply.folder, s->launch.kind == LAUNCH_AUTOSTART, &s->reply.failure) == 0 &&
        (!s->launch.has_mps || mps_start(s->reply.folder, &mps, &s->reply.failure) == 0))
        make_sockets(s);
    serve(s, first);
    stop_daemons(s);
    if (mps)
        pclose(mps);
    if (*s->reply.folder)
        folder_destroy(s->reply.folder);
    return 0;
}
