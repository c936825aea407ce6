/* Waiting for a deadline, in the time of now_ns. Unlike a timeout, it does not start again after a signal. */
#ifndef SCAND_DEADLINE_H
#define SCAND_DEADLINE_H

#include <poll.h>
#include <stdbool.h>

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

static inline void spin_pause(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* One turn of a spin, which offers the core to any thread that needs it, such as the one that is waited for.
 * False if the caller should sleep instead: the deadline has passed, or this thread has lately lost its core
 * to a busy one. */
bool spin_until(uint64_t deadline);

#endif
