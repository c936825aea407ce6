/* The scan of a block's items, where each thread has a run of adjacent ones: two combines for each item, and
 * one warp scan for each thread. THREADS need not be a multiple of the warp's size.
 *
 * Items stay where the includer keeps them, and are visited a group at a time. It defines THREADS, GROUPS
 * (for each thread), GROUP_ITEMS, and for this thread's own items:
 *
 *     items_t
 *     void items_read(items_t, u32 group, part_t *values)
 *     void items_write(items_t, u32 group, const part_t *values) */
#ifndef SCAND_KERNELS_BLOCK_H
#define SCAND_KERNELS_BLOCK_H

#include "prefix.h"
#include "warp.h"

enum {
    WARPS = (THREADS + WARP_SIZE - 1) / WARP_SIZE,
    /* Narrow types have hundreds of items to a thread; unrolling them all only slows the compiler. */
    GROUPS_UNROLLED = GROUPS * GROUP_ITEMS <= 64 ? GROUPS : 1,
};

/* In shared memory. A block barrier must pass before it is used for another scan. */
struct block_scan {
    part_t warp_totals[WARPS];
};

/* ---- One thread ---- */

INLINE part_t thread_fold(items_t items)
{
    maybe total = nothing();
    UNROLL_BY(GROUPS_UNROLLED)
    for (u32 group = 0; group < GROUPS; group++) {
        part_t values[GROUP_ITEMS];
        items_read(items, group, values);
        UNROLL
        for (u32 i = 0; i < GROUP_ITEMS; i++)
            total = just(extend(total, values[i]));
    }
    return total.value;
}

/* Replaces the items with their scan. */
INLINE void thread_scan(items_t items, prefix_t prefix, bool exclusive)
{
    maybe running = running_start(&prefix);
    part_t result = prefix.fold.value;
    UNROLL_BY(GROUPS_UNROLLED)
    for (u32 group = 0; group < GROUPS; group++) {
        part_t values[GROUP_ITEMS];
        items_read(items, group, values);
        UNROLL
        for (u32 i = 0; i < GROUP_ITEMS; i++) {
            part_t before = result;
            running = just(extend(running, values[i]));
            result = running_result(&prefix, running.value);
            values[i] = exclusive ? before : result;
        }
        items_write(items, group, values);
    }
}

/* What thread_scan's last result would be after `count` items, bit for bit. */
INLINE maybe thread_scan_until(items_t items, prefix_t prefix, u32 count)
{
    maybe running = running_start(&prefix);
    UNROLL_BY(1)
    for (u32 group = 0; group * GROUP_ITEMS < count; group++) {
        part_t values[GROUP_ITEMS];
        items_read(items, group, values);
        UNROLL
        for (u32 i = 0; i < GROUP_ITEMS; i++)
            if (group * GROUP_ITEMS + i < count)
                running = just(extend(running, values[i]));
    }
    return count ? just(running_result(&prefix, running.value)) : prefix.fold;
}

/* ---- The whole block ---- */

/* `count` is at least 1. */
INLINE part_t fold_of_first_warps(const struct block_scan *scan, u32 count)
{
    part_t total = scan->warp_totals[0];
    UNROLL
    for (u32 warp = 1; warp < WARPS; warp++) {
        if (warp >= count)
            break;
        total = part_combine(total, scan->warp_totals[warp]);
    }
    return total;
}

/* Gives each thread its prefix within the block. Every thread must call it. */
INLINE prefix_t block_scan_threads(struct block_scan *scan, items_t items)
{
    u32 width = THREADS % WARP_SIZE && warp_index() == WARPS - 1 ? THREADS % WARP_SIZE : WARP_SIZE;
    part_t inclusive = warp_scan(thread_fold(items), width);
    part_t exclusive = warp_shift(inclusive, 1, width);
    if (lane_index() == width - 1)
        scan->warp_totals[warp_index()] = inclusive;
    simt_sync_block();

    maybe earlier_warps = warp_index() ? just(fold_of_first_warps(scan, warp_index())) : nothing();
    prefix_t prefix = prefix_after(LEVEL_THREADS, lane_index() ? just(exclusive) : nothing(), prefix_none());
    return prefix_after(LEVEL_WARPS, earlier_warps, prefix);
}

/* The fold of all the block's items, for any thread that asks after block_scan_threads. */
INLINE part_t block_aggregate(const struct block_scan *scan)
{
    return fold_of_first_warps(scan, WARPS);
}

#endif
