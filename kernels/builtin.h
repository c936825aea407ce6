/* A built-in operator, in the terms that kernels are written in: in_t, acc_t, out_t, load, combine, identity
 * and store. The host defines FOLD and the types IN, ACC and OUT by name, and SKIP_NAN, IS_ARITHMETIC,
 * OF_TRUTH and POSITIONS as 0 or 1. */
#ifndef SCAND_KERNELS_BUILTIN_H
#define SCAND_KERNELS_BUILTIN_H

#include "operators.h"

#define OF_FOLD(name) JOIN(JOIN(FOLD, _), JOIN(ACC, _##name))

typedef IN in_t;
typedef OF_FOLD(acc) acc_t;
typedef OUT out_t;

INLINE acc_t identity(void)
{
    return OF_FOLD(identity)();
}

INLINE acc_t load(in_t x, u64 index)
{
    if (SKIP_NAN && IS_NAN(IN, x))
        return identity();
    return OF_FOLD(lift)(OF_TRUTH ? CONVERT(b8, ACC, CONVERT(IN, b8, x)) : CONVERT(IN, ACC, x), index);
}

INLINE acc_t combine(acc_t earlier, acc_t later)
{
    return OF_FOLD(combine)(earlier, later);
}

#if POSITIONS
/* Counts from `origin`, unless there is no position. */
INLINE out_t store_position(acc_t acc, u64 origin)
{
    i64 position = OF_FOLD(lower)(acc);
    return CONVERT(i64, OUT, position < 0 ? position : (i64)((u64)position - origin));
}

INLINE out_t store(acc_t acc)
{
    return store_position(acc, 0);
}
#else
/* Which of two NaNs arithmetic passes on depends on how the compiler ordered the operands, and so on which
 * copy of the code ran. For the same bits every time, a result has the one NaN. */
#define DEFINE_SETTLE(T, NAME, unused)                                     \
    INLINE T T##_settle(T x)                                               \
    {                                                                      \
        return IS_NAN(T, x) ? T##_from_f32(f32_from_bits(0x7fc00000)) : x; \
    }
REAL_TYPES(DEFINE_SETTLE, )

INLINE c64 c64_settle(c64 x)
{
    return c64_make(f32_settle(x.re), f32_settle(x.im));
}

INLINE c128 c128_settle(c128 x)
{
    return c128_make(f64_settle(x.re), f64_settle(x.im));
}

INLINE out_t store(acc_t acc)
{
    out_t result = CONVERT(ACC, OUT, OF_FOLD(lower)(acc));
    return IS_ARITHMETIC ? JOIN(OUT, _settle)(result) : result;
}
#endif

#endif
