/* Starting a thread can wait for another's pinning, so those who add work never start one. Instead, a thread
 * that takes work and leaves none idle starts the next. The last to fall idle is woken first, so that a
 * trickle of work keeps only a few alive. */
#include "daemon/thread_pool.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/thread.h"
#include "common/util.h"
#include "daemon/event_count.h"

/* On an idle thread's stack. */
struct idler {
    struct event_count woken;
    LIST_ENTRY(idler) link;
};

struct thread_pool {
    const char *name;
    unsigned most_threads;
    uint64_t spin_ns;

    pthread_mutex_t lock; /* guards the rest */
    TAILQ_HEAD(, work) queue;
    LIST_HEAD(, idler) idlers;
    unsigned thread_count, busy_count;
    bool is_ending;

    /* Each thread that ends joins the one before, which leaves only the last for thread_pool_destroy. */
    struct event_count ends;
    pthread_t last_ended;
    bool has_one_ended;
};

static void *serve(void *argument);

/* Drops the lock meanwhile. Returns an errno value. */
static int start_thread(struct thread_pool *pool)
{
    pool->thread_count++;
    pthread_mutex_unlock(&pool->lock);
    pthread_t thread;
    int error = thread_start(&thread, serve, pool);
    pthread_mutex_lock(&pool->lock);
    pool->thread_count -= error != 0;
    return error;
}

static void wake(struct thread_pool *pool, unsigned count)
{
    for (struct idler *idler; count > 0 && (idler = LIST_FIRST(&pool->idlers)); count--) {
        LIST_REMOVE(idler, link);
        event_count_signal(&idler->woken);
    }
}

/* Drops the lock meanwhile. Returns false if nobody has wanted the thread for long, and another is idle. */
static bool idle(struct thread_pool *pool)
{
    struct idler idler = {0};
    bool is_only_one = pool->thread_count == 1;
    LIST_INSERT_HEAD(&pool->idlers, &idler, link);
    pthread_mutex_unlock(&pool->lock);
    event_count_wait(&idler.woken, 0, pool->spin_ns,
                     is_only_one ? NO_DEADLINE : now_ns() + THREAD_POOL_IDLE_SECONDS * SECOND);
    pthread_mutex_lock(&pool->lock);
    if (event_count_read(&idler.woken))
        return true; /* NOLINT(clang-analyzer-core.StackAddressEscape): woken means unlinked */
    LIST_REMOVE(&idler, link);
    return LIST_EMPTY(&pool->idlers);
}

/* Drops the lock meanwhile. */
static void run_first(struct thread_pool *pool)
{
    struct work *work = TAILQ_FIRST(&pool->queue);
    TAILQ_REMOVE(&pool->queue, work, link);
    if (--work->calls_left > 0)
        TAILQ_INSERT_TAIL(&pool->queue, work, link);
    if (++pool->busy_count == pool->thread_count && pool->thread_count < pool->most_threads)
        start_thread(pool); /* if that fails, the work takes turns */
    pthread_mutex_unlock(&pool->lock);
    work->run(work);
    pthread_mutex_lock(&pool->lock);
    pool->busy_count--;
}

static void *serve(void *argument)
{
    struct thread_pool *pool = argument;
    pthread_setname_np(pthread_self(), pool->name);
    pthread_mutex_lock(&pool->lock);
    while (!pool->is_ending) {
        if (!TAILQ_EMPTY(&pool->queue))
            run_first(pool);
        else if (!idle(pool))
            break;
    }
    bool follows_one = pool->has_one_ended;
    pthread_t before = pool->last_ended;
    pool->last_ended = pthread_self();
    pool->has_one_ended = true;
    pool->thread_count--;
    event_count_signal(&pool->ends);
    pthread_mutex_unlock(&pool->lock);
    if (follows_one)
        pthread_join(before, NULL);
    return NULL;
}

int thread_pool_create(const char *name, unsigned most_threads, uint64_t spin_ns, struct thread_pool **out,
                       scand_error *err)
{
    struct thread_pool *pool = malloc(sizeof *pool);
    if (!pool)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for a thread pool");
    /* Adaptive, since the lock is held for far less time than it takes to sleep on it. */
    *pool = (struct thread_pool){name, most_threads, spin_ns, .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};
    TAILQ_INIT(&pool->queue);
    pthread_mutex_lock(&pool->lock);
    int error = start_thread(pool);
    pthread_mutex_unlock(&pool->lock);
    if (error) {
        free(pool);
        return fail(err, SCAND_ERR_SYSTEM, "cannot start a thread: %s", strerror(error));
    }
    *out = pool;
    return 0;
}

void thread_pool_destroy(struct thread_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->is_ending = true;
    wake(pool, pool->thread_count);
    while (pool->thread_count > 0) {
        uint32_t seen = event_count_read(&pool->ends);
        pthread_mutex_unlock(&pool->lock);
        event_count_wait(&pool->ends, seen, 0, NO_DEADLINE);
        pthread_mutex_lock(&pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    pthread_join(pool->last_ended, NULL);
    free(pool);
}

void thread_pool_add(struct thread_pool *pool, struct work *work, unsigned calls)
{
    pthread_mutex_lock(&pool->lock);
    if (work->calls_left == 0 && calls > 0)
        TAILQ_INSERT_TAIL(&pool->queue, work, link);
    work->calls_left += calls;
    wake(pool, calls);
    pthread_mutex_unlock(&pool->lock);
}

unsigned thread_pool_withdraw(struct thread_pool *pool, struct work *work)
{
    pthread_mutex_lock(&pool->lock);
    unsigned calls = work->calls_left;
    if (calls > 0)
        TAILQ_REMOVE(&pool->queue, work, link);
    work->calls_left = 0;
    pthread_mutex_unlock(&pool->lock);
    return calls;
}
