/* Whoever brings the tile that all were waiting for takes the steps of those queued behind it too, so a
 * thread that falls asleep while it waits holds up nobody. */
#include "daemon/engine/cpu/relay.h"

/* It lives on its thread's stack. */
struct waiter {
    uint64_t number;
    void *tile;
    struct waiter *next;
    sem_t served;
};

void relay_init(struct relay *relay, relay_step *step, void *job)
{
    *relay = (struct relay){.step = step, .job = job};
    sem_init(&relay->lock, 0, 1);
}

void relay_destroy(struct relay *relay)
{
    sem_destroy(&relay->lock);
}

void relay_pass(struct relay *relay, uint64_t number, void *tile)
{
    struct waiter waiter = {.number = number, .tile = tile};
    sem_init(&waiter.served, 0, 0);

    crew_await(&relay->lock);
    struct waiter **link = &relay->waiters;
    while (*link && (*link)->number < number)
        link = &(*link)->next;
    waiter.next = *link;
    *link = &waiter;

    for (; relay->waiters && relay->waiters->number == relay->stepped; relay->stepped++) {
        struct waiter *first = relay->waiters;
        relay->waiters = first->next;
        relay->step(relay->job, first->tile);
        sem_post(&first->served);
    }
    sem_post(&relay->lock);

    crew_await(&waiter.served);
    sem_destroy(&waiter.served); /* NOLINT(clang-analyzer-core.StackAddressEscape): served means unlinked */
}
