/* The supervisor: a process that runs a job's shared daemons. It is no rank's child, so it can outlive any
 * rank.
 *
 * Each rank is a member while it is connected to the supervisor's listener, and gets one reply. When the last
 * connection closes, the supervisor stops the daemons and exits. */
#ifndef SCANCTL_SUPERVISOR_H
#define SCANCTL_SUPERVISOR_H

#include <stdbool.h>
#include <sys/un.h>

struct startup_reply {
    int status; /* 0, or scanctl's exit status if the daemons did not start */
    struct sockaddr_un daemon;
};

/* `listener` is non-blocking, and the first member is connected already. That member sees a failure as a
 * hang-up. */
void supervisor_spawn(int listener, const char *socket_path, const char *const *options);

/* Both ends check this, since an abstract socket has no permissions. */
bool peer_is_this_user(int fd);

#endif
