#include "client/scanctl/utf8.h"

#include <limits.h>
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <wchar.h>
#include <wctype.h>

static locale_t utf8;

static void load_locale(void)
{
    utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

/* Returns the thread's locale until now, to go back to. */
static locale_t use_utf8(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_locale);
    return uselocale(utf8);
}

bool utf8_is_valid(const char *text)
{
    locale_t before = use_utf8();
    bool is_valid = mbstowcs(NULL, text, 0) != (size_t)-1;
    uselocale(before);
    return is_valid;
}

void utf8_make_printable(const char *text, char *out)
{
    locale_t before = use_utf8();
    for (const char *end = strchr(text, 0); text < end;) {
        wchar_t character;
        size_t size = mbrtowc(&character, text, (size_t)(end - text), &(mbstate_t){0});
        if (size <= MB_LEN_MAX && iswprint((wint_t)character)) {
            out = mempcpy(out, text, size);
            text += size;
        } else {
            out += sprintf(out, "\\x%02x", (unsigned char)*text++);
        }
    }
    *out = 0;
    uselocale(before);
}

/* Takes one character, in lower case; a run of white space is one space. */
static wint_t next_folded(const char **text)
{
    static const char spaces[] = " \t\n";
    wchar_t character;
    if (**text && strchr(spaces, **text)) {
        *text += strspn(*text, spaces);
        return **text ? L' ' : 0;
    }
    if (strncasecmp(*text, "ss", 2) == 0) /* the capital of ß */
        return *text += 2, L'\u00df';
    size_t size = mbrtowc(&character, *text, 4, &(mbstate_t){0});
    if (size > 4)
        character = (unsigned char)**text, size = 1;
    *text += size;
    return character == L'\u00a0' ? L' ' : towlower(towupper((wint_t)character));
}

bool utf8_is_same_name(const char *a, const char *b)
{
    locale_t before = use_utf8();
    wint_t from_a, from_b;
    do
        from_a = next_folded(&a), from_b = next_folded(&b);
    while (from_a == from_b && from_a);
    uselocale(before);
    return from_a == from_b;
}
