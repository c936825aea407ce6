/* Interprets an operator with the engines' own operations, and tracks what can make two results differ
 * harmlessly: overflow and rounding. */
#ifndef SCANCTL_TRACE_H
#define SCANCTL_TRACE_H

#include "common/operator/operations.h"
#include "common/operator/operator.h"

struct traced {
    union scalar scalar; /* in its promoted type */
    bool overflowed;     /* it depends on a result that overflowed, or on one such as 0 / 0 */
};

struct traced_record {
    struct traced leaves[USER_OP_MAX_SIZE];
};

struct trace {
    const struct user_op *op;
    bool notes_wrapping; /* whether an integer that wraps has overflowed */
    bool jitters;        /* moves every result that was rounded to one of its neighbours, at random */
    uint64_t random;
    struct traced *values; /* scratch */
};

/* Returns false if out of memory. The same calls then always give the same results. */
bool trace_open(struct trace *trace, const struct user_op *op);
void trace_close(struct trace *trace);

uint64_t trace_random(struct trace *trace);

/* The arguments are as for evaluator_run_one, load's index being a record of one leaf. The result may be one
 * of them. */
void trace_run(struct trace *trace, enum user_function function, struct traced_record *result,
               const struct traced_record *first, const struct traced_record *second);

#endif
