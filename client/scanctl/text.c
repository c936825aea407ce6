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

static int refuse_cell(const struct cells *cell, const struct text_options *options, const scand_error *cause,
                       scand_error *err)
{
    const char *advice = "; give numbers only, with no header, comments, quotes or units", *option = "";
    if (is_number(cell)) {
        advice = options->type_option ? "; choose another type with " : "";
        option = options->type_option ? options->type_option : "";
    } else if (isdigit((unsigned char)cell->end[-1]) && cells_separator_in(cell->start, cell->end)) {
        advice = "; use one kind of separator and as many cells on each line, a decimal point, and no "
                 "thousands marks";
    }
    return fail(err, SCAND_ERR_INVALID, "line %" PRIu64 ": %s%s%s", cell->line, cause->message, advice,
                option);
}

static int parse_cell(const struct cells *cell, const struct text_options *options, uint32_t type,
                      void *value, scand_error *err)
{
    static const char nan[] = "nan";
    scand_error cause;
    if (cell->start < cell->end)
        return number_parse(cell->start, cell->end, type, value, &cause) == 0
                   ? 0
                   : refuse_cell(cell, options, &cause, err);
    if (options->empty_is_nan && number_parse(nan, nan + strlen(nan), type, value, NULL) == 0)
        return 0;
    return refuse_empty(cell, options, err);
}

/* Looks for what is no number of any type. A row with a header, a note or a stray separator is better refused
 * for that than for the shape that it gives the table. */
static int check_row(struct cells row, const struct text_options *options, scand_error *err)
{
    char value[TYPE_MAX_SIZE];
    while (cells_next(&row))
        if (parse_cell(&row, options, SCAND_C128, value, err) < 0)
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
 * if the type asked for has fractions, or if another number, such as 1.25, shows what the point means. */
static int check_points(struct cells cells, const struct text_options *options, scand_error *err)
{
    if (cells.dialect.separator != ';' || (options->type && type_info(options->type)->class >= TYPE_FLOAT))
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
    return fail(err, SCAND_ERR_INVALID,
                "line %" PRIu64
                ": the point in '%.*s' may mark thousands; if so remove it, and if not give %s f64",
                doubtful.line, (int)(doubtful.end - doubtful.start), doubtful.start, options->type_option);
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
    uint32_t type = options->type ? options->type : all_integers ? SCAND_I64 : SCAND_F64;
    *layout = rows > 1 && columns > 1 ? (struct layout){.type = type, .rank = 2, .extents = {rows, columns}}
                                      : layout_vector(type, rows * columns);
    return 0;
}

int text_parse(const char *text, const struct text_options *options, uint32_t type, void *data,
               scand_error *err)
{
    size_t size = scand_type_size(type);
    char *value = data;
    for (struct cells cells = cells_of(text, cells_dialect_of(text)); cells_next_row(&cells);)
        for (; cells_next(&cells); value += size)
            if (parse_cell(&cells, options, type, value, err) < 0)
                return SCAND_ERR_INVALID;
    return 0;
}

/* ---- Writing ---- */

static char *put_cell(const struct array *array, uint64_t index, char *text)
{
    uint32_t type = array->layout.type;
    text = number_format(type, (const char *)array->data + index * scand_type_size(type), text);
    *text = ',';
    return text + 1;
}

bool text_write(FILE *file, const struct array *array, const struct array *keys)
{
    enum { STEP_MAX = 2 * (NUMBER_TEXT_MAX + 1) };
    char chunk[64 * KIB], *end = chunk;
    const struct layout *layout = &array->layout;
    uint64_t count = layout_count(layout), columns = layout->rank > 1 ? layout->extents[layout->rank - 1] : 1;
    for (uint64_t i = 0, row = 0, column = 0; i < count; i++) {
        if (keys && column == 0)
            end = put_cell(keys, row, end);
        end = put_cell(array, i, end);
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
