/* Whoever brings the tile that all were waiting for takes the steps of those queued behind it too, so a
 * thread that falls asleep while it waits holds up nobody. */
#include "daemon/engine/cpu/handoff.h"

/* It lives on its thread's stack. */
struct waiter {
    uint64_t number;
    void *tile;
    struct waiter *next;
    sem_t served;
};

void handoff_init(struct handoff *handoff, handoff_step *step, void *job)
{
    *handoff = (struct handoff){.step = step, .job = job};
    sem_init(&handoff->lock, 0, 1);
}

void handoff_destroy(struct handoff *handoff)
{
    sem_destroy(&handoff->lock);
}

void handoff_pass(struct handoff *handoff, uint64_t number, void *tile)
{
    struct waiter waiter = {.number = number, .tile = tile};
    sem_init(&waiter.served, 0, 0);

    crew_await(&handoff->lock);
    struct waiter **link = &handoff->waiters;
    while (*link && (*link)->number < number)
        link = &(*link)->next;
    waiter.next = *link;
    *link = &waiter;

    for (; handoff->waiters && handoff->waiters->number == handoff->stepped; handoff->stepped++) {
        struct waiter *first = handoff->waiters;
        handoff->waiters = first->next;
        handoff->step(handoff->job, first->tile);
        sem_post(&first->served);
    }
    sem_post(&handoff->lock);

    crew_await(&waiter.served);
    sem_destroy(&waiter.served); /* NOLINT(clang-analyzer-core.StackAddressEscape): served means unlinked */
}
