#include "daemon/server/tally.h"

#include "common/util.h"

void tally_job(struct tally *tally, const struct task *job, uint64_t latency_ns)
{
    unsigned bucket = 0;
    while (bucket < LATENCY_BUCKETS - 1 && latency_ns > (uint64_t)FIRST_LATENCY_NS << bucket)
        bucket++;
    counter_add(&tally->jobs[job->engine], 1);
    counter_add(&tally->engine_ns[job->engine], job->progress.outcome.engine_ns);
    counter_add(&tally->failures, job->error.code != 0);
    counter_add(&tally->latency_ns, latency_ns);
    counter_add(&tally->latencies[bucket], 1);
}

void tally_add(struct tally *sum, const struct tally *part)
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
