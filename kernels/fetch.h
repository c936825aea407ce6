/* Fetches a tile's worth of an array into shared memory: in one bulk copy where the elements are packed, and
 * otherwise as a region for each warp. Sizes are constants once these are inlined. The includer defines
 * THREADS, WARP_ITEMS and TILE_ITEMS. */
#ifndef SCAND_KERNELS_FETCH_H
#define SCAND_KERNELS_FETCH_H

#include "region_fetch.h"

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

/* Where place 0 would be, were the span's elements straight. */
INLINE u64 straight_base(const struct array *array, struct span span)
{
    return array_address(array, span.first + span.begin) - span.begin * (u64)array->layout.stride;
}

/* The span as a region, or its first part if a third wheel of the array's turns in it. */
INLINE struct region span_region(const struct array *array, struct span span, u32 size)
{
    const struct layout *layout = &array->layout;
    u64 first = span.first + span.begin;
    u32 count = span.end - span.begin;
    struct wheel still = {WARP_ITEMS, 0, 0};
    struct region region = {count,
                            1,
                            still,
                            still,
                            array->address + first * (u64)layout->stride,
                            layout->stride,
                            0,
                            0,
                            span.begin * size,
                            (i32)size,
                            0,
                            0,
                            false,
                            false};
    if (layout->wrap_count == 0)
        return region;
    u64 row = first / layout->wraps[0].after, column = first % layout->wraps[0].after;
    region.row = wheel_of(layout->wraps[0].after, column, WARP_ITEMS);
    region.rows = wheel_turns(region.row, count - 1) + 1;
    region.row_jump = (i64)((u64)layout->wraps[0].stride - layout->wraps[0].after * (u64)layout->stride);
    region.address += row * (u64)region.row_jump;
    if (layout->wrap_count == 1)
        return region;
    region.plane = wheel_of(layout->wraps[1].after, row % layout->wraps[1].after, WARP_ITEMS);
    region.plane_jump =
        (i64)((u64)layout->wraps[1].stride - layout->wraps[1].after * (u64)layout->wraps[0].stride);
    region.address += row / layout->wraps[1].after * (u64)region.plane_jump;
    if (layout->wrap_count > 2) {
        region.address = array_address(array, first);
        u64 block = layout->wraps[0].after * layout->wraps[1].after * layout->wraps[2].after;
        region.count = (u32)LEAST(block - first % block, (u64)count);
        region.rows = wheel_turns(region.row, region.count - 1) + 1;
    }
    return region;
}

INLINE struct team warp_team(void)
{
    struct team team = {simt_afresh(lane_index()), WARP_SIZE};
    return team;
}

enum { FETCH_SLACK = 2 * VECTOR_BYTES };

/* In shared memory: how an array's tiles come in. */
struct fetch {
    simt_arrival arrival;
    u32 bulk_loads; /* so far */
    bool is_in_bulk;
    /* What is misaligned or reversed comes as it lies, so many bytes on, and is then put straight. */
    bool is_reversed;
    u8 shift;
};

/* One thread calls it, once. */
INLINE void fetch_open(struct fetch *fetch)
{
    fetch->bulk_loads = 0;
    simt_arrival_init(&fetch->arrival);
}

INLINE bool can_be_put_straight(const struct array *array, struct span tile, u32 size)
{
    i64 stride = array->layout.stride;
    return tile.end - tile.begin == TILE_ITEMS && is_straight(array, tile) &&
           (stride == size || (stride == -(i64)size && VECTOR_BYTES % size == 0));
}

/* That thread calls it for each tile, as early as it can. A block barrier, fetch_gather and fetch_finish must
 * follow. Without FETCH_SLACK after the places, only an aligned array can come in bulk. */
INLINE void fetch_start(struct fetch *fetch, u8 *places, const struct array *array, struct span tile,
                        u32 size, bool has_slack)
{
    bool is_crooked = has_slack && can_be_put_straight(array, tile, size);
    bool is_in_bulk = SIMT_HAS_BULK_COPY && (is_crooked || is_vectors(array, tile, size, VECTOR_BYTES));
    bool is_reversed = is_crooked && array->layout.stride < 0;
    u32 shift = 0;
    if (is_in_bulk) {
        u64 lowest = array_address(array, tile.first + (is_reversed ? tile.end - 1 : tile.begin));
        shift = (u32)lowest % VECTOR_BYTES;
        simt_bulk_load(&fetch->arrival, places + tile.begin * size, simt_global(lowest - shift),
                       (tile.end - tile.begin) * size + (shift ? VECTOR_BYTES : 0));
    }
    fetch->is_in_bulk = is_in_bulk;
    fetch->is_reversed = is_reversed && is_in_bulk;
    fetch->shift = (u8)shift;
    fetch->bulk_loads += is_in_bulk;
}

