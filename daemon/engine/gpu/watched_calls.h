/* The calls that are in the driver on a buffer's behalf, so that the watchdog can tell one that hangs from
 * one that is large. Any thread. */
#ifndef SCAND_GPU_WATCHED_CALLS_H
#define SCAND_GPU_WATCHED_CALLS_H

#include <pthread.h>
#include <stdint.h>
#include <sys/queue.h>

struct watched_calls {
    struct residents *residents; /* are recalled for each call */
    pthread_mutex_t lock;
    LIST_HEAD(, watched_call) running;
};

struct watched_call {
    struct watched_calls *watched_calls;
    uint64_t start_ns, bytes;
    LIST_ENTRY(watched_call) link;
};

void watched_call_begin(struct watched_calls *watched_calls, struct watched_call *watched_call,
                        uint64_t bytes);
void watched_call_end(struct watched_call *watched_call);

/* By when the oldest should have ended; NO_DEADLINE if there is none. */
uint64_t watched_calls_due_ns(struct watched_calls *watched_calls);

#endif
