/* The line kernel: takes a sequence of elements from a source to its sinks in one pass. A block takes a
 * ticket, has the source load that tile, and does with it what the kind of step says. Each kind defines a
 * struct line_shared that has `memory` and `tile`, and, in the order that they are called:
 *
 *     tile_open        once for a block, by one thread
 *     tile_start       by every thread, before a barrier; only thread 0 knows the tile yet
 *     tile_prefetch    by one thread, for a tile that some block will soon want
 *     run_tile         by every thread */
#ifndef SCAND_KERNELS_LINE_H
#define SCAND_KERNELS_LINE_H

#include "source.h"
#include "tile_states.h"

#if REDUCES_SEGMENTS
#include "segments_tile.h"
#elif FOLDS_ELEMENTS
#include "fold_tile.h"
#elif SELECTS
#include "select_tile.h"
#elif REPEATS
#include "repeat_tile.h"
#else
#include "copy_tile.h"
#endif

/* Between two calls for one block come simt_bulk_fence and a barrier. */
INLINE void run_line(const struct line_job *job, struct line_shared *shared, bool is_first)
{
    bool is_leader = simt_thread() == 0;
    for (;; is_first = false) {
        u32 tile = is_leader ? take_ticket(&job->states) : 0;
        if (is_leader && is_first) {
            source_open(&shared->memory);
            tile_open(shared);
        }
        if (is_leader) {
            source_start(job, &shared->memory, tile_span(job, tile));
            shared->tile = tile;
        }
        tile_start(job, shared, tile);
        simt_sync_block();
        tile = shared->tile;
        if (tile >= job->states.tiles)
            return;
        if (simt_thread() == THREADS - WARP_SIZE && job->prefetch_tiles)
            tile_prefetch(job, tile + job->prefetch_tiles);
        source_fetch(job, &shared->memory, tile_span(job, tile));
        simt_keep_order(); /* that left no register for the tile's number */
        run_tile(job, shared, shared->tile);
        if (!blocks_repeat(&job->states))
            return;
        simt_bulk_fence();
        simt_sync_block();
    }
}

#endif
