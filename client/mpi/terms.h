/* What the ranks of a call must agree on. */
#ifndef SCAND_MPI_TERMS_H
#define SCAND_MPI_TERMS_H

#include <scand.h>

enum term {
    TERM_KIND,
    TERM_OP,
    TERM_FLAGS,
    TERM_IN_TYPE,
    TERM_OUT_TYPE,
    TERM_ACC_TYPE,
    TERM_FIRST_INDEX,
    TERM_HAS_TOTALS,
    TERM_HAS_CARRY_OUT,
    TERM_LIMIT
};

struct terms {
    uint64_t values[TERM_LIMIT];
    scand_carry start; /* the fold of `init` and `carries` */
};

struct terms terms_of(const scand_job *job, const scand_carry *start);

int terms_compare(const struct terms *own, const struct terms *of_rank_0, scand_error *err);

#endif
