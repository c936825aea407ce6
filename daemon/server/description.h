/* What a client is told of the operator that it has registered. Any thread. */
#ifndef SCAND_DESCRIPTION_H
#define SCAND_DESCRIPTION_H

#include "common/operator/operator.h"
#include "proto/scand.pb-c.h"

/* One block, which keeps no pointer into `op`; free it. NULL if there is no memory. */
Wire__Operator *description_create(const struct user_op *op);

#endif
