/* Ordered look-back: how a tile learns the fold of all tiles before it, in the same pass that scans them.
 *
 * A tile publishes its own total at once, and later its prefix: the fold up to and including it. A tile that
 * looks back reads states as far as the nearest prefix, and then folds forwards from there. Whichever prefix
 * it meets, the result is the left-to-right fold of the totals, so timing cannot change a bit of it.
 *
 * Tiles are numbered by ticket, so every earlier one is running or done, and the wait ends. */
#ifndef SCAND_KERNELS_LOOKBACK_H
#define SCAND_KERNELS_LOOKBACK_H

#include "launch.h"
#include "warp.h"

enum {
    ACC_WORDS = (sizeof(acc_t) + 7) / 8,
    /* Windows of a warp's width read at once, so that one trip to the L2 cache usually reaches a prefix. */
    LOOKBACK_WINDOWS = 2,
    LOOKBACK_REACH = 256, /* states held; a tile this far from any prefix waits for one */
};

enum tile_state { TILE_SILENT, TILE_HAS_TOTAL, TILE_HAS_PREFIX };

/* In shared memory. */
struct lookback {
    acc_t held[LOOKBACK_REACH]; /* nearest first */
};

/* Every word of a state travels with the flag, in a cell of its own. A reader who sees the same flag on all
 * of them has a whole value, however wide, and no fence is needed. */
INLINE u64 flag_of(const struct chain *chain, enum tile_state state)
{
    return chain->epoch << 2 | (u64)state;
}

INLINE simt_cell *cells_of(const struct chain *chain, u32 tile)
{
    return (simt_cell *)simt_global(chain->cells) + (u64)tile * ACC_WORDS;
}

/* One thread calls it. Tile 0 must publish a prefix, and no total. */
INLINE void tile_publish(const struct chain *chain, u32 tile, enum tile_state state, acc_t value)
{
    u64 words[ACC_WORDS] = {0};
    memcpy(words, &value, sizeof value);
    UNROLL
    for (u32 i = 0; i < ACC_WORDS; i++) {
        simt_cell cell = {flag_of(chain, state), words[i]};
        simt_cell_store(cells_of(chain, tile) + i, cell);
    }
}

struct sighting {
    enum tile_state state;
    acc_t value;
};

/* Reads the state `distance` + 1 tiles before this one; beyond tile 0, that of tile 0 again. */
INLINE struct sighting tile_sight(const struct chain *chain, u32 tile, u32 distance)
{
    const simt_cell *cells = cells_of(chain, distance < tile ? tile - 1 - distance : 0);
    u64 words[ACC_WORDS];
    bool all_total = true, all_prefix = true;
    UNROLL
    for (u32 i = 0; i < ACC_WORDS; i++) {
        simt_cell cell = simt_cell_load(cells + i);
        all_total &= cell.flag == flag_of(chain, TILE_HAS_TOTAL);
        all_prefix &= cell.flag == flag_of(chain, TILE_HAS_PREFIX);
        words[i] = cell.word;
    }
    struct sighting seen;
    seen.state = all_prefix ? TILE_HAS_PREFIX : all_total ? TILE_HAS_TOTAL : TILE_SILENT;
    memcpy(&seen.value, words, sizeof seen.value);
    return seen;
}

/* Holds the window of states that starts at `distance`, waiting until none is silent on the way to its
 * nearest prefix. Returns that prefix's lane, or WARP_SIZE if it has none. */
INLINE u32 hold_window(struct lookback *lookback, const struct chain *chain, u32 tile, u32 distance,
                       struct sighting seen)
{
    bool is_last_window = distance + WARP_SIZE == LOOKBACK_REACH;
    for (;; seen = tile_sight(chain, tile, distance + lane_index())) {
        u32 prefixes = simt_ballot(ALL_LANES, seen.state == TILE_HAS_PREFIX);
        u32 silent = simt_ballot(ALL_LANES, seen.state == TILE_SILENT);
        u32 on_the_way = (prefixes - 1) & ~prefixes;
        if (!(silent & on_the_way) && (prefixes || !is_last_window)) {
            lookback->held[distance + lane_index()] = seen.value;
            return prefixes ? simt_lowest_bit(prefixes) : (u32)WARP_SIZE;
        }
    }
}

/* Holds every state up to the nearest prefix, and returns how far that is. */
INLINE u32 hold_states(struct lookback *lookback, const struct chain *chain, u32 tile)
{
    for (u32 distance = 0;;) {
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
INLINE acc_t look_back(struct lookback *lookback, const struct chain *chain, u32 tile)
{
    u32 distance = hold_states(lookback, chain, tile);
    simt_sync_warp(ALL_LANES);
    acc_t prefix = lookback->held[distance];
    UNROLL_BY(8)
    for (; distance > 0; distance--)
        prefix = combine(prefix, lookback->held[distance - 1]);
    return prefix;
}

#endif
