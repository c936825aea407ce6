/* Vectors of VECTOR_BYTES: shuffles, sums across lanes, loads and stores. */
#ifndef SCAND_CPU_LANES_H
#define SCAND_CPU_LANES_H

#include <string.h>

#include "daemon/engine/cpu/loops.h"

#define VECTOR_OF(T) T __attribute__((vector_size(VECTOR_BYTES)))
typedef VECTOR_OF(u32) u32_vector;
typedef VECTOR_OF(u64) u64_vector;
typedef VECTOR_OF(f64) f64_vector;

#define UNROLL _Pragma("GCC unroll 8")
#define ROUNDS(T) _Generic((T)0, f64 : true, default : false)
#define LANES(T) (VECTOR_BYTES / sizeof(T))

/* ---- Shuffles. Lane i of the result is lane source(i, lanes, n) of `a` followed by `b`. ---- */

#define FOUR(f, i, ...) f(i, __VA_ARGS__), f(i + 1, __VA_ARGS__), f(i + 2, __VA_ARGS__), f(i + 3, __VA_ARGS__)
#define EIGHT(f, i, ...) FOUR(f, i, __VA_ARGS__), FOUR(f, i + 4, __VA_ARGS__)
#if VECTOR_BYTES == 32
#define SOURCES_u32(source, n) EIGHT(source, 0, 8, n)
#define SOURCES_u64(source, n) FOUR(source, 0, 4, n)
#else
#define SOURCES_u32(source, n) EIGHT(source, 0, 16, n), EIGHT(source, 8, 16, n)
#define SOURCES_u64(source, n) EIGHT(source, 0, 8, n)
#endif

/* `Bits` is the unsigned type that is as wide as a lane. */
#ifdef __clang__
#define SHUFFLE(Bits, a, b, source, n) __builtin_shufflevector(a, b, SOURCES_##Bits(source, n))
#else
#define SHUFFLE(Bits, a, b, source, n) __builtin_shuffle(a, b, (Bits##_vector){SOURCES_##Bits(source, n)})
#endif

#define LAST(i, lanes, unused) ((lanes)-1)
#define ONE_BEFORE(i, lanes, unused) ((lanes)-1 + (i))
/* In each group of 2n lanes, the upper half gets the last of the lower half, and the lower half gets `b`. */
#define END_OF_LOWER_HALF(i, lanes, n) ((i) & (n) ? ((i) | ((n)-1)) - (n) : (lanes) + (i))

