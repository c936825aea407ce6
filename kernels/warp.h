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

enum shuffle { FROM_LANE, FROM_BELOW };

/* Replaces a value of a constant size with another lane's. */
INLINE void warp_shuffle(enum shuffle how, void *value, u32 size, u32 lane_or_distance, u32 width)
{
    u32 words[(sizeof(part_t) + 3) / 4] = {0};
    memcpy(words, value, size);
    UNROLL
    for (u32 i = 0; i * 4 < size; i++)
        words[i] = how == FROM_LANE ? simt_shuffle(first_lanes(width), words[i], lane_or_distance)
                                    : simt_shuffle_up(first_lanes(width), words[i], lane_or_distance);
    memcpy(value, words, size);
}

/* The value of the lane `distance` below this one; a lane with none keeps its own. */
INLINE part_t warp_shift(part_t value, u32 distance, u32 width)
{
    warp_shuffle(FROM_BELOW, &value, sizeof value, distance, width);
    return value;
}

/* The value of that lane, for the whole warp. */
INLINE part_t warp_share(part_t value, u32 lane)
{
    warp_shuffle(FROM_LANE, &value, sizeof value, lane, WARP_SIZE);
    return value;
}

#if IS_NESTED
/* Gives lane i the fold of lanes 0 to i, from left to right: see prefix.h. Each lane adds up its own. */
INLINE part_t warp_scan(part_t value, u32 width)
{
    u32 terms = first_lanes(lane_index() + 1);
#if IS_CUT
    u32 heads = simt_ballot(first_lanes(width), value.has_head) & terms;
    value.has_head = heads != 0;
    terms &= ALL_LANES << simt_highest_bit(heads | 1);
#endif
#if BY_MARKS
    UNROLL
    for (u32 distance = 1; distance < WARP_SIZE; distance *= 2) {
        u32 earlier = simt_shuffle_up(first_lanes(width), value.ends, distance);
        value.ends += lane_index() >= distance ? earlier : 0;
    }
#endif
    acc_t sum = neutral();
    UNROLL_BY(8) /* unrolled further, it can make the assembler run out of predicates and give up */
    for (u32 lane = 0; lane < width; lane++) {
        acc_t term = part_acc(value);
        warp_shuffle(FROM_LANE, &term, sizeof term, lane, width);
        if (terms >> lane & 1)
            sum = combine(sum, term);
    }
    part_acc(value) = sum;
    return value;
}
#else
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

#endif
