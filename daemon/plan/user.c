#include "common/error.h"
#include "daemon/plan/passes.h"

_Static_assert((int)USER_OP_MAX_SIZE == (int)ELEMENT_MAX_SIZE, "clients make room for any element");

void user_describe(const struct user_op *op, struct element_type types[USER_ROLES])
{
    for (enum user_role role = 0; role < USER_ROLES; role++) {
        const struct user_type *type = user_op_type(op, role);
        types[role] = (struct element_type){type->size, type->alignment, user_sole_type(type),
                                            .field_count = type->leaf_count};
        for (uint32_t i = 0; i < type->leaf_count && i < SCAND_MAX_FIELDS; i++)
            types[role].field_types[i] = (uint8_t)type->leaves[i].type;
    }
}

int user_check_functions(const struct request *request, scand_error *err)
{
    const struct user_op *op = request->user_op ? request->user_op->user : NULL;
    if (op && request_folds(request) && !op->has_combine)
        return fail(err, SCAND_ERR_INVALID,
                    "op: a %s needs a function 'combine': write one such as int combine(int a, int b)",
                    job_kind_name(request->kind));
    if (op && request->kind == SCAND_SELECT && op->has_keep == !!request->mask.buffer)
        return fail(
            err, SCAND_ERR_INVALID,
            op->has_keep
                ? "mask: a select has a mask or an operator with a function 'keep', not both"
                : "op: a select without a mask needs a function 'keep': write one such as bool keep(int x)");
    return 0;
}

static int fail_for_identity(const char *needy, scand_error *err)
{
    return fail(err, SCAND_ERR_INVALID,
                "init: %s needs an init or an identity, and there is neither: "
                "give the job an init, or define identity() in the operator",
                needy);
}

int user_check_identity(const struct step *step, scand_error *err)
{
    const struct segments *segments = &step->segments;
    if (!step->op->user || step->op->user->has_identity || step->has_init || step->starts.buffer ||
        step->carry_count > 0)
        return 0;
    if (step->exclusive && step->count > 0)
        return fail_for_identity("an exclusive scan's first output", err);
    if (step->totals.buffer && segments->cut != CUT_BY_MARKS && segments->count > step->count)
        return fail_for_identity(
            step->marks.buffer ? "the total of an empty segment" : "the total of an empty line", err);
    return 0;
}

int user_fail_for_identity(const struct step *step, scand_error *err)
{
    return fail_for_identity(
        step->carry_count > 0 ? "a job whose carries have no value" : "the total of an empty segment", err);
}
