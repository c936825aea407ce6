#include "client/scanctl/report.h"

#include <limits.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "client/scanctl/progress.h"

void make_printable(const char *text, char *out)
{
    /* Without this locale all but ASCII is escaped. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t before = uselocale(utf8);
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
    if (utf8)
        freelocale(utf8);
}

void report(const char *format, ...)
{
    char text[2 * PATH_MAX], line[4 * sizeof text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    make_printable(text, line);
    flockfile(stderr);
    progress_wipe();
    fprintf(stderr, "scanctl: %s\n", line);
    funlockfile(stderr);
}

int flush_output(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        return complain(EXIT_FAILED, "standard output: cannot write: %m");
    return 0;
}
