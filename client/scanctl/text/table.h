/* A table of text, and what is known of it so far. text.c runs the steps, each in its own file: dialect.c,
 * heading.c, columns.c, comments.c, cut_numbers.c, body.c, and then values.c and totals.c with labels.c, or
 * keys.c or cell_texts.c. advice.c adds hints to their errors, and rewrite.c writes the table back. */
#ifndef SCANCTL_TABLE_H
#define SCANCTL_TABLE_H

#include <inttypes.h>

#include "client/scanctl/text/cells.h"
#include "client/scanctl/text/notation.h"
#include "client/scanctl/text/text_options.h"
#include "common/error.h"

enum { NAME_MAX_SIZE = 1024 }; /* columns' names are compared up to here */

enum { COLUMN_LIST_MAX = 1024 };

/* How a table was saved: its separator, and about how many columns it has. */
struct dialect {
    struct cells start; /* before the first row, with the separator */
    uint64_t width;     /* the cells in a typical row near the top; 0 if no row there has a number */

    /* Some column has decimal commas, or the separator is the semicolon that spreadsheets use with them. */
    bool suggests_decimal_commas;

    char rival; /* a separator that fits just as well as the spaces that were chosen, or 0 */
};

/* What is done with the cells of one column. */
struct table_column {
    uint32_t place;   /* among the row's values, from 1; 0: it is not read */
    uint8_t evidence; /* enum evidence */
    char decimal;     /* 0: the column does not settle it */
    bool is_text;     /* some cell is no number, where that is allowed */
    uint8_t key;      /* its place among the row's keys, from 1; or 0 */
};

static inline bool column_has_numbers(const struct table_column *column)
{
    return column->place && !column->is_text;
}

struct table {
    const char *text;
    const struct text_options *options;
    const struct table_options *given; /* never NULL */
    struct dialect dialect;

    struct cells header; /* at the start of its row; its line is 0 if there is none */
    struct cells body;   /* before the first row of data */
    uint64_t titles;     /* rows above those */

    struct table_column
        *columns; /* owned; one for each cell of the header, or else of the first row of data */
    uint64_t column_count;
    uint64_t last_key; /* the last column with keys, from 1; 0: none */
    uint64_t width;    /* without the columns that separators at the ends of the rows make */

    uint64_t rows, values_per_row, blank_lines;
    bool may_mark_totals;    /* some cell that is not read is empty, or says Total */
    char totals_suspect[80]; /* a row or column that says Total but is no sum, for a note; or "" */
    struct cells last_row, row_before_last; /* if there are several columns */
    bool is_whole;                          /* all numbers are written as integers */
    bool has_missing;                       /* some value is missing */

    char message_tail[2 * COLUMN_LIST_MAX]; /* an error's advice, which may be too long for scand_error */
};

static inline bool table_has_header(const struct table *table)
{
    return table->header.line;
}

/* At the start of the first row of data; its line is 0 if there is none. */
static inline struct cells table_first_row(const struct table *table)
{
    struct cells row = table->body;
    return cells_next_row(&row) ? row : (struct cells){0};
}

/* From 0. */
static inline struct cells table_row_numbered(const struct table *table, uint64_t row)
{
    struct cells cells = table->body;
    for (uint64_t i = 0; i <= row; i++)
        cells_next_row(&cells);
    return cells;
}

/* The row of data that starts on that line. */
static inline struct cells table_row_on(const struct table *table, uint64_t line)
{
    struct cells row = table->body;
    while (cells_next_row(&row) && row.line < line)
        continue;
    return row;
}

/* The row that all others must be as wide as. */
static inline struct cells table_reference_row(const struct table *table)
{
    return table_has_header(table) ? table->header : table_first_row(table);
}

/* The last column that is read, from 1. */
static inline uint64_t columns_last(const struct table *table)
{
    uint64_t column = table->column_count;
    while (column && !table->columns[column - 1].place)
        column--;
    return column;
}

/* The column, from 1, that has this place among the row's values. There must be one. */
static inline uint64_t column_with_place(const struct table *table, uint32_t place)
{
    uint64_t column = 1;
    while (table->columns[column - 1].place != place)
        column++;
    return column;
}

/* Whether the current cell is its column's name, as where files were concatenated. */
static inline bool table_repeats_header(const struct table *table, const struct cells *cells)
{
    const struct cell name = cells_at(table->header, cells->column);
    return cell_equals(&cells->cell, &name);
}

