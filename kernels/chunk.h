/* What the kernels of a counting sort share: keys, of the type MARK, in chunks that have a block each. */
#ifndef SCAND_KERNELS_CHUNK_H
#define SCAND_KERNELS_CHUNK_H

#include "marks.h"
#include "warp.h"

enum { THREADS = 256, WARPS = THREADS / WARP_SIZE };

struct chunk {
    u64 number, first;
    u32 count;
};

/* The slice's of that number. */
INLINE struct chunk chunk_of(const struct groups_job *job, u32 number)
{
    u64 first = (job->first + number) * job->chunk_length;
    struct chunk chunk = {job->first + number, first, (u32)LEAST(job->count - first, job->chunk_length)};
    return chunk;
}

INLINE u32 digit_of(const struct groups_job *job, u32 key)
{
    return key >> job->digit_shift & job->digit_mask;
}

INLINE void *table_entry(const struct groups_job *job, struct chunk chunk, u32 digit)
{
    return vector_element(job->table, digit * job->chunk_count + chunk.number);
}

/* Whether the elements have no gaps, and the first is aligned to so many bytes. */
INLINE bool is_packed(struct vector vector, u32 size, u32 alignment)
{
    return vector.stride == size && vector.address % alignment == 0;
}

#endif
