#include "daemon/plan/plan.h"

#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/job/job.h"
#include "common/job/validate.h"
#include "daemon/plan/passes.h"
#include "daemon/plan/steps.h"

static void add_ranges(const struct operand_table *table, bool are_written, struct footprint *footprint)
{
    FOR_EACH_ROW(row, table)
        if (role_is_written(row->role) == are_written && view_has_bytes(&row->view))
            footprint->ranges[footprint->count++] =
                (struct byte_range){row->view.buffer, row->view.begin, row->view.end};
}

static void find_footprint(const struct operand_table *table, struct footprint *footprint)
{
    add_ranges(table, false, footprint);
    footprint->read_count = footprint->count;
    add_ranges(table, true, footprint);
}

/* Forwards is simpler and faster, so a job runs that way wherever its results allow. */
static bool runs_backwards(const struct request *request, const struct step *step)
{
    return request->flags & SCAND_REVERSE && step->line_length > 1 &&
           (request->kind == SCAND_SCAN || !step->op->commutes || step_is_monotonic(step));
}

static int plan_fold(const struct request *request, const struct operand_table *table, struct plan *plan,
                     scand_error *err)
{
    struct step *step = &plan->whole;
    if (request->flags & SCAND_EXACT)
        step->op = op_exact(step->op, step->types);
    if (init_step(request, step, err) < 0)
        return SCAND_ERR_INVALID;

    step->exclusive = request->flags & SCAND_EXCLUSIVE;
    step->skip_nan = request->flags & SCAND_SKIP_NAN && type_info(step->types.in)->class >= TYPE_FLOAT;
    step->start_type = request->inits.type;
    step->carry_count = request->carry_count;
    step->resumes = request->flags & JOB_RESUMES;
    step->suspends = request->flags & JOB_SUSPENDS;
    walk_lay_out(request, table, step);
    cut_step(request, table, step);
    plan->runs_backwards = runs_backwards(request, step);
    return user_check_identity(step, err);
}

static int plan_whole(const struct request *request, const struct operand_table *table, struct plan *plan,
                      scand_error *err)
{
    struct step *step = &plan->whole;
    step->op = request_op(request);
    step->types = table->types;
    step->first_index = request->first_index;
    step->index_step = 1;
    int status = fields_make(request, table, plan, err);
    if (status == 0 && request_folds(request))
        status = plan_fold(request, table, plan, err);
    else if (status == 0)
        (request->kind == SCAND_GROUP ? group_step : move_step)(request, table, step);
    plan->line_count = table->line_count;
    if (!operands_are_cut(table) && !request->segment_length)
        plan->segment_count = request_folds(request) ? table->line_count : 0;
    else if (table->cut != ROLE_HEADS && table->cut != ROLE_KEYS)
        plan->segment_count = table->totals_per_line;
    if (step->kind != STEP_BYTES || step->count > 0) /* a copy onto itself touches nothing */
        find_footprint(table, &plan->footprint);
    return status;
}

int plan_make(const struct request *request, const struct plan_settings *settings, struct plan *plan,
              scand_error *err)
{
    memset(plan, 0, offsetof(struct plan, footprint.ranges));
    plan->step_count = 1;
    plan->steps = &plan->whole;
    struct element_type user_types[USER_ROLES];
    struct operand_table table;
    if (request->user_op)
        user_describe(request->user_op->user, user_types);
    int status = request_validate(request, user_types, &table, err);
    if (status == 0)
        status = user_check_functions(request, err);
    if (status == 0)
        status = plan_whole(request, &table, plan, err);
    if (status == 0)
        status = route_step(request->engine, settings, &plan->whole, err);
    if (status == 0)
        status = steps_divide(plan, err);
    if (status < 0)
        plan_destroy(plan);
    return status;
}

void plan_destroy(struct plan *plan)
{
    free(plan->draft);
    free(plan->fields);
}
