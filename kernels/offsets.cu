/* The pass over a slice's offsets, before the line kernel: it checks them, writes the totals of the empty
 * segments, and tells each tile where its own begin. Without offsets, every segment is empty. */
#include "offsets.h"

#include "array.h"
#include "part.h"

enum { THREADS = 256, THREAD_SEGMENTS = 8, BLOCK_SEGMENTS = THREADS * THREAD_SEGMENTS };

INLINE void find_tile(const struct line_job *job, u32 tile)
{
    const struct cuts *cuts = &job->cuts;
    u64 first = GREATEST(job->begin, LEAST(job->origin + (u64)tile * job->tile_items, job->end));
    u64 ended = segment_holding(job, cuts->first, cuts->limit, first);
    ((u64 *)simt_global(cuts->directory))[tile] = ended << 1 | (segment_begin(job, ended) == first);
    if (tile == job->chain.tiles)
        ((struct findings *)simt_global(cuts->findings))->segments_ended = ended;
}

INLINE void fill_empty(const struct line_job *job, u64 segment)
{
    if (job->totals.address)
        *(out_t *)array_element(&job->totals, segment) = store(start_from(&job->init).value);
}

INLINE void check_segment(const struct line_job *job, u64 segment)
{
    /* These three are in the client's order. */
    const struct cuts *cuts = &job->cuts;
    u64 position = cuts->is_mirrored ? cuts->count - segment : segment + 1;
    u64 earlier = cuts->marks.address ? offset_written(cuts, segment + cuts->is_mirrored) : 0;
    u64 later = cuts->marks.address ? offset_written(cuts, segment + !cuts->is_mirrored) : 0;

    bool starts_badly = position == 1 && earlier != 0;
    bool ends_badly =
        later < earlier || later > job->count || (position == cuts->count && later != job->count);
    if (starts_badly || ends_badly) {
        if (simt_lower((u64 *)simt_global(cuts->bad_offset), starts_badly ? 0 : position) == NO_BAD_OFFSET)
            ((struct findings *)simt_global(cuts->findings))->has_bad_offset = true;
    } else if (earlier == later) {
        fill_empty(job, segment);
    }
}

/* The mask of a thread's segments that need a closer look, for offsets of type T. Tiny segments leave time
 * for only a few instructions each. */
#define DEFINE_SIFT(T)                                                                                  \
    INLINE u32 sift_##T(const struct cuts *cuts, u64 first, T most)                                     \
    {                                                                                                   \
        u64 step = (u64)cuts->marks.layout.stride, at = cuts->marks.address + first * step;             \
        u64 earlier = at + (cuts->is_mirrored ? step : 0), later = at + (cuts->is_mirrored ? 0 : step); \
        u32 suspects = 0;                                                                               \
        UNROLL                                                                                          \
        for (u32 i = 0; i < THREAD_SEGMENTS; i++) {                                                     \
            T a = *(const T *)simt_global(earlier + i * THREADS * step);                                \
            T b = *(const T *)simt_global(later + i * THREADS * step);                                  \
            suspects |= (u32)((a >= b) | (b > most)) << i;                                              \
        }                                                                                               \
        return suspects;                                                                                \
    }
DEFINE_SIFT(u32)
DEFINE_SIFT(u64)

INLINE void check_segments(const struct line_job *job, u64 block_first)
{
    const struct cuts *cuts = &job->cuts;
    u64 first = block_first + simt_thread(), most_narrow = cuts->has_signed_offsets ? ~0U >> 1 : ~0U;
    u32 suspects = (1U << THREAD_SEGMENTS) - 1;
    if (cuts->marks.address && block_first > 0 && block_first + BLOCK_SEGMENTS < cuts->limit)
        suspects = cuts->has_wide_offsets ? sift_u64(cuts, first, job->count)
                                          : sift_u32(cuts, first, (u32)LEAST(job->count, most_narrow));
    for (; suspects; suspects &= suspects - 1) {
        u64 segment = first + simt_lowest_bit(suspects) * THREADS;
        if (segment < cuts->limit)
            check_segment(job, segment);
    }
}

/* The first blocks find tiles, and the others check segments. */
INLINE void run_offsets(const struct line_job *job, u8 *unused)
{
    (void)unused;
    u32 finders = job->cuts.directory ? job->chain.tiles / THREADS + 1 : 0;
    u32 tile = simt_block() * THREADS + simt_thread();
    if (simt_block() < finders) {
        if (tile <= job->chain.tiles)
            find_tile(job, tile);
        return;
    }
    for (u64 first = job->cuts.first + (u64)(simt_block() - finders) * BLOCK_SEGMENTS;
         first < job->cuts.limit; first += (u64)(simt_block_count() - finders) * BLOCK_SEGMENTS)
        check_segments(job, first);
}

SIMT_KERNEL(offsets, run_offsets, struct line_job, u8, THREADS, BLOCK_SEGMENTS, 0)
