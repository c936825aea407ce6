/* Where tiles lie, and where segments end in them: the only thing in which the ways of cutting differ.
 * Any thread. */
#ifndef SCAND_CPU_CUTS_H
#define SCAND_CPU_CUTS_H

#include "daemon/engine/cpu/tile.h"

uint64_t cuts_count_tiles(const struct pipeline *pipeline);

/* `tile` is this thread's previous one, or else zeros and a scratch. */
void cuts_find(const struct pipeline *pipeline, uint64_t number, struct tile *tile);

/* ---- offsets.c. The client may be rewriting its offsets, so a tile checks its own copy of them. ---- */

/* Whether the first is 0 and the last is the number of elements. */
bool offsets_span_the_input(const struct pipeline *pipeline);

/* Start from zeros and the pipeline. */
struct offset_search {
    const struct pipeline *pipeline;
    atomic_bool has_fallen;   /* some offset is known to be out of place */
    uint64_t position, value; /* of the last offset that the search for it has read */
    bool is_found;
};

/* Two passes, which return as team_run. The first is quick, and sets has_fallen. The second is for after
 * that, and fails at the first offset that is out of place. */
int offsets_check(struct offset_search *search, struct team *team);
int offsets_diagnose(struct offset_search *search, struct team *team, scand_error *err);

/* As cuts_find. If no tile is spoiled and each starts in the segment that the last one left off in, then
 * the offsets never fall. */
void offsets_find(const struct pipeline *pipeline, uint64_t number, struct tile *tile);

#endif
