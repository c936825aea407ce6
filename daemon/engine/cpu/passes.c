#include "daemon/engine/cpu/passes.h"

#include <string.h>

#include "common/util.h"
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

static int fold_carries(struct passes *passes)
{
    enum { TOGETHER = 16 }; /* a user's operator may be slow */
    struct line *line = &passes->line;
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

/* ---- The elements ---- */

/* A scan's offsets are checked beforehand, since its output may be its input. A reduce saves that pass over
 * memory: its tiles see every offset anyway. */
static int check_offsets(struct passes *passes)
{
    const struct pipeline *pipeline = passes->line.pipeline;
    const struct step *step = pipeline->step;
    if (step->segments.cut != CUT_BY_OFFSETS)
        return RUN_DONE;
    if (offsets_span_the_input(pipeline))
        return step->out.buffer || step->count == 0 ? offsets_check(&passes->search, passes->line.team)
                                                    : RUN_DONE;
    passes->search.has_fallen = true;
    return RUN_DONE;
}

static int run_elements(struct passes *passes)
{
    struct line *line = &passes->line;
    const struct step *step = line->pipeline->step;
    if (passes->search.has_fallen || step->count == 0)
        return RUN_DONE;
    int state = line_advance(line);
    if (state == RUN_DONE && step->segments.cut == CUT_BY_OFFSETS)
        passes->search.has_fallen = line->is_spoiled || line->prefix.segment != step->segments.count;
    return state;
}

static int name_bad_offset(struct passes *passes)
{
    return passes->search.has_fallen ? offsets_diagnose(&passes->search, passes->line.team, passes->err)
                                     : RUN_DONE;
}

/* ---- What the line comes to ---- */

static void fill_totals(void *argument, void *scratch, uint64_t first, size_t count)
{
    const struct line *line = argument;
    sink_fill_totals(line->pipeline, scratch, &line->last, first, count);
}

static int write_totals(struct passes *passes)
{
    struct line *line = &passes->line;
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

static int write_carry(struct passes *passes)
{
    const struct line *line = &passes->line;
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

/* ---- All of them ---- */

void passes_init(struct passes *passes, const struct pipeline *pipeline, struct team *team)
{
    line_init(&passes->line, pipeline, team);
    passes->search = (struct offset_search){.pipeline = pipeline};
    passes->done_count = 0;
}

int passes_advance(struct passes *passes, struct outcome *outcome, scand_error *err)
{
    static int (*const list[])(struct passes *) = {fold_carries,    check_offsets, run_elements,
                                                   name_bad_offset, write_totals,  write_carry};
    passes->err = err;
    for (; passes->done_count < COUNT_OF(list); passes->done_count++) {
        int state = list[passes->done_count](passes);
        if (state != RUN_DONE)
            return state;
    }
    const struct segments *segments = &passes->line.pipeline->step->segments;
    if (segments->cut == CUT_BY_MARKS)
        outcome->segments = segments->counts_runs ? passes->line.prefix.segment : 0;
    return RUN_DONE;
}
