/* Numbered tiles, which threads work on at once but for one step that is taken in their order: trading a
 * tile's total for its prefix. A prefix is thus always the left-to-right fold of the totals before it, and
 * threads cannot change the bits. */
#ifndef SCAND_CPU_RELAY_H
#define SCAND_CPU_RELAY_H

#include <semaphore.h>
#include <stdint.h>

#include "daemon/engine/cpu/crew.h"

/* Called for one tile at a time, on any of the threads. */
typedef void relay_step(void *job, void *tile);

struct relay {
    _Alignas(CACHE_LINE) sem_t lock; /* guards the rest */
    struct waiter *waiters;          /* in the order of their tiles */
    uint64_t stepped;                /* how many tiles have had their step */
    relay_step *step;
    void *job;
};

void relay_init(struct relay *relay, relay_step *step, void *job);
void relay_destroy(struct relay *relay);

/* Returns once the step has been taken for all earlier tiles, and then for this one. */
void relay_pass(struct relay *relay, uint64_t number, void *tile);

#endif
