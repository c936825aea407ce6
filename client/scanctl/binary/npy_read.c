/* A header is a Python dictionary with three keys. We parse that much of Python and no more. */
#include "client/scanctl/binary/npy.h"

#include <ctype.h>
#include <stdlib.h>

#include "client/scanctl/support/report.h"
#include "common/util.h"

enum {
    HEADER_MAX = 1 << 20,
    MAX_FIELDS = 4096,
    MAX_SIZE = 1 << 20,
    MAX_DEPTH = 64,
    KEY_MAX = 32,
    CODE_MAX = 32
};

/* ---- Python literals. A take function skips white space, and moves past its token if that is next. ---- */

/* Reports that the header makes no sense from `at` on. */
static int damaged(const char *at, scand_error *err)
{
    return fail(err, SCAND_ERR_INVALID, "the .npy header is damaged at \"%.*s\"",
                (int)min_u64(strcspn(at, "\n"), 24), at);
}

static bool take(const char **at, const char *token)
{
    *at += strspn(*at, " \t\r\n");
    if (strncmp(*at, token, strlen(token)) != 0)
        return false;
    *at += strlen(token);
    return true;
}

/* Escapes are left as they are written, and a string that is too long is cut short. */
static bool take_string(const char **at, char *string, size_t size)
{
    take(at, "u");
    if (!take(at, "'") && !take(at, "\""))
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
    take(at, "");
    if (!isdigit((unsigned char)**at))
        return false;
    char *end;
    *extent = strtoull(*at, &end, 10);
    *at = end + (*end == 'L'); /* Python 2's long */
    return true;
}

/* A tuple of up to SCAND_MAX_RANK extents. One that is too large becomes UINT64_MAX. */
static int parse_shape(const char **at, uint32_t *rank, uint64_t *extents, scand_error *err)
{
    *rank = 0;
    if (!take(at, "("))
        return damaged(*at, err);
    for (bool more = true; !take(at, ")"); more = take(at, ",")) {
        if (*rank == SCAND_MAX_RANK)
            return fail(err, SCAND_ERR_INVALID, "the array has more than %d dimensions", SCAND_MAX_RANK);
        if (!more || !take_extent(at, &extents[(*rank)++]))
            return damaged(*at, err);
    }
    return 0;
}

/* ---- The dtype. Each function appends fields, and a member then puts its name before their paths. ---- */

static int too_large(scand_error *err)
{
    return fail(err, SCAND_ERR_INVALID,
                "its records have more than %d fields, %d bytes or %d levels; save only the fields that the "
                "job needs",
                MAX_FIELDS, MAX_SIZE, MAX_DEPTH);
}

static uint32_t type_of_code(const char *code)
{
    for (uint32_t type = 1; type < TYPE_LIMIT; type++)
        if (npy_type_codes[type] && strcmp(npy_type_codes[type], code) == 0)
            return type;
    return 0;
}

/* In a record, a string or a date may lie beside the numbers, and only its size matters. */
static int parse_code(const char **at, struct element *element, bool in_record, scand_error *err)
{
    char descr[CODE_MAX];
    if (!take_string(at, descr, sizeof descr))
        return damaged(*at, err);
    const char *code = descr + (*descr && strchr("<>|=", *descr));
    if (*code == 'O')
        return fail(err, SCAND_ERR_INVALID, "it holds pickled Python objects; save it with a numeric dtype");
    uint32_t type = type_of_code(code);
    if (!type && !(in_record && *code && isdigit((unsigned char)code[1])))
        return fail(err, SCAND_ERR_INVALID,
                    "the dtype '%s' is not supported; save it as bool, or as integers, floats or complex "
                    "numbers of up to 64 bits a part",
                    descr);
    uint64_t size = min_u64(strtoull(code + 1, NULL, 10), UINT32_MAX) * (*code == 'U' ? 4 : 1);
    if (element->field_count == MAX_FIELDS || element->size + size > MAX_SIZE)
        return too_large(err);
    element->fields[element->field_count++] =
        (struct element_field){.type = type, .offset = element->size, .big_endian = type && *descr == '>'};
    element->size += (uint32_t)size;
    if (element->descr && type && *descr == '>') /* its bytes are swapped as they are read */
        element->descr[*at - 1 - strlen(descr) - element->descr] = '<';
    return 0;
}

static void prefix_paths(struct element *element, uint32_t first, uint32_t end, const char *prefix)
{
    for (struct element_field *field = &element->fields[first]; field < &element->fields[end]; field++) {
        char path[2 * sizeof field->path];
        snprintf(path, sizeof path, "%s%s%s", prefix, *field->path && *field->path != '[' ? "." : "",
                 field->path);
        path[sizeof field->path - 1] = 0;
        memcpy(field->path, path, sizeof field->path);
    }
}

