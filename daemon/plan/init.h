/* From the init that a client gave to an accumulator. */
#ifndef SCAND_INIT_H
#define SCAND_INIT_H

#include "daemon/plan/plan.h"

/* The plan must have its operator and types. */
int init_plan(const struct request *request, struct plan *plan, scand_error *err);

#endif
