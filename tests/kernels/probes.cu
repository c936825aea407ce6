/* Kernels that each call one collective. The test defines PROBE, THREADS, GROUPS, PACK_ITEMS and an
 * operator. */
#define HAS_IDENTITY 1
#define IS_MONOTONIC 0
#define IS_EXACT 0
#define IS_CUT 0
#define WRITES_SCAN 1
#define INDEX_IS_POSITION 0
#define HAS_STARTS 0
#include "part.h"

#include "probe.h"

typedef acc_t *items_t;

INLINE void items_read(items_t items, u32 pack, acc_t *values)
{
    memcpy(values, items + pack * PACK_ITEMS, sizeof(acc_t[PACK_ITEMS]));
}

INLINE void items_write(items_t items, u32 pack, const acc_t *values)
{
    memcpy(items + pack * PACK_ITEMS, values, sizeof(acc_t[PACK_ITEMS]));
}

#include "block.h"
#include "lookback.h"

struct probe_shared {
    struct block_scan scan;

    u32 tile;
};

INLINE void probe_warp(const struct probe_job *job, struct probe_shared *shared)
{
    acc_t *item = (acc_t *)simt_global(job->items) + simt_thread();
    if (lane_index() < job->width)
        *item = warp_scan(*item, job->width);
}

INLINE void probe_block(const struct probe_job *job, struct probe_shared *shared)
{
    acc_t *items = (acc_t *)simt_global(job->items) + simt_thread() * PACKS * PACK_ITEMS;
    maybe prefix = job->prefix ? just(*(const acc_t *)simt_global(job->prefix)) : nothing();
    maybe earlier_threads =
        block_scan_threads(&shared->scan, block_scan_warps(&shared->scan, thread_fold(items, 0))).before;
    thread_scan(items, join(prefix, earlier_threads), job->exclusive);
    ((acc_t *)simt_global(job->aggregates))[simt_thread()] = block_aggregate(&shared->scan);
}

/* A tile is one item. Those that look back replace theirs with the inclusive prefix. */
INLINE void probe_lookback(const struct probe_job *job, struct probe_shared *shared)
{
    if (simt_thread() == 0)
        shared->tile = take_ticket(&job->states);
    simt_sync_block();
    u32 tile = shared->tile;
    acc_t *item = (acc_t *)simt_global(job->items) + tile;
    struct link link = {tile, *item, tile % job->width == 0, false, nothing()};
    struct prefixes found = look_back(&job->states, link);
    simt_sync_block();
    if (simt_thread() == 0 && link.needs_prefix)
        *item = extend(found.before_tile, link.total);
}

SIMT_KERNEL(probe, PROBE, struct probe_job, struct probe_shared, THREADS, THREADS *PACKS *PACK_ITEMS,
            STATE_CELLS)
