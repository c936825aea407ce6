/* Tables of numbers as text; one row, or one column, is a vector, and a record takes a cell for
 * each field. Reading takes two passes, so that the
 * numbers can go straight to memory of the right size. */
#ifndef SCANCTL_TEXT_H
#define SCANCTL_TEXT_H

#include <stdio.h>

#include "client/scanctl/array.h"

struct text_options {
    const struct element *element; /* NULL: i64 if all are integers, otherwise f64 */
    bool empty_is_nan;             /* otherwise an empty cell is an error */
    enum file_format format;       /* FORMAT_BY_NAME: as the file's name says */

    /* For advice in messages: the command-line options that set those two for this file. */
    const char *type_option, *empty_option; /* NULL if there is none */
};

/* Whether the element is an operator's, and so neither the file's nor the user's to choose. */
static inline bool text_is_for_operator(const struct text_options *options)
{
    return options->element && !options->type_option;
}

/* Refuses rows of different lengths, a table whose first row is not all numbers, and ambiguous points. */
int text_measure(const char *text, const struct text_options *options, struct layout *layout,
                 scand_error *err);

/* Takes the same text and options as text_measure did, and stores its cells as such elements, row by row. */
int text_parse(const char *text, const struct text_options *options, const struct element *element,
               void *data, scand_error *err);

/* One element, as on a command line: its fields, with commas between them. */
int text_parse_element(const char *text, const struct element *element, void *value, scand_error *err);

/* A line for each element of a vector, or else for each row of the last axis. The array is row-major. Unless
 * `keys` is NULL, each line starts with one of them. Returns false, with errno set, if the file takes no
 * more. */
bool text_write(FILE *file, const struct array *array, const struct array *keys);

/* The same for `count` elements from `first` on, which are all that lies at the array's `data`. */
bool text_write_part(FILE *file, const struct array *array, uint64_t first, uint64_t count);

#endif
