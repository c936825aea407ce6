/* What a user's scand_op is in the library. */
#ifndef SCAND_CLIENT_OPERATOR_H
#define SCAND_CLIENT_OPERATOR_H

#include <sys/queue.h>

#include "common/fold/types.h"
#include "proto/scand.pb-c.h"

enum { OP_ROLES = SCAND_OP_OUTPUT + 1 };

struct op_handle {
    scand_op op; /* what the program holds */
    scand_client *client;
    Wire__CreateOperator creation; /* owns the file's name and source; its operator_id is never used twice */
    struct channel_call *call;     /* made it, and is kept to destroy it, which therefore cannot fail */
    bool is_lost;                  /* the present daemon does not have it */

    bool has_identity;
    scand_layout layouts[OP_ROLES];
    scand_field *fields; /* of all three, followed by their paths */

    LIST_ENTRY(op_handle) link; /* under the registry's lock, which fork respects */
};

/* Keeps what the daemon derived. `description` is NULL if it sent none. */
int op_describe(struct op_handle *handle, const Wire__Operator *description, scand_error *err);

/* Registers it with a new daemon, or marks it as lost. */
void op_restore(struct op_handle *handle);

/* Refuses an operator that is neither built in nor `client`'s own. NULL passes. */
int op_check(const scand_op *op, const scand_client *client, scand_error *err);

/* Frees this process's side of an operator, without a word to the daemon. */
void op_free_locally(struct op_handle *handle);

#endif
