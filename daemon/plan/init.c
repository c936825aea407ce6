#include <string.h>

#include "common/error.h"
#include "daemon/plan/passes.h"

static int convert_number(const struct request *request, const scand_op *op, uint32_t acc, void *init,
                          scand_error *err)
{
    uint32_t type = request->init_type ? request->init_type : acc;
    if (!type_info(type))
        return fail(err, SCAND_ERR_INVALID, "init_type: there is no type %u", type);
    if (request->init_size != type_info(type)->size)
        return fail(err, SCAND_ERR_INVALID, "init has %zu bytes, but its type %s has %u", request->init_size,
                    type_info(type)->name, type_info(type)->size);
    if (!type_converts(type, acc))
        return fail(err, SCAND_ERR_INVALID, "init: cannot convert %s to the accumulator's type, %s",
                    type_info(type)->name, type_info(acc)->name);
    op_lift(request->user_op ? SCAND_SUM : op, type, request->init, acc, init);
    return 0;
}

/* Leaf by leaf, so that the padding is zero and a bool is 0 or 1, as in any other accumulator. */
static int copy_record(const struct request *request, const struct user_type *acc, uint8_t *init,
                       scand_error *err)
{
    if (user_type_check("init_type", request->init_type, 0, acc->size, err) < 0)
        return SCAND_ERR_INVALID;
    if (request->init_size != acc->size)
        return fail(err, SCAND_ERR_INVALID, "init has %zu bytes, but the operator's accumulator has %u",
                    request->init_size, acc->size);
    for (const struct user_leaf *leaf = acc->leaves; leaf < acc->leaves + acc->leaf_count; leaf++) {
        uint8_t *to = init + leaf->offset;
        memcpy(to, (const uint8_t *)request->init + leaf->offset, type_info(leaf->type)->size);
        if (leaf->type == SCAND_BOOL)
            *to = *to != 0;
    }
    return 0;
}

int init_step(const struct request *request, struct step *step, scand_error *err)
{
    step->has_init = request->has_init;
    if (!request->has_init)
        return 0;
    const struct user_op *user = step->op->user;
    if (user && !(request->init_type && user_sole_type(&user->acc)))
        return copy_record(request, &user->acc, (uint8_t *)step->init, err);
    return convert_number(request, step->op, user ? user_sole_type(&user->acc) : step->types.acc, step->init,
                          err);
}
