/* Scans or reduces lines that come one after another, on as many of a crew's threads as they repay. */
#ifndef SCAND_CPU_LINE_H
#define SCAND_CPU_LINE_H

#include "daemon/engine/cpu/shift.h"
#include "daemon/engine/cpu/tile.h"

/* Continues `prefix` over the step's input, which is not empty, and writes all but the total of a line that
 * is not cut. A scan stores its last result in `last`, and finishes progress->running only if it suspends.
 * Sets *is_spoiled if it met offsets out of order. */
int line_on_cores(const struct pipeline *pipeline, struct shift *shift, struct prefix *prefix,
                  scand_carry *last, bool *is_spoiled);

#endif
