#include "daemon/plan/steps.h"

#include <inttypes.h>

#include "common/error.h"
#include "common/util.h"
#include "daemon/plan/cut.h"
#include "daemon/plan/reverse.h"
#include "daemon/plan/user.h"

/* Turns a copy of the whole plan into one step's. */
typedef void step_maker(struct plan *plan, const struct outcome *so_far);

static void drop_totals(struct plan *plan)
{
    plan->totals = plan->segments.keys = (struct operand){0};
    plan->segments.counts_runs = false;
    if (plan->segments.cut == CUT_BY_MARKS)
        plan->segments.count = 0;
}

static void reduce_forwards(struct plan *plan, const struct outcome *so_far)
{
    (void)so_far;
    plan->out = (struct operand){0};
    plan->exclusive = false;
    reverse_plan(plan);
}

/* ---- Totals by marks: the first run scanned is the client's last, so their number places it ---- */

static void count_runs(struct plan *plan, const struct outcome *so_far)
{
    reduce_forwards(plan, so_far);
    drop_totals(plan);
    plan->segments.counts_runs = true;
}

static void fill_runs_backwards(struct plan *plan, const struct outcome *so_far)
{
    plan->segments.count = so_far->segments;
    reverse_operand(&plan->totals, so_far->segments);
    reverse_operand(&plan->segments.keys, so_far->segments);
}

/* ---- Positions in segments: they count from the element that is scanned last ---- */

static void scan_along_axis(struct plan *plan, const struct outcome *so_far)
{
    (void)so_far;
    drop_totals(plan);
}

static void rebase_in_place(struct plan *plan, const struct outcome *so_far)
{
    (void)so_far;
    drop_totals(plan);
    reverse_plan(plan);
    plan->op = &op_latest;
    plan->in = plan->out;
    plan->types = (struct job_types){plan->types.out, SCAND_I64, plan->types.out};
    plan->exclusive = plan->skip_nan = false;
}

/* ---- Which job takes which ---- */

/* A list that ends in NULL; none for a job that takes one run. */
static step_maker *const *recipe_for(const struct plan *whole)
{
    static step_maker *const runs[] = {count_runs, fill_runs_backwards, NULL};
    /* Totals come first, because the scan may overwrite its input. */
    static step_maker *const positions[] = {reduce_forwards, scan_along_axis, rebase_in_place, NULL};
    if (whole->is_copy || whole->index_step == 1)
        return NULL;
    if (cut_shifts_positions(whole))
        return whole->totals.buffer ? positions : positions + 1;
    return whole->segments.counts_runs ? runs : NULL;
}

bool steps_remain(const struct plan *whole, const struct progress *progress)
{
    step_maker *const *recipe = recipe_for(whole);
    return recipe ? recipe[progress->steps_done] != NULL : progress->steps_done == 0;
}

const struct plan *steps_next(const struct plan *whole, const struct progress *progress, struct plan *scratch)
{
    step_maker *const *recipe = recipe_for(whole);
    if (!recipe)
        return whole;
    *scratch = *whole;
    recipe[progress->steps_done](scratch, &progress->outcome);
    return scratch;
}

int steps_record(const struct plan *whole, const struct outcome *outcome, struct progress *progress,
                 scand_error *err)
{
    progress->steps_done++;
    progress->outcome.engine_ns += outcome->engine_ns;
    /* A step that does not count the runs reports none. */
    progress->outcome.segments = max_u64(progress->outcome.segments, outcome->segments);
    if (whole->segments.counts_runs && outcome->segments > whole->segments.count)
        return fail(err, SCAND_ERR_INVALID,
                    "segment_count: the output has room for %" PRIu64 ", but there are %" PRIu64 " segments",
                    whole->segments.count, outcome->segments);
    return outcome->missed_identity ? user_fail_for_identity(whole, err) : 0;
}
