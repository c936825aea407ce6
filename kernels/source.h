/* The line kernel's source: how a tile's elements get into its slots. Nothing else reads the input. */
#ifndef SCAND_KERNELS_SOURCE_H
#define SCAND_KERNELS_SOURCE_H

#include "tile.h"

/* One thread calls it, once for a block. */
INLINE void source_open(struct tile_memory *memory)
{
    fetch_open(&memory->fetch);
}

/* One thread calls it for a tile that some block will soon want. */
INLINE void source_prefetch(const struct line_job *job, struct span tile)
{
    prefetch(&job->in, tile, IN_SIZE);
}

/* One thread calls it, as early as it can. A block barrier and source_finish must follow. */
INLINE void source_start(const struct line_job *job, struct tile_memory *memory, struct span tile)
{
    fetch_start(&memory->fetch, memory->bytes, &job->in, tile, IN_SIZE);
}

/* Every thread calls it, and may then read its slots. */
INLINE void source_finish(const struct line_job *job, struct tile_memory *memory, struct span tile)
{
    fetch_finish(&memory->fetch, memory->bytes, &job->in, tile, IN_SIZE, __alignof__(in_t));
    if (sizeof(in_pack) == SLOT_BYTES)
        return;

    /* A narrow input arrives packed, and is spread over the slots. */
    in_pack packs[PACKS];
    UNROLL
    for (u32 pack = 0; pack < PACKS; pack++)
        packs[pack] = ((const in_pack *)memory->bytes)[simt_thread() * PACKS + pack];
    simt_sync_block();
    UNROLL
    for (u32 pack = 0; pack < PACKS; pack++)
        *(in_pack *)thread_slot(memory, pack) = packs[pack];
}

#endif
