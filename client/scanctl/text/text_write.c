#include "client/scanctl/text/text.h"

#include <stdlib.h>
#include <unistd.h>

#include "client/scanctl/support/utf8.h"
#include "common/util.h"

/* The most that a key and a value add, unless the key is text. */
enum { STEP_MAX = (1 + ELEMENT_MAX_SIZE) * (NUMBER_TEXT_MAX + 1) };

struct text_writer {
    FILE *file;
    bool to_terminal;
    char chunk[128 * KIB];
};

/* Each of these takes the end of what the chunk holds, and returns the new one. */

/* A failure shows in ferror. */
static char *flush(struct text_writer *writer, char *end)
{
    fwrite(writer->chunk, 1, (size_t)(end - writer->chunk), writer->file);
    return writer->chunk;
}

static bool is_full(const struct text_writer *writer, const char *end)
{
    return (size_t)(writer->chunk + sizeof writer->chunk - end) < STEP_MAX;
}

/* A comma follows each field. */
static inline char *put_element(const struct element *element, const char *value, char *end)
{
    for (uint32_t i = 0; i < element->field_count; i++) {
        end = number_format(element->fields[i].type, value + element->fields[i].offset, end);
        *end++ = ',';
    }
    return end;
}

static char *put_unbounded(const struct element *element, const char *value, char *end)
{
    if (*(const int64_t *)value != (element->infinity > 0 ? INT64_MAX : INT64_MIN))
        return put_element(element, value, end);
    return stpcpy(end, element->infinity > 0 ? "inf," : "-inf,");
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

/* A key that starts with # would be read back as a comment. Some spreadsheets also cut at semicolons and
 * tabs, and would find a formula after one. */
static bool needs_quotes(const char *text)
{
    for (const char *at = text; (at = strpbrk(at, ";\t")); at++)
        if (starts_formula(at + 1 + strspn(at + 1, " ")))
            return true;
    return *text == '#' || strpbrk(text, ",\"\n");
}

/* An apostrophe keeps a spreadsheet from running a formula. A terminal gets no control characters. */
static char *put_text(struct text_writer *writer, const struct element *element, uint64_t value, char *end)
{
    const char *text = element->texts + (value & ~TEXT_AS_IS),
               separator = (char)(element->separator ? element->separator : ',');
    const bool is_as_is = value & TEXT_AS_IS;
    char *printable = writer->to_terminal ? malloc(4 * strlen(text) + 1) : NULL;
    if (printable)
        utf8_make_printable(text, printable);
    const char *at = printable ? printable : text;
    bool is_quoted = !is_as_is && (needs_quotes(at) || (*at && strchr(at, separator)));
    end = stpcpy(end, is_quoted ? "\"" : "");
    end = stpcpy(end, !is_as_is && !element->is_verbatim && is_formula(at) ? "'" : "");
    for (; *at; at++) {
        if (*at == '"' && is_quoted)
            *end++ = '"';
        *end++ = *at;
        if (is_full(writer, end))
            end = flush(writer, end);
    }
    free(printable);
    end = stpcpy(end, is_quoted ? "\"" : "");
    *end = separator;
    return end + 1;
}

/* In its new place, a cell must not be read back as a blank or as the start of a comment. */
static char *put_cell(struct text_writer *writer, const struct element *element, uint64_t value,
                      uint64_t column, uint64_t columns, char *end)
{
    const char first = element->texts[value & ~TEXT_AS_IS];
    if (!first && (columns == 1 || element->separator == ' '))
        end = stpcpy(end, "\"\"");
    return put_text(writer, element, first == '#' && column == 0 ? value & ~TEXT_AS_IS : value, end);
}

static char *put_key(struct text_writer *writer, const struct ndarray *keys, uint64_t row, char *end)
{
    const struct element *element = keys->layout.element;
    if (element->texts)
        return put_text(writer, element, ((const uint64_t *)keys->data)[row], end);
    return put_element(element, (const char *)keys->data + row * element->size, end);
}

bool text_write(FILE *file, const struct ndarray *array, const struct ndarray *keys, uint64_t first,
                uint64_t count)
{
    struct text_writer writer;
    writer.file = file;
    writer.to_terminal = (keys || array->layout.element->texts) && isatty(fileno(file));
    const struct layout *layout = &array->layout;
    const struct element *element = layout->element;
    uint64_t columns = layout->rank > 1 ? layout->extents[layout->rank - 1] : 1;
    char *end = stpcpy(writer.chunk, element->lead && count && !first ? element->lead : "");
    for (uint64_t i = 0, row = 0, column = first ? first % columns : 0; i < count; i++) {
        if (keys && column == 0)
            end = put_key(&writer, keys, row, end);
        const char *value = (const char *)array->data + i * element->size;
        end = element->texts      ? put_cell(&writer, element, *(const uint64_t *)value, column, columns, end)
              : element->infinity ? put_unbounded(element, value, end)
                                  : put_element(element, value, end);
        if (++column == columns) {
            end[-1] = '\n';
            row++, column = 0;
        }
        if (is_full(&writer, end)) {
            end = flush(&writer, end);
            if (ferror(file))
                return false;
        }
    }
    flush(&writer, end);
    return !ferror(file);
}
