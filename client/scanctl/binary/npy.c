/* A header is a Python dictionary with three keys. We parse that much of Python and no more. */
#include "client/scanctl/binary/npy.h"

#include <inttypes.h>
#include <stdlib.h>

#include "client/scanctl/binary/literal.h"
#include "client/scanctl/support/report.h"
#include "common/error.h"
#include "common/util.h"

enum { HEADER_MAX = 1 << 20, DATA_ALIGNMENT = 64, KEY_MAX = 32 };

static int parse_order(const char **at, struct layout *layout, scand_error *err)
{
    layout->column_major = literal_take(at, "True");
    return layout->column_major || literal_take(at, "False") ? 0 : literal_damaged(*at, err);
}

static int check_size(const struct layout *layout, scand_error *err)
{
    int64_t size = (int64_t)max_u64(layout->element->size, 1);
    for (uint32_t i = 0; i < layout->rank; i++)
        if (__builtin_mul_overflow(size, max_u64(layout->extents[i], 1), &size))
            return fail(err, SCAND_ERR_INVALID, "the shape in the .npy header overflows: 2^63 bytes or more");
    return 0;
}

static int parse_header(const char *at, const char *end, struct layout *layout, struct element **dtype,
                        scand_error *err)
{
    bool has_type = false, has_order = false, has_shape = false;
    *layout = (struct layout){0};
    if (!literal_take(&at, "{"))
        return literal_damaged(at, err);
    for (bool more = true; !literal_take(&at, "}"); more = literal_take(&at, ",")) {
        const char *entry = at;
        char key[KEY_MAX];
        int status;
        if (!more || !literal_take_string(&at, key, sizeof key) || !literal_take(&at, ":"))
            return literal_damaged(entry, err);
        if (strcmp(key, "descr") == 0 && !has_type)
            has_type = true, status = dtype_parse(&at, dtype, err);
        else if (strcmp(key, "fortran_order") == 0 && !has_order)
            has_order = true, status = parse_order(&at, layout, err);
        else if (strcmp(key, "shape") == 0 && !has_shape)
            has_shape = true, status = literal_parse_shape(&at, &layout->rank, layout->extents, err);
        else
            status = literal_damaged(entry, err);
        if (status < 0)
            return status;
    }
    literal_take(&at, "");
    if (at != end)
        return literal_damaged(at, err);
    if (!has_type || !has_order || !has_shape)
        return fail(err, SCAND_ERR_INVALID, "the .npy header lacks one of descr, fortran_order and shape");
    layout->element = *dtype;
    return check_size(layout, err);
}

static int read_part(FILE *file, void *part, size_t size, scand_error *err)
{
    if (fread(part, 1, size, file) == size)
        return 0;
    return ferror(file) ? cannot_read(err)
                        : fail(err, SCAND_ERR_INVALID, "the file is cut off inside its .npy header");
}

int npy_read_header(FILE *file, struct layout *layout, struct element **dtype, scand_error *err)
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
        status = parse_header(header, header + length, layout, dtype, err);
    free(header);
    return status;
}

bool npy_write_header(FILE *file, const struct layout *layout)
{
    enum { PREAMBLE = NPY_MAGIC_SIZE + 4 };
    char text[UINT16_MAX - 2 * DATA_ALIGNMENT] = "",
                               shape[SHAPE_TEXT_MAX]; /* the longest dtype takes 40 KB */
    FILE *header = fmemopen(text, sizeof text, "w");
    if (!header)
        return false;
    fputs("{'descr': ", header);
    dtype_write(header, layout->element);
    fprintf(header, ", 'fortran_order': %s, 'shape': %s, }", layout->column_major ? "True" : "False",
            layout_shape_text(layout, shape));
    if (fclose(header) != 0)
        return false;

    /* As in NumPy, there is room for the slowest extent to grow to 21 digits. */
    uint64_t slowest = layout->rank ? layout->extents[layout->column_major ? layout->rank - 1 : 0] : 0;
    int spare = layout->rank ? 21 - snprintf(NULL, 0, "%" PRIu64, slowest) : 0;
    int padded =
        ((PREAMBLE + (int)strlen(text) + spare + 1) / DATA_ALIGNMENT + 1) * DATA_ALIGNMENT - PREAMBLE;
    return fprintf(file, "%s%c%c%c%c%-*s\n", NPY_MAGIC, 1, 0, padded % 256, padded / 256, padded - 1, text) >
           0;
}
