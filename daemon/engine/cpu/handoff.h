/* Numbered tiles, which threads work on at once but for one step that is taken in their order: trading a
 * tile's total for its prefix. A prefix is thus always the left-to-right fold of the totals before it, and
 * threads cannot change the bits. */
#ifndef SCAND_CPU_HANDOFF_H
#define SCAND_CPU_HANDOFF_H

#include <pthread.h>

#include "daemon/engine/cpu/team.h"

/* Called for one tile at a time, on any of the threads. */
typedef void handoff_step(void *job, void *tile);

struct handoff {
    _Alignas(CACHE_LINE) pthread_mutex_t lock; /* guards the rest */
    struct waiter *waiters;                    /* in the order of their tiles */
    uint64_t stepped;                          /* how many tiles have had their step */
    handoff_step *step;
    void *job;
};

void handoff_init(struct handoff *handoff, handoff_step *step, void *job);

/* Returns once the step has been taken for all earlier tiles, and then for this one. */
void handoff_pass(struct handoff *handoff, uint64_t number, void *tile);

#endif
