/* The line kernel's source: how a tile's elements get into its slots. Nothing else reads the input. */
#ifndef SCAND_KERNELS_SOURCE_H
#define SCAND_KERNELS_SOURCE_H

#include "tile.h"

#define HAS_PLAIN_INPUT (HAS_INPUT && IN_FIELDS == 0)

/* How many fields may come in bulk, and how many are prefetched. A reduce's tiles wait for no other. */
#if HAS_PLANES && !REPEATS
#define FETCHED_PLANES IN_FIELDS
#else
#define FETCHED_PLANES 0
#endif
#define PREFETCHED_FIELDS ((WRITES_SCAN | SELECTS) * IN_FIELDS)

INLINE struct fields_form input_form(enum way way)
{
    struct fields_form form = INPUT_FORM(way);
    return form;
}

/* One thread calls it, once for a block. */
INLINE void source_open(struct tile_memory *memory)
{
    UNROLL
    for (u32 i = 0; i < HAS_PLAIN_INPUT + FETCHED_PLANES; i++)
        fetch_open(&memory->fetches[i]);
}

/* One thread calls it for a tile that some block will soon want. */
INLINE void source_prefetch(const struct line_job *job, u32 number)
{
    struct span tile = tile_span(job, number);
    if (HAS_PLAIN_INPUT)
        prefetch(&job->in, tile, IN_SIZE);
    UNROLL_BY(1)
    for (const struct field_array *field = INPUT_FIELDS(job); field < INPUT_FIELDS(job) + PREFETCHED_FIELDS;
         field++) {
        if (field->index.lines.address)
            prefetch(&field->index.lines, tile, field->has_wide_index ? sizeof(u64) : sizeof(u32));
        else
            prefetch(&field->array.lines, tile, field->size);
    }
}

/* One thread calls it, as early as it can. A block barrier and the next three must follow. */
INLINE void source_start(const struct line_job *job, struct tile_memory *memory, struct span tile)
{
    if (HAS_PLAIN_INPUT)
        fetch_start(memory->fetches, memory->bytes, &job->in, tile, IN_SIZE, true);
    UNROLL_BY(1)
    for (u32 i = 0; i < FETCHED_PLANES; i++) {
        const struct field_array *field = &INPUT_FIELDS(job)[i];
        memory->fetches[i].is_in_bulk = false;
        if (!field->index.lines.address)
            fetch_start(&memory->fetches[i], memory->bytes + field->at * TILE_ITEMS, &field->array.lines,
                        tile, field->size, false);
    }
}

/* Every thread calls it, for a plain input. */
INLINE void source_fetch(const struct line_job *job, struct tile_memory *memory, struct span tile)
{
    if (HAS_PLAIN_INPUT)
        fetch_gather(memory->fetches, memory->bytes, &job->in, tile, IN_SIZE, __alignof__(in_t));
}

/* The same for fields. */
INLINE void source_gather(const struct line_job *job, struct tile_memory *memory, struct span tile)
{
    UNROLL_BY(1)
    for (u32 i = 0; i < IN_FIELDS; i++)
        if (!FETCHED_PLANES || !memory->fetches[i].is_in_bulk)
            field_move_span(input_form(GATHER), &INPUT_FIELDS(job)[i], memory, warp_span(tile));
}

/* Every thread calls it, and may then read its input. */
INLINE void source_finish(struct tile_memory *memory)
{
    UNROLL
    for (u32 i = 0; i < FETCHED_PLANES; i++)
        fetch_await_bulk(&memory->fetches[i]);
    if (!HAS_PLAIN_INPUT) {
        simt_sync_warp(ALL_LANES);
        return;
    }
    fetch_finish(memory->fetches);
    if (sizeof(in_pack) == SLOT_BYTES)
        return;

    /* A narrow input arrives packed, and is spread over the slots. */
    in_pack packs[PACKS];
    UNROLL
    for (u32 pack = 0; pack < PACKS; pack++) {
        packs[pack] = ((const in_pack *)memory->bytes)[simt_thread() * PACKS + pack];
        hold_in_registers(&packs[pack], sizeof(in_pack));
    }
    simt_sync_block();
    UNROLL
    for (u32 pack = 0; pack < PACKS; pack++)
        *(in_pack *)thread_slot(memory, pack) = packs[pack];
}

#endif
