#include "daemon/plan/plan.h"

#include <stdlib.h>

#include "common/error.h"
#include "common/job/job.h"
#include "common/job/validate.h"
#include "daemon/plan/passes.h"
#include "daemon/plan/steps.h"

static void find_footprint(const struct operand_table *table, struct footprint *footprint)
{
    FOR_EACH_ROW(row, table) {
        const struct view *view = &row->view;
        if (!view_has_bytes(view))
            continue;
        footprint->ranges[footprint->count++] = (struct byte_range){view->buffer, view->begin, view->end};
        footprint->read_count += !role_is_written(row->role);
    }
}

static int plan_copy(const struct operand_table *table, struct plan *plan, scand_error *err)
{
    const struct view *in = operands_view(table, ROLE_IN), *out = operands_view(table, ROLE_OUT);
    if (!view_is_packed(in) || !view_is_packed(out))
        return fail(err, SCAND_ERR_INVALID, "strides: a copy's elements must be packed");

    struct step *step = &plan->whole;
    step->is_copy = true;
    step->in = (struct operand){in->buffer, in->offset, {.stride = in->element_size}};
    step->out = (struct operand){out->buffer, out->offset, {.stride = out->element_size}};
    if (!view_is_same(in, out)) {
        step->count = in->end - in->begin;
        find_footprint(table, &plan->footprint);
    }
    return 0;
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
    step->op = request_op(request);
    step->types = table->types;
    if (init_step(request, step, err) < 0)
        return SCAND_ERR_INVALID;

    step->exclusive = request->flags & SCAND_EXCLUSIVE;
    step->skip_nan = request->flags & SCAND_SKIP_NAN && type_info(step->types.in)->class >= TYPE_FLOAT;
    step->first_index = request->first_index;
    step->index_step = 1;
    step->carry_count = request->carry_count;
    step->resumes = request->flags & JOB_RESUMES;
    step->suspends = request->flags & JOB_SUSPENDS;
    find_footprint(table, &plan->footprint);
    walk_lay_out(request, table, step);
    cut_step(request, table, step);
    if (runs_backwards(request, step))
        reverse_step(step);
    return user_check_identity(step, err);
}

int plan_make(const struct request *request, const struct plan_settings *settings, struct plan *plan,
              scand_error *err)
{
    *plan = (struct plan){.step_count = 1, .steps = &plan->whole};
    struct element_type user_types[USER_ROLES];
    struct operand_table table;
    if (request->user_op)
        user_describe(request->user_op->user, user_types);
    int status = request_validate(request, user_types, &table, err);
    if (status == 0)
        status = request->kind == SCAND_COPY ? plan_copy(&table, plan, err)
                                             : plan_fold(request, &table, plan, err);
    if (status == 0)
        status = route_step(request->engine, settings, &plan->whole, err);
    return status < 0 ? status : steps_divide(plan, err);
}

void plan_destroy(struct plan *plan)
{
    if (plan->steps != &plan->whole)
        free(plan->steps);
}
