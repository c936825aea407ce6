/* Bounds on an exact sum, in a few doubles. Each step rounds the lower one down and the upper one up, so they
 * stay equal for as long as nothing is rounded. If both come to the same result, so does the true sum, which
 * lies between them.
 *
 * Small parts are subtracted, not added, so that one of +0 leaves a sum of -0 as it is. */
#ifndef SCAND_KERNELS_EXACT_BOUNDS_H
#define SCAND_KERNELS_EXACT_BOUNDS_H

#include "part.h"

enum {
    COMPONENTS = sizeof(ACC) > 8 ? 2 : 1, /* a complex number's are summed apart */
    COUNTS_TERMS = IS_MEAN || SKIP_NAN,
    MOST_EXPONENT = 720, /* of either sign, so that no step overflows or underflows */
};

#define COMPONENT_SUM(acc, component) (((exact_f64 *)&(acc))[component])

INLINE f64 power_of_2(int exponent)
{
    return f64_from_bits((u64)(exponent + 1023) << 52);
}

/* Returns a + b as rounded, and by how much that is too large. */
INLINE f64 two_sum(f64 a, f64 b, f64 *excess)
{
    f64 sum = a + b, b_as_added = sum - a;
    *excess = ((sum - b_as_added) - a) + (b_as_added - b);
    return sum;
}

/* From leading + low to leading + high. Results that round again, to a narrower type, need no `leading`. */
struct bounds {
    f64 leading, low, high;
};

INLINE struct bounds bounds_of(f64 x)
{
    struct bounds bounds = {ROUNDS_AGAIN ? -0.0 : x, ROUNDS_AGAIN ? x : -0.0, ROUNDS_AGAIN ? x : -0.0};
    return bounds;
}

/* One of the two, as a plain sum would have it. It is -0 only if all terms are. */
INLINE f64 bounds_sum(struct bounds bounds)
{
    return ROUNDS_AGAIN ? bounds.high : bounds.leading;
}

INLINE struct bounds bounds_less(struct bounds bounds, f64 small)
{
    bounds.low = simt_add_down(bounds.low, -small);
    bounds.high = simt_add_up(bounds.high, -small);
    return bounds;
}

INLINE struct bounds bounds_add(struct bounds bounds, f64 x)
{
    f64 excess = -x;
    if (!ROUNDS_AGAIN)
        bounds.leading = two_sum(bounds.leading, x, &excess);
    return bounds_less(bounds, excess);
}

INLINE struct bounds bounds_join(struct bounds a, struct bounds b)
{
    a.low = simt_add_down(a.low, b.low);
    a.high = simt_add_up(a.high, b.high);
    return ROUNDS_AGAIN ? a : bounds_add(a, b.leading);
}

/* Returns false if the sum is too large or too small to have any. */
INLINE bool find_bounds(const exact_f64 *sum, struct bounds *bounds)
{
    if (sum->seen & SAW_NAN) {
        *bounds = bounds_less(bounds_of(-0.0), -exact_quotient(sum, 1, false));
        return true;
    }
    exact_digits digits = exact_leading(sum);
    if (digits.first == 0) {
        *bounds = bounds_of(sum->seen == SAW_NUMBER ? 0.0 : -0.0);
        return true;
    }
    f64 scale = digits.is_negative ? -power_of_2(digits.exponent) : power_of_2(digits.exponent);
    i64 next = (i64)((digits.first & 0x7ff) << 42 | digits.second >> 22), has_more = digits.second << 42 != 0;
    struct bounds rest = {-0.0, (f64)(next + (digits.is_negative ? has_more : 0)) * 0x1p-105 * scale,
                          (f64)(next + (digits.is_negative ? 0 : has_more)) * 0x1p-105 * scale};
    *bounds = bounds_add(rest, (f64)(i64)(digits.first >> 11) * 0x1p-52 * scale);
    return digits.exponent <= MOST_EXPONENT && digits.exponent >= -MOST_EXPONENT;
}

/* No term has a bit above 2^top or below 2^bottom. */
struct places {
    int top, bottom;
};

/* ---- Estimates, and the results that they settle ---- */

/* Of all components of a sum. */
struct estimate {
    struct bounds bounds[COMPONENTS];
    f64 count; /* of its terms, for a mean; if NaN is skipped, whether it has any */
};

/* What the line kernel's threads tell each other of their items, in place of a part. */
struct outline {
    struct estimate sum;  /* since the last head */
    struct places places; /* of them all, and of their segments' starts */
    u32 ends, has_head;
};

INLINE struct estimate estimate_of_nothing(void)
{
    struct estimate estimate;
    UNROLL
    for (u32 i = 0; i < COMPONENTS; i++)
        estimate.bounds[i] = bounds_of(-0.0);
    estimate.count = 0;
    return estimate;
}

INLINE struct estimate estimate_join(struct estimate a, struct estimate b)
{
    UNROLL
    for (u32 i = 0; i < COMPONENTS; i++)
        a.bounds[i] = bounds_join(a.bounds[i], b.bounds[i]);
    a.count = COUNTS_TERMS ? a.count + b.count : 0;
    return a;
}

/* A mean's are those of the quotient. */
INLINE struct bounds bounds_over(struct bounds bounds, f64 count)
{
    if (!ROUNDS_AGAIN) {
        f64 quotient = bounds.leading / count;
        bounds = bounds_less(bounds, fma(quotient, count, -bounds.leading));
        bounds.leading = quotient;
    }
    bounds.low = -simt_divide_up(-bounds.low, count);
    bounds.high = simt_divide_up(bounds.high, count);
    return bounds;
}

INLINE bool are_identical(out_t a, out_t b)
{
    u64 bits[2] = {0, 0};
    memcpy(&bits[0], &a, LEAST(sizeof a, sizeof(u64)));
    memcpy(&bits[1], &b, LEAST(sizeof b, sizeof(u64)));
    return bits[0] == bits[1];
}

/* Returns false if the result is in doubt. A NaN leaves none. Of two zeros, the upper has the right sign. */
INLINE bool find_result(struct estimate estimate, out_t *result)
{
    ACC low, high;
    bool is_certain = true;
    UNROLL
    for (u32 i = 0; i < COMPONENTS; i++) {
        struct bounds bounds = IS_MEAN ? bounds_over(estimate.bounds[i], estimate.count) : estimate.bounds[i];
        ((f64 *)&low)[i] = ROUNDS_AGAIN ? bounds.low : bounds.leading + bounds.low;
        ((f64 *)&high)[i] = ROUNDS_AGAIN ? bounds.high : bounds.leading + bounds.high;
        if (SKIP_NAN && !IS_MEAN && estimate.count == 0)
            ((f64 *)&low)[i] = ((f64 *)&high)[i] = 0;
        is_certain &= !(((f64 *)&low)[i] < ((f64 *)&high)[i]);
    }
    out_t converted = CONVERT(ACC, OUT, high);
    *result = JOIN(OUT, _settle)(converted);
    return is_certain | (ROUNDS_AGAIN && are_identical(CONVERT(ACC, OUT, low), converted));
}

#endif
