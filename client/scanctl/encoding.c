#include "client/scanctl/encoding.h"

#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "common/error.h"

bool encoding_is_utf16(const char *text)
{
    return strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0;
}

static bool is_ascii(const char *text, size_t size)
{
    uint64_t bits = 0, word;
    for (; size >= sizeof word; text += sizeof word, size -= sizeof word)
        memcpy(&word, text, sizeof word), bits |= word;
    while (size--)
        bits |= (unsigned char)*text++;
    return !(bits & 0x8080808080808080);
}

/* Replaces the text, unless it fails. */
static int convert(const char *encoding, char **text, size_t *size, scand_error *err)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return fail(err, SCAND_ERR_SYSTEM, "this system cannot read %s; save it as UTF-8", encoding);
    size_t left = *size, room = *size * 3;
    char *utf8 = calloc(room + 1, 1), *from = *text, *to = utf8;
    int status = utf8 ? 0 : fail(err, SCAND_ERR_NO_MEMORY, "out of memory");
    if (utf8 && iconv(converter, &from, &left, &to, &room) == (size_t)-1)
        status =
            fail(err, SCAND_ERR_INVALID, "its %s is cut off or damaged after %zu bytes; save it as UTF-8",
                 encoding, *size - left);
    iconv_close(converter);
    free(status == 0 ? *text : utf8);
    if (status == 0)
        *text = utf8, *size = (size_t)(to - utf8);
    return status;
}

int encoding_to_utf8(char **text, size_t *size, scand_error *err)
{
    if (is_ascii(*text, *size))
        return 0;
    if (encoding_is_utf16(*text))
        return convert("UTF-16", text, size, err);
    int status = convert("UTF-8", text, size, err);
    bool claims_utf8 = strncmp(*text, "\ufeff", 3) == 0;
    return status != SCAND_ERR_INVALID || claims_utf8 ? status : convert("Windows-1252", text, size, err);
}
