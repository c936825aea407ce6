/* The bounds kernel: a thread finds where one group begins among sorted keys. */
#include "chunk.h"

INLINE void run_bounds(const struct groups_job *job, u8 *unused)
{
    (void)unused;
    u64 group = job->first + (u64)simt_block() * THREADS + simt_thread(), low = 0, high = job->count;
    if (group >= job->limit)
        return;
    while (low < high) {
        u64 middle = low + (high - low) / 2;
        if (*(const mark_t *)vector_element(job->keys, middle) < group)
            low = middle + 1;
        else
            high = middle;
    }
    *(WORD *)vector_element(job->table, group) = (WORD)low;
}

SIMT_KERNEL(bounds, run_bounds, struct groups_job, u8, THREADS, THREADS, 0)
