/* Tables of numbers as text; one row, or one column, is a vector, and a record takes a cell for each field.
 * Reading takes two passes, so that the numbers can go straight to memory of the right size. */
#ifndef SCANCTL_TEXT_H
#define SCANCTL_TEXT_H

#include <stdio.h>

#include "client/scanctl/text/table.h"

/* The first pass; values_parse is the second. The table keeps pointers to the text, which ends at a NUL, and
 * to the options. Call text_close whether or not this succeeds. */
int text_measure(struct table *table, const char *text, const struct text_options *options,
                 struct layout *layout, scand_error *err);

void text_close(struct table *table);

/* Says on standard error how the table was understood. */
void text_report(const struct table *table, const char *name);

/* One element, as on a command line: its fields, with commas between them. */
int text_parse_element(const char *text, const struct element *element, void *value, scand_error *err);

/* Writes `count` elements from `first` on, which are all that lies at the array's `data`: a line for each
 * element of a vector, or else for each row of the last axis. The array is row-major. Unless `keys` is NULL,
 * the array is whole, and each place on its first axis has a line, which starts with a key. Returns false,
 * with errno set, if the file takes no more. */
bool text_write(FILE *file, const struct ndarray *array, const struct ndarray *keys, uint64_t first,
                uint64_t count);

#endif
