#include "daemon/plan/steps.h"

#include <inttypes.h>

#include "common/error.h"
#include "daemon/plan/draft.h"
#include "daemon/plan/passes.h"

/* ---- Dividing ---- */

static bool needs_steps(const struct plan *plan)
{
    const struct step *whole = &plan->whole;
    enum cut cut = whole->segments.cut;
    return cut == CUT_BY_GROUPS || whole->starts.buffer || lines_need_lengths(plan, whole) ||
           (whole->width && cut == CUT_BY_OFFSETS) || (plan->runs_backwards && backwards_needs_steps(whole));
}

/* Whether the plan begins with a step that counts the runs, and the rest cannot be written before that. */
static bool awaits_runs(const struct plan *plan)
{
    return plan->whole.segments.counts_runs && lines_need_lengths(plan, &plan->whole);
}

/* With `runs`, the plan's first step has found that many. */
static void add_fold(struct plan *plan, const uint64_t *runs)
{
    struct step fold = draft_copy(plan, &plan->whole);
    if (runs)
        lines_trim(plan, &fold, *runs);
    if (fold.starts.buffer)
        stage_starts(plan, &fold);
    if (fold.segments.cut == CUT_BY_GROUPS)
        groups_simplify(plan, &fold);
    if (lines_need_lengths(plan, &fold))
        lines_cut_by_lengths(plan, &fold, runs ? plan->steps[0].totals : lines_measure(plan, &fold));
    lines_number_rows(plan, &fold);
    fold.segments.rebases_positions = cut_shifts_positions(&fold);
    if (plan->runs_backwards)
        backwards_add(plan, &fold);
    else
        draft_add(plan, &fold);
}

int steps_divide(struct plan *plan, scand_error *err)
{
    if ((plan->counts_unasked = lines_are_better_measured(&plan->whole))) {
        plan->whole.segments.counts_runs = true;
        plan->whole.segments.per_line = plan->whole.line_length;
    }
    if (!needs_steps(plan)) {
        if (plan->line_count > 1)
            walk_merge_step(&plan->whole);
        if (plan->runs_backwards)
            reverse_step(&plan->whole);
        return 0;
    }
    if (draft_create(plan, err) < 0)
        return SCAND_ERR_NO_MEMORY;
    if (plan->whole.kind == STEP_GROUP)
        groups_add_job(plan);
    else if (awaits_runs(plan))
        lines_measure(plan, &plan->whole);
    else
        add_fold(plan, NULL);
    draft_close(plan, 0);
    return 0;
}

/* ---- Recording ---- */

static int check_room(const struct step *whole, uint64_t found, scand_error *err)
{
    bool is_select = whole->kind == STEP_SELECT;
    if (whole->segments.counts_runs && found > whole->segments.per_line)
        return fail(err, SCAND_ERR_INVALID,
                    "segment_count: the output has room for %" PRIu64 ", but there are %" PRIu64 " segments",
                    whole->segments.per_line, found);
    if (is_select && (whole->out.buffer || whole->positions.buffer) && found > whole->segments.count)
        return fail(err, SCAND_ERR_INVALID, "room is %" PRIu64 ", but the number kept is %" PRIu64,
                    whole->segments.count, found);
    if (is_select && whole->others.buffer && whole->count - found > whole->others_room)
        return fail(err, SCAND_ERR_INVALID,
                    "others_room is %" PRIu64 ", but the number of others is %" PRIu64, whole->others_room,
                    whole->count - found);
    return 0;
}

/* A step has counted runs, or the elements that it kept. */
static int record_count(struct plan *plan, uint64_t found, const struct progress *progress, scand_error *err)
{
    plan->segment_count = plan->counts_unasked ? 0 : found;
    if (check_room(&plan->whole, found, err) < 0)
        return SCAND_ERR_INVALID;
    if (awaits_runs(plan)) {
        add_fold(plan, &found);
        draft_close(plan, progress->steps_done);
    } else if (progress->steps_done < plan->step_count &&
               plan->steps[progress->steps_done].segments.counts_runs) {
        backwards_place_runs(&plan->steps[progress->steps_done], found);
    }
    return 0;
}

int steps_record(struct plan *plan, const struct outcome *outcome, struct progress *progress,
                 scand_error *err)
{
    const struct step *step = &plan->steps[progress->steps_done++];
    bool has_counted = step->segments.counts_runs || step->kind == STEP_SELECT;
    int status = has_counted ? record_count(plan, outcome->segments, progress, err) : 0;
    progress->outcome.engine_ns += outcome->engine_ns;
    progress->outcome.segments = plan->segment_count;
    return status == 0 && outcome->missed_identity ? user_fail_for_identity(&plan->whole, err) : status;
}
