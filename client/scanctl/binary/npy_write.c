/* Writes a header. In a dtype, a value is a run of fields whose paths share their first `named` characters.
 */
#include "client/scanctl/binary/npy.h"

#include <inttypes.h>
#include <stdlib.h>

#include "client/scanctl/support/utf8.h"
#include "common/util.h"

enum { DATA_ALIGNMENT = 64 };

const char *const npy_type_codes[TYPE_LIMIT] = {
    [SCAND_BOOL] = "b1", [SCAND_I8] = "i1",  [SCAND_I16] = "i2", [SCAND_I32] = "i4",   [SCAND_I64] = "i8",
    [SCAND_U8] = "u1",   [SCAND_U16] = "u2", [SCAND_U32] = "u4", [SCAND_U64] = "u8",   [SCAND_F16] = "f2",
    [SCAND_F32] = "f4",  [SCAND_F64] = "f8", [SCAND_C64] = "c8", [SCAND_C128] = "c16",
};

bool dtype_can_describe(const struct element *element)
{
    return !element->type || npy_type_codes[element->type];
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
        fprintf(file, "'%c%s'", alignment == 1 ? '|' : '<', npy_type_codes[fields->type]);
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
    if (element->descr)
        fputs(element->descr, file);
    else
        write_value(file, element->fields, element->field_count, 0);
}

/* Version 1 is in Latin-1, and has 16 bits for its length; 2 has 32, and 3 is in UTF-8 too. */
static int choose_version(const char *text, size_t size)
{
    for (const char *at = text; *at; at++)
        if (*at & 0x80)
            return utf8_is_valid(text) ? 3 : 2;
    return size < UINT16_MAX - 2 * DATA_ALIGNMENT ? 1 : 2;
}

static bool write_padded(FILE *file, const char *text, size_t size)
{
    int version = choose_version(text, strlen(text));
    size_t length_size = version == 1 ? 2 : 4, preamble = NPY_MAGIC_SIZE + 2 + length_size;
    size_t padded = ((preamble + size + 1) / DATA_ALIGNMENT + 1) * DATA_ALIGNMENT - preamble;
    return fprintf(file, "%s%c%c", NPY_MAGIC, version, 0) > 0 && fwrite(&padded, length_size, 1, file) == 1 &&
           fprintf(file, "%-*s\n", (int)padded - 1, text) > 0;
}

bool npy_write_header(FILE *file, const struct layout *layout)
{
    char shape[SHAPE_TEXT_MAX], *text = NULL;
    size_t size;
    FILE *header = open_memstream(&text, &size);
    if (!header)
        return false;
    fputs("{'descr': ", header);
    dtype_write(header, layout->element);
    fprintf(header, ", 'fortran_order': %s, 'shape': %s, }", layout->column_major ? "True" : "False",
            layout_shape_text(layout, shape));

    /* As in NumPy, there is room for the slowest extent to grow to 21 digits. */
    uint64_t slowest = layout->rank ? layout->extents[layout->column_major ? layout->rank - 1 : 0] : 0;
    int spare = layout->rank ? 21 - snprintf(NULL, 0, "%" PRIu64, slowest) : 0;
    bool is_written = fclose(header) == 0 && write_padded(file, text, size + (size_t)spare);
    free(text);
    return is_written;
}
