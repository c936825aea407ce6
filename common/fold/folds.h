/* The built-in operators, defined once for both engines: this file is C11 and CUDA C at once.
 *
 * An operator is a fold, plus rules for its types. For a fold `f` and each accumulator type T that it takes:
 *
 *     f_T_acc                what is accumulated: T itself, unless a section below has a struct for it
 *     f_T_lift(T x, index)   an element, already converted to T, as an accumulator
 *     f_T_combine(a, b)      associative; `a` is the earlier
 *     f_T_identity()         the result of folding nothing. It need not be neutral, bit for bit
 *     f_T_lower(acc)         the result, still to be converted: a T, or an i64 position */
#ifndef SCAND_FOLDS_H
#define SCAND_FOLDS_H

#include "common/fold/elements.h"
#include "common/fold/exact.h"

enum operator_rule {
    OP_WIDENS = 1 << 0,    /* floats accumulate in a wider type, so that results are rounded once */
    OP_OF_TRUTH = 1 << 1,  /* an element counts as 1 if it is not zero, and otherwise as 0 */
    OP_IN_BOOL = 1 << 2,   /* accumulates in bool whatever the output is */
    OP_POSITIONS = 1 << 3, /* compares in the accumulator's type, by default the input's; yields an index */
    OP_FLOAT_OUT = 1 << 4, /* integer input gives f64 by default */
    OP_SATURATES = 1 << 5, /* an integer that does not fit the accumulator must not wrap past the others */
    OP_NO_INIT = 1 << 6,   /* its accumulator holds more than a value */
    OP_EXACT = 1 << 7,     /* it stands in for a sum or a mean, in a job with SCAND_EXACT */
};

/* clang-format off */

/* All of these commute.
 * X(name, number on the wire, fold, default output type or 0 for the input's, rules) */
#define OPERATORS(X)                                                  \
    X("sum",        0, sum,       0,          OP_WIDENS)              \
    X("prod",       1, prod,      0,          OP_WIDENS)              \
    X("min",        2, min,       0,          OP_SATURATES)           \
    X("max",        3, max,       0,          OP_SATURATES)           \
    X("and",        4, bit_and,   0,          0)                      \
    X("or",         5, bit_or,    0,          0)                      \
    X("xor",        6, bit_xor,   0,          0)                      \
    X("any",        7, bit_or,    SCAND_BOOL, OP_IN_BOOL)             \
    X("all",        8, bit_and,   SCAND_BOOL, OP_IN_BOOL)             \
    X("count",      9, sum,       SCAND_I64,  OP_OF_TRUTH)            \
    X("argmin",    10, argmin,    SCAND_I64,  OP_POSITIONS | OP_NO_INIT) \
    X("argmax",    11, argmax,    SCAND_I64,  OP_POSITIONS | OP_NO_INIT) \
    X("logsumexp", 12, logsumexp, 0,          OP_WIDENS | OP_FLOAT_OUT) \
    X("mean",      13, mean,      0,          OP_FLOAT_OUT | OP_NO_INIT)

/* X(fold, the list of its accumulator types) */
#define FOLDS(X)              \
    X(sum,       ALL_TYPES)     \
    X(prod,      ALL_TYPES)     \
    X(min,       REAL_TYPES)    \
    X(max,       REAL_TYPES)    \
    X(bit_and,   INTEGER_TYPES) \
    X(bit_or,    INTEGER_TYPES) \
    X(bit_xor,   INTEGER_TYPES) \
    X(argmin,    REAL_TYPES)    \
    X(argmax,    REAL_TYPES)    \
    X(logsumexp, FLOAT_TYPES)   \
    X(mean,      INEXACT_TYPES) \
    X(latest,    POSITION_TYPES) \
    X(exact_sum,      WIDEST_TYPES) \
    X(exact_sum_odd,  WIDEST_TYPES) \
    X(exact_mean,     WIDEST_TYPES) \
    X(exact_mean_odd, WIDEST_TYPES)
