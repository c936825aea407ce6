/* Looks for values on which an operator breaks a law that the engines rely on. Every accumulator tried is one
 * that a job could make: a stretch of inputs, loaded and combined. */
#ifndef SCANCTL_LAWS_H
#define SCANCTL_LAWS_H

#include "client/scanctl/check/trace.h"

enum law {
    LAW_ASSOCIATIVE,    /* (a + b) + c is a + (b + c) */
    LAW_LEFT_IDENTITY,  /* identity + a is a */
    LAW_RIGHT_IDENTITY, /* a + identity is a */
};

enum { STRETCH_MAX = 4 };

struct law_trial {
    uint32_t stretch_count, lengths[3];
    int64_t first_index;
    struct traced_record inputs[3 * STRETCH_MAX];
    struct traced_record stretches[3]; /* a, b and c */
    struct traced_record sides[2];     /* of the law, which should be equal */
};

struct law_result {
    bool is_broken;
    uint32_t trials, rounded, overflowed; /* in all, and those whose sides differed only for that reason */
    struct law_trial trial;               /* the last, so the counterexample if there is one */
};

void laws_try(struct trace *trace, enum law law, struct law_result *result);

/* Each style of input finds its own kind of fault. The earlier ones make counterexamples that are easier to
 * read. */
enum sample_style {
    SAMPLES_TIED,     /* 0, 1 and 2 */
    SAMPLES_SMALL,    /* whole numbers of either sign, on which floats are exact */
    SAMPLES_FRACTION, /* and those scaled down, so that some lie within any tolerance of each other */
    SAMPLES_NAMED,    /* the operator's own constants, and their neighbours */
    SAMPLES_LARGE,    /* of many magnitudes, but floats still have fractions */
    SAMPLES_EXTREME,  /* the ends of the type's range, and anything between */
};

/* A field is sometimes NaN if the operator tests it for that, and never infinite. */
void samples_draw(struct trace *trace, enum sample_style style, struct traced_record *inputs, uint32_t count);

#endif
