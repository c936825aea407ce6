#include "client/scanctl/support/utf8.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

/* The size of the character that the text starts with, or a negative number if that is not UTF-8. */
static utf8proc_ssize_t decode(const char *text, utf8proc_int32_t *character)
{
    return utf8proc_iterate((const utf8proc_uint8_t *)text, (utf8proc_ssize_t)strnlen(text, 4), character);
}

bool utf8_is_valid(const char *text)
{
    utf8proc_int32_t character;
    for (utf8proc_ssize_t size; (size = decode(text, &character)) > 0;)
        text += size;
    return !*text;
}

static bool is_printable(utf8proc_int32_t character)
{
    utf8proc_category_t category = utf8proc_category(character);
    return category != UTF8PROC_CATEGORY_CC && category != UTF8PROC_CATEGORY_CN &&
           category != UTF8PROC_CATEGORY_ZL && category != UTF8PROC_CATEGORY_ZP;
}

void utf8_make_printable(const char *text, char *out)
{
    while (*text) {
        utf8proc_int32_t character;
        utf8proc_ssize_t size = decode(text, &character);
        if (size > 0 && is_printable(character)) {
            out = mempcpy(out, text, (size_t)size);
            text += size;
        } else {
            out += sprintf(out, "\\x%02x", (unsigned char)*text++);
        }
    }
    *out = 0;
}

/* ---- Texts that look the same. Each function that returns one returns it from malloc, or NULL. ---- */

bool utf8_is_ascii(const char *text)
{
    while (*text && isascii(*text))
        text++;
    return !*text;
}

static char *from_latin1(const char *text)
{
    utf8proc_uint8_t *utf8 = calloc(2 * strlen(text) + 1, 1);
    for (utf8proc_uint8_t *end = utf8; end && *text; text++)
        end += utf8proc_encode_char((unsigned char)*text, end);
    return (char *)utf8;
}

/* Compatibility forms look like their plain ones, except such as m² and ½. Those move to a private plane,
 * where nothing decomposes. */
static utf8proc_int32_t keep_if_distinct(utf8proc_int32_t character, void *unused)
{
    (void)unused;
    int type = utf8proc_get_property(character)->decomp_type;
    bool is_distinct = type == UTF8PROC_DECOMP_TYPE_SUPER || type == UTF8PROC_DECOMP_TYPE_SUB ||
                       type == UTF8PROC_DECOMP_TYPE_CIRCLE || type == UTF8PROC_DECOMP_TYPE_FRACTION;
    return is_distinct ? 0xf0000 + character : character;
}

/* Bytes that are not UTF-8 count as Latin-1, so a name in a file from Windows is found as it is typed. */
static char *compose(const char *text, bool folds_case)
{
    char *valid = utf8_is_valid(text) ? strdup(text) : from_latin1(text);
    utf8proc_uint8_t *composed = NULL;
    if (valid)
        utf8proc_map_custom((utf8proc_uint8_t *)valid, 0, &composed,
                            UTF8PROC_NULLTERM | UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_IGNORE |
                                UTF8PROC_LUMP | (folds_case ? UTF8PROC_CASEFOLD : 0),
                            keep_if_distinct, NULL);
    free(valid);
    return (char *)composed;
}

/* Folds ASCII, which bypasses utf8proc, and makes a plain i of Turkish's dotted capital I and dotless small
 * i. */
static void finish_folding(char *text)
{
    char *to = text;
    for (const char *at = text; *at; to++) {
        size_t turkish = *at == 'i' && strncmp(at, "i\u0307", 3) == 0 ? 3
                         : at[0] == '\xc4' && at[1] == '\xb1'         ? 2
                                                                      : 0;
        *to = (char)(turkish ? 'i' : tolower((unsigned char)*at));
        at += turkish ? turkish : 1;
    }
    *to = 0;
}

static void trim(char *text)
{
    size_t start = strspn(text, " "), end = strlen(text);
    while (end > start && text[end - 1] == ' ')
        end--;
    memmove(text, text + start, end - start);
    text[end - start] = 0;
}

char *utf8_normalize(const char *text, bool folds_case)
{
    char *normal = utf8_is_ascii(text) ? strdup(text) : compose(text, folds_case);
    if (normal)
        trim(normal);
    if (normal && folds_case)
        finish_folding(normal);
    return normal;
}

static bool have_same_words(const char *a, const char *b)
{
    static const char spaces[] = " \t\n";
    for (size_t size;; a += size, b += size) {
        a += strspn(a, spaces), b += strspn(b, spaces);
        size = strcspn(a, spaces);
        if (size != strcspn(b, spaces) || memcmp(a, b, size) != 0)
            return false;
        if (!size)
            return true;
    }
}

bool utf8_is_same_name(const char *a, const char *b)
{
    char *normal[] = {utf8_normalize(a, true), utf8_normalize(b, true)};
    bool is_same = normal[0] && normal[1] && have_same_words(normal[0], normal[1]);
    free(normal[0]);
    free(normal[1]);
    return is_same;
}
