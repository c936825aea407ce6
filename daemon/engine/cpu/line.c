#include "daemon/engine/cpu/line.h"

#include <string.h>

#include "daemon/engine/cpu/sink.h"

/* ---- What the line starts from ---- */

static void append_carries(void *argument, void *scratch, uint64_t first, size_t count)
{
    struct line *line = argument;
    const scand_carry *carries = operand_start(&line->pipeline->step->carries);
    for (uint64_t i = first; i < first + count; i++)
        pipeline_append(line->pipeline, scratch, &line->prefix.running, &carries[i]);
}

/* A suspended sum's carry holds its start, and then the sum since. */
static void resume(struct line *line)
{
    size_t size = line->pipeline->monoid->size;
    const scand_carry *carry = operand_start(&line->pipeline->step->carries);
    line->start.has_value = line->prefix.running.has_value = 1;
    memcpy(line->start.accumulator, carry->accumulator, size);
    memcpy(line->prefix.running.accumulator, (const char *)carry->accumulator + size, size);
}

static int fold_carries(struct line *line)
{
    enum { TOGETHER = 16 }; /* a user's operator may be slow */
    const struct step *step = line->pipeline->step;
    if (step->resumes) {
        resume(line);
        return RUN_DONE;
    }
    int state = team_for(line->team, 1, step->carry_count, TOGETHER, append_carries, line);
    if (state == RUN_DONE && line->pipeline->is_nested && step->segments.cut == CUT_NONE) {
        line->start = line->prefix.running;
        line->prefix.running = (scand_carry){0};
    }
    return state;
}

/* ---- Tiles, in one pass over memory. A thread takes a tile by ticket, finds its segments, folds its tail,
 * trades that total for the tile's prefix, and runs the tile while it is still in the cache. ---- */

struct trade {
    struct tile tile;
    scand_carry tail;
    struct prefix before;
};

static bool is_scan(const struct line *line)
{
    return line->pipeline->out.data != NULL;
}

/* No tile follows a scan's last one, so its tail matters only if another job is to resume the scan. */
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
 * change the bits, the scan's own last result is the next prefix. */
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

/* ---- Offsets and elements ---- */

/* A scan's offsets are checked beforehand, since its output may be its input. A reduce saves that pass over
 * memory: its tiles see every offset anyway. */
static int check_offsets(struct line *line)
{
    const struct pipeline *pipeline = line->pipeline;
    const struct step *step = pipeline->step;
    if (step->segments.cut != CUT_BY_OFFSETS)
        return RUN_DONE;
    if (offsets_span_the_input(pipeline))
        return step->out.buffer || step->count == 0 ? offsets_check(&line->search, line->team) : RUN_DONE;
    line->search.has_fallen = true;
    return RUN_DONE;
}

/* Writes all but the total of a line that is not cut. A scan finishes prefix.running only if it suspends. */
static int run_elements(struct line *line)
{
    const struct step *step = line->pipeline->step;
    if (line->search.has_fallen || step->count == 0)
        return RUN_DONE;
    unsigned threads = line->team->run->slots;
    int state = team_run(line->team, threads, line->tile_count, threads == 1 ? run_alone : run_tiles, line);
    if (state == RUN_DONE && step->segments.cut == CUT_BY_OFFSETS)
        line->search.has_fallen = line->is_spoiled || line->prefix.segment != step->segments.count;
    return state;
}

static int name_bad_offset(struct line *line)
{
    return line->search.has_fallen ? offsets_diagnose(&line->search, line->team, line->err) : RUN_DONE;
}

/* ---- What the line comes to ---- */

static void fill_totals(void *argument, void *own, uint64_t first, size_t count)
{
    struct scratch *scratch = own;
    const struct line *line = argument;
    const struct pipeline *pipeline = line->pipeline;
    if (pipeline->starts.data) {
        struct results results = {scratch->totals, scratch->gathered, count, pipeline->lowered, false};
        pipeline_read_starts(pipeline, scratch, first, count, results.data);
        sink_write(pipeline, scratch, results, &pipeline->totals, range_of(first, count));
    } else {
        sink_fill_totals(pipeline, scratch, &line->last, first, count);
    }
}

static int write_totals(struct line *line)
{
    const struct step *step = line->pipeline->step;
    if (!step->out.buffer || !line->last.has_value) { /* a scan's total is its last result */
        line->last = line->start;
        pipeline_append(line->pipeline, line->team->scratch, &line->last, &line->prefix.running);
    }
    enum cut cut = step->segments.cut;
    bool are_left = step->totals.buffer && cut != CUT_BY_MARKS && (cut == CUT_NONE || step->count == 0);
    return team_for(line->team, 1, are_left ? step->segments.count : 0, line->pipeline->tile_length,
                    fill_totals, line);
}

static void suspend(const struct line *line, scand_carry *carry)
{
    size_t size = line->pipeline->monoid->size;
    if (line->start.has_value)
        memcpy(carry->accumulator, line->start.accumulator, size);
    else /* adding -0 changes nothing */
        type_convert(SCAND_C128, &(c128){-0.0, -0.0}, line->pipeline->step->types.acc, carry->accumulator);
    memcpy((char *)carry->accumulator + size, line->prefix.running.accumulator, size);
}

static int write_carry(struct line *line)
{
    const struct step *step = line->pipeline->step;
    if (!step->carry_out.buffer)
        return RUN_DONE;
    scand_carry carry = {.has_value = line->last.has_value};
    if (step->suspends)
        suspend(line, &carry);
    else if (carry.has_value)
        memcpy(carry.accumulator, line->last.accumulator, line->pipeline->monoid->size);
    memcpy(operand_start(&step->carry_out), &carry, sizeof carry);
    return RUN_DONE;
}

/* ---- All the passes ---- */

void line_init(struct line *line, const struct pipeline *pipeline, struct team *team)
{
    *line = (struct line){
        .prefix = {.running = pipeline_start_of(pipeline, team->scratch, 0), .start = &line->start},
        .pipeline = pipeline,
        .team = team,
        .tile_count = cuts_count_tiles(pipeline),
        .search.pipeline = pipeline};
    handoff_init(&line->handoff, trade_tail_for_prefix, line);
}

int line_advance(struct line *line, struct outcome *outcome, scand_error *err)
{
    static int (*const passes[])(struct line *) = {fold_carries,    check_offsets, run_elements,
                                                   name_bad_offset, write_totals,  write_carry};
    line->err = err;
    for (; line->passes_done < COUNT_OF(passes); line->passes_done++) {
        int state = passes[line->passes_done](line);
        if (state != RUN_DONE)
            return state;
    }
    if (line->pipeline->step->segments.counts_runs)
        outcome->segments = line->prefix.segment;
    return RUN_DONE;
}
