/* An operator as the CPU engine sees it: loops over packed arrays. They keep no state, so any thread may call
 * them. A running fold is a scand_carry, which has room for any accumulator and may have no value yet. */
#ifndef SCAND_CPU_LOOPS_H
#define SCAND_CPU_LOOPS_H

#include "common/types.h"

/* One call's worth of a scan. `out` may be exactly `in`. */
struct span {
    const void *in;
    void *out;
    size_t count;
    bool exclusive;     /* if the running fold has no value, out[0] is left for the caller to write */
    scand_carry *total; /* NULL, or to be continued over `in` exactly as by fold: see scan_folds_too */

    /* Hints, which change no result. */
    bool bypasses_cache;  /* nobody will read `out` soon */
    const void *upcoming; /* as many bytes as `in` has, to be fetched meanwhile */
};

/* Both continue `running` over one element or more. How they group operands depends on the count alone. */
struct loops {
    void (*fold)(const void *in, size_t count, scand_carry *running);
    void (*scan)(const struct span *span, scand_carry *running);
    bool scan_folds_too; /* whether scan heeds span.total */
};

/* A fold of kernels/operators.h, on one type. */
struct monoid {
    size_t size;   /* of an accumulator */
    bool is_exact; /* every grouping gives the same bits */
    void (*identity)(void *accumulator);
    struct loops loops; /* from accumulators to accumulators */

    /* From values to accumulators, and from those to results. NULL where the three are the same thing. */
    void (*lift)(const void *in, void *out, size_t count, uint64_t index, int64_t index_step);
    void (*lower)(const void *in, void *out, size_t count);
};

/* The fold must be defined on the type. */
const struct monoid *monoid_of(enum fold fold, uint32_t type);

/* Loops that stand in for a monoid's own on one instruction set, and convert as they go. */
struct vector_loops {
    enum fold fold;
    struct job_types types; /* an unsigned accumulator serves for the signed one too */
    struct loops loops;
};

/* Each list ends in zeros. Loops that do more of the converting come first. x86-64 only. */
extern const struct vector_loops avx2_loops[], avx512_loops[];

#endif
