/* Scans or reduces lines that lie side by side, on as many of a crew's threads as they repay. */
#ifndef SCAND_CPU_COLUMNS_H
#define SCAND_CPU_COLUMNS_H

#include "daemon/cpu/crew.h"
#include "daemon/cpu/pipeline.h"

/* Does the whole job. The crew's scratch must be a struct scratch. */
void columns_on_cores(const struct pipeline *pipeline, struct crew *crew);

#endif
