/* Whoever brings the tile that all were waiting for takes the steps of those queued behind it too, so a
 * thread that falls asleep while it waits holds up nobody. */
#include "daemon/engine/cpu/handoff.h"

/* It lives on its thread's stack. */
struct waiter {
    uint64_t number;
    void *tile;
    struct waiter *next;
    struct event_count served;
};

void handoff_init(struct handoff *handoff, handoff_step *step, void *job)
{
    *handoff = (struct handoff){.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP, .step = step, .job = job};
}

void handoff_pass(struct handoff *handoff, uint64_t number, void *tile)
{
    struct waiter waiter = {.number = number, .tile = tile};
    pthread_mutex_lock(&handoff->lock);
    struct waiter **link = &handoff->waiters;
    while (*link && (*link)->number < number)
        link = &(*link)->next;
    waiter.next = *link;
    *link = &waiter;

    for (; handoff->waiters && handoff->waiters->number == handoff->stepped; handoff->stepped++) {
        struct waiter *first = handoff->waiters;
        handoff->waiters = first->next;
        handoff->step(handoff->job, first->tile);
        event_count_signal(&first->served);
    }
    pthread_mutex_unlock(&handoff->lock);
    /* NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): served means unlinked */
    event_count_await(&waiter.served, 1, TEAM_SPIN_NS);
}
