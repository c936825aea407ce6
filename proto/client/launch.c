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

int launch_meet(const char *name, bool listens)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, SOCKET_PATH_MAX - 1, "%.64s", name);
    socklen_t size = (socklen_t)offsetof(struct sockaddr_un, sun_path) + 1 + (socklen_t)length;
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listens ? bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, SOMAXCONN) == 0
                : connect(fd, (struct sockaddr *)&address, size) == 0 && socket_peer(fd).uid == geteuid())
        return fd;
    close(fd);
    return -1;
}

/* A supervisor hangs up without a reply if it is ending, or if another has taken its address. */
static int await_reply(struct membership *membership, uint64_t deadline, scand_error *err)
{
    struct launch_reply *reply = &membership->reply;
    ssize_t size;
    while ((size = recv(membership->fd, reply, sizeof *reply, MSG_DONTWAIT)) < 0 && errno == EAGAIN) {
        if (now_ns() >= deadline)
            return fail(err, SCAND_ERR_NO_DAEMON, "scand has not started in %d s", AUTOSTART_SECONDS);
        poll_until(membership->fd, POLLIN, deadline);
    }
    if (size != sizeof *reply)
        return SCAND_ERR_LOST;
    return reply->failure.code ? fail(err, SCAND_ERR_NO_DAEMON, "%s", reply->failure.message) : 0;
}

/* Processes that find nobody at the address each start a supervisor, and all but one of those give way. */
int membership_begin(struct membership *membership, struct launch *launch, scand_error *err)
{
    bool is_automatic = launch->kind == LAUNCH_AUTOSTART;
    uint64_t deadline = is_automatic ? now_ns() + AUTOSTART_SECONDS * SECOND : NO_DEADLINE;
    char program[PATH_MAX] = "/proc/self/exe", *name = launch->name;
    if (is_automatic)
        find_scanctl(program);
    if (is_automatic || launch->kind == LAUNCH_SHARED)
        snprintf(name, sizeof launch->name, "scanctl-%u-%016" PRIx64, geteuid(), job_key(launch, program));
    pid_t *child = *name ? NULL : &membership->child;

    for (unsigned attempt = 1;; attempt++) {
        *membership = (struct membership){.fd = *name ? launch_meet(name, false) : -1};
        membership->is_first = membership->fd < 0;
        if (membership->is_first && launch->only_joins)
            return fail(err, SCAND_ERR_NO_DAEMON, "no program has started one");
        if (membership->is_first && (membership->fd = spawn_supervisor(launch, program, child, err)) < 0)
            return membership->fd;
        membership->is_held = true;
        int status = await_reply(membership, deadline, err);
        if (status < 0)
            membership_end(membership, !is_automatic);
        if (status != SCAND_ERR_LOST)
            return status;
        if (!*name)
            return fail(err, SCAND_ERR_NO_DAEMON, "scanctl ended before it answered, or is another version");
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
