#include "client/scanctl/text/cell_texts.h"

#include <stdlib.h>

#include "client/scanctl/text/writer.h"

void cell_texts_init(struct cell_texts *cells, const struct table *table, bool with_header)
{
    const struct table_options *given = table->given;
    const char *header = table->header.at;
    *cells =
        (struct cell_texts){*element_of_type(SCAND_U64),
                            .has_header = with_header && table_has_header(table) &&
                                          (!given->column_count || given->moves_whole_rows),
                            .width = given->moves_whole_rows ? table->column_count : table->values_per_row};
    cells->field.type = SCAND_U64;
    cells->element.fields = &cells->field;
    cells->element.is_verbatim = table->options->spelling.is_verbatim;
    cells->element.separator = table->body.separator;
    if (cells->has_header && header > table->text && header[-1] == '#')
        cells->element.lead = *header == ' ' ? "# " : "#";
}

void cell_texts_free(struct cell_texts *cells)
{
    free(cells->texts);
}

/* Appends the cell's text at `*end`, and returns its number. */
static uint64_t store_cell(const struct cell_texts *cells, struct cell cell, char **end)
{
    const uint64_t offset = (uint64_t)(*end - cells->texts);
    if (!cells->element.is_verbatim && cell_has_formula(&cell)) {
        *end = cell_copy(&cell, *end, cell_size(&cell) + 1) + 1;
        return offset;
    }
    cell = cell_as_it_came(cell);
    *end = stpcpy(mempcpy(*end, cell.start, cell_size(&cell)), "") + 1;
    return offset | TEXT_AS_IS;
}

static uint64_t *store_row(const struct cell_texts *cells, const struct table *table, struct cells *row,
                           uint64_t *numbers, char **end)
{
    memset(numbers, 0, cells->width * sizeof *numbers); /* a header may lack a name */
    while (cells_next(row) && row->column <= table->column_count) {
        uint64_t place = table->given->moves_whole_rows ? row->column : table->columns[row->column - 1].place;
        if (place)
            numbers[place - 1] = store_cell(cells, row->cell, end);
    }
    return numbers + cells->width;
}

int cell_texts_store(struct cell_texts *cells, const struct table *table, uint64_t *numbers, scand_error *err)
{
    /* The first text is empty. No other is longer than it came, and its NUL takes the place of a separator.
     */
    if (!(cells->field.texts = cells->texts = calloc(strlen(table->text) + 2, 1)))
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

uint64_t cell_texts_count_formulas(const struct ndarray *array)
{
    const struct element *element = array->layout.element;
    const uint64_t *numbers = array->data,
                   count = element->field_count && element->fields->texts ? layout_count(&array->layout) : 0;
    uint64_t formulas = 0;
    for (uint64_t i = 0; i < count; i++)
        formulas += numbers[i] && !(numbers[i] & TEXT_AS_IS);
    return formulas;
}
