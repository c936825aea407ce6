/* How the tiles of a launch are handed out, and what they tell each other.
 *
 * Tiles are numbered by ticket, so every earlier one is running or done, and a wait for it ends. A tile
 * publishes its own total as soon as it can, and later its prefix: the fold up to and including it. */
#ifndef SCAND_KERNELS_TILE_STATES_H
#define SCAND_KERNELS_TILE_STATES_H

#include "part.h"

/* With fewer blocks than tiles, each takes tickets until it gets one past the last tile. */
INLINE bool blocks_repeat(const struct tile_states *states)
{
    return states->blocks < states->tiles;
}

/* One thread of a block calls it. */
INLINE u32 take_ticket(const struct tile_states *states)
{
    if (states->tiles == 1)
        return 0;
    u32 tickets = states->tiles + (blocks_repeat(states) ? states->blocks : 0);
    return simt_take_ticket((u32 *)simt_global(states->ticket), tickets - 1);
}

enum state { STATE_SILENT, STATE_TOTAL, STATE_PREFIX };

/* Every word of a state travels with the flag, in a cell of its own. A reader who sees the same flag on all
 * of them has a whole value, however wide, and no fence is needed. */
enum { STATE_CELLS = (sizeof(part_t) + 7) / 8 };

INLINE u64 flag_of(const struct tile_states *states, enum state state)
{
    return states->epoch << 2 | (u64)state;
}

INLINE simt_cell *cells_of(const struct tile_states *states, u32 slot)
{
    return (simt_cell *)simt_global(states->cells) + slot * STATE_CELLS;
}

/* A lone tile has nobody to tell, and so needs no cells of its own. */
INLINE void state_publish(const struct tile_states *states, u32 slot, enum state state, part_t value)
{
    if (states->tiles == 1)
        return;
    u64 words[STATE_CELLS] = {0};
    memcpy(words, &value, sizeof value);
    UNROLL
    for (u32 i = 0; i < STATE_CELLS; i++) {
        simt_cell cell = {flag_of(states, state), words[i]};
        simt_cell_store(cells_of(states, slot) + i, cell);
    }
}

struct snapshot {
    enum state state;
    part_t value;
};

INLINE struct snapshot state_load(const struct tile_states *states, u32 slot)
{
    u64 words[STATE_CELLS];
    bool all_total = true, all_prefix = true;
    UNROLL
    for (u32 i = 0; i < STATE_CELLS; i++) {
        simt_cell cell = simt_cell_load(cells_of(states, slot) + i);
        all_total &= cell.flag == flag_of(states, STATE_TOTAL);
        all_prefix &= cell.flag == flag_of(states, STATE_PREFIX);
        words[i] = cell.word;
    }
    struct snapshot seen;
    seen.state = all_prefix ? STATE_PREFIX : all_total ? STATE_TOTAL : STATE_SILENT;
    memcpy(&seen.value, words, sizeof seen.value);
    return seen;
}

/* Waits until a slot's last cell is this launch's. To poll all of an exact sum's would crowd the L2 cache. */
INLINE void state_watch(const struct tile_states *states, u32 slot)
{
    while (simt_cell_load(cells_of(states, slot) + STATE_CELLS - 1).flag >> 2 != states->epoch)
        continue;
}

/* For a slot that is published only once. */
INLINE part_t state_await(const struct tile_states *states, u32 slot)
{
    if (IS_EXACT)
        state_watch(states, slot);
    struct snapshot seen;
    do
        seen = state_load(states, slot);
    while (seen.state == STATE_SILENT);
    return seen.value;
}

#endif
