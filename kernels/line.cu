/* The line kernel: scans a line of elements in one pass, or with WRITES_SCAN 0, only reduces it.
 *
 * A block takes a ticket, loads that tile, folds it, looks back for the fold of the tiles before it, scans it
 * from there and stores it. When there are fewer blocks than tiles, it then takes another ticket. */
#include "tile.h"

#include "block.h"
#include "carry.h"
#include "lookback.h"

/* A reduce needs only the last tile's prefix. A few others work theirs out to keep its way back short, and
 * the rest leave as soon as they have published their totals. */
enum { REDUCE_LOOKS_BACK_EVERY = 32 };

struct line_shared {
    struct tile_memory memory;
    struct block_scan scan;
    struct lookback lookback;
    maybe prefix; /* of all before this tile */
    u32 tile;
};

INLINE struct span tile_span(const struct line_job *job, struct strided array, u32 tile)
{
    return span_of(array, job->count, (u64)tile * TILE_ITEMS, TILE_ITEMS);
}

INLINE bool is_last(const struct line_job *job, u32 tile)
{
    return tile == job->chain.tiles - 1;
}

INLINE bool blocks_repeat(const struct line_job *job)
{
    return simt_block_count() < job->chain.tiles;
}

/* Returns the block's next tile, already on its way, or a number past the last. */
INLINE u32 take_tile(const struct line_job *job, struct line_shared *shared)
{
    if (simt_thread() == 0) {
        /* Blocks that repeat each take one ticket too many. */
        u32 tickets = job->chain.tiles + (blocks_repeat(job) ? simt_block_count() : 0);
        u32 tile = simt_take_ticket((u32 *)simt_global(job->chain.ticket), tickets - 1);
        tile_load_start(&shared->memory, tile_span(job, job->in, tile));
        shared->tile = tile;
    }
    simt_sync_block();
    return shared->tile;
}

/* Publishes this tile's states, and leaves its prefix in shared memory. The first warp calls it. */
INLINE void link_tile(const struct line_job *job, struct line_shared *shared, u32 tile, bool needs_prefix)
{
    bool is_leader = lane_index() == 0;
    acc_t total = block_aggregate(&shared->scan);
    maybe prefix = nothing();
    if (tile > 0) {
        if (is_leader)
            tile_publish(&job->chain, tile, TILE_HAS_TOTAL, total);
        if (!needs_prefix)
            return;
        prefix = just(look_back(&shared->lookback, &job->chain, tile));
    } else if (is_leader) {
        prefix = carries_fold(job->has_init ? just(acc_from_words(job->init)) : nothing(), job->carries,
                              job->carry_count);
    }
    if (is_leader) {
        tile_publish(&job->chain, tile, TILE_HAS_PREFIX, extend(prefix, total));
        shared->prefix = prefix;
    }
}

/* The thread that owns the last element writes the total, and so gives it that element's bits. */
INLINE void finish_line(const struct line_job *job, struct line_shared *shared, items_t items, maybe start,
                        u32 count)
{
    u32 owner = count ? (count - 1) / THREAD_ITEMS : 0;
    if (simt_thread() != owner)
        return;
    maybe total = thread_scan_until(items, start, count - owner * THREAD_ITEMS);
    if (job->total)
        *(out_t *)simt_global(job->total) = store(total.value);

    /* After a whole tile, the next slice must start from just what the next tile would have. */
    if (count == TILE_ITEMS)
        total = just(extend(shared->prefix, block_aggregate(&shared->scan)));
    if (job->carry_out)
        carry_write(job->carry_out, total);
}

INLINE void run_tile(const struct line_job *job, struct line_shared *shared, u32 tile, u32 *bulk_loads)
{
    struct span in = tile_span(job, job->in, tile);
    u64 first_index = job->first_index + (u64)tile * TILE_ITEMS * (u64)job->index_step;
    items_t items = tile_items(&shared->memory, first_index, job->index_step);
    bool needs_prefix = WRITES_SCAN || is_last(job, tile) || tile % REDUCE_LOOKS_BACK_EVERY == 0;

    tile_load_finish(&shared->memory, in, bulk_loads);
    maybe earlier_threads = block_scan_threads(&shared->scan, items);
    if (warp_index() == 0)
        link_tile(job, shared, tile, needs_prefix);
    if (!WRITES_SCAN && !is_last(job, tile))
        return;
    simt_sync_block();

    maybe start = join(shared->prefix, earlier_threads);
    if (is_last(job, tile))
        finish_line(job, shared, items, start, in.count);
    if (WRITES_SCAN) {
        thread_scan(items, start, job->exclusive);
        tile_store(&shared->memory, tile_span(job, job->out, tile));
    }
}

INLINE void run_line(const struct line_job *job, struct line_shared *shared)
{
    if (simt_thread() == 0)
        simt_arrival_init(&shared->memory.arrival);
    u32 bulk_loads = 0;
    for (u32 tile; (tile = take_tile(job, shared)) < job->chain.tiles;) {
        run_tile(job, shared, tile, &bulk_loads);
        if (!blocks_repeat(job))
            break;
        simt_bulk_fence();
        simt_sync_block();
    }
}

SIMT_KERNEL(line, run_line, struct line_job, struct line_shared, THREADS, TILE_ITEMS)
