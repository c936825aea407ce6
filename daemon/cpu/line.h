/* Scans or reduces one line of elements, on as many of a crew's threads as it repays. */
#ifndef SCAND_CPU_LINE_H
#define SCAND_CPU_LINE_H

#include "daemon/cpu/crew.h"
#include "daemon/cpu/tile.h"

/* A thread is woken only if there are this many tiles for it. */
enum { TILES_PER_THREAD = 4 };

/* Continues `running` over the plan's input, and writes its output if it has one. The crew's scratch must be
 * a struct scratch. */
void line_on_cores(const struct pipeline *pipeline, struct crew *crew, scand_carry *running);

#endif
