#include "client/scanctl/launch/supervisor.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/lib/transport/deadline.h"
#include "client/scanctl/launch/daemon_set.h"
#include "client/scanctl/support/report.h"

/* ---- Detaching from the first rank ---- */

/* A launcher waits until a rank's descriptors close. Only standard error stays open, for the daemons' log. */
static void close_inherited_descriptors(int kept)
{
    DIR *folder = opendir("/proc/self/fd");
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != kept && fd != dirfd(folder))
            close(fd);
    }
    if (folder)
        closedir(folder);
    for (int fd = STDIN_FILENO; fd <= STDOUT_FILENO; fd++) {
        close(fd);
        open("/dev/null", O_RDWR);
    }
}

/* A rank is often bound to one core, but the daemons work for all. The job's cpuset still confines them. */
static void lift_limits(void)
{
    cpu_set_t all;
    memset(&all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, &all);

    struct rlimit descriptors; /* one for each member */
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
        descriptors.rlim_cur = descriptors.rlim_max;
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }
}

/* ---- Members ---- */

static bool watch(int poller, int fd)
{
    return epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}}) == 0;
}

/* Accepts every pending connection, and returns how many. */
static unsigned accept_members(int poller, int listener, const struct startup_reply *reply)
{
    unsigned count = 0;
    for (int fd; (fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        if (peer_is_this_user(fd) && watch(poller, fd)) {
            send(fd, reply, sizeof *reply, MSG_NOSIGNAL);
            count++;
        } else {
            close(fd);
        }
    }
    return count;
}

static void only_interrupt(int signal)
{
    (void)signal;
}

/* Leaves the last member's connection open, so that it can wait for the daemons to end. */
static void serve(int poller, int listener, const struct startup_reply *reply, struct daemon_set *daemons)
{
    sigset_t child, unblocked;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, &unblocked);
    sigdelset(&unblocked, SIGCHLD);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = only_interrupt}, NULL);

    for (unsigned members = accept_members(poller, listener, reply); members > 0;) {
        uint64_t deadline = daemon_set_supervise(daemons);
        struct timespec left = time_left(deadline);
        struct epoll_event event;
        ppoll(&(struct pollfd){.fd = poller, .events = POLLIN}, 1, deadline == NO_DEADLINE ? NULL : &left,
              &unblocked);
        if (epoll_wait(poller, &event, 1, 0) < 1)
            continue;
        members += accept_members(poller, listener, reply);
        if (event.data.fd != listener && --members > 0)
            close(event.data.fd);
    }
}

/* The listener closes last, so a rank that comes meanwhile starts new daemons only once the GPUs are free. */
static _Noreturn void supervisor_main(int listener, const char *socket_path, const char *const *options)
{
    setsid();
    signal(SIGPIPE, SIG_IGN);
    close_inherited_descriptors(listener);
    lift_limits();
    int poller = epoll_create1(EPOLL_CLOEXEC);
    if (poller < 0 || !watch(poller, listener))
        _exit(complain(EXIT_NO_DAEMON, "cannot watch the ranks of this job: %m"));

    struct daemon_set daemons;
    struct startup_reply reply = {.status = daemon_set_start(&daemons, socket_path, options)};
    reply.daemon = daemons.daemons[0].address;
    serve(poller, listener, &reply, &daemons);
    daemon_set_stop(&daemons);
    _exit(0);
}

bool peer_is_this_user(int fd)
{
    struct ucred peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid();
}

void supervisor_spawn(int listener, const char *socket_path, const char *const *options)
{
    pid_t child = fork(), grandchild = child == 0 ? fork() : child;
    if (grandchild < 0)
        report("cannot start scand: %m");
    if (grandchild == 0)
        supervisor_main(listener, socket_path, options);
    if (child == 0)
        _exit(0);
    if (child > 0)
        waitpid(child, NULL, 0);
}
