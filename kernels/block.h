/* The scan of a block's items, where each thread has a run of adjacent ones: two combines for each item, and
 * one warp scan for each thread. THREADS need not be a multiple of the warp's size.
 *
 * Items stay where the includer keeps them, and are visited a pack at a time. It defines THREADS, PACKS
 * (for each thread), PACK_ITEMS, and for this thread's own items:
 *
 *     items_t
 *     void items_read(items_t, u32 pack, part_t *values)
 *     void items_write(items_t, u32 pack, const part_t *values) */
#ifndef SCAND_KERNELS_BLOCK_H
#define SCAND_KERNELS_BLOCK_H

#include "monotonic.h"
#include "partial.h"
#include "warp.h"

enum {
    WARPS = (THREADS + WARP_SIZE - 1) / WARP_SIZE,
    /* Narrow types have hundreds of items to a thread; unrolling them all only slows the compiler. So does
     * unrolling the reading of an index, to a minute. */
    PACKS_UNROLLED = PACKS * PACK_ITEMS > 64 || IS_COSTLY + INDEX_IS_POSITION > 0 ? 1 : PACKS,
};

/* In shared memory. A block barrier must pass before it is used for another scan. */
struct block_scan {
    part_t warp_totals[WARPS];
};

/* ---- One thread ---- */

/* Of its items from that pack on, which is 0 unless they are a loop. */
INLINE part_t thread_fold(items_t items, u32 first)
{
    maybe total = nothing();
    UNROLL_BY(PACKS_UNROLLED)
    for (u32 pack = first; pack < PACKS; pack++) {
        part_t values[PACK_ITEMS];
        items_read(items, pack, values);
        UNROLL
        for (u32 i = 0; i < PACK_ITEMS; i++)
            total = just(extend(total, values[i]));
    }
    return total.value;
}

/* Replaces the items with their scan, which goes on from `running`. */
INLINE void thread_scan(items_t items, maybe running, bool exclusive)
{
    UNROLL_BY(PACKS_UNROLLED)
    for (u32 pack = 0; pack < PACKS; pack++) {
        part_t values[PACK_ITEMS];
        items_read(items, pack, values);
        UNROLL
        for (u32 i = 0; i < PACK_ITEMS; i++) {
            part_t before = running.value;
            running = just(extend(running, values[i]));
            values[i] = exclusive ? before : running.value;
        }
        items_write(items, pack, values);
    }
}

/* What thread_scan's running value would be after `count` items, bit for bit. */
INLINE maybe thread_scan_until(items_t items, maybe running, u32 count)
{
    UNROLL_BY(1)
    for (u32 pack = 0; pack * PACK_ITEMS < count; pack++) {
        part_t values[PACK_ITEMS];
        items_read(items, pack, values);
        UNROLL
        for (u32 i = 0; i < PACK_ITEMS; i++)
            if (pack * PACK_ITEMS + i < count)
                running = just(extend(running, values[i]));
    }
    return running;
}

#if IS_MONOTONIC
INLINE void pack_scan_monotonic(items_t items, u32 pack, struct cursor *cursor, bool may_clamp)
{
    part_t values[PACK_ITEMS];
    items_read(items, pack, values);
    UNROLL
    for (u32 i = 0; i < PACK_ITEMS; i++) {
        cursor_step(cursor, values[i], may_clamp);
        values[i] = cursor->result;
    }
    items_write(items, pack, values);
}

/* Replaces the items with their inclusive scan. The whole warp must call it. */
INLINE void thread_scan_monotonic(items_t items, struct cursor cursor)
{
    if (SELDOM_CLAMPS && simt_ballot(ALL_LANES, cursor.piece.clamps)) {
        UNROLL_BY(1)
        for (u32 pack = 0; pack < PACKS; pack++)
            pack_scan_monotonic(items, pack, &cursor, true);
        return;
    }
    UNROLL_BY(PACKS_UNROLLED)
    for (u32 pack = 0; pack < PACKS; pack++)
        pack_scan_monotonic(items, pack, &cursor, !SELDOM_CLAMPS);
}
#endif

/* ---- The whole block ---- */

/* `count` is at least 1. */
INLINE part_t fold_of_first_warps(const struct block_scan *scan, u32 count)
{
    part_t total = scan->warp_totals[0];
    UNROLL_COMBINES
    for (u32 warp = 1; warp < WARPS; warp++) {
        if (warp >= count)
            break;
        total = part_combine(total, scan->warp_totals[warp]);
    }
    return total;
}

/* The folds of the block's items, up to a thread's own and with them. */
struct thread_folds {
    maybe before;
    part_t after;
};

INLINE u32 warp_width(void)
{
    return THREADS % WARP_SIZE && warp_index() == WARPS - 1 ? THREADS % WARP_SIZE : WARP_SIZE;
}

/* `own` is the fold of the thread's items. Returns that of its warp's so far. Every thread must call it. */
INLINE part_t block_scan_warps(struct block_scan *scan, part_t own)
{
    part_t inclusive = warp_scan(own, warp_width());
    if (lane_index() == warp_width() - 1)
        scan->warp_totals[warp_index()] = inclusive;
    simt_sync_block();
    return inclusive;
}

/* From what that returned. The whole warp must call it. */
INLINE struct thread_folds block_scan_threads(const struct block_scan *scan, part_t inclusive)
{
    part_t exclusive = warp_take(inclusive, lane_index() ? lane_index() - 1 : 0, warp_width());
    maybe earlier_warps = warp_index() ? just(fold_of_first_warps(scan, warp_index())) : nothing();
    struct thread_folds folds = {lane_index() ? just(extend(earlier_warps, exclusive)) : earlier_warps,
                                 extend(earlier_warps, inclusive)};
    return folds;
}

/* The fold of all the block's items, for any thread that asks after block_scan_warps. */
INLINE part_t block_aggregate(const struct block_scan *scan)
{
    return fold_of_first_warps(scan, WARPS);
}

#endif
