/* The descriptor behind scand_fd: an epoll set over the socket and an eventfd, the latter for results that
 * have already been read. Until it is opened it costs no system call. Guarded by its channel's lock. */
#ifndef SCAND_BEACON_H
#define SCAND_BEACON_H

#include <stdbool.h>

struct beacon {
    bool is_open, has_results, wants_room;
    int epoll, event;
};

/* The epoll descriptor, made on the first call, or a negative code. */
int beacon_open(struct beacon *beacon, int socket);

/* Makes it readable while results wait, and when a full socket has room again. */
void beacon_update(struct beacon *beacon, int socket, bool has_results, bool wants_room);

/* Stops watching a socket that is about to be closed, and starts watching its successor. */
void beacon_unwatch(struct beacon *beacon, int socket);
int beacon_watch(struct beacon *beacon, int socket);

/* Changes nothing that another process's copies of the descriptors share. */
void beacon_close(struct beacon *beacon);

#endif
