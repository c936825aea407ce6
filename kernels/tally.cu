/* The tally kernel: folds a chunk's elements into a cell for each digit, in shared memory and in any order.
 * Where the digits are many, each of several blocks takes a window of them. Where they are few, each has
 * several cells, so that lanes seldom meet. The host defines ADDS, as 1 for a sum of integers. Any other fold
 * is idempotent. */
#include "chunk.h"

enum {
    TABLE_WORDS = 1 << 14,
    COUNTS = ADDS && OF_TRUTH, /* a chunk is too short to overflow one word */
    CELL_WORDS = sizeof(acc_t) > sizeof(u32) && !COUNTS ? 2 : 1,
    CELLS = TABLE_WORDS / CELL_WORDS,

    PACK_ITEMS = VECTOR_BYTES / GREATEST(sizeof(mark_t), HAS_INPUT ? sizeof(in_t) : sizeof(u32)),
    FLIGHT = HAS_INPUT ? 4 : 6, /* packs whose loads are all under way before any is needed */
};

/* A launch has only as much of it as its cells take. */
struct SIMT_ALIGNED(VECTOR_BYTES) tally_shared {
    u32 words[TABLE_WORDS];
};

/* ---- Cells ---- */

INLINE u64 bits_of(acc_t value)
{
    u64 bits = 0;
    memcpy(&bits, &value, sizeof value);
    return bits;
}

