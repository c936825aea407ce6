/* The built-in operators, defined once for both engines: this file is C11 and CUDA C at once.
 *
 * An operator is a fold, plus rules for its types. For a fold `f` and each accumulator type T that it takes:
 *
 *     f_T_acc                      what is accumulated: T itself, except for argmin and argmax
 *     f_T_lift(T x, index)         an element, already converted to T, as an accumulator
 *     f_T_combine(a, b)            associative; `a` is the earlier
 *     f_T_identity()               the result of folding nothing. It need not be neutral, bit for bit
 *     f_T_lower(acc)               the result, still to be converted: a T, or an i64 position */
#ifndef SCAND_KERNELS_OPERATORS_H
#define SCAND_KERNELS_OPERATORS_H

#include "types.h"

enum operator_rule {
    OP_WIDENS = 1 << 0,    /* floats accumulate in a wider type, so that results are rounded once */
    OP_OF_TRUTH = 1 << 1,  /* an element counts as 1 if it is not zero, and otherwise as 0 */
    OP_IN_BOOL = 1 << 2,   /* accumulates in bool whatever the output is */
    OP_POSITIONS = 1 << 3, /* compares in the accumulator's type, by default the input's; yields an index */
    OP_FLOAT_OUT = 1 << 4, /* integer input gives f64 by default */
};

/* clang-format off */

/* All of these commute.
 * X(name, number on the wire, fold, default output type or 0 for the input's, rules) */
#define OPERATORS(X)                                                  \
    X("sum",        0, sum,       0,          OP_WIDENS)              \
    X("prod",       1, prod,      0,          OP_WIDENS)              \
    X("min",        2, min,       0,          0)                      \
    X("max",        3, max,       0,          0)                      \
    X("and",        4, bit_and,   0,          0)                      \
    X("or",         5, bit_or,    0,          0)                      \
    X("xor",        6, bit_xor,   0,          0)                      \
    X("any",        7, bit_or,    SCAND_BOOL, OP_IN_BOOL)             \
    X("all",        8, bit_and,   SCAND_BOOL, OP_IN_BOOL)             \
    X("count",      9, sum,       SCAND_I64,  OP_OF_TRUTH)            \
    X("argmin",    10, argmin,    SCAND_I64,  OP_POSITIONS)           \
    X("argmax",    11, argmax,    SCAND_I64,  OP_POSITIONS)           \
    X("logsumexp", 12, logsumexp, 0,          OP_WIDENS | OP_FLOAT_OUT)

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
    X(latest,    POSITION_TYPES)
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

/* Out of line: inlined into unrolled loops, it takes NVRTC ten seconds. */
OUT_OF_LINE f64 log_add_exp(f64 a, f64 b)
{
    if (a == b) /* two equal infinities have no difference */
        return a + 0.693147180559945309417;
    return a > b ? a + log1p(exp(b - a)) : b + log1p(exp(a - b));
}

#define ROUNDED(T, wide) JOIN(T##_from_, WIDE(T))(wide)
#define MIN_KEEPS(T, a, b) JOIN(WIDE(T), _min_keeps)(a, b)
#define DEFINE_FLOAT_FOLDS(T, NAME, unused)                                                                  \
    DEFINE_FOLD(sum,  T, T##_from_f32(0),             ROUNDED(T, WIDEN(T, a) + WIDEN(T, b)))                 \
    DEFINE_FOLD(prod, T, T##_from_f32(1),             ROUNDED(T, WIDEN(T, a) * WIDEN(T, b)))                 \
    DEFINE_FOLD(min,  T, T##_from_f64(F64_INFINITY),  MIN_KEEPS(T, WIDEN(T, a), WIDEN(T, b)) ? a : b)        \
    DEFINE_FOLD(max,  T, T##_from_f64(-F64_INFINITY), MIN_KEEPS(T, -WIDEN(T, a), -WIDEN(T, b)) ? a : b)      \
    DEFINE_FOLD(logsumexp, T, T##_from_f64(-F64_INFINITY), T##_from_f64(log_add_exp(WIDEN(T, a), WIDEN(T, b))))
FLOAT_TYPES(DEFINE_FLOAT_FOLDS, )

#define DEFINE_COMPLEX_FOLDS(T, NAME, unused)                                 \
    DEFINE_FOLD(sum,  T, T##_make(0, 0), T##_make(a.re + b.re, a.im + b.im))  \
    DEFINE_FOLD(prod, T, T##_make(1, 0), T##_make(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re))
COMPLEX_TYPES(DEFINE_COMPLEX_FOLDS, )

/* ---- argmin and argmax. Lifting gives each element a rank, and the least (rank, index) wins. ---- */

typedef struct {
    u64 rank, index;
} ranked;

/* Unsigned numbers in the order of the values. A float's two zeros tie, and no number's order is 0 or ~0. */
INLINE u64 u64_order(u64 x) { return x; }
INLINE u64 i64_order(i64 x) { return (u64)x ^ 1ULL << 63; }
INLINE u64 f64_order(f64 x) { return x < 0 ? ~f64_to_bits(x) : f64_to_bits(x) | 1ULL << 63; }
INLINE u64 f32_order(f32 x) { return x < 0 ? ~f32_to_bits(x) : f32_to_bits(x) | 1U << 31; }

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
