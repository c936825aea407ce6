/* Cells that move from text to text stay text, so that none is rounded or respelt, and any may be a word. The
 * job gets a number for each, the offset of its text. */
#ifndef SCANCTL_CELL_TEXTS_H
#define SCANCTL_CELL_TEXTS_H

#include "client/scanctl/text/table.h"

struct cell_texts {
    struct element element;
    struct element_field field;
    char *texts;     /* the field's, each with its NUL */
    bool has_header; /* as the first row */
    uint64_t width;  /* the cells that move of each row */
};

/* Chosen columns have no header, unless whole rows move. */
void cell_texts_init(struct cell_texts *cells, const struct table *table, bool with_header);
void cell_texts_free(struct cell_texts *cells);

/* Stores a number for each cell that moves, row by row. */
int cell_texts_store(struct cell_texts *cells, const struct table *table, uint64_t *numbers,
                     scand_error *err);

/* How many of the array's elements are cells that will be written so that they stay text. */
uint64_t cell_texts_count_formulas(const struct ndarray *array);

#endif
