/* Reading a job's offsets. The client can rewrite them at any moment, so no value is trusted to be in order
 * or in range. */
#ifndef SCAND_KERNELS_OFFSETS_H
#define SCAND_KERNELS_OFFSETS_H

#include "launch.h"

/* As the client wrote it. */
INLINE u64 offset_written(const struct cuts *cuts, u64 number)
{
    const void *offset = simt_global(cuts->marks.address + number * (u64)cuts->marks.layout.stride);
    if (cuts->has_wide_offsets)
        return *(const u64 *)offset;
    u32 bits = *(const u32 *)offset;
    return cuts->has_signed_offsets ? (u64)(i64)(i32)bits : bits;
}

/* The element at which that segment begins. */
INLINE u64 segment_begin(const struct line_job *job, u64 segment)
{
    u64 offset = offset_written(&job->cuts, segment);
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

#endif
