/* A built-in operator, in the terms that kernels are written in: in_t, acc_t, out_t, load, combine, identity
 * and store, and for a monotonic sum neutral and clamp_sum. The host defines FOLD and the types IN,
 * ACC and OUT by name, and SKIP_NAN, IS_ARITHMETIC, IS_MONOTONIC, OF_TRUTH, SATURATES and POSITIONS as 0
 * or 1. An exact sum or mean also has IS_MEAN and ROUNDS_AGAIN.
 *
 * A register has 32 bits, and trimming narrower integers would double the work of each element. So such an
 * input is loaded from a word, if the host defines WORD_INPUT. With WORD_FOLD such an accumulator is a word
 * too, until it is stored, or saved as the host has it. LOADS_AS_IS and STORES_AS_IS say that it needs no
 * conversion. */
#ifndef SCAND_KERNELS_BUILTIN_H
#define SCAND_KERNELS_BUILTIN_H

#include "exponentials.h"

#include "common/fold/folds.h"

#define OF_FOLD(name) JOIN(JOIN(FOLD, _), JOIN(ACC, _##name))

#define IGNORES_INDEX (!POSITIONS)

#if WORD_INPUT
#define ELEMENT i32
#else
#define ELEMENT IN
#endif

typedef IN in_t;
typedef ELEMENT element_t;
typedef OF_FOLD(acc) saved_t;
typedef ACC start_t;
typedef OUT out_t;

#ifdef WORD_FOLD
typedef i32 acc_t;
#define restored(saved) OPAQUE(CONVERT(ACC, i32, saved))
#define as_saved(acc) ((saved_t)(acc))
#define combine(earlier, later) OPAQUE(JOIN(WORD_FOLD, _i32_combine)(earlier, later))
#else
typedef saved_t acc_t;
#define restored(saved) (saved)
#define as_saved(acc) (acc)
#define combine OF_FOLD(combine)
#endif

#define lift_start(x) restored(OF_FOLD(lift)(x, 0))

INLINE acc_t identity(void)
{
    return restored(OF_FOLD(identity)());
}

#ifdef MANTISSA /* the type of a float product's */
#define HAS_MANTISSA 1
#define mantissa_times JOIN(MANTISSA, _times)
#define mantissa_is_near_one JOIN(MANTISSA, _is_near_one)
#endif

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

INLINE acc_t load(element_t x, u64 index)
{
    if (!HAS_INPUT)
        return restored(OF_FOLD(lift)(CONVERT(u8, ACC, 1), index));
    if (SKIP_NAN && IS_NAN(ELEMENT, x))
        return identity();
#if LOADS_AS_IS
    return x;
#elif SATURATES
    return restored(OF_FOLD(lift)(SATURATE(ELEMENT, ACC, x), index));
#else
    return restored(OF_FOLD(lift)(
        OF_TRUTH ? CONVERT(b8, ACC, CONVERT(ELEMENT, b8, x)) : CONVERT(ELEMENT, ACC, x), index));
#endif
}

#if POSITIONS
/* Counts from `origin`, unless there is no position. */
INLINE out_t store_position(acc_t acc, u64 origin)
{
    i64 position = OF_FOLD(lower)(acc);
    return CONVERT(i64, OUT, position < 0 ? position : (i64)((u64)position - origin));
}

#define store(acc) store_position(acc, 0)
#elif STORES_AS_IS
#define store(acc) ((out_t)(acc))
#else
INLINE out_t store(acc_t acc)
{
    out_t result = CONVERT(ACC, OUT, OF_FOLD(lower)(as_saved(acc)));
    return IS_ARITHMETIC ? JOIN(OUT, _settle)(result) : result;
}
#endif

#endif
