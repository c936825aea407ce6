/* A copy on the cores. */
#ifndef SCAND_CPU_COPY_H
#define SCAND_CPU_COPY_H

#include "daemon/engine/cpu/team.h"

/* Returns as team_run. */
int copy_advance(const struct step *step, struct team *team);

#endif
