/* The listening socket: one that a supervisor handed over, or one of our own making. A file is removed only
 * if it is a socket that nobody listens on, or the very one that we made. */
#ifndef SCAND_LISTENER_H
#define SCAND_LISTENER_H

#include <sys/stat.h>
#include <sys/un.h>

#include "scand.h"

struct listener {
    int fd; /* -1 once closed */
    struct sockaddr_un address;
    struct stat file; /* of the socket that we made; zeros for an inherited one */
};

/* Takes descriptor 3 if $LISTEN_PID is this process. Otherwise listens at `path`, making its folder. */
int listener_open(const char *path, struct listener *listener, scand_error *err);

/* May be called twice. */
void listener_close(struct listener *listener);

#endif
