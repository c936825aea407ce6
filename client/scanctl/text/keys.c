#include "client/scanctl/text/keys.h"

#include <stdlib.h>

void text_keys_init(struct text_keys *keys, const struct key_spelling *spelling)
{
    *keys = (struct text_keys){*element_of_type(SCAND_U64), {.ignores_case = spelling->ignores_case}};
    keys->element.is_verbatim = spelling->is_verbatim;
}

void text_keys_free(struct text_keys *keys)
{
    dictionary_free(&keys->dictionary);
}

static bool number_of(struct text_keys *keys, const struct cell *cell, uint64_t *number)
{
    char *text = malloc(cell_size(cell) + 1);
    if (text)
        cell_copy(cell, text, cell_size(cell) + 1);
    bool has_number = text && dictionary_intern(&keys->dictionary, text, number);
    keys->element.texts = keys->dictionary.texts;
    free(text);
    return has_number;
}

static int refuse_empty(const struct table *table, const struct cells *cells, scand_error *err)
{
    char place[PLACE_TEXT_MAX];
    return fail(
        err, SCAND_ERR_INVALID, "%s: the key is empty; fill it%s", table_place(table, cells, place),
        table->options->can_skip_missing ? ", or give --skip-nan to take that for a key like any other" : "");
}

int text_keys_parse(struct text_keys *keys, const struct table *table, uint64_t *numbers, uint64_t count,
                    scand_error *err)
{
    const uint64_t each = table->key_column && count ? count / table->rows : 1;
    struct cells cells = table->body;
    struct cell last = {0}; /* most keys are the one before, and need no looking up */
    for (uint64_t row = 0, number = 0; row < table->rows && cells_next_row(&cells); row++) {
        while (cells_next(&cells)) {
            if (table->key_column ? cells.column != table->key_column : cells.column > table->values_per_row)
                continue;
            if (!cell_size(&cells.cell) && !table->options->empty_is_nan)
                return refuse_empty(table, &cells, err);
            bool repeats =
                last.start && last.is_quoted == cells.cell.is_quoted && cell_equals(&last, &cells.cell);
            if (!repeats && !number_of(keys, &cells.cell, &number))
                return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for its keys");
            for (uint64_t i = 0; i < each; i++)
                *numbers++ = number;
            last = cells.cell;
        }
    }
    return 0;
}
