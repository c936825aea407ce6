#include "common/job/validate.h"

#include <inttypes.h>
#include <string.h>

#include "common/error.h"
#include "common/job/job.h"
#include "common/util.h"

/* ---- Every kind of job ---- */

static int check_choices(const struct request *request, scand_error *err)
{
    uint32_t unknown_flags =
        request->flags & ~(uint32_t)(SCAND_EXCLUSIVE | SCAND_REVERSE | SCAND_SKIP_NAN | SCAND_LINKED |
                                     SCAND_EXACT | JOB_RESUMES | JOB_SUSPENDS);
    if (request->kind > SCAND_GROUP)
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
    bool is_totals = request->kind == SCAND_REDUCE && strcmp(field, "totals") == 0;
    return fail(err, SCAND_ERR_INVALID, "%s: a %s takes none%s", field, job_kind_name(request->kind),
                is_totals ? "; its result goes to out" : "");
}

/* Whether it may be a count of each group's elements. */
static bool counts_by_groups(const struct request *request)
{
    return request->kind == SCAND_REDUCE && request->groups.buffer &&
           request_op(request)->rules & OP_OF_TRUTH;
}

static bool is_optional(const struct request *request, enum job_role role)
{
    return request->kind == SCAND_SELECT || request->kind == SCAND_GROUP ||
           (role == ROLE_IN && (request->kind == SCAND_REPEAT || counts_by_groups(request)));
}

