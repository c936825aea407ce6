/* From --column, --key-column and --group-column to places in a row. */
#include <stdio.h>
#include <stdlib.h>

#include "client/scanctl/support/utf8.h"
#include "client/scanctl/text/advice.h"
#include "common/cli/suggest.h"
#include "common/util.h"

/* ---- Names ---- */

uint64_t column_named(struct cells row, const char *typed, uint64_t after)
{
    char name[NAME_MAX_SIZE];
    typed += strspn(typed, " \t");
    while (cells_next(&row)) {
        if (row.column <= after || (row.cell.is_plain && *row.cell.start != *typed))
            continue;
        cell_copy(&row.cell, name, sizeof name);
        if (utf8_is_same_name(name, typed))
            return row.column;
    }
    return 0;
}

/* "3" and "#3" are 3; anything else is 0. */
static uint64_t number_in(const char *typed)
{
    const char *digits = typed + (*typed == '#');
    return digits[strspn(digits, "0123456789")] ? 0 : strtoull(digits, NULL, 10);
}

uint64_t column_number(const struct table *table, const char *typed)
{
    uint64_t number = number_in(typed);
    bool is_year_or_the_like = *typed != '#' && number >= 1000 && number > table->dialect.width;
    return is_year_or_the_like ? 0 : number;
}

static bool is_amount(const struct cell *cell)
{
    char unit[UNIT_MAX];
    return !cell_is_text(cell) || notation_find_unit(cell, unit);
}

const char *columns_list(const struct table *table, bool of_values, char text[COLUMN_LIST_MAX])
{
    struct cells header = table->header, row = table_first_row(table);
    uint64_t count = cells_width(header).filled;
    char *end = stpcpy(text, "");
    while (header.column < count && cells_next(&header)) {
        while (row.column < header.column && cells_next(&row))
            continue;
        if (of_values && row.line && (table->columns[header.column - 1].key || !is_amount(&row.cell)))
            continue;
        end = stpcpy(end, end > text ? ", " : "");
        if ((size_t)(end - text) + cell_size(&header.cell) + 48 > COLUMN_LIST_MAX) {
            sprintf(end, "and %" PRIu64 " more", count - header.column + 1);
            break;
        }
        end = cell_size(&header.cell) ? cell_copy(&header.cell, end, cell_size(&header.cell) + 1)
                                      : end + sprintf(end, "#%" PRIu64, header.column);
    }
    return text;
}

const char *table_place(const struct table *table, const struct cells *cells, char text[PLACE_TEXT_MAX])
{
    struct cell name = cells_at(table->header, cells->column);
    char *end = text + sprintf(text, "line %" PRIu64, cells->line);
    if (table->column_count > 1 && cell_size(&name))
        sprintf(end, ", column '%.*s'", CELL_SHOWN(&name));
    else if (table->column_count > 1)
        sprintf(end, ", column %" PRIu64, cells->column);
    return text;
}

const char *table_place_of_value(const struct table *table, uint64_t position, char text[PLACE_TEXT_MAX])
{
    struct cells cells = table_row_numbered(table, position / table->values_per_row);
    cells.column = position % table->values_per_row + 1;
    return table_place(table, &cells, text);
}

/* ---- Choosing ---- */

static bool find_nearest(const struct table *table, const char *typed, char nearest[NAME_MAX_SIZE])
{
    struct suggestion suggestion = {.typed = typed};
    char name[NAME_MAX_SIZE];
    for (struct cells header = table->header; cells_next(&header);) {
        cell_copy(&header.cell, name, sizeof name);
        if (*name && suggestion_consider(&suggestion, name))
            memcpy(nearest, name, sizeof name);
    }
    return suggestion.nearest;
}

static int refuse_missing(struct table *table, const char *typed, scand_error *err)
{
    char nearest[NAME_MAX_SIZE];
    uint64_t count = table->column_count;
    if (!table_has_header(table) && number_in(typed)) {
        if (count == 1)
            advice_on_separator(table, cells_at(table_first_row(table), 1));
        return fail(err, SCAND_ERR_INVALID,
                    "there is no column %.40s: line %" PRIu64 " has %" PRIu64 " cell%s", typed,
                    table_first_row(table).line, count, count == 1 ? "" : "s");
    }
    if (!table_has_header(table))
        return fail(err, SCAND_ERR_INVALID,
                    "there is no column '%.60s', and no header was found; give a number from 1 to %" PRIu64,
                    typed, count);
    columns_list(table, false, table->message_tail);
    bool is_near = find_nearest(table, typed, nearest);
    return fail(err, SCAND_ERR_INVALID, "there is no column '%.80s'%s%.80s%s line %" PRIu64 " has: ", typed,
                is_near ? " (did you mean '" : "", is_near ? nearest : "", is_near ? "'?);" : ";",
                table->header.line);
}

