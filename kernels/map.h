/* What a copy and a repeat do in place of a fold: each element is loaded and stored on its own. */
#ifndef SCAND_KERNELS_MAP_H
#define SCAND_KERNELS_MAP_H

#include "sink.h"

/* For an operator that has no use for it, the compiler drops the divisions. */
INLINE u64 element_index(const struct line_job *job, u64 element)
{
    return job->first_index +
           (job->line_length >= job->count ? element : element / job->width % job->line_length);
}

/* Every thread calls it, once its slots are loaded. */
INLINE void map_to_output(const struct line_job *job, struct tile_memory *memory, struct span tile)
{
    UNROLL_BY(1)
    for (u32 pack = 0; pack < PACKS && !RECORD_SIZE; pack++) {
        in_pack in = thread_input(memory, pack);
        out_pack out;
        UNROLL
        for (u32 i = 0; i < PACK_ITEMS; i++)
            out.elements[i] = store(load(
                in.elements[i], element_index(job, tile.first + thread_place() + pack * PACK_ITEMS + i)));
        simt_keep_order(); /* as in items_write */
        *(out_pack *)thread_slot(memory, pack) = out;
    }
    sink_results(job, memory, tile);
}

#endif
