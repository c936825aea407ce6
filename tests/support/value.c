#include "tests/support/value.h"

#include <stdio.h>

const struct value_type value_types[] = {
    [SCAND_BOOL] = {"bool", 1, 1, VALUE_UNSIGNED, 1, 0},
    [SCAND_I8] = {"i8", 1, 1, VALUE_SIGNED, 7, 0},
    [SCAND_I16] = {"i16", 2, 2, VALUE_SIGNED, 15, 0},
    [SCAND_I32] = {"i32", 4, 4, VALUE_SIGNED, 31, 0},
    [SCAND_I64] = {"i64", 8, 8, VALUE_SIGNED, 63, 0},
    [SCAND_U8] = {"u8", 1, 1, VALUE_UNSIGNED, 8, 0},
    [SCAND_U16] = {"u16", 2, 2, VALUE_UNSIGNED, 16, 0},
    [SCAND_U32] = {"u32", 4, 4, VALUE_UNSIGNED, 32, 0},
    [SCAND_U64] = {"u64", 8, 8, VALUE_UNSIGNED, 64, 0},
    [SCAND_F16] = {"f16", 2, 2, VALUE_FLOAT, 11, 16},
    [SCAND_BF16] = {"bf16", 2, 2, VALUE_FLOAT, 8, 128},
    [SCAND_F32] = {"f32", 4, 4, VALUE_FLOAT, 24, 128},
    [SCAND_F64] = {"f64", 8, 8, VALUE_FLOAT, 53, 1024},
    [SCAND_C64] = {"c64", 8, 4, VALUE_COMPLEX, 24, 128},
    [SCAND_C128] = {"c128", 16, 8, VALUE_COMPLEX, 53, 1024},
};

static unsigned encode_short(long double x, const struct value_type *type)
{
    int one = 1 << (type->digits - 1), magnitude;
    if (isfinite(x)) {
        int exponent = leading_exponent(x, type);
        int significand = (int)ldexp(fabs((double)x), type->digits - 1 - exponent);
        magnitude = (exponent + type->max_exponent - 2) * one + significand;
    } else {
        magnitude = (2 * type->max_exponent - 1) * one + (isnan(x) ? one / 2 : 0);
    }
    return (unsigned)magnitude | (signbit(x) ? 0x8000 : 0);
}

static void write_float(long double x, uint8_t *bytes, const struct value_type *type)
{
    union part part;
    if (type->alignment == 2)
        part.bits = encode_short(x, type);
    else if (type->alignment == 4)
        part.f32 = (float)x;
    else
        part.f64 = (double)x;
    memcpy(bytes, &part, type->alignment);
}

void value_write(struct value value, void *bytes)
{
    const struct value_type *info = &value_types[value.type];
    if (value_type_is_integer(value.type))
        memcpy(bytes, &(uint64_t){value_bits(value)}, info->size);
    else
        write_float(value.re, bytes, info);
    if (info->class == VALUE_COMPLEX)
        write_float(value.im, (uint8_t *)bytes + info->alignment, info);
}

struct value_text value_text(struct value value)
{
    struct value_text result;
    if (value_type_is_complex(value.type))
        snprintf(result.text, sizeof result.text, "%.17Lg%+.17Lgj", value.re, value.im);
    else
        snprintf(result.text, sizeof result.text, "%.20Lg", value.re);
    return result;
}
