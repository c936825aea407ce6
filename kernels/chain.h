/* How the tiles of a launch are handed out, and what they tell each other.
 *
 * Tiles are numbered by ticket, so every earlier one is running or done, and a wait for it ends. A tile
 * publishes its own total as soon as it can, and later its prefix: the fold up to and including it. */
#ifndef SCAND_KERNELS_CHAIN_H
#define SCAND_KERNELS_CHAIN_H

#include "part.h"

/* With fewer blocks than tiles, each takes tickets until it gets one past the last tile. */
INLINE bool blocks_repeat(const struct chain *chain)
{
    return chain->blocks < chain->tiles;
}

/* One thread of a block calls it. */
INLINE u32 take_ticket(const struct chain *chain)
{
    u32 tickets = chain->tiles + (blocks_repeat(chain) ? chain->blocks : 0);
    return simt_take_ticket((u32 *)simt_global(chain->ticket), tickets - 1);
}

enum state { STATE_SILENT, STATE_TOTAL, STATE_PREFIX };

/* Every word of a state travels with the flag, in a cell of its own. A reader who sees the same flag on all
 * of them has a whole value, however wide, and no fence is needed. */
enum { STATE_CELLS = (sizeof(part_t) + 7) / 8 };

INLINE u64 flag_of(const struct chain *chain, enum state state)
{
    return chain->epoch << 2 | (u64)state;
}

INLINE simt_cell *cells_of(const struct chain *chain, u32 slot)
{
    return (simt_cell *)simt_global(chain->cells) + slot * STATE_CELLS;
}

INLINE void state_publish(const struct chain *chain, u32 slot, enum state state, part_t value)
{
    u64 words[STATE_CELLS] = {0};
    memcpy(words, &value, sizeof value);
    UNROLL
    for (u32 i = 0; i < STATE_CELLS; i++) {
        simt_cell cell = {flag_of(chain, state), words[i]};
        simt_cell_store(cells_of(chain, slot) + i, cell);
    }
}

struct sighting {
    enum state state;
    part_t value;
};

INLINE struct sighting state_sight(const struct chain *chain, u32 slot)
{
    u64 words[STATE_CELLS];
    bool all_total = true, all_prefix = true;
    UNROLL
    for (u32 i = 0; i < STATE_CELLS; i++) {
        simt_cell cell = simt_cell_load(cells_of(chain, slot) + i);
        all_total &= cell.flag == flag_of(chain, STATE_TOTAL);
        all_prefix &= cell.flag == flag_of(chain, STATE_PREFIX);
        words[i] = cell.word;
    }
    struct sighting seen;
    seen.state = all_prefix ? STATE_PREFIX : all_total ? STATE_TOTAL : STATE_SILENT;
    memcpy(&seen.value, words, sizeof seen.value);
    return seen;
}

/* For a slot that is published only once. */
INLINE part_t state_await(const struct chain *chain, u32 slot)
{
    struct sighting seen;
    do
        seen = state_sight(chain, slot);
    while (seen.state == STATE_SILENT);
    return seen.value;
}

#endif
