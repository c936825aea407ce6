/* Guesses why a table was refused, to name the option that would read it. Nothing here decides how anything
 * is read. An option is named only once it has been tried.
 *
 * Each function puts its advice in `message_tail`, and returns whether it has any. */
#ifndef SCANCTL_ADVICE_H
#define SCANCTL_ADVICE_H

#include "client/scanctl/text/table.h"

/* For the current cell, which is no number. */
bool advice_on_cell(struct table *table, const struct cells *cells);

/* For a row of `width` cells on this line, when another has `other_width`. */
bool advice_on_width(struct table *table, uint64_t line, uint64_t width, uint64_t other_width);

/* For a cell that may be several. */
bool advice_on_separator(struct table *table, struct cell cell);

/* For a table that may have been cut at the marks within its numbers. */
bool advice_on_cutting(struct table *table);

/* For a cell whose comma, point or space may mean several things. */
bool advice_on_marks(struct table *table, const struct cell *cell);

/* For a number that does not fit its type. */
bool advice_on_type(struct table *table);

#endif