/* Whether the cell's value is missing. With --skip-nan that includes nan, so it does not make a column
 * float. */
static inline bool table_is_missing(const struct table *table, const struct cell *cell)
{
    return notation_is_missing(cell) || (table->options->empty_is_nan && notation_is_nan(cell));
}

/* Whether the cell is neither a number nor a missing one. */
static inline bool cell_is_text(const struct cell *cell)
{
    return !notation_classify(cell) && !notation_is_missing(cell);
}

/* An error whose message starts with the number of a line. */
#define refuse_line(err, line, format, ...) \
    fail(err, SCAND_ERR_INVALID, "line %" PRIu64 format, line, ##__VA_ARGS__)

/* Records that this error suggests an option, which a retry counts as success, and returns its status. */
static inline int table_advised(const struct table *table, int status)
{
    if (table->options->retry)
        table->options->retry->has_advice = true;
    return status;
}

/* With `prefers_lines`, spaces and text without numbers are cut only if there is just one line. */
struct dialect dialect_find(const char *text, const struct table_options *options, bool prefers_lines,
                            bool takes_truths);

/* Whether a table may have it as its separator: it is no part of a number, a word, a quote or a comment. */
bool dialect_allows(char separator);

/* Whether the current cell, a whole line, has a comma or a space outside quotes. Unless an option says
 * otherwise those separate, so it is not one number. */
bool dialect_may_cut(const struct cells *cells);

/* Sets `header`, `body` and `titles`. */
int heading_find(struct table *table, scand_error *err);

/* As in "id,7" over "1,5", "land,2023,2024" over "Peru,5,6", and pandas' ",0,1" over "0,5,6". */
bool heading_may_be_names(struct cells first, struct cells second);

/* Sets the columns and their places, and `last_key`. */
int columns_choose(struct table *table, scand_error *err);

/* The place, from 1, that a --column stands for whatever the header says. 0 if it is a name. */
uint64_t column_number(const struct table *table, const char *typed);

/* The first place after `after` at which the row has that name, or 0. */
uint64_t column_named(struct cells row, const char *typed, uint64_t after);

/* Returns `text`, holding the header's names with commas between them, or as many as fit. With `of_values`,
 * only those that stand above an amount, and not the keys'. */
const char *columns_list(const struct table *table, bool of_values, char text[COLUMN_LIST_MAX]);

/* Refuses a comment within the table that could as well be a row. */
int comments_check(const struct table *table, scand_error *err);

/* For a line that starts with #, and may be either. */
int comments_refuse(const struct table *table, struct cells line, scand_error *err);

/* Refuses a first row that may have been cut at the marks within its numbers. */
int cut_numbers_check(const struct table *table, scand_error *err);

/* Looks at every row, and sets all the rest. */
int body_measure(struct table *table, scand_error *err);

enum { PLACE_TEXT_MAX = 128 };

/* Returns `text`, holding the current cell's line, and its column if there are several. */
const char *table_place(const struct table *table, const struct cells *cells, char text[PLACE_TEXT_MAX]);

/* The same, of the value at a position in row-major order. Every column must have been read. */
const char *table_place_of_value(const struct table *table, uint64_t position, char text[PLACE_TEXT_MAX]);

/* Stores the values as such elements, row by row. A missing value that may be skipped is stored as NaN, or as
 * 0 in an integer. Unless `missing_mask` is NULL, it has a place for each element, and those of missing
 * values are set. Columns of text are passed over. */
int values_parse(struct table *table, const struct element *element, void *data, bool *missing_mask,
                 scand_error *err);

/* How many rows the body has above the --footer; UINT64_MAX without one. */
uint64_t body_row_limit(const struct table *table);

/* Whether the cell says Total or the like. */
bool label_says_total(const struct cell *cell);

/* Whether two labels are alike but for their digits: two numbers, two dates, or Q3 and Q4. */
bool labels_are_of_one_series(const struct cell *a, const struct cell *b);

/* How the labels of a row, which are the cells that are not read, differ from another row's. */
struct label_change {
    bool says_total, leaves_series; /* the second only of the last row */
    bool is_gone, first_is_gone;    /* and no new one takes its place */
};

struct label_change labels_compare(const struct table *table, struct cells row, struct cells other);

/* Refuses totals among these values, which values_parse has stored, and sets `totals_suspect`. A column of
 * totals matters only if the job `runs_along_rows`. */
int totals_check(struct table *table, const struct ndarray *values, bool runs_along_rows, scand_error *err);

#endif
