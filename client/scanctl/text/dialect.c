/* Each separator is tried on the first rows, and the one that makes the longest table of them wins. So a
 * title, a note or a decimal comma that holds another does not mislead. */
#include <ctype.h>
#include <strings.h>

#include "client/scanctl/text/table.h"
#include "common/util.h"

enum { SAMPLE_ROWS = 200, SAMPLE_ROWS_AT_LEAST = 8, SAMPLE_BYTES = 1 << 18 };

/* The first wins a tie, since spaces also pad other separators, and commas also mark decimals. */
static const char candidates[] = {'\t', ';', ',', '|', ' ', 0};

bool dialect_allows(char separator)
{
    return separator == ' ' || separator == '\t' ||
           (ispunct((unsigned char)separator) && !strchr("\"#+-.", separator));
}

static bool has_comma_or_space(const struct cell *cell)
{
    return cell_has(cell, ',') || cell_has(cell, ' ');
}

bool dialect_may_cut(const struct cells *cells)
{
    if (cells->separator || cells->cell.is_quoted)
        return false;
    struct cell number = notation_bare(&cells->cell, &(bool){0});
    return has_comma_or_space(&number);
}

/* An amount such as EUR 1,50 is no number, but cut at its comma or space it would seem to end in one. */
static bool is_value(const struct cells *cells)
{
    const struct cell *cell = &cells->cell;
    char unit[UNIT_MAX];
    return !cell_is_text(cell) ||
           (cells->separator && cells->separator != ' ' && has_comma_or_space(cell) &&
            notation_is_value_like(cell) && notation_find_unit(cell, unit) && !strpbrk(unit, candidates));
}

/* Whether the cell shows that its row was cut within quotes, or not cut between them. An inch mark, or a
 * quotation in a sentence, does not. */
static bool breaks_quotes(const struct cell *cell)
{
    const char *first = cell->is_quoted ? NULL : memchr(cell->start, '"', cell_size(cell));
    if (!first || (first > cell->start && !memchr(candidates, first[-1], sizeof candidates)))
        return false;
    size_t count = 0;
    for (const char *at = first; at < cell->end; at++)
        count += *at == '"';
    return count % 2 || (first == cell->start && cell->end[-1] == '"');
}

struct row_shape {
    uint64_t width; /* 0 if the separator is plainly not this row's */
    bool has_value, has_decimal_comma, breaks_quotes;
    bool splits_only_numbers; /* wherever the separator is, a digit is on each side */
};

static struct row_shape shape_of_row(struct cells *cells, char decimal)
{
    struct row_shape shape = {.splits_only_numbers = true};
    bool is_wrongly_split = false;
    while (cells_next(cells)) {
        const struct cell *cell = &cells->cell;
        bool is_bare = !cell->is_quoted && cell_size(cell);
        if (!shape.has_value && cell_size(cell)) {
            shape.has_value = is_value(cells);
            is_wrongly_split |= shape.has_value && !decimal && dialect_may_cut(cells);
        }
        if (!cell->is_plain && !shape.has_decimal_comma && cell_has(cell, ','))
            shape.has_decimal_comma = notation_classify(cell) & PROVES_COMMA;
        is_wrongly_split |=
            cells->separator == ' ' && cell->unit && cell_is_one_of(cell, (const char *[]){cell->unit, NULL});
        shape.breaks_quotes |= !cell->is_plain && breaks_quotes(cell);
        if (!cells->in_row)
            break;
        shape.splits_only_numbers &= is_bare && is_digit(cells->at[-2]) && is_digit(*cells->at);
        is_wrongly_split |=
            is_bare && isspace(cells->separator) && strchr(",;|", cell->end[-1]); /* as in 1, 2 */
    }
    shape.width = is_wrongly_split ? 0 : cells->column;
    return shape;
}

/* Rows that a separator cuts into as many cells, and more than one, whatever those hold. */
struct even_rows {
    unsigned first, end;
    bool starts_with_value;
};

/* How well a separator fits, judged by the longest run of rows that have values and the same width. */
struct separator_fit {
    uint64_t score; /* 2 for each, and for a header just above them; 1 for one that may as well be a title */
    uint64_t width;
    bool splits_only_numbers, has_decimal_comma; /* these two are of all the rows */
    struct even_rows even;                       /* the longest run of them */
};

static struct separator_fit try_separator(struct cells cells, const struct table_options *options)
{
    struct separator_fit best = {.splits_only_numbers = true};
    struct row_shape above = {0};
    const char *start = cells.at;
    struct even_rows even = {0};
    uint64_t score = 0;
    for (unsigned row = 0; row < SAMPLE_ROWS && cells_next_row(&cells); row++) {
        struct row_shape shape = shape_of_row(&cells, options->decimal);
        best.splits_only_numbers &= shape.splits_only_numbers;
        best.has_decimal_comma |= shape.has_decimal_comma;
        bool is_alike = options->is_ragged ? shape.width && above.width : shape.width == above.width;
        if (!is_alike || even.end != row)
            even = (struct even_rows){row, row, shape.has_value};
        even.end += shape.width > 1 && !shape.breaks_quotes;
        if (even.end - even.first > best.even.end - best.even.first)
            best.even = even;
        if (!is_alike || !shape.has_value)
            score = 0;
        else if (!above.has_value && cells.blank_lines)
            score--;
        score = shape.breaks_quotes || above.breaks_quotes ? 1 : score + 2;
        if (shape.has_value && shape.width > (cells.separator ? 1 : 0) && score > best.score)
            best.score = score, best.width = shape.width;
        if ((shape.breaks_quotes && best.score) ||
            (row >= SAMPLE_ROWS_AT_LEAST && cells.at - start > SAMPLE_BYTES))
            break;
        above = shape;
    }
    return best;
}

