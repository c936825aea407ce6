/* Keys in text stay text: 007 is not 7, and is written back as it came. The job gets a number for each, the
 * offset of its text, which is that of the key before it if the two are alike. */
#ifndef SCANCTL_KEYS_H
#define SCANCTL_KEYS_H

#include "client/scanctl/table.h"

struct text_keys {
    struct element element; /* its `texts` are those below */
    char *texts;            /* owned; each ends with a NUL */
    size_t size, room;
    uint64_t stride; /* from a key to the next along the job's axis */
};

void text_keys_init(struct text_keys *keys);
void text_keys_free(struct text_keys *keys);

/* Stores a number for each of the table's `count` elements: that of its row's key if there is a key column,
 * and otherwise its own. */
int text_keys_parse(struct text_keys *keys, const struct table *table, uint64_t *numbers, uint64_t count,
                    scand_error *err);

#endif
