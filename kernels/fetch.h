/* Fetches a tile's worth of an array into shared memory: in one bulk copy where the elements are packed and
 * aligned, and otherwise one by one. Sizes are constants once these are inlined. The includer defines
 * WARP_ITEMS. */
#ifndef SCAND_KERNELS_FETCH_H
#define SCAND_KERNELS_FETCH_H

#include "array.h"
#include "warp.h"

/* A tile's places `begin` to `end` - 1, where place 0 is the sequence's element `first`. */
struct span {
    u64 first;
    u32 begin, end;
};

/* The part of a tile that this warp's threads own. */
INLINE struct span warp_span(struct span tile)
{
    u32 begin = warp_index() * WARP_ITEMS, end = begin + WARP_ITEMS;
    struct span span = {tile.first, GREATEST(begin, tile.begin), LEAST(end, tile.end)};
    return span;
}

INLINE bool is_straight(const struct array *array, struct span span)
{
    return layout_straight(&array->layout, span.first + span.begin) >= span.end - span.begin;
}

/* Whether the span is nothing but aligned vectors of so many bytes. */
INLINE bool is_vectors(const struct array *array, struct span span, u32 size, u32 bytes)
{
    return span.begin < span.end && array->layout.stride == size &&
           (span.begin * size | span.end * size) % bytes == 0 && is_straight(array, span) &&
           array_address(array, span.first + span.begin) % bytes == 0;
}

INLINE bool moves_in_bulk(const struct array *array, struct span span, u32 size)
{
    return SIMT_HAS_BULK_COPY && is_vectors(array, span, size, VECTOR_BYTES);
}

/* Where place 0 would be, were the span's elements straight. */
INLINE u64 straight_base(const struct array *array, struct span span)
{
    return array_address(array, span.first + span.begin) - span.begin * (u64)array->layout.stride;
}

/* In shared memory: how an array's tiles come in. */
struct fetch {
    simt_arrival arrival;
    u32 bulk_loads; /* so far */
    bool is_in_bulk;
};

/* One thread calls it, once. */
INLINE void fetch_open(struct fetch *fetch)
{
    fetch->bulk_loads = 0;
    simt_arrival_init(&fetch->arrival);
}

/* That thread calls it for each tile, as early as it can. A block barrier and fetch_finish must follow. */
INLINE void fetch_start(struct fetch *fetch, u8 *places, const struct array *array, struct span tile,
                        u32 size)
{
    bool is_in_bulk = moves_in_bulk(array, tile, size);
    if (is_in_bulk)
        simt_bulk_load(&fetch->arrival, places + tile.begin * size,
                       array_element(array, tile.first + tile.begin), (tile.end - tile.begin) * size);
    fetch->is_in_bulk = is_in_bulk;
    fetch->bulk_loads += is_in_bulk;
}

/* Has the L2 cache fetch a tile that some block will soon want. Loads that hit it take about equally long, so
 * no tile's look-back waits for a straggler. */
INLINE void prefetch(const struct array *array, struct span tile, u32 size)
{
    if (moves_in_bulk(array, tile, size))
        simt_bulk_prefetch(array_element(array, tile.first + tile.begin), (tile.end - tile.begin) * size);
}

/* Returns false at once if the tile is not coming in bulk. */
INLINE bool fetch_await_bulk(struct fetch *fetch)
{
    if (!fetch->is_in_bulk)
        return false;
    simt_bulk_load_wait(&fetch->arrival, fetch->bulk_loads - 1);
    return true;
}

/* Every thread calls it. Each warp then has its own part. */
INLINE void fetch_finish(struct fetch *fetch, u8 *places, const struct array *array, struct span tile,
                         u32 size, u32 alignment)
{
    if (fetch_await_bulk(fetch))
        return;
    struct span span = warp_span(tile);
    if (is_straight(array, span)) {
        u64 base = straight_base(array, span);
        UNROLL_BY(8)
        for (u32 i = span.begin + lane_index(); i < span.end; i += WARP_SIZE)
            element_fetch(places + i * size, base + i * (u64)array->layout.stride, size, alignment);
    } else {
        UNROLL_BY(1)
        for (u32 i = span.begin + lane_index(); i < span.end; i += WARP_SIZE)
            element_fetch(places + i * size, array_address(array, span.first + i), size, alignment);
    }
    simt_copies_wait();
    simt_sync_warp(ALL_LANES);
}

#endif
