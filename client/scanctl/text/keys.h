/* Keys in text stay text: 007 is not 7, and is written back as it first came. The job gets a number for each,
 * the offset of its text in a dictionary. */
#ifndef SCANCTL_KEYS_H
#define SCANCTL_KEYS_H

#include "client/scanctl/text/dictionary.h"
#include "client/scanctl/text/table.h"

struct text_keys {
    struct element element; /* its `texts` are the dictionary's */
    struct dictionary dictionary;
};

void text_keys_init(struct text_keys *keys, const struct key_spelling *spelling);
void text_keys_free(struct text_keys *keys);

/* Stores a number for each of the table's `count` elements: that of its row's key if there is a key column,
 * and otherwise its own. */
int text_keys_parse(struct text_keys *keys, const struct table *table, uint64_t *numbers, uint64_t count,
                    scand_error *err);

#endif
