#include "client/scanctl/cells.h"

#include <string.h>

enum { CONTENT, BLANK, MARK, LINE_END };

static unsigned kind_of(char c)
{
    static const unsigned char kinds[256] = {
        [' '] = BLANK,     ['\t'] = BLANK,    [','] = MARK,   [';'] = MARK,
        ['\n'] = LINE_END, ['\r'] = LINE_END, [0] = LINE_END,
    };
    return kinds[(unsigned char)c];
}

/* Blanks come last, since they also pad the other separators. */
char cells_separator_in(const char *start, const char *end)
{
    for (const char *candidate = ";,\t "; *candidate; candidate++)
        if (memchr(start, *candidate, (size_t)(end - start)))
            return *candidate;
    return 0;
}

struct dialect cells_dialect_of(const char *text)
{
    struct cells cells = cells_of(text, (struct dialect){0});
    if (!cells_next_row(&cells))
        return cells.dialect;
    return (struct dialect){.separator = cells_separator_in(cells.next, cells.line_end)};
}

struct cells cells_of(const char *text, struct dialect dialect)
{
    bool has_byte_order_mark = strncmp(text, "\xef\xbb\xbf", 3) == 0;
    return (struct cells){.dialect = dialect, .next_line = has_byte_order_mark ? text + 3 : text};
}

static bool is_padding(const struct cells *cells, char c)
{
    return c == ' ' || (c == '\t' && cells->dialect.separator != '\t');
}

bool cells_next_row(struct cells *cells)
{
    while (*cells->next_line) {
        const char *start = cells->next_line, *end = start;
        bool has_content = false;
        for (; kind_of(*end) != LINE_END; end++)
            has_content |= kind_of(*end) == CONTENT;
        cells->next_line = end + (*end != 0) + (end[0] == '\r' && end[1] == '\n');
        cells->line++;
        if (!has_content)
            continue;
        while (*start == ' ')
            start++;
        while (end[-1] == ' ')
            end--;
        cells->next = start;
        cells->line_end = end;
        cells->column = 0;
        return true;
    }
    return false;
}

bool cells_next(struct cells *cells)
{
    const char *start = cells->next;
    if (!start)
        return false;
    while (start < cells->line_end && is_padding(cells, *start))
        start++;
    const char *end = start;
    while (end < cells->line_end && *end != cells->dialect.separator)
        end++;
    cells->next = end < cells->line_end ? end + 1 : NULL;
    while (end > start && is_padding(cells, end[-1]))
        end--;
    cells->start = start;
    cells->end = end;
    cells->column++;
    return true;
}
