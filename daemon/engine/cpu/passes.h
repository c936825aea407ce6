/* A scan or a reduce of lines that come one after another, as a list of passes: from its init and carries to
 * its totals. Each pass is at most one parallel loop, so a paused job is the number of its pass and a ticket.
 */
#ifndef SCAND_CPU_PASSES_H
#define SCAND_CPU_PASSES_H

#include "daemon/engine/cpu/line.h"
#include "daemon/engine/cpu/offsets.h"

struct passes {
    struct line line;
    struct offset_search search;
    unsigned done_count;
    scand_error *err;
};

void passes_init(struct passes *passes, const struct pipeline *pipeline, struct team *team);

/* Returns RUN_DONE or RUN_PAUSED, or fails. By heads or keys, it sets the outcome's segments. */
int passes_advance(struct passes *passes, struct outcome *outcome, scand_error *err);

#endif
