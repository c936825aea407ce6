/* A built-in operator, in the terms that kernels are written in: in_t, acc_t, out_t, load, combine, identity
 * and store, and for a monotonic sum neutral and clamp_sum. The host defines FOLD and the types IN, LIFTED,
 * ACC and OUT by name, and SKIP_NAN, IS_ARITHMETIC, IS_MONOTONIC, OF_TRUTH, SATURATES and POSITIONS as 0
 * or 1. An exact sum or mean also has IS_MEAN and ROUNDS_AGAIN. */
#ifndef SCAND_KERNELS_BUILTIN_H
#define SCAND_KERNELS_BUILTIN_H

#include "exponentials.h"

#include "common/fold/folds.h"

#define OF_FOLD(name) JOIN(JOIN(FOLD, _), JOIN(ACC, _##name))

#define IGNORES_INDEX (!POSITIONS)

typedef IN in_t;
typedef OF_FOLD(acc) acc_t;
typedef OUT out_t;

INLINE acc_t identity(void)
{
    return OF_FOLD(identity)();
}

#if IS_MONOTONIC
INLINE acc_t neutral(void)
{
    return OF_FOLD(neutral)();
}

INLINE acc_t clamp_sum(acc_t sum, acc_t own, acc_t total, acc_t end)
{
    return OF_FOLD(clamp)(sum, own, total, end);
}
#endif

typedef ACC start_t;
#define lift_start(x) OF_FOLD(lift)(x, 0)

INLINE acc_t load(in_t x, u64 index)
{
    if (!HAS_INPUT)
        return OF_FOLD(lift)(CONVERT(u8, ACC, 1), index);
    if (SKIP_NAN && IS_NAN(IN, x))
        return identity();
#if SATURATES
    return OF_FOLD(lift)(SATURATE(IN, ACC, x), index);
#else
    return JOIN(JOIN(FOLD, _), JOIN(LIFTED, _lift))(
        OF_TRUTH ? CONVERT(b8, LIFTED, CONVERT(IN, b8, x)) : CONVERT(IN, LIFTED, x), index);
#endif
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
INLINE out_t store(acc_t acc)
{
    out_t result = CONVERT(ACC, OUT, OF_FOLD(lower)(acc));
    return IS_ARITHMETIC ? JOIN(OUT, _settle)(result) : result;
}
#endif

#endif
