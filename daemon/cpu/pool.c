/* A task offers seats. A helper takes one, runs the task and reports back; when the caller has finished its
 * own share it takes back the seats that are left, and waits for a report for each of the others. */
#include "daemon/cpu/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>

#include "common/util.h"

enum { SPINS = 64, YIELDING_NS = 100000 };

struct member {
    struct pool *pool;
    void *scratch;
    pthread_t thread;
};

struct pool {
    sem_t seats, reports;
    pool_task *task; /* NULL tells a helper to end */
    void *argument;

    size_t scratch_size;
    unsigned limit, started;
    struct member members[]; /* the first is the caller */
};

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

void pool_await(sem_t *semaphore)
{
    for (int spin = 0; spin < SPINS; spin++, relax())
        if (sem_trywait(semaphore) == 0)
            return;
    for (uint64_t end = now_ns() + YIELDING_NS; now_ns() < end; sched_yield())
        if (sem_trywait(semaphore) == 0)
            return;
    while (sem_wait(semaphore) < 0)
        continue; /* a signal */
}

static void *help(void *argument)
{
    struct member *member = argument;
    struct pool *pool = member->pool;
    pthread_setname_np(pthread_self(), "scand-cpu");
    for (;;) {
        pool_await(&pool->seats);
        if (!pool->task)
            return NULL;
        pool->task(pool->argument, member->scratch);
        sem_post(&pool->reports);
    }
}

/* The new thread takes no signals. */
static bool start_thread(struct member *member)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int status = pthread_create(&member->thread, NULL, help, member);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status == 0;
}

static bool add_member(struct pool *pool)
{
    struct member *member = &pool->members[pool->started];
    *member = (struct member){.pool = pool, .scratch = aligned_alloc(CACHE_LINE, pool->scratch_size)};
    if (!member->scratch || (pool->started > 0 && !start_thread(member))) {
        free(member->scratch);
        return false;
    }
    pool->started++;
    return true;
}

struct pool *pool_create(unsigned threads, size_t scratch_size)
{
    struct pool *pool = malloc(sizeof *pool + threads * sizeof *pool->members);
    if (!pool)
        return NULL;
    *pool = (struct pool){.scratch_size = scratch_size, .limit = threads};
    sem_init(&pool->seats, 0, 0);
    sem_init(&pool->reports, 0, 0);
    if (!add_member(pool)) {
        pool_destroy(pool);
        return NULL;
    }
    return pool;
}

void pool_destroy(struct pool *pool)
{
    pool->task = NULL;
    for (unsigned i = 1; i < pool->started; i++)
        sem_post(&pool->seats);
    for (unsigned i = 1; i < pool->started; i++)
        pthread_join(pool->members[i].thread, NULL);
    for (unsigned i = 0; i < pool->started; i++)
        free(pool->members[i].scratch);
    sem_destroy(&pool->seats);
    sem_destroy(&pool->reports);
    free(pool);
}

unsigned pool_threads_for(const struct pool *pool, uint64_t useful)
{
    return (unsigned)max_u64(1, min_u64(useful, pool->limit));
}

void pool_run(struct pool *pool, unsigned threads, pool_task *task, void *argument)
{
    pool->task = task;
    pool->argument = argument;

    /* If a thread cannot be started, the others do its share. */
    unsigned seats = 0;
    for (; seats + 1 < threads && (seats + 1 < pool->started || add_member(pool)); seats++)
        sem_post(&pool->seats);

    task(argument, pool->members[0].scratch);

    while (seats > 0 && sem_trywait(&pool->seats) == 0)
        seats--;
    for (; seats > 0; seats--)
        pool_await(&pool->reports);
}
