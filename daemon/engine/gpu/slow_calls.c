#include "daemon/engine/gpu/slow_calls.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>
#include <unistd.h>

#include "common/util.h"

enum { LONG_CALL_NS = 200 * 1000, LONGEST_PAUSE_NS = 1000 * 1000 };

/* A mutex would let a thread with many pieces take it again before a waiter woke. */
static _Thread_local struct caller {
    pthread_cond_t is_first;
    uint64_t start_ns;
    STAILQ_ENTRY(caller) link;
} self = {.is_first = PTHREAD_COND_INITIALIZER};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static STAILQ_HEAD(, caller) callers = STAILQ_HEAD_INITIALIZER(callers); /* the first has its turn */
static uint64_t pause_end_ns;                                            /* the first caller's */
static atomic_bool are_jobs_about;

void slow_call_begin(void)
{
    pthread_mutex_lock(&lock);
    STAILQ_INSERT_TAIL(&callers, &self, link);
    while (STAILQ_FIRST(&callers) != &self)
        pthread_cond_wait(&self.is_first, &lock);
    pthread_mutex_unlock(&lock);
    uint64_t now = now_ns();
    if (now < pause_end_ns)
        usleep((useconds_t)((pause_end_ns - now) / 1000));
    self.start_ns = now_ns();
}

/* Launches get a third of the time. The driver's lock alone would give them next to none. It is the next
 * piece that waits, so a call of one piece returns at once. */
void slow_call_end(void)
{
    uint64_t now = now_ns(), elapsed_ns = now - self.start_ns;
    if (atomic_exchange(&are_jobs_about, false) && elapsed_ns > LONG_CALL_NS)
        pause_end_ns = now + min_u64(elapsed_ns / 2, LONGEST_PAUSE_NS);
    pthread_mutex_lock(&lock);
    STAILQ_REMOVE_HEAD(&callers, link);
    if (!STAILQ_EMPTY(&callers))
        pthread_cond_signal(&STAILQ_FIRST(&callers)->is_first);
    pthread_mutex_unlock(&lock);
}

void slow_calls_make_way(void)
{
    if (!are_jobs_about) /* so that polls share the cache line */
        are_jobs_about = true;
}

/* ---- Drains. With one writer, whom it prefers, the lock goes to each side in turn. ---- */

static pthread_rwlock_t drains = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static atomic_uint drain_count;

void drain_begin(void)
{
    pthread_rwlock_rdlock(&drains);
    drain_count++;
}

void drain_end(void)
{
    drain_count--;
    pthread_rwlock_unlock(&drains);
}

bool drain_is_wanted(void)
{
    return drain_count > 0;
}

void long_slice_begin(void)
{
    pthread_rwlock_wrlock(&drains);
}

void long_slice_end(void)
{
    pthread_rwlock_unlock(&drains);
}
