/* The split kernel: one pass of a stable counting sort, or if it MERGES, that pass undone.
 *
 * A block takes its chunk a tile at a time. It ranks the tile's keys by their digits, and puts the elements
 * in that order in shared memory. Those of a digit are then neighbours both there and in the sorted array,
 * and move together. The client may have rewritten the keys since they were counted, so each place is
 * checked. */
#include "chunk.h"

enum {
    DIGIT_BITS = 8,
    DIGITS = 1 << DIGIT_BITS, /* one for each thread */
    THREAD_ITEMS = sizeof(in_t) <= 4   ? 24
                   : sizeof(in_t) <= 8 ? 16
                                       : 8,
    WARP_ITEMS = WARP_SIZE * THREAD_ITEMS,
    TILE_ITEMS = THREADS * THREAD_ITEMS,
};

struct SIMT_ALIGNED(VECTOR_BYTES) split_shared {
    in_t elements[TILE_ITEMS];
    u32 keys[TILE_ITEMS];
    u32 counts[WARPS][DIGITS]; /* and then the rank of the first of them */
    u64 shifts[DIGITS];        /* from an element's rank in the tile to its place in the sorted array */
    u32 warp_totals[WARPS];
};

/* A warp has adjacent elements, and its lanes take turns. */
struct tile {
    u64 first;
    u32 count;
};

INLINE u32 item_place(u32 item)
{
    return warp_index() * WARP_ITEMS + item * WARP_SIZE + lane_index();
}

/* Runs a statement for each of this thread's `item` that the tile has, whose element of an array of T is
 * `*at`. A whole, packed tile needs no tests and no arithmetic. */
#define FOR_EACH_ITEM(T, array, tile, statement)                                  \
    do {                                                                          \
        T *at = (T *)vector_element(array, (tile).first + item_place(0));         \
        if ((tile).count == TILE_ITEMS && (array).stride == sizeof(T)) {          \
            UNROLL                                                                \
            for (u32 item = 0; item < THREAD_ITEMS; item++, at += WARP_SIZE)      \
                statement;                                                        \
        } else {                                                                  \
            UNROLL                                                                \
            for (u32 item = 0; item < THREAD_ITEMS; item++) {                     \
                at = (T *)vector_element(array, (tile).first + item_place(item)); \
                if (item_place(item) < (tile).count)                              \
                    statement;                                                    \
            }                                                                     \
        }                                                                         \
    } while (0)

INLINE void prefetch(struct vector array, u32 size, u64 first)
{
    if (SIMT_HAS_BULK_COPY && is_packed(array, size, VECTOR_BYTES))
        simt_bulk_prefetch(vector_element(array, first), TILE_ITEMS * size);
}

/* ---- Ranking. Every thread calls these, in this order. ---- */

/* Gives each item its rank among the warp's that have its digit, and counts them. */
INLINE void rank_in_warp(const struct groups_job *job, struct split_shared *shared, const u32 *keys,
                         u32 *ranks)
{
    u32 *counts = shared->counts[warp_index()];
    UNROLL
    for (u32 digit = 0; digit < DIGITS; digit += WARP_SIZE)
        counts[digit + lane_index()] = 0;
    simt_sync_warp(ALL_LANES);
    UNROLL
    for (u32 item = 0; item < THREAD_ITEMS; item++) {
        u32 digit = digit_of(job, keys[item]), peers = ALL_LANES, before = 0;
        UNROLL
        for (u32 bit = 1; bit < DIGITS; bit *= 2)
            peers &= simt_match_bit(digit, bit);
        u32 last = simt_last_lane(peers), earlier = simt_count_lanes(peers & ~(ALL_LANES << lane_index()));
        if (lane_index() == last)
            before = simt_add(&counts[digit], earlier + 1);
        ranks[item] = simt_shuffle(ALL_LANES, before, last) + earlier;
    }
}

/* The sum of the earlier threads' terms. */
INLINE u32 sum_before(struct split_shared *shared, u32 term)
{
    u32 sum = term;
    UNROLL
    for (u32 distance = 1; distance < WARP_SIZE; distance *= 2) {
        u32 earlier = simt_shuffle(ALL_LANES, sum, (lane_index() - distance) % WARP_SIZE);
        sum += lane_index() >= distance ? earlier : 0;
    }
    if (lane_index() == WARP_SIZE - 1)
        shared->warp_totals[warp_index()] = sum;
    simt_sync_block();
    UNROLL
    for (u32 warp = 0; warp < WARPS - 1; warp++)
        sum += warp < warp_index() ? shared->warp_totals[warp] : 0;
    return sum - term;
}

