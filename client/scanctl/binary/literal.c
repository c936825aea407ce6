#include "client/scanctl/binary/literal.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/util.h"

bool literal_take(const char **at, const char *token)
{
    *at += strspn(*at, " \t\r\n");
    if (strncmp(*at, token, strlen(token)) != 0)
        return false;
    *at += strlen(token);
    return true;
}

bool literal_take_string(const char **at, char *string, size_t size)
{
    literal_take(at, "u");
    if (!literal_take(at, "'") && !literal_take(at, "\""))
        return false;
    const char *end = *at;
    for (char quote = end[-1]; *end != quote; end += *end == '\\' && end[1] ? 2 : 1)
        if (!*end)
            return false;
    snprintf(string, size, "%.*s", (int)(end - *at), *at);
    *at = end + 1;
    return true;
}

static bool take_extent(const char **at, uint64_t *extent)
{
    literal_take(at, "");
    if (!isdigit((unsigned char)**at))
        return false;
    char *end;
    *extent = strtoull(*at, &end, 10);
    *at = end + (*end == 'L'); /* Python 2's long */
    return true;
}

int literal_parse_shape(const char **at, uint32_t *rank, uint64_t *extents, scand_error *err)
{
    *rank = 0;
    if (!literal_take(at, "("))
        return literal_damaged(*at, err);
    for (bool more = true; !literal_take(at, ")"); more = literal_take(at, ",")) {
        if (*rank == SCAND_MAX_RANK)
            return fail(err, SCAND_ERR_INVALID, "the array has more than %d dimensions", SCAND_MAX_RANK);
        if (!more || !take_extent(at, &extents[(*rank)++]))
            return literal_damaged(*at, err);
    }
    return 0;
}

int literal_damaged(const char *at, scand_error *err)
{
    return fail(err, SCAND_ERR_INVALID, "the .npy header is damaged at \"%.*s\"",
                (int)min_u64(strcspn(at, "\n"), 24), at);
}
