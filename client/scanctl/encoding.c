#include "client/scanctl/encoding.h"

#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "common/error.h"

bool encoding_is_utf16(const char *text)
{
    return strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0;
}

int encoding_from_utf16(char **text, size_t *size, scand_error *err)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return fail(err, SCAND_ERR_SYSTEM, "this system cannot read UTF-16; save it as UTF-8");
    size_t left = *size, room = *size / 2 * 3;
    char *utf8 = calloc(room + 1, 1), *from = *text, *to = utf8;
    int status = utf8 ? 0 : fail(err, SCAND_ERR_NO_MEMORY, "out of memory");
    if (utf8 && iconv(converter, &from, &left, &to, &room) == (size_t)-1)
        status =
            fail(err, SCAND_ERR_INVALID, "its UTF-16 is cut off or damaged after %zu bytes", *size - left);
    iconv_close(converter);
    free(status == 0 ? *text : utf8);
    if (status == 0)
        *text = utf8, *size = (size_t)(to - utf8);
    return status;
}
