/* Scans or reduces lines that lie side by side. */
#ifndef SCAND_CPU_COLUMNS_H
#define SCAND_CPU_COLUMNS_H

#include "daemon/engine/cpu/patch.h"

enum { NARROWEST_STRIP = 256 }; /* in columns; memory is slow to give out shorter pieces of rows */

struct columns {
    const struct pipeline *pipeline;
    struct team *team;
    const struct patch_passes *passes;
    uint64_t slab_count;
    size_t strip_width, patch_rows, patch_slabs;
    uint64_t strips_per_slab, strip_count, patches_per_strip;
    bool is_split;

    struct handoff handoff;
    _Alignas(CACHE_LINE) uint8_t prefixes[NARROWEST_STRIP * sizeof((scand_carry *)0)->accumulator];
};

void columns_init(struct columns *columns, const struct pipeline *pipeline, struct team *team);

/* Returns as team_run. */
int columns_advance(struct columns *columns);

#endif
