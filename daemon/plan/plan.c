#include "daemon/plan/plan.h"

#include <inttypes.h>
#include <stdalign.h>

#include "common/error.h"
#include "common/util.h"
#include "daemon/plan/route.h"
#include "daemon/plan/view.h"

/* Only an input with stride 0 can get here, since no buffer is this large. */
#define MAX_ELEMENTS ((uint64_t)1 << 40)

/* Inputs come first. */
enum array { IN, CARRIES, OUT, TOTALS, CARRY_OUT, ARRAY_LIMIT, FIRST_OUTPUT = OUT };

static struct element element_of(uint32_t type)
{
    return (struct element){type_info(type)->size, type_info(type)->alignment};
}

/* ---- What every kind of job must get right ---- */

static int check_choices(const struct request *request, scand_error *err)
{
    uint32_t unknown_flags = request->flags & ~(uint32_t)(SCAND_EXCLUSIVE | SCAND_REVERSE | SCAND_SKIP_NAN);
    if (request->kind > SCAND_COPY)
        return fail(err, SCAND_ERR_INVALID, "kind: there is no kind of job %u", request->kind);
    if (!op_numbered(request->op))
        return fail(err, SCAND_ERR_INVALID, "op: there is no operator %u", request->op);
    if (request->engine > SCAND_ENGINE_GPU)
        return fail(err, SCAND_ERR_INVALID, "engine: there is no engine %u", request->engine);
    if (unknown_flags)
        return fail(err, SCAND_ERR_INVALID, "flags: there is no flag %#x", unknown_flags);
    if (!request->in.buffer || !request->out.buffer)
        return fail(err, SCAND_ERR_INVALID, "%s has no buffer", request->in.buffer ? "out" : "in");
    return 0;
}

static int check_shape(const struct request *request, scand_error *err)
{
    if (request->rank != 1)
        return fail(err, SCAND_ERR_INVALID, "rank: a job has 1 dimension, not %zu", request->rank);
    if (request->axis >= request->rank)
        return fail(err, SCAND_ERR_INVALID, "axis: there is no axis %u in %zu dimension", request->axis,
                    request->rank);
    return 0;
}

static bool is_one_of_the_carries(const struct view *carry, const struct view *carries)
{
    return carry->offset >= carries->offset && (carry->offset - carries->offset) % sizeof(scand_carry) == 0;
}

static int check_overlaps(const struct view *views, scand_error *err)
{
    for (enum array output = FIRST_OUTPUT; output < ARRAY_LIMIT; output++) {
        const struct view *written = &views[output];
        if (view_overlaps_itself(written))
            return fail(err, SCAND_ERR_INVALID,
                        "%s overlaps itself: its stride of %" PRId64 " bytes is too short", written->name,
                        written->stride);
        for (enum array other = IN; other < output; other++) {
            if (!view_may_overlap(written, &views[other]))
                continue;
            if (output == OUT && other == IN && view_is_same(written, &views[IN]))
                continue;
            if (output == CARRY_OUT && other == CARRIES && is_one_of_the_carries(written, &views[CARRIES]))
                continue;
            return fail(err, SCAND_ERR_INVALID,
                        "%s (bytes %" PRIu64 " to %" PRIu64 ") overlaps %s (bytes %" PRIu64 " to %" PRIu64
                        ")",
                        written->name, written->begin, written->end, views[other].name, views[other].begin,
                        views[other].end);
        }
    }
    return 0;
}

static struct operand operand_of(const struct view *view, bool reverse)
{
    if (!reverse || view->count < 2)
        return (struct operand){view->buffer, view->offset, {.stride = view->stride}};
    return (struct operand){
        view->buffer, view->offset + (view->count - 1) * (uint64_t)view->stride, {.stride = -view->stride}};
}

/* ---- Copies ---- */

static const char *field_that_a_copy_lacks(const struct request *request)
{
    return request->op                                       ? "op"
           : request->flags                                  ? "flags"
           : request->acc_type                               ? "acc_type"
           : request->totals.buffer                          ? "totals"
           : request->has_init                               ? "init"
           : request->carries.buffer || request->carry_count ? "carries"
           : request->carry_out.buffer                       ? "carry_out"
           : request->first_index                            ? "first_index"
                                                             : NULL;
}

static int plan_copy(const struct request *request, struct plan *plan, scand_error *err)
{
    const char *field = field_that_a_copy_lacks(request);
    if (field)
        return fail(err, SCAND_ERR_INVALID, "%s: a copy takes none", field);
    uint32_t type = request->in.type ? request->in.type : SCAND_U8;
    if (!type_info(type))
        return fail(err, SCAND_ERR_INVALID, "in.type: there is no type %u", type);
    if (request->out.type && request->out.type != type)
        return fail(err, SCAND_ERR_INVALID, "out.type: a copy of %s cannot convert to type %u",
                    type_info(type)->name, request->out.type);

    struct view views[ARRAY_LIMIT] = {0};
    struct element element = element_of(type);
    if (view_make("in", &request->in, request->extents[0], element, &views[IN], err) < 0 ||
        view_make("out", &request->out, request->extents[0], element, &views[OUT], err) < 0)
        return SCAND_ERR_INVALID;
    if (views[IN].stride != element.size || views[OUT].stride != element.size)
        return fail(err, SCAND_ERR_INVALID, "strides: a copy's elements must be packed");

    plan->is_copy = true;
    plan->in = operand_of(&views[IN], false);
    plan->out = operand_of(&views[OUT], false);
    plan->count = view_is_same(&views[IN], &views[OUT]) ? 0 : views[IN].end - views[IN].begin;
    return check_overlaps(views, err);
}

