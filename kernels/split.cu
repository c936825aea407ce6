/* The split kernel: one pass of a stable counting sort, or if it MERGES, that pass undone.
 *
 * A block takes its chunk a tile at a time. It ranks the tile's keys by their digits, and puts the elements
 * in that order in shared memory. Those of a digit are then neighbours both there and in the sorted array,
 * and move together. */
#include "chunk.h"

enum {
    DIGIT_BITS = 8,
    DIGITS = 1 << DIGIT_BITS, /* one for each thread */
    THREAD_ITEMS = sizeof(in_t) <= 4   ? 24
                   : sizeof(in_t) <= 8 ? 16
                                       : 8,
    FLIGHT = MERGES ? THREAD_ITEMS / 2 : 8,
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
    bool notes_ends;
};

INLINE u32 item_place(u32 item)
{
    return warp_index() * WARP_ITEMS + item * WARP_SIZE + lane_index();
}

/* Runs a statement for each of this thread's `item` that the tile has, whose element of an array of T is
 * `*at`. A whole, packed tile needs no tests and no arithmetic. */
#define FOR_EACH_ITEM(T, array, tile, statement)                                                          \
    do {                                                                                                  \
        u64 address = (array).address + ((tile).first + item_place(0)) * (u64)(array).stride;             \
        if ((tile).count == TILE_ITEMS && (array).stride == sizeof(T)) {                                  \
            UNROLL                                                                                        \
            for (u32 item = 0; item < THREAD_ITEMS; item++) {                                             \
                T *at = (T *)simt_global(address + item * WARP_SIZE * sizeof(T));                         \
                statement;                                                                                \
            }                                                                                             \
        } else {                                                                                          \
            UNROLL                                                                                        \
            for (u32 item = 0; item < THREAD_ITEMS; item++, address += WARP_SIZE * (u64)(array).stride) { \
                T *at = (T *)simt_global(address);                                                        \
                if ((i32)(item * WARP_SIZE) < (i32)((tile).count - item_place(0)))                        \
                    statement;                                                                            \
            }                                                                                             \
        }                                                                                                 \
    } while (0)

INLINE void prefetch(struct vector array, u32 size, u64 first)
{
    if (SIMT_HAS_BULK_COPY && is_packed(array, size, VECTOR_BYTES))
        simt_bulk_prefetch(vector_element(array, first), TILE_ITEMS * size);
}

/* ---- Ranking. Every thread calls these, in this order. ---- */

/* Gives each item its rank among the warp's that have its digit, and counts them. Both are times DIGITS for
 * now, and the rank has the digit added: kept apart, they would not fit the registers. */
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
        u32 digit = digit_of(job, keys[item]), peers = ALL_LANES;
        UNROLL
        for (u32 bit = 1; bit < DIGITS; bit *= 2)
            peers &= simt_match_bit(digit, bit);
        u32 before = counts[digit], earlier = simt_count_lanes(peers & ~(ALL_LANES << lane_index()));
        simt_sync_warp(ALL_LANES);
        if (earlier == 0)
            counts[digit] = before + simt_count_lanes(peers) * DIGITS;
        simt_sync_warp(ALL_LANES);
        ranks[item] = before + earlier * DIGITS + digit;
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

/* Finds where this thread's digit begins in the tile and in each warp, and moves on its next free place. That
 * is kept within the array, which only rewritten keys could make it leave. */
INLINE void place_digits(const struct groups_job *job, struct split_shared *shared, struct tile tile,
                         u64 *next)
{
    u32 digit = simt_thread(), total = 0;
    simt_sync_block();
    UNROLL
    for (u32 warp = 0; warp < WARPS; warp++)
        total += shared->counts[warp][digit] / DIGITS;
    u32 rank = sum_before(shared, total);
    shared->shifts[digit] =
        LEAST(*next, job->count - LEAST(total, tile.count - LEAST(rank, tile.count))) - rank;
    *next += total;
    UNROLL
    for (u32 warp = 0; warp < WARPS; warp++) {
        u32 count = shared->counts[warp][digit];
        shared->counts[warp][digit] = rank;
        rank += count / DIGITS;
    }
    simt_sync_block();
}

/* Leaves the keys sorted in shared memory, and each item's rank there. */
INLINE void rank_in_tile(struct split_shared *shared, const u32 *keys, u32 *ranks)
{
    UNROLL
    for (u32 item = 0; item < THREAD_ITEMS; item++)
        ranks[item] = ranks[item] / DIGITS + shared->counts[warp_index()][ranks[item] % DIGITS];
    UNROLL
    for (u32 item = 0; item < THREAD_ITEMS; item++)
        shared->keys[ranks[item]] = keys[item];
}

/* ---- Where groups end. Before the last pass, the keys are sorted by their lower digits. ---- */

INLINE u32 lower_digits(const struct groups_job *job, u64 element)
{
    return (u32) * (const mark_t *)vector_element(job->keys, element) & ~(~0U << job->digit_shift);
}

