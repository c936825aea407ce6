/* The listening socket: one that a supervisor handed over, or one of our own making. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/error.h"
#include "daemon/server/server.h"

enum { INHERITED_FD = 3, LOCK_TIMEOUT_MS = 500 };

/* ---- A supervisor's socket ---- */

static bool is_offered_one(void)
{
    const char *pid = getenv("LISTEN_PID");
    return pid && getenv("LISTEN_FDS") && strtol(pid, NULL, 10) == getpid();
}

static int socket_option(int fd, int name)
{
    int value;
    return getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value}) < 0 ? -1 : value;
}

static int inherit(struct listener *listener, scand_error *err)
{
    const char *count = getenv("LISTEN_FDS");
    if (!count || strcmp(count, "1") != 0)
        return fail(err, SCAND_ERR_INVALID, "LISTEN_FDS is \"%s\", but scand takes one socket", count);
    if (socket_option(INHERITED_FD, SO_DOMAIN) != AF_UNIX ||
        socket_option(INHERITED_FD, SO_TYPE) != SOCK_SEQPACKET ||
        socket_option(INHERITED_FD, SO_ACCEPTCONN) != 1)
        return fail(err, SCAND_ERR_INVALID,
                    "descriptor %d is not a listening Unix socket of type SOCK_SEQPACKET "
                    "(ListenSequentialPacket= in a socket unit)",
                    INHERITED_FD);
    listener->fd = INHERITED_FD;
    fcntl(listener->fd, F_SETFD, FD_CLOEXEC);
    getsockname(listener->fd, (struct sockaddr *)&listener->address,
                &(socklen_t){sizeof listener->address - 1});
    return 0;
}

/* ---- Our own ---- */

/* Between its bind and its listen a daemon's socket looks stale, so daemons that start together take turns.
 * The wait has a timeout, since anyone can hold the lock for ever. Returns its descriptor, or -1. */
static int lock_folder(const char *folder)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int ms = 0; ms < LOCK_TIMEOUT_MS && fd >= 0; ms++) {
        if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            break;
        usleep(1000);
    }
    return fd;
}

int listener_open(const char *path, struct listener *listener, scand_error *err)
{
    *listener = (struct listener){.fd = -1};
    if (is_offered_one())
        return inherit(listener, err);

    struct sockaddr_un copy;
    int status = socket_address(path, &copy, err);
    if (status < 0)
        return status;
    const char *folder = dirname(copy.sun_path);
    if (mkdir(folder, 0755) < 0 && errno != EEXIST)
        return fail(err, SCAND_ERR_SYSTEM, "cannot make the folder %s: %m; name another socket with --socket",
                    folder);

    int lock = lock_folder(folder);
    status = listener_bind(listener, path, SOCK_SEQPACKET, err);
    if (lock >= 0)
        close(lock);
    return status;
}
