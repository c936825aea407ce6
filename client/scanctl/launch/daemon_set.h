/* Private daemons for a node: one for each GPU that scand may use, or just one if there is none. */
#ifndef SCANCTL_DAEMON_SET_H
#define SCANCTL_DAEMON_SET_H

#include "client/scanctl/launch/private_daemon.h"

enum { MAX_DAEMONS = 64 };

struct daemon_set {
    struct private_daemon daemons[MAX_DAEMONS]; /* the first has the socket that clients are told of */
    unsigned count;
};

/* As private_daemon_start. It returns once all of them answer. Call daemon_set_stop either way. */
int daemon_set_start(struct daemon_set *set, const char *socket_path, const char *const *options);

/* As private_daemon_supervise. */
uint64_t daemon_set_supervise(struct daemon_set *set);

void daemon_set_stop(struct daemon_set *set);

#endif
