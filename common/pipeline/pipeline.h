/* Takes a job's chunks through a ring of slots, in three stages: each is read into its slot, run, and written
 * out. Any of the pipeline's threads takes whichever step is ready, so the stages overlap. Chunks enter each
 * stage in order. libscand stages ordinary memory so, and scanctl streams files. */
#ifndef SCAND_CHUNK_PIPELINE_H
#define SCAND_CHUNK_PIPELINE_H

#include <signal.h>

#include "common/pipeline/chunks.h"

enum pipeline_stage { STAGE_READ, STAGE_RUN, STAGE_WRITE, STAGE_COUNT };

/* Deep enough for each thread to have a chunk, and the daemon some more. */
enum { PIPELINE_MAX_DEPTH = 6, PIPELINE_MAX_HELPERS = 4 };

struct chunk_pipeline {
    struct chunk_plan plan; /* a serial read may lower its count */
    unsigned depth;         /* chunk n has slot n % depth */
    struct {
        int (*step)(struct chunk_pipeline *pipeline, const struct job_chunk *chunk); /* negative: it failed */
        bool is_serial; /* it has one chunk at a time */
    } stages[STAGE_COUNT];

    unsigned helper_count;           /* threads besides the caller's; it makes do with fewer */
    const sigset_t *blocked_signals; /* in those, besides the caller's; or NULL */
};

/* Returns whether every step succeeded. After a failure it begins no other, and waits for those under way. */
bool pipeline_run(struct chunk_pipeline *pipeline);

#endif
