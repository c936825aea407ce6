/* Deadlines, in the time of now_ns. Unlike timeouts they do not start again after a signal. */
#ifndef SCAND_DEADLINE_H
#define SCAND_DEADLINE_H

#include <poll.h>

#include "common/util.h"

static inline struct timespec time_left(uint64_t deadline)
{
    return timespec_of(deadline - min_u64(deadline, now_ns()));
}

/* It may return early, so callers loop. */
static inline void poll_until(int fd, short events, uint64_t deadline)
{
    struct timespec left = time_left(deadline);
    ppoll(&(struct pollfd){.fd = fd, .events = events}, 1, deadline == NO_DEADLINE ? NULL : &left, NULL);
}

#endif
