/* A scan or a reduce, from its init and carries to its totals. The middle is line.c's or columns.c's. */
#ifndef SCAND_CPU_FOLD_H
#define SCAND_CPU_FOLD_H

#include "daemon/engine/cpu/pipeline.h"
#include "daemon/engine/cpu/shift.h"

/* Does the whole job, and fills in all of the outcome but its time. */
int fold_on_cores(const struct step *step, struct isa_loops isa, struct shift *shift,
                  struct outcome *outcome);

#endif
