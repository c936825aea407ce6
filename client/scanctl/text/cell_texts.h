/* Cells that move from text to text stay text, so that none is rounded or respelt, and any may be a word. The
 * job gets a number for each, the offset of its text. */
#ifndef SCANCTL_CELL_TEXTS_H
#define SCANCTL_CELL_TEXTS_H

#include "client/scanctl/text/table.h"

struct cell_texts {
    struct element element;
    char *texts;     /* the element's, each with its NUL */
    bool has_header; /* as the first row */
};

/* Whether the options ask for numbers. Those are then written plainly, with all their digits, and with commas
 * between the cells. */
static inline bool cell_texts_are_rewritten(const struct table *table)
{
    return table->given->column_count || table->given->decimal || table->given->unit;
}

/* Chosen columns have no header. */
void cell_texts_init(struct cell_texts *cells, const struct table *table, bool with_header);
void cell_texts_free(struct cell_texts *cells);

/* Stores a number for each cell that is read, row by row. */
int cell_texts_store(struct cell_texts *cells, const struct table *table, uint64_t *numbers,
                     scand_error *err);

#endif