INLINE void raise_end(const struct groups_job *job, u32 key, u64 end)
{
    if (key < job->group_count)
        simt_raise(vector_element(job->ends, key + 1), job->ends.stride == sizeof(u64), end);
}

/* Only a tile in which the lower digits change, or the last, need note the ends of its keys. It also speaks
 * for those before it, whose groups have come as far as each digit's `next` place. */
INLINE bool begin_ends(const struct groups_job *job, struct tile tile, u64 next)
{
    if (MERGES || !job->ends.address)
        return false;
    u32 before = lower_digits(job, tile.first - (tile.first > 0));
    if (tile.first + tile.count < job->count && lower_digits(job, tile.first + tile.count - 1) == before)
        return false;
    if (simt_thread() < job->digit_count)
        raise_end(job, simt_thread() << job->digit_shift | before, LEAST(next, job->count));
    return true;
}

/* ---- Moving ---- */

/* Whether each element lies right after its key. */
INLINE bool has_pairs(const struct groups_job *job)
{
    return sizeof(in_t) == sizeof(u32) && job->sorted_keys.stride == sizeof(u64);
}

INLINE u64 pair_of(u32 key, in_t element)
{
    u32 bits = 0;
    memcpy(&bits, &element, LEAST(sizeof bits, sizeof element));
    return (u64)bits << 32 | key;
}

/* Moves `count` elements, a constant, between shared memory and the sorted array. Their ranks are THREADS
 * apart. */
INLINE void move_flight(const struct groups_job *job, struct split_shared *shared, struct tile tile,
                        u32 first, u32 count)
{
    u32 keys[FLIGHT];
    u64 places[FLIGHT];
    in_t elements[FLIGHT], *in_tile = shared->elements + first;
    UNROLL
    for (u32 i = 0; i < count; i++) {
        keys[i] = (shared->keys + first)[i * THREADS];
        places[i] = shared->shifts[digit_of(job, keys[i])] + first;
        elements[i] = MERGES ? ((const in_t *)simt_global(job->in.address))[places[i] + i * THREADS]
                             : in_tile[i * THREADS];
    }
    UNROLL
    for (u32 i = 0; i < count && MERGES; i++)
        in_tile[i * THREADS] = elements[i];
    if (!MERGES && has_pairs(job)) {
        UNROLL
        for (u32 i = 0; i < count; i++)
            ((u64 *)simt_global(job->sorted_keys.address))[places[i] + i * THREADS] =
                pair_of(keys[i], elements[i]);
        return;
    }
    if (!MERGES && job->out.address) {
        UNROLL
        for (u32 i = 0; i < count; i++)
            ((in_t *)simt_global(job->out.address))[places[i] + i * THREADS] = elements[i];
    }
    if (!MERGES && job->sorted_keys.address) {
        UNROLL
        for (u32 i = 0; i < count; i++)
            ((u32 *)simt_global(job->sorted_keys.address))[places[i] + i * THREADS] = keys[i];
    } else if (tile.notes_ends) {
        UNROLL
        for (u32 i = 0, rank = first; i < count; i++, rank += THREADS)
            if (rank + 1 == tile.count || shared->keys[rank + 1] != keys[i])
                raise_end(job, keys[i], places[i] + i * THREADS + 1);
    }
}

INLINE void move_sorted(const struct groups_job *job, struct split_shared *shared, struct tile tile)
{
    simt_sync_block();
    u32 rank = simt_thread();
    UNROLL_BY(1)
    for (; rank + (FLIGHT - 1) * THREADS < tile.count; rank += FLIGHT * THREADS)
        move_flight(job, shared, tile, rank, FLIGHT);
    UNROLL_BY(1)
    for (; rank < tile.count; rank += THREADS)
        move_flight(job, shared, tile, rank, 1);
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
    tile.notes_ends = begin_ends(job, tile, *next);
    rank_in_warp(job, shared, keys, ranks);
    place_digits(job, shared, tile, next);
    rank_in_tile(shared, keys, ranks);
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
        shared->elements[ranks[item]] =
            HAS_INPUT ? elements[item] : number_of(tile.first + item_place(0) + item * WARP_SIZE);
    move_sorted(job, shared, tile);
}

INLINE void run_split(const struct groups_job *job, struct split_shared *shared)
{
    struct chunk chunk = chunk_of(job, simt_block());
    u64 next = simt_thread() < job->digit_count
                   ? simt_read_once(table_entry(job, chunk, simt_thread()), job->table.stride == sizeof(u64))
                   : job->count;
    UNROLL_BY(1)
    for (u32 done = 0; done < chunk.count; done += TILE_ITEMS) {
        struct tile tile = {chunk.first + done, LEAST(chunk.count - done, (u32)TILE_ITEMS), false};
        if (simt_thread() == 0 && tile.count == TILE_ITEMS && HAS_INPUT && !MERGES)
            prefetch(job->in, sizeof(in_t), tile.first);
        run_tile(job, shared, tile, &next);
    }
}

SIMT_KERNEL(split, run_split, struct groups_job, struct split_shared, THREADS, TILE_ITEMS, 0)
