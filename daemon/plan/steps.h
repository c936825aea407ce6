/* The steps of a plan. Most jobs are one; draft.h has the passes that divide the rest. Whoever runs a plan
 * keeps its progress. */
#ifndef SCAND_STEPS_H
#define SCAND_STEPS_H

#include "daemon/plan/plan.h"

/* Replaces the plan's one step with several, if no engine can take it as it is. */
int steps_divide(struct plan *plan, scand_error *err);

/* Start from zeros. */
struct progress {
    unsigned steps_done;
    struct outcome outcome; /* of them all */
};

/* Adds the outcome of a step that succeeded, and tells the next what it needs of it. Fails if it found more
 * runs or elements than the job has room for, or missed an identity. */
int steps_record(struct plan *plan, const struct outcome *outcome, struct progress *progress,
                 scand_error *err);

#endif
