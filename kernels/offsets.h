/* Reading and checking a job's offsets. The client can rewrite them at any moment, so no value is trusted to
 * be in order or in range. The includer defines THREADS. */
#ifndef SCAND_KERNELS_OFFSETS_H
#define SCAND_KERNELS_OFFSETS_H

#include "fields.h"
#include "part.h"

enum { THREAD_SEGMENTS = 7, BLOCK_SEGMENTS = THREADS * THREAD_SEGMENTS };

/* Where a segment's two offsets lie, for a thread that takes every THREADS-th. A kernel that HAS_LINES has
 * only one line's, and counts them from wherever the segment's own line begins. */
struct offsets_walk {
    u64 address, base;
    u32 in_line;
};

INLINE i64 line_step(const struct line_job *job)
{
    return job->cuts.is_mirrored ? -(i64)job->line_length : (i64)job->line_length;
}

INLINE struct offsets_walk offsets_from(const struct line_job *job, u64 segment)
{
    const struct cuts *cuts = &job->cuts;
    struct offsets_walk walk = {cuts->marks.address, 0, 0};
    if (HAS_LINES) {
        u64 line = segment / (u32)cuts->per_line;
        segment = walk.in_line = (u32)(segment - line * cuts->per_line);
        walk.base = (cuts->is_mirrored ? job->count - job->line_length : 0) + line * (u64)line_step(job);
    }
    walk.address += segment * (u64)cuts->marks.layout.stride;
    return walk;
}

/* Unless there `is_next`, it goes no further than is safe to read. */
INLINE void offsets_go_on(const struct line_job *job, struct offsets_walk *walk, bool is_next)
{
    const struct cuts *cuts = &job->cuts;
    if (!HAS_LINES) {
        walk->address += is_next ? THREADS * (u64)cuts->marks.layout.stride : 0;
        return;
    }
    u32 per_line = (u32)cuts->per_line, lines = THREADS / per_line,
        further = walk->in_line + THREADS % per_line;
    walk->in_line = LEAST(further, further - per_line);
    walk->base += (lines + (further >= per_line)) * (u64)line_step(job);
    walk->address = cuts->marks.address + walk->in_line * (u64)cuts->marks.layout.stride;
}

/* As the client wrote it, or would have for all lines. */
INLINE u64 offset_written(const struct line_job *job, u64 number)
{
    struct offsets_walk walk = offsets_from(job, number);
    const void *offset = simt_global(walk.address);
    if (HAS_LINES || job->cuts.has_wide_offsets)
        return walk.base + *(const u64 *)offset;
    u32 bits = *(const u32 *)offset;
    return job->cuts.has_signed_offsets ? (u64)(i64)(i32)bits : bits;
}

/* The element at which that segment begins. */
INLINE u64 segment_begin(const struct line_job *job, u64 segment)
{
    u64 offset = offset_written(job, segment);
    return job->cuts.is_mirrored ? job->count - offset : offset;
}

/* The last of segments `low` to `high` that begins no later than that element; `low` if none does. */
INLINE u64 segment_holding(const struct line_job *job, u64 low, u64 high, u64 element)
{
    while (low < high) {
        u64 middle = high - (high - low) / 2;
        if (segment_begin(job, middle) <= element)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

INLINE out_t empty_total(const struct line_job *job, u64 segment)
{
    if (!job->init.is_given)
        take_identity(job);
    return part_store(start_from(&job->init, segment).value);
}

INLINE void write_total(const struct line_job *job, u64 segment, out_t total)
{
    total_store(OUTPUT_FIELDS(job), array_address(&job->totals, segment), segment, total);
}

INLINE void write_empty_total(const struct line_job *job, u64 segment)
{
    write_total(job, segment, empty_total(job, segment));
}

/* Reports a bad offset, or writes an empty segment's total. */
OUT_OF_LINE void check_segment(const struct line_job *job, u64 segment)
{
    /* These three are in the client's order. */
    const struct cuts *cuts = &job->cuts;
    u64 position = cuts->is_mirrored ? cuts->count - segment : segment + 1;
    u64 earlier = offset_written(job, segment + cuts->is_mirrored),
        later = offset_written(job, segment + !cuts->is_mirrored);

    bool starts_badly = position == 1 && earlier != 0;
    bool ends_badly =
        later < earlier || later > job->count || (position == cuts->count && later != job->count);
    if (starts_badly || ends_badly) {
        if (simt_lower((u64 *)simt_global(cuts->bad_offset), starts_badly ? 0 : position) == NO_BAD_OFFSET)
            ((struct device_status *)simt_global(cuts->device_status))->has_bad_offset = true;
    } else if (earlier == later && job->totals.address) {
        write_empty_total(job, segment);
    }
}

/* The greatest bits that a good offset of 32 can have. */
INLINE u32 most_narrow_offset(const struct line_job *job)
{
    return (u32)LEAST(job->count, (u64)(job->cuts.has_signed_offsets ? ~0U >> 1 : ~0U));
}

/* The mask of a thread's segments that need a closer look, for offsets of type T. Tiny segments leave time
 * for only a few instructions each. */
#define DEFINE_FAST_CHECK(T)                                                                                 \
    INLINE u32 fast_check_##T(const struct line_job *job, u64 first, u32 count, T most, bool seeks_empty)    \
    {                                                                                                        \
        struct offsets_walk walk = offsets_from(job, first + simt_thread());                                 \
        u64 step = (u64)job->cuts.marks.layout.stride, earlier = job->cuts.is_mirrored ? step : 0;           \
        u32 suspects = 0;                                                                                    \
        UNROLL                                                                                               \
        for (u32 i = 0; i < THREAD_SEGMENTS; i++) {                                                          \
            u64 at = walk.address;                                                                           \
            T a = *(const T *)simt_global(at + earlier), b = *(const T *)simt_global(at + (step - earlier)); \
            suspects |= (u32)((a > b) | (seeks_empty & (a == b)) | (b > most)) << i;                         \
            offsets_go_on(job, &walk, simt_thread() + (i + 1) * THREADS < count);                            \
        }                                                                                                    \
        return suspects;                                                                                     \
    }
DEFINE_FAST_CHECK(u32)
DEFINE_FAST_CHECK(u64)

/* A block's threads share 1 to BLOCK_SEGMENTS segments. If it `seeks_empty` ones, they get their totals. */
INLINE void check_segments(const struct line_job *job, u64 first, u32 count, bool seeks_empty)
{
    const struct cuts *cuts = &job->cuts;
    if (simt_thread() >= count)
        return;
    u32 suspects = HAS_LINES || cuts->has_wide_offsets
                       ? fast_check_u64(job, first, count, job->count, seeks_empty)
                       : fast_check_u32(job, first, count, most_narrow_offset(job), seeks_empty);
    for (; suspects; suspects &= suspects - 1) {
        u32 number = simt_thread() + simt_lowest_bit(suspects) * THREADS;
        if (number >= count)
            break;
        check_segment(job, first + number);
    }
    if (simt_thread() == 0 && first == 0)
        check_segment(job, 0);
    if (simt_thread() == 0 && first + count == cuts->count)
        check_segment(job, cuts->count - 1);
}

#endif
