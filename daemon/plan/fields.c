#include "daemon/plan/fields.h"

#include <inttypes.h>

#include "common/error.h"
#include "common/job/job.h"
#include "common/util.h"

int fields_check(const struct request *request, scand_error *err)
{
    uint32_t unknown_flags = request->flags & ~(uint32_t)(SCAND_EXCLUSIVE | SCAND_REVERSE | SCAND_SKIP_NAN |
                                                          JOB_RESUMES | JOB_SUSPENDS);
    if (request->kind > SCAND_COPY)
        return fail(err, SCAND_ERR_INVALID, "kind: there is no kind of job %u", request->kind);
    if (!op_numbered(request->op))
        return fail(err, SCAND_ERR_INVALID, "op: there is no operator %u", request->op);
    if (request->engine > SCAND_ENGINE_GPU)
        return fail(err, SCAND_ERR_INVALID, "engine: there is no engine %u", request->engine);
    if (unknown_flags)
        return fail(err, SCAND_ERR_INVALID, "flags: there is no flag %#x", unknown_flags);
    if (!request->in.buffer || !request->out.buffer)
        return fail(err, SCAND_ERR_INVALID, "%s is missing", request->in.buffer ? "out" : "in");
    if (request->rank < 1 || request->rank > SCAND_MAX_RANK)
        return fail(err, SCAND_ERR_INVALID, "rank: a job has 1 to %d dimensions, not %zu", SCAND_MAX_RANK,
                    request->rank);
    if (request->axis >= request->rank)
        return fail(err, SCAND_ERR_INVALID, "axis: there is no axis %u in %zu dimension%s", request->axis,
                    request->rank, request->rank == 1 ? "" : "s");
    return 0;
}

/* The field that cuts the lines, or NULL. A bad request has more: `skipped` of them are passed over. */
static const char *cutting_field(const struct request *request, unsigned skipped)
{
    const char *given[] = {request->segment_length ? "segment_length" : NULL,
                           request->offsets.buffer ? "offsets" : NULL, request->heads.buffer ? "heads" : NULL,
                           request->keys.buffer ? "keys" : NULL};
    for (size_t i = 0; i < COUNT_OF(given); i++)
        if (given[i] && skipped-- == 0)
            return given[i];
    return NULL;
}

/* A field that joins this job to others, or NULL. */
static const char *continuing_field(const struct request *request)
{
    return request->carries.buffer || request->carry_count ? "carries"
           : request->carry_out.buffer                     ? "carry_out"
           : request->first_index                          ? "first_index"
                                                           : NULL;
}

static int check_type(const char *name, uint32_t type, scand_error *err)
{
    if (type == 0)
        return fail(err, SCAND_ERR_INVALID, "%s.type is 0, but it has no default", name);
    return type_info(type) ? 0 : fail(err, SCAND_ERR_INVALID, "%s.type: there is no type %u", name, type);
}

/* ---- Copies ---- */

int fields_check_copy(const struct request *request, scand_error *err)
{
    const char *field = request->op || request->user_op ? "op"
                        : request->flags                ? "flags"
                        : request->acc_type             ? "acc_type"
                        : request->totals.buffer        ? "totals"
                        : request->has_init             ? "init"
                        : request->segment_count        ? "segment_count"
                        : request->run_keys.buffer      ? "run_keys"
                        : cutting_field(request, 0)     ? cutting_field(request, 0)
                                                        : continuing_field(request);
    if (field)
        return fail(err, SCAND_ERR_INVALID, "%s: a copy takes none", field);
    uint32_t type = request_copy_type(request);
    if (check_type("in", type, err) < 0)
        return SCAND_ERR_INVALID;
    if (request->out.type && request->out.type != type)
        return fail(err, SCAND_ERR_INVALID, "out.type: a copy of %s cannot convert to another type",
                    type_info(type)->name);
    return 0;
}

/* ---- Scans and reductions ---- */

static int check_outputs(const struct request *request, const struct job_types *types, scand_error *err)
{
    if (request->kind == SCAND_REDUCE && request->flags & SCAND_EXCLUSIVE)
        return fail(err, SCAND_ERR_INVALID, "flags: a reduce cannot be exclusive");
    if (request->kind == SCAND_REDUCE && request->totals.buffer)
        return fail(err, SCAND_ERR_INVALID, "totals: a reduce takes none; its result goes to out");
    if (!request->user_op && request->totals.buffer && request->totals.type &&
        request->totals.type != types->out)
        return fail(err, SCAND_ERR_INVALID, "totals.type %u is not the output's type, %s",
                    request->totals.type, type_info(types->out)->name);
    return 0;
}

