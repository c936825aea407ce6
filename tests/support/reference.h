/* What a job should compute, one element at a time and as plainly as can be. It shares no code with the
 * product. Floats are folded in long double, with a bound on what any order of rounding could make of them.
 */
#ifndef SCAND_TEST_REFERENCE_H
#define SCAND_TEST_REFERENCE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tests/support/value.h"

enum reference_op {
    REF_SUM,
    REF_PROD,
    REF_MIN,
    REF_MAX,
    REF_AND,
    REF_OR,
    REF_XOR,
    REF_ANY,
    REF_ALL,
    REF_COUNT,
    REF_ARGMIN,
    REF_ARGMAX,
    REF_LOGSUMEXP,
    REF_MEAN,
    REF_OP_LIMIT
};

extern const char *const reference_op_names[REF_OP_LIMIT];

struct reference_job {
    enum reference_op op;
    uint32_t in, acc, out;
    bool skip_nan;
};

/* Gives `acc` and `out` their defaults where they are 0. False if no such job can be computed. */
bool reference_resolve(struct reference_job *job);

bool reference_takes_init(enum reference_op op);

/* The fold of one line or segment so far. Start with `job`, which is resolved, and zeros. */
struct reference {
    struct reference_job job;
    bool zeros_vary; /* may be set, to accept a zero of either sign */
    bool has_value;
    struct value value;
    uint64_t position; /* argmin and argmax: of `value` */
    uint64_t terms;
    long double magnitude; /* of the finite terms: their sum, or for logsumexp their greatest */
};

void reference_add_init(struct reference *fold, struct value init);
void reference_add(struct reference *fold, const void *element, uint64_t position);

/* The result so far, in the output's type. */
struct value reference_result(const struct reference *fold);

/* Whether `bytes` hold it. With `rounds`, a float sum, mean or logsumexp may be off by what rounding
 * explains. */
bool reference_accepts(const struct reference *fold, const void *bytes, bool rounds);

#endif
