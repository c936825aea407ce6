/* What daemon/engine/step.h promises of a step, checked from its plan alone. A broken promise aborts. */
#ifndef SCAND_FUZZ_PROMISES_H
#define SCAND_FUZZ_PROMISES_H

#include "daemon/plan/plan.h"

/* An array, as the elements that an engine may touch. */
struct elements {
    struct operand operand;
    uint64_t count;
    uint32_t size, alignment;
    enum operand_number number;
    bool is_written, is_index;
    const struct field *indexed; /* the field that it is, if that has an index */
};

/* Those that the step has, in the order of its operands. Returns how many. */
size_t elements_list(const struct step *step, struct elements list[JOB_MAX_ARRAYS]);

/* Where an element lies, if its index has that value. */
static inline uint64_t elements_offset(const struct elements *elements, uint64_t element, uint64_t index)
{
    return operand_offset(&elements->operand, element) +
           (elements->indexed ? index * (uint64_t)elements->indexed->index_stride : 0);
}

void promises_check(const struct plan *plan, const struct step *step);

#endif
