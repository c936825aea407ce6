/* The parts of a step that every kernel is told in the same way. */
#ifndef SCAND_GPU_JOB_H
#define SCAND_GPU_JOB_H

#include <string.h>

#include "daemon/engine/gpu/bounce.h"

static inline struct init init_of(const struct step *step)
{
    struct init init = {.is_given = step->has_init};
    memcpy(init.words, step->init, sizeof init.words);
    return init;
}

/* Of one of the step's offsets, heads or keys; 0 if it has none. */
static inline uint32_t mark_size(const struct step *step)
{
    return step->marks.buffer ? type_info(step->segments.mark_type)->size : 0;
}

/* How many times longer it takes than an operator that keeps up with memory. */
static inline uint64_t slowness_of(const scand_op *op)
{
    enum { FREE_OPERATIONS = 16, LOGSUMEXP_OPERATIONS = 256 };
    uint64_t operations = op->fold == FOLD_logsumexp ? LOGSUMEXP_OPERATIONS : 0;
    for (enum user_function function = 0; op->user && function < USER_FUNCTIONS; function++)
        operations += op->user->routines[function].cost;
    return max_u64(1, operations / FREE_OPERATIONS);
}

/* The bytes read and written for each element. */
static inline uint64_t element_traffic(const struct step *step)
{
    return step_in_size(step) + (step->out.buffer ? step_out_size(step) : 0) +
           (step->segments.cut == CUT_BY_MARKS ? mark_size(step) : 0);
}

static inline struct window window_of(const struct operand *operand, uint32_t size, uint64_t begin,
                                      uint64_t end)
{
    return (struct window){.operand = *operand, .element_size = size, .begin = begin, .end = end};
}

/* The size of an operand's elements if they take room on a bounce buffer, and otherwise 0. */
static inline uint64_t bounced_size(const struct operand *operand, uint32_t size)
{
    return operand_needs_bounce(operand) ? size : 0;
}

#endif
