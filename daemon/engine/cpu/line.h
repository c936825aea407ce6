/* The pass over the elements of lines that come one after another. */
#ifndef SCAND_CPU_LINE_H
#define SCAND_CPU_LINE_H

#include "daemon/engine/cpu/handoff.h"
#include "daemon/engine/cpu/tile.h"

struct line {
    struct handoff handoff;
    struct prefix prefix; /* in the pass, the hand-off's step alone touches these two */
    bool is_spoiled;      /* it met offsets out of order */

    scand_carry start; /* see struct prefix. It keeps the rest off the contended cache lines */
    scand_carry last;  /* a scan's last inclusive result */
    const struct pipeline *pipeline;
    struct team *team;
    uint64_t tile_count;
};

void line_init(struct line *line, const struct pipeline *pipeline, struct team *team);

/* Continues the prefix over the step's input, which is not empty, and writes all but the total of a line that
 * is not cut. A scan finishes prefix.running only if it suspends. Returns as team_run. */
int line_advance(struct line *line);

#endif
