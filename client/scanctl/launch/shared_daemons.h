/* The daemons that the ranks of a job share on a node, under `scanctl run --shared`. */
#ifndef SCANCTL_SHARED_DAEMONS_H
#define SCANCTL_SHARED_DAEMONS_H

#include <stdint.h>
#include <sys/un.h>

/* A rank's reference to them. It is released at the latest when the process exits. */
struct membership {
    int fd;
    struct startup_reply {
        int status; /* 0, or scanctl's exit status if the daemons did not start */
        struct sockaddr_un daemon;
    } reply;
};

/* Starts the daemons unless they run already, and waits until they answer. Returns 0, or an exit status once
 * the reason is on standard error. Call membership_end either way. */
int membership_begin(struct membership *membership, const char *socket_path, const char *const *options);

/* For the last member, it returns once the daemons have ended and their files are gone. */
void membership_end(struct membership *membership);

/* The same number in the ranks of one job that see the same GPUs and ask for the same daemon. */
uint64_t job_key(const char *socket_path, const char *const *options);

#endif
