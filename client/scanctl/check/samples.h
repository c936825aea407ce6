/* Input elements to try an operator on. Each style finds its own kind of fault, and the earlier ones make
 * counterexamples that are easier to read. */
#ifndef SCANCTL_SAMPLES_H
#define SCANCTL_SAMPLES_H

#include "client/scanctl/check/trace.h"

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
