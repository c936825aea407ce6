#include "client/scanctl/text/cells.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "client/scanctl/text/notation.h"
#include "common/util.h"

static bool is_line_end(char c)
{
    return c == '\n' || c == '\r' || !c;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

/* `end` is where a line ends. */
static void pass_line(struct cells *cells, const char *end)
{
    cells->at = end + (*end != 0) + (end[0] == '\r' && end[1] == '\n');
    cells->line_at++;
    cells->in_row = false;
}

static const char *line_end_after(const char *at)
{
    return at + strcspn(at, "\r\n");
}

/* ---- Rows ---- */

size_t sheet_error_size(const char *text)
{
    if (*text != '#' || (isascii(text[1]) && !isupper(text[1])))
        return 0;
    size_t size = 1;
    while (!strchr(" \t\r\n,;|\"", text[size]))
        if (islower((unsigned char)text[size++]))
            return 0;
    return size > 2 ? size : 0;
}

/* Without punctuation, as in Turkish's #YOK, an error looks like the comment #TIME; comments.c decides. */
bool cells_starts_with_hash(const struct cells *cells, const char *at)
{
    if (*at != '#')
        return false;
    size_t error = sheet_error_size(at), size = strcspn(at, (char[]){'\r', '\n', cells->separator, 0});
    return !(error && strcspn(at, "!?/\r\n") < error) &&
           !notation_is_missing(
               &(struct cell){.start = at, .end = at + size, .missing = cells->cell.missing});
}

/* "# 5,6" and "#note" are comments. "#1001,5" may well be a row, and "#,name" a header. */
static bool is_comment(const struct cells *cells, const char *at)
{
    const char separator = cells->separator;
    if (!cells_starts_with_hash(cells, at))
        return false;
    if (!separator || at[1] == '#' || at[1] == ' ')
        return true;
    if (at[1] == separator || (separator != ' ' && at[1 + strspn(at + 1, "0123456789")] == separator))
        return false;
    for (bool starts_cell = false; !is_line_end(*at); at++) {
        if (starts_cell && is_digit(*at))
            return false;
        starts_cell = *at == separator || (starts_cell && !isalpha((unsigned char)*at));
    }
    return true;
}

/* The end of a line of only blanks, separators and empty quotes, or NULL. "" alone is an empty cell. */
static const char *blank_line_end(const char *at, char separator)
{
    bool has_quotes = false, has_separator = false;
    for (; !is_line_end(*at); at++) {
        if (at[0] == '"' && at[1] == '"' && at[2] != '"')
            at++, has_quotes = true;
        else if (*at == separator || *at == ',' || *at == ';')
            has_separator = true;
        else if (!is_blank(*at))
            return NULL;
    }
    return has_separator || !has_quotes ? at : NULL;
}

bool cells_next_comment(struct cells *cells, struct cells *line)
{
    while (cells_next(cells))
        continue;
    for (const char *end; *cells->at && (end = blank_line_end(cells->at, cells->separator));
         pass_line(cells, end))
        cells->blank_lines++;
    const char *first = cells->at;
    while (*first == ' ')
        first++;
    if (!is_comment(cells, first))
        return false;
    cells->comment = first + 1, cells->comment_line = cells->line_at;
    if (line) {
        *line = *cells;
        line->at = first, line->line = cells->line_at, line->column = 0, line->in_row = true;
    }
    pass_line(cells, line_end_after(first));
    return true;
}

bool cells_seek_row(struct cells *cells)
{
    while (cells_next_comment(cells, NULL))
        continue;
    return *cells->at;
}

/* ---- Cells ---- */

static bool separates(char c, char separator)
{
    return c == separator || (separator == ' ' && c == '\t');
}

static const char *skip_padding(const char *at, char separator)
{
    while (*at == ' ' || (*at == '\t' && separator != '\t'))
        at++;
    return at;
}

/* Text that was copied from a web page has these. */
static bool is_no_break_space(const char *at)
{
    return at[0] == '\xc2' && at[1] == '\xa0';
}

/* Concatenated files have these in the middle. */
static bool is_byte_order_mark(const char *at)
{
    return at[0] == '\xef' && at[1] == '\xbb' && at[2] == '\xbf';
}

static void trim(struct cell *cell)
{
    const char *start = cell->start, *end = cell->end;
    while (start < end && (is_blank(*start) || is_no_break_space(start) || is_byte_order_mark(start)))
        start += is_blank(*start) ? 1 : is_no_break_space(start) ? 2 : 3;
    while (start < end && (is_blank(end[-1]) || (end - start > 1 && is_no_break_space(end - 2))))
        end -= is_blank(end[-1]) ? 1 : 2;
    cell->start = start, cell->end = end;
}

/* Returns what follows the cell. NULL if the quote at `open` is not closed where a cell can end: it is then
 * text like any other. */
static const char *cut_quoted(struct cells *cells, const char *open)
{
    const char *close = open + 1;
    uint64_t lines = 0;
    for (; *close != '"' || close[1] == '"'; close += 1 + (*close == '"')) {
        if (!*close)
            return NULL;
        lines += *close == '\n' || (*close == '\r' && close[1] != '\n');
    }
    const char *next = cells->separator == ' ' ? close + 1 : skip_padding(close + 1, cells->separator);
    if (!is_line_end(*next) && !separates(*next, cells->separator))
        return NULL;
    cells->cell.start = open + 1, cells->cell.end = close, cells->cell.is_quoted = true;
    cells->line_at += lines;
    return next;
}

static const char *cut_bare(struct cells *cells, const char *start)
{
    const char *end = start;
    const char separator = cells->separator;
    /* Line ends and tabs are all at most '\r', so the first test passes most bytes. */
    while (((unsigned char)*end > '\r' && *end != separator) ||
           (!is_line_end(*end) && !separates(*end, separator)))
        end++;
    cells->cell.start = start, cells->cell.end = end, cells->cell.is_quoted = false;
    return end;
}

void cells_cut(struct cells *cells)
{
    struct cell *cell = &cells->cell;
    const char *start = skip_padding(cells->at, cells->separator);
    const char *next = *start == '"' ? cut_quoted(cells, start) : NULL;
    if (!next)
        next = cut_bare(cells, start);
    trim(cell);
    cell_lex(cell);
    if (cells->separator == ' ')
        next = skip_padding(next, ' ');
    if (is_line_end(*next))
        pass_line(cells, next);
    else
        cells->at = next + (cells->separator != ' ');
}

struct cell cells_at(struct cells row, uint64_t column)
{
    while (cells_next(&row))
        if (row.column == column)
            return row.cell;
    return (struct cell){.start = row.at, .end = row.at};
}

struct row_width cells_width(struct cells row)
{
    uint64_t filled = 0;
    while (cells_next(&row))
        if (cell_size(&row.cell))
            filled = row.column;
    return (struct row_width){row.column, filled};
}

char *cell_copy(const struct cell *cell, char *text, size_t room)
{
    for (const char *at = cell->start, *last = text + room - 1; at < cell->end && text < last; at++) {
        *text++ = (char)(*at == '\r' ? '\n' : *at);
        at += cell->is_quoted && (*at == '"' || (at[0] == '\r' && at[1] == '\n'));
    }
    *text = 0;
    return text;
}

int cell_size_shown(const struct cell *cell)
{
    size_t size = min_u64(cell_size(cell), 40);
    for (int i = 0; i < 3 && size < cell_size(cell) && (cell->start[size] & 0xc0) == 0x80; i++)
        size--; /* not within a character */
    return (int)size;
}

bool cell_is_one_of(const struct cell *cell, const char *const words[])
{
    for (; *words; words++)
        if (strlen(*words) == cell_size(cell) && strncasecmp(cell->start, *words, cell_size(cell)) == 0)
            return true;
    return false;
}
