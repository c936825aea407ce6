/* Which engine runs a job. The choice rests on the request and the daemon's settings, never on load or
 * timing, because the engines' last bits may differ and a request must give the same bits each time. */
#ifndef SCAND_ROUTE_H
#define SCAND_ROUTE_H

#include "daemon/plan/plan.h"

/* Sets step->resource, given the SCAND_ENGINE_ value that the client asked for. */
int route_step(uint32_t engine, const struct plan_settings *settings, struct step *step, scand_error *err);

#endif
