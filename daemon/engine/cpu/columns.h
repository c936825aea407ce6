/* Scans or reduces lines that lie side by side, on as many of a crew's threads as they repay. */
#ifndef SCAND_CPU_COLUMNS_H
#define SCAND_CPU_COLUMNS_H

#include "daemon/engine/cpu/pipeline.h"
#include "daemon/engine/cpu/shift.h"

/* Does the whole job. */
int columns_on_cores(const struct pipeline *pipeline, struct shift *shift);

#endif
