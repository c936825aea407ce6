/* Finds out how a table was saved: which separator it has, and about how many columns. */
#ifndef SCANCTL_DIALECT_H
#define SCANCTL_DIALECT_H

#include "client/scanctl/text/cells.h"
#include "client/scanctl/text/text_options.h"

struct dialect {
    struct cells start; /* before the first row, with the separator */
    uint64_t width;     /* the cells in a typical row near the top; 0 if no row there has a number */

    /* Some column has decimal commas, or the separator is the semicolon that spreadsheets use with them. */
    bool suggests_decimal_commas;
};

/* With `prefers_lines`, spaces and text without numbers are cut only if there is just one line. */
struct dialect dialect_find(const char *text, const struct table_options *options, bool prefers_lines,
                            bool takes_truths);

/* Whether a table may have it as its separator: it is no part of a number, a word, a quote or a comment. */
bool dialect_allows(char separator);

/* Whether the current cell, a whole line, has a comma or a space outside quotes. Unless an option says
 * otherwise those separate, so it is not one number. */
bool dialect_may_cut(const struct cells *cells);

/* For messages: "commas", "tabs" and so on. NULL for one that has no name. */
const char *dialect_separator_name(char separator);

#endif
