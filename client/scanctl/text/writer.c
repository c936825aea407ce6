#include "client/scanctl/text/writer.h"

#include <ctype.h>
#include <stdlib.h>

#include "client/scanctl/support/utf8.h"
#include "client/scanctl/text/notation.h"

char *writer_flush(struct text_writer *writer, char *end)
{
    fwrite(writer->chunk, 1, (size_t)(end - writer->chunk), writer->file);
    return writer->chunk;
}

/* A sign without a letter, as in -5%, starts no formula. */
static bool may_have_formula(const struct cell *cell)
{
    if (cell->is_plain || !cell_size(cell))
        return false;
    if (strchr("=@", *cell->start) || cell_has(cell, ';') || cell_has(cell, '\t'))
        return true;
    for (const char *at = cell->start; at < cell->end && strchr("+-", *cell->start); at++)
        if (isalpha((unsigned char)*at))
            return !notation_classify(cell);
    return false;
}

static bool starts_formula(const char *text)
{
    return *text && strchr("=+-@", *text) && text[1];
}

/* A signed number is no formula to a spreadsheet, but -inf is one. */
static bool is_formula(const char *text)
{
    if (!starts_formula(text))
        return false;
    const char *end = strchr(text, 0);
    bool is_number = strchr("+-", *text) && is_digit(end[-1]) &&
                     (number_is_spelt(text, end) || !text[1 + strspn(text + 1, "0123456789.,")]);
    return !is_number;
}

bool writer_has_escaped(const char *text)
{
    return *text == '\'' && is_formula(text + 1);
}

/* Some spreadsheets also cut at semicolons and tabs, and would find a formula after one. */
static bool hides_formula(const char *text)
{
    for (const char *at = text; (at = strpbrk(at, ";\t")); at++)
        if (starts_formula(at + 1 + strspn(at + 1, " ")))
            return true;
    return false;
}

bool cell_has_formula(const struct cell *cell)
{
    if (!may_have_formula(cell))
        return false;
    char *text = strndup(cell->start, cell_size(cell));
    bool has_formula = !text || is_formula(text) || (!cell->is_quoted && hides_formula(text));
    free(text);
    return has_formula;
}

/* A key that starts with # would be read back as a comment, and a;1 before ,5 as a and 1,5. */
static bool needs_quotes(const char *text)
{
    return *text == '#' || strpbrk(text, ",;\t\"\n");
}

char *writer_put_text(struct text_writer *writer, const char *text, bool is_as_is, char *end)
{
    char *printable = writer->to_terminal ? malloc(4 * strlen(text) + 1) : NULL;
    if (printable)
        utf8_make_printable(text, printable);
    const char *at = printable ? printable : text;
    bool is_quoted = !is_as_is && (needs_quotes(at) || (*at && strchr(at, writer->separator)));
    end = stpcpy(end, is_quoted ? "\"" : "");
    end = stpcpy(end, !is_as_is && !writer->is_verbatim && is_formula(at) ? "'" : "");
    for (; *at; at++) {
        if (*at == '"' && is_quoted)
            *end++ = '"';
        *end++ = *at;
        if (writer_is_full(writer, end))
            end = writer_flush(writer, end);
    }
    free(printable);
    return stpcpy(end, is_quoted ? "\"" : "");
}
