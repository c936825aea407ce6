#include "client/scanctl/text/encoding.h"

#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "common/error.h"

const char *encoding_declared(const char *text)
{
    return strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0 ? "UTF-16" : NULL;
}

bool encoding_is_known(const char *encoding)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    return (intptr_t)converter != -1 && iconv_close(converter) == 0;
}

int encoding_to_utf8(const char *encoding, char **text, size_t *size, scand_error *err)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return fail(err, SCAND_ERR_SYSTEM, "this system cannot read %s; save it as UTF-8", encoding);
    size_t left = *size, room = *size * 4;
    char *utf8 = calloc(room + 1, 1), *from = *text, *to = utf8;
    int status = utf8 ? 0 : fail(err, SCAND_ERR_NO_MEMORY, "out of memory");
    if (utf8 && iconv(converter, &from, &left, &to, &room) == (size_t)-1)
        status = fail(err, SCAND_ERR_INVALID, "after %zu bytes it is cut off, or not %s; save it as UTF-8",
                      *size - left, encoding);
    iconv_close(converter);
    free(status == 0 ? *text : utf8);
    if (status == 0)
        *text = utf8, *size = (size_t)(to - utf8);
    return status;
}
