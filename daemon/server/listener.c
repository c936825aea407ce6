/* The listening socket: one that a supervisor handed over, or one of our own making. A file is removed only
 * if it is a socket that nobody listens on, or the very one that we made. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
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

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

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

static int remove_if_stale(const struct sockaddr_un *address, scand_error *err)
{
    const char *path = address->sun_path;
    struct stat file;
    if (lstat(path, &file) < 0)
        return 0;
    if (!S_ISSOCK(file.st_mode))
        return fail(err, SCAND_ERR_INVALID, "%s exists and is not a socket: name another with --socket",
                    path);

    int probe = new_socket();
    if (probe < 0)
        return fail(err, SCAND_ERR_SYSTEM, "cannot make a socket: %m");
    int error = connect(probe, (const struct sockaddr *)address, sizeof *address) < 0 ? errno : 0;
    close(probe);
    if (error == 0 || error == EAGAIN || error == EPROTOTYPE)
        return fail(err, SCAND_ERR_INVALID,
                    "a daemon is already listening at %s: stop it, or name another socket with --socket",
                    path);
    errno = error;
    if ((error != ECONNREFUSED || unlink(path) < 0) && errno != ENOENT)
        return fail(err, SCAND_ERR_SYSTEM, "cannot replace the socket at %s: %m", path);
    return 0;
}

static int bind_and_listen(struct listener *listener, scand_error *err)
{
    const struct sockaddr_un *address = &listener->address;
    listener->fd = new_socket();
    if (listener->fd >= 0 && bind(listener->fd, (const struct sockaddr *)address, sizeof *address) == 0 &&
        lstat(address->sun_path, &listener->file) == 0 && listen(listener->fd, SOMAXCONN) == 0)
        return 0;
    int status = fail(err, SCAND_ERR_SYSTEM, "cannot listen at %s: %m", address->sun_path);
    listener_close(listener);
    return status;
}

int listener_open(const char *path, struct listener *listener, scand_error *err)
{
    *listener = (struct listener){.fd = -1, .address.sun_family = AF_UNIX};
    if (is_offered_one())
        return inherit(listener, err);

    char copy[sizeof listener->address.sun_path];
    size_t length = strlen(path);
    if (length == 0 || length >= sizeof copy)
        return fail(err, SCAND_ERR_INVALID, "a socket's path must have 1 to %zu bytes, not %zu: %s",
                    sizeof copy - 1, length, path);
    memcpy(listener->address.sun_path, path, length + 1);
    const char *folder = dirname(memcpy(copy, path, length + 1));
    if (mkdir(folder, 0755) < 0 && errno != EEXIST)
        return fail(err, SCAND_ERR_SYSTEM, "cannot make the folder %s: %m; name another socket with --socket",
                    folder);

    int lock = lock_folder(folder);
    int status = remove_if_stale(&listener->address, err);
    if (status == 0)
        status = bind_and_listen(listener, err);
    if (lock >= 0)
        close(lock);
    return status;
}

void listener_close(struct listener *listener)
{
    if (listener->fd < 0)
        return;
    struct stat file;
    if (S_ISSOCK(listener->file.st_mode) && lstat(listener->address.sun_path, &file) == 0 &&
        file.st_dev == listener->file.st_dev && file.st_ino == listener->file.st_ino)
        unlink(listener->address.sun_path);
    close(listener->fd);
    listener->fd = -1;
}
