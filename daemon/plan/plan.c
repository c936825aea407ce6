#include "daemon/plan/plan.h"

#include <stdlib.h>

#include "common/error.h"
#include "common/job/job.h"
#include "common/util.h"
#include "daemon/plan/arrays.h"
#include "daemon/plan/cut.h"
#include "daemon/plan/fields.h"
#include "daemon/plan/init.h"
#include "daemon/plan/reverse.h"
#include "daemon/plan/route.h"
#include "daemon/plan/steps.h"
#include "daemon/plan/user.h"
#include "daemon/plan/walk.h"

static void add_to_footprint(const struct view *view, bool is_written, struct footprint *footprint)
{
    if (!view_has_bytes(view))
        return;
    footprint->ranges[footprint->count++] = (struct byte_range){view->buffer, view->begin, view->end};
    footprint->read_count += !is_written;
}

static int plan_copy(const struct request *request, struct step *step, struct footprint *footprint,
                     scand_error *err)
{
    int status = fields_check_copy(request, err);
    if (status < 0)
        return status;
    struct shape shape = request_shape(request);
    struct element element = element_of(request_copy_type(request));
    struct view in, out;
    if (view_make("in", &request->in, &shape, element, &in, err) < 0 ||
        view_make("out", &request->out, &shape, element, &out, err) < 0)
        return SCAND_ERR_INVALID;
    if (!view_is_packed(&in) || !view_is_packed(&out))
        return fail(err, SCAND_ERR_INVALID, "strides: a copy's elements must be packed");

    step->is_copy = true;
    step->in = (struct operand){in.buffer, in.offset, {.stride = element.size}};
    step->out = (struct operand){out.buffer, out.offset, {.stride = element.size}};
    if (view_is_same(&in, &out))
        return 0;
    step->count = in.end - in.begin;
    add_to_footprint(&in, false, footprint);
    add_to_footprint(&out, true, footprint);
    return view_check_apart(&out, &in, err);
}

/* Forwards is simpler and faster, so a job runs that way wherever its results allow. */
static bool runs_backwards(const struct request *request, const struct step *step)
{
    return request->flags & SCAND_REVERSE && step->line_length > 1 &&
           (request->kind == SCAND_SCAN || !step->op->commutes || step_is_monotonic(step));
}

static int plan_types(const struct request *request, struct step *step, scand_error *err)
{
    if (step->op->user)
        return user_check_fields(request, err);
    step->types = (struct job_types){request->in.type, request->acc_type, request->out.type};
    return job_types_resolve(step->op, &step->types, err);
}

static int plan_fold(const struct request *request, struct step *step, struct footprint *footprint,
                     scand_error *err)
{
    step->op = request_op(request);
    struct arrays arrays;
    int status = plan_types(request, step, err);
    if (status == 0)
        status = fields_check_fold(request, &step->types, err);
    if (status == 0)
        status = init_step(request, step, err);
    if (status == 0)
        status = arrays_make(request, &step->types, &arrays, err);
    if (status != 0)
        return status;

    step->exclusive = request->flags & SCAND_EXCLUSIVE;
    step->skip_nan = request->flags & SCAND_SKIP_NAN && type_info(step->types.in)->class >= TYPE_FLOAT;
    step->first_index = request->first_index;
    step->index_step = 1;
    step->carry_count = request->carry_count;
    step->resumes = request->flags & JOB_RESUMES;
    step->suspends = request->flags & JOB_SUSPENDS;
    for (enum operand_number i = 0; i < OPERAND_LIMIT; i++)
        add_to_footprint(&arrays.views[i], i >= OPERAND_OUT, footprint);
    walk_lay_out(&arrays, step);
    cut_step(request, &arrays, step);
    if (runs_backwards(request, step))
        reverse_step(step);
    return user_check_identity(step, err);
}

int plan_make(const struct request *request, const struct plan_settings *settings, struct plan *plan,
              scand_error *err)
{
    *plan = (struct plan){.step_count = 1, .steps = &plan->whole};
    int status = fields_check(request, err);
    if (status == 0)
        status = (request->kind == SCAND_COPY ? plan_copy : plan_fold)(request, &plan->whole,
                                                                       &plan->footprint, err);
    if (status == 0)
        status = route_step(request->engine, settings, &plan->whole, err);
    return status < 0 ? status : steps_divide(plan, err);
}

void plan_destroy(struct plan *plan)
{
    if (plan->steps != &plan->whole)
        free(plan->steps);
}
