/* Numbers and character constants, with the types that C gives them where a long has 64 bits. */
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "common/operator/lexer.h"

#define REFUSE(...) source_fail(source, SCAND_ERR_INVALID, token->at, __VA_ARGS__)

static char lower(char c)
{
    return (char)(c | 0x20);
}

/* 16 if it is no digit. */
static unsigned digit_value(char c)
{
    if (is_decimal_digit(c))
        return (unsigned)(c - '0');
    return lower(c) >= 'a' && lower(c) <= 'f' ? (unsigned)(lower(c) - 'a' + 10) : 16;
}

static bool holds(const struct token *token, char letter)
{
    for (uint32_t i = 0; i < token->length; i++)
        if (token->at[i] == letter || (letter != '.' && lower(token->at[i]) == letter))
            return true;
    return false;
}

static _Noreturn void refuse_malformed(struct source *source, const struct token *token)
{
    REFUSE("'%.*s' is not a number: write one such as 12, 0xffu, 1LL, 0.5 or 1e-3f", SHOWN(token));
}

static void read_float(struct source *source, struct token *token, bool is_hex)
{
    const char *end = token->at + token->length;
    if (lower(end[-1]) == 'l')
        REFUSE("'%.*s' is a long double, which a GPU lacks: remove the L", SHOWN(token));
    bool is_single = lower(end[-1]) == 'f';
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain)
        source_fail_for_memory(source);
    char *stop;
    if (is_single)
        token->number.f32 = strtof_l(token->at, &stop, plain);
    else
        token->number.f64 = strtod_l(token->at, &stop, plain);
    freelocale(plain);

    if (stop != end - is_single || (is_hex && !holds(token, 'p')))
        refuse_malformed(source, token);
    if (is_single ? isinf(token->number.f32) : isinf(token->number.f64))
        REFUSE("'%.*s' is too large for a %s: write INFINITY", SHOWN(token), is_single ? "float" : "double");
    token->number_type = is_single ? SCAND_F32 : SCAND_F64;
}

static void read_integer(struct source *source, struct token *token, unsigned base)
{
    const char *digits = token->at + (base == 16 || base == 2 ? 2 : 0), *at = digits;
    uint64_t value = 0;
    for (; digit_value(*at) < base; at++)
        if (__builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit_value(*at), &value))
            REFUSE("'%.*s' does not fit in 64 bits: write it as a double, such as 1e20", SHOWN(token));
    if (at == digits)
        refuse_malformed(source, token);

    bool is_unsigned = lower(*at) == 'u';
    at += is_unsigned;
    bool is_long = lower(*at) == 'l';
    if (is_long)
        at += at[1] == at[0] ? 2 : 1;
    if (!is_unsigned && lower(*at) == 'u') {
        is_unsigned = true;
        at++;
    }
    if (at != token->at + token->length)
        refuse_malformed(source, token);

    bool may_be_unsigned = is_unsigned || base != 10;
    if (!is_long && !is_unsigned && value <= INT32_MAX)
        token->number_type = SCAND_I32;
    else if (!is_long && may_be_unsigned && value <= UINT32_MAX)
        token->number_type = SCAND_U32;
    else if (!is_unsigned && value <= INT64_MAX)
        token->number_type = SCAND_I64;
    else if (may_be_unsigned)
        token->number_type = SCAND_U64;
    else
        REFUSE("'%.*s' is too large for a signed integer: add a U, or write INT64_MIN", SHOWN(token));
    token->number.u64 = value;
}

void lexer_read_number(struct source *source, struct token *token)
{
    const char *at = token->at, *end = at + 1;
    while (is_word_character(*end) || *end == '.' ||
           ((*end == '+' || *end == '-') && (lower(end[-1]) == 'e' || lower(end[-1]) == 'p')))
        end++;
    token->length = (uint32_t)(end - at);

    unsigned base = *at != '0' ? 10 : lower(at[1]) == 'x' ? 16 : lower(at[1]) == 'b' ? 2 : 8;
    if (holds(token, '.') || holds(token, base == 16 ? 'p' : 'e'))
        read_float(source, token, base == 16);
    else
        read_integer(source, token, base);
}

/* What follows a backslash. Past 255 if it is no escape. */
static unsigned read_escape(const char **at)
{
    static const char letters[] = "abfnrtv\\'\"?", meanings[] = "\a\b\f\n\r\t\v\\'\"?";
    const char *letter = **at ? strchr(letters, **at) : NULL;
    if (letter) {
        ++*at;
        return (unsigned)meanings[letter - letters];
    }
    unsigned base = **at == 'x' ? 16 : 8, value = 0, digits = 0;
    for (*at += base == 16; digits < 3 && digit_value(**at) < base; digits++)
        value = value * base + digit_value(*(*at)++);
    return digits ? value : 256;
}

void lexer_read_character(struct source *source, struct token *token)
{
    const char *at = token->at + 1;
    unsigned value = 256;
    if (*at == '\\') {
        at++;
        value = read_escape(&at);
    } else if (*at >= ' ' && *at < 0x7f && *at != '\'') {
        value = (unsigned)*at++;
    }
    if (value > 255 || *at != '\'')
        REFUSE("this is not one ASCII character in quotes: write one such as 'a' or '\\n', or its number");
    token->length = (uint32_t)(at + 1 - token->at);
    token->number_type = SCAND_I32;
    token->number.i32 = (i8)value;
}