INLINE acc_t value_of(u64 bits)
{
    acc_t value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

INLINE u64 cell_read(const u32 *cell)
{
    return CELL_WORDS == 1 ? *(const volatile u32 *)cell : *(const volatile u64 *)cell;
}

/* Shared memory has no wide addition. */
INLINE void cell_add(u32 *cell, u64 term)
{
    u32 low = (u32)term, was = simt_add(cell, low), high = (u32)(term >> 32) + (was + low < low);
    if (CELL_WORDS == 2 && high)
        simt_add(cell + 1, high);
}

/* Which NaN stays must not depend on the order. */
INLINE void cell_combine(u32 *cell, acc_t value)
{
    value = JOIN(ACC, _settle)(value);
    for (u64 seen = cell_read(cell), expected;;) {
        u64 to = bits_of(combine(value_of(expected = seen), value));
        if (to != expected)
            seen = CELL_WORDS == 1 ? simt_swap_if(cell, (u32)expected, (u32)to)
                                   : simt_swap_wide_if((u64 *)cell, expected, to);
        if (seen == expected)
            return;
    }
}

/* ---- A thread's elements ---- */

struct tally {
    const struct groups_job *job;
    u32 *words; /* of this lane's cell for the window's first digit */
    u32 first_digit, digit_count;
    u32 bad_place; /* in the chunk, or ~0 */
};

/* Counted from the window's first. A bad key's is in no window. */
INLINE u32 check_key(struct tally *tally, mark_t key, u32 place)
{
    const struct groups_job *job = tally->job;
    bool is_good = sizeof key > sizeof(u32) ? (u64)key < job->group_count : (u32)key < job->group_count;
    tally->bad_place = is_good ? tally->bad_place : LEAST(tally->bad_place, place);
    return simt_afresh(is_good ? digit_of(job, (u32)key) - tally->first_digit : ~0U);
}

INLINE void tally_value(const struct tally *tally, u32 digit, acc_t value)
{
    if (digit >= tally->digit_count)
        return;
    u32 *cell = tally->words + digit * tally->job->copies * CELL_WORDS;
    if (ADDS)
        cell_add(cell, bits_of(value));
    else
        cell_combine(cell, value);
}

typedef struct SIMT_ALIGNED(PACK_ITEMS * sizeof(mark_t)) {
    mark_t keys[PACK_ITEMS];
} key_pack;

typedef struct SIMT_ALIGNED(PACK_ITEMS * sizeof(in_t)) {
    in_t elements[PACK_ITEMS];
} in_pack;

/* The whole warp must call it. If all its keys are one, as sorted ones mostly are, its lanes would take turns
 * at the cell; only a plain count is spared that by the hardware. */
INLINE void tally_pack(struct tally *tally, key_pack keys, in_pack in, u32 place)
{
    u32 digits[PACK_ITEMS], differences = 0;
    UNROLL
    for (u32 i = 0; i < PACK_ITEMS; i++) {
        digits[i] = check_key(tally, keys.keys[i], place + i);
        differences |= digits[i] ^ digits[0];
    }
    if (HAS_INPUT &&
        !simt_ballot(ALL_LANES, differences | (simt_shuffle(ALL_LANES, digits[0], 0) ^ digits[0]))) {
        acc_t total = load(in.elements[0], 0);
        UNROLL
        for (u32 i = 1; i < PACK_ITEMS; i++)
            total = combine(total, load(in.elements[i], 0));
        total = warp_scan(total, WARP_SIZE);
        if (lane_index() == WARP_SIZE - 1)
            tally_value(tally, digits[0], total);
        return;
    }
    UNROLL
    for (u32 i = 0; i < PACK_ITEMS; i++)
        tally_value(tally, digits[i], load(in.elements[i], 0));
}

/* Every thread calls it. Returns how many of the chunk's elements are done. */
INLINE u32 tally_flights(struct tally *tally, struct chunk chunk, bool are_packed)
{
    enum { ROW = THREADS * PACK_ITEMS };
    const struct groups_job *job = tally->job;
    u32 done = 0;
    UNROLL_BY(1)
    for (u32 rows; (rows = LEAST((chunk.count - done) / ROW, (u32)FLIGHT)) > 0; done += rows * ROW) {
        key_pack keys[FLIGHT] = {{{0}}};
        in_pack in[FLIGHT] = {{{0}}};
        u32 place = done + simt_thread() * PACK_ITEMS;
        const mark_t *first_key = (const mark_t *)vector_element(job->keys, chunk.first + place);
        UNROLL
        for (u32 i = 0; i < FLIGHT * PACK_ITEMS; i += are_packed ? PACK_ITEMS : 1) {
            u32 pack = i / PACK_ITEMS, item = i % PACK_ITEMS;
            u64 element = chunk.first + place + pack * ROW + item;
            if (pack >= rows)
                continue;
            if (are_packed)
                keys[pack] = *(const key_pack *)(first_key + pack * ROW);
            else
                keys[pack].keys[item] = *(const mark_t *)vector_element(job->keys, element);
            if (HAS_INPUT && are_packed)
                in[pack] = *(const in_pack *)vector_element(job->in, element);
            else if (HAS_INPUT)
                in[pack].elements[item] = *(const in_t *)vector_element(job->in, element);
        }
        UNROLL
        for (u32 pack = 0; pack < FLIGHT; pack++)
            if (pack < rows)
                tally_pack(tally, keys[pack], in[pack], place + pack * ROW);
    }
    return done;
}

INLINE void tally_chunk(struct tally *tally, struct chunk chunk)
{
    const struct groups_job *job = tally->job;
    bool are_packed = is_packed(job->keys, sizeof(mark_t), sizeof(key_pack)) &&
                      (!HAS_INPUT || is_packed(job->in, sizeof(in_t), sizeof(in_pack)));
    u32 done = are_packed ? tally_flights(tally, chunk, true) : tally_flights(tally, chunk, false);
    UNROLL_BY(2)
    for (u32 place = done + simt_thread(); place < chunk.count; place += THREADS) {
        in_t element = {0};
        if (HAS_INPUT)
            element = *(const in_t *)vector_element(job->in, chunk.first + place);
        tally_value(tally,
                    check_key(tally, *(const mark_t *)vector_element(job->keys, chunk.first + place), place),
                    load(element, 0));
    }
    if (tally->bad_place != ~0U &&
        simt_lower((u64 *)simt_global(job->bad_key), chunk.first + tally->bad_place) == NO_BAD_INDEX)
        ((struct device_status *)simt_global(job->device_status))->has_bad_index = true;
}

/* ---- A block ---- */

/* Each thread begins at another copy, and so in another bank. */
INLINE acc_t fold_copies(const struct groups_job *job, const struct tally_shared *shared, u32 digit)
{
    acc_t total = identity();
    UNROLL_BY(4)
    for (u32 i = 0; i < job->copies; i++) {
        u32 cell = digit * job->copies + ((digit + i) & (job->copies - 1));
        total = combine(total, value_of(cell_read(shared->words + cell * CELL_WORDS)));
    }
    return total;
}

INLINE void run_tally(const struct groups_job *job, struct tally_shared *shared)
{
    struct chunk chunk = chunk_of(job, simt_block() / job->windows);
    u32 first_digit = simt_block() % job->windows * CELLS;
    struct tally tally = {job, shared->words + (lane_index() & (job->copies - 1)) * CELL_WORDS, first_digit,
                          LEAST(job->digit_count - first_digit, (u32)CELLS), ~0U};
    for (u32 word = simt_thread(); word < tally.digit_count * job->copies * CELL_WORDS; word += THREADS)
        shared->words[word] = (u32)(bits_of(identity()) >> word % CELL_WORDS * 32);
    simt_sync_block();
    tally_chunk(&tally, chunk);
    simt_sync_block();
    for (u32 digit = simt_thread(); digit < tally.digit_count; digit += THREADS)
        *(acc_t *)table_entry(job, chunk, first_digit + digit) = fold_copies(job, shared, digit);
}

SIMT_KERNEL(tally, run_tally, struct groups_job, struct tally_shared, THREADS, CELLS, 0)
