#include "proto/client/launch.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/deadline.h"
#include "common/error.h"

/* An attempt fails only while another supervisor starts or exits, unless somebody else has the address. */
enum { SHARED_ATTEMPTS = 200, RETRY_US = 1000, AUTOSTART_SECONDS = 30 };

const char *launch_parent_folder(void)
{
    const char *folder = secure_getenv("TMPDIR");
    bool fits = folder && *folder == '/' &&
                strlen(folder) + sizeof "/scand-12345678-XXXXXX/socket.99" <= SOCKET_PATH_MAX;
    return fits && access(folder, W_OK | X_OK) == 0 ? folder : "/tmp";
}

struct ucred peer_of(int fd)
{
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer;
}

int launch_meet(const char *name, bool listens)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, SOCKET_PATH_MAX - 1, "%.64s", name);
    socklen_t size = (socklen_t)offsetof(struct sockaddr_un, sun_path) + 1 + (socklen_t)length;
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listens ? bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, SOMAXCONN) == 0
                : connect(fd, (struct sockaddr *)&address, size) == 0 && peer_of(fd).uid == geteuid())
        return fd;
    close(fd);
    return -1;
}

/* Returns the first member's socket. */
static int start_supervisor(const struct launch *launch, const char *program, const char *name, pid_t *child,
                            scand_error *err)
{
    size_t count = 0;
    while (launch->options[count])
        count++;
    const char *words[2 + WORD_OPTIONS] = {"scanctl",
                                           "supervise",
                                           (char[]){(char)launch->kind, 0},
                                           name,
                                           launch->socket_path ? launch->socket_path : "",
                                           launch->has_mps ? "mps" : ""};
    const char *arguments[COUNT_OF(words) + count + 1];
    memcpy(mempcpy(arguments, words, sizeof words), launch->options, (count + 1) * sizeof *words);

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail(err, SCAND_ERR_SYSTEM, "cannot make a socket: %m");
    int error = spawn_session(program, arguments, ends[1], launch->kind != LAUNCH_AUTOSTART, child);
    close(ends[1]);
    if (!error)
        return ends[0];
    close(ends[0]);
    return fail(err, SCAND_ERR_NO_DAEMON, "cannot run %s: %s%s", program, strerror(error),
                error == ENOENT ? "; it belongs in the bin folder beside libscand's, or on PATH" : "");
}

static int await_reply(struct membership *membership, uint64_t deadline, scand_error *err)
{
    struct launch_reply *reply = &membership->reply;
    ssize_t size;
    while ((size = recv(membership->fd, reply, sizeof *reply, MSG_DONTWAIT)) < 0 && errno == EAGAIN) {
        if (now_ns() >= deadline)
            return fail(err, SCAND_ERR_NO_DAEMON, "scand has not started in %d s", AUTOSTART_SECONDS);
        poll_until(membership->fd, POLLIN, deadline);
    }
    if (size != sizeof *reply && membership->is_first)
        return fail(err, SCAND_ERR_NO_DAEMON, "scanctl ended while it started scand, or is another version");
    if (size != sizeof *reply || reply->failure.code == LAUNCH_RETRY)
        return LAUNCH_RETRY;
    return reply->failure.code ? fail(err, SCAND_ERR_NO_DAEMON, "%s", reply->failure.message) : 0;
}

/* Processes that find nobody at the address each start a supervisor, and all but one of those give way. */
int membership_begin(struct membership *membership, const struct launch *launch, scand_error *err)
{
    bool is_automatic = launch->kind == LAUNCH_AUTOSTART,
         is_shared = is_automatic || launch->kind == LAUNCH_SHARED;
    uint64_t deadline = is_automatic ? now_ns() + AUTOSTART_SECONDS * UINT64_C(1000000000) : NO_DEADLINE;
    char program[PATH_MAX] = "/proc/self/exe", name[48] = "";
    if (is_automatic)
        find_scanctl(program);
    if (is_shared)
        snprintf(name, sizeof name, "scanctl-%u-%016" PRIx64, geteuid(), job_key(launch, program));

    for (unsigned attempt = 1;; attempt++) {
        *membership = (struct membership){.fd = *name ? launch_meet(name, false) : -1};
        membership->is_first = membership->fd < 0;
        if (membership->is_first && launch->only_joins)
            return fail(err, SCAND_ERR_NO_DAEMON, "no program has started one");
        if (membership->is_first)
            membership->fd =
                start_supervisor(launch, program, name, is_shared ? NULL : &membership->child, err);
        if (membership->fd < 0)
            return membership->fd;
        membership->is_held = true;
        int status = await_reply(membership, deadline, err);
        if (status != 0)
            membership_end(membership, !is_automatic);
        if (status != LAUNCH_RETRY)
            return status;
        if (attempt == SHARED_ATTEMPTS)
            *name = 0; /* a daemon of its own is better than none */
        usleep(RETRY_US);
    }
}

void membership_end(struct membership *membership, bool waits)
{
    if (!membership->is_held)
        return;
    membership->is_held = false;
    if (waits && shutdown(membership->fd, SHUT_WR) == 0)
        (void)TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = membership->fd, .events = POLLIN}, 1, -1));
    close(membership->fd);
    if (membership->child)
        waitpid(membership->child, NULL, 0);
}
