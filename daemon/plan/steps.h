/* A job as the engine runs that it takes. Nearly all take one, of the very plan that plan_make made. The rest
 * are reverse jobs that need, at their first elements, something that is known only at their last.
 * Pure functions; the scheduler keeps the progress. */
#ifndef SCAND_STEPS_H
#define SCAND_STEPS_H

#include "daemon/engine/engine.h"

/* Start from zeros. */
struct progress {
    unsigned steps_done;
    struct outcome outcome; /* of them all */
};

bool steps_remain(const struct plan *whole, const struct progress *progress);

/* The plan of the next step: `whole` itself, or one made in `scratch`. */
const struct plan *steps_next(const struct plan *whole, const struct progress *progress,
                              struct plan *scratch);

/* Adds the outcome of a step that succeeded. Fails if it found more runs than the job has room for, or missed
 * an identity. */
int steps_record(const struct plan *whole, const struct outcome *outcome, struct progress *progress,
                 scand_error *err);

#endif
