/* A header is a Python dictionary with three keys. We parse that much of Python and no more. */
#include "client/scanctl/npy.h"

#include <ctype.h>
#include <stdlib.h>

#include "common/error.h"
#include "common/types.h"
#include "common/util.h"

enum { HEADER_MAX = 1 << 20, DATA_ALIGNMENT = 64, STRING_MAX = 32 };

static const char *const type_codes[TYPE_LIMIT] = {
    [SCAND_BOOL] = "b1", [SCAND_I8] = "i1",  [SCAND_I16] = "i2", [SCAND_I32] = "i4",   [SCAND_I64] = "i8",
    [SCAND_U8] = "u1",   [SCAND_U16] = "u2", [SCAND_U32] = "u4", [SCAND_U64] = "u8",   [SCAND_F16] = "f2",
    [SCAND_F32] = "f4",  [SCAND_F64] = "f8", [SCAND_C64] = "c8", [SCAND_C128] = "c16",
};

bool npy_has_type(uint32_t type)
{
    return type_codes[type];
}

/* Each take function skips white space, and then moves past what it looks for, if that is there. */
static bool take(const char **at, const char *token)
{
    *at += strspn(*at, " \t\r\n");
    if (strncmp(*at, token, strlen(token)) != 0)
        return false;
    *at += strlen(token);
    return true;
}

static bool take_string(const char **at, char string[STRING_MAX])
{
    take(at, "u");
    const char *end = take(at, "'") ? strchr(*at, '\'') : take(at, "\"") ? strchr(*at, '"') : NULL;
    if (!end)
        return false;
    snprintf(string, STRING_MAX, "%.*s", (int)(end - *at), *at);
    *at = end + 1;
    return true;
}

/* One that is too large becomes UINT64_MAX. */
static bool take_extent(const char **at, uint64_t *extent)
{
    take(at, "");
    if (!isdigit((unsigned char)**at))
        return false;
    char *end;
    *extent = strtoull(*at, &end, 10);
    *at = end + (*end == 'L'); /* Python 2's long */
    return true;
}

static int damaged(const char *at, scand_error *err)
{
    return fail(err, SCAND_ERR_INVALID, "the .npy header is damaged at \"%.*s\"",
                (int)min_u64(strcspn(at, "\n"), 24), at);
}

static int parse_type(const char **at, struct layout *layout, bool *big_endian, scand_error *err)
{
    char descr[STRING_MAX];
    if (take(at, "["))
        return fail(err, SCAND_ERR_INVALID, "structured arrays are not supported; save one field by itself");
    if (!take_string(at, descr))
        return damaged(*at, err);
    const char *code = descr + (*descr && strchr("<>|=", *descr));
    if (*code == 'O')
        return fail(err, SCAND_ERR_INVALID, "it holds pickled Python objects; save it with a numeric dtype");
    *big_endian = *descr == '>';
    for (layout->type = 1; layout->type < TYPE_LIMIT; layout->type++)
        if (type_codes[layout->type] && strcmp(type_codes[layout->type], code) == 0)
            return 0;
    return fail(err, SCAND_ERR_INVALID,
                "the dtype '%s' is not supported; save it as bool, or as integers, floats or complex numbers "
                "of up to 64 bits a part",
                descr);
}

static int parse_order(const char **at, struct layout *layout, scand_error *err)
{
    layout->column_major = take(at, "True");
    return layout->column_major || take(at, "False") ? 0 : damaged(*at, err);
}

static int parse_shape(const char **at, struct layout *layout, scand_error *err)
{
    if (!take(at, "("))
        return damaged(*at, err);
    for (bool more = true; !take(at, ")"); more = take(at, ",")) {
        if (layout->rank == SCAND_MAX_RANK)
            return fail(err, SCAND_ERR_INVALID, "the array has more than %d dimensions", SCAND_MAX_RANK);
        if (!more || !take_extent(at, &layout->extents[layout->rank++]))
            return damaged(*at, err);
    }
    return 0;
}