#define WIDEST_TYPES(X, argument) X(f64, F64, argument) X(c128, C128, argument)
#define INEXACT_TYPES(X, argument) FLOAT_TYPES(X, argument) COMPLEX_TYPES(X, argument)
#define POSITION_TYPES(X, argument) X(i64, I64, argument)

/* A fold whose accumulator is the value itself. `combined` is an expression in a and b. */
#define DEFINE_FOLD(f, T, identity, combined)                             \
    typedef T f##_##T##_acc;                                              \
    INLINE T f##_##T##_lift(T x, u64 index) { (void)index; return x; }    \
    INLINE T f##_##T##_combine(T a, T b) { return combined; }             \
    INLINE T f##_##T##_identity(void) { return identity; }                \
    INLINE T f##_##T##_lower(T acc) { return acc; }

/* Unsigned arithmetic wraps. Converting a float saturates, which gives the limits. */
#define DEFINE_INTEGER_FOLDS(T, NAME, unused)                                         \
    DEFINE_FOLD(sum,     T, 0,                            T##_from_u64((u64)a + (u64)b)) \
    DEFINE_FOLD(prod,    T, 1,                            T##_from_u64((u64)a * (u64)b)) \
    DEFINE_FOLD(min,     T, T##_from_f64(F64_INFINITY),   b < a ? b : a)              \
    DEFINE_FOLD(max,     T, T##_lowest(),                 b > a ? b : a)              \
    DEFINE_FOLD(bit_and, T, T##_from_i64(-1),             (T)(a & b))                 \
    DEFINE_FOLD(bit_or,  T, 0,                            (T)(a | b))                 \
    DEFINE_FOLD(bit_xor, T, 0,                            (T)(a ^ b))

#define DEFINE_LOWEST(T, NAME, bound) INLINE T T##_lowest(void) { return T##_from_f64(bound); }
SIGNED_TYPES(DEFINE_LOWEST, -F64_INFINITY)
UNSIGNED_TYPES(DEFINE_LOWEST, 0)
INTEGER_TYPES(DEFINE_INTEGER_FOLDS, )

/* Whether min keeps its first operand: a NaN stays, and -0 is less than +0. */
#define DEFINE_KEEPS_FIRST(T)                                                         \
    INLINE bool T##_min_keeps(T a, T b)                                               \
    {                                                                                 \
        return (a != a) | (a < b) | ((a == b) & (T##_to_bits(a) >= T##_to_bits(b)));  \
    }
DEFINE_KEEPS_FIRST(f32)
DEFINE_KEEPS_FIRST(f64)

#define ROUNDED(T, wide) JOIN(T##_from_, WIDE(T))(wide)
#define MIN_KEEPS(T, a, b) JOIN(WIDE(T), _min_keeps)(a, b)
#define KEPT_min(T, a, b) (MIN_KEEPS(T, WIDEN(T, a), WIDEN(T, b)) ? a : b)
#define KEPT_max(T, a, b) (MIN_KEEPS(T, -WIDEN(T, a), -WIDEN(T, b)) ? a : b)
#ifdef SIMT_HAS_EXTREMES
#define simt_min_f64(a, b) KEPT_min(f64, a, b)
#define simt_max_f64(a, b) KEPT_max(f64, a, b)
#define EXTREME(which, T, a, b) simt_##which##_##T(a, b)
#else
#define EXTREME(which, T, a, b) KEPT_##which(T, a, b)
#endif

#define DEFINE_FLOAT_FOLDS(T, NAME, unused)                                                                  \
    DEFINE_FOLD(sum,  T, T##_from_f32(0),             ROUNDED(T, WIDEN(T, a) + WIDEN(T, b)))                 \
    DEFINE_FOLD(min,  T, T##_from_f64(F64_INFINITY),  EXTREME(min, T, a, b))                                 \
    DEFINE_FOLD(max,  T, T##_from_f64(-F64_INFINITY), EXTREME(max, T, a, b))
FLOAT_TYPES(DEFINE_FLOAT_FOLDS, )

#define DEFINE_COMPLEX_SUM(T, NAME, unused) \
    DEFINE_FOLD(sum, T, T##_make(0, 0), T##_make(a.re + b.re, a.im + b.im))
COMPLEX_TYPES(DEFINE_COMPLEX_SUM, )

/* Which of two NaNs arithmetic passes on depends on how the compiler ordered the operands, and so on which
 * copy of the code ran. Where that would show, these leave one NaN only. */
#define DEFINE_SETTLE(T, NAME, unused) \
    INLINE T T##_settle(T x) { return IS_NAN(T, x) ? T##_from_f32(f32_from_bits(0x7fc00000)) : x; }
REAL_TYPES(DEFINE_SETTLE, )
INLINE c64 c64_settle(c64 x) { return c64_make(f32_settle(x.re), f32_settle(x.im)); }
INLINE c128 c128_settle(c128 x) { return c128_make(f64_settle(x.re), f64_settle(x.im)); }

/* Adding this changes no bit of any sum, which is not true of the identity: 0 + -0 is 0. */
#define DEFINE_NEUTRAL(T, NAME, unused) \
    INLINE T sum_##T##_neutral(void) { return T##_from_c128(c128_make(-0.0, -0.0)); }
FLOAT_TYPES(DEFINE_NEUTRAL, )
COMPLEX_TYPES(DEFINE_NEUTRAL, )

/* `sum` is a prefix + `own`, in a piece whose own sum comes to `total`. This makes it `end` there, and keeps it
 * from passing `end` on either side of that. So it is still monotonic in `own`. A -0 keeps its sign. */
#define DEFINE_CLAMP(T, NAME, unused)                                                      \
    INLINE T sum_##T##_clamp(T sum, T own, T total, T end)                                 \
    {                                                                                      \
        WIDE(T) s = WIDEN(T, sum), o = WIDEN(T, own), t = WIDEN(T, total), e = WIDEN(T, end); \
        return ((o == t) & (s != e)) | ((o > t) & (s < e)) | ((o < t) & (s > e)) ? end : sum; \
    }
#define DEFINE_COMPLEX_CLAMP(T, Part)                                                      \
    INLINE T sum_##T##_clamp(T sum, T own, T total, T end)                                 \
    {                                                                                      \
        return T##_make(sum_##Part##_clamp(sum.re, own.re, total.re, end.re),              \
                        sum_##Part##_clamp(sum.im, own.im, total.im, end.im));             \
    }
FLOAT_TYPES(DEFINE_CLAMP, )
DEFINE_COMPLEX_CLAMP(c64, f32)
DEFINE_COMPLEX_CLAMP(c128, f64)

/* ---- Float products. Some of the factors may overflow or vanish together where no prefix does, so the
 * exponent is kept apart: a number is mantissa * 2^(512 * steps). A product's mantissa lies within 2^256 of 1
 * unless it is 0, infinite or NaN; an element's may be any. Scaling never rounds. ---- */

INLINE u32 f64_exponent(f64 x) { return (u32)(f64_to_bits(x) >> 32) & 0x7ff00000; } /* as it lies in its word */
INLINE f64 f64_scale(f64 x, f64 factor) { return x * factor; }
INLINE f64 f64_times(f64 a, f64 b) { return a * b; }

INLINE u32 c128_exponent(c128 x) { return f64_exponent(x.re) > f64_exponent(x.im) ? f64_exponent(x.re) : f64_exponent(x.im); }
INLINE c128 c128_scale(c128 x, f64 factor) { return c128_make(x.re * factor, x.im * factor); }
INLINE c128 c128_times(c128 a, c128 b) { return c128_make(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re); }

/* `steps` is signed, but must wrap: a client can put anything in a carry. */
#define DEFINE_SCALED(M)                                                                     \
    typedef struct { M mantissa; u64 steps; } scaled_##M;                                    \
    INLINE bool M##_is_near_one(M x) { return M##_exponent(x) - f64_exponent(0x1p-256) < 512U << 20; } \
    INLINE M M##_bring_near_one(M x, u64 *steps)                                             \
    {                                                                                        \
        for (int i = 0; i < 2 && !M##_is_near_one(x); i++) {                                 \
            bool is_large = M##_exponent(x) > f64_exponent(1);                               \
            x = M##_scale(x, is_large ? 0x1p-512 : 0x1p512);                                 \
            *steps += is_large ? 1 : ~0ULL;                                                  \
        }                                                                                    \
        return x;                                                                            \
    }                                                                                        \
    /* For factors that might overflow or vanish as they are. */                             \
    OUT_OF_LINE scaled_##M scaled_##M##_product(M a, M b, u64 steps)                         \
    {                                                                                        \
        scaled_##M x = {a, steps};                                                           \
        a = M##_bring_near_one(a, &x.steps);                                                 \
        b = M##_bring_near_one(b, &x.steps);                                                 \
        x.mantissa = M##_bring_near_one(M##_times(a, b), &x.steps);                          \
        return x;                                                                            \
    }                                                                                        \
    INLINE scaled_##M scaled_##M##_times(scaled_##M a, scaled_##M b)                         \
    {                                                                                        \
        scaled_##M x = {M##_times(a.mantissa, b.mantissa), a.steps + b.steps};               \
        return M##_is_near_one(x.mantissa) ? x : scaled_##M##_product(a.mantissa, b.mantissa, x.steps); \
    }                                                                                        \
    OUT_OF_LINE M scaled_##M##_far(scaled_##M x) /* three steps take any mantissa out of range */ \
    {                                                                                        \
        f64 step = (i64)x.steps < 0 ? 0x1p-512 : 0x1p512;                                    \
        u64 count = (i64)x.steps < 0 ? 0 - x.steps : x.steps;                                \
        M value = M##_scale(M##_scale(x.mantissa, step), count > 1 ? step : 1);              \
        return M##_scale(value, count > 2 ? step : 1);                                       \
    }                                                                                        \
    INLINE M scaled_##M##_value(scaled_##M x) { return x.steps == 0 ? x.mantissa : scaled_##M##_far(x); }
DEFINE_SCALED(f64)
DEFINE_SCALED(c128)

#define DEFINE_PRODUCT(T, NAME, M)                                                                   \
    typedef scaled_##M prod_##T##_acc;                                                               \
    INLINE scaled_##M prod_##T##_lift(T x, u64 index)                                                \
    {                                                                                                \
        (void)index;                                                                                 \
        scaled_##M plain = {CONVERT(T, M, x), 0};                                                    \
        return plain;                                                                                \
    }                                                                                                \
    INLINE scaled_##M prod_##T##_combine(scaled_##M a, scaled_##M b) { return scaled_##M##_times(a, b); } \
    INLINE scaled_##M prod_##T##_identity(void) { return prod_##T##_lift(T##_from_f32(1), 0); }      \
    INLINE T prod_##T##_lower(scaled_##M acc) { return CONVERT(M, T, scaled_##M##_value(acc)); }
FLOAT_TYPES(DEFINE_PRODUCT, f64)
COMPLEX_TYPES(DEFINE_PRODUCT, c128)

/* ---- logsumexp. The sum is exp(greatest) * (1 + rest), so only a result takes a logarithm. ---- */

/* The first is sum + weight * exp(-|a - b|), or anything finite if a and b are the same infinity. It need not
 * pass a NaN on. */
#ifndef ADD_DECAYED /* see kernels/exponentials.h */
#define ADD_DECAYED(sum, weight, a, b) ((sum) + (weight) * exp((a) == (b) ? 0 : -fabs((a) - (b))))
#define LOG_OF_ONE_PLUS log1p
#endif

typedef struct {
    f64 greatest, rest;
} exponentials;

INLINE exponentials exponentials_make(f64 greatest, f64 rest) { exponentials x = {greatest, rest}; return x; }
INLINE exponentials exponentials_add(exponentials a, exponentials b)
{
    bool rises = (b.greatest > a.greatest) | (b.greatest != b.greatest); /* a NaN stays */
    f64 higher = rises ? b.rest : a.rest, lower = rises ? a.rest : b.rest;
    return exponentials_make(rises ? b.greatest : a.greatest, ADD_DECAYED(higher, lower + 1, a.greatest, b.greatest));
}
INLINE f64 exponentials_log(exponentials x)
{
    f64 result = x.greatest + LOG_OF_ONE_PLUS(x.rest);
    return x.rest == 0 ? x.greatest : result; /* a -0 stays */
}

#define DEFINE_LOGSUMEXP(T, NAME, unused)                                                            \
    typedef exponentials logsumexp_##T##_acc;                                                        \
    INLINE exponentials logsumexp_##T##_lift(T x, u64 index)                                         \
    {                                                                                                \
        (void)index;                                                                                 \
        return exponentials_make(WIDEN(T, x), 0);                                                    \
    }                                                                                                \
    INLINE exponentials logsumexp_##T##_combine(exponentials a, exponentials b) { return exponentials_add(a, b); } \
    INLINE exponentials logsumexp_##T##_identity(void) { return exponentials_make(-F64_INFINITY, 0); } \
    INLINE T logsumexp_##T##_lower(exponentials acc) { return T##_from_f64(exponentials_log(acc)); }
FLOAT_TYPES(DEFINE_LOGSUMEXP, )

/* ---- Means. The count is an f64, so that the pair adds as one vector. The mean of nothing is 0 / 0. ---- */

/* A GPU takes many times as long to divide 0. */
INLINE f64 f64_over(f64 x, f64 count)
{
    f64 quotient = (x == 0 ? 1 : x) / count;
    return f64_settle(x == 0 ? x * quotient : quotient);
}
INLINE c128 c128_over(c128 x, f64 count) { return c128_make(f64_over(x.re, count), f64_over(x.im, count)); }

#define DEFINE_COUNTED(M, Count)                                                             \
    typedef struct { M sum; Count count; } counted_##M;                                      \
    INLINE counted_##M counted_##M##_make(M sum, Count count) { counted_##M x = {sum, count}; return x; }
DEFINE_COUNTED(f64, f64)
DEFINE_COUNTED(c128, f64)

#define DEFINE_MEAN(T, NAME, M)                                                                      \
    typedef counted_##M mean_##T##_acc;                                                              \
    INLINE counted_##M mean_##T##_lift(T x, u64 index)                                               \
    {                                                                                                \
        (void)index;                                                                                 \
        return counted_##M##_make(CONVERT(T, M, x), 1);                                              \
    }                                                                                                \
    INLINE counted_##M mean_##T##_combine(counted_##M a, counted_##M b)                              \
    {                                                                                                \
        return counted_##M##_make(sum_##M##_combine(a.sum, b.sum), a.count + b.count);               \
    }                                                                                                \
    INLINE counted_##M mean_##T##_identity(void) { return counted_##M##_make(sum_##M##_neutral(), 0); } \
    INLINE T mean_##T##_lower(counted_##M acc) { return CONVERT(M, T, M##_over(acc.sum, acc.count)); }
FLOAT_TYPES(DEFINE_MEAN, f64)
COMPLEX_TYPES(DEFINE_MEAN, c128)

/* ---- Exact sums and means. Those that round to odd are for a narrower output, which rounds again. ---- */

#define DEFINE_EXACT_SUM(T, f, to_odd)                                                               \
    typedef exact_##T f##_##T##_acc;                                                                 \
    INLINE exact_##T f##_##T##_lift(T x, u64 index) { (void)index; return exact_##T##_of(x); }       \
    INLINE exact_##T f##_##T##_combine(exact_##T a, exact_##T b) { return exact_##T##_add(a, b); }   \
    INLINE exact_##T f##_##T##_identity(void) { exact_##T none; memset(&none, 0, sizeof none); return none; } \
    INLINE T f##_##T##_lower(exact_##T acc) { return exact_##T##_over(acc, 1, to_odd); }

#define DEFINE_EXACT_MEAN(T, f, to_odd)                                                              \
    typedef counted_exact_##T f##_##T##_acc;                                                         \
    INLINE counted_exact_##T f##_##T##_lift(T x, u64 index)                                          \
    {                                                                                                \
        return counted_exact_##T##_make(exact_sum_##T##_lift(x, index), 1);                          \
    }                                                                                                \
    INLINE counted_exact_##T f##_##T##_combine(counted_exact_##T a, counted_exact_##T b)             \
    {                                                                                                \
        return counted_exact_##T##_make(exact_##T##_add(a.sum, b.sum), a.count + b.count);           \
    }                                                                                                \
    INLINE counted_exact_##T f##_##T##_identity(void)                                                \
    {                                                                                                \
        return counted_exact_##T##_make(exact_sum_##T##_identity(), 0);                              \
    }                                                                                                \
    INLINE T f##_##T##_lower(counted_exact_##T acc) { return exact_##T##_over(acc.sum, acc.count, to_odd); }

#define DEFINE_EXACT_FOLDS(T, NAME, unused)            \
    DEFINE_COUNTED(exact_##T, u64)                     \
    DEFINE_EXACT_SUM(T, exact_sum, false)              \
    DEFINE_EXACT_SUM(T, exact_sum_odd, true)           \
    DEFINE_EXACT_MEAN(T, exact_mean, false)            \
    DEFINE_EXACT_MEAN(T, exact_mean_odd, true)
WIDEST_TYPES(DEFINE_EXACT_FOLDS, )

/* ---- argmin and argmax. Lifting gives each element a rank, and the least (rank, index) wins. ---- */

typedef struct {
    u64 rank, index;
} ranked;

/* Unsigned numbers in the order of the values. A float's two zeros tie, and no number's order is 0 or ~0. */
INLINE u64 u64_order(u64 x) { return x; }
INLINE u64 i64_order(i64 x) { return (u64)x ^ 1ULL << 63; }
INLINE u64 f64_order(f64 x) { return x < 0 ? ~f64_to_bits(x) : f64_to_bits(x) | 1ULL << 63; }
INLINE u64 f32_order(f32 x) { return x < 0 ? ~f32_to_bits(x) : f32_to_bits(x) | 1U << 31; }

/* The way back. A float's 0 and ~0 give NaNs. */
INLINE u64 u64_of_order(u64 order) { return order; }
INLINE i64 i64_of_order(u64 order) { return (i64)(order ^ 1ULL << 63); }
INLINE f64 f64_of_order(u64 order) { return f64_from_bits(order >> 63 ? order ^ 1ULL << 63 : ~order); }
INLINE f32 f32_of_order(u64 order) { return f32_from_bits((u32)(order >> 31 & 1 ? order ^ 1U << 31 : ~order)); }

INLINE ranked ranked_make(u64 rank, u64 index) { ranked r = {rank, index}; return r; }
INLINE ranked ranked_least(ranked a, ranked b)
{
    bool second = (b.rank < a.rank) | ((b.rank == a.rank) & (b.index < a.index));
    return ranked_make(second ? b.rank : a.rank, second ? b.index : a.index);
}

#define DEFINE_POSITION_FOLD(f, T, flip)                                                                 \
    typedef ranked f##_##T##_acc;                                                                        \
    INLINE ranked f##_##T##_lift(T x, u64 index)                                                         \
    {                                                                                                    \
        return ranked_make(IS_NAN(T, x) ? 0 : JOIN(WIDE(T), _order)(WIDEN(T, x)) ^ (flip), index);       \
    }                                                                                                    \
    INLINE ranked f##_##T##_combine(ranked a, ranked b) { return ranked_least(a, b); }                   \
    INLINE ranked f##_##T##_identity(void) { return ranked_make(~0ULL, ~0ULL); }                         \
    INLINE i64 f##_##T##_lower(ranked acc) { return (i64)acc.index; }
#define DEFINE_POSITION_FOLDS(T, NAME, unused) \
    DEFINE_POSITION_FOLD(argmin, T, 0ULL)      \
    DEFINE_POSITION_FOLD(argmax, T, ~0ULL)
REAL_TYPES(DEFINE_POSITION_FOLDS, )

/* Scanning positions with this leaves them as they are, for an engine to rebase. It does not commute. */
DEFINE_FOLD(latest, i64, -1, ((void)a, b))

/* clang-format on */

#endif
