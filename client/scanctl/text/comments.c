/* A line that starts with # is a comment, but "# of orders,4" is also a row, and a spreadsheet shows #YOK or
 * ######## in place of a number. Within a table, a line that can be read in both ways is refused. */
#include "client/scanctl/text/table.h"

/* An error, or any one word that is joined to a #. */
static bool may_hide_number(const struct cell *cell)
{
    return cell_size(cell) > 1 && *cell->start == '#' &&
           (strcspn(cell->start, " \t\r\n") >= cell_size(cell) || sheet_error_size(cell->start));
}

/* After "# ", it takes a value to make a row. After "#b", a gap or a mistyped value will do. */
static bool could_be_row(const struct table *table, struct row_width reference, struct cells line)
{
    if (!table->given->is_ragged && !row_width_fits(cells_width(line), reference))
        return false;
    if (table->options->keys.are_text)
        return true;
    bool is_joined = !strchr(" \t\r\n", line.at[1]), has_value = false;
    while (cells_next(&line) && line.column <= table->column_count) {
        const struct cell *cell = &line.cell;
        const struct table_column *column = &table->columns[line.column - 1];
        has_value |= column->place && column->is_text;
        if (!column_has_numbers(column))
            continue;
        if (cell_is_text(cell) && !may_hide_number(cell) &&
            !(is_joined && line.column > 1 && notation_is_value_like(cell)))
            return false;
        has_value |= is_joined || cell_size(cell);
    }
    return has_value;
}

int comments_refuse(const struct table *table, struct cells line, scand_error *err)
{
    struct cell first = cells_at(line, 1);
    if (column_has_numbers(table->columns) && !table->options->keys.are_text)
        return refuse_line(err, line.line,
                           ": '%.*s' may hide a number that a spreadsheet could not compute, or fit "
                           "in its column; correct it, or if it is a comment, start it with # and a space",
                           CELL_SHOWN(&first));
    return refuse_line(err, line.line,
                       " may be a comment or a row; remove it, or if it is a row, quote its first cell");
}

/* Above a table without a header, comments are the usual preamble, unless all are like its first row, or one
 * starts with an error. Moves past them, and returns the first that may be a row. */
static struct cells find_ambiguous_preamble(const struct table *table, struct row_width reference,
                                            struct cells *cells)
{
    const struct cells row = table_first_row(table);
    const struct cell label = cells_at(row, 1);
    bool all_are_rows = true;
    struct cells first = {0}, error = {0};
    for (struct cells line; cells_next_comment(cells, &line);) {
        struct cell cell = cells_at(line, 1);
        bool is_row =
            !table->options->keys.are_text && cell_size(&cell) > 1 && could_be_row(table, reference, line);
        if (is_row && !error.line && sheet_error_size(cell.start) && !heading_may_be_names(line, row))
            error = line;
        all_are_rows &= is_row && (column_has_numbers(table->columns) ? cell.start[1] == '#'
                                                                      : !notation_classify(&label));
        first = first.line ? first : line;
    }
    return all_are_rows ? first : error;
}

int comments_check(const struct table *table, scand_error *err)
{
    if (!table->column_count)
        return 0;
    const struct row_width reference = cells_width(table_reference_row(table));
    struct cells cells = table->body, line = {0};
    bool header_is_comment = table->header.line > cells.line;
    if (!table_has_header(table) || (header_is_comment && !table->given->header))
        line = find_ambiguous_preamble(table, reference, &cells);
    if (line.line && !table_has_header(table))
        return comments_refuse(table, line, err);
    for (const char *hash = strchr(cells.at, '#'); hash;
         hash = hash < cells.at ? strchr(cells.at, '#') : hash) {
        while (cells_next_comment(&cells, &line))
            if (line.line > table->given->header_end && could_be_row(table, reference, line))
                return comments_refuse(table, line, err);
        if (!cells_next_row(&cells))
            break;
    }
    return 0;
}
