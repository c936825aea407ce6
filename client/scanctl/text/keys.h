/* Keys in text stay text: 007 is not 7, and is written back as it first came. The job gets a number for each,
 * the offset of its text in a dictionary. Keys from several columns are records of such numbers. */
#ifndef SCANCTL_KEYS_H
#define SCANCTL_KEYS_H

#include "client/scanctl/text/dictionary.h"
#include "client/scanctl/text/table.h"

/* It points into itself, so it cannot be copied. */
struct text_keys {
    struct element element;
    struct element_field fields[KEY_COLUMNS_MAX]; /* their `texts` are the dictionaries' */
    struct dictionary dictionaries[KEY_COLUMNS_MAX];
};

/* For the keys of that table. */
void text_keys_init(struct text_keys *keys, const struct table *table);
void text_keys_free(struct text_keys *keys);

/* Stores `count` keys. If the table has columns of keys, each row's fill an equal share of them. Otherwise
 * each cell is one. A second table's keys are numbered like the first's, whatever apostrophes
 * a reduce has put before them. */
int text_keys_parse(struct text_keys *keys, const struct table *table, uint64_t *numbers, uint64_t count,
                    scand_error *err);

#endif
