/* An event count: a counter that threads can wait on, in one futex word. A waiter reads it, tests its own
 * condition, and then waits for the count to move on, so no signal is lost and no lock is needed. Every wait
 * in the daemon that spins before it sleeps is one of these. */
#ifndef SCAND_EVENT_COUNT_H
#define SCAND_EVENT_COUNT_H

#include <stdatomic.h>
#include <stdint.h>

/* Starts as zeros. A waiter that has seen the count it wanted may free it at once. */
struct event_count {
    _Atomic uint32_t word; /* twice the count, plus 1 if a thread may be asleep */
};

static inline uint32_t event_count_read(const struct event_count *event)
{
    return event->word >> 1;
}

void event_count_signal(struct event_count *event);

/* Returns once the count is not `seen`, or at the deadline. It sleeps only after `spin_ns`. */
void event_count_wait(struct event_count *event, uint32_t seen, uint64_t spin_ns, uint64_t deadline);

/* Returns once there have been just so many signals. */
void event_count_await(struct event_count *event, uint32_t count, uint64_t spin_ns);

#endif
