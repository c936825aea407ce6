/* One pass over memory. A thread takes a tile by ticket, finds its segments, folds its tail, trades that
 * total for the tile's prefix, and runs the tile while it is still in the cache. */
#include "daemon/engine/cpu/line.h"

#include "daemon/engine/cpu/cuts.h"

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
    for (uint64_t number = team_take_ticket(line->team), next; number < line->tile_count; number = next) {
        load(line, number, &trade);
        if (needs_tail(line, number))
            tile_fold_tail(line->pipeline, tile, &trade.tail);
        handoff_pass(&line->handoff, number, &trade);

        next = team_take_ticket(line->team); /* now, so that the loops can fetch it during this one */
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
    for (uint64_t number; (number = team_take_ticket(line->team)) < line->tile_count;) {
        load(line, number, &trade);
        tile->lead = 1;
        tile_run(line->pipeline, tile, &line->prefix, &line->last,
                 needs_tails && needs_tail(line, number) ? &trade.tail : NULL);
        trade_tail_for_prefix(line, &trade);
        if (!needs_tails)
            line->prefix.running = line->last;
    }
}

void line_init(struct line *line, const struct pipeline *pipeline, struct team *team)
{
    *line = (struct line){.prefix = {.running = pipeline->init, .start = &line->start},
                          .pipeline = pipeline,
                          .team = team,
                          .tile_count = cuts_count_tiles(pipeline)};
    handoff_init(&line->handoff, trade_tail_for_prefix, line);
}

int line_advance(struct line *line)
{
    unsigned threads = line->team->run->slots;
    return team_run(line->team, threads, line->tile_count, threads == 1 ? run_alone : run_tiles, line);
}
