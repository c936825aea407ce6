/* Runs a plain 1-D job on memory that the daemon cannot see, by way of a ring of chunks that it can. */
#ifndef SCAND_STAGING_H
#define SCAND_STAGING_H

#include "client/lib/transport/channel.h"

enum {
    /* Large enough to dwarf a job's round trip, and small enough for the ring to stay in the cache. */
    STAGING_CHUNK_BYTES = 2 << 20,
    STAGING_DEPTH = 6, /* chunks in the ring: one for each thread to copy, and some for the daemon */

    /* One core copies more slowly than the daemon scans, so a long array gets threads that help. */
    STAGING_MAX_HELPERS = 2,
    STAGING_CHUNKS_PER_HELPER = 4,
};

/* `job` is a copy, or passes job_check_divisible. Its arrays have been checked, are not empty, and lie in
 * buffers, but for `in` or a scan's `out`, whose elements have these sizes. Blocks; any thread. */
int staging_run(scand_client *client, const scand_job *job, const struct cancel_scope *scope, size_t in_size,
                size_t out_size, scand_result *result);

#endif
