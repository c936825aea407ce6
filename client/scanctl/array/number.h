/* One value of any element type, to and from decimal text. The program must stay in the C locale. */
#ifndef SCANCTL_NUMBER_H
#define SCANCTL_NUMBER_H

#include <stdbool.h>
#include <string.h>

#include "common/fold/types.h"

/* Stores the number spelt by [text, end). A float is rounded once; an integer must be exact, though it may be
 * written 2.0 or 1e3. What follows `end` must not continue the number: a separator or a NUL will do. */
int number_parse(const char *text, const char *end, uint32_t type, void *value, scand_error *err);

/* Whether number_parse would take it for a number, of any size, real or complex. */
bool number_is_spelt(const char *text, const char *end);

/* Whether [text, end) is only digits, after an optional sign. */
bool number_is_integer(const char *text, const char *end);

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* A number in its commonest form, such as -12 or 3.25, with few enough digits for any of them to fit i64. */
struct plain_number {
    uint64_t digits;
    uint32_t places; /* of the digits, those after the point */
    bool negative;
};

/* Returns the end of the one that the text starts with, or NULL. */
static inline const char *plain_number_lex_with(const char *text, char decimal, struct plain_number *number)
{
    const char *first = text + (*text == '-'), *at = first;
    uint64_t digits = 0;
    for (; is_digit(*at); at++)
        digits = digits * 10 + (uint64_t)(*at - '0');
    const char *whole_end = at, *fraction = at;
    if (*at == decimal && is_digit(at[1]))
        for (fraction = ++at; is_digit(*at); at++)
            digits = digits * 10 + (uint64_t)(*at - '0');
    *number = (struct plain_number){digits, (uint32_t)(at - fraction), first > text};
    return at > first && (whole_end - first) + (at - fraction) <= 18 ? at : NULL;
}

static inline const char *plain_number_lex(const char *text, struct plain_number *number)
{
    return plain_number_lex_with(text, '.', number);
}

/* The powers of ten that a double holds exactly. */
extern const double exact_powers_of_ten[23];

/* Stores the double nearest to digits * 10^exponent, if a fast path finds it, and returns whether one did. */
bool number_scale(uint64_t digits, int64_t exponent, double *nearest);

/* Stores what number_parse would, if a fast path applies, and returns whether one did. */
static inline bool plain_number_store(const struct plain_number *number, uint32_t type, void *value)
{
    int64_t digits = (int64_t)number->digits;
    if (type == SCAND_I64 && !number->places) {
        memcpy(value, &(int64_t){number->negative ? -digits : digits}, sizeof(int64_t));
        return true;
    }
    double magnitude;
    if (type == SCAND_F64 && !(digits >> 53)) /* both are exact, so there is one rounding */
        magnitude = (double)digits / exact_powers_of_ten[number->places];
    else if (type != SCAND_F64 || !number_scale(number->digits, -(int64_t)number->places, &magnitude))
        return false;
    memcpy(value, &(double){number->negative ? -magnitude : magnitude}, sizeof(double));
    return true;
}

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
