/* The element types and the conversions between them, for both engines: this file is C11 and CUDA C at once.
 *
 * A conversion has two steps. The source widens exactly to one of i64, u64, f32, f64 and c128, and the
 * destination is made from that with one rounding. Compilers fold the two into the obvious instruction. */
#ifndef SCAND_ELEMENTS_H
#define SCAND_ELEMENTS_H

#ifdef __CUDACC_RTC__
#define INLINE static __device__ __forceinline__
#define OUT_OF_LINE static __device__ __noinline__
#define NOT_UNROLLED _Pragma("unroll 1")
#else
#include <math.h>
#include <stdbool.h>
#include <string.h>
#define INLINE static inline
#define NOT_UNROLLED
#ifdef __OPTIMIZE__
#define OUT_OF_LINE static __attribute__((noinline, unused))
#else
#define OUT_OF_LINE INLINE /* or gcc would keep the unused ones, and libscand would need libm */
#endif
#endif

#ifndef OPAQUE /* see kernels/simt.h */
#define OPAQUE(x) (x)
#endif

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)

typedef unsigned char b8; /* bool */
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef unsigned short f16, bf16; /* their bits */
typedef float f32;
typedef double f64;
typedef struct {
    f32 re, im;
} c64;
typedef struct {
    f64 re, im;
} c128;

/* Lists of X(type, its name in scand.h less "SCAND_", the caller's argument). */
/* clang-format off */
#define SIGNED_TYPES(X, a)   X(i8, I8, a) X(i16, I16, a) X(i32, I32, a) X(i64, I64, a)
#define UNSIGNED_TYPES(X, a) X(b8, BOOL, a) X(u8, U8, a) X(u16, U16, a) X(u32, U32, a) X(u64, U64, a)
#define FLOAT_TYPES(X, a)    X(f16, F16, a) X(bf16, BF16, a) X(f32, F32, a) X(f64, F64, a)
#define COMPLEX_TYPES(X, a)  X(c64, C64, a) X(c128, C128, a)
#define INTEGER_TYPES(X, a)  SIGNED_TYPES(X, a) UNSIGNED_TYPES(X, a)
#define REAL_TYPES(X, a)     INTEGER_TYPES(X, a) FLOAT_TYPES(X, a)
#define ALL_TYPES(X, a)      REAL_TYPES(X, a) COMPLEX_TYPES(X, a)
/* clang-format on */

#define WIDE_b8 u64
#define WIDE_i8 i64
#define WIDE_i16 i64
#define WIDE_i32 i64
#define WIDE_i64 i64
#define WIDE_u8 u64
#define WIDE_u16 u64
#define WIDE_u32 u64
#define WIDE_u64 u64
#define WIDE_f16 f32
#define WIDE_bf16 f32
#define WIDE_f32 f32
#define WIDE_f64 f64
#define WIDE_c64 c128
#define WIDE_c128 c128

#define WIDE(T) JOIN(WIDE_, T)
#define WIDEN(T, x) JOIN(T, _widen)(x)
#define CONVERT(From, To, x) JOIN(JOIN(To, _from_), WIDE(From))(WIDEN(From, x))
#define SATURATE(From, To, x) JOIN(JOIN(To, _clamp_), WIDE(From))(WIDEN(From, x)) /* between integers */
#define IS_NAN(T, x) JOIN(WIDE(T), _is_nan)(WIDEN(T, x))

/* clang-format off */
#define DEFINE_BITS(T, Bits)                                                         \
    INLINE Bits T##_to_bits(T x) { Bits bits; memcpy(&bits, &x, sizeof x); return bits; } \
    INLINE T T##_from_bits(Bits bits) { T x; memcpy(&x, &bits, sizeof x); return x; }
DEFINE_BITS(f32, u32)
DEFINE_BITS(f64, u64)
/* clang-format on */

#define F64_INFINITY f64_from_bits(0x7ff0000000000000)

/* ---- 16-bit floats. They round from f32, so a wider source first rounds "to odd": toward zero, with the
 * last bit set if anything was lost. The second rounding then gives what a single one would. ---- */

INLINE f32 f32_odd_from_f64(f64 x)
{
    f32 nearest = (f32)x;
    if ((f64)nearest == x || x != x)
        return nearest;
    bool rounded_away = x < 0 ? (f64)nearest < x : (f64)nearest > x;
    return f32_from_bits((f32_to_bits(nearest) - (u32)rounded_away) | 1);
}

INLINE f32 f32_odd_from_u64(u64 x)
{
    u64 lost = x >> 53 ? x & 0x7ff : 0;
    return f32_odd_from_f64((f64)((x - lost) | (lost ? 0x800 : 0)));
}

INLINE f32 f32_odd_from_i64(i64 x)
{
    return x < 0 ? -f32_odd_from_u64(0 - (u64)x) : f32_odd_from_u64((u64)x);
}

INLINE f32 bf16_widen(bf16 x)
{
    return f32_from_bits((u32)x << 16);
}

#ifdef SIMT_ROUNDS_TO_HALVES
#define bf16_from_f32 simt_f32_to_bf16
#define HALF_FROM_F64(T, x) simt_f64_to_##T(x)
#else
INLINE bf16 bf16_from_f32(f32 x)
{
    u32 bits = f32_to_bits(x);
    return (bf16)(x != x ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}
#define HALF_FROM_F64(T, x) T##_from_f32(f32_odd_from_f64(x))
#endif

#ifdef SIMT_CONVERTS_F16
#define f16_widen simt_f16_to_f32
#define f16_from_f32 simt_f32_to_f16
#else
INLINE f32 f16_widen(f16 x)
{
    u32 sign = (u32)(x & 0x8000) << 16, magnitude = x & 0x7fffU;
    u32 subnormal = f32_to_bits((f32)magnitude * 0x1p-24F);
    u32 normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 0x70000000 : 0x38000000);
    return f32_from_bits(sign | (magnitude < 0x400 ? subnormal : normal));
}

