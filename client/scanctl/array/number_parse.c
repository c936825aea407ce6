/* Text to numbers. The grammar is ours, so that it is the same for every type; strtod does the hard rounding.
 */
#include "client/scanctl/array/number.h"

#include <fenv.h>
#include <float.h>
#include <stdlib.h>
#include <strings.h>

#include "common/error.h"
#include "common/fold/types.h"
#include "common/util.h"

enum parse_result { PARSED, NOT_A_NUMBER, NOT_WHOLE, NOT_REAL, TOO_LARGE };

/* A real number as it was written: digits * 10^exponent, where `digits` does not end in a zero. */
struct decimal_literal {
    const char *text;
    uint64_t digits;
    int64_t exponent;
    bool negative;
    bool too_long; /* for `digits`, which is then meaningless */
    bool is_word;  /* nan or inf */
};

static const char *skip_sign(const char *at, const char *end)
{
    return at + (at < end && (*at == '-' || *at == '+'));
}

/* Each lex_ function returns the end of what it took, or NULL if that is not there. */
static const char *lex_word(const char *at, const char *end)
{
    static const char *const words[] = {"infinity", "inf", "nan"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        size_t length = strlen(words[i]);
        if ((size_t)(end - at) >= length && strncasecmp(at, words[i], length) == 0)
            return at + length;
    }
    return NULL;
}

static const char *lex_digits(const char *at, const char *end, struct decimal_literal *number)
{
    bool any = false, in_fraction = false;
    int64_t zeros = 0; /* held back until another digit follows */
    for (; at < end; at++) {
        if (*at == '.' && !in_fraction) {
            in_fraction = true;
            continue;
        }
        if (!is_digit(*at))
            break;
        any = true;
        number->exponent -= in_fraction;
        zeros++;
        if (*at == '0')
            continue;
        for (; zeros > 0; zeros--)
            number->too_long |= __builtin_mul_overflow(number->digits, 10, &number->digits);
        number->too_long |= __builtin_add_overflow(number->digits, *at - '0', &number->digits);
    }
    number->exponent += zeros;
    return any ? at : NULL;
}

static const char *lex_exponent(const char *sign, const char *end, struct decimal_literal *number)
{
    const char *first = skip_sign(sign, end), *at = first;
    int64_t exponent = 0;
    for (; at < end && is_digit(*at); at++)
        if (exponent < INT64_MAX / 100)
            exponent = exponent * 10 + (*at - '0');
    if (at == first)
        return NULL;
    number->exponent += *sign == '-' ? -exponent : exponent;
    return at;
}

static const char *lex_real(const char *text, const char *end, struct decimal_literal *number)
{
    *number = (struct decimal_literal){.text = text, .negative = text < end && *text == '-'};
    const char *first = skip_sign(text, end), *at = lex_digits(first, end, number);
    if (!at) {
        number->is_word = true;
        return lex_word(first, end);
    }
    return at < end && (*at == 'e' || *at == 'E') ? lex_exponent(at + 1, end, number) : at;
}

/* Takes 1, 2j, 1+2j and Python's (1+2j), but not (1), which to an accountant is negative. */
static bool lex_complex(const char *text, const char *end, struct decimal_literal parts[2])
{
    if (end - text > 2 && *text == '(' && end[-2] == 'j' && end[-1] == ')')
        text++, end--;
    parts[1] = (struct decimal_literal){.text = "0"};
    const char *at = lex_real(text, end, &parts[0]);
    if (!at || at == end)
        return at;
    if (*at == '+' || *at == '-') {
        at = lex_real(at, end, &parts[1]);
    } else {
        parts[1] = parts[0];
        parts[0] = (struct decimal_literal){.text = "0"};
    }
    return at && at + 1 == end && *at == 'j';
}

static enum parse_result store_integer(const struct decimal_literal *number, uint32_t type, void *value)
{
    uint64_t magnitude = number->digits;
    if (number->is_word || (number->exponent < 0 && (magnitude || number->too_long)))
        return NOT_WHOLE;
    if (number->too_long)
        return TOO_LARGE;
    for (int64_t i = 0; magnitude && i < number->exponent; i++)
        if (__builtin_mul_overflow(magnitude, 10, &magnitude))
            return TOO_LARGE;

