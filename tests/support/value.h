/* Values and their conversions, by arithmetic and not by moving bits. Little-endian, as scand is. */
#ifndef SCAND_TEST_VALUE_H
#define SCAND_TEST_VALUE_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "scand.h"

_Static_assert(LDBL_MANT_DIG >= 64, "long double must hold every 64-bit integer");

/* For what runs once an element. A value that is passed to a function goes through memory, which takes longer
 * than all its arithmetic. */
#define INLINES_ALL __attribute__((flatten))

/* A long double holds any value of any real type exactly. */
struct value {
    uint32_t type;
    long double re, im;
};

struct value_type {
    const char *name;
    unsigned size, alignment;
    enum { VALUE_UNSIGNED, VALUE_SIGNED, VALUE_FLOAT, VALUE_COMPLEX } class;
    int digits;       /* bits of magnitude, or of the significand */
    int max_exponent; /* floats: every finite value is below 2 to this power */
};

extern const struct value_type value_types[SCAND_C128 + 1];

static inline bool value_type_is_integer(uint32_t type)
{
    return value_types[type].class < VALUE_FLOAT;
}

static inline bool value_type_is_complex(uint32_t type)
{
    return value_types[type].class == VALUE_COMPLEX;
}

struct value_text {
    char text[96];
};
struct value_text value_text(struct value value);

/* ---- 16-bit floats ---- */

/* The exponent of the leading digit, which stops falling where the subnormals begin. */
static inline int leading_exponent(long double x, const struct value_type *type)
{
    int least = 2 - type->max_exponent;
    return x != 0 && ilogbl(x) > least ? ilogbl(x) : least;
}

static inline long double round_short(long double x, const struct value_type *type)
{
    if (!isfinite(x))
        return x;
    long double last_place = ldexpl(1, leading_exponent(x, type) - (type->digits - 1));
    x = rintl(x / last_place) * last_place;
    return fabsl(x) >= ldexp(1, type->max_exponent) ? copysignl(INFINITY, x) : x;
}

static inline long double decode_short(unsigned bits, const struct value_type *type)
{
    int one = 1 << (type->digits - 1);
    int field = (int)(bits & 0x7fff) / one, fraction = (int)bits % one;
    int exponent = (field ? field : 1) - (type->max_exponent - 1) - (type->digits - 1);
    double x = ldexp(field ? one + fraction : fraction, exponent);
    if (field == 2 * type->max_exponent - 1)
        x = fraction ? NAN : INFINITY;
    return bits & 0x8000 ? -x : x;
}

/* ---- Conversion ---- */

static inline long double round_float(long double x, const struct value_type *type)
{
    if (type->alignment == 2)
        return round_short(x, type);
    if (type->alignment == 4)
        return (float)x;
    return (double)x;
}

static inline long double saturate(long double x, const struct value_type *type)
{
    long double most = (long double)(UINT64_MAX >> (64 - type->digits));
    long double least = type->class == VALUE_SIGNED ? -most - 1 : 0;
    if (isnan(x))
        return 0;
    if (x >= most || x <= least)
        return x >= most ? most : least;
    return x < 0 ? (long double)(int64_t)x : (long double)(uint64_t)x;
}

/* The result of converting a float. */
static inline struct value value_of_real(long double x, uint32_t type)
{
    if (type == SCAND_BOOL)
        return (struct value){type, x != 0, 0};
    const struct value_type *info = &value_types[type];
    return (struct value){type, value_type_is_integer(type) ? saturate(x, info) : round_float(x, info), 0};
}

/* The result of converting an integer with these two's-complement bits. */
static inline struct value value_of_bits(uint64_t bits, uint32_t type)
{
    if (type == SCAND_BOOL || !value_type_is_integer(type))
        return value_of_real((int64_t)bits, type);
    unsigned spare = 64 - 8 * value_types[type].size;
    if (value_types[type].class == VALUE_SIGNED)
        return (struct value){type, (int64_t)(bits << spare) >> spare, 0};
    return (struct value){type, bits << spare >> spare, 0};
}

static inline uint64_t value_bits(struct value integer)
{
    return integer.re < 0 ? (uint64_t)(int64_t)integer.re : (uint64_t)integer.re;
}

static inline bool value_converts(uint32_t from, uint32_t to)
{
    return !value_type_is_complex(from) || value_type_is_complex(to) || to == SCAND_BOOL;
}

static inline struct value value_convert(struct value value, uint32_t to)
{
    if (to == SCAND_BOOL)
        return (struct value){to, value.re != 0 || value.im != 0, 0};
    if (value_type_is_integer(value.type) && value_type_is_integer(to))
        return value.type == to ? value : value_of_bits(value_bits(value), to);
    struct value result = value_of_real(value.re, to);
    if (value_type_is_complex(to))
        result.im = round_float(value.im, &value_types[to]);
    return result;
}

/* ---- Bytes, at any alignment ---- */

union part {
    uint64_t bits;
    float f32;
    double f64;
};

static inline union part read_part(const uint8_t *bytes, const struct value_type *type)
{
    union part part = {0};
    memcpy(&part, bytes, type->alignment);
    return part;
}

static inline long double read_float(const uint8_t *bytes, const struct value_type *type)
{
    union part part = read_part(bytes, type);
    if (type->alignment == 2)
        return decode_short((unsigned)part.bits, type);
    return type->alignment == 4 ? part.f32 : part.f64;
}

static inline struct value value_read(const void *bytes, uint32_t type)
{
    const struct value_type *info = &value_types[type];
    if (value_type_is_integer(type))
        return value_of_bits(read_part(bytes, info).bits, type);
    const uint8_t *second = (const uint8_t *)bytes + info->alignment;
    return (struct value){type, read_float(bytes, info),
                          info->class == VALUE_COMPLEX ? read_float(second, info) : 0};
}

void value_write(struct value value, void *bytes);

static inline bool is_same_part(long double a, long double b)
{
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

/* Whether the bytes hold just this value. Any NaN is any other, but -0 is not +0, and true is only 1. */
static inline bool value_is_at(struct value value, const void *bytes)
{
    if (value.type == SCAND_BOOL)
        return *(const uint8_t *)bytes == value.re;
    struct value found = value_read(bytes, value.type);
    return is_same_part(found.re, value.re) && is_same_part(found.im, value.im);
}

#endif