/* T_sums gives each lane the sum up to it, by Sklansky's network, in which adding 0 never changes a sum. */
#define DEFINE_LANE_SUMS(T, Bits, zero)                                           \
    static const T T##_zero = zero;                                               \
    TARGET static inline T##_vector T##_everywhere(T x)                           \
    {                                                                             \
        return x - (T##_vector){0};                                               \
    }                                                                             \
    TARGET static inline T##_vector T##_sums(T##_vector v)                        \
    {                                                                             \
        T##_vector zeros = T##_everywhere(zero);                                  \
        v += SHUFFLE(Bits, v, zeros, END_OF_LOWER_HALF, 1);                       \
        v += SHUFFLE(Bits, v, zeros, END_OF_LOWER_HALF, 2);                       \
        if (LANES(T) > 4)                                                         \
            v += SHUFFLE(Bits, v, zeros, END_OF_LOWER_HALF, 4);                   \
        if (LANES(T) > 8)                                                         \
            v += SHUFFLE(Bits, v, zeros, END_OF_LOWER_HALF, 8);                   \
        return v;                                                                 \
    }                                                                             \
    TARGET static inline T##_vector T##_last(T##_vector v)                        \
    {                                                                             \
        return SHUFFLE(Bits, v, v, LAST, );                                       \
    }                                                                             \
    TARGET static inline T##_vector T##_delayed(T##_vector earlier, T##_vector v) \
    {                                                                             \
        return SHUFFLE(Bits, earlier, v, ONE_BEFORE, );                           \
    }
DEFINE_LANE_SUMS(u32, u32, 0)
DEFINE_LANE_SUMS(u64, u64, 0)
DEFINE_LANE_SUMS(f64, u64, -0.0)

#define FROM_EITHER(i, lanes, n) ((i) & (n) ? (lanes) + (i) : (i))
#define PARTNER(i, lanes, n) ((i) ^ (n))

/* Halves the number of vectors. Lanes n apart are added: a's where that bit of the lane is 0, and b's where
 * it is 1. */
#define ADD_PARTNERS(T, Bits, vectors, n)                                                                    \
    UNROLL                                                                                                   \
    for (size_t k = 0; 2 * (k + 1) * (n) <= LANES(T); k++) {                                                 \
        T##_vector a = vectors[2 * k], b = vectors[2 * k + 1], others = SHUFFLE(Bits, b, a, FROM_EITHER, n); \
        vectors[k] =                                                                                         \
            SHUFFLE(Bits, a, b, FROM_EITHER, n) + SHUFFLE(Bits, others, others, PARTNER, (n) % LANES(T));    \
    }

/* T_padded turns the lanes that are not kept into zeros. Lane k of T_totals is the sum of vectors[k]. */
#define DEFINE_LANE_TOTALS(T, Bits)                                                               \
    TARGET static inline T##_vector T##_first_lanes(size_t n)                                     \
    {                                                                                             \
        return (T##_vector)((Bits##_vector){SOURCES_##Bits(PARTNER, 0)} < (Bits)n);               \
    }                                                                                             \
    TARGET static inline T##_vector T##_padding(T##_vector kept)                                  \
    {                                                                                             \
        return (T##_vector)(~(Bits##_vector)kept & (Bits##_vector)T##_everywhere(T##_zero));      \
    }                                                                                             \
    TARGET static inline T##_vector T##_padded(T##_vector v, T##_vector kept, T##_vector padding) \
    {                                                                                             \
        Bits##_vector bits = (Bits##_vector)v & (Bits##_vector)kept;                              \
        return (T##_vector)(ROUNDS(T) ? bits | (Bits##_vector)padding : bits);                    \
    }                                                                                             \
    TARGET ALWAYS_INLINE T##_vector T##_totals(T##_vector vectors[LANES(T)])                      \
    {                                                                                             \
        ADD_PARTNERS(T, Bits, vectors, 1)                                                         \
        ADD_PARTNERS(T, Bits, vectors, 2)                                                         \
        ADD_PARTNERS(T, Bits, vectors, 4)                                                         \
        ADD_PARTNERS(T, Bits, vectors, 8)                                                         \
        return vectors[0];                                                                        \
    }
DEFINE_LANE_TOTALS(u32, u32)
DEFINE_LANE_TOTALS(u64, u64)
DEFINE_LANE_TOTALS(f64, u64)

/* ---- Loads and stores ---- */

#define DEFINE_PLAIN_ACCESS(T)                                       \
    TARGET static inline T##_vector widen_##T##_##T(const T *in)     \
    {                                                                \
        T##_vector v;                                                \
        memcpy(&v, in, sizeof v);                                    \
        return v;                                                    \
    }                                                                \
    TARGET static inline void store_##T##_##T(T *out, T##_vector v)  \
    {                                                                \
        memcpy(out, &v, sizeof v);                                   \
    }                                                                \
    TARGET static inline void stream_##T##_##T(T *out, T##_vector v) \
    {                                                                \
        stream(out, v);                                              \
    }
DEFINE_PLAIN_ACCESS(u32)
DEFINE_PLAIN_ACCESS(u64)
DEFINE_PLAIN_ACCESS(f64)

#define widen_b8_u32(in) (-((u32_vector)widen_u8_u32(in) != 0))
#define widen_b8_u64(in) (-((u64_vector)widen_u8_u64(in) != 0))

#define LOAD(In, T, in) ((T##_vector)widen_##In##_##T(in))

/* The sums that have vector loops: from In through T to Out, each with its name, and then T's Bits. */
/* clang-format off */
#define SUMS(X, ...)                                   \
    X(b8,  BOOL, u32, U32, u32, U32, u32, __VA_ARGS__) \
    X(u8,  U8,   u32, U32, u32, U32, u32, __VA_ARGS__) \
    X(u32, U32,  u32, U32, u32, U32, u32, __VA_ARGS__) \
    X(b8,  BOOL, u64, U64, u64, U64, u64, __VA_ARGS__) \
    X(u8,  U8,   u64, U64, u64, U64, u64, __VA_ARGS__) \
    X(i32, I32,  u64, U64, u64, U64, u64, __VA_ARGS__) \
    X(u64, U64,  u64, U64, u64, U64, u64, __VA_ARGS__) \
    X(f32, F32,  f64, F64, f32, F32, u64, __VA_ARGS__) \
    X(f64, F64,  f64, F64, f64, F64, u64, __VA_ARGS__)
/* clang-format on */

#endif
