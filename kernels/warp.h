/* Collectives of a warp. Lanes 0 to width - 1 must all make the call, and no others. */
#ifndef SCAND_KERNELS_WARP_H
#define SCAND_KERNELS_WARP_H

#include "part.h"

enum { WARP_SIZE = 32 };
#define ALL_LANES 0xffffffffU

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

/* The value of the lane `distance` below this one; a lane with none keeps its own. */
INLINE part_t warp_shift(part_t value, u32 distance, u32 width)
{
    u32 words[(sizeof value + 3) / 4] = {0};
    memcpy(words, &value, sizeof value);
    UNROLL
    for (u32 i = 0; i < sizeof words / sizeof *words; i++)
        words[i] = simt_shuffle_up(first_lanes(width), words[i], distance);
    memcpy(&value, words, sizeof value);
    return value;
}

/* The value of that lane, for the whole warp. */
INLINE part_t warp_share(part_t value, u32 lane)
{
    u32 words[(sizeof value + 3) / 4] = {0};
    memcpy(words, &value, sizeof value);
    UNROLL
    for (u32 i = 0; i < sizeof words / sizeof *words; i++)
        words[i] = simt_shuffle(ALL_LANES, words[i], lane);
    memcpy(&value, words, sizeof value);
    return value;
}

/* Gives lane i the fold of lanes 0 to i. */
INLINE part_t warp_scan(part_t value, u32 width)
{
    UNROLL
    for (u32 distance = 1; distance < WARP_SIZE; distance *= 2) {
        part_t earlier = warp_shift(value, distance, width);
        if (lane_index() >= distance)
            value = part_combine(earlier, value);
    }
    return value;
}

#endif
