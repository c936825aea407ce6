#include "common/job/validate.h"

#include <inttypes.h>

#include "common/error.h"
#include "common/job/job.h"

/* ---- Every kind of job ---- */

static int check_choices(const struct request *request, scand_error *err)
{
    uint32_t unknown_flags = request->flags & ~(uint32_t)(SCAND_EXCLUSIVE | SCAND_REVERSE | SCAND_SKIP_NAN |
                                                          SCAND_LINKED | JOB_RESUMES | JOB_SUSPENDS);
    if (request->kind > SCAND_COPY)
        return fail(err, SCAND_ERR_INVALID, "kind: there is no kind of job %u", request->kind);
    if (!op_numbered(request->op))
        return fail(err, SCAND_ERR_INVALID, "op: there is no operator %u", request->op);
    if (request->engine > SCAND_ENGINE_GPU)
        return fail(err, SCAND_ERR_INVALID, "engine: there is no engine %u", request->engine);
    if (unknown_flags)
        return fail(err, SCAND_ERR_INVALID, "flags: there is no flag %#x", unknown_flags);
    return 0;
}

static int check_axis(const struct request *request, scand_error *err)
{
    if (request->rank < 1 || request->rank > SCAND_MAX_RANK)
        return fail(err, SCAND_ERR_INVALID, "rank: a job has 1 to %d dimensions, not %zu", SCAND_MAX_RANK,
                    request->rank);
    if (request->axis >= request->rank)
        return fail(err, SCAND_ERR_INVALID, "axis: there is no axis %u in %zu dimension%s", request->axis,
                    request->rank, request->rank == 1 ? "" : "s");
    return 0;
}

static int fail_for_kind(const struct request *request, const char *field, scand_error *err)
{
    static const char *const kinds[] = {"scan", "reduce", "copy"};
    return fail(err, SCAND_ERR_INVALID, "%s: a %s takes none%s", field, kinds[request->kind],
                request->kind == SCAND_REDUCE ? "; its result goes to out" : "");
}

/* The fields that cut the lines, and that join the job to others; or NULL. */
struct traits {
    const char *cutting, *joining;
};

static int check_roles(const struct request *request, struct traits *traits, enum job_role *cut,
                       scand_error *err)
{
    traits->cutting = request->segment_length ? "segment_length" : NULL;
    traits->joining = request->carry_count ? "carries" : request->first_index ? "first_index" : NULL;
    *cut = ROLE_COUNT;
    for (enum job_role role = 0; role < ROLE_COUNT; role++) {
        const struct role_rules *rules = &role_rules[role];
        if (!request->arrays[role].buffer && rules->traits & IS_REQUIRED)
            return fail(err, SCAND_ERR_INVALID, "%s is missing", rules->name);
        if (!request->arrays[role].buffer)
            continue;
        if (!(rules->kinds >> request->kind & 1))
            return fail_for_kind(request, rules->name, err);
        if (rules->traits & CUTS_LINES && traits->cutting)
            return fail(err, SCAND_ERR_INVALID, "%s and %s: a job's lines are cut in one way at most",
                        traits->cutting, rules->name);
        if (rules->traits & CUTS_LINES) {
            traits->cutting = rules->name;
            *cut = role;
        }
        if (rules->traits & JOINS_JOBS && !traits->joining)
            traits->joining = rules->name;
    }
    return 0;
}

/* ---- Copies ---- */

static int check_copy(const struct request *request, struct traits traits, struct job_types *types,
                      scand_error *err)
{
    const char *field = request->op || request->user_op            ? "op"
                        : request->flags & ~(uint32_t)SCAND_LINKED ? "flags"
                        : request->acc_type                        ? "acc_type"
                        : request->has_init                        ? "init"
                        : request->segment_count                   ? "segment_count"
                        : traits.cutting                           ? traits.cutting
                                                                   : traits.joining;
    if (field)
        return fail_for_kind(request, field, err);
    types->in = types->out = request->in.type ? request->in.type : SCAND_U8;
    if (type_info(types->in) && request->out.type && request->out.type != types->in)
        return fail(err, SCAND_ERR_INVALID, "out.type: a copy of %s cannot convert to another type",
                    type_info(types->in)->name);
    return 0;
}

