/* Collectives of a warp. Lanes 0 to width - 1 must all make the call, and no others. */
#ifndef SCAND_KERNELS_WARP_H
#define SCAND_KERNELS_WARP_H

#include "part.h"

enum { WARP_SIZE = 32 };
#define ALL_LANES 0xffffffffU

/* An exact sum's combines are long. Those of a user's many fields would take the compiler up to a minute. */
#if IS_EXACT || defined HAS_MANY_FIELDS
#define UNROLL_COMBINES UNROLL_BY(1)
#else
#define UNROLL_COMBINES UNROLL
#endif

INLINE u32 lane_index(void)
{
    return simt_thread() % WARP_SIZE;
}

INLINE u32 warp_index(void)
{
    return simt_thread() / WARP_SIZE;
}

/* The mask of lanes 0 to width - 1, for a width of 1 to 32. */
INLINE u32 first_lanes(u32 width)
{
    return ALL_LANES >> (WARP_SIZE - width);
}

/* Replaces a value, no larger than a part, with that lane's. */
INLINE void warp_take_bytes(void *value, u32 size, u32 lane, u32 width)
{
    u32 words[(sizeof(part_t) + 3) / 4] = {0};
    memcpy(words, value, size);
    UNROLL
    for (u32 i = 0; i < (size + 3) / 4; i++)
        words[i] = simt_shuffle(first_lanes(width), words[i], lane);
    memcpy(value, words, size);
}

/* The value of that lane. */
INLINE part_t warp_take(part_t value, u32 lane, u32 width)
{
    warp_take_bytes(&value, sizeof value, lane, width);
    return value;
}

INLINE part_t warp_share(part_t value, u32 lane)
{
    return warp_take(value, lane, WARP_SIZE);
}

/* Gives lane i the fold of lanes 0 to i, by Sklansky's network: the upper half of each block of lanes goes on
 * from the total of the lower. */
INLINE part_t warp_scan(part_t value, u32 width)
{
    UNROLL_COMBINES
    for (u32 half = 1; half < WARP_SIZE; half *= 2) {
        bool is_upper = lane_index() & half;
        part_t earlier = warp_take(value, is_upper ? (lane_index() & ~(half - 1)) - 1 : 0, width);
        if (is_upper)
            value = part_combine(earlier, value);
    }
    return value;
}

#endif
