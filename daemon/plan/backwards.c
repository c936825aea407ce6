/* Reverse folds that need, at their first elements, something that is known only at their last. */
#include "daemon/plan/draft.h"
#include "daemon/plan/passes.h"

static struct step *without_totals(struct step *step)
{
    step->totals = step->run_keys = (struct operand){0};
    step->segments.counts_runs = false;
    if (step->segments.cut == CUT_BY_MARKS && !step->width)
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

static void count_runs_first(struct plan *plan, const struct step *fold)
{
    without_totals(as_forward_reduce(draft_add(plan, fold)))->segments.counts_runs = true;
    draft_add(plan, fold);
}

void backwards_place_runs(struct step *step, uint64_t count)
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
static void rebase_positions_last(struct plan *plan, const struct step *fold)
{
    if (fold->totals.buffer)
        as_forward_reduce(draft_add(plan, fold));

    struct step *scan = without_totals(draft_add(plan, fold));
    if (fold->out.fields || !holds_positions(fold->types.out, fold->line_length)) {
        scan->out = draft_temporary_like(plan, fold, OPERAND_OUT, sizeof(int64_t));
        scan->types.out = SCAND_I64;
    }

    struct step *rebase = without_totals(draft_add(plan, fold));
    rebase->op = &op_latest;
    rebase->in = scan->out;
    rebase->types = (struct job_types){scan->types.out, SCAND_I64, fold->types.out};
    rebase->exclusive = rebase->skip_nan = false;
    reverse_step(rebase);
}

/* ---- Which fold takes which ---- */

bool backwards_needs_steps(const struct step *fold)
{
    return cut_shifts_positions(fold) || fold->segments.counts_runs;
}

void backwards_add(struct plan *plan, struct step *fold)
{
    reverse_step(fold);
    if (backwards_needs_steps(fold))
        (cut_shifts_positions(fold) ? rebase_positions_last : count_runs_first)(plan, fold);
    else
        draft_add(plan, fold);
}