    const struct type_info *info = type_info(type);
    uint64_t limit = type == SCAND_BOOL ? 1 : UINT64_MAX >> (64 - 8 * info->size);
    if (info->class == TYPE_SIGNED)
        limit = limit / 2 + number->negative;
    else if (number->negative)
        limit = 0;
    if (magnitude > limit)
        return TOO_LARGE;
    type_convert(SCAND_U64, &(uint64_t){number->negative ? 0 - magnitude : magnitude}, type, value);
    return PARSED;
}

const double exact_powers_of_ten[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                      1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

bool number_scale(uint64_t digits, int64_t exponent, double *nearest)
{
    uint64_t places = (uint64_t)llabs(exponent);
    if (places >= COUNT_OF(exact_powers_of_ten) || LDBL_MANT_DIG < 64)
        return false;
    /* Both operands are exact, so there is one rounding to long double. The second, to double, can go wrong
     * only from halfway between two doubles. */
    long double power = exact_powers_of_ten[places], wide = exponent < 0 ? digits / power : digits * power;
    *nearest = (double)wide;
    long double opposite = wide + (wide - *nearest);
    return opposite == *nearest || opposite != (double)opposite;
}

static double nearest_double(const struct decimal_literal *number)
{
    double magnitude;
    if (number->is_word || number->too_long || !number_scale(number->digits, number->exponent, &magnitude))
        return strtod(number->text, NULL);
    return number->negative ? -magnitude : magnitude;
}

/* Rounds to odd: of the doubles on either side, returns the one whose last bit is set. That is never a tie
 * for a narrower type, so a second rounding gives the correctly rounded result. */
static double odd_double(const char *text)
{
    fesetround(FE_DOWNWARD);
    double below = strtod(text, NULL);
    fesetround(FE_UPWARD);
    double above = strtod(text, NULL);
    fesetround(FE_TONEAREST);
    return f64_to_bits(below) & 1 ? below : above;
}

static enum parse_result store_float(const struct decimal_literal *number, uint32_t type, void *value)
{
    double x = nearest_double(number);
    bool may_be_a_tie = type != SCAND_F64 && (f64_to_bits(x) & 0xfffffff) == 0;
    if (may_be_a_tie && x != 0)
        x = odd_double(number->text);
    type_convert(SCAND_F64, &x, type, value);
    type_convert(type, value, SCAND_F64, &x);
    return isinf(x) && !number->is_word ? TOO_LARGE : PARSED;
}

static enum parse_result parse(const char *text, const char *end, uint32_t type, void *value)
{
    const struct type_info *info = type_info(type);
    struct decimal_literal parts[2];
    if (info->class != TYPE_COMPLEX) {
        if (lex_real(text, end, parts) != end)
            return lex_complex(text, end, parts) ? NOT_REAL : NOT_A_NUMBER;
        return info->class == TYPE_FLOAT ? store_float(parts, type, value)
                                         : store_integer(parts, type, value);
    }
    if (!lex_complex(text, end, parts))
        return NOT_A_NUMBER;
    uint32_t part_type = type == SCAND_C64 ? SCAND_F32 : SCAND_F64;
    enum parse_result result = store_float(&parts[0], part_type, value);
    return result ? result : store_float(&parts[1], part_type, (char *)value + info->size / 2);
}

int number_parse(const char *text, const char *end, uint32_t type, void *value, scand_error *err)
{
    static const char *const reasons[] = {
        [NOT_A_NUMBER] = "is not a number",
        [NOT_WHOLE] = "is not a whole number, so it does not fit ",
        [NOT_REAL] = "is complex, so it needs c64 or c128 and does not fit ",
        [TOO_LARGE] = "does not fit ",
    };
    enum parse_result result = parse(text, end, type, value);
    if (result == PARSED)
        return 0;
    int shown = (int)min_u64((uint64_t)(end - text), 48);
    return fail(err, SCAND_ERR_INVALID, "'%.*s%s' %s%s", shown, text, text + shown < end ? "..." : "",
                reasons[result], result == NOT_A_NUMBER ? "" : scand_type_name(type));
}

bool number_is_spelt(const char *text, const char *end)
{
    struct decimal_literal parts[2];
    return lex_complex(text, end, parts);
}

bool number_is_integer(const char *text, const char *end)
{
    const char *first = skip_sign(text, end), *at = first;
    while (at < end && is_digit(*at))
        at++;
    return at == end && at > first;
}
