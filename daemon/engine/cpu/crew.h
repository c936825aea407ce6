/* Threads that help their caller with one task at a time. They start when first needed, and sleep soon after
 * the work ends. One thread at a time may use a crew. */
#ifndef SCAND_CPU_CREW_H
#define SCAND_CPU_CREW_H

#include <semaphore.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct crew;

/* `scratch` belongs to the thread that runs the task, and is aligned to a cache line. */
typedef void crew_task(void *argument, void *scratch);

enum { CACHE_LINE = 64 };

/* `threads` counts the caller; `scratch_size` is whole cache lines. NULL if memory is short. */
struct crew *crew_create(unsigned threads, size_t scratch_size);
void crew_destroy(struct crew *crew);

/* Gives every thread at least this much scratch from now on, and forgets what it held. False if memory is
 * short. */
bool crew_reserve(struct crew *crew, size_t scratch_size);

/* The caller's own, good until it lets another use the crew. */
void *crew_scratch(const struct crew *crew);

/* How many threads to use for work that could keep `useful` of them busy: at least 1. */
unsigned crew_threads_for(const struct crew *crew, uint64_t useful);

/* Calls `task` here, and up to `threads - 1` times on other threads, and returns when all those calls have.
 * Nobody waits for a helper that is late, so the task must be able to do all the work in one call. */
void crew_run(struct crew *crew, unsigned threads, crew_task *task, void *argument);

/* sem_wait for waits that are usually short: it spins, then yields, and only then sleeps. */
void crew_await(sem_t *semaphore);

#endif
