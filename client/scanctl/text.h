/* Lists of numbers as text: one row, or one column. Reading takes two passes, so that the numbers can go
 * straight to memory of the right size. Anything that might be a table is refused. */
#ifndef SCANCTL_TEXT_H
#define SCANCTL_TEXT_H

#include <stdio.h>

#include "client/scanctl/array.h"

struct text_options {
    uint32_t type;     /* 0: i64 if all are integers, otherwise f64 */
    bool empty_is_nan; /* otherwise an empty cell is an error */
};

int text_measure(const char *text, const struct text_options *options, struct layout *layout,
                 scand_error *err);

/* Takes the same text and options as text_measure did, and the layout that it gave. */
int text_parse(const char *text, const struct text_options *options, const struct layout *layout, void *data,
               scand_error *err);

/* One element on each line. Returns false, with errno set, if the file takes no more. */
bool text_write(FILE *file, const struct layout *layout, const void *data);

#endif
