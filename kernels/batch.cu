/* The line kernel on a table of small jobs. Each has blocks and tile states of its own, and runs just as it
 * would alone. */
#include "line.h"

struct batch_shared {
    struct line_shared line;
    struct line_job job;
};

INLINE void run_batch(const struct batch_job *batch, struct batch_shared *shared)
{
    enum { WORDS = sizeof(struct line_job) / sizeof(u64) };
    const u64 *words = (const u64 *)simt_global(batch->table) + simt_block() / batch->job_blocks * WORDS;
    for (u32 i = simt_thread(); i < WORDS; i += THREADS)
        ((u64 *)&shared->job)[i] = words[i];
    simt_sync_block();
    if (simt_block() % batch->job_blocks < shared->job.states.blocks)
        run_line(&shared->job, &shared->line);
}

SIMT_KERNEL(batch, run_batch, struct batch_job, struct batch_shared, THREADS, TILE_ITEMS, STATE_CELLS)
