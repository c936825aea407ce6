/* Cuts text into rows of cells, whatever they hold. A text has one separator, and each use of it starts a
 * cell, so no cell is ever lost: "1,,3," has four. Only spaces count once when there are several. */
#ifndef SCANCTL_CELLS_H
#define SCANCTL_CELLS_H

#include <stdbool.h>
#include <stdint.h>

/* How a text was saved. */
struct dialect {
    char separator; /* 0: a line is one cell */
};

struct cells {
    const char *start, *end; /* the current cell, without blanks around it */
    uint64_t line, column;   /* where it is, counting from 1 */

    struct dialect dialect;
    const char *next; /* the row's next cell, or NULL */
    const char *line_end, *next_line;
};

/* The separator that [start, end) would be cut at, or 0. */
char cells_separator_in(const char *start, const char *end);

/* The dialect of the first row of a text, which ends at a NUL. */
struct dialect cells_dialect_of(const char *text);

struct cells cells_of(const char *text, struct dialect dialect);

/* Moves to the start of the next line that has more than blanks and separators, if there is one. */
bool cells_next_row(struct cells *cells);

/* Moves to the row's next cell, if there is one. */
bool cells_next(struct cells *cells);

#endif
