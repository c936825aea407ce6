#include "client/scanctl/text.h"

#include <inttypes.h>

#include "client/scanctl/number.h"
#include "common/error.h"
#include "common/util.h"

/* Walks over the cells of a text. A line has one separator, so 1,5;2,5 is two cells and never four. */
struct cells {
    const char *start, *end; /* the current cell, without blanks around it */
    uint64_t line, column;   /* where it is, counting from 1 */
    const char *next;        /* the line's next cell, or NULL */
    const char *line_end;    /* before trailing blanks and separators */
    const char *next_line;
    char separator;
};

enum { BLANK = 1, MARK = 2, LINE_END = 4 };

static const unsigned char kinds[256] = {
    [' '] = BLANK,     ['\t'] = BLANK,    [','] = MARK,   [';'] = MARK,
    ['\n'] = LINE_END, ['\r'] = LINE_END, [0] = LINE_END,
};

static unsigned kind_of(char c)
{
    return kinds[(unsigned char)c];
}

static struct cells cells_of(const char *text)
{
    return (struct cells){.next_line = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text};
}

/* 0 if there is none. Blanks come last, since they also pad the other separators. */
static char separator_of(const char *start, const char *end)
{
    for (const char *candidate = ";,\t "; *candidate; candidate++)
        if (memchr(start, *candidate, (size_t)(end - start)))
            return *candidate;
    return 0;
}

/* Moves to the next line that has more than blanks and separators. */
static bool next_row(struct cells *cells)
{
    while (*cells->next_line) {
        const char *start = cells->next_line;
        while (kind_of(*start) == BLANK)
            start++;
        const char *end = start;
        unsigned seen = 0;
        for (; kind_of(*end) != LINE_END; end++)
            seen |= kind_of(*end);
        cells->next_line = end + (*end != 0) + (end[0] == '\r' && end[1] == '\n');
        cells->line++;

        while (end > start && kind_of(end[-1]))
            end--;
        if (end > start) {
            cells->next = start;
            cells->line_end = end;
            cells->separator = (char)(seen ? separator_of(start, end) : 0);
            cells->column = 0;
            return true;
        }
    }
    return false;
}

static bool next_cell(struct cells *cells)
{
    if (!cells->next && !next_row(cells))
        return false;
    const char *start = cells->next;
    while (kind_of(*start) == BLANK && (*start != cells->separator || *start == ' '))
        start++;
    const char *found =
        cells->separator ? memchr(start, cells->separator, (size_t)(cells->line_end - start)) : NULL;
    const char *end = found ? found : cells->line_end;
    while (end > start && kind_of(end[-1]) == BLANK)
        end--;
    cells->start = start;
    cells->end = end;
    cells->next = found ? found + 1 : NULL;
    cells->column++;
    return true;
}

int text_measure(const char *text, const struct text_options *options, struct layout *layout,
                 scand_error *err)
{
    uint64_t count = 0, rows = 0, wide_line = 0;
    bool all_integers = true;
    for (struct cells cells = cells_of(text); next_cell(&cells); count++) {
        rows += cells.column == 1;
        if (cells.column == 2)
            wide_line = cells.line;
        if (wide_line && rows > 1)
            return fail(err, SCAND_ERR_INVALID,
                        "line %" PRIu64
                        " has several cells, and is not the only line: tables are not supported; "
                        "give one row or one column of numbers, with no header or decimal commas",
                        wide_line);
        all_integers = all_integers && number_is_integer(cells.start, cells.end);
    }
    uint32_t type = options->type ? options->type : all_integers ? SCAND_I64 : SCAND_F64;
    *layout = (struct layout){.type = type, .rank = 1, .extents = {count}};
    return 0;
}

static const char *advice_for(const struct cells *cells)
{
    char value[sizeof(double[2])];
    if (number_parse(cells->start, cells->end, SCAND_C128, value, NULL) == 0)
        return "choose another type with --type";
    if (separator_of(cells->start, cells->end))
        return "use one kind of separator, a decimal point, and no thousands marks";
    return "give numbers only, with no header, quotes or units";
}

static int parse_cell(const struct cells *cells, const struct text_options *options, uint32_t type,
                      void *value, scand_error *err)
{
    static const char nan[] = "nan";
    scand_error cause;
    if (cells->start == cells->end) {
        if (options->empty_is_nan && number_parse(nan, nan + strlen(nan), type, value, NULL) == 0)
            return 0;
        return fail(err, SCAND_ERR_INVALID,
                    "line %" PRIu64 ": cell %" PRIu64
                    " is empty; fill it, or use --skip-nan with a float type",
                    cells->line, cells->column);
    }
    if (number_parse(cells->start, cells->end, type, value, &cause) == 0)
        return 0;
    return fail(err, SCAND_ERR_INVALID, "line %" PRIu64 ": %s; %s", cells->line, cause.message,
                advice_for(cells));
}

int text_parse(const char *text, const struct text_options *options, const struct layout *layout, void *data,
               scand_error *err)
{
    size_t size = scand_type_size(layout->type);
    char *value = data;
    for (struct cells cells = cells_of(text); next_cell(&cells); value += size)
        if (parse_cell(&cells, options, layout->type, value, err) < 0)
            return SCAND_ERR_INVALID;
    return 0;
}

bool text_write(FILE *file, const struct layout *layout, const void *data)
{
    char chunk[64 * KIB], *end = chunk;
    uint64_t count = layout_count(layout), size = scand_type_size(layout->type);
    for (uint64_t i = 0; i < count; i++) {
        end = number_format(layout->type, (const char *)data + i * size, end);
        *end++ = '\n';
        size_t used = (size_t)(end - chunk);
        if (sizeof chunk - used <= NUMBER_TEXT_MAX || i + 1 == count) {
            if (fwrite(chunk, 1, used, file) != used)
                return false;
            end = chunk;
        }
    }
    return true;
}
