#include "client/scanctl/support/report.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "client/scanctl/support/progress.h"
#include "client/scanctl/support/utf8.h"

void report(const char *format, ...)
{
    char text[2 * PATH_MAX], line[4 * sizeof text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    utf8_make_printable(text, line);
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
