/* Turning a step round, so that an engine only ever scans from its first element to its last. */
#ifndef SCAND_REVERSE_H
#define SCAND_REVERSE_H

#include "daemon/engine/engine.h"

/* Makes the operand's first `count` elements come in the opposite order. They must be whole rows. */
void reverse_operand(struct operand *operand, uint64_t count);

/* Doing it twice changes nothing. The step's count must not be 0. Totals and keys by marks stay as they are,
 * since the last of them is known only once they have been counted: see steps.h. */
void reverse_step(struct step *step);

#endif
