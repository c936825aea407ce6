/* A tile's whole segments, scanned by a flag for each element instead of one at a time. Any thread. */
#ifndef SCAND_CPU_FLAGGED_H
#define SCAND_CPU_FLAGGED_H

#include "daemon/engine/cpu/tile.h"

/* The loop that goes between the pipeline's types, if there is one. */
struct flagged_choice flagged_choose(const struct pipeline *pipeline, const struct flagged_loop *loops);

/* As loops.segments, where goes_by_flags, for a list of all the tile's whole segments. Its `out` may be
 * exactly its `in`. */
void flagged_run(const struct pipeline *pipeline, const struct tile *tile, const struct segment_list *list);

#endif
