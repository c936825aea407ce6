/* From the init that a client gave to an accumulator. */
#ifndef SCAND_INIT_H
#define SCAND_INIT_H

#include "daemon/plan/plan.h"

/* The step must have its operator and types. */
int init_step(const struct request *request, struct step *step, scand_error *err);

#endif
