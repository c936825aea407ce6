#include "daemon/plan/user.h"

#include "common/error.h"

_Static_assert((int)USER_OP_MAX_SIZE == (int)ELEMENT_MAX_SIZE, "clients make room for any element");

static int check_type(const char *field, uint32_t given, const struct user_type *type, scand_error *err)
{
    return user_type_check(field, given, user_sole_type(type), type->size, err);
}

int user_check_fields(const struct request *request, scand_error *err)
{
    const struct user_op *op = request->user_op->user;
    if (request->op)
        return fail(err, SCAND_ERR_INVALID, "op: a job has a built-in operator or a user's, not both");
    if (request->flags & SCAND_SKIP_NAN)
        return fail(err, SCAND_ERR_INVALID,
                    "flags: a user's operator cannot skip NaN: have its load turn a NaN into the identity");
    if (check_type("in.type", request->in.type, &op->in, err) < 0 ||
        check_type("acc_type", request->acc_type, &op->acc, err) < 0 ||
        check_type("out.type", request->out.type, &op->out, err) < 0)
        return SCAND_ERR_INVALID;
    return check_type("totals.type", request->totals.buffer ? request->totals.type : 0, &op->out, err);
}

/* ---- No identity ---- */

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
    if (!step->op->user || step->op->user->has_identity || step->has_init || step->carry_count > 0)
        return 0;
    if (step->exclusive && step->count > 0)
        return fail_for_identity("an exclusive scan's first output", err);
    if (step->totals.buffer && segments->cut != CUT_BY_MARKS && segments->count > step->count)
        return fail_for_identity(segments->cut == CUT_BY_OFFSETS ? "the total of an empty segment"
                                                                 : "the total of an empty line",
                                 err);
    return 0;
}

int user_fail_for_identity(const struct step *step, scand_error *err)
{
    return fail_for_identity(
        step->carry_count > 0 ? "a job whose carries have no value" : "the total of an empty segment", err);
}
