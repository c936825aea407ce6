/* Exact sums of f64, for both engines: this file is C11 and CUDA C at once.
 *
 * The binary places are cut into fixed bins of 96. A sum keeps three bins: the one with the leading bit of
 * its largest input, and the two below. Each is an integer of 144 bits, the sum of the inputs' digits in that
 * bin, with room for 2^47 of them. No bin carries into the next before the sum is rounded, so it makes no
 * difference when a low one is dropped: a sum depends on its values alone, in any order and grouping.
 *
 * Three bins hold every f32. A client can put anything in a carry, so any bytes are a sum. */
#ifndef SCAND_EXACT_H
#define SCAND_EXACT_H

#include "common/fold/elements.h"

#ifdef __CUDACC_RTC__
#define LEADING_ZEROS(x) __clzll((i64)(x))
#define NOT_UNROLLED _Pragma("unroll 1")
#else
#define LEADING_ZEROS(x) __builtin_clzll(x)
#define NOT_UNROLLED
#endif

enum {
    EXACT_BINS = 3,
    BIN_BITS = 96,
    BIN_BIAS = 1312, /* bin n counts in units of 2^(n * BIN_BITS - BIN_BIAS) */
};

/* What has been added: any other number hides a -0. All zeros is the sum of nothing, which is neutral. */
enum { SAW_MINUS_ZERO = 1, SAW_NUMBER = 3, SAW_INFINITY = 4, SAW_MINUS_INFINITY = 8 };
enum { SAW_NAN = SAW_INFINITY | SAW_MINUS_INFINITY };

typedef struct {
    u64 low[EXACT_BINS], middle[EXACT_BINS];
    i16 high[EXACT_BINS];
    u8 base; /* the number of the lowest bin */
    u8 seen;
} exact_f64;

/* ---- One bin, in two's complement ---- */

typedef struct {
    u64 low, middle, high;
} exact_bin;

INLINE exact_bin bin_make(u64 low, u64 middle, u64 high)
{
    exact_bin bin = {low, middle, high};
    return bin;
}

INLINE exact_bin bin_of(i64 x)
{
    return bin_make((u64)x, (u64)(x >> 63), (u64)(x >> 63));
}

/* By 1 to 63 places. */
INLINE exact_bin bin_shifted(i64 x, int places)
{
    return bin_make((u64)x << places, (u64)(x >> (64 - places)), (u64)(x >> 63));
}

INLINE exact_bin bin_add(exact_bin a, exact_bin b)
{
#ifdef SIMT_ADD_WIDE
    SIMT_ADD_WIDE(a, b);
    return a;
#else
    u64 low = a.low + b.low, both = a.middle + b.middle, middle = both + (low < a.low);
    return bin_make(low, middle, a.high + b.high + (both < a.middle) + (middle < both));
#endif
}

/* Flips every bit and adds `one`, if `sign` is all ones. */
INLINE exact_bin bin_negate(exact_bin a, u64 sign, bool one)
{
    return bin_add(bin_make(a.low ^ sign, a.middle ^ sign, a.high ^ sign), bin_make(sign & one, 0, 0));
}

/* What it has beyond BIN_BITS. */
INLINE exact_bin bin_carry(exact_bin a)
{
    return bin_of((i64)(a.middle >> 32 | a.high << 32));
}

INLINE exact_bin exact_get(const exact_f64 *sum, int k)
{
    return bin_make(sum->low[k], sum->middle[k], (u64)sum->high[k]);
}

INLINE void exact_put(exact_f64 *sum, int k, exact_bin bin)
{
    sum->low[k] = bin.low;
    sum->middle[k] = bin.middle;
    sum->high[k] = (i16)bin.high;
}

/* ---- Adding ---- */

INLINE exact_f64 exact_f64_of(f64 x)
{
    exact_f64 sum = {{0}, {0}, {0}, 0, SAW_NUMBER};
    u64 bits = f64_to_bits(x), sign = (u64)((i64)bits >> 63), mantissa = bits & 0xfffffffffffffULL;
    u32 exponent = (u32)(bits >> 52) & 0x7ff;
    if (exponent == 0x7ff) {
        sum.seen = mantissa ? (u8)SAW_NAN : sign ? (u8)SAW_MINUS_INFINITY : (u8)SAW_INFINITY;
    } else if (bits << 1 == 0) {
        sum.seen = sign ? SAW_MINUS_ZERO : SAW_NUMBER;
    } else {
        /* The leading bit goes to its place in the top bin, and the others follow it down. */
        u32 place = (exponent ? exponent : 1) + BIN_BIAS - 1023, down = BIN_BITS - 1 - place % BIN_BITS;
        u64 digits = (mantissa | (u64)(exponent > 0) << 52) << 11;
        u64 first = digits >> down % 64, second = digits << 1 << (63 - down % 64);
        u64 upper = down < 64 ? first : 0, centre = down < 64 ? second : first,
            lower = down < 64 ? 0 : second;
        exact_put(&sum, 1, bin_negate(bin_make(lower, centre & 0xffffffff, 0), sign, true));
        exact_put(&sum, 2, bin_negate(bin_make(centre >> 32 | upper << 32, upper >> 32, 0), sign, true));
        sum.base = (u8)(place / BIN_BITS - 2);
    }
    return sum;
}

/* Drops the lowest bins, as far as a base that is not below its own. */
INLINE void exact_raise(exact_f64 *sum, u8 base)
{
    NOT_UNROLLED
    for (int rise = base - sum->base < EXACT_BINS ? base - sum->base : EXACT_BINS; rise > 0; rise--) {
        exact_put(sum, 0, exact_get(sum, 1));
        exact_put(sum, 1, exact_get(sum, 2));
        exact_put(sum, 2, bin_of(0));
    }
    sum->base = base;
}

