/* A scan or a reduce of lines that come one after another, as a list of passes: from its init and carries to
 * its totals. Each pass is at most one parallel loop, so a paused job is a pass's number and a ticket. */
#ifndef SCAND_CPU_LINE_H
#define SCAND_CPU_LINE_H

#include "daemon/engine/cpu/tile.h"

struct line {
    struct handoff handoff;
    struct prefix prefix; /* while tiles run, the hand-off's step alone touches these two */
    bool is_spoiled;      /* it met offsets out of order */

    scand_carry start; /* see struct prefix. It keeps the rest off the contended cache lines */
    scand_carry last;  /* a scan's last inclusive result */
    const struct pipeline *pipeline;
    struct team *team;
    uint64_t tile_count;

    struct offset_search search;
    unsigned passes_done;
    scand_error *err;
};

void line_init(struct line *line, const struct pipeline *pipeline, struct team *team);

/* Returns RUN_DONE or RUN_PAUSED, or fails. If runs are counted, it sets the outcome's segments. */
int line_advance(struct line *line, struct outcome *outcome, scand_error *err);

#endif