static struct dialect dialect_of(struct cells start, struct separator_fit fit)
{
    return (struct dialect){start, fit.width,
                            .suggests_decimal_commas = fit.has_decimal_comma || start.separator == ';'};
}

static bool has_second_row(struct cells cells)
{
    cells_next_row(&cells);
    return cells_next_row(&cells);
}

/* For text without numbers: the index of the first candidate that splits one of the first rows, and not
 * within quotes. */
static size_t first_that_cuts(struct cells start, char decimal)
{
    size_t i = 0;
    for (; candidates[i]; i++) {
        struct cells cells = start;
        cells.separator = candidates[i];
        for (unsigned row = 0;
             candidates[i] != decimal && row < SAMPLE_ROWS_AT_LEAST && cells_next_row(&cells); row++)
            if (cells_width(cells).all > 1 && !shape_of_row(&cells, decimal).breaks_quotes)
                return i;
    }
    return i;
}

/* For lines that are not to be split: a separator that only ends each line, as after a spreadsheet's empty
 * column. */
static char trailing_separator(struct cells start)
{
    for (const char *candidate = candidates; *candidate != ' '; candidate++) {
        struct cells cells = start;
        cells.separator = *candidate;
        bool ends_all = true;
        for (unsigned row = 0; row < SAMPLE_ROWS && ends_all && cells_next_row(&cells); row++) {
            struct row_width width = cells_width(cells);
            ends_all = width.filled == 1 && width.all > 1;
        }
        if (ends_all)
            return *candidate;
    }
    return 0;
}

/* The wrong separator may cut numbers out of text, as spaces do in "Ann,555 1234", while the right one finds
 * none. So the choice gives way to one that cuts its rows evenly and more, unless it has a header of its own.
 * Spaces, which any text has, give way to one that cuts their header and first row alike. */
static struct dialect reconsider(struct cells start, const struct separator_fit fits[], size_t chosen)
{
    char rival = 0;
    for (size_t i = 0; candidates[chosen] && candidates[i] != ' '; i++) {
        const struct even_rows ours = fits[chosen].even, theirs = fits[i].even;
        if (!ours.end || theirs.first > ours.first || (i > chosen && fits[i].score))
            continue;
        const bool has_header = fits[chosen].score && !ours.starts_with_value,
                   is_spaces = candidates[chosen] == ' ',
                   is_longer = theirs.end >= ours.end && theirs.end - theirs.first > ours.end - ours.first;
        if (has_header ? is_spaces && theirs.end >= ours.first + 2 : is_longer)
            chosen = i, rival = 0;
        else if (is_spaces && theirs.end == ours.end &&
                 !(candidates[i] == '\t' && fits[chosen].splits_only_numbers))
            rival = candidates[i]; /* but among bare numbers, tabs and spaces are alike */
    }
    start.separator = candidates[chosen];
    struct dialect dialect = dialect_of(start, fits[chosen]);
    dialect.rival = rival;
    return dialect;
}

static struct dialect choose(struct cells start, const struct table_options *options, bool prefers_lines)
{
    const char decimal = options->decimal;
    struct separator_fit fits[COUNT_OF(candidates)] = {0};
    size_t best = 0;
    prefers_lines = prefers_lines && has_second_row(start);
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        start.separator = candidates[i];
        struct separator_fit fit = try_separator(start, options);
        if ((start.separator == ' ' && prefers_lines) ||
            (start.separator == decimal && decimal == ',' && fit.splits_only_numbers))
            continue;
        fits[i] = fit;
        best = fit.score > fits[best].score ? i : best;
    }
    if (!fits[best].score && prefers_lines) {
        start.separator = trailing_separator(start);
        return dialect_of(start, (struct separator_fit){0});
    }
    return reconsider(start, fits, fits[best].score ? best : first_that_cuts(start, decimal));
}

/* Passes over Excel's first line "sep=;", and returns its separator, or 0. */
static char take_sep_line(struct cells *start)
{
    const char *at = start->at + (*start->at == '"');
    if (strncasecmp(at, "sep=", 4) != 0 || !dialect_allows(at[4]))
        return 0;
    const char *rest = at + 5;
    if (strspn(rest, (char[]){at[4], '"', ',', ';', ' ', '\t', 0}) < strcspn(rest, "\r\n")) /* it is a row */
        return 0;
    start->in_row = true;
    cells_next(start);
    return at[4];
}

struct dialect dialect_find(const char *text, const struct table_options *options, bool prefers_lines,
                            bool takes_truths)
{
    struct cells start = cells_of(strncmp(text, "\ufeff", 3) == 0 ? text + 3 : text, 0);
    start.cell.unit = options->unit, start.cell.takes_truths = takes_truths;
    start.cell.missing = *options->missing ? options->missing : NULL;
    char declared = take_sep_line(&start);
    if (!options->has_separator && !declared)
        return choose(start, options, prefers_lines);
    start.separator = (char)(options->has_separator ? options->separator : declared);
    return dialect_of(start, try_separator(start, options));
}
