/* A rank's reference to the daemons that its job shares on this node. It is released at the latest when the
 * process exits. */
#ifndef SCANCTL_MEMBERSHIP_H
#define SCANCTL_MEMBERSHIP_H

#include "client/scanctl/launch/supervisor.h"

struct membership {
    int fd;
    struct startup_reply reply;
};

/* Starts the daemons unless they run already, and waits until they answer. Returns 0, or an exit status once
 * the reason is on standard error. Call membership_end either way. */
int membership_begin(struct membership *membership, const char *socket_path, const char *const *options);

/* For the last member, it returns once the daemons have ended and their files are gone. */
void membership_end(struct membership *membership);

#endif
