/* What is different about a job whose operator is a user's: it gives the job its types, and may have no
 * identity. */
#ifndef SCAND_PLAN_USER_H
#define SCAND_PLAN_USER_H

#include "common/job/operands.h"
#include "daemon/engine/step.h"

/* The type of an element that is one number, or 0. Equal operators are one object, so a struct of one number
 * cannot be told from the number. */
static inline uint32_t user_sole_type(const struct user_type *type)
{
    return type->leaf_count == 1 ? type->leaves[0].type : 0;
}

/* For request_validate. */
void user_describe(const struct user_op *op, struct element_type types[USER_ROLES]);

/* Refuses a step, of any operator, that is sure to need an identity that it lacks. */
int user_check_identity(const struct step *step, scand_error *err);

/* The error of a job that turns out to need one. Returns its code. */
int user_fail_for_identity(const struct step *step, scand_error *err);

#endif
