/* The parts of a plan that every kernel is told in the same way. */
#ifndef SCAND_GPU_JOB_H
#define SCAND_GPU_JOB_H

#include <string.h>

#include "daemon/gpu/stage.h"

#ifndef KNOB
#define KNOB(number, value) (value)
#endif

static inline struct init init_of(const struct plan *plan)
{
    struct init init = {.is_given = plan->has_init};
    memcpy(init.words, plan->init, sizeof init.words);
    return init;
}

static inline struct window window_of(const struct operand *operand, uint32_t type, uint64_t begin,
                                      uint64_t end)
{
    return (struct window){.operand = *operand,
                           .element_size = operand->buffer ? type_info(type)->size : 0,
                           .begin = begin,
                           .end = end};
}

/* The size of an operand's elements if they take room on a stage, and otherwise 0. */
static inline uint64_t staged_size(const struct operand *operand, uint32_t type)
{
    return operand_needs_stage(operand) ? type_info(type)->size : 0;
}

#endif
