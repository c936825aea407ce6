/* The order in which a job's lines are visited, and so which of a step's two forms it takes. Lines are
 * independent, so any order is right; this looks for the one that keeps memory in sequence. */
#ifndef SCAND_WALK_H
#define SCAND_WALK_H

#include "common/job/operands.h"
#include "daemon/engine/step.h"

/* Sets the step's count, line_length, width and every operand, for a job that runs forwards. */
void walk_lay_out(const struct request *request, const struct operand_table *table, struct step *step);

#endif
