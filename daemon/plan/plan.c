#include "daemon/plan/plan.h"

#include "common/error.h"
#include "common/job/job.h"
#include "common/util.h"
#include "daemon/plan/arrays.h"
#include "daemon/plan/cut.h"
#include "daemon/plan/fields.h"
#include "daemon/plan/init.h"
#include "daemon/plan/reverse.h"
#include "daemon/plan/route.h"
#include "daemon/plan/user.h"
#include "daemon/plan/walk.h"

static void add_to_footprint(const struct view *view, bool is_written, struct footprint *footprint)
{
    if (!view_has_bytes(view))
        return;
    footprint->ranges[footprint->count++] = (struct byte_range){view->buffer, view->begin, view->end};
    footprint->read_count += !is_written;
}

static int plan_copy(const struct request *request, struct plan *plan, scand_error *err)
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

    plan->is_copy = true;
    plan->in = (struct operand){in.buffer, in.offset, {.stride = element.size}};
    plan->out = (struct operand){out.buffer, out.offset, {.stride = element.size}};
    if (view_is_same(&in, &out))
        return 0;
    plan->count = in.end - in.begin;
    add_to_footprint(&in, false, &plan->footprint);
    add_to_footprint(&out, true, &plan->footprint);
    return view_check_apart(&out, &in, err);
}

/* Forwards is simpler and faster, so a job runs that way wherever its results allow. */
static bool runs_backwards(const struct request *request, const struct plan *plan)
{
    return request->flags & SCAND_REVERSE && plan->line_length > 1 &&
           (request->kind == SCAND_SCAN || !plan->op->commutes || plan_is_monotonic(plan));
}

static int plan_types(const struct request *request, struct plan *plan, scand_error *err)
{
    if (plan->op->user)
        return user_check_fields(request, err);
    plan->types = (struct job_types){request->in.type, request->acc_type, request->out.type};
    return job_types_resolve(plan->op, &plan->types, err);
}

static int plan_fold(const struct request *request, struct plan *plan, scand_error *err)
{
    plan->op = request_op(request);
    struct arrays arrays;
    int status = plan_types(request, plan, err);
    if (status == 0)
        status = fields_check_fold(request, &plan->types, err);
    if (status == 0)
        status = init_plan(request, plan, err);
    if (status == 0)
        status = arrays_make(request, &plan->types, &arrays, err);
    if (status != 0)
        return status;

    plan->exclusive = request->flags & SCAND_EXCLUSIVE;
    plan->skip_nan = request->flags & SCAND_SKIP_NAN && type_info(plan->types.in)->class >= TYPE_FLOAT;
    plan->first_index = request->first_index;
    plan->index_step = 1;
    plan->carry_count = request->carry_count;
    plan->resumes = request->flags & JOB_RESUMES;
    plan->suspends = request->flags & JOB_SUSPENDS;
    _Static_assert(COUNT_OF(plan->footprint.ranges) == ARRAY_LIMIT, "each array can have a range");
    for (enum array i = 0; i < ARRAY_LIMIT; i++)
        add_to_footprint(&arrays.views[i], i >= ARRAY_OUT, &plan->footprint);
    walk_lay_out(&arrays, plan);
    cut_plan(request, &arrays, plan);
    if (runs_backwards(request, plan))
        reverse_plan(plan);
    return user_check_identity(plan, err);
}

int plan_make(const struct request *request, const struct plan_settings *settings, struct plan *plan,
              scand_error *err)
{
    *plan = (struct plan){0};
    int status = fields_check(request, err);
    if (status == 0)
        status = request->kind == SCAND_COPY ? plan_copy(request, plan, err) : plan_fold(request, plan, err);
    return status < 0 ? status : route_plan(request->engine, settings, plan, err);
}
