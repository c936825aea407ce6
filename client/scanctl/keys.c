#include "client/scanctl/keys.h"

#include <stdlib.h>

#include "common/error.h"
#include "common/util.h"

void text_keys_init(struct text_keys *keys)
{
    *keys = (struct text_keys){.element = *element_of_type(SCAND_U64), .stride = 1};
}

void text_keys_free(struct text_keys *keys)
{
    free(keys->texts);
    keys->element.texts = keys->texts = NULL;
}

static bool make_room(struct text_keys *keys, size_t size)
{
    if (keys->room - keys->size >= size)
        return true;
    size_t room = max_u64(2 * keys->room, keys->size + size);
    char *texts = realloc(keys->texts, room);
    if (texts)
        keys->element.texts = keys->texts = texts, keys->room = room;
    return texts;
}

/* Gives `count` elements from `first` on this key. */
static bool add(struct text_keys *keys, const struct cell *cell, uint64_t *numbers, uint64_t first,
                uint64_t count)
{
    if (!make_room(keys, cell_size(cell) + 1))
        return false;
    char *text = keys->texts + keys->size, *end = cell_copy(cell, text, cell_size(cell) + 1);
    uint64_t number = keys->size;
    if (first >= keys->stride && strcmp(keys->texts + numbers[first - keys->stride], text) == 0)
        number = numbers[first - keys->stride];
    else
        keys->size += (size_t)(end - text) + 1;
    while (count--)
        numbers[first++] = number;
    return true;
}

static int refuse_empty(const struct table *table, const struct cells *cells, scand_error *err)
{
    char place[PLACE_TEXT_MAX];
    return fail(err, SCAND_ERR_INVALID, "%s: the key is empty; fill it%s", table_place(table, cells, place),
                table_advice(table, ", or give --skip-nan to take that for a key like any other"));
}

int text_keys_parse(struct text_keys *keys, const struct table *table, uint64_t *numbers, uint64_t count,
                    scand_error *err)
{
    const uint64_t each = table->key_column && count ? count / table->rows : 1;
    struct cells cells = table->body;
    for (uint64_t row = 0, next = 0; row < table->rows && cells_next_row(&cells); row++) {
        while (cells_next(&cells)) {
            if (table->key_column ? cells.column != table->key_column : cells.column > table->values_per_row)
                continue;
            if (!cell_size(&cells.cell) && !table->options->empty_is_nan)
                return refuse_empty(table, &cells, err);
            if (!add(keys, &cells.cell, numbers, next, each))
                return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for its keys");
            next += each;
        }
    }
    return 0;
}
