#include "client/scanctl/text.h"

#include <ctype.h>
#include <inttypes.h>

#include "client/scanctl/cells.h"
#include "client/scanctl/number.h"
#include "common/error.h"
#include "common/types.h"
#include "common/util.h"

/* ---- Reading ---- */

static bool is_number(const struct cells *cell)
{
    char value[TYPE_MAX_SIZE];
    return number_parse(cell->start, cell->end, SCAND_C128, value, NULL) == 0;
}

static int refuse_empty(const struct cells *cell, const struct text_options *options, scand_error *err)
{
    const char *option = options->empty_option;
    return fail(err, SCAND_ERR_INVALID, "line %" PRIu64 ": cell %" PRIu64 " is empty; fill it%s%s%s%s",
                cell->line, cell->column, cell->next ? "" : ", or remove the separator that ends the line",
                option ? ", or use " : "", option ? option : "", option ? " with a float type" : "");
}

static int refuse_cell(const struct cells *cell, const struct text_options *options,
                       const struct field *field, const scand_error *cause, scand_error *err)
{
    const char *advice = "; give numbers only, with no header, comments, quotes or units", *option = "";
    if (is_number(cell)) {
        advice = options->type_option ? "; choose another type with " : "";
        option = options->type_option ? options->type_option : "";
    } else if (isdigit((unsigned char)cell->end[-1]) && cells_separator_in(cell->start, cell->end)) {
        advice = "; use one kind of separator and as many cells on each line, a decimal point, and no "
                 "thousands marks";
    }
    return fail(err, SCAND_ERR_INVALID, "line %" PRIu64 "%s%s: %s%s%s", cell->line,
                *field->path ? ", field " : "", field->path, cause->message, advice, option);
}

static int parse_cell(const struct cells *cell, const struct text_options *options, const struct field *field,
                      char *element, scand_error *err)
{
    char *value = element + field->offset;
    static const char nan[] = "nan";
    scand_error cause;
    if (cell->start < cell->end)
        return number_parse(cell->start, cell->end, field->type, value, &cause) == 0
                   ? 0
                   : refuse_cell(cell, options, field, &cause, err);
    if (options->empty_is_nan && number_parse(nan, nan + strlen(nan), field->type, value, NULL) == 0)
        return 0;
    return refuse_empty(cell, options, err);
}

/* Looks for what is no number of any type. A row with a header, a note or a stray separator is better refused
 * for that than for the shape that it gives the table. */
static int check_row(struct cells row, const struct text_options *options, scand_error *err)
{
    char value[TYPE_MAX_SIZE];
    while (cells_next(&row))
        if (parse_cell(&row, options, element_of_type(SCAND_C128)->fields, value, err) < 0)
            return SCAND_ERR_INVALID;
    return 0;
}

/* Whether it is written like -12.345, with its point at `point`. */
static bool may_be_thousands(const struct cells *cell, const char *point)
{
    const char *first = cell->start + (*cell->start == '-' || *cell->start == '+');
    return point - first <= 3 && *first != '0' && number_is_integer(cell->start, point) &&
           cell->end - point == 4 && number_is_integer(point + 1, cell->end);
}

/* Where spreadsheets save with semicolons, 1.200 is usually twelve hundred. It is taken for a fraction only
 * if the user asked for a type that has fractions, or if another number, such as 1.25, shows what the point
 * means. */
static int check_points(struct cells cells, const struct text_options *options, scand_error *err)
{
    const char *option = options->type_option;
    if (cells.dialect.separator != ';' ||
        (option && options->element && type_info(options->element->type)->class >= TYPE_FLOAT))
        return 0;
    struct cells doubtful = {0};
    while (cells_next_row(&cells)) {
        while (cells_next(&cells)) {
            const char *point = memchr(cells.start, '.', (size_t)(cells.end - cells.start));
            if (point && !may_be_thousands(&cells, point))
                return 0;
            if (point && !doubtful.start)
                doubtful = cells;
        }
    }
    if (!doubtful.start)
        return 0;
    return fail(
        err, SCAND_ERR_INVALID,
        "line %" PRIu64 ": the point in '%.*s' may mark thousands; if so remove it, and if not %s%s%s",
        doubtful.line, (int)(doubtful.end - doubtful.start), doubtful.start,
        option ? "give " : "separate the cells with commas", option ? option : "", option ? " f64" : "");
}

/* A row of several records has an axis of its own even if it is the only row, so that it is never taken for
 * a vector by mistake. */
