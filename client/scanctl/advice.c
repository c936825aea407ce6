/* Guesses why a row of data was refused, to name the option that would read it. Nothing here decides how
 * anything is read. */
#include <stdio.h>

#include "client/scanctl/notation.h"
#include "client/scanctl/table.h"
#include "common/util.h"

static bool is_near_the_end(struct cells cells)
{
    enum { FOOTER_ROWS = 3 };
    unsigned after = 0;
    while (after < FOOTER_ROWS && cells_next_row(&cells))
        after++;
    return after < FOOTER_ROWS;
}

static struct cell cell_below(struct cells cells)
{
    uint64_t column = cells.column;
    return cells_next_row(&cells) ? cells_at(cells, column) : (struct cell){0};
}

/* For a row of units, or a rule, below the names. */
static const char *suggest_longer_header(struct table *table, uint64_t line)
{
    sprintf(table->postscript, "%" PRIu64 "-%" PRIu64, table->header.line, line);
    return "; correct it, or if this line belongs to the header, give --header ";
}

static const char *suggest_column(struct table *table)
{
    columns_list(table, table->postscript, sizeof table->postscript);
    return table_has_header(table) ? "; choose a column of numbers with --column: "
                                   : "; choose a column of numbers with --column";
}

static const char *suggest_unit(struct table *table, const char *unit)
{
    if (table->told->unit)
        return "; its unit is not that of --unit, so convert it";
    sprintf(table->postscript, "'%s'", unit);
    return "; correct it, or read it without its unit with --unit ";
}

/* NULL if no option for tables would help. */
static const char *option_for_cell(struct table *table, const struct cells *cells, bool is_first)
{
    const struct cell *cell = &cells->cell, below = cell_below(*cells);
    bool has_header = table_has_header(table), is_text_below = cell_size(&below) && !notation_weigh(&below);
    bool is_attempt = notation_is_attempt(cell);
    char unit[UNIT_MAX];
    if (is_first && !table->told->column_count && table->column_count > 1 && (has_header || is_text_below))
        return suggest_column(table);
    if (notation_find_unit(cell, unit) && !strpbrk(unit, "'\n") &&
        (!is_first || has_header || is_text_below) && strcspn(cell->start, "0123456789") < cell_size(cell))
        return suggest_unit(table, unit);
    if (is_first && is_text_below && !is_attempt && has_header && table->column_count > 1)
        return suggest_column(table);
    if (is_first && !has_header)
        return "; correct it, or if this line is the header, give --header with its number";
    if (is_first && (!is_attempt || strspn(cell->start, "-") >= cell_size(cell)))
        return suggest_longer_header(table, cells->line);
    if (is_digit(cell->end[-1]) && strcspn(cell->start, ",;\t\r\n") < cell_size(cell))
        return "; correct it, or see --separator and --decimal";
    return !is_attempt && is_near_the_end(*cells) ? "; correct it, or leave out the last rows with --footer"
                                                  : NULL;
}

const char *advice_on_cell(struct table *table, const struct cells *cells)
{
    const struct cell *cell = &cells->cell, name = cells_at(table->header, cells->column);
    if (cell_equals(cell, &name))
        return "; remove this second header";
    if (notation_truth(cell) >= 0 && table->options->type_option) {
        sprintf(table->postscript, "%s bool", table->options->type_option);
        return "; to read such words as 1 and 0, give ";
    }
    const char *advice = table->options->table
                             ? option_for_cell(table, cells, cells->line == table_first_row(table).line)
                             : NULL;
    if (advice)
        return advice;
    return notation_is_attempt(cell) ? "; write the number alone, like -1234.5, or if the line is no data, "
                                       "put # and a space before it"
                                     : "; correct it, or if the line is no data, put # and a space before it";
}

const char *advice_on_width(struct table *table, uint64_t line, uint64_t width, uint64_t other_width,
                            const struct cells *after)
{
    const struct table_options *told = table->told;
    bool is_under_header = table_has_header(table) && line == table_first_row(table).line;
    bool was_one = min_u64(width, other_width) == 1;
    if (!table->options->table)
        return "; give every row as many";
    if (after && is_under_header && width < other_width)
        return suggest_longer_header(table, line);
    if (after && width < other_width && is_near_the_end(*after))
        return "; give every row as many, or leave out the last rows with --footer";
    if (was_one && table->body.separator == ',')
        return "; give every row as many, or if the commas are part of the numbers, give --decimal , or "
               "--separator none --decimal .";
    if (was_one && table->body.separator == ' ')
        return "; give every row as many, or if the spaces are part of the cells, give --separator none";
    char *end = table->postscript;
    if (told->column_count && is_under_header && width == other_width + 1)
        end = stpcpy(end, "; if the first column has no name, give --header none and columns by number");
    if (told->column_count && !told->is_ragged)
        stpcpy(end, "; if rows differ only after the chosen columns, give --ragged");
    return width > other_width ? "; give every row as many, and quote any cell that holds the separator"
                               : "; give every row as many";
}
