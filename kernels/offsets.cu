/* The pass over a slice's offsets, before the line kernel: it checks them, writes the totals of the empty
 * segments, and tells each tile where its own begin. Without offsets, every segment is empty. */
#include "offsets.h"

#include "array.h"
#include "part.h"

enum { THREADS = 256, THREAD_SEGMENTS = 8 };

INLINE void find_tile(const struct line_job *job, u32 tile)
{
    const struct cuts *cuts = &job->cuts;
    u64 first = job->begin - job->begin % job->tile_items + (u64)tile * job->tile_items;
    u64 ended = segment_holding(job, cuts->first, cuts->limit, LEAST(first, job->end));
    ((u64 *)simt_global(cuts->directory))[tile] = ended;
    if (tile == job->chain.tiles)
        ((struct findings *)simt_global(cuts->findings))->segments_ended = ended;
}

/* `earlier` and `later` are the segment's two offsets, in the client's order. */
INLINE void check_segment(const struct line_job *job, u64 segment, u64 earlier, u64 later)
{
    const struct cuts *cuts = &job->cuts;
    u64 position = cuts->is_mirrored ? cuts->count - segment : segment + 1;
    bool starts_badly = position == 1 && earlier != 0;
    bool ends_badly =
        later < earlier || later > job->count || (position == cuts->count && later != job->count);
    if (starts_badly || ends_badly)
        simt_lower(&((struct findings *)simt_global(cuts->findings))->bad_offset,
                   starts_badly ? 0 : position);
    else if (earlier == later && job->totals.address)
        *(out_t *)array_element(&job->totals, segment) = store(start_from(&job->init).value);
}

/* All of a thread's offsets are loaded before any is used, so that the loads are in flight together. */
INLINE void check_segments(const struct line_job *job, u64 first)
{
    const struct cuts *cuts = &job->cuts;
    u64 earlier[THREAD_SEGMENTS] = {0}, later[THREAD_SEGMENTS] = {0};
    if (cuts->marks.address) {
        UNROLL
        for (u32 i = 0; i < THREAD_SEGMENTS; i++) {
            u64 segment = LEAST(first + i * THREADS, cuts->limit - 1);
            earlier[i] = offset_written(cuts, segment + cuts->is_mirrored);
            later[i] = offset_written(cuts, segment + !cuts->is_mirrored);
        }
    }
    UNROLL
    for (u32 i = 0; i < THREAD_SEGMENTS; i++)
        if (first + i * THREADS < cuts->limit)
            check_segment(job, first + i * THREADS, earlier[i], later[i]);
}

INLINE void run_offsets(const struct line_job *job, u8 *unused)
{
    (void)unused;
    u32 threads = simt_block_count() * THREADS;
    if (job->cuts.directory)
        for (u32 tile = simt_block() * THREADS + simt_thread(); tile <= job->chain.tiles; tile += threads)
            find_tile(job, tile);
    for (u64 first = job->cuts.first + (u64)simt_block() * THREADS * THREAD_SEGMENTS + simt_thread();
         first < job->cuts.limit; first += (u64)threads * THREAD_SEGMENTS)
        check_segments(job, first);
}

SIMT_KERNEL(offsets, run_offsets, struct line_job, u8, THREADS, THREADS *THREAD_SEGMENTS, 0)