/* The input or the output: one array or one for each field, and an index and a length only together. */
static int check_side(const struct request *request, enum job_role role, scand_error *err)
{
    const char *name = role_rules[role].name;
    uint32_t count = request_field_count(request, role);
    uint64_t length = role == ROLE_IN ? request->in_length : request->out_length;
    if (count && (request->arrays[role].buffer || request->arrays[role + 1].buffer || length))
        return fail(err, SCAND_ERR_INVALID, "%s_fields take the place of %s, its index and its length", name,
                    name);
    if (count && !request->user_op)
        return fail(err, SCAND_ERR_INVALID, "%s_fields: only an operator of your own has fields", name);
    for (uint32_t field = 0; field == 0 || field < count; field++) {
        bool has_index = request_operand(request, role + 1, field)->buffer;
        if (!request_operand(request, role, field)->buffer &&
            (count || has_index || !is_optional(request, role)))
            return fail(err, SCAND_ERR_INVALID, "%s is missing", role_name(role, count, field));
        if (!has_index && request_length(request, role, field))
            return fail(err, SCAND_ERR_INVALID, "%s has a length, but %s is missing",
                        role_name(role, count, field), role_name(role + 1, count, field));
    }
    return 0;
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
    if (check_side(request, ROLE_IN, err) < 0 || check_side(request, ROLE_OUT, err) < 0)
        return SCAND_ERR_INVALID;
    if (request->kind != SCAND_SELECT && (request->room || request->others_room))
        return fail_for_kind(request, request->room ? "room" : "others_room", err);
    for (enum job_role role = 0; role < ROLE_COUNT; role++) {
        const struct role_rules *rules = &role_rules[role];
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

/* ---- Copies, selects, repeats and group jobs, which fold nothing ---- */

static const char *field_of_folds(const struct request *request)
{
    bool has_segments = request->kind == SCAND_REPEAT || request->kind == SCAND_GROUP;
    return request->op                                ? "op"
           : request->flags & ~(uint32_t)SCAND_LINKED ? "flags"
           : request->acc_type                        ? "acc_type"
           : request->has_init                        ? "init"
           : request->segment_count && !has_segments  ? "segment_count"
           : request->segment_length                  ? "segment_length"
           : request->carry_count                     ? "carries"
           : request->first_index && has_segments     ? "first_index"
                                                      : NULL;
}

/* Integers of the array's type, if the job has it, must be able to count so far. */
static int check_holds(const char *name, uint32_t type, uint64_t most, scand_error *err)
{
    if (most <= (type == SCAND_I32 ? INT32_MAX : type == SCAND_U32 ? UINT32_MAX : UINT64_MAX))
        return 0;
    return fail(err, SCAND_ERR_INVALID, "%s.type is %s, which cannot hold %" PRIu64, name,
                type_info(type)->name, most);
}

static int check_select(const struct request *request, scand_error *err)
{
    uint64_t count = request->extents[0], most_room = max_u64(request->room, request->others_room);
    if (!request->mask.buffer && !request->user_op)
        return fail(err, SCAND_ERR_INVALID, "mask is missing: a select needs one, or an operator with keep");
    if (!request_has(request, ROLE_IN) &&
        (!request->mask.buffer || request_has(request, ROLE_OUT) || request->others.buffer))
        return fail(err, SCAND_ERR_INVALID, "in is missing");
    if (most_room > JOB_MAX_ELEMENTS)
        return fail(err, SCAND_ERR_LIMIT, "room for %" PRIu64 " is past the limit of 2^40", most_room);
    if (count && check_holds("positions", request->positions.type, request->first_index + count - 1, err) < 0)
        return SCAND_ERR_INVALID;
    return check_holds("kept_count", request->kept_count.type, count, err);
}

static int check_repeat(const struct request *request, scand_error *err)
{
    if (!request->offsets.buffer)
        return fail(err, SCAND_ERR_INVALID, "offsets is missing: a repeat needs them");
    if (request->segment_count > JOB_MAX_ELEMENTS)
        return fail(err, SCAND_ERR_LIMIT, "segment_count %" PRIu64 " is past the limit of 2^40",
                    request->segment_count);
    if (request_has(request, ROLE_IN))
        return 0;
    if (request->user_op || request->record_size)
        return fail(err, SCAND_ERR_INVALID, "in is missing");
    if (request->out.type && check_index_type("out", request->out.type, err) < 0)
        return SCAND_ERR_INVALID;
    return check_holds("out", request->out.type, request->segment_count - (request->segment_count > 0), err);
}

static int check_group(const struct request *request, scand_error *err)
{
    uint64_t count = request->extents[0];
    if (request->user_op || request->record_size)
        return fail_for_kind(request, request->user_op ? "op" : "record_size", err);
    if (!request->groups.buffer)
        return fail(err, SCAND_ERR_INVALID, "groups is missing");
    if (!request->order.buffer && !request->group_offsets.buffer)
        return fail(err, SCAND_ERR_INVALID, "order and group_offsets are missing: a group job needs one");
    if (check_holds("order", request->order.type, count - (count > 0), err) < 0)
        return SCAND_ERR_INVALID;
    return check_holds("group_offsets", request->group_offsets.type, count, err);
}

static int resolve_move_types(const struct request *request, struct job_types *types, scand_error *err)
{
    if (request->record_size > ELEMENT_MAX_SIZE)
        return fail(err, SCAND_ERR_LIMIT, "record_size %" PRIu64 " is past the limit of %d",
                    request->record_size, ELEMENT_MAX_SIZE);
    if (request->record_size && request->user_op)
        return fail(err, SCAND_ERR_INVALID, "record_size must be 0, since the operator has its own types");
    if (request->record_size || request->user_op)
        return 0;
    uint32_t by_default = request->kind == SCAND_COPY ? SCAND_U8 : 0;
    types->in = !request->in.buffer ? SCAND_I64 : request->in.type ? request->in.type : by_default;
    types->out = request->out.type && request->kind != SCAND_SELECT ? request->out.type : types->in;
    if (!request->in.type && request->out.type && request->kind == SCAND_COPY && types->out != types->in)
        return fail(err, SCAND_ERR_INVALID, "in.type is 0, but a copy that converts must be told it");
    return type_info(types->in) && type_info(types->out) ? type_check_converts(types->in, types->out, err)
                                                         : 0;
}

static int check_move(const struct request *request, struct job_types *types, scand_error *err)
{
    const char *field = field_of_folds(request);
    if (field)
        return fail_for_kind(request, field, err);
    if (request->kind != SCAND_COPY && request->rank > 1)
        return fail(err, SCAND_ERR_INVALID, "rank: a %s is 1-D, and this has %zu dimensions",
                    job_kind_name(request->kind), request->rank);
    if (request->kind == SCAND_GROUP)
        return check_group(request, err);
    int status = request->kind == SCAND_SELECT   ? check_select(request, err)
                 : request->kind == SCAND_REPEAT ? check_repeat(request, err)
                                                 : 0;
    return status < 0 ? status : resolve_move_types(request, types, err);
}

/* ---- Scans and reductions ---- */

static int check_user_op(const struct request *request, const struct element_type *acc, scand_error *err)
{
    if (request->op)
        return fail(err, SCAND_ERR_INVALID, "op: a job has a built-in operator or a user's, not both");
    if (request->flags & SCAND_SKIP_NAN)
        return fail(err, SCAND_ERR_INVALID,
                    "flags: a user's operator cannot skip NaN: have its load turn a NaN into the identity");
    if (request->flags & SCAND_EXACT)
        return fail(err, SCAND_ERR_INVALID, "exact: only sum and mean can be exact, and no user's operator");
    return user_type_check("acc_type", request->acc_type, acc->number, acc->size, err);
}

static int check_cut(const struct request *request, const char *cut, scand_error *err)
{
    if (request->segment_count && (!cut || request->segment_length))
        return fail(err, SCAND_ERR_INVALID,
                    "segment_count is %" PRIu64 ", but needs offsets, heads, keys or groups",
                    request->segment_count);
    if (request->segment_count > JOB_MAX_ELEMENTS)
        return fail(err, SCAND_ERR_LIMIT, "segment_count %" PRIu64 " is past the limit of 2^40",
                    request->segment_count);
    if (request->run_keys.buffer && !(request->keys.buffer && request_has_totals(request)))
        return fail(err, SCAND_ERR_INVALID,
                    "run_keys: only a job by keys, with a reduce or totals, has them");
    return 0;
}

static int check_inits(const struct request *request, struct traits traits, scand_error *err)
{
    const scand_op *op = request_op(request);
    if (op->rules & OP_NO_INIT && (request->has_init || request->inits.buffer))
        return fail(err, SCAND_ERR_INVALID, "%s: %s takes none", request->has_init ? "init" : "inits",
                    op->name);
    if (request->inits.buffer && (request->has_init || traits.joining))
        return fail(err, SCAND_ERR_INVALID, "inits and %s: a job has one or the other",
                    request->has_init ? "init" : traits.joining);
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
    if (request->flags & SCAND_EXACT)
        return fail(err, SCAND_ERR_INVALID, "flags: an exact sum has no need to resume or suspend");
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
    if (request->record_size)
        return fail_for_kind(request, "record_size", err);
    if (!request->user_op)
        *types = (struct job_types){request->in.buffer ? request->in.type : SCAND_U8, request->acc_type,
                                    request->out.type};
    int status = request->user_op ? check_user_op(request, &user_types[SCAND_OP_ACCUMULATOR], err)
                 : request->flags & SCAND_EXACT ? job_types_resolve_exact(request_op(request), types, err)
                                                : job_types_resolve(request_op(request), types, err);
    if (status == 0)
        status = check_cut(request, traits.cutting, err);
    if (status == 0)
        status = check_inits(request, traits, err);
    if (status == 0)
        status = check_carries(request, traits, err);
    return status < 0 ? status : check_chunk(request, types, err);
}

/* Otherwise the lines could have different numbers of runs. */
static int check_marks_are_shared(const struct request *request, const struct operand_table *table,
                                  scand_error *err)
{
    if ((table->cut != ROLE_HEADS && table->cut != ROLE_KEYS) || !request_numbers_segments(request) ||
        table->count == 0)
        return 0;
    const struct view *marks = operands_view(table, table->cut);
    for (uint32_t d = 0; d < request->rank; d++)
        if (d != request->axis && request->extents[d] > 1 && marks->strides[d] != 0)
            return fail(err, SCAND_ERR_INVALID,
                        "%s: for a reduce, totals or inits all lines must have the same, but their stride in "
                        "dimension %u is not 0",
                        marks->name, d);
    return 0;
}

int request_validate(const struct request *request, const struct element_type *user_types,
                     struct operand_table *table, scand_error *err)
{
    struct traits traits;
    if (check_choices(request, err) < 0 || check_roles(request, &traits, &table->cut, err) < 0 ||
        check_axis(request, err) < 0)
        return SCAND_ERR_INVALID;
    if (request->groups.buffer && request->segment_count > JOB_MAX_GROUPS)
        return fail(err, SCAND_ERR_LIMIT, "segment_count: %" PRIu64 " groups are past the limit of 2^31",
                    request->segment_count);
    table->types = (struct job_types){0};
    int status = request_folds(request) ? check_fold(request, user_types, traits, &table->types, err)
                                        : check_move(request, &table->types, err);
    if (status == 0)
        status = operands_make(request, user_types, table, err);
    return status < 0 ? status : check_marks_are_shared(request, table, err);
}
