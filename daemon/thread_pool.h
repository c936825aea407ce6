/* A thread pool that grows with its work, up to a limit, and shrinks back to one thread when that is over.
 * Any thread may call these, and only thread_pool_destroy waits. */
#ifndef SCAND_THREAD_POOL_H
#define SCAND_THREAD_POOL_H

#include <sys/queue.h>

#include "scand.h"

enum { THREAD_POOL_IDLE_SECONDS = 2 }; /* after which a thread ends */

/* Starts as zeros but for `run`. The pool is done with it once its last call has begun. */
struct work {
    void (*run)(struct work *work);
    unsigned calls_left;
    TAILQ_ENTRY(work) link;
};

struct thread_pool;

/* Its threads have that name and take no signals. An idle one spins for `spin_ns` before it sleeps. */
int thread_pool_create(const char *name, unsigned most_threads, uint64_t spin_ns, struct thread_pool **out,
                       scand_error *err);

/* Waits for the calls that have begun, and drops the rest. NULL is ignored. */
void thread_pool_destroy(struct thread_pool *pool);

/* Has work->run called so many more times, each on a thread of its own if there are enough. */
void thread_pool_add(struct thread_pool *pool, struct work *work, unsigned calls);

/* Takes back the calls that have not begun, and returns their number. */
unsigned thread_pool_withdraw(struct thread_pool *pool, struct work *work);

#endif
