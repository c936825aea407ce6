#include "daemon/plan/steps.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/util.h"
#include "daemon/plan/passes.h"

enum { MOST_STEPS = 3 };

/* What a plan of several steps has on the heap. */
struct lists {
    struct step steps[MOST_STEPS];
    struct buffer temporaries[1];
    struct field fields[]; /* for each step, as many as the whole has */
};

static uint32_t count_fields(const struct step *step)
{
    return step->in.field_count + step->out.field_count + step->totals.field_count;
}

/* It begins as a copy of the whole job. */
static struct step *add_step(struct plan *plan)
{
    struct lists *lists = (struct lists *)(void *)plan->steps;
    struct field *fields = lists->fields + (size_t)plan->step_count * count_fields(&plan->whole);
    struct step *step = &plan->steps[plan->step_count++];
    *step = plan->whole;
    for (struct operand *operand = step->operands; operand < step->operands + OPERAND_LIMIT; operand++) {
        if (operand->fields)
            operand->fields = memcpy(fields, operand->fields, operand->field_count * sizeof *fields);
        fields += operand->field_count;
    }
    return step;
}

static struct operand add_temporary(struct plan *plan, uint64_t count, uint32_t element_size)
{
    struct buffer *buffer = &plan->temporaries[plan->temporary_count++];
    *buffer = (struct buffer){.size = count * element_size};
    return (struct operand){buffer, .layout.stride = element_size};
}

static struct step *without_totals(struct step *step)
{
    step->totals = step->run_keys = (struct operand){0};
    step->segments.counts_runs = false;
    if (step->segments.cut == CUT_BY_MARKS)
        step->segments.count = 0;
    return step;
}

static struct step *as_forward_reduce(struct step *step)
{
    step->out = (struct operand){0};
    step->exclusive = false;
    reverse_step(step);
    return step;
}

/* ---- Totals by marks: the first run scanned is the client's last, so their number places it ---- */

static void count_runs_first(struct plan *plan)
{
    without_totals(as_forward_reduce(add_step(plan)))->segments.counts_runs = true;
    add_step(plan);
}

static void place_runs_backwards(struct step *step, uint64_t count)
{
    step->segments.count = count;
    reverse_operand(&step->totals, count);
    reverse_operand(&step->run_keys, count);
}

/* ---- Positions in segments: they count from the element that is scanned last ---- */

static bool holds_exactly(uint32_t type, int64_t number)
{
    c128 held;
    int64_t back;
    type_convert(SCAND_I64, &number, type, &held);
    type_convert(type, &held, SCAND_I64, &back);
    return back == number;
}

/* -1, and every position in a line. A float that holds two neighbours holds every integer below them. */
static bool holds_positions(uint32_t type, uint64_t line_length)
{
    int64_t last = (int64_t)line_length - 1;
    return type_info(type)->class != TYPE_UNSIGNED && holds_exactly(type, last) &&
           holds_exactly(type, last - 1);
}

/* A scan finds positions along the axis, which wait in the output if it can hold them, and a forward one
 * takes each segment's start off. Totals come first, because the scan may overwrite its input. */
static void rebase_positions_last(struct plan *plan)
{
    const struct step *whole = &plan->whole;
    if (whole->totals.buffer)
        as_forward_reduce(add_step(plan));

    struct step *scan = without_totals(add_step(plan));
    if (whole->out.fields || !holds_positions(whole->types.out, whole->line_length)) {
        scan->out = add_temporary(plan, whole->count, sizeof(int64_t));
        scan->types.out = SCAND_I64;
    }

    struct step *rebase = without_totals(add_step(plan));
    rebase->op = &op_latest;
    rebase->in = scan->out;
    rebase->types = (struct job_types){scan->types.out, SCAND_I64, whole->types.out};
    rebase->exclusive = rebase->skip_nan = false;
    reverse_step(rebase);
}

/* ---- Which job takes which ---- */

int steps_divide(struct plan *plan, scand_error *err)
{
    const struct step *whole = &plan->whole;
    if (whole->index_step != -1 || !(cut_shifts_positions(whole) || whole->segments.counts_runs))
        return 0;
    struct lists *lists = malloc(sizeof *lists + sizeof(struct field) * MOST_STEPS * count_fields(whole));
    if (!lists)
        return fail(err, SCAND_ERR_NO_MEMORY, "the daemon is out of memory for a job's steps");
    plan->step_count = 0;
    plan->steps = lists->steps;
    plan->temporaries = lists->temporaries;
    (cut_shifts_positions(whole) ? rebase_positions_last : count_runs_first)(plan);
    return 0;
}

static int check_room(const struct step *whole, uint64_t found, scand_error *err)
{
    bool is_select = whole->kind == STEP_SELECT;
    if (whole->segments.counts_runs && found > whole->segments.count)
        return fail(err, SCAND_ERR_INVALID,
                    "segment_count: the output has room for %" PRIu64 ", but there are %" PRIu64 " segments",
                    whole->segments.count, found);
    if (is_select && (whole->out.buffer || whole->positions.buffer) && found > whole->segments.count)
        return fail(err, SCAND_ERR_INVALID, "room is %" PRIu64 ", but the number kept is %" PRIu64,
                    whole->segments.count, found);
    if (is_select && whole->others.buffer && whole->count - found > whole->others_room)
        return fail(err, SCAND_ERR_INVALID,
                    "others_room is %" PRIu64 ", but the number of others is %" PRIu64, whole->others_room,
                    whole->count - found);
    return 0;
}

int steps_record(struct plan *plan, const struct outcome *outcome, struct progress *progress,
                 scand_error *err)
{
    const struct step *whole = &plan->whole;
    progress->outcome.engine_ns += outcome->engine_ns;
    /* A step that does not count the runs reports none. */
    progress->outcome.segments = max_u64(progress->outcome.segments, outcome->segments);
    struct step *next = ++progress->steps_done < plan->step_count ? &plan->steps[progress->steps_done] : NULL;
    if (check_room(whole, outcome->segments, err) < 0)
        return SCAND_ERR_INVALID;
    if (next && next->segments.counts_runs)
        place_runs_backwards(next, outcome->segments);
    return outcome->missed_identity ? user_fail_for_identity(whole, err) : 0;
}
