/* The descriptor behind scand_fd: an epoll set over the socket and an eventfd, the latter for results that
 * have already been read. Until it is opened it costs no system call. Guarded by its channel's lock. */
#ifndef SCAND_POLL_DESCRIPTOR_H
#define SCAND_POLL_DESCRIPTOR_H

#include <stdbool.h>

struct poll_descriptor {
    bool is_open, has_results, wants_room;
    int epoll, event;
};

/* The epoll descriptor, made on the first call, or a negative code. */
int poll_descriptor_open(struct poll_descriptor *descriptor, int socket);

/* Makes an open one readable while results wait, and when a full socket has room again. */
void poll_descriptor_update(struct poll_descriptor *descriptor, int socket, bool has_results,
                            bool wants_room);

/* Stops watching a socket that is about to be closed, and starts watching its successor. */
void poll_descriptor_unwatch(struct poll_descriptor *descriptor, int socket);
int poll_descriptor_watch(struct poll_descriptor *descriptor, int socket);

/* Changes nothing that another process's copies of the descriptors share. */
void poll_descriptor_close(struct poll_descriptor *descriptor);

#endif
