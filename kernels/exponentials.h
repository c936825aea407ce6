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

/* An exponential is near_one * power * 2^-100, since a power of two by itself might be subnormal. */
struct factors {
    f64 near_one, power;
};

enum { LEAST_VANISHING = 750 };

/* Of exp(-x), for x from 0 to LEAST_VANISHING. It is 2^n exp(r), with r within ln(2) / 2 of 0. */
INLINE struct factors factors_of_exp(f64 x)
{
    const f64 past_linear[] = {0x1.af38a9b0ec855p-26, 0x1.289185613a3d6p-22, 0x1.71de0dae63bb3p-19,
                               0x1.a019b90d2ae7ap-16, 0x1.a01a01a7c41d5p-13, 0x1.6c16c1788bd90p-10,
                               0x1.11111111109b3p-7,  0x1.5555555553d63p-5,  0x1.5555555555556p-3,
                               0x1.0000000000001p-1};
    const f64 rounder = 0x1.8p52; /* a sum with it has n in its low bits */
    f64 sum = fma(x, -0x1.71547652b82fep+0, rounder), n = sum - rounder;
    f64 r = fma(n, -LN_2_REST, fma(n, -LN_2, -x));
    struct factors factors = {fma(fma(polynomial(past_linear, 10, r), r, 1), r, 1),
                              f64_from_bits((u64)(((u32)f64_to_bits(sum) + 1023 + 100) << 20) << 32)};
    return factors;
}

/* exp(-x), for x that is not negative. */
INLINE f64 exp_of_minus(f64 x)
{
    struct factors factors = factors_of_exp(x > LEAST_VANISHING ? (f64)LEAST_VANISHING : x);
    return factors.near_one * factors.power * 0x1p-100;
}

/* Adds 2^100 exp(-x), unless that is to be left out. Even a NaN vanishes, which spares comparing doubles. */
INLINE f64 add_exp_of_minus(f64 sum, f64 x, bool is_left_out)
{
    u64 bits = f64_to_bits(x);
    u32 high = (u32)(bits >> 32), most = (u32)(f64_to_bits(LEAST_VANISHING) >> 32);
    struct factors factors =
        factors_of_exp(f64_from_bits((u64)(high < most ? high : most) << 32 | (u32)bits));
    return fma(factors.near_one, is_left_out ? 0 : factors.power, sum);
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

#define EXP_OF_MINUS exp_of_minus
#define LOG_OF_ONE_PLUS log_of_one_plus

#endif
