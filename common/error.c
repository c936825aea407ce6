#include "common/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

void error_set(scand_error *err, int code, const char *format, ...)
{
    if (!err)
        return;
    /* Formatted aside, so that the old message can be part of the new one. */
    scand_error new = {.code = code};
    int saved_errno = errno;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(new.message, sizeof new.message, format, arguments);
    va_end(arguments);
    *err = new;
    errno = saved_errno;
}
