#include "client/scanctl/text/text.h"

#include <unistd.h>

#include "client/scanctl/text/writer.h"

/* A separator follows each field. */
static inline char *put_element(struct text_writer *writer, const struct element *element, const char *value,
                                char *end)
{
    for (uint32_t i = 0; i < element->field_count; i++) {
        const char *texts = element->fields[i].texts;
        end = texts ? writer_put_text(writer, texts + ((const uint64_t *)value)[i], false, end)
                    : writer_put_number(element, i, value, end);
        *end++ = ',';
    }
    return end;
}

/* In its new place, a cell must not be read back as a blank or as the start of a comment. */
static char *put_cell(struct text_writer *writer, const char *texts, uint64_t value, uint64_t column,
                      uint64_t columns, char *end)
{
    const char *text = texts + (value & ~TEXT_AS_IS);
    if (!*text && (columns == 1 || writer->separator == ' '))
        end = stpcpy(end, "\"\"");
    end = writer_put_text(writer, text, value & TEXT_AS_IS && (*text != '#' || column), end);
    *end = writer->separator;
    return end + 1;
}

bool text_write(FILE *file, const struct ndarray *array, const struct ndarray *keys, uint64_t first,
                uint64_t count)
{
    const struct layout *layout = &array->layout;
    const struct element *element = layout->element, *key = keys ? keys->layout.element : NULL;
    const char *texts = element->fields->texts;
    struct text_writer writer;
    writer.file = file;
    writer.to_terminal = (key || texts) && isatty(fileno(file));
    writer.is_verbatim = (key ? key : element)->is_verbatim;
    writer.separator = (char)(element->separator ? element->separator : ',');
    uint64_t columns = layout->rank > 1 ? layout->extents[layout->rank - 1] : 1;
    if (key && count)
        columns = count / layout->extents[0];
    char *end = stpcpy(writer.chunk, element->lead && count && !first ? element->lead : "");
    for (uint64_t i = 0, row = 0, column = first ? first % columns : 0; i < count; i++) {
        if (key && column == 0)
            end = put_element(&writer, key, (const char *)keys->data + row * key->size, end);
        const char *value = (const char *)array->data + i * element->size;
        end = texts ? put_cell(&writer, texts, *(const uint64_t *)value, column, columns, end)
                    : put_element(&writer, element, value, end);
        if (++column == columns) {
            end[-1] = '\n';
            row++, column = 0;
        }
        if (writer_is_full(&writer, end)) {
            end = writer_flush(&writer, end);
            if (ferror(file))
                return false;
        }
    }
    writer_flush(&writer, end);
    return !ferror(file);
}
