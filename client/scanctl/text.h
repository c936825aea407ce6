/* Tables of numbers as text; one row, or one column, is a vector. Reading takes two passes, so that the
 * numbers can go straight to memory of the right size. */
#ifndef SCANCTL_TEXT_H
#define SCANCTL_TEXT_H

#include <stdio.h>

#include "client/scanctl/array.h"

struct text_options {
    uint32_t type;     /* 0: i64 if all are integers, otherwise f64 */
    bool empty_is_nan; /* otherwise an empty cell is an error */

    /* For advice in messages: the command-line options that set those two for this file. */
    const char *type_option;  /* only text_parse takes NULL */
    const char *empty_option; /* NULL if there is none */
};

/* Refuses rows of different lengths, a table whose first row is not all numbers, and ambiguous points. */
int text_measure(const char *text, const struct text_options *options, struct layout *layout,
                 scand_error *err);

/* Takes the same text and options as text_measure did, and stores each cell as a `type`, row by row. */
int text_parse(const char *text, const struct text_options *options, uint32_t type, void *data,
               scand_error *err);

/* A line for each element of a vector, or else for each row of the last axis. The array is row-major. Unless
 * `keys` is NULL, each line starts with one of them. Returns false, with errno set, if the file takes no
 * more. */
bool text_write(FILE *file, const struct array *array, const struct array *keys);

#endif
