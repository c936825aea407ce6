#include "proto/socket.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/error.h"

int socket_address(const char *path, struct sockaddr_un *address, scand_error *err)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t length = strlen(path);
    if (length == 0 || length >= SOCKET_PATH_MAX)
        return fail(err, SCAND_ERR_INVALID, "a socket's path must have 1 to %d bytes, not %zu: \"%s\"",
                    SOCKET_PATH_MAX - 1, length, path);
    memcpy(address->sun_path, path, length + 1);
    return 0;
}

void socket_anchor(const char *path, char anchored[PATH_MAX])
{
    char here[SOCKET_PATH_MAX];
    if (!*path || *path == '/' || !getcwd(here, sizeof here) ||
        snprintf(anchored, PATH_MAX, "%s/%s", here, path) >= SOCKET_PATH_MAX)
        snprintf(anchored, PATH_MAX, "%s", path);
}

struct ucred socket_peer(int fd)
{
    struct ucred peer = {.uid = NO_USER};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer;
}

void socket_allow_many(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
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

    int probe = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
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

int listener_bind(struct listener *listener, const char *path, int type, scand_error *err)
{
    *listener = (struct listener){.fd = -1};
    struct sockaddr_un *address = &listener->address;
    int status = socket_address(path, address, err);
    if (status < 0 || (status = remove_if_stale(address, err)) < 0)
        return status;
    listener->fd = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener->fd >= 0 && bind(listener->fd, (struct sockaddr *)address, sizeof *address) == 0 &&
        lstat(path, &listener->file) == 0 && (type == SOCK_DGRAM || listen(listener->fd, SOMAXCONN) == 0))
        return 0;
    status = fail(err, SCAND_ERR_SYSTEM, "cannot listen at %s: %m", path);
    listener_close(listener);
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
