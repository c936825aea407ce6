/* Threads that help their caller with one task at a time. They start when first needed, and sleep soon after
 * the work ends. One thread at a time may use a pool. */
#ifndef SCAND_CPU_POOL_H
#define SCAND_CPU_POOL_H

#include <semaphore.h>
#include <stddef.h>
#include <stdint.h>

struct pool;

/* `scratch` belongs to the thread that runs the task, and is aligned to a cache line. */
typedef void pool_task(void *argument, void *scratch);

enum { CACHE_LINE = 64 };

/* `threads` counts the caller; `scratch_size` is whole cache lines. NULL if memory is short. */
struct pool *pool_create(unsigned threads, size_t scratch_size);
void pool_destroy(struct pool *pool);

/* How many threads to use for work that could keep `useful` of them busy: at least 1. */
unsigned pool_threads_for(const struct pool *pool, uint64_t useful);

/* Calls `task` here, and up to `threads - 1` times on other threads, and returns when all those calls have.
 * Nobody waits for a helper that is late, so the task must be able to do all the work in one call. */
void pool_run(struct pool *pool, unsigned threads, pool_task *task, void *argument);

/* sem_wait for waits that are usually short: it spins, then yields, and only then sleeps. */
void pool_await(sem_t *semaphore);

#endif