/* ---- Scans and reductions ---- */

static int plan_init(const struct request *request, struct plan *plan, scand_error *err)
{
    if (!request->has_init)
        return 0;
    if (plan->op->rules & OP_POSITIONS)
        return fail(err, SCAND_ERR_INVALID, "init: %s takes none", plan->op->name);
    uint32_t type = request->init_type ? request->init_type : plan->types.acc;
    if (!type_info(type))
        return fail(err, SCAND_ERR_INVALID, "init_type: there is no type %u", type);
    if (request->init_size != type_info(type)->size)
        return fail(err, SCAND_ERR_INVALID, "init has %zu bytes, but its type %s has %u", request->init_size,
                    type_info(type)->name, type_info(type)->size);
    if (!type_converts(type, plan->types.acc))
        return fail(err, SCAND_ERR_INVALID, "init: cannot convert %s to the accumulator's type, %s",
                    type_info(type)->name, type_info(plan->types.acc)->name);
    type_convert(type, request->init, plan->types.acc, plan->init);
    plan->has_init = true;
    return 0;
}

static int check_fold_fields(const struct request *request, const struct plan *plan, scand_error *err)
{
    if (request->kind == SCAND_REDUCE && request->flags & SCAND_EXCLUSIVE)
        return fail(err, SCAND_ERR_INVALID, "flags: a reduce cannot be exclusive");
    if (request->kind == SCAND_REDUCE && request->totals.buffer)
        return fail(err, SCAND_ERR_INVALID, "totals: a reduce takes none; its result goes to out");
    if (request->totals.buffer && request->totals.type && request->totals.type != plan->types.out)
        return fail(err, SCAND_ERR_INVALID, "totals.type %u is not the output's type, %s",
                    request->totals.type, type_info(plan->types.out)->name);
    if (request->carry_count && !request->carries.buffer)
        return fail(err, SCAND_ERR_INVALID, "carry_count is %u, but carries has no buffer",
                    request->carry_count);
    if (request->carry_count > PLAN_MAX_CARRIES)
        return fail(err, SCAND_ERR_LIMIT, "carry_count %u is past the limit of %d", request->carry_count,
                    PLAN_MAX_CARRIES);
    if (request->carries.stride_count || request->carry_out.stride_count)
        return fail(err, SCAND_ERR_INVALID, "strides: carries are packed");
    return 0;
}

static int make_views(const struct request *request, const struct plan *plan, struct view *views,
                      scand_error *err)
{
    const struct element carry = {sizeof(scand_carry), alignof(scand_carry)},
                         out = element_of(plan->types.out);
    uint64_t count = request->extents[0];
    if (view_make("in", &request->in, count, element_of(plan->types.in), &views[IN], err) < 0 ||
        view_make("carries", &request->carries, request->carry_count, carry, &views[CARRIES], err) < 0 ||
        view_make("out", &request->out, request->kind == SCAND_SCAN ? count : 1, out, &views[OUT], err) < 0 ||
        view_make("totals", &request->totals, 1, out, &views[TOTALS], err) < 0 ||
        view_make("carry_out", &request->carry_out, 1, carry, &views[CARRY_OUT], err) < 0)
        return SCAND_ERR_INVALID;
    if (count > MAX_ELEMENTS)
        return fail(err, SCAND_ERR_LIMIT, "extents: %" PRIu64 " elements are past the limit of 2^40", count);
    if (request->first_index > INT64_MAX - count)
        return fail(err, SCAND_ERR_INVALID, "first_index %" PRIu64 " makes positions overflow an i64",
                    request->first_index);
    return check_overlaps(views, err);
}

static int plan_fold(const struct request *request, struct plan *plan, scand_error *err)
{
    plan->op = op_numbered(request->op);
    plan->types = (struct job_types){request->in.type, request->acc_type, request->out.type};
    struct view views[ARRAY_LIMIT];
    int status = job_types_resolve(plan->op, &plan->types, err);
    if (status == 0)
        status = check_fold_fields(request, plan, err);
    if (status == 0)
        status = plan_init(request, plan, err);
    if (status == 0)
        status = make_views(request, plan, views, err);
    if (status < 0)
        return status;

    bool reverse = request->flags & SCAND_REVERSE;
    plan->exclusive = request->flags & SCAND_EXCLUSIVE;
    plan->skip_nan = request->flags & SCAND_SKIP_NAN && type_info(plan->types.in)->class >= TYPE_FLOAT;
    plan->count = plan->line_length = views[IN].count;
    plan->segments.count = 1;
    plan->in = operand_of(&views[IN], reverse);
    if (request->kind == SCAND_SCAN)
        plan->out = operand_of(&views[OUT], reverse);
    plan->totals = operand_of(&views[request->kind == SCAND_SCAN ? TOTALS : OUT], reverse);
    plan->first_index = request->first_index + (reverse && plan->count ? plan->count - 1 : 0);
    plan->index_step = reverse ? -1 : 1;

    plan->carry_count = request->carry_count;
    if (plan->carry_count)
        plan->carries = operand_of(&views[CARRIES], false);
    plan->carry_out = operand_of(&views[CARRY_OUT], false);
    return 0;
}

int plan_make(const struct request *request, const struct plan_settings *settings, struct plan *plan,
              scand_error *err)
{
    *plan = (struct plan){0};
    int status = check_choices(request, err);
    if (status == 0)
        status = check_shape(request, err);
    if (status == 0)
        status = request->kind == SCAND_COPY ? plan_copy(request, plan, err) : plan_fold(request, plan, err);
    return status < 0 ? status : route_plan(request->engine, settings, plan, err);
}
