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

struct value_text value_text(struct value value)
{
    struct value_text result;
    if (value_type_is_complex(value.type))
        snprintf(result.text, sizeof result.text, "%.17Lg%+.17Lgj", value.re, value.im);
    else
        snprintf(result.text, sizeof result.text, "%.20Lg", value.re);
    return result;
}
