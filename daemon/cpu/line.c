/* One pass over memory. A thread takes a tile by ticket, folds it, trades that total for the tile's prefix,
 * and scans the tile while it is still in the cache.
 *
 * A prefix is always the left-to-right fold of the totals before it, so threads cannot change the bits. That
 * fold is advanced by whoever hands in the total it was waiting for, on behalf of all who are queued behind,
 * so a thread that falls asleep while it waits holds up nobody. */
#include "daemon/cpu/line.h"

#include "common/util.h"

/* A tile that waits for its prefix. It lives on its thread's stack. */
struct waiter {
    uint64_t number;
    struct waiter *next;
    sem_t served;
    scand_carry total, prefix;
};

struct line {
    const struct pipeline *pipeline;
    uint64_t tile_count;
    scand_carry
        last; /* a scan's last inclusive result; it also keeps the above off the contended cache lines */

    _Atomic uint64_t tickets;
    sem_t lock;             /* guards the rest */
    struct waiter *waiters; /* in the order of their tiles */
    uint64_t folded;        /* how many tiles are in `prefix` */
    scand_carry prefix;
};

static struct tile load(const struct line *line, uint64_t number, struct scratch *scratch)
{
    const struct pipeline *pipeline = line->pipeline;
    struct tile tile = {.first = number * pipeline->tile_length, .scratch = scratch};
    tile.count = min_u64(pipeline->tile_length, pipeline->plan->count - tile.first);
    tile_load(pipeline, &tile);
    return tile;
}

static bool is_scan(const struct line *line)
{
    return line->pipeline->plan->out.buffer != NULL;
}

/* The last total of a scan would be nobody's prefix. */
static bool needs_total(const struct line *line, uint64_t number)
{
    return !is_scan(line) || number + 1 < line->tile_count;
}

static void trade_total_for_prefix(struct line *line, struct waiter *waiter)
{
    crew_await(&line->lock);
    struct waiter **link = &line->waiters;
    while (*link && (*link)->number < waiter->number)
        link = &(*link)->next;
    waiter->next = *link;
    *link = waiter;

    for (; line->waiters && line->waiters->number == line->folded; line->folded++) {
        struct waiter *first = line->waiters;
        line->waiters = first->next;
        first->prefix = line->prefix;
        pipeline_append(line->pipeline, &line->prefix, &first->total);
        sem_post(&first->served);
    }
    sem_post(&line->lock);
    crew_await(&waiter->served);
}

static uint64_t take_ticket(struct line *line)
{
    return atomic_fetch_add_explicit(&line->tickets, 1, memory_order_relaxed);
}

static void run_tiles(void *argument, void *scratch)
{
    struct line *line = argument;
    const struct pipeline *pipeline = line->pipeline;
    struct waiter waiter;
    sem_init(&waiter.served, 0, 0);
    for (uint64_t number = take_ticket(line), next; number < line->tile_count; number = next) {
        struct tile tile = load(line, number, scratch);
        waiter.number = number;
        waiter.total.has_value = 0;
        if (needs_total(line, number))
            tile_fold(pipeline, &tile, &waiter.total);
        trade_total_for_prefix(line, &waiter);

        next = take_ticket(line); /* now, so that the scan can fetch that tile as it writes this one */
        tile.upcoming = next * pipeline->tile_length;
        if (is_scan(line))
            tile_scan(pipeline, &tile, &waiter.prefix, NULL);
        if (!needs_total(line, number))
            line->last = waiter.prefix;
    }
    sem_destroy(&waiter.served);
}

/* A thread on its own has each prefix in time, so it needs no pass before the scan. Where grouping cannot
 * show, it needs no totals either. */
static void scan_alone(void *argument, void *scratch)
{
    struct line *line = argument;
    const struct pipeline *pipeline = line->pipeline;
    for (uint64_t number = 0; number < line->tile_count; number++) {
        struct tile tile = load(line, number, scratch);
        tile.upcoming = tile.first + tile.count;
        if (pipeline->monoid->is_exact || !needs_total(line, number)) {
            tile_scan(pipeline, &tile, &line->prefix, NULL);
        } else {
            scand_carry running = line->prefix, total = {0};
            tile_scan(pipeline, &tile, &running, &total);
            pipeline_append(pipeline, &line->prefix, &total);
        }
    }
    line->last = line->prefix;
}

void line_on_cores(const struct pipeline *pipeline, struct crew *crew, scand_carry *running)
{
    struct line line = {
        .pipeline = pipeline,
        .tile_count = divide_up(pipeline->plan->count, pipeline->tile_length),
        .last = *running,
        .prefix = *running,
    };
    unsigned threads = crew_threads_for(crew, line.tile_count / TILES_PER_THREAD);
    sem_init(&line.lock, 0, 1);
    crew_run(crew, threads, threads == 1 && is_scan(&line) ? scan_alone : run_tiles, &line);
    sem_destroy(&line.lock);
    *running = is_scan(&line) ? line.last : line.prefix;
}