INLINE exact_f64 exact_f64_add(exact_f64 a, exact_f64 b)
{
    if (a.base != b.base) {
        u8 base = a.base > b.base ? a.base : b.base;
        exact_raise(&a, base);
        exact_raise(&b, base);
    }
    a.seen |= b.seen;
    exact_put(&a, 0, bin_add(exact_get(&a, 0), exact_get(&b, 0)));
    exact_put(&a, 1, bin_add(exact_get(&a, 1), exact_get(&b, 1)));
    exact_put(&a, 2, bin_add(exact_get(&a, 2), exact_get(&b, 2)));
    return a;
}

/* ---- Rounding ---- */

/* The leading 128 bits of a magnitude, the last of which is set if any after it is. All are 0 for a zero. */
typedef struct {
    u64 first, second;
    int exponent; /* of the leading bit */
    bool is_negative;
} exact_digits;

INLINE exact_digits exact_leading(const exact_f64 *sum)
{
    exact_bin a = exact_get(sum, 0), b = bin_add(exact_get(sum, 1), bin_carry(a));
    exact_bin upper = bin_add(exact_get(sum, 2), bin_carry(b));
    exact_bin lower = bin_make(a.low, (a.middle & 0xffffffff) | b.low << 32, b.low >> 32 | b.middle << 32);
    u64 sign = (u64)((i64)upper.high >> 63);
    upper = bin_negate(upper, sign, (lower.low | lower.middle | lower.high) == 0);
    lower = bin_negate(lower, sign, true);

    exact_digits digits = {0, 0, sum->base * BIN_BITS - BIN_BIAS + 6 * 64 - 1, sign != 0};
    for (int words = 0; upper.high == 0; words++, digits.exponent -= 64) {
        if (words == 5)
            return digits;
        upper = bin_make(lower.high, upper.low, upper.middle);
        lower = bin_make(0, lower.low, lower.middle);
    }
    int up = LEADING_ZEROS(upper.high);
    bool has_more = (upper.low << up | lower.high | lower.middle | lower.low) != 0;
    digits.first = upper.high << up | upper.middle >> 1 >> (63 - up);
    digits.second = upper.middle << up | upper.low >> 1 >> (63 - up) | has_more;
    digits.exponent -= up;
    return digits;
}

/* Long division, a byte at a time, by a count from 1 to 2^56. It gives more bits than an f64 has. */
INLINE exact_digits digits_over(exact_digits x, u64 count)
{
    u64 quotient = x.first / count, rest = x.first % count;
    for (; quotient >> 56 == 0; x.second <<= 8, x.exponent -= 8) {
        rest = rest << 8 | x.second >> 56;
        quotient = quotient << 8 | rest / count;
        rest %= count;
    }
    int up = LEADING_ZEROS(quotient);
    x.first = quotient << up;
    x.second |= rest;
    x.exponent -= up;
    return x;
}

/* The bits of the nearest f64, with ties to even; or rounded to odd, as elements.h explains. */
INLINE u64 digits_round(exact_digits x, bool to_odd)
{
    if (x.exponent > 1023 || x.exponent < -1075)
        return x.exponent > 0 ? f64_to_bits(F64_INFINITY) : 0;
    int exponent = x.exponent < -1022 ? -1022 : x.exponent, dropped = 11 + exponent - x.exponent;
    u64 kept = x.first >> 1 >> (dropped - 1), rest = x.first << (64 - dropped) | (x.second != 0);
    kept = to_odd ? kept | (rest != 0) : kept + ((rest | (kept & 1)) > 1ULL << 63);
    return ((u64)(exponent + 1022) << 52) + kept;
}

/* The sum over a count, rounded once. */
INLINE f64 exact_quotient(const exact_f64 *sum, u64 count, bool to_odd)
{
    if ((sum->seen & SAW_NAN) == SAW_NAN || count == 0 || count >> 56)
        return f64_from_bits(0x7ff8000000000000);
    if (sum->seen & SAW_NAN)
        return sum->seen & SAW_INFINITY ? F64_INFINITY : -F64_INFINITY;
    exact_digits digits = exact_leading(sum);
    if (digits.first == 0)
        return sum->seen == SAW_MINUS_ZERO ? -0.0 : 0.0;
    u64 magnitude = digits_round(count > 1 ? digits_over(digits, count) : digits, to_odd);
    return f64_from_bits(magnitude | (u64)digits.is_negative << 63);
}

/* Out of line, since kernels unroll their loops. */
OUT_OF_LINE f64 exact_f64_over(exact_f64 sum, u64 count, bool to_odd)
{
    return exact_quotient(&sum, count, to_odd);
}

/* ---- Complex numbers ---- */

typedef struct {
    exact_f64 re, im;
} exact_c128;

INLINE exact_c128 exact_c128_of(c128 x)
{
    exact_c128 sum = {exact_f64_of(x.re), exact_f64_of(x.im)};
    return sum;
}

INLINE exact_c128 exact_c128_add(exact_c128 a, exact_c128 b)
{
    exact_c128 sum = {exact_f64_add(a.re, b.re), exact_f64_add(a.im, b.im)};
    return sum;
}

INLINE c128 exact_c128_over(exact_c128 sum, u64 count, bool to_odd)
{
    return c128_make(exact_f64_over(sum.re, count, to_odd), exact_f64_over(sum.im, count, to_odd));
}

#endif
