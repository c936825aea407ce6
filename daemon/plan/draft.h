/* Writing a plan of several steps. A pass takes a fold that no engine could run, adds steps to go before and
 * after it, and leaves a fold that is simpler. Until the draft is closed, cut lines have a wheel for their
 * axis. */
#ifndef SCAND_PLAN_DRAFT_H
#define SCAND_PLAN_DRAFT_H

#include "daemon/plan/plan.h"

/* ---- draft.c ---- */

/* Empties the plan's list, and makes room for all that any job needs. Nothing after this can fail. */
int draft_create(struct plan *plan, scand_error *err);

/* Makes the steps from `first` on ready for an engine. Any more go with another temporary. */
void draft_close(struct plan *plan, uint32_t first);

/* A copy that has fields of its own. */
struct step draft_copy(struct plan *plan, const struct step *step);

/* Both add such a copy. The deferred come after all that are added, the latest first. */
struct step *draft_add(struct plan *plan, const struct step *step);
struct step *draft_defer(struct plan *plan, const struct step *step);

/* Makes an operand its own one field, unless it has fields. */
void draft_give_fields(struct plan *plan, struct step *step, enum operand_number number);

/* A packed vector, within the plan's temporary. */
struct operand draft_temporary(struct plan *plan, uint64_t count, uint32_t size);

/* The same with the shape of one of the step's operands. */
struct operand draft_temporary_like(struct plan *plan, const struct step *step, enum operand_number number,
                                    uint32_t size);

/* For a temporary whose numbers go up to `most`. */
static inline uint32_t draft_count_type(uint64_t most)
{
    return most <= UINT32_MAX ? SCAND_U32 : SCAND_U64;
}

/* A step over one line of that length, with no arrays yet. Its operator is sum. */
struct step draft_line(enum step_kind kind, uint64_t count, struct job_types types);

/* The exclusive scan of `count` lengths, whose total follows it. */
void draft_add_offsets(struct plan *plan, uint32_t type, struct operand lengths, uint64_t count,
                       struct operand offsets);

static inline i64 *draft_axis_stride(const struct step *step, struct operand *array)
{
    return step->width ? &array->layout.wraps[0].stride : &array->layout.stride;
}

/* A vector along the axis, as an array that every line of the step shares. */
struct operand draft_broadcast(const struct step *step, struct operand vector);

/* ---- stage.c: temporaries in place of a client's arrays ---- */

/* Of one of the step's elements, or of a field of that size. */
uint32_t stage_alignment(const struct step *step, enum operand_number number);

/* Does so for those of an operand's that have an index, or that the GPU would find in host memory, and for an
 * order that is not packed. An input is copied now, and an output at the end. */
void stage_operand(struct plan *plan, struct step *step, enum operand_number number);

/* Does so for its starts, which become accumulators. */
void stage_starts(struct plan *plan, struct step *fold);

/* ---- groups.c ---- */

void groups_add_job(struct plan *plan);

/* Leaves a fold that is not cut by groups. */
void groups_simplify(struct plan *plan, struct step *fold);

/* ---- lines.c: one cut for many lines ---- */

/* Whether to count a scan's runs although nothing needs their number. */
bool lines_are_better_measured(const struct step *fold);

bool lines_need_lengths(const struct plan *plan, const struct step *fold);

/* Adds the step that measures a line's segments, and returns where it leaves their lengths. */
struct operand lines_measure(struct plan *plan, const struct step *fold);

/* For a fold by marks, once it is known how many of the segments that there is room for there are. */
void lines_trim(const struct plan *plan, struct step *fold, uint64_t per_line);

/* Leaves a fold by offsets: a sequence's, or side by side a line's. */
void lines_cut_by_lengths(struct plan *plan, struct step *fold, struct operand lengths);

/* Leaves lines that lie side by side cut by marks, if they were by offsets. */
void lines_number_rows(struct plan *plan, struct step *fold);

/* ---- backwards.c ---- */

/* Whether a fold would need, at the first elements that it scans backwards, something known only at the last.
 */
bool backwards_needs_steps(const struct step *fold);

/* Adds the fold, turned round. */
void backwards_add(struct plan *plan, struct step *fold);

/* For its step that follows one that has counted the runs. */
void backwards_place_runs(struct step *step, uint64_t count);

#endif