INLINE f16 f16_from_f32(f32 x)
{
    u32 sign = f32_to_bits(x) >> 16 & 0x8000, magnitude = f32_to_bits(x) & 0x7fffffff;
    /* Next to 0.5 an f32 counts in steps of 2^-24, as a subnormal f16 does, so the addition rounds for us. */
    u32 subnormal = f32_to_bits(f32_from_bits(magnitude) + 0.5F) - f32_to_bits(0.5F);
    u32 normal = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
    u32 not_finite = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
    return (f16)(sign | (magnitude < 0x38800000 ? subnormal : magnitude < 0x47800000 ? normal : not_finite));
}
#endif

/* ---- Every type's T_widen, and its T_from_ each wide type. No job converts a complex to a real but bool;
 * those functions take the real part, and exist so that tables of conversions need no holes. ---- */

/* clang-format off */
#define DEFINE_INTEGER(T, lowest, highest)                                                   \
    INLINE WIDE(T) T##_widen(T x) { return x; }                                              \
    INLINE T T##_from_i64(i64 x) { return (T)x; }                                            \
    INLINE T T##_from_u64(u64 x) { return (T)x; }                                            \
    INLINE T T##_from_f64(f64 x)                                                             \
    {                                                                                        \
        return x != x ? 0 : x <= (f64)(lowest) ? (lowest) : x >= (f64)(highest) ? (highest) : (T)x; \
    }                                                                                        \
    INLINE T T##_from_f32(f32 x) { return T##_from_f64(x); }                                 \
    INLINE T T##_from_c128(c128 x) { return T##_from_f64(x.re); }                            \
    INLINE T T##_clamp_u64(u64 x) { return x > (u64)(highest) ? (highest) : (T)x; }          \
    INLINE T T##_clamp_i64(i64 x) { return x >= 0 ? T##_clamp_u64((u64)x) : x < (lowest) ? (lowest) : (T)x; }

#define DEFINE_HALF(T)                                                                       \
    INLINE T T##_from_i64(i64 x) { return T##_from_f32(f32_odd_from_i64(x)); }               \
    INLINE T T##_from_u64(u64 x) { return T##_from_f32(f32_odd_from_u64(x)); }               \
    INLINE T T##_from_f64(f64 x) { return HALF_FROM_F64(T, x); }                             \
    INLINE T T##_from_c128(c128 x) { return T##_from_f64(x.re); }

#define DEFINE_FLOAT(T)                                                                      \
    INLINE T T##_widen(T x) { return x; }                                                    \
    INLINE T T##_from_i64(i64 x) { return (T)x; }                                            \
    INLINE T T##_from_u64(u64 x) { return (T)x; }                                            \
    INLINE T T##_from_f32(f32 x) { return (T)x; }                                            \
    INLINE T T##_from_f64(f64 x) { return (T)x; }                                            \
    INLINE T T##_from_c128(c128 x) { return (T)x.re; }

#define DEFINE_COMPLEX(T, Part)                                                              \
    INLINE T T##_make(Part re, Part im) { T z = {re, im}; return z; }                        \
    INLINE c128 T##_widen(T x) { c128 z = {x.re, x.im}; return z; }                          \
    INLINE T T##_from_i64(i64 x) { return T##_make((Part)x, 0); }                            \
    INLINE T T##_from_u64(u64 x) { return T##_make((Part)x, 0); }                            \
    INLINE T T##_from_f32(f32 x) { return T##_make((Part)x, 0); }                            \
    INLINE T T##_from_f64(f64 x) { return T##_make((Part)x, 0); }                            \
    INLINE T T##_from_c128(c128 x) { return T##_make((Part)x.re, (Part)x.im); }

DEFINE_INTEGER(i8, -0x80, 0x7f)
DEFINE_INTEGER(i16, -0x8000, 0x7fff)
DEFINE_INTEGER(i32, -0x7fffffff - 1, 0x7fffffff)
DEFINE_INTEGER(i64, -0x7fffffffffffffffLL - 1, 0x7fffffffffffffffLL)
DEFINE_INTEGER(u8, 0, 0xff)
DEFINE_INTEGER(u16, 0, 0xffff)
DEFINE_INTEGER(u32, 0, 0xffffffffU)
DEFINE_INTEGER(u64, 0, 0xffffffffffffffffULL)
DEFINE_HALF(f16)
DEFINE_HALF(bf16)
DEFINE_FLOAT(f32)
DEFINE_FLOAT(f64)
DEFINE_COMPLEX(c64, f32)
DEFINE_COMPLEX(c128, f64)

INLINE u64 b8_widen(b8 x) { return x != 0; }
INLINE b8 b8_from_i64(i64 x) { return x != 0; }
INLINE b8 b8_from_u64(u64 x) { return x != 0; }
INLINE b8 b8_clamp_i64(i64 x) { return x != 0; }
INLINE b8 b8_clamp_u64(u64 x) { return x != 0; }
INLINE b8 b8_from_f32(f32 x) { return x != 0; }
INLINE b8 b8_from_f64(f64 x) { return x != 0; }
INLINE b8 b8_from_c128(c128 x) { return x.re != 0 || x.im != 0; }

INLINE bool i64_is_nan(i64 x) { (void)x; return false; }
INLINE bool u64_is_nan(u64 x) { (void)x; return false; }
INLINE bool f32_is_nan(f32 x) { return x != x; }
INLINE bool f64_is_nan(f64 x) { return x != x; }
INLINE bool c128_is_nan(c128 x) { return x.re != x.re || x.im != x.im; }
/* clang-format on */

#endif
