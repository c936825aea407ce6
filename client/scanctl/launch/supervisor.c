/* scanctl supervise: the supervisor of proto/client/launch.h. It lives as long as its members, whatever
 * signals their job gets. Nothing here is freed or closed, since it exits when it is done. */
#include <dirent.h>
#include <fcntl.h>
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

#include "client/scanctl/launch/launch.h"
#include "client/scanctl/support/report.h"
#include "common/util.h"
#include "proto/client/local_rank.h"

enum { MAX_DAEMONS = 64, WATCHDOG_SECONDS = 60, SECONDS_TO_END = 10, NOT_A_MEMBER = -1 };

struct supervisor {
    enum launch_kind kind;
    struct daemon daemons[MAX_DAEMONS], *end;
    struct launch_reply reply;
    int poller, listener;
    bool has_served;
    uint64_t restart_ns; /* the latest that is due */
    uint64_t clock_ns;   /* skips any time that the job is suspended for, which would look like a hang */
};

static void only_interrupt(int signal)
{
    (void)signal;
}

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
    int count = epoll_pwait(s->poller, &event, 1, is_urgent || s->clock_ns < s->restart_ns ? 20 : 1000,
                            &(sigset_t){0});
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
static void choose_socket(const char *own_folder, const char *path, char chosen[PATH_MAX])
{
    char here[PATH_MAX];
    const char *folder = !*path ? own_folder : *path == '/' ? NULL : getcwd(here, sizeof here);
    if (!folder || snprintf(chosen, PATH_MAX, "%s/%s", folder, *path ? path : "socket") >= SOCKET_PATH_MAX)
        snprintf(chosen, PATH_MAX, "%s", path);
}

static void make_sockets(struct supervisor *s, char **words)
{
    const char *seconds = getenv("SCAND_WATCHDOG");
    if (seconds && (strlen(seconds) > 6 || seconds[strspn(seconds, "0123456789")]))
        error_set(&s->reply.failure, SCAND_ERR_NO_DAEMON, "SCAND_WATCHDOG is \"%s\", not seconds", seconds);
    s->daemons->options = (const char *const *)words + WORD_OPTIONS;
    unsigned count = 1, gpus = 1; /* Together, a node's daemons pin no more than one would by default. */
    if (s->kind == LAUNCH_AUTOSTART)
        snprintf(s->daemons->gpu, sizeof s->daemons->gpu, "%u", gpu_for_local_rank(&gpus));
    else if (s->kind != LAUNCH_ONCE)
        count = gpus = (unsigned)max_u64(assign_gpus(s->daemons), 1);
    char first[PATH_MAX];
    choose_socket(s->reply.folder, words[WORD_SOCKET], first);
    memccpy(s->reply.socket_path, first, 0, SOCKET_PATH_MAX - 1);
    for (unsigned i = 0; i < count && !s->reply.failure.code; i++) {
        struct daemon *daemon = s->end++;
        daemon->options = s->daemons->options;
        daemon->watchdog_ns = SECOND * (seconds && *seconds ? strtoul(seconds, NULL, 10) : WATCHDOG_SECONDS);
        snprintf(daemon->pin_limit, sizeof daemon->pin_limit, "%ld",
                 sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2 / gpus);
        nth_socket(first, i, daemon->socket_path);
        snprintf(daemon->notify_path, PATH_MAX, "%s/notify.%u", s->reply.folder, i);
        if (daemon_listen(daemon, &s->reply.failure) == 0)
            watch(s, daemon->notifications, NOT_A_MEMBER);
    }
}

static void fail_to_start(struct supervisor *s, int status, const char *why)
{
    char log[PATH_MAX] = "the first rank's standard error";
    if (s->kind == LAUNCH_AUTOSTART)
        last_log_path(log);
    bool is_logged = s->reply.is_logged = status == EXIT_FAILED || status == EXIT_USAGE;
    error_set(&s->reply.failure, status == EXIT_USAGE ? SCAND_ERR_INVALID : SCAND_ERR_NO_DAEMON,
              "the daemon did not start: %s%s%s", why, is_logged ? "; see " : "", is_logged ? log : "");
}

/* ---- Serving ---- */

static bool admit(struct supervisor *s, int member)
{
    if (peer_of(member).uid == geteuid() && watch(s, member, member)) {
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
        else if (status >= 0 && s->kind == LAUNCH_ONCE)
            s->reply.failure = end, close(daemon->listener);
        else if (status >= 0)
            report("%s; starting another in %g s", end.message, (double)daemon->backoff_ns / SECOND);
        s->restart_ns = max_u64(s->restart_ns, daemon->restart_ns);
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
    bool lingers = s->kind == LAUNCH_AUTOSTART && s->has_served;
    watch(s, s->listener, NOT_A_MEMBER);
    uint64_t left_ns = 0;
    for (unsigned members = admit(s, first); members > 0 || (lingers && s->clock_ns - left_ns < SECOND);) {
        tend_daemons(s);
        int gone = wait_a_little(s, members == 0);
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
    close(s->poller);
    s->poller = epoll_create1(EPOLL_CLOEXEC); /* only children are news now */
    for (struct daemon *daemon = s->daemons; daemon < s->end; daemon++) {
        if (daemon->listener >= 0)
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
        if (!words[i] || peer_of(STDIN_FILENO).uid != geteuid())
            return complain(EXIT_USAGE, "supervise is for libscand and scanctl to call; see scanctl run");
    s->kind = (enum launch_kind) * words[WORD_KIND];
    int first = detach(s->kind);
    if (*words[WORD_NAME] && (s->listener = launch_meet(words[WORD_NAME], true)) < 0)
        return send(first, &(struct launch_reply){.failure.code = LAUNCH_RETRY}, sizeof s->reply,
                    MSG_NOSIGNAL) < 0;

    s->poller = epoll_create1(EPOLL_CLOEXEC);
    FILE *mps = NULL;
    if (folder_create(s->reply.folder, s->kind == LAUNCH_AUTOSTART, &s->reply.failure) == 0 &&
        (!*words[WORD_MPS] || mps_start(s->reply.folder, &mps, &s->reply.failure) == 0))
        make_sockets(s, words);
    sigset_t child = {0};
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_SETMASK, &child, NULL);
    serve(s, first);
    stop_daemons(s);
    if (mps)
        pclose(mps);
    if (*s->reply.folder)
        folder_destroy(s->reply.folder);
    return 0;
}
