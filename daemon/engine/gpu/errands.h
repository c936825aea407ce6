/* The calls that are in the driver on a buffer's behalf, so that the watchdog can tell one that hangs from
 * one that is large. Any thread. */
#ifndef SCAND_GPU_ERRANDS_H
#define SCAND_GPU_ERRANDS_H

#include <pthread.h>
#include <stdint.h>
#include <sys/queue.h>

struct errands {
    pthread_mutex_t lock;
    LIST_HEAD(, errand) running;
};

struct errand {
    struct errands *errands;
    uint64_t start_ns, bytes;
    LIST_ENTRY(errand) link;
};

void errand_begin(struct errands *errands, struct errand *errand, uint64_t bytes);
void errand_end(struct errand *errand);

/* By when the oldest should have ended; NO_DEADLINE if there is none. */
uint64_t errands_due_ns(struct errands *errands);

#endif