/* Makes an array of all that has been appended since the element was `before`. */
static int repeat(struct element *element, const struct element *before, uint64_t extent, scand_error *err)
{
    uint32_t first = before->field_count, count = element->field_count - first;
    uint32_t size = element->size - before->size;
    if (extent > MAX_FIELDS || first + extent * count > MAX_FIELDS || before->size + extent * size > MAX_SIZE)
        return too_large(err);
    for (uint32_t i = count ? (uint32_t)extent : 0; i-- > 0;) {
        char index[16];
        snprintf(index, sizeof index, "[%u]", i);
        for (uint32_t k = first; k < first + count; k++) {
            element->fields[k + i * count] = element->fields[k];
            element->fields[k + i * count].offset += i * size;
        }
        prefix_paths(element, first + i * count, first + (i + 1) * count, index);
    }
    element->field_count = first + (uint32_t)extent * count;
    element->size = before->size + (uint32_t)extent * size;
    return 0;
}

/* A name with a title is ('title', 'name'). */
static bool take_name(const char **at, char *name, size_t size)
{
    if (!take(at, "("))
        return take_string(at, name, size);
    return take_string(at, name, size) && take(at, ",") && take_string(at, name, size) && take(at, ")");
}

static int parse_descr(const char **at, struct element *element, int depth, scand_error *err);

static int parse_member(const char **at, struct element *element, int depth, scand_error *err)
{
    const struct element before = *element;
    char name[sizeof element->fields->path];
    uint64_t extents[SCAND_MAX_RANK];
    uint32_t rank = 0;
    if (!take(at, "(") || !take_name(at, name, sizeof name) || !take(at, ","))
        return damaged(*at, err);
    int status = parse_descr(at, element, depth + 1, err);
    if (status == 0 && take(at, ","))
        status = parse_shape(at, &rank, extents, err);
    while (status == 0 && rank > 0)
        status = repeat(element, &before, extents[--rank], err);
    if (status < 0)
        return status;
    if (!*name)
        element->field_count = before.field_count;
    prefix_paths(element, before.field_count, element->field_count, name);
    return take(at, ")") ? 0 : damaged(*at, err);
}

static int parse_descr(const char **at, struct element *element, int depth, scand_error *err)
{
    if (!take(at, "["))
        return parse_code(at, element, depth > 0, err);
    int status = depth < MAX_DEPTH ? 0 : too_large(err);
    for (bool more = true; status == 0 && !take(at, "]"); more = take(at, ","))
        status = more ? parse_member(at, element, depth, err) : damaged(*at, err);
    return status;
}

/* Moves *at past it. The caller frees *out, which is set only on success. */
static int parse_dtype(const char **at, struct element **out, scand_error *err)
{
    const char *ahead = *at;
    struct element *element =
        take(&ahead, "[") ? element_create(MAX_FIELDS, ahead - 1) : element_create(1, NULL);
    if (!element)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory");
    const char *end = element->descr ? element->descr : *at;
    int status = parse_descr(&end, element, 0, err);
    if (status < 0) {
        free(element);
        return status;
    }
    *at = element->descr ? ahead - 1 + (end - element->descr) : end;
    if (element->descr)
        element->descr[end - element->descr] = 0;
    if (element->field_count == 1 && !*element->fields->path)
        element->type = element->fields->type;
    *out = element;
    return 0;
}

/* ---- The header ---- */

static int parse_order(const char **at, struct layout *layout, scand_error *err)
{
    layout->column_major = take(at, "True");
    return layout->column_major || take(at, "False") ? 0 : damaged(*at, err);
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
    if (!take(&at, "{"))
        return damaged(at, err);
    for (bool more = true; !take(&at, "}"); more = take(&at, ",")) {
        const char *entry = at;
        char key[KEY_MAX];
        int status;
        if (!more || !take_string(&at, key, sizeof key) || !take(&at, ":"))
            return damaged(entry, err);
        if (strcmp(key, "descr") == 0 && !has_type)
            has_type = true, status = parse_dtype(&at, dtype, err);
        else if (strcmp(key, "fortran_order") == 0 && !has_order)
            has_order = true, status = parse_order(&at, layout, err);
        else if (strcmp(key, "shape") == 0 && !has_shape)
            has_shape = true, status = parse_shape(&at, &layout->rank, layout->extents, err);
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
