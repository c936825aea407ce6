/* One value of any element type, to and from decimal text. The program must stay in the C locale. */
#ifndef SCANCTL_NUMBER_H
#define SCANCTL_NUMBER_H

#include <stdbool.h>

#include "common/types.h"

/* Stores the number spelt by [text, end). A float is rounded once; an integer must be exact, though it may be
 * written 2.0 or 1e3. What follows `end` must not continue the number: a separator or a NUL will do. */
int number_parse(const char *text, const char *end, uint32_t type, void *value, scand_error *err);

/* Whether [text, end) is only digits, after an optional sign. */
bool number_is_integer(const char *text, const char *end);

/* The exact value of a number of any real type. */
static inline long double number_value(uint32_t type, const void *number)
{
    union {
        int64_t i64;
        uint64_t u64;
        double f64;
    } wide;
    enum type_class class = type_info(type)->class;
    type_convert(type, number,
                 class == TYPE_SIGNED     ? SCAND_I64
                 : class == TYPE_UNSIGNED ? SCAND_U64
                                          : SCAND_F64,
                 &wide);
    return class == TYPE_SIGNED     ? (long double)wide.i64
           : class == TYPE_UNSIGNED ? (long double)wide.u64
                                    : wide.f64;
}

enum { NUMBER_TEXT_MAX = 64 };

/* Writes the fewest digits that number_parse reads back the same, with no NUL, and returns their end.
 * `text` has room for NUMBER_TEXT_MAX bytes. One thread only. */
char *number_format(uint32_t type, const void *value, char *text);

#endif