static int check_cut(const struct request *request, scand_error *err)
{
    const char *cut = cutting_field(request, 0), *second = cutting_field(request, 1);
    if (second)
        return fail(err, SCAND_ERR_INVALID, "%s and %s: a job's lines are cut in one way at most", cut,
                    second);
    if (request->segment_count && (!cut || request->segment_length))
        return fail(err, SCAND_ERR_INVALID, "segment_count is %" PRIu64 ", but needs offsets, heads or keys",
                    request->segment_count);
    if (request->segment_count > PLAN_MAX_ELEMENTS)
        return fail(err, SCAND_ERR_LIMIT, "segment_count %" PRIu64 " is past the limit of 2^40",
                    request->segment_count);
    if (!cut || request->rank == 1)
        return 0;
    if (request->segment_length || request->offsets.buffer)
        return fail(err, SCAND_ERR_INVALID, "%s: only a 1-D job takes it, and this has %zu dimensions", cut,
                    request->rank);
    if (request_has_totals(request))
        return fail(err, SCAND_ERR_INVALID,
                    "%s: only a 1-D job can be reduced or have totals by them, and this has %zu dimensions",
                    cut, request->rank);
    return 0;
}

static int check_marks(const struct request *request, scand_error *err)
{
    const struct request_array *marks = request_marks(request);
    if (marks->buffer && check_type(cutting_field(request, 0), marks->type, err) < 0)
        return SCAND_ERR_INVALID;
    const struct type_info *type = type_info(marks->type);
    if (request->offsets.buffer && (type->class > TYPE_SIGNED || type->size < sizeof(uint32_t)))
        return fail(err, SCAND_ERR_INVALID, "offsets.type is %s, but must be i32, i64, u32 or u64",
                    type->name);
    if (!request->run_keys.buffer)
        return 0;
    if (!request->keys.buffer || !request_has_totals(request))
        return fail(err, SCAND_ERR_INVALID,
                    "run_keys: only a job by keys, with a reduce or totals, has them");
    if (request->run_keys.type && request->run_keys.type != marks->type)
        return fail(err, SCAND_ERR_INVALID, "run_keys.type %u is not the keys' type, %s",
                    request->run_keys.type, type->name);
    return 0;
}

static int check_carries(const struct request *request, scand_error *err)
{
    const char *field = continuing_field(request), *cut = cutting_field(request, 0);
    if (!field)
        return 0;
    if (cut)
        return fail(err, SCAND_ERR_INVALID, "%s: only one plain line can be continued, not one cut by %s",
                    field, cut);
    for (uint32_t d = 0; d < request->rank; d++)
        if (d != request->axis && request->extents[d] != 1)
            return fail(err, SCAND_ERR_INVALID,
                        "%s: only one plain line can be continued, but extents[%u] is %" PRIu64, field, d,
                        request->extents[d]);
    if (request->carry_count && !request->carries.buffer)
        return fail(err, SCAND_ERR_INVALID, "carry_count is %u, but carries is missing",
                    request->carry_count);
    if (request->carry_count > STEP_MAX_CARRIES)
        return fail(err, SCAND_ERR_LIMIT, "carry_count %u is past the limit of %d", request->carry_count,
                    STEP_MAX_CARRIES);
    if (request->carries.stride_count || request->carry_out.stride_count)
        return fail(err, SCAND_ERR_INVALID, "strides: carries are packed");
    return 0;
}

static int check_chunk(const struct request *request, const struct job_types *types, scand_error *err)
{
    if (!(request->flags & (JOB_RESUMES | JOB_SUSPENDS)))
        return 0;
    if (!op_sums_floats(request_op(request), types->acc) || request->extents[request->axis] == 0)
        return fail(err, SCAND_ERR_INVALID, "flags: only a float sum with elements can resume or suspend");
    if (request->flags & JOB_RESUMES && (request->carry_count != 1 || request->has_init))
        return fail(err, SCAND_ERR_INVALID, "flags: a job that resumes has one carry and no init");
    if (request->flags & JOB_SUSPENDS && !request->carry_out.buffer)
        return fail(err, SCAND_ERR_INVALID, "flags: a job that suspends needs a carry_out");
    return 0;
}

int fields_check_fold(const struct request *request, const struct job_types *types, scand_error *err)
{
    int status = check_outputs(request, types, err);
    if (status == 0)
        status = check_cut(request, err);
    if (status == 0)
        status = check_marks(request, err);
    if (status == 0)
        status = check_carries(request, err);
    return status < 0 ? status : check_chunk(request, types, err);
}
