/* A line that starts with # is a comment, but "# of orders,4" is also a row, and ######## is what a
 * spreadsheet shows for a number that is too wide. Within a table, a line that can be read in both ways is
 * refused. */
#include "client/scanctl/text/table.h"
#include "common/error.h"

static bool is_hashes(const struct cell *cell)
{
    return cell_size(cell) > 1 && strspn(cell->start, "#") >= cell_size(cell);
}

static bool could_be_row(const struct table *table, struct row_width reference, struct cells line)
{
    if (!table->given->is_ragged && !row_width_fits(cells_width(line), reference))
        return false;
    if (table->options->keys.are_text)
        return true;
    bool has_value = false;
    while (cells_next(&line) && line.column <= table->column_count) {
        if (!table->columns[line.column - 1].place)
            continue;
        if (!notation_classify(&line.cell) && !notation_is_missing(&line.cell) && !is_hashes(&line.cell))
            return false;
        has_value |= cell_size(&line.cell) > 0;
    }
    return has_value;
}

int comments_refuse(const struct table *table, struct cells line, scand_error *err)
{
    struct cell first = cells_at(line, 1);
    if (is_hashes(&first) && table->columns->place)
        return fail(err, SCAND_ERR_INVALID,
                    "line %" PRIu64
                    ": '%.*s' may hide a number that was too wide for its column in a spreadsheet; "
                    "widen that and save it again, or remove the line",
                    line.line, CELL_SHOWN(&first));
    return fail(err, SCAND_ERR_INVALID,
                "line %" PRIu64
                " may be a comment or a row; remove it, or if it is a row, quote its first cell",
                line.line);
}

/* Above a table without a header, comments are the usual preamble, unless all are like its first row. Moves
 * past them, and returns the first if they may be rows. */
static struct cells find_ambiguous_preamble(const struct table *table, struct row_width reference,
                                            struct cells *cells)
{
    struct cell label = cells_at(table_first_row(table), 1);
    bool is_ambiguous =
        !table->options->keys.are_text && (table->columns->place || !notation_classify(&label));
    struct cells first = {0};
    for (struct cells line; cells_next_comment(cells, &line);) {
        struct cell cell = cells_at(line, 1);
        is_ambiguous = is_ambiguous && cell_size(&cell) > 1 && could_be_row(table, reference, line);
        first = first.line ? first : line;
    }
    return is_ambiguous ? first : (struct cells){0};
}

int comments_check(const struct table *table, scand_error *err)
{
    if (!table->column_count)
        return 0;
    const struct row_width reference = cells_width(table_reference_row(table));
    struct cells cells = table->body, line = {0};
    if (!table_has_header(table) || table->header.line > cells.line) /* then it is one of those comments */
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
