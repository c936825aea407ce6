/* Counts of the jobs that have ended, for the status. Any thread may read them while one writes them. */
#ifndef SCAND_STATS_H
#define SCAND_STATS_H

#include "daemon/sched/scheduler.h"

/* Bucket i has the latencies of up to FIRST_LATENCY_NS << i that no earlier one has; the last, all others. */
enum { LATENCY_BUCKETS = 23, FIRST_LATENCY_NS = 4000 };

struct stats {
    _Atomic uint64_t jobs[SCAND_ENGINE_GPU + 1]; /* by the engine that they reached; 0 is none */
    _Atomic uint64_t engine_ns[SCAND_ENGINE_GPU + 1];
    _Atomic uint64_t failures, latency_ns, latencies[LATENCY_BUCKETS];
};

/* For a counter's only writer, who needs no locked instruction. */
static inline void counter_add(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

/* Records a job's result, whether or not it was let begin. */
void stats_job(struct stats *stats, const struct task *job, uint64_t latency_ns);
void stats_add(struct stats *sum, const struct stats *part);

#endif
