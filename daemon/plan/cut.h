/* Where a step's sequence of elements is cut: between lines, and in whichever way the request asks. */
#ifndef SCAND_CUT_H
#define SCAND_CUT_H

#include "common/job/operands.h"
#include "daemon/engine/step.h"

/* Fills in step->segments, but for its operands, for a job that has been laid out and runs forwards. */
void cut_step(const struct request *request, const struct operand_table *table, struct step *step);

/* Whether the results are positions, and a segment may start at another position than its line does. */
bool cut_shifts_positions(const struct step *step);

#endif
