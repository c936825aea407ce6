/* Finds the daemon and shakes hands with it. Any thread; blocks. */
#ifndef SCAND_DIAL_H
#define SCAND_DIAL_H

#include <pthread.h>
#include <stdbool.h>
#include <sys/queue.h>

#include "proto/client/launch.h"
#include "proto/packet.h"

struct dialer {
    bool for_status, starts_gpu; /* the Hello's. For a status, no daemon is started */
    bool is_autostarted;
    struct membership membership; /* keeps such a daemon running, until the dialer's owner ends it */
    struct sockaddr_un address;   /* where the daemon was found */
    const Wire__Welcome *welcome; /* a sound one, until the packet is used again */
    struct packet packet;

    /* For a process that may fork while it dials. The socket is made and closed under the lock that fork
     * holds, so that the child can close its copy. */
    pthread_mutex_t *fork_lock; /* or NULL */
    bool has_socket;            /* until dial_close, or until its owner takes it under that lock */
    int socket;
    LIST_ENTRY(dialer) link; /* its owner's */
};

/* Returns the socket. `path` is scand_connect's. */
int dial(struct dialer *dialer, const char *path, scand_error *err);

/* The same, for a daemon at just the address that was found, or a successor to one that was autostarted. */
int dial_again(struct dialer *dialer, scand_error *err);

/* Closes the socket that either returned. */
void dial_close(struct dialer *dialer);

/* Sends a request, and waits for one Reply. Returns as packet_receive does, once it must or the time is up.
 */
int dial_exchange(int socket, const Wire__Request *request, struct packet *packet, uint64_t deadline,
                  scand_error *err);

#endif
