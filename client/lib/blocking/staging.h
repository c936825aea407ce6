/* Runs a plain 1-D job on memory that the daemon cannot see, by way of a ring of chunks that it can. */
#ifndef SCAND_STAGING_H
#define SCAND_STAGING_H

#include "client/lib/transport/call.h"
#include "common/job/job.h"
#include "common/job/operands.h"
#include "common/pipeline/pipeline.h"

enum {
    /* Large enough to dwarf a job's round trip, and small enough for the ring to stay in the cache. */
    STAGING_CHUNK_BYTES = 2 << 20,

    /* A little too few to wake the daemon's second thread, for when that would take the caller's core. */
    STAGING_SMALL_CHUNK_BYTES = 2 * JOB_BYTES_PER_THREAD - (64 << 10),

    /* One core copies more slowly than the daemon scans, so a long array gets threads that help. */
    STAGING_CHUNKS_PER_HELPER = 4,
};

/* `job` is a copy, or passes job_check_divisible, and `table` is from job_validate. Its arrays lie in buffers
 * by now, but for `in` or a scan's `out`, which are packed and not empty. Blocks; any thread. */
int staging_run(scand_client *client, const scand_job *job, const struct operand_table *table,
                const struct cancel_scope *scope, scand_result *result);

#endif
