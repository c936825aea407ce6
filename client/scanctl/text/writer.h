/* Buffers text on its way to a file, and keeps users' text from being misread there. Each function takes the
 * end of what the chunk holds, and returns the new one. A failure shows in ferror. */
#ifndef SCANCTL_WRITER_H
#define SCANCTL_WRITER_H

#include <stdio.h>

#include "client/scanctl/array/array.h"
#include "client/scanctl/text/cells.h"
#include "common/util.h"

struct text_writer {
    FILE *file;
    bool to_terminal; /* which gets no control characters */
    bool is_verbatim; /* otherwise an apostrophe keeps a spreadsheet from running a formula */
    char separator;
    char chunk[128 * KIB];
};

char *writer_flush(struct text_writer *writer, char *end);

/* Until it is, there is room for a key and a record of numbers, with their separators. */
static inline bool writer_is_full(const struct text_writer *writer, const char *end)
{
    return (size_t)(writer->chunk + sizeof writer->chunk - end) <
           (2 + ELEMENT_MAX_SIZE) * (size_t)(NUMBER_TEXT_MAX + 1);
}

/* One field of a value of that element. */
static inline char *writer_put_number(const struct element *element, uint32_t field, const char *value,
                                      char *end)
{
    if (element->infinity && *(const int64_t *)value == (element->infinity > 0 ? INT64_MAX : INT64_MIN))
        return stpcpy(end, element->infinity > 0 ? "inf" : "-inf");
    return number_format(element->fields[field].type, value + element->fields[field].offset, end);
}

/* A cell's text. Unless it `is_as_is`, it gets the quotes and the apostrophe that it needs. */
char *writer_put_text(struct text_writer *writer, const char *text, bool is_as_is, char *end);

/* Whether the text is a formula behind the apostrophe that writer_put_text gives it. */
bool writer_has_escaped(const char *text);

/* Whether a spreadsheet may run the cell, or part of it, if it is written as it came. */
bool cell_has_formula(const struct cell *cell);

#endif
