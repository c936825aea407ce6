/* A tile of a copy, which needs nothing of any other. */
#include "map.h"

struct line_shared {
    struct tile_memory memory;
    u32 tile;
};

#define tile_open(...) ((void)0)
#define tile_start(...) ((void)0)
#define tile_prefetch source_prefetch

INLINE void run_tile(const struct line_job *job, struct line_shared *shared, u32 tile)
{
    struct span span = tile_span(job, tile);
    source_gather(job, &shared->memory, span);
    source_finish(&shared->memory);
    map_to_output(job, &shared->memory, span);
}
