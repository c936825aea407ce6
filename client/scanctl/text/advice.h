/* Guesses why a table was refused, to name the option that would read it. Nothing here decides how anything
 * is read. An option is named only once it has been tried.
 *
 * Each function returns the end of a message, or "". One whose table is not const may continue the message in
 * `message_tail`. */
#ifndef SCANCTL_ADVICE_H
#define SCANCTL_ADVICE_H

#include "client/scanctl/text/table.h"

enum { ADVICE_MAX = 160 };

/* For the current cell, which is no number. */
const char *advice_on_cell(struct table *table, const struct cells *cells);

/* For a row of `width` cells on this line, when another has `other_width`. */
const char *advice_on_width(struct table *table, uint64_t line, uint64_t width, uint64_t other_width);

/* For a row that has too few cells for the columns that were chosen. */
const char *advice_on_separator(struct table *table, struct cells row);

/* The rest return `text`. */

/* For a table that may have been cut at the marks within its numbers. */
const char *advice_on_cutting(const struct table *table, char text[ADVICE_MAX]);

/* For a cell whose comma, point or space may mean several things. */
const char *advice_on_marks(const struct table *table, const struct cell *cell, char text[ADVICE_MAX]);

/* For a number that does not fit its type. */
const char *advice_on_type(const struct table *table, char text[ADVICE_MAX]);

#endif
