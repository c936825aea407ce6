/* The pass over a slice's offsets, before the line kernel: it checks them, writes the totals of the empty
 * segments, and tells each tile where its own begin. */
enum { THREADS = 256 };

#include "offsets.h"

INLINE void find_tile(const struct line_job *job, u32 tile)
{
    const struct cuts *cuts = &job->cuts;
    u64 first = GREATEST(job->begin, LEAST(job->origin + (u64)tile * job->tile_items, job->end));
    u64 ended = segment_holding(job, cuts->first, cuts->limit, first);
    ((u64 *)simt_global(cuts->directory))[tile] = ended << 1 | (segment_begin(job, ended) == first);
    if (tile == job->states.tiles)
        ((struct device_status *)simt_global(cuts->device_status))->segments_ended = ended;
}

struct offsets_argument {
    struct line_job job;
    FIELD_LIST
};

/* The first blocks find tiles, and any others check segments. */
INLINE void run_offsets(const struct offsets_argument *argument, u8 *unused)
{
    const struct line_job *job = &argument->job;
    (void)unused;
    u32 finders = job->cuts.directory ? job->states.tiles / THREADS + 1 : 0;
    u32 tile = simt_block() * THREADS + simt_thread();
    if (simt_block() < finders) {
        if (tile <= job->states.tiles)
            find_tile(job, tile);
        return;
    }
    for (u64 first = job->cuts.first + (u64)(simt_block() - finders) * BLOCK_SEGMENTS;
         first < job->cuts.limit; first += (u64)(simt_block_count() - finders) * BLOCK_SEGMENTS) {
        u32 count = (u32)LEAST(job->cuts.limit - first, (u64)BLOCK_SEGMENTS);
        if (job->cuts.marks.address)
            check_segments(job, first, count, true);
        UNROLL_BY(1) /* without offsets, every segment is empty */
        for (u32 i = simt_thread(); !job->cuts.marks.address && i < count; i += THREADS)
            write_empty_total(job, first + i);
    }
}

SIMT_KERNEL(offsets, run_offsets, struct offsets_argument, u8, THREADS, BLOCK_SEGMENTS, 0)
