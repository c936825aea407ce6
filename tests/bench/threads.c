/* Work shared among threads, and the plainest kinds of it: filling, copying and comparing bytes. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "tests/bench/bench.h"

struct worker {
    struct part part;
    void (*work)(const struct part *part);
    pthread_t thread;
    pthread_barrier_t *start;
    uint64_t started_ns, ended_ns;
};

static void *run_worker(void *argument)
{
    struct worker *worker = argument;
    pthread_barrier_wait(worker->start);
    worker->started_ns = now_ns();
    worker->work(&worker->part);
    worker->ended_ns = now_ns();
    return NULL;
}

uint64_t in_parts(unsigned threads, uint64_t count, void (*work)(const struct part *), void *context)
{
    struct worker workers[MAX_THREADS];
    pthread_barrier_t start;
    threads = (unsigned)min_u64(min_u64(threads, MAX_THREADS), count / 65536 + 1);
    pthread_barrier_init(&start, NULL, threads);
    for (unsigned i = 0; i < threads; i++) {
        struct part part = {context, i, count * i / threads, count * (i + 1) / threads};
        workers[i] = (struct worker){part, work, .start = &start};
        if (threads == 1)
            run_worker(&workers[i]);
        else if (pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]) != 0)
            die("cannot start a thread");
    }
    uint64_t first = UINT64_MAX, last = 0;
    for (unsigned i = 0; i < threads; i++) {
        if (threads > 1)
            pthread_join(workers[i].thread, NULL);
        first = min_u64(first, workers[i].started_ns);
        last = max_u64(last, workers[i].ended_ns);
    }
    pthread_barrier_destroy(&start);
    return last - first;
}

/* ---- Bytes ---- */

struct pair {
    uint8_t *to;
    const uint8_t *from;
    atomic_bool differs;
};

static void poison_part(const struct part *part)
{
    memset((uint8_t *)part->context + part->begin, POISON, part->end - part->begin);
}

void poison(void *bytes, uint64_t size)
{
    in_parts(core_count(), size, poison_part, bytes);
}

static void copy_part(const struct part *part)
{
    const struct pair *pair = part->context;
    memcpy(pair->to + part->begin, pair->from + part->begin, part->end - part->begin);
}

uint64_t copy_on_threads(unsigned threads, void *to, const void *from, uint64_t size)
{
    return in_parts(threads, size, copy_part, &(struct pair){.to = to, .from = from});
}

static void compare_part(const struct part *part)
{
    struct pair *pair = part->context;
    if (memcmp(pair->to + part->begin, pair->from + part->begin, part->end - part->begin) != 0)
        pair->differs = true;
}

bool are_same(const void *a, const void *b, uint64_t size)
{
    struct pair pair = {.to = (uint8_t *)a, .from = b};
    in_parts(core_count(), size, compare_part, &pair);
    return !pair.differs;
}

void check_copy(const void *copy, const void *original, uint64_t size, const char *who)
{
    if (!are_same(copy, original, size))
        fault("%s is wrong", who);
}
