#include "client/scanctl/text/keys.h"

#include <stdlib.h>

#include "client/scanctl/text/writer.h"

void text_keys_init(struct text_keys *keys, const struct table *table)
{
    const struct key_spelling *spelling = &table->options->spelling;
    const uint32_t count = table->given->key_count ? table->given->key_count : 1;
    *keys = (struct text_keys){.element = {count == 1 ? SCAND_U64 : 0, count * (uint32_t)sizeof(uint64_t),
                                           count, keys->fields, .is_verbatim = spelling->is_verbatim}};
    for (uint32_t i = 0; i < count; i++) {
        keys->fields[i] = (struct element_field){SCAND_U64, i * (uint32_t)sizeof(uint64_t), .texts = ""};
        keys->dictionaries[i].ignores_case = spelling->ignores_case;
    }
}

void text_keys_free(struct text_keys *keys)
{
    for (uint32_t i = 0; i < keys->element.field_count; i++)
        dictionary_free(&keys->dictionaries[i]);
}

/* A reduce writes both -x and '-x as '-x, so the keys that end at `known` in the dictionary say which it was.
 * NULL if they have both. */
static const char *unescaped(struct text_keys *keys, uint32_t field, uint64_t known, const char *text)
{
    struct dictionary *dictionary = &keys->dictionaries[field];
    if (!known || !writer_has_escaped(text) || dictionary_find(dictionary, text + 1) >= known)
        return text;
    if (dictionary_find(dictionary, text) >= known)
        return text + 1;
    return keys->element.is_verbatim ? text : NULL;
}

/* As --skip-nan allows in the input, and so in what a reduce of it has written. */
static bool may_be_empty(const struct text_options *options)
{
    return options->empty_is_nan || options->operator_takes_nan || options->implied;
}

static int refuse_empty(const struct table *table, const struct cells *cells, scand_error *err)
{
    char place[PLACE_TEXT_MAX];
    return fail(
        err, SCAND_ERR_INVALID, "%s: the key is empty; fill it%s", table_place(table, cells, place),
        table->options->can_skip_missing ? ", or give --skip-nan to take that for a key like any other" : "");
}

/* Most keys are the one before, and need no looking up. */
struct last_key {
    struct cell cells[KEY_COLUMNS_MAX];
    uint64_t numbers[KEY_COLUMNS_MAX];
    uint64_t known[KEY_COLUMNS_MAX]; /* the size of each dictionary before this table */
};

static int take_cell(struct text_keys *keys, const struct table *table, const struct cells *cells,
                     uint32_t field, struct last_key *key, scand_error *err)
{
    const struct cell *cell = &cells->cell, *last = &key->cells[field];
    if (!cell_size(cell) && !may_be_empty(table->options))
        return refuse_empty(table, cells, err);
    if (last->start && last->is_quoted == cell->is_quoted && cell_equals(last, cell))
        return 0;
    key->cells[field] = *cell;
    char *text = malloc(cell_size(cell) + 1);
    if (text)
        cell_copy(cell, text, cell_size(cell) + 1);
    const char *meant = text ? unescaped(keys, field, key->known[field], text) : NULL;
    int status = 0;
    if (text && !meant)
        status = refuse_line(err, cells->line,
                             ": the input has the key %.60s with and without its apostrophe; give --verbatim "
                             "to this job and to the one before",
                             text);
    else if (!text || !dictionary_intern(&keys->dictionaries[field], meant, &key->numbers[field]))
        status = fail(err, SCAND_ERR_NO_MEMORY, "out of memory for its keys");
    keys->fields[field].texts = keys->dictionaries[field].texts;
    free(text);
    return status;
}

int text_keys_parse(struct text_keys *keys, const struct table *table, uint64_t *numbers, uint64_t count,
                    scand_error *err)
{
    const uint64_t last_key = table->last_key, copies = last_key && count ? count / table->rows : 1;
    struct cells cells = table->body;
    struct last_key key = {0};
    for (uint32_t i = 0; i < keys->element.field_count; i++)
        key.known[i] = keys->dictionaries[i].size;
    for (uint64_t row = 0; row < table->rows && cells_next_row(&cells); row++) {
        while (cells.column < (last_key ? last_key : table->values_per_row) && cells_next(&cells)) {
            const uint32_t place = last_key ? table->columns[cells.column - 1].key : 1;
            if (place && take_cell(keys, table, &cells, place - 1, &key, err) < 0)
                return SCAND_ERR_INVALID;
            for (uint64_t i = 0; i < copies && cells.column >= last_key; i++)
                numbers = mempcpy(numbers, key.numbers, keys->element.size);
        }
    }
    return 0;
}
