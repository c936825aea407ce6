/* One pass over memory. A thread takes a tile by ticket, finds its segments, folds its tail, trades that
 * total for the tile's prefix, and runs the tile while it is still in the cache. */
#include "daemon/engine/cpu/line.h"

#include "daemon/engine/cpu/cuts.h"
#include "daemon/engine/cpu/handoff.h"

struct line {
    struct handoff handoff;
    struct prefix prefix; /* the hand-off's step alone touches these two */
    bool is_spoiled;

    scand_carry last; /* a scan's last inclusive result; it keeps the rest off the contended cache lines */
    const struct pipeline *pipeline;
    struct shift *shift;
    uint64_t tile_count;
};

struct trade {
    struct tile tile;
    scand_carry tail;
    struct prefix before;
};

static bool is_scan(const struct line *line)
{
    return line->pipeline->out.data != NULL;
}

/* The last tail of a scan would be nobody's prefix, unless another job is to resume it. */
static bool needs_tail(const struct line *line, uint64_t number)
{
    return !is_scan(line) || number + 1 < line->tile_count || line->pipeline->step->suspends;
}

static void load(const struct line *line, uint64_t number, struct trade *trade)
{
    cuts_find(line->pipeline, number, &trade->tile);
    tile_load(line->pipeline, &trade->tile);
    trade->tail.has_value = 0;
}

static void trade_tail_for_prefix(void *job, void *argument)
{
    struct line *line = job;
    struct trade *trade = argument;
    if (line->pipeline->step->segments.cut == CUT_BY_OFFSETS)
        line->is_spoiled |= trade->tile.is_spoiled || trade->tile.segment != line->prefix.segment;
    trade->before = line->prefix;
    tile_advance(line->pipeline, &trade->tile, &trade->tail, &line->prefix);
}

static void run_tiles(void *argument, void *scratch)
{
    struct line *line = argument;
    struct trade trade = {.tile.scratch = scratch};
    struct tile *tile = &trade.tile;
    for (uint64_t number = shift_take_ticket(line->shift), next; number < line->tile_count; number = next) {
        load(line, number, &trade);
        if (needs_tail(line, number))
            tile_fold_tail(line->pipeline, tile, &trade.tail);
        handoff_pass(&line->handoff, number, &trade);

        next = shift_take_ticket(line->shift); /* now, so that the loops can fetch it during this one */
        tile->lead = next - number;
        scand_carry running;
        tile_run(line->pipeline, tile, &trade.before, &running, NULL);
        if (is_scan(line) && number + 1 == line->tile_count)
            line->last = running;
    }
}

/* A thread on its own has each prefix in time, so it needs no pass before the scan. Where grouping cannot
 * show, the scan's own last result is the next prefix. */
static void run_alone(void *argument, void *scratch)
{
    struct line *line = argument;
    bool needs_tails = !is_scan(line) || !line->pipeline->monoid->is_exact;
    struct trade trade = {.tile.scratch = scratch};
    struct tile *tile = &trade.tile;
    for (uint64_t number; (number = shift_take_ticket(line->shift)) < line->tile_count;) {
        load(line, number, &trade);
        tile->lead = 1;
        tile_run(line->pipeline, tile, &line->prefix, &line->last,
                 needs_tails && needs_tail(line, number) ? &trade.tail : NULL);
        trade_tail_for_prefix(line, &trade);
        if (!needs_tails)
            line->prefix.running = line->last;
    }
}

int line_on_cores(const struct pipeline *pipeline, struct shift *shift, struct prefix *prefix,
                  scand_carry *last, bool *is_spoiled)
{
    struct line line = {
        .pipeline = pipeline, .shift = shift, .tile_count = cuts_count_tiles(pipeline), .prefix = *prefix};
    unsigned threads = crew_threads_for(shift->crew, line.tile_count / TILES_PER_THREAD);
    handoff_init(&line.handoff, trade_tail_for_prefix, &line);
    int status = shift_run(shift, threads, line.tile_count, threads == 1 ? run_alone : run_tiles, &line);
    handoff_destroy(&line.handoff);
    *prefix = line.prefix;
    if (is_scan(&line))
        *last = line.last;
    *is_spoiled = line.is_spoiled;
    return status;
}
