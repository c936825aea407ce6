/* Dividing many small numbers by one, at a multiplication each. */
#ifndef SCAND_KERNELS_WHEEL_H
#define SCAND_KERNELS_WHEEL_H

#include "array.h"

/* Counts in turns of `length`, from `phase` on. The count times the length stays under 2^32. */
struct wheel {
    u32 length, phase, reciprocal;
};

/* For counts below `limit`, a turn that is longer might as well be that long. */
INLINE struct wheel wheel_of(u64 length, u64 phase, u32 limit)
{
    u32 turn = (u32)LEAST(length, (u64)limit);
    struct wheel wheel = {turn, phase ? turn - (u32)LEAST(length - phase, (u64)limit) : 0, ~0U / turn};
    return wheel;
}

INLINE u32 wheel_turns(struct wheel wheel, u32 count)
{
    return simt_high_product(count + wheel.phase + 1, wheel.reciprocal);
}

#endif
