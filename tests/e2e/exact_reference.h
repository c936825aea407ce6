/* True sums in one long integer, which share nothing with common/fold/exact.h. */
#ifndef SCAND_TEST_EXACT_REFERENCE_H
#define SCAND_TEST_EXACT_REFERENCE_H

#include <stdbool.h>
#include <stdint.h>

enum { TRUE_SUM_LIMBS = 72 };

/* All zeros is the sum of nothing. */
struct true_sum {
    int64_t limbs[TRUE_SUM_LIMBS]; /* of 32 bits, with the carries yet to be made */
    double not_finite;             /* the sum of those that are */
    uint32_t count, minus_zeros;
};

void true_sum_add(struct true_sum *sum, double x);

/* The nearest number to sum / divisor that a real float type has, with ties to even. */
double true_sum_round(const struct true_sum *sum, uint32_t divisor, uint32_t type);

#endif
