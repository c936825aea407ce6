/* What a user's scand_op is in the library. */
#ifndef SCAND_CLIENT_OPERATOR_H
#define SCAND_CLIENT_OPERATOR_H

#include "client/lib/handles/handle.h"
#include "common/fold/types.h"

enum { OP_ROLES = SCAND_OP_OUTPUT + 1 };

struct op_handle {
    struct client_handle base;
    scand_op op;                   /* what the program holds */
    Wire__CreateOperator creation; /* owns the file's name and source */

    bool has_identity;
    scand_layout layouts[OP_ROLES];
    scand_field *fields; /* of all three, followed by their paths */
};

/* Refuses an operator that is neither built in nor `client`'s own. NULL passes. */
int op_check(const scand_op *op, const scand_client *client, scand_error *err);

#endif
