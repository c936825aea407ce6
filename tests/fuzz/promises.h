/* What daemon/engine/step.h promises of a step, checked from its plan alone. A broken promise aborts. */
#ifndef SCAND_FUZZ_PROMISES_H
#define SCAND_FUZZ_PROMISES_H

#include "daemon/plan/plan.h"

/* An operand, as the elements that an engine may touch. An absent one has none. */
struct elements {
    struct operand operand;
    uint64_t count;
    uint32_t size, alignment;
};

/* Inputs come first. */
enum role { IN, MARKS, CARRIES, OUT, TOTALS, KEYS, CARRY_OUT, ROLE_LIMIT };

struct elements elements_of(const struct step *step, enum role role);

void promises_check(const struct plan *plan, const struct step *step);

#endif