/* Finds where this thread's digit begins in the tile and in each warp, and moves on its next free place. */
INLINE void place_digits(struct split_shared *shared, u64 *next)
{
    u32 digit = simt_thread(), total = 0;
    simt_sync_block();
    UNROLL
    for (u32 warp = 0; warp < WARPS; warp++)
        total += shared->counts[warp][digit];
    u32 rank = sum_before(shared, total);
    shared->shifts[digit] = *next - rank;
    *next += total;
    UNROLL
    for (u32 warp = 0; warp < WARPS; warp++) {
        u32 count = shared->counts[warp][digit];
        shared->counts[warp][digit] = rank;
        rank += count;
    }
    simt_sync_block();
}

/* Leaves the keys sorted in shared memory, and each item's rank there. */
INLINE void rank_in_tile(const struct groups_job *job, struct split_shared *shared, const u32 *keys,
                         u32 *ranks)
{
    UNROLL
    for (u32 item = 0; item < THREAD_ITEMS; item++)
        ranks[item] += shared->counts[warp_index()][digit_of(job, keys[item])];
    UNROLL
    for (u32 item = 0; item < THREAD_ITEMS; item++)
        shared->keys[ranks[item]] = keys[item];
}

/* ---- Moving ---- */

/* Moves the tile's elements, in their sorted order, between shared memory and the sorted array, which is
 * packed unless it is a client's. */
INLINE void move_sorted(const struct groups_job *job, struct split_shared *shared, struct tile tile)
{
    enum { FLIGHT = 8 };
    simt_sync_block();
    UNROLL_BY(1)
    for (u32 first = simt_thread(); first < tile.count; first += FLIGHT * THREADS) {
        u32 keys[FLIGHT];
        u64 places[FLIGHT];
        in_t elements[FLIGHT];
        UNROLL
        for (u32 i = 0, rank = first; i < FLIGHT; i++, rank += THREADS) {
            keys[i] = shared->keys[rank];
            places[i] = shared->shifts[digit_of(job, keys[i])] + rank;
            elements[i] = MERGES ? *(const in_t *)vector_element(job->in, LEAST(places[i], job->count - 1))
                                 : shared->elements[rank];
        }
        UNROLL
        for (u32 i = 0, rank = first; i < FLIGHT; i++, rank += THREADS) {
            bool is_placed = rank < tile.count && places[i] < job->count;
            if (MERGES)
                shared->elements[rank] = elements[i];
            if (!MERGES && is_placed && job->out.address)
                *(in_t *)vector_element(job->out, places[i]) = elements[i];
            if (!MERGES && is_placed && job->sorted_keys.address)
                ((u32 *)simt_global(job->sorted_keys.address))[places[i]] = keys[i];
        }
    }
}

INLINE in_t number_of(u64 element)
{
    in_t number = identity();
    memcpy(&number, &element, LEAST(sizeof number, sizeof element));
    return number;
}

INLINE void run_tile(const struct groups_job *job, struct split_shared *shared, struct tile tile, u64 *next)
{
    u32 keys[THREAD_ITEMS], ranks[THREAD_ITEMS];
    in_t elements[THREAD_ITEMS];
    UNROLL
    for (u32 item = 0; item < THREAD_ITEMS; item++) {
        keys[item] = ~0U; /* past a short tile's end, so as to come last */
        elements[item] = identity();
    }
    FOR_EACH_ITEM(const mark_t, job->keys, tile, keys[item] = (u32)*at);
    rank_in_warp(job, shared, keys, ranks);
    place_digits(shared, next);
    rank_in_tile(job, shared, keys, ranks);
    if (MERGES) {
        move_sorted(job, shared, tile);
        simt_sync_block();
        FOR_EACH_ITEM(in_t, job->out, tile, *at = shared->elements[ranks[item]]);
        return;
    }
    if (HAS_INPUT)
        FOR_EACH_ITEM(const in_t, job->in, tile, elements[item] = *at);
    UNROLL
    for (u32 item = 0; item < THREAD_ITEMS; item++)
        shared->elements[ranks[item]] = HAS_INPUT ? elements[item] : number_of(tile.first + item_place(item));
    move_sorted(job, shared, tile);
}

INLINE void run_split(const struct groups_job *job, struct split_shared *shared)
{
    struct chunk chunk = chunk_of(job, simt_block());
    u64 next =
        simt_thread() < job->digit_count ? *(const u64 *)table_entry(job, chunk, simt_thread()) : job->count;
    UNROLL_BY(1)
    for (u32 done = 0; done < chunk.count; done += TILE_ITEMS) {
        struct tile tile = {chunk.first + done, LEAST(chunk.count - done, (u32)TILE_ITEMS)};
        if (simt_thread() == 0 && chunk.count - done >= 2 * TILE_ITEMS)
            prefetch(job->keys, sizeof(mark_t), tile.first + TILE_ITEMS);
        if (simt_thread() == 0 && tile.count == TILE_ITEMS && HAS_INPUT && !MERGES)
            prefetch(job->in, sizeof(in_t), tile.first);
        run_tile(job, shared, tile, &next);
    }
}

SIMT_KERNEL(split, run_split, struct groups_job, struct split_shared, THREADS, TILE_ITEMS, 0)
