/* The steps of a counting sort. Each is one parallel loop: over chunks, or for bounds over the groups. */
#ifndef SCAND_CPU_GROUPS_H
#define SCAND_CPU_GROUPS_H

#include "daemon/engine/cpu/pipeline.h"

struct groups {
    const struct pipeline *pipeline;
    struct team *team;

    pthread_mutex_t lock;          /* guards the next two */
    uint64_t bad_element, bad_key; /* a tally's lowest; the step's count if there is none so far */
};

/* What a scratch's room must hold, in whole cache lines. */
size_t groups_room_size(const struct pipeline *pipeline);

void groups_init(struct groups *groups, const struct pipeline *pipeline, struct team *team);

/* Returns RUN_DONE or RUN_PAUSED, or fails. */
int groups_advance(struct groups *groups, scand_error *err);

/* ---- bounds.c ---- */

/* Returns as team_run. */
int bounds_advance(const struct pipeline *pipeline, struct team *team);

#endif
