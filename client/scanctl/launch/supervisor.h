/* The process that holds a job's shared daemons. It is no rank's child, so it outlives any one of them.
 *
 * A member is a connection to its listener. The keeper sends each one a greeting, and ends, with its daemons,
 * when the last has hung up. The kernel hangs up for a member that is killed. */
#ifndef SCANCTL_SUPERVISOR_H
#define SCANCTL_SUPERVISOR_H

#include <stdbool.h>
#include <sys/un.h>

struct startup_reply {
    int status; /* 0, or scanctl's exit status if the daemons did not start */
    struct sockaddr_un daemon;
};

/* `listener` is non-blocking, and already has its first member, to whom a failure shows as a hang-up. */
void supervisor_spawn(int listener, const char *socket_path, const char *const *options);

/* Both ends ask, since an abstract address has no permissions. */
bool peer_is_this_user(int fd);

#endif