/* Elements `first` to `limit` - 1, if they are packed. */
INLINE void prefetch_range(const struct array *array, u64 first, u64 limit, u32 size)
{
    if (array->layout.stride == size)
        prefetch_between(array->address + first * size, array->address + limit * size);
}

/* Has the L2 cache fetch a tile that some block will soon want. Loads that hit it take about equally long, so
 * no tile's look-back waits for a straggler. */
INLINE void prefetch(const struct array *array, struct span tile, u32 size)
{
    if (tile.begin >= tile.end)
        return;
    u64 first = array_address(array, tile.first + tile.begin),
        last = array_address(array, tile.first + tile.end - 1);
    u64 low = LEAST(first, last), high = GREATEST(first, last) + size;
    if (high - low <= 2 * (tile.end - tile.begin) * size) /* or most would be for nothing */
        prefetch_between(low, high);
}

/* Returns false at once if the tile is not coming in bulk. */
INLINE bool fetch_await_bulk(struct fetch *fetch)
{
    if (!fetch->is_in_bulk)
        return false;
    simt_bulk_load_wait(&fetch->arrival, fetch->bulk_loads - 1);
    return true;
}

/* Moves so many vectors back to the start. Each flight is read before any of it is written. */
INLINE void take_off_shift(u8 *places, u32 count, u32 shift, u32 alignment)
{
    enum { LONGEST = 7 };
    u32 flights = (count - 1) / (LONGEST * THREADS) + 1, flight = (count - 1) / (flights * THREADS) + 1;
    UNROLL_BY(1)
    for (u32 done = 0; done < count; done += flight * THREADS) {
        vector_word vectors[LONGEST] = {{{0}}};
        u32 first = done + simt_thread();
        UNROLL
        for (u32 i = 0; i < flight; i++)
            if (first + i * THREADS < count)
                vectors[i] =
                    vector_at(places + i * THREADS * VECTOR_BYTES, first * VECTOR_BYTES + shift, alignment);
        UNROLL
        for (u32 i = 0; i < flight; i++)
            hold_in_registers(&vectors[i], VECTOR_BYTES);
        simt_sync_block();
        UNROLL
        for (u32 i = 0; i < flight; i++)
            if (first + i * THREADS < count)
                ((vector_word *)places)[first + i * THREADS] = vectors[i];
    }
    simt_sync_block();
}

/* An even number of them. */
INLINE void turn_round(vector_word *vectors, u32 count, u32 size)
{
    UNROLL_BY(1)
    for (u32 low = simt_thread(); low < count / 2; low += THREADS) {
        vector_word earlier = vectors[low], later = vectors[count - 1 - low];
        vectors[low] = vector_reverse(later, size);
        vectors[count - 1 - low] = vector_reverse(earlier, size);
    }
    simt_sync_block();
}

/* Every thread calls it. It takes many registers, so it should come before other work. */
INLINE void fetch_gather(struct fetch *fetch, u8 *places, const struct array *array, struct span tile,
                         u32 size, u32 alignment)
{
    u32 vectors = TILE_ITEMS * size / VECTOR_BYTES;
    if (fetch->is_reversed || fetch->shift) {
        fetch_await_bulk(fetch);
        if (fetch->shift)
            take_off_shift(places, vectors, fetch->shift, alignment);
        if (VECTOR_BYTES % size == 0 && fetch->is_reversed)
            turn_round((vector_word *)places, vectors, size);
    }
    if (fetch->is_in_bulk)
        return;
    UNROLL_BY(1)
    for (struct span span = warp_span(tile); span.begin < span.end;) {
        struct region region = span_region(array, span, size);
        region_fetch(&region, places, warp_team(), size, alignment);
        span.begin += region.count;
    }
}

/* Every thread calls it. Each warp then has its own part. */
INLINE void fetch_finish(struct fetch *fetch)
{
    if (fetch_await_bulk(fetch))
        return;
    simt_copies_wait();
    simt_sync_warp(ALL_LANES);
}

#endif
