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

/* Without offsets, every segment is empty. Its total can be slow to work out, as a mean's 0 / 0 is. */
INLINE void fill_totals(const struct line_job *job, u64 first, u32 count)
{
    out_t total = empty_total(job, first);
    UNROLL_BY(HAS_STARTS + TOTAL_FIELDS > 0 ? 1 : THREAD_SEGMENTS)
    for (u32 i = 0; i < THREAD_SEGMENTS; i++) {
        u32 number = simt_thread() + i * THREADS;
        if (number < count)
            write_total(job, first + number, HAS_STARTS ? empty_total(job, first + number) : total);
    }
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
        else
            fill_totals(job, first, count);
    }
}

SIMT_KERNEL(offsets, run_offsets, struct offsets_argument, u8, THREADS, BLOCK_SEGMENTS, 0)
