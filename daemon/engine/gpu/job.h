/* The parts of a plan that every kernel is told in the same way. */
#ifndef SCAND_GPU_JOB_H
#define SCAND_GPU_JOB_H

#include <string.h>

#include "daemon/engine/gpu/bounce.h"

static inline struct init init_of(const struct plan *plan)
{
    struct init init = {.is_given = plan->has_init};
    memcpy(init.words, plan->init, sizeof init.words);
    return init;
}

/* Of one of the plan's offsets, heads or keys; 0 if it has none. */
static inline uint32_t mark_size(const struct plan *plan)
{
    return plan->segments.marks.buffer ? type_info(plan->segments.mark_type)->size : 0;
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
static inline uint64_t element_traffic(const struct plan *plan)
{
    return plan_in_size(plan) + (plan->out.buffer ? plan_out_size(plan) : 0) +
           (plan->segments.cut == CUT_BY_MARKS ? mark_size(plan) : 0);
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
