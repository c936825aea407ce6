/* A supervisor process runs the daemons. It is no rank's child, so it can outlive any rank. Each rank is a
 * member while it is connected to the supervisor, and gets one reply. When the last hangs up, the supervisor
 * stops the daemons and exits.
 *
 * Ranks meet at an abstract socket address made from their user and job. The first to bind it starts the
 * supervisor. The kernel frees the address when that exits, so no lock or stale file is involved. */
#include "client/scanctl/launch/shared_daemons.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/scanctl/launch/daemon_set.h"
#include "client/scanctl/support/report.h"
#include "common/deadline.h"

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

/* ---- The supervisor ---- */

/* Both ends check this, since an abstract socket has no permissions. */
static bool peer_is_this_user(int fd)
{
    struct ucred peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid();
}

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

/* The first member is connected already, and sees a failure as a hang-up. */
static void spawn_supervisor(int listener, const char *socket_path, const char *const *options)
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

/* ---- A rank ---- */

/* An attempt fails only while a supervisor is starting or exiting. */
enum { MAX_ATTEMPTS = 3000, RETRY_US = 10000, TRY_AGAIN = -1 };

struct rendezvous {
    struct sockaddr_un address;
    socklen_t address_size;
    const char *socket_path;
    const char *const *options;
};

/* -1 if the address is taken. */
static int try_to_listen(const struct rendezvous *rendezvous)
{
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (bind(fd, (const struct sockaddr *)&rendezvous->address, rendezvous->address_size) == 0 &&
                   listen(fd, SOMAXCONN) == 0))
        return fd;
    close(fd);
    return -1;
}

static int try_to_join(struct membership *membership, const struct rendezvous *rendezvous)
{
    int fd = membership->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return complain(EXIT_NO_DAEMON, "cannot make a socket: %m");
    int listener = try_to_listen(rendezvous);
    bool is_first = listener >= 0;
    bool is_connected =
        connect(fd, (const struct sockaddr *)&rendezvous->address, rendezvous->address_size) == 0;
    if (is_first && is_connected)
        spawn_supervisor(listener, rendezvous->socket_path, rendezvous->options);
    if (is_first)
        close(listener);
    if (!is_connected)
        return TRY_AGAIN;
    if (!peer_is_this_user(fd))
        return complain(EXIT_NO_DAEMON, "another user holds the address @%s; name this job with SCAND_JOB",
                        rendezvous->address.sun_path + 1);

    struct startup_reply *reply = &membership->reply;
    if (TEMP_FAILURE_RETRY(recv(fd, reply, sizeof *reply, 0)) != sizeof *reply)
        return is_first ? complain(EXIT_NO_DAEMON, "the shared scand was ended while it started") : TRY_AGAIN;
    if (reply->status != 0 && !is_first)
        report("the shared scand did not start; the first rank on this node has said why");
    return reply->status;
}

int membership_begin(struct membership *membership, const char *socket_path, const char *const *options)
{
    struct rendezvous rendezvous = {
        .address.sun_family = AF_UNIX, .socket_path = socket_path, .options = options};
    char *name = rendezvous.address.sun_path + 1;
    int length = snprintf(name, sizeof rendezvous.address.sun_path - 1, "scanctl-%u-%016" PRIx64, geteuid(),
                          job_key(socket_path, options));
    rendezvous.address_size = (socklen_t)(name + length - (char *)&rendezvous.address);

    for (int i = 0; i < MAX_ATTEMPTS; i++) {
        int status = try_to_join(membership, &rendezvous);
        if (status != TRY_AGAIN)
            return status;
        close(membership->fd);
        usleep(RETRY_US);
    }
    membership->fd = -1;
    return complain(EXIT_NO_DAEMON, "can neither take nor reach the address @%s, where this job's ranks meet",
                    name);
}

void membership_end(struct membership *membership)
{
    if (membership->fd < 0)
        return;
    if (peer_is_this_user(membership->fd) && shutdown(membership->fd, SHUT_WR) == 0)
        (void)TEMP_FAILURE_RETRY(recv(membership->fd, &(char){0}, 1, 0));
    close(membership->fd);
}
