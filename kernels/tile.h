/* A tile: the elements that one block works on, and how they move between global and shared memory.
 *
 * Tiles wait in shared memory, not in registers, so that a multiprocessor has about 200 KiB in flight. A
 * group is 16 bytes of the wider of input and output, and each thread owns an odd number of adjacent groups:
 * its elements are in order, and no two threads meet in a bank. The geometry follows from the types alone; an
 * address decides only how the tile is moved, so alignment cannot change a result's bits. */
#ifndef SCAND_KERNELS_TILE_H
#define SCAND_KERNELS_TILE_H

#include "launch.h"
#include "warp.h"

enum {
    THREADS = 256,
    TILE_BUDGET = 52 * 1024, /* four blocks to a multiprocessor of sm_90; one fits sm_75 */

    IN_SIZE = sizeof(in_t),
    OUT_SIZE = WRITES_SCAN ? sizeof(out_t) : sizeof(in_t),
    IS_IN_PLACE = IN_SIZE == OUT_SIZE,
    GROUP_ITEMS = 16 / (IN_SIZE > OUT_SIZE ? IN_SIZE : OUT_SIZE),
    GROUP_BYTES = GROUP_ITEMS * (IS_IN_PLACE ? IN_SIZE : IN_SIZE + OUT_SIZE),
    GROUPS = (TILE_BUDGET / THREADS / GROUP_BYTES - 1) | 1,

    THREAD_ITEMS = GROUPS * GROUP_ITEMS,
    WARP_ITEMS = WARP_SIZE * THREAD_ITEMS,
    TILE_ITEMS = THREADS * THREAD_ITEMS,
};

/* Aligned, so that each moves in one instruction. */
typedef struct SIMT_ALIGNED(GROUP_ITEMS *IN_SIZE) {
    in_t elements[GROUP_ITEMS];
} in_group;

typedef struct SIMT_ALIGNED(GROUP_ITEMS *OUT_SIZE) {
    out_t elements[GROUP_ITEMS];
} out_group;

/* In shared memory. Past a short tile's end lies garbage, which is scanned like the rest and never stored. */
struct SIMT_ALIGNED(128) tile_memory {
    u8 bytes[THREADS * GROUPS * GROUP_BYTES];
    simt_arrival arrival;
};

INLINE in_t *tile_input(struct tile_memory *memory)
{
    return (in_t *)memory->bytes;
}

INLINE out_t *tile_output(struct tile_memory *memory)
{
    return (out_t *)(memory->bytes + (IS_IN_PLACE ? 0 : TILE_ITEMS * IN_SIZE));
}

/* ---- A thread's items, for block.h ---- */

typedef struct {
    const in_group *in;
    out_group *out;
    u64 first_index;
    i64 index_step;
} items_t;

/* `first_index` is that of the tile's first element. */
INLINE items_t tile_items(struct tile_memory *memory, u64 first_index, i64 index_step)
{
    u32 first = simt_thread() * THREAD_ITEMS;
    items_t items = {(const in_group *)(tile_input(memory) + first),
                     (out_group *)(tile_output(memory) + first), first_index + (u64)(first * index_step),
                     index_step};
    return items;
}

INLINE void items_read(items_t items, u32 group, acc_t *values)
{
    in_group in = items.in[group];
    UNROLL
    for (u32 i = 0; i < GROUP_ITEMS; i++)
        values[i] =
            load(in.elements[i], items.first_index + (u64)((group * GROUP_ITEMS + i) * items.index_step));
}

INLINE void items_write(items_t items, u32 group, const acc_t *values)
{
    out_group out;
    UNROLL
    for (u32 i = 0; i < GROUP_ITEMS; i++)
        out.elements[i] = store(values[i]);
    simt_keep_order(); /* this may overwrite input of another type, which compilers assume cannot happen */
    items.out[group] = out;
}

/* ---- Moving ---- */

/* `count` elements in global memory. */
struct span {
    struct strided array;
    u32 count;
};

/* Up to `limit` of an array's `count` elements, from `first` on. */
INLINE struct span span_of(struct strided array, u64 count, u64 first, u32 limit)
{
    u64 left = first < count ? count - first : 0;
    struct span span = {{array.address + first * (u64)array.stride, array.stride},
                        left < limit ? (u32)left : limit};
    return span;
}

INLINE void *span_element(struct span span, u32 i)
{
    return simt_global(span.array.address + i * (u64)span.array.stride);
}

INLINE bool moves_in_bulk(struct span span, u32 element_size)
{
    return SIMT_HAS_BULK_COPY && span.array.stride == element_size && span.count > 0 &&
           span.array.address % 16 == 0 && span.count * element_size % 16 == 0;
}

/* One thread calls it, as early as it can. A block barrier and tile_load_finish must follow. */
INLINE void tile_load_start(struct tile_memory *memory, struct span in)
{
    if (moves_in_bulk(in, IN_SIZE))
        simt_bulk_load(&memory->arrival, memory->bytes, span_element(in, 0), in.count * IN_SIZE);
}

/* Every thread calls it, with its count of the block's bulk loads so far. Each warp may then read its items.
 */
INLINE void tile_load_finish(struct tile_memory *memory, struct span in, u32 *bulk_loads)
{
    if (moves_in_bulk(in, IN_SIZE)) {
        simt_bulk_load_wait(&memory->arrival, (*bulk_loads)++);
        return;
    }
    /* A batch is loaded before any of it is stored, so that the loads are in flight together. */
    UNROLL_BY(1)
    for (u32 batch = 0; batch < GROUP_ITEMS; batch++) {
        u32 first = warp_index() * WARP_ITEMS + batch * GROUPS * WARP_SIZE + lane_index();
        in_t elements[GROUPS];
        UNROLL
        for (u32 i = 0; i < GROUPS; i++)
            if (first + i * WARP_SIZE < in.count)
                elements[i] = *(const in_t *)span_element(in, first + i * WARP_SIZE);
        UNROLL
        for (u32 i = 0; i < GROUPS; i++)
            if (first + i * WARP_SIZE < in.count)
                tile_input(memory)[first + i * WARP_SIZE] = elements[i];
    }
    simt_sync_warp(ALL_LANES);
}

/* Every thread calls it once it has written its items. Each warp stores its own, without waiting for others.
 */
INLINE void tile_store(struct tile_memory *memory, struct span tile)
{
    const out_t *elements = tile_output(memory) + warp_index() * WARP_ITEMS;
    struct span out = span_of(tile.array, tile.count, warp_index() * WARP_ITEMS, WARP_ITEMS);
    simt_bulk_fence();
    simt_sync_warp(ALL_LANES);
    if (!moves_in_bulk(out, OUT_SIZE)) {
        UNROLL_BY(4)
        for (u32 i = lane_index(); i < out.count; i += WARP_SIZE)
            *(out_t *)span_element(out, i) = elements[i];
    } else if (lane_index() == 0) {
        simt_bulk_store(span_element(out, 0), elements, out.count * OUT_SIZE);
    }
}

#endif
