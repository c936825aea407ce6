/* NumPy's description of an element, the descr of a .npy header: a code such as '<i4', or a list of members,
 * each (name, descr) or (name, descr, shape). Padding is a member with no name. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "client/scanctl/binary/literal.h"
#include "client/scanctl/binary/npy.h"
#include "common/error.h"
#include "common/fold/types.h"
#include "common/util.h"

enum { MAX_FIELDS = 4096, MAX_SIZE = 1 << 20, MAX_DEPTH = 64, CODE_MAX = 32 };

static const char *const type_codes[TYPE_LIMIT] = {
    [SCAND_BOOL] = "b1", [SCAND_I8] = "i1",  [SCAND_I16] = "i2", [SCAND_I32] = "i4",   [SCAND_I64] = "i8",
    [SCAND_U8] = "u1",   [SCAND_U16] = "u2", [SCAND_U32] = "u4", [SCAND_U64] = "u8",   [SCAND_F16] = "f2",
    [SCAND_F32] = "f4",  [SCAND_F64] = "f8", [SCAND_C64] = "c8", [SCAND_C128] = "c16",
};

/* ---- Reading. Each function appends to the element, and a member then puts its name before the paths. ----
 */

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
        if (type_codes[type] && strcmp(type_codes[type], code) == 0)
            return type;
    return 0;
}

/* In a record, a string or a date may lie beside the numbers, and only its size matters. */
static int parse_code(const char **at, struct element *element, bool in_record, scand_error *err)
{
    char descr[CODE_MAX];
    if (!literal_take_string(at, descr, sizeof descr))
        return literal_damaged(*at, err);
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
    if (!literal_take(at, "("))
        return literal_take_string(at, name, size);
    return literal_take_string(at, name, size) && literal_take(at, ",") &&
           literal_take_string(at, name, size) && literal_take(at, ")");
}

static int parse_descr(const char **at, struct element *element, int depth, scand_error *err);

static int parse_member(const char **at, struct element *element, int depth, scand_error *err)
{
    const struct element before = *element;
    char name[sizeof element->fields->path];
    uint64_t extents[SCAND_MAX_RANK];
    uint32_t rank = 0;
    if (!literal_take(at, "(") || !take_name(at, name, sizeof name) || !literal_take(at, ","))
        return literal_damaged(*at, err);
    int status = parse_descr(at, element, depth + 1, err);
    if (status == 0 && literal_take(at, ","))
        status = literal_parse_shape(at, &rank, extents, err);
    while (status == 0 && rank > 0)
        status = repeat(element, &before, extents[--rank], err);
    if (status < 0)
        return status;
    if (!*name)
        element->field_count = before.field_count;
    prefix_paths(element, before.field_count, element->field_count, name);
    return literal_take(at, ")") ? 0 : literal_damaged(*at, err);
}

static int parse_descr(const char **at, struct element *element, int depth, scand_error *err)
{
    if (!literal_take(at, "["))
        return parse_code(at, element, depth > 0, err);
    int status = depth < MAX_DEPTH ? 0 : too_large(err);
    for (bool more = true; status == 0 && !literal_take(at, "]"); more = literal_take(at, ","))
        status = more ? parse_member(at, element, depth, err) : literal_damaged(*at, err);
    return status;
}

int dtype_parse(const char **at, struct element **out, scand_error *err)
{
    const char *ahead = *at;
    struct element *element = element_create(literal_take(&ahead, "[") ? MAX_FIELDS : 1);
    if (!element)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory");
    int status = parse_descr(at, element, 0, err);
    if (status < 0) {
        free(element);
        return status;
    }
    if (element->field_count == 1 && !*element->fields->path)
        element->type = element->fields->type;
    *out = element;
    return 0;
}

/* ---- Writing. A value is a run of fields, whose paths are the same for their first `named` characters. ----
 */

bool dtype_can_describe(const struct element *element)
{
    return !element->type || type_codes[element->type];
}

static uint32_t write_value(FILE *file, const struct element_field *fields, uint32_t count, size_t named);

/* Its name takes up the paths from `name_start` to `named`. Returns its size. */
static uint32_t write_member(FILE *file, const struct element_field *fields, uint32_t count,
                             size_t name_start, size_t named)
{
    char shape[2 * sizeof fields->path] = "", *shape_end = shape;
    uint32_t items = 1;
    fprintf(file, "('%.*s', ", (int)(named - name_start), fields->path + name_start);
    for (const char *last = fields[count - 1].path + named; *last == '['; last = strchr(last, ']') + 1) {
        uint32_t extent = (uint32_t)strtoul(last + 1, NULL, 10) + 1;
        shape_end += sprintf(shape_end, "%u,", extent);
        items *= extent;
        named += strlen("[0]");
    }
    uint32_t size = items * write_value(file, fields, count / items, named);
    if (*shape)
        fprintf(file, ", (%s)", shape);
    fputc(')', file);
    return size;
}

static void write_padding(FILE *file, uint32_t size)
{
    if (size)
        fprintf(file, ", ('', '|V%u')", size);
}

static bool is_in_member(const struct element_field *field, const struct element_field *first, size_t named)
{
    return strncmp(field->path, first->path, named) == 0 && strchr(".[", field->path[named]);
}

/* Returns its size. */
static uint32_t write_value(FILE *file, const struct element_field *fields, uint32_t count, size_t named)
{
    uint32_t size = 0, alignment = type_info(fields->type)->size;
    if (!fields->path[named]) {
        fprintf(file, "'%c%s'", alignment == 1 ? '|' : '<', type_codes[fields->type]);
        return alignment;
    }
    size_t name_start = named + (named > 0); /* after the dot */
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        size_t name_end = name_start + strcspn(fields[first].path + name_start, ".[");
        for (; end < count && is_in_member(&fields[end], &fields[first], name_end); end++)
            alignment = (uint32_t)max_u64(alignment, type_info(fields[end].type)->size);
        uint32_t offset = fields[first].offset - fields->offset;
        write_padding(file, offset - size);
        fputs(first ? ", " : "[", file);
        size = offset + write_member(file, &fields[first], end - first, name_start, name_end);
    }
    uint32_t padding = (alignment - size % alignment) % alignment;
    write_padding(file, padding);
    fputc(']', file);
    return size + padding;
}

void dtype_write(FILE *file, const struct element *element)
{
    write_value(file, element->fields, element->field_count, 0);
}
