/* Segments by offsets: checking them, and laying tiles over them. The client may be rewriting them, so what
 * a tile keeps is checked again, once it is in scratch. Any thread. */
#ifndef SCAND_CPU_OFFSETS_H
#define SCAND_CPU_OFFSETS_H

#include "daemon/engine/cpu/shift.h"
#include "daemon/engine/cpu/tile.h"

/* Whether the first is 0 and the last is the number of elements. */
bool offsets_span_the_input(const struct pipeline *pipeline);

/* Both fail at the first that is out of place, unless the client has mended them meanwhile. The first is
 * quick if they are sound; the second is for when they are known not to be. */
int offsets_check(const struct pipeline *pipeline, struct shift *shift);
int offsets_diagnose(const struct pipeline *pipeline, struct shift *shift);

/* As cuts_find. If no tile is spoiled and each starts in the segment that the last one left off in, then
 * the offsets never fall. */
void offsets_find(const struct pipeline *pipeline, uint64_t number, struct tile *tile);

#endif