static int check_size(const struct layout *layout, scand_error *err)
{
    int64_t size = (int64_t)scand_type_size(layout->type);
    for (uint32_t i = 0; i < layout->rank; i++)
        if (__builtin_mul_overflow(size, max_u64(layout->extents[i], 1), &size))
            return fail(err, SCAND_ERR_INVALID, "the shape in the .npy header overflows: 2^63 bytes or more");
    return 0;
}

static int parse_header(const char *at, const char *end, struct layout *layout, bool *big_endian,
                        scand_error *err)
{
    bool has_type = false, has_order = false, has_shape = false;
    *layout = (struct layout){0};
    if (!take(&at, "{"))
        return damaged(at, err);
    for (bool more = true; !take(&at, "}"); more = take(&at, ",")) {
        const char *entry = at;
        char key[STRING_MAX];
        int status;
        if (!more || !take_string(&at, key) || !take(&at, ":"))
            return damaged(entry, err);
        if (strcmp(key, "descr") == 0 && !has_type)
            has_type = true, status = parse_type(&at, layout, big_endian, err);
        else if (strcmp(key, "fortran_order") == 0 && !has_order)
            has_order = true, status = parse_order(&at, layout, err);
        else if (strcmp(key, "shape") == 0 && !has_shape)
            has_shape = true, status = parse_shape(&at, layout, err);
        else
            status = damaged(entry, err);
        if (status < 0)
            return status;
    }
    take(&at, "");
    if (at != end)
        return damaged(at, err);
    if (!has_type || !has_order || !has_shape)
        return fail(err, SCAND_ERR_INVALID, "the .npy header lacks one of descr, fortran_order and shape");
    return check_size(layout, err);
}

static int read_part(FILE *file, void *part, size_t size, scand_error *err)
{
    if (fread(part, 1, size, file) == size)
        return 0;
    return ferror(file) ? fail(err, SCAND_ERR_SYSTEM, "cannot read: %m")
                        : fail(err, SCAND_ERR_INVALID, "the file is cut off inside its .npy header");
}

int npy_read_header(FILE *file, struct layout *layout, bool *big_endian, scand_error *err)
{
    uint8_t version[2];
    uint32_t length = 0;
    int status = read_part(file, version, sizeof version, err);
    if (status < 0)
        return status;
    if (version[0] < 1 || version[0] > 3 || version[1] != 0)
        return fail(err, SCAND_ERR_INVALID, ".npy version %d.%d is not supported; 1.0, 2.0 and 3.0 are",
                    version[0], version[1]);
    status = read_part(file, &length, version[0] == 1 ? 2 : 4, err);
    if (status < 0)
        return status;
    if (length > HEADER_MAX)
        return fail(err, SCAND_ERR_INVALID, "the .npy header has %u bytes; the limit is %d", length,
                    HEADER_MAX);

    char *header = calloc(length + 1, 1);
    if (!header)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory");
    status = read_part(file, header, length, err);
    if (status == 0)
        status = parse_header(header, header + length, layout, big_endian, err);
    free(header);
    return status;
}

bool npy_write_header(FILE *file, const struct layout *layout)
{
    enum { PREAMBLE = NPY_MAGIC_SIZE + 4 };
    char text[128 + SHAPE_TEXT_MAX], shape[SHAPE_TEXT_MAX];
    int length = sprintf(text, "{'descr': '%c%s', 'fortran_order': %s, 'shape': %s, }",
                         scand_type_size(layout->type) == 1 ? '|' : '<', type_codes[layout->type],
                         layout->column_major ? "True" : "False", layout_shape_text(layout, shape));

    int padded = ((PREAMBLE + length) / DATA_ALIGNMENT + 1) * DATA_ALIGNMENT - PREAMBLE;
    return fprintf(file, "%s%c%c%c%c%-*s\n", NPY_MAGIC, 1, 0, padded % 256, padded / 256, padded - 1, text) >
           0;
}
