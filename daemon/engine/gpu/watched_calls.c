#include "daemon/engine/gpu/watched_calls.h"

#include "common/util.h"
#include "daemon/engine/gpu/residents.h"

/* Some hundreds of times what pinning takes, since a false alarm costs every client its jobs. */
enum { PATIENCE_NS_PER_BYTE = 16 };

void watched_call_begin(struct watched_calls *watched_calls, struct watched_call *watched_call,
                        uint64_t bytes)
{
    *watched_call =
        (struct watched_call){.watched_calls = watched_calls, .start_ns = now_ns(), .bytes = bytes};
    pthread_mutex_lock(&watched_calls->lock);
    LIST_INSERT_HEAD(&watched_calls->running, watched_call, link);
    pthread_mutex_unlock(&watched_calls->lock);
    residents_recall(watched_calls->residents);
}

void watched_call_end(struct watched_call *watched_call)
{
    residents_readmit(watched_call->watched_calls->residents);
    pthread_mutex_lock(&watched_call->watched_calls->lock);
    LIST_REMOVE(watched_call, link);
    pthread_mutex_unlock(&watched_call->watched_calls->lock);
}

/* The driver may make one wait for all the others, so their bytes count together. */
uint64_t watched_calls_due_ns(struct watched_calls *watched_calls)
{
    uint64_t oldest = NO_DEADLINE, bytes = 0;
    pthread_mutex_lock(&watched_calls->lock);
    for (const struct watched_call *watched_call = LIST_FIRST(&watched_calls->running); watched_call;
         watched_call = LIST_NEXT(watched_call, link)) {
        oldest = min_u64(oldest, watched_call->start_ns);
        bytes += watched_call->bytes;
    }
    pthread_mutex_unlock(&watched_calls->lock);
    return oldest + bytes * PATIENCE_NS_PER_BYTE;
}
