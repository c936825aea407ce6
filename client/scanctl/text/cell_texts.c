#include "client/scanctl/text/cell_texts.h"

#include <ctype.h>
#include <stdlib.h>

void cell_texts_init(struct cell_texts *cells, const struct table *table, bool with_header)
{
    *cells = (struct cell_texts){*element_of_type(SCAND_U64), .has_header = with_header &&
                                                                            table_has_header(table) &&
                                                                            !table->given->column_count};
    cells->element.is_verbatim = table->options->spelling.is_verbatim;
    cells->element.separator = (char)(cell_texts_are_rewritten(table) ? ',' : table->body.separator);
}

void cell_texts_free(struct cell_texts *cells)
{
    free(cells->texts);
}

/* With its quotes, and the blanks within them. */
static struct cell as_it_came(struct cell cell)
{
    while (cell.is_quoted && *--cell.start != '"')
        continue;
    while (cell.is_quoted && *cell.end++ != '"')
        continue;
    return cell;
}

/* Whether the writer must look for a formula in it. A sign without a letter, as in -5%, starts none. */
static bool may_have_formula(const struct cell *cell)
{
    if (cell->is_plain || !cell_size(cell))
        return false;
    if (strchr("=@", *cell->start) || cell_has(cell, ';') || cell_has(cell, '\t'))
        return true;
    for (const char *at = cell->start; at < cell->end && strchr("+-", *cell->start); at++)
        if (isalpha((unsigned char)*at))
            return !notation_classify(cell);
    return false;
}

/* Appends the current cell's text at `*end`, and returns its number. */
static uint64_t store_cell(const struct cell_texts *cells, const struct table *table, const struct cells *row,
                           char **end)
{
    const struct table_column *column = &table->columns[row->column - 1];
    const uint64_t offset = (uint64_t)(*end - cells->texts);
    const bool is_rewritten = cell_texts_are_rewritten(table);
    char room[NOTATION_MAX];
    struct cell text = row->cell;
    if (is_rewritten && row->line != table->header.line && !column->is_text && !notation_is_missing(&text)) {
        text = notation_rewrite(&row->cell, column->decimal == ',' ? ',' : '.', room);
    } else if (!is_rewritten && (cells->element.is_verbatim || !may_have_formula(&text))) {
        text = as_it_came(text);
    } else {
        *end = cell_copy(&text, *end, cell_size(&text) + 1) + 1;
        return may_have_formula(&text) || strpbrk(cells->texts + offset, ",\"\n") ? offset
                                                                                  : offset | TEXT_AS_IS;
    }
    *end = stpcpy(mempcpy(*end, text.start, cell_size(&text)), "") + 1;
    return offset | TEXT_AS_IS;
}

static uint64_t *store_row(const struct cell_texts *cells, const struct table *table, struct cells *row,
                           uint64_t *numbers, char **end)
{
    memset(numbers, 0, table->values_per_row * sizeof *numbers); /* a header may lack a name */
    while (cells_next(row))
        if (row->column <= table->column_count && table->columns[row->column - 1].place)
            numbers[table->columns[row->column - 1].place - 1] = store_cell(cells, table, row, end);
    return numbers + table->values_per_row;
}

int cell_texts_store(struct cell_texts *cells, const struct table *table, uint64_t *numbers, scand_error *err)
{
    /* The first text is empty. No other is longer than it came, and its NUL takes the place of a separator.
     */
    if (!(cells->element.texts = cells->texts = calloc(strlen(table->text) + 2, 1)))
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for its cells");
    char *end = cells->texts + 1;
    struct cells row = table->header;
    if (cells->has_header)
        numbers = store_row(cells, table, &row, numbers, &end);
    row = table->body;
    for (uint64_t i = 0; i < table->rows && cells_next_row(&row); i++)
        numbers = store_row(cells, table, &row, numbers, &end);
    return 0;
}
