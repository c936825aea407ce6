#include "daemon/engine/cpu/fold.h"

#include <string.h>

#include "common/error.h"
#include "daemon/engine/cpu/columns.h"
#include "daemon/engine/cpu/line.h"
#include "daemon/engine/cpu/offsets.h"

enum { CARRIES_TOGETHER = 16 }; /* a user's operator may be slow */

struct lines {
    const struct pipeline *pipeline;
    scand_carry start; /* see struct prefix */
    struct prefix prefix;
    scand_carry total;
};

static void append_carries(void *argument, void *scratch, uint64_t first, size_t count)
{
    struct lines *lines = argument;
    const scand_carry *carries = operand_start(&lines->pipeline->step->carries);
    for (uint64_t i = first; i < first + count; i++)
        pipeline_append(lines->pipeline, scratch, &lines->prefix.running, &carries[i]);
}

/* A suspended sum's carry holds its start, and then the sum since. */
static void resume(struct lines *lines)
{
    size_t size = lines->pipeline->monoid->size;
    const scand_carry *carry = operand_start(&lines->pipeline->step->carries);
    lines->start.has_value = lines->prefix.running.has_value = 1;
    memcpy(lines->start.accumulator, carry->accumulator, size);
    memcpy(lines->prefix.running.accumulator, (const char *)carry->accumulator + size, size);
}

static void suspend(const struct lines *lines, scand_carry *carry)
{
    size_t size = lines->pipeline->monoid->size;
    if (lines->start.has_value)
        memcpy(carry->accumulator, lines->start.accumulator, size);
    else /* adding -0 changes nothing */
        type_convert(SCAND_C128, &(c128){-0.0, -0.0}, lines->pipeline->step->types.acc, carry->accumulator);
    memcpy((char *)carry->accumulator + size, lines->prefix.running.accumulator, size);
}

static int start_lines(struct lines *lines, struct shift *shift)
{
    const struct step *step = lines->pipeline->step;
    if (step->resumes) {
        resume(lines);
        return 0;
    }
    int status = shift_run_pieces(shift, 1, step->carry_count, CARRIES_TOGETHER, append_carries, lines);
    if (lines->pipeline->is_nested && step->segments.cut == CUT_NONE) {
        lines->start = lines->prefix.running;
        lines->prefix.running = (scand_carry){0};
    }
    return status;
}

/* Writes the one total as each of these totals. */
static void fill_totals(void *argument, void *scratch, uint64_t first, size_t count)
{
    const struct lines *lines = argument;
    const struct pipeline *pipeline = lines->pipeline;
    scand_carry result, spare;
    pipeline_put_result(pipeline, scratch, &lines->total, result.accumulator);
    struct results results = {result.accumulator, spare.accumulator, 1, pipeline->loops_out, false};
    sequence_fill(&pipeline->totals, first, count, pipeline_finish(pipeline, scratch, results, NULL));
}

static void write_carry(const struct lines *lines)
{
    const struct pipeline *pipeline = lines->pipeline;
    scand_carry carry = {.has_value = lines->total.has_value};
    if (pipeline->step->suspends)
        suspend(lines, &carry);
    else if (carry.has_value)
        memcpy(carry.accumulator, lines->total.accumulator, pipeline->monoid->size);
    memcpy(operand_start(&pipeline->step->carry_out), &carry, sizeof carry);
}

/* A scan's offsets are checked beforehand, since its output may be its input. A reduce saves that pass over
 * memory: its tiles see every offset anyway. */
static int run_elements(struct lines *lines, struct shift *shift)
{
    const struct pipeline *pipeline = lines->pipeline;
    struct prefix *prefix = &lines->prefix;
    const struct step *step = pipeline->step;
    bool has_offsets = step->segments.cut == CUT_BY_OFFSETS, is_spoiled = false;
    int status = 0;
    if (has_offsets && !offsets_span_the_input(pipeline))
        return offsets_diagnose(pipeline, shift);
    if (has_offsets && (step->out.buffer || step->count == 0))
        status = offsets_check(pipeline, shift);
    if (status < 0 || step->count == 0)
        return status;

    status = line_on_cores(pipeline, shift, prefix, &lines->total, &is_spoiled);
    if (status == 0 && has_offsets && (is_spoiled || prefix->segment != step->segments.count))
        return offsets_diagnose(pipeline, shift);
    return status;
}

static int run_lines(const struct pipeline *pipeline, struct shift *shift, struct outcome *outcome)
{
    const struct step *step = pipeline->step;
    const struct segments *segments = &step->segments;
    struct lines lines = {pipeline, .prefix = {.running = pipeline->init, .start = &lines.start}};
    int status = start_lines(&lines, shift);
    if (status == 0)
        status = run_elements(&lines, shift);
    if (status < 0)
        return status;

    if (!lines.total.has_value) { /* a scan's is its last result */
        lines.total = lines.start;
        pipeline_append(pipeline, crew_scratch(shift->crew), &lines.total, &lines.prefix.running);
    }
    if (segments->cut == CUT_BY_MARKS)
        outcome->segments = segments->counts_runs ? lines.prefix.segment : 0;
    else if (step->totals.buffer && (segments->cut == CUT_NONE || step->count == 0))
        status = shift_run_pieces(shift, 1, segments->count, pipeline->tile_length, fill_totals, &lines);
    if (status == 0 && step->carry_out.buffer)
        write_carry(&lines);
    return status;
}

int fold_on_cores(const struct step *step, struct isa_loops isa, struct shift *shift, struct outcome *outcome)
{
    struct pipeline pipeline;
    size_t scratch_size = pipeline_init(&pipeline, step, isa);
    if (!crew_reserve(shift->crew, scratch_size))
        return fail(shift->err, SCAND_ERR_NO_MEMORY, "no memory for the %zu bytes that each thread needs",
                    scratch_size);
    pipeline_read_init(&pipeline, crew_scratch(shift->crew));

    outcome->segments = step->segments.count;
    int status = step->width ? columns_on_cores(&pipeline, shift) : run_lines(&pipeline, shift, outcome);
    outcome->missed_identity = pipeline.user && pipeline.user->missed_identity;
    return status;
}