/* ---- Scans and reductions ---- */

static int check_user_op(const struct request *request, const struct element_type *acc, scand_error *err)
{
    if (request->op)
        return fail(err, SCAND_ERR_INVALID, "op: a job has a built-in operator or a user's, not both");
    if (request->flags & SCAND_SKIP_NAN)
        return fail(err, SCAND_ERR_INVALID,
                    "flags: a user's operator cannot skip NaN: have its load turn a NaN into the identity");
    return user_type_check("acc_type", request->acc_type, acc->number, acc->size, err);
}

static int check_cut(const struct request *request, const char *cut, scand_error *err)
{
    if (request->segment_count && (!cut || request->segment_length))
        return fail(err, SCAND_ERR_INVALID, "segment_count is %" PRIu64 ", but needs offsets, heads or keys",
                    request->segment_count);
    if (request->segment_count > JOB_MAX_ELEMENTS)
        return fail(err, SCAND_ERR_LIMIT, "segment_count %" PRIu64 " is past the limit of 2^40",
                    request->segment_count);
    if (request->run_keys.buffer && !(request->keys.buffer && request_has_totals(request)))
        return fail(err, SCAND_ERR_INVALID,
                    "run_keys: only a job by keys, with a reduce or totals, has them");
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

static int check_carries(const struct request *request, struct traits traits, scand_error *err)
{
    if (!traits.joining)
        return 0;
    if (traits.cutting)
        return fail(err, SCAND_ERR_INVALID, "%s: only one plain line can be continued, not one cut by %s",
                    traits.joining, traits.cutting);
    for (uint32_t d = 0; d < request->rank; d++)
        if (d != request->axis && request->extents[d] != 1)
            return fail(err, SCAND_ERR_INVALID,
                        "%s: only one plain line can be continued, but extents[%u] is %" PRIu64,
                        traits.joining, d, request->extents[d]);
    if (request->carry_count && !request->carries.buffer)
        return fail(err, SCAND_ERR_INVALID, "carry_count is %u, but carries is missing",
                    request->carry_count);
    if (request->carry_count > JOB_MAX_CARRIES)
        return fail(err, SCAND_ERR_LIMIT, "carry_count %u is past the limit of %d", request->carry_count,
                    JOB_MAX_CARRIES);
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

static int check_fold(const struct request *request, const struct element_type *user_types,
                      struct traits traits, struct job_types *types, scand_error *err)
{
    if (request->kind == SCAND_REDUCE && request->flags & SCAND_EXCLUSIVE)
        return fail(err, SCAND_ERR_INVALID, "flags: a reduce cannot be exclusive");
    if (!request->user_op)
        *types = (struct job_types){request->in.type, request->acc_type, request->out.type};
    int status = request->user_op ? check_user_op(request, &user_types[SCAND_OP_ACCUMULATOR], err)
                                  : job_types_resolve(request_op(request), types, err);
    if (status == 0)
        status = check_cut(request, traits.cutting, err);
    if (status == 0)
        status = check_carries(request, traits, err);
    return status < 0 ? status : check_chunk(request, types, err);
}

int request_validate(const struct request *request, const struct element_type *user_types,
                     struct operand_table *table, scand_error *err)
{
    struct traits traits;
    if (check_choices(request, err) < 0 || check_roles(request, &traits, &table->cut, err) < 0 ||
        check_axis(request, err) < 0)
        return SCAND_ERR_INVALID;
    table->types = (struct job_types){0};
    int status = request->kind == SCAND_COPY ? check_copy(request, traits, &table->types, err)
                                             : check_fold(request, user_types, traits, &table->types, err);
    return status < 0 ? status : operands_make(request, user_types, table, err);
}
