/* The kernel names whoever called listen: the daemon, or a supervisor that answers for it, such as systemd.
 * This user and root can read our memory anyway. Any other user must have been given the socket's place by
 * root. That takes the whole path, since anyone can make a folder of their own in /tmp, or a link to one. */
#include "proto/client/trust.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/error.h"
#include "proto/socket.h"

/* What is wrong with one step on the way to `user`'s socket, or NULL. */
static const char *find_fault(const char *step, bool is_last, uid_t user)
{
    struct stat file;
    if (lstat(step, &file) < 0)
        return "cannot be examined";
    if (S_ISLNK(file.st_mode))
        return "is a symbolic link";
    if (is_last)
        return file.st_uid == user ? NULL : "is not that user's";
    if (file.st_uid != user && file.st_uid != 0)
        return "is neither that user's nor root's";
    return file.st_mode & (S_IWGRP | S_IWOTH) ? "can be written to by others" : NULL;
}

static int refuse(const char *path, uid_t user, const char *step, const char *fault, scand_error *err)
{
    return fail(err, SCAND_ERR_UNTRUSTED, "will not share memory with user %u's daemon at %s: %s %s", user,
                path, step, fault);
}

int trust_check(int socket, const char *path, scand_error *err)
{
    struct ucred peer = socket_peer(socket);
    if (peer.uid == NO_USER)
        return fail(err, SCAND_ERR_SYSTEM, "cannot tell whose daemon is at %s: %m", path);
    if (peer.uid == 0 || peer.uid == geteuid())
        return 0;
    if (path[0] != '/')
        return refuse(path, peer.uid, "the path", "is not absolute", err);

    size_t length = strlen(path);
    for (size_t end = 1; end <= length; end++) {
        if (end > 1 && end < length && path[end] != '/')
            continue;
        char step[PATH_MAX];
        snprintf(step, sizeof step, "%.*s", (int)end, path);
        const char *fault = find_fault(step, end == length, peer.uid);
        if (fault)
            return refuse(path, peer.uid, end == length ? "the socket" : step, fault, err);
    }
    return 0;
}