static int lay_out(const struct element *element, uint64_t rows, const struct cells *first_row,
                   uint64_t columns, struct layout *layout, scand_error *err)
{
    char text[ELEMENT_TEXT_MAX];
    uint32_t fields = element->field_count;
    if (columns % fields)
        return fail(err, SCAND_ERR_INVALID,
                    "line %" PRIu64 " has %" PRIu64
                    " cell%s, but the operator takes %s; give each row %u, one for each field",
                    first_row->line, columns, columns == 1 ? "" : "s", element_text(element, text), fields);
    if (columns > fields && (rows > 1 || fields > 1))
        *layout = (struct layout){.element = element, .rank = 2, .extents = {rows, columns / fields}};
    else
        *layout = layout_vector(element, rows * columns / fields);
    return 0;
}

int text_measure(const char *text, const struct text_options *options, struct layout *layout,
                 scand_error *err)
{
    struct cells cells = cells_of(text, cells_dialect_of(text)), first = cells;
    uint64_t rows = 0, columns = 0;
    bool all_integers = true;
    if (check_points(cells, options, err) < 0)
        return SCAND_ERR_INVALID;
    while (cells_next_row(&cells)) {
        struct cells row = cells;
        while (cells_next(&cells))
            all_integers = all_integers && number_is_integer(cells.start, cells.end);
        if (++rows == 1)
            first = row, columns = cells.column;
        if (rows == 2 && check_row(first, options, err) < 0)
            return SCAND_ERR_INVALID;
        if (cells.column == columns)
            continue;
        if (check_row(row, options, err) < 0)
            return SCAND_ERR_INVALID;
        return fail(err, SCAND_ERR_INVALID,
                    "line %" PRIu64 " has %" PRIu64 " cell%s, but line %" PRIu64 " has %" PRIu64
                    "; give every row as many, with no decimal commas or thousands marks",
                    cells.line, cells.column, cells.column == 1 ? "" : "s", first.line, columns);
    }
    const struct element *guess = element_of_type(all_integers ? SCAND_I64 : SCAND_F64);
    return lay_out(options->element ? options->element : guess, rows, &first, columns, layout, err);
}

int text_parse(const char *text, const struct text_options *options, const struct element *element,
               void *data, scand_error *err)
{
    char *value = data;
    uint32_t field = 0;
    for (struct cells cells = cells_of(text, cells_dialect_of(text)); cells_next_row(&cells);) {
        while (cells_next(&cells)) {
            if (parse_cell(&cells, options, &element->fields[field], value, err) < 0)
                return SCAND_ERR_INVALID;
            if (++field == element->field_count)
                field = 0, value += element->size;
        }
    }
    return 0;
}

int text_parse_element(const char *text, const struct element *element, void *value, scand_error *err)
{
    char name[ELEMENT_TEXT_MAX];
    uint32_t count = element->field_count;
    struct cells cells = cells_of(text, (struct dialect){.separator = count > 1 ? ',' : 0});
    for (bool has_row = cells_next_row(&cells); has_row && cells_next(&cells) && cells.column <= count;) {
        const struct field *field = &element->fields[cells.column - 1];
        if (number_parse(cells.start, cells.end, field->type, (char *)value + field->offset, err) < 0)
            return SCAND_ERR_INVALID;
    }
    if (cells.column == count && !cells_next_row(&cells))
        return 0;
    return fail(err, SCAND_ERR_INVALID, "needs %u number%s for %s", count,
                count > 1 ? "s, joined by commas," : "", element_text(element, name));
}

/* ---- Writing ---- */

/* A comma follows each field. */
static char *put_element(const struct array *array, uint64_t index, char *text)
{
    const struct element *element = array->layout.element;
    const char *value = (const char *)array->data + index * element->size;
    for (uint32_t i = 0; i < element->field_count; i++) {
        text = number_format(element->fields[i].type, value + element->fields[i].offset, text);
        *text++ = ',';
    }
    return text;
}

static bool write_range(FILE *file, const struct array *array, const struct array *keys, uint64_t first,
                        uint64_t count)
{
    enum { STEP_MAX = (1 + ELEMENT_MAX_SIZE) * (NUMBER_TEXT_MAX + 1) };
    char chunk[64 * KIB], *end = chunk;
    const struct layout *layout = &array->layout;
    uint64_t columns = layout->rank > 1 ? layout->extents[layout->rank - 1] : 1;
    for (uint64_t i = 0, row = 0, column = first ? first % columns : 0; i < count; i++) {
        if (keys && column == 0)
            end = put_element(keys, row, end);
        end = put_element(array, i, end);
        if (++column == columns) {
            end[-1] = '\n';
            row++, column = 0;
        }
        size_t used = (size_t)(end - chunk);
        if (sizeof chunk - used < STEP_MAX || i + 1 == count) {
            if (fwrite(chunk, 1, used, file) != used)
                return false;
            end = chunk;
        }
    }
    return true;
}

bool text_write(FILE *file, const struct array *array, const struct array *keys)
{
    return write_range(file, array, keys, 0, layout_count(&array->layout));
}

bool text_write_part(FILE *file, const struct array *array, uint64_t first, uint64_t count)
{
    return write_range(file, array, NULL, first, count);
}
