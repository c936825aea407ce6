/* Loops over marks and offsets, which find where segments end. Where segments are short these are half the
 * work, so they too are chosen by instruction set. Any thread. */
#ifndef SCAND_CPU_ENDS_H
#define SCAND_CPU_ENDS_H

#include "daemon/engine/engine.h"

struct end_loops {
    /* Compares count + 1 marks of `size` bytes, and returns how many ends lie between them. The period puts
     * its first at `periodic`. It may write 8 ends more. */
    size_t (*list_marks)(const struct segments *segments, const void *marks, size_t size, size_t count,
                         uint64_t periodic, u32 *ends);

    /* Makes each end (offset ^ flip) + bias. Returns false unless they are all below 2^31 and never fall. */
    bool (*list_offsets)(const u64 *offsets, u64 flip, u64 bias, u32 *ends, size_t count);

    /* Whether any of `upper` is negative, or less than its `lower`, which is not negative. */
    bool (*any_falls)(const u64 *lower, const u64 *upper, size_t count);
};

extern const struct end_loops portable_end_loops, avx2_end_loops; /* the second is x86-64 only */

#endif