static int find_column(struct table *table, const char *typed, uint64_t *column, scand_error *err)
{
    uint64_t number = number_in(typed) <= table->column_count ? number_in(typed) : 0;
    uint64_t named = number && *typed == '#' ? 0 : column_named(table->header, typed, 0);
    uint64_t again = named ? column_named(table->header, typed, named) : 0;
    if (number && named && named != number)
        return fail(err, SCAND_ERR_INVALID,
                    "%" PRIu64 " is the number of one column and the name of another; write '#%" PRIu64
                    "' for the first, or '#%" PRIu64 "' for the one of that name",
                    number, number, named);
    if (!number && again)
        return refuse_line(err, table->header.line,
                           ": columns %" PRIu64 " and %" PRIu64
                           " are both named '%.80s'; choose one by its number",
                           named, again, typed);
    *column = number ? number : named;
    return *column ? 0 : refuse_missing(table, typed, err);
}

/* Columns are a record's fields in order. A header that has the fields' names in another order says that
 * this was not meant. */
static int check_field_order(const struct table *table, scand_error *err)
{
    const struct element *element = table->options->element;
    for (uint32_t i = 0; element && element->field_count > 1 && i < element->field_count; i++) {
        const char *name = element->fields[i].path;
        uint64_t column = column_named(table->header, name, 0);
        if (column && table->columns[column - 1].place && table->columns[column - 1].place != i + 1)
            return refuse_line(
                err, table->header.line,
                ": '%.80s' is column %" PRIu64
                ", but the operator's field %u; give a --column for each field, in their order",
                name, column, i + 1);
    }
    return 0;
}

static int place_all(struct table *table, scand_error *err)
{
    uint32_t place = 0;
    for (uint64_t i = 0; i < table->column_count; i++)
        table->columns[i].place = table->columns[i].key ? 0 : ++place;
    return check_field_order(table, err);
}

static int place_keys(struct table *table, scand_error *err)
{
    for (uint32_t i = 0; i < table->given->key_count; i++) {
        uint64_t column;
        if (find_column(table, table->given->keys[i], &column, err) < 0)
            return SCAND_ERR_INVALID;
        if (table->columns[column - 1].key)
            return fail(err, SCAND_ERR_INVALID, "--group-column names column %" PRIu64 " twice; give it once",
                        column);
        table->columns[column - 1].key = (uint8_t)(i + 1);
        table->last_key = max_u64(table->last_key, column);
    }
    return 0;
}

int columns_choose(struct table *table, scand_error *err)
{
    const struct table_options *given = table->given;
    struct cells model = table_reference_row(table);
    if (!model.line)
        return given->column_count && !number_in(given->columns[0])
                   ? fail(err, SCAND_ERR_INVALID, "it is empty, so it has no column '%.80s'",
                          given->columns[0])
                   : 0;
    table->column_count = cells_width(model).all;
    if (table->column_count > UINT32_MAX ||
        !(table->columns = calloc(table->column_count, sizeof *table->columns)))
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for its %" PRIu64 " columns",
                    table->column_count);
    for (struct cells row = table_first_row(table); /* comments.c asks before body.c has seen the rest */
         text_takes_any_cell(table->options) && row.column < table->column_count && cells_next(&row);)
        table->columns[row.column - 1].is_text = cell_is_text(&row.cell);
    if (place_keys(table, err) < 0)
        return SCAND_ERR_INVALID;
    for (uint32_t i = 0; i < given->column_count; i++) {
        uint64_t column;
        if (find_column(table, given->columns[i], &column, err) < 0)
            return SCAND_ERR_INVALID;
        if (table->columns[column - 1].place)
            return fail(err, SCAND_ERR_INVALID, "--column names column %" PRIu64 " twice; give it once",
                        column);
        table->columns[column - 1].place = i + 1;
    }
    return given->column_count ? 0 : place_all(table, err);
}
