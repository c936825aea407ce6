/* Ordered look-back: how a tile learns the fold of all tiles before it, in the same pass that scans them.
 *
 * It reads their states as far back as the nearest prefix, and then folds forwards from there. Whichever
 * prefix it meets, the result is the left-to-right fold of the totals, so timing cannot change a bit of it.
 * Tile 0 must publish a prefix, and no total. */
#ifndef SCAND_KERNELS_LOOKBACK_H
#define SCAND_KERNELS_LOOKBACK_H

#include "chain.h"
#include "warp.h"

enum {
    /* Windows of a warp's width read at once, so that one trip to the L2 cache usually reaches a prefix. */
    LOOKBACK_WINDOWS = 2,
    /* States held. A tile this far from any prefix waits for one. */
    LOOKBACK_REACH = sizeof(part_t) <= 8 ? 256 : 128,
};

/* In shared memory. */
struct lookback {
    part_t held[LOOKBACK_REACH]; /* nearest first */
};

/* Reads the state `distance` + 1 tiles before this one; beyond tile 0, that of tile 0 again. */
INLINE struct sighting tile_sight(const struct chain *chain, u32 tile, u32 distance)
{
    return state_sight(chain, distance < tile ? tile - 1 - distance : 0);
}

/* Holds the window of states that starts at `distance`, waiting until none is silent on the way to its
 * nearest prefix. Returns that prefix's lane, or WARP_SIZE if it has none. */
INLINE u32 hold_window(struct lookback *lookback, const struct chain *chain, u32 tile, u32 distance,
                       struct sighting seen)
{
    for (;; seen = tile_sight(chain, tile, distance + lane_index())) {
        u32 prefixes = simt_ballot(ALL_LANES, seen.state == STATE_PREFIX);
        u32 silent = simt_ballot(ALL_LANES, seen.state == STATE_SILENT);
        u32 on_the_way = (prefixes - 1) & ~prefixes;
        if (!(silent & on_the_way)) {
            lookback->held[distance + lane_index()] = seen.value;
            return prefixes ? simt_lowest_bit(prefixes) : (u32)WARP_SIZE;
        }
    }
}

/* Holds every state up to the nearest prefix, and returns how far that is. With none in reach it starts over,
 * since the next one may appear anywhere. */
INLINE u32 hold_states(struct lookback *lookback, const struct chain *chain, u32 tile)
{
    for (u32 distance = 0;; distance %= LOOKBACK_REACH) {
        struct sighting seen[LOOKBACK_WINDOWS];
        UNROLL
        for (u32 i = 0; i < LOOKBACK_WINDOWS; i++)
            seen[i] = tile_sight(chain, tile, distance + i * WARP_SIZE + lane_index());
        UNROLL
        for (u32 i = 0; i < LOOKBACK_WINDOWS; i++, distance += WARP_SIZE) {
            u32 lane = hold_window(lookback, chain, tile, distance, seen[i]);
            if (lane < WARP_SIZE)
                return distance + lane;
        }
    }
}

/* The fold of all tiles before this one, which is not tile 0. One whole warp must call it. */
INLINE part_t look_back(struct lookback *lookback, const struct chain *chain, u32 tile)
{
    u32 distance = hold_states(lookback, chain, tile);
    simt_sync_warp(ALL_LANES);
    part_t prefix = lookback->held[distance];
    UNROLL_BY(8)
    for (; distance > 0; distance--)
        prefix = part_combine(prefix, lookback->held[distance - 1]);
    return prefix;
}

#endif
