/* Kernels that each call one collective. The test defines PROBE, THREADS, GROUPS, GROUP_ITEMS and an
 * operator. */
#include "part.h"

#include "probe.h"

typedef acc_t *items_t;

INLINE void items_read(items_t items, u32 group, acc_t *values)
{
    memcpy(values, items + group * GROUP_ITEMS, sizeof(acc_t[GROUP_ITEMS]));
}

INLINE void items_write(items_t items, u32 group, const acc_t *values)
{
    memcpy(items + group * GROUP_ITEMS, values, sizeof(acc_t[GROUP_ITEMS]));
}

#include "block.h"
#include "lookback.h"

struct probe_shared {
    struct block_scan scan;
    struct lookback lookback;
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
    acc_t *items = (acc_t *)simt_global(job->items) + simt_thread() * GROUPS * GROUP_ITEMS;
    maybe prefix = job->prefix ? just(*(const acc_t *)simt_global(job->prefix)) : nothing();
    ((acc_t *)simt_global(job->aggregates))[simt_thread()] =
        block_scan(&shared->scan, items, prefix, job->exclusive);
}

/* A tile is one item. Those that look back replace theirs with the inclusive prefix. */
INLINE void probe_lookback(const struct probe_job *job, struct probe_shared *shared)
{
    if (simt_thread() == 0)
        shared->tile = take_ticket(&job->chain);
    simt_sync_block();
    u32 tile = shared->tile;
    acc_t *item = (acc_t *)simt_global(job->items) + tile;
    acc_t total = *item;
    if (simt_thread() == 0)
        state_publish(&job->chain, tile, tile ? STATE_TOTAL : STATE_PREFIX, total);
    if (tile == 0 || tile % job->width)
        return;
    acc_t prefix = look_back(&shared->lookback, &job->chain, tile);
    if (simt_thread() == 0) {
        *item = combine(prefix, total);
        state_publish(&job->chain, tile, STATE_PREFIX, *item);
    }
}

SIMT_KERNEL(probe, PROBE, struct probe_job, struct probe_shared, THREADS, THREADS *GROUPS *GROUP_ITEMS,
            STATE_CELLS)
