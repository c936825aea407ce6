/* A table written back as it came, with results in new columns or with its gaps filled. */
#ifndef SCANCTL_REWRITE_H
#define SCANCTL_REWRITE_H

#include <stdio.h>

#include "client/scanctl/text/table.h"

/* In place of values_parse, for a table that is to be filled. Stores such a number for each chosen cell that
 * the running maximum of a column says which cell fills which. */
void rewrite_number_cells(const struct table *table, int64_t *numbers);

/* Refuses a table that cannot take so many results in each row, or cannot be filled. */
int rewrite_check(const struct table *table, uint64_t results_per_row, scand_error *err);

/* The results are row-major. Counts the table's cells that are changed to stay text. Returns false, with
 * errno set, if the file takes no more. */
bool rewrite_table(FILE *file, const struct table *table, const struct ndarray *results, uint64_t *formulas);

#endif
