/* The fold of any stretch of a tile's places, by a crew of lanes, for a built-in operator.
 *
 * A chunk is one thread's items, and a bundle some chunks. Once those have been folded, a long stretch is its
 * two ends and the folds between. A crew's members take turns at elements, packs, chunks and bundles alike,
 * so that none has a long chain of combines to wait for. */
#ifndef SCAND_KERNELS_STRETCH_H
#define SCAND_KERNELS_STRETCH_H

#include "packs.h"

enum { BUNDLE_CHUNKS = 16, FEW_ITEMS = 9 };

/* In shared memory. A fold reads a little past the last element. */
struct tile_folds {
    partial_t chunks[THREADS], bundles[THREADS / BUNDLE_CHUNKS];
};

/* A member's fold, on its way along. */
struct stretch_fold {
    const struct tile_memory *memory;
    struct numbering numbering;
    struct crew crew;
    partial_t value;
};

/* Gives the first of so many lanes the fold of the first `count` of theirs. The whole warp must call it. */
INLINE partial_t lanes_fold(partial_t fold, u32 lanes, u32 count)
{
    UNROLL_BY(1)
    for (u32 half = 1; half < lanes; half *= 2) {
        partial_t other = fold;
        warp_take_bytes(&other, sizeof other, lane_index() ^ half, WARP_SIZE);
        if ((lane_index() & (lanes - 1)) + half < count)
            fold = partial_merge(fold, other);
    }
    return fold;
}

/* Every thread calls it, and a block barrier must follow. */
INLINE void fold_chunks(struct tile_folds *folds, struct tile_memory *memory, struct numbering numbering)
{
    partial_t fold = folds->chunks[simt_thread()] = thread_partial(memory, thread_place(), numbering);
    fold = lanes_fold(fold, BUNDLE_CHUNKS, BUNDLE_CHUNKS);
    if (simt_thread() % BUNDLE_CHUNKS == 0)
        folds->bundles[simt_thread() / BUNDLE_CHUNKS] = fold;
}

/* ---- A member's share of numbers `first` to `limit` - 1 ---- */

INLINE partial_t element_partial(const struct stretch_fold *fold, u32 place)
{
    return partial_of(((const in_t *)fold->memory->bytes)[place], place, fold->numbering);
}

INLINE partial_t whole_pack_partial(const struct stretch_fold *fold, u32 pack)
{
    return pack_partial(elements_at(fold->memory->bytes + pack * IN_BYTES), pack * PACK_ITEMS,
                        fold->numbering);
}

INLINE void add_singly(struct stretch_fold *fold, u32 first, u32 limit)
{
    enum { TOGETHER = IS_COSTLY ? 1 : LEAST(PACK_ITEMS, 4) };
    u32 step = fold->crew.size;
    UNROLL_BY(1)
    for (u32 place = first + fold->crew.member; place < limit; place += TOGETHER * step) {
        partial_t items[TOGETHER];
        UNROLL
        for (u32 i = 0; i < TOGETHER; i++)
            items[i] = element_partial(fold, place + i * step);
        UNROLL
        for (u32 i = 0; i < TOGETHER; i++)
            if (i == 0 || place + i * step < limit)
                fold->value = partial_combine(fold->value, items[i]);
    }
}

/* Lone lanes whose stretches are a power of two long would all meet in a bank, so half start a step late. */
INLINE void add_packs(struct stretch_fold *fold, u32 first, u32 limit)
{
    u32 late = fold->crew.size == 1 && first < limit ? (first ^ lane_index()) % 2 : 0;
    UNROLL_BY(1)
    for (u32 pack = first + fold->crew.member - late; pack < limit; pack += fold->crew.size)
        if (pack >= simt_afresh(first))
            fold->value = partial_combine(fold->value, whole_pack_partial(fold, pack));
}

INLINE void add_partials(struct stretch_fold *fold, const partial_t *partials, u32 first, u32 limit)
{
    UNROLL_BY(1)
    for (u32 i = first + fold->crew.member; i < limit; i += fold->crew.size)
        fold->value = partial_combine(fold->value, partials[i]);
}

/* Of a few, by offsets, lanes would go different ways. */
INLINE bool is_worth_packs(u32 count)
{
    return !BY_OFFSETS || count > FEW_ITEMS;
}

INLINE void add_elements(struct stretch_fold *fold, u32 begin, u32 end)
{
    u32 first = (begin + PACK_ITEMS - 1) / PACK_ITEMS, limit = end / PACK_ITEMS;
    bool has_packs = first < limit && is_worth_packs(end - begin);
    add_singly(fold, begin, has_packs ? first * PACK_ITEMS : end);
    if (!has_packs)
        return;
    add_packs(fold, first, limit);
    add_singly(fold, limit * PACK_ITEMS, end);
}

INLINE void add_chunks(struct stretch_fold *fold, const struct tile_folds *folds, u32 first, u32 limit)
{
    u32 bundle = (first + BUNDLE_CHUNKS - 1) / BUNDLE_CHUNKS, bundle_limit = limit / BUNDLE_CHUNKS;
    if (bundle < bundle_limit) {
        add_partials(fold, folds->chunks, first, bundle * BUNDLE_CHUNKS);
        add_partials(fold, folds->bundles, bundle, bundle_limit);
        first = bundle_limit * BUNDLE_CHUNKS;
    }
    add_partials(fold, folds->chunks, first, limit);
}

/* ---- A stretch ---- */

/* Whether it is folded without chunks. Those of one length can then do without them altogether, which pays
 * unless a chunk has a quicker way. */
INLINE bool is_short(u64 length, struct crew crew)
{
    return length < 2 * THREAD_ITEMS * (BY_OFFSETS || HAS_MANTISSA ? 1 : crew.size);
}

/* A member has something in its share if the stretch has a place for each one before it. */
INLINE partial_t share_fold(const struct tile_memory *memory, const struct tile_folds *folds, u32 begin,
                            u32 end, struct numbering numbering, struct crew crew)
{
    struct stretch_fold fold;
    fold.memory = memory, fold.numbering = numbering, fold.crew = crew;
    u32 length = end - begin;
    if (begin % PACK_ITEMS == 0 && length >= crew.size * PACK_ITEMS && is_worth_packs(length)) {
        fold.value = whole_pack_partial(&fold, begin / PACK_ITEMS + crew.member);
        begin += crew.size * PACK_ITEMS;
    } else {
        fold.value = element_partial(&fold, begin + crew.member);
        begin = LEAST(begin + crew.size, end);
    }
    if (begin == end)
        return fold.value;
    u32 chunk = (begin + THREAD_ITEMS - 1) / THREAD_ITEMS, limit = end / THREAD_ITEMS;
    bool has_chunks = !is_short(length, crew) && chunk < limit;
    add_elements(&fold, begin, has_chunks ? chunk * THREAD_ITEMS : end);
    if (has_chunks) {
        add_chunks(&fold, folds, chunk, limit);
        add_elements(&fold, limit * THREAD_ITEMS, end);
    }
    return fold.value;
}

/* For the crew's first member, of places `begin` to `end` - 1. Unless it is alone, the whole warp must call
 * it. */
INLINE maybe stretch_fold(const struct tile_memory *memory, const struct tile_folds *folds, u32 begin,
                          u32 end, struct numbering numbering, struct crew crew)
{
    partial_t fold;
    memset(&fold, 0, sizeof fold);
    if (begin < end)
        fold = share_fold(memory, folds, begin, end, numbering, crew);
    fold = lanes_fold(fold, crew.size, end - begin);
    return begin < end ? just(part_of(partial_lift(fold, end - begin, numbering))) : nothing();
}

#endif
