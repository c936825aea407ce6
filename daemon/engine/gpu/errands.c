#include "daemon/engine/gpu/errands.h"

#include "common/util.h"

/* Some hundreds of times what pinning takes, since a false alarm costs every client its jobs. */
enum { PATIENCE_NS_PER_BYTE = 16 };

void errand_begin(struct errands *errands, struct errand *errand, uint64_t bytes)
{
    *errand = (struct errand){.errands = errands, .start_ns = now_ns(), .bytes = bytes};
    pthread_mutex_lock(&errands->lock);
    LIST_INSERT_HEAD(&errands->running, errand, link);
    pthread_mutex_unlock(&errands->lock);
}

void errand_end(struct errand *errand)
{
    pthread_mutex_lock(&errand->errands->lock);
    LIST_REMOVE(errand, link);
    pthread_mutex_unlock(&errand->errands->lock);
}

/* The driver may make one wait for all the others, so their bytes count together. */
uint64_t errands_due_ns(struct errands *errands)
{
    uint64_t oldest = NO_DEADLINE, bytes = 0;
    pthread_mutex_lock(&errands->lock);
    for (const struct errand *errand = LIST_FIRST(&errands->running); errand;
         errand = LIST_NEXT(errand, link)) {
        oldest = min_u64(oldest, errand->start_ns);
        bytes += errand->bytes;
    }
    pthread_mutex_unlock(&errands->lock);
    return oldest + bytes * PATIENCE_NS_PER_BYTE;
}
