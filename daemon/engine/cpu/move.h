/* Copies, selects and repeats, which fold nothing. Like a line, each is a list of passes. */
#ifndef SCAND_CPU_MOVE_H
#define SCAND_CPU_MOVE_H

#include "daemon/engine/cpu/tile.h"

struct move {
    struct handoff handoff; /* a select's, whose step alone touches the next while tiles run */
    uint64_t kept;

    const struct pipeline *pipeline;
    struct team *team;
    struct sequence others, positions; /* a select's */
    struct offset_search search;       /* a repeat's */
    bool has_checked, has_run;
};

void move_init(struct move *move, const struct pipeline *pipeline, struct team *team);

/* Returns RUN_DONE or RUN_PAUSED, or fails. */
int move_advance(struct move *move, struct outcome *outcome, scand_error *err);

/* ---- select.c ---- */

void select_init(struct move *move);

/* Returns as team_run. */
int select_advance(struct move *move);

#endif
