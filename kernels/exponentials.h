/* The two functions that logsumexp needs, for just the arguments that it has, and to about an ulp. CUDA's own
 * branch, so that a thread could not work on several elements at once. Both polynomials interpolate at
 * Chebyshev's nodes. */
#ifndef SCAND_KERNELS_EXPONENTIALS_H
#define SCAND_KERNELS_EXPONENTIALS_H

#include "common/fold/elements.h"

#define LN_2 0x1.62e42fefa39efp-1
#define LN_2_REST 0x1.abc9e3b39803fp-56

/* The highest power's coefficient comes first. */
INLINE f64 polynomial(const f64 *coefficients, u32 count, f64 x)
{
    f64 sum = coefficients[0];
    UNROLL
    for (u32 i = 1; i < count; i++)
        sum = fma(sum, x, coefficients[i]);
    return sum;
}

/* An exponential is their product. Its power of two might be subnormal, so 2^-200 of that is in the other. */
struct factors {
    f64 series, power;
};

enum { LEAST_VANISHING = 800 }; /* exp(-800) rounds to 0, even 2^64 times over */

/* Of exp(-|x|), which is 2^n exp(r), with r within ln(2) / 2 of 0. It vanishes for a NaN too, since x is
 * clamped by its bits: to compare doubles takes as long as to multiply them. */
INLINE struct factors factors_of_decay(f64 x)
{
    const f64 scaled[] = {0x1.af38a9b0ec855p-226, 0x1.289185613a3d6p-222, 0x1.71de0dae63bb3p-219,
                          0x1.a019b90d2ae7ap-216, 0x1.a01a01a7c41d5p-213, 0x1.6c16c1788bd90p-210,
                          0x1.11111111109b3p-207, 0x1.5555555553d63p-205, 0x1.5555555555556p-203,
                          0x1.0000000000001p-201, 0x1.0000000000000p-200, 0x1.0000000000000p-200};
    const f64 rounder = 0x1.8p52; /* a sum with it has n in its low bits */
    u64 bits = f64_to_bits(x);
    u32 high = (u32)(bits >> 32) & ~0U >> 1, most = (u32)(f64_to_bits(LEAST_VANISHING) >> 32);
    f64 size = f64_from_bits((u64)(high < most ? high : most) << 32 | (u32)bits);
    f64 sum = fma(size, -0x1.71547652b82fep+0, rounder), n = sum - rounder;
    f64 r = fma(n, -LN_2_REST, fma(n, -LN_2, -size));
    struct factors factors = {polynomial(scaled, 12, r),
                              f64_from_bits((u64)(((u32)f64_to_bits(sum) + 1023 + 200) << 20) << 32)};
    return factors;
}

INLINE f64 add_decayed(f64 sum, f64 weight, f64 a, f64 b)
{
    struct factors factors = factors_of_decay(a - b);
    return fma(factors.series, weight * factors.power, sum);
}

/* log(1 + x), for x that is finite and not negative, or NaN. With 1 + x = 2^n (1 + f), and s = f / (2 + f),
 * it is n ln(2) + 2 atanh(s). */
INLINE f64 log_of_one_plus(f64 x)
{
    const f64 past_linear[] = {0x1.2b7fa64da1a6ap-3, 0x1.39fb2efe206abp-3, 0x1.7462cd53e5318p-3,
                               0x1.c71c628e9e0c9p-3, 0x1.2492492e35998p-2, 0x1.9999999995077p-2,
                               0x1.5555555555558p-1};
    const u32 root_of_half = 0x3fe6a09e; /* its high word */
    u32 n = ((u32)(f64_to_bits(1 + x) >> 32) - root_of_half) >> 20;
    f64 scale = f64_from_bits((u64)((1023 - n) << 20) << 32), f = fma(x, scale, scale - 1);
    f64 inverse = simt_rough_inverse(2 + f), error = fma(-(2 + f), inverse, 1);
    f64 s = f * fma(fma(error, error, error), inverse, inverse);
    /* 2s is f - fs, which keeps the error of s out of the leading term. */
    return fma((f64)n, LN_2, fma(s, fma(s * s, polynomial(past_linear, 7, s * s), -f), f));
}

#define ADD_DECAYED add_decayed
#define LOG_OF_ONE_PLUS log_of_one_plus

#endif
