/* Where tiles lie, and where segments end in them: the only thing in which the ways of cutting differ.
 * Any thread. */
#ifndef SCAND_CPU_CUTS_H
#define SCAND_CPU_CUTS_H

#include "daemon/engine/cpu/tile.h"

uint64_t cuts_count_tiles(const struct pipeline *pipeline);

/* `tile` is this thread's previous one, or else zeros and a scratch. */
void cuts_find(const struct pipeline *pipeline, uint64_t number, struct tile *tile);

#endif
