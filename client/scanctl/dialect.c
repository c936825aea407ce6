/* Each separator is tried on the first rows, and the one that makes the longest table of them wins. So a
 * title, a note or a decimal comma that holds another does not mislead. */
#include "client/scanctl/dialect.h"

#include <ctype.h>

#include "client/scanctl/notation.h"
#include "common/util.h"

enum { SAMPLE_ROWS = 200, SAMPLE_ROWS_AT_LEAST = 8, SAMPLE_BYTES = 1 << 18 };

/* Of equals the first wins: spaces also pad the others, and commas also mark decimals. */
static const char candidates[] = {'\t', ';', ',', '|', ' ', 0};

bool dialect_allows(char separator)
{
    return separator == ' ' || separator == '\t' ||
           (ispunct((unsigned char)separator) && !strchr("\"#+-.", separator));
}

const char *dialect_separator_name(char separator)
{
    static const char *const names[128] = {
        [','] = "commas", [';'] = "semicolons", ['\t'] = "tabs", [' '] = "spaces", ['|'] = "bars"};
    return names[separator & 127];
}

bool dialect_may_cut(const struct cells *cells)
{
    const struct cell *cell = &cells->cell;
    return !cells->separator && !cell->is_quoted && strcspn(cell->start, ", \r\n") < cell_size(cell);
}

struct fit {
    uint64_t rows, width;     /* of the longest run of like rows with values, counting a header above them */
    bool splits_only_numbers; /* wherever the separator is, a digit is on each side */
};

struct row_shape {
    uint64_t width;
    bool has_value, splits_only_numbers;
};

static struct row_shape shape_of_row(struct cells *cells, char decimal)
{
    struct row_shape shape = {.splits_only_numbers = true};
    bool is_miscut = false;
    while (cells_next(cells)) {
        const struct cell *cell = &cells->cell;
        bool is_bare = !cell->is_quoted && cell_size(cell);
        if (!shape.has_value && cell_size(cell)) {
            shape.has_value = notation_weigh(cell) || notation_is_missing(cell);
            is_miscut |= shape.has_value && !decimal && dialect_may_cut(cells);
        }
        if (!cells->in_row)
            break;
        shape.splits_only_numbers &= is_bare && is_digit(cells->at[-2]) && is_digit(*cells->at);
        is_miscut |= is_bare && isspace(cells->separator) && strchr(",;|", cell->end[-1]); /* as in 1, 2 */
    }
    shape.width = is_miscut ? 0 : cells->column;
    return shape;
}

static struct fit try_separator(struct cells cells, char decimal)
{
    struct fit best = {.splits_only_numbers = true};
    const char *start = cells.at;
    uint64_t run = 0, width = 0;
    for (unsigned row = 0; row < SAMPLE_ROWS && cells_next_row(&cells); row++) {
        struct row_shape shape = shape_of_row(&cells, decimal);
        best.splits_only_numbers &= shape.splits_only_numbers;
        run = shape.width == width && shape.has_value ? run + 1 : 1;
        width = shape.width;
        if (shape.has_value && width > (cells.separator ? 1 : 0) && run > best.rows)
            best.rows = run, best.width = width;
        if (row >= SAMPLE_ROWS_AT_LEAST && cells.at - start > SAMPLE_BYTES)
            break;
    }
    return best;
}

static bool has_second_row(struct cells cells)
{
    cells_next_row(&cells);
    return cells_next_row(&cells);
}

/* For text without numbers. */
static char first_that_cuts(struct cells start, char decimal)
{
    for (const char *candidate = candidates; *candidate; candidate++) {
        struct cells cells = start;
        cells.separator = *candidate;
        if (*candidate != decimal && cells_next_row(&cells) && cells_width(cells).all > 1)
            return *candidate;
    }
    return 0;
}

static struct dialect choose(struct cells start, char decimal, bool prefers_lines)
{
    struct dialect dialect = {.start = start};
    uint64_t most_rows = 0;
    prefers_lines = prefers_lines && has_second_row(start);
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        start.separator = candidates[i];
        struct fit fit = try_separator(start, decimal);
        if (fit.rows <= most_rows || (start.separator == ' ' && prefers_lines) ||
            (start.separator == decimal && decimal == ',' && fit.splits_only_numbers))
            continue;
        most_rows = fit.rows;
        dialect = (struct dialect){start, fit.width};
    }
    if (!most_rows && !prefers_lines)
        dialect.start.separator = first_that_cuts(start, decimal);
    return dialect;
}

/* Passes over Excel's first line "sep=;", and returns its separator, or 0. */
static char take_sep_line(struct cells *start)
{
    const char *at = start->at + (*start->at == '"');
    if (strncasecmp(at, "sep=", 4) != 0 || !dialect_allows(at[4]))
        return 0;
    start->in_row = true;
    cells_next(start);
    return at[4];
}

struct dialect dialect_find(const char *text, const struct table_options *options, bool prefers_lines)
{
    struct cells start = cells_of(strncmp(text, "\ufeff", 3) == 0 ? text + 3 : text, 0);
    char declared = take_sep_line(&start);
    if (!options->has_separator && !declared)
        return choose(start, options->decimal, prefers_lines);
    start.separator = (char)(options->has_separator ? options->separator : declared);
    return (struct dialect){start, max_u64(try_separator(start, options->decimal).width, 1)};
}
