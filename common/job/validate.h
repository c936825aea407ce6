/* Whether a request can be done: its fields have values that exist and go together, and its arrays lie in
 * their buffers and can be read and written at once. The daemon asks this of every job. libscand asks it of a
 * job that it stages, since the daemon sees only the copies, perhaps a chunk at a time. Pure functions. */
#ifndef SCAND_VALIDATE_H
#define SCAND_VALIDATE_H

#include "common/job/operands.h"

/* Fills `table` if it succeeds. `user_types` is read only if the request has a user's operator. */
int request_validate(const struct request *request, const struct element_type *user_types,
                     struct operand_table *table, scand_error *err);

#endif
