/* Spares: temporaries that a job has done with. Making, zeroing and freeing one can take as long as the job,
 * so an engine keeps a few for a moment. Only the account that left one may
 * have it, since it is not zeroed again. Any thread. */
#ifndef SCAND_ENGINE_SPARES_H
#define SCAND_ENGINE_SPARES_H

#include <pthread.h>

#include "daemon/engine/buffer.h"
#include "daemon/event_count.h"
#include "daemon/thread_pool.h"

enum { MAX_SPARES = 4 };

/* Starts as zeros. */
struct spares {
    pthread_mutex_t lock;
    unsigned count;
    struct spare {
        struct buffer buffer;
        uint64_t owner; /* its account's serial */
    } list[MAX_SPARES];
    uint64_t last_left_at;
    bool is_watched;
    struct work watch;
    struct event_count drops;
};

/* These two do not block, and return false if it takes buffer_allocate or buffer_free after all. A spare may
 * be a little larger than was asked for, and hold what its account left there. One of the pool's threads
 * frees it in the end. */
bool spares_take(struct engine *engine, struct buffer *buffer, enum quota quota);
bool spares_leave(struct engine *engine, struct buffer *buffer, enum quota quota,
                  struct thread_pool *threads);

/* Frees them all, and may block. Nobody is charged for spares, so this comes before any allocation. */
void spares_drop(struct engine *engine);

#endif
