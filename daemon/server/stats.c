#include "daemon/server/stats.h"

#include "common/util.h"

void stats_job(struct stats *stats, const struct task *job, uint64_t latency_ns)
{
    unsigned bucket = 0;
    while (bucket < LATENCY_BUCKETS - 1 && latency_ns > (uint64_t)FIRST_LATENCY_NS << bucket)
        bucket++;
    counter_add(&stats->jobs[job->engine], 1);
    counter_add(&stats->engine_ns[job->engine], job->progress.outcome.engine_ns);
    counter_add(&stats->failures, job->error.code != 0);
    counter_add(&stats->latency_ns, latency_ns);
    counter_add(&stats->latencies[bucket], 1);
}

void stats_add(struct stats *sum, const struct stats *part)
{
    for (size_t i = 0; i < COUNT_OF(sum->jobs); i++) {
        counter_add(&sum->jobs[i], part->jobs[i]);
        counter_add(&sum->engine_ns[i], part->engine_ns[i]);
    }
    counter_add(&sum->failures, part->failures);
    counter_add(&sum->latency_ns, part->latency_ns);
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        counter_add(&sum->latencies[i], part->latencies[i]);
}
