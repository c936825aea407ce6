/* Cuts text into rows of cells, whatever they hold. Each use of the separator starts a cell, so none is ever
 * lost: "1,,3," has four. Only spaces count once when there are several. A `struct cells` is a cursor, and a
 * copy of it saves the position. */
#ifndef SCANCTL_CELLS_H
#define SCANCTL_CELLS_H

#include <stddef.h>

#include "client/scanctl/array/number.h"

struct cell {
    const char *start, *end; /* without its quotes, and without blanks around it */
    bool is_quoted;
    bool is_plain; /* whether `plain` is the whole cell; the tokenizer parses it on the way */
    struct plain_number plain;

    /* What else may stand for a number. Cutting keeps these from one cell to the next. */
    const char *unit;           /* beside it; or NULL */
    bool takes_truths;          /* TRUE and FALSE */
    const char *const *missing; /* the user's marks of a missing value, up to a NULL; or NULL for none */
};

struct cells {
    struct cell cell;
    uint64_t line, column; /* the row's first line, and the cell's place in the row, both from 1 */

    char separator; /* 0: a line is one cell; a space stands for tabs too */
    bool in_row;    /* whether the row has another cell */
    const char *at; /* that cell, or else the next line */
    uint64_t line_at;

    /* What was passed over between the row before and this one. */
    uint64_t blank_lines;
    const char *comment; /* the last, after its #, or NULL */
    uint64_t comment_line;
};

/* The text ends at a NUL. */
static inline struct cells cells_of(const char *text, char separator)
{
    return (struct cells){.separator = separator, .at = text, .line_at = 1};
}

/* At the start of a row that is known to start there. */
static inline struct cells cells_row_at(const char *text, uint64_t line, char separator)
{
    return (struct cells){.line = line, .separator = separator, .in_row = true, .at = text, .line_at = line};
}

/* The general cases of the two functions below. */
bool cells_seek_row(struct cells *cells);
void cells_cut(struct cells *cells);

/* Moves to the next line that is no comment and has more than blanks and separators, if there is one. */
static inline bool cells_next_row(struct cells *cells)
{
    cells->blank_lines = 0;
    cells->comment = NULL;
    if ((cells->in_row || !(is_digit(*cells->at) || *cells->at == '-')) && !cells_seek_row(cells))
        return false;
    cells->line = cells->line_at;
    cells->column = 0;
    return cells->in_row = true;
}

/* Leaves the row, and moves past the next comment unless a row or the end comes first. Sets `line`, unless it
 * is NULL, to the start of that comment, to be read as if it were a row. */
bool cells_next_comment(struct cells *cells, struct cells *line);

/* Moves to the row's next cell, if there is one. */
static inline bool cells_next(struct cells *cells)
{
    if (!cells->in_row)
        return false;
    cells->column++;
    struct cell *cell = &cells->cell;
    const char *end = plain_number_lex(cells->at, &cell->plain);
    bool ends_line = end && (*end == '\n' || (*end == '\r' && end[1] == '\n'));
    if (!ends_line && !(end && *end == cells->separator && *end && (*end != ' ' || is_digit(end[1])))) {
        cells_cut(cells);
        return true;
    }
    cell->start = cells->at, cell->end = end;
    cell->is_quoted = false, cell->is_plain = true;
    cells->at = end + 1 + (*end == '\r');
    cells->line_at += ends_line;
    cells->in_row = !ends_line;
    return true;
}

/* If the line at `at` is a plain number and nothing else, makes that the cell and returns the next line.
 * Files of only such lines are the longest that we meet, and a loop on this keeps all it needs in registers.
 */
static inline const char *cell_take_plain_line(const char *at, struct cell *cell)
{
    *cell = (struct cell){.start = at, .is_plain = true};
    const char *end = cell->end = plain_number_lex(at, &cell->plain);
    return !end ? NULL : *end == '\n' ? end + 1 : *end == '\r' && end[1] == '\n' ? end + 2 : NULL;
}

/* The next two take a row of which no cell has been read. */

/* Its cell at a place counted from 1; an empty one if it has none there. */
struct cell cells_at(struct cells row, uint64_t column);

struct row_width {
    uint64_t all, filled; /* `filled` leaves out the empty cells at the end */
};

struct row_width cells_width(struct cells row);

/* Rows may differ in the separators at their ends. */
static inline bool row_width_fits(struct row_width row, struct row_width model)
{
    return row.all == model.all || (row.all >= model.filled && row.filled <= model.filled);
}

static inline size_t cell_size(const struct cell *cell)
{
    return (size_t)(cell->end - cell->start);
}

/* Sets `is_plain` and `plain` from the cell's text. */
static inline void cell_lex(struct cell *cell)
{
    cell->is_plain = plain_number_lex(cell->start, &cell->plain) == cell->end;
}

static inline bool cell_has(const struct cell *cell, char c)
{
    return memchr(cell->start, c, cell_size(cell));
}

/* Whether they are written alike, the quotes around them aside. */
static inline bool cell_equals(const struct cell *a, const struct cell *b)
{
    return cell_size(a) == cell_size(b) && memcmp(a->start, b->start, cell_size(a)) == 0;
}

/* With its quotes, and the blanks within them. */
static inline struct cell cell_as_it_came(struct cell cell)
{
    while (cell.is_quoted && *--cell.start != '"')
        continue;
    while (cell.is_quoted && *cell.end++ != '"')
        continue;
    return cell;
}

/* Stores its text, with doubled quotes undone and \n for each line end, and a NUL, whose place it returns.
 * What does not fit in `room` bytes is left out. */
char *cell_copy(const struct cell *cell, char *text, size_t room);

/* How much of it a message has room for. */
int cell_size_shown(const struct cell *cell);

/* For printf's %.*s. */
#define CELL_SHOWN(cell) cell_size_shown(cell), (cell)->start

/* Whether it is one of these words, which end with NULL, letter case aside. */
bool cell_is_one_of(const struct cell *cell, const char *const words[]);

/* Whether the line at `at` starts with a # that is not that of a value, such as #N/A. */
bool cells_starts_with_hash(const struct cells *cells, const char *at);

/* In every language, a spreadsheet's error is # and a word in capitals, such as #DIV/0! or #N/D. Returns the
 * size of the one that the text starts with, or 0. */
size_t sheet_error_size(const char *text);

#endif
