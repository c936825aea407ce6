/* The reader of text. Four bytes pick the options, and the rest is the file. Whatever is accepted must
 * - account for every row, as a title, the header, data or the footer;
 * - fill all of its array, and agree with the C library on each plain number;
 * - read the same with other line ends;
 * - read back the same, keys and all, once it is written. */
#include <stdlib.h>

#include "client/scanctl/array/runs.h"
#include "client/scanctl/text/encoding.h"
#include "client/scanctl/text/keys.h"
#include "client/scanctl/text/rewrite.h"
#include "client/scanctl/text/text.h"
#include "common/util.h"

#define ENSURE(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

struct reading {
    struct table table;
    struct text_keys texts;
    struct ndarray values, keys;
    scand_error err;
};

static void choose_options(const uint8_t *choices, struct table_options *table, struct text_options *options)
{
    static const char *const columns[] = {NULL, NULL, "1", "2", "a", "b", "#3", "2024"};
    static const char *const units[] = {NULL, NULL, "$", "Fr."};
    *table = (struct table_options){
        .keys = {columns[choices[0] & 7]},
        .key_count = columns[choices[0] & 7] != NULL,
        .has_separator = choices[1] & 4,
        .separator = ",;\t "[choices[1] & 3],
        .decimal = "\0\0.,"[choices[1] >> 3 & 3],
        .has_header = choices[2] & 4,
        .header = choices[2] & 4 ? choices[2] & 3 : 0,
        .header_end = choices[2] & 4 && choices[2] & 3 ? (choices[2] & 3) + (choices[3] >> 6 & 1) : 0,
        .missing = {choices[3] & 128 ? "-9" : NULL, "#"},
        .missing_count = choices[3] & 128 ? 2 : 0,
        .unit = units[choices[2] >> 6],
        .has_footer = choices[2] & 32,
        .footer = choices[2] & 32 ? choices[2] >> 3 & 3 : 0};
    const char *chosen[] = {columns[choices[0] >> 3 & 7], columns[choices[1] >> 5]};
    for (size_t i = 0; i < COUNT_OF(chosen); i++)
        if (chosen[i])
            table->columns[table->column_count++] = chosen[i];
    table->is_ragged = table->column_count && choices[0] & 64;
    *options =
        (struct text_options){.element = element_of_type(choices[3] & 16 ? choices[3] % TYPE_LIMIT : 0),
                              .empty_is_nan = choices[3] & 32,
                              .type_option = "--type",
                              .can_skip_missing = true,
                              .table = table,
                              .spelling = {.ignores_case = choices[0] & 128, .is_verbatim = true}};
}

/* The memory is of the exact size, so that the sanitizer sees any more being written. */
static bool read_text(struct reading *reading, const char *text, const struct text_options *options,
                      int poison)
{
    struct layout layout;
    *reading = (struct reading){0};
    if (text_measure(&reading->table, text, options, &layout, &reading->err) < 0)
        return false;
    text_keys_init(&reading->texts, &reading->table);
    uint64_t count = layout_count(&layout), rows = reading->table.rows;
    reading->values =
        (struct ndarray){layout, memset(malloc(layout_size(&layout)), poison, layout_size(&layout))};
    if (reading->table.last_key && count) {
        uint64_t *numbers = memset(malloc(rows * sizeof *numbers), poison, rows * sizeof *numbers);
        reading->keys = (struct ndarray){layout_vector(&reading->texts.element, rows), numbers};
        if (text_keys_parse(&reading->texts, &reading->table, numbers, rows, &reading->err) < 0)
            return false;
    }
    return values_parse(&reading->table, layout.element, reading->values.data, NULL, &reading->err) == 0 &&
           totals_check(&reading->table, &reading->values, true, &reading->err) == 0;
}

static void forget(struct reading *reading)
{
    text_close(&reading->table);
    text_keys_free(&reading->texts);
    free(reading->values.data);
    free(reading->keys.data);
}

static char *written(const struct reading *reading)
{
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    ENSURE(text_write(file, &reading->values, reading->keys.data ? &reading->keys : NULL, 0,
                      layout_count(&reading->values.layout)));
    fclose(file);
    return text;
}

static const char *key_at(const struct reading *reading, uint64_t row)
{
    return reading->texts.fields->texts + ((const uint64_t *)reading->keys.data)[row];
}

static void ensure_same(const struct reading *a, const struct reading *b)
{
    char *texts[] = {written(a), written(b)};
    ENSURE(a->values.layout.element == b->values.layout.element && strcmp(texts[0], texts[1]) == 0);
    for (uint64_t row = 0; a->keys.data && row < a->table.rows; row++)
        ENSURE(strcmp(key_at(a, row), key_at(b, row)) == 0);
    free(texts[0]);
    free(texts[1]);
}

static void ensure_no_row_is_lost(const struct table *table)
{
    uint64_t rows = 0, headers = 0;
    for (struct cells cells = table->dialect.start; cells_next_row(&cells); rows++)
        headers += cells.line == table->header.line;
    uint64_t below = rows - table->titles - headers;
    ENSURE(table->titles + headers <= rows && table->rows == below - min_u64(below, table->given->footer));
}

static void ensure_plain_numbers_are_right(const struct reading *reading)
{
    const struct table *table = &reading->table;
    uint32_t type = reading->values.layout.element->type;
    struct cells cells = table->body;
    for (uint64_t row = 0; row < table->rows && cells_next_row(&cells); row++) {
        while (cells_next(&cells) && cells.column <= table->column_count) {
            const struct table_column *column = &table->columns[cells.column - 1];
            if (!column->place || !cells.cell.is_plain || table_is_missing(table, &cells.cell) ||
                column->decimal != '.')
                continue;
            uint64_t index = row * table->values_per_row + column->place - 1;
            if (type == SCAND_F64)
                ENSURE(((double *)reading->values.data)[index] == strtod(cells.cell.start, NULL));
            if (type == SCAND_I64)
                ENSURE(((int64_t *)reading->values.data)[index] == strtoll(cells.cell.start, NULL, 10));
        }
    }
}

static void ensure_returns_are_found(const struct reading *reading)
{
    uint64_t first = 0;
    for (uint64_t i = 1; !first && i < reading->table.rows; i++)
        for (uint64_t j = 0; j < i && strcmp(key_at(reading, i), key_at(reading, i - 1)) != 0; j++)
            first = strcmp(key_at(reading, i), key_at(reading, j)) == 0 ? i : first;
    ENSURE(runs_first_repeat(&reading->keys) == first);
}

static void ensure_line_ends_do_not_matter(const struct reading *reading, const char *text)
{
    char *other = malloc(2 * strlen(text) + 1), *end = other;
    for (const char *at = text; *at; *end++ = *at++)
        if (*at == '\n' && (at == text || at[-1] != '\r'))
            *end++ = '\r';
    *end = 0;
    struct reading again;
    ENSURE(read_text(&again, other, reading->table.options, 0xff));
    ensure_same(reading, &again);
    forget(&again);
    free(other);
}

static void ensure_it_reads_back(const struct reading *reading)
{
    struct table_options plain = {.keys = {"1"},
                                  .key_count = reading->keys.data != NULL,
                                  .has_separator = true,
                                  .separator = ',',
                                  .decimal = '.', /* a key such as 2,5 would cast doubt on it */
                                  .has_header = true,
                                  .has_footer = true};
    struct text_options options = {.element = reading->values.layout.element,
                                   .empty_is_nan = true,
                                   .table = &plain,
                                   .spelling = reading->table.options->spelling};
    char *text = written(reading);
    struct reading again;
    ENSURE(read_text(&again, text, &options, 0xff));
    ENSURE(layout_count(&again.values.layout) == layout_count(&reading->values.layout));
    again.values.layout = reading->values.layout; /* a single row comes back as a vector */
    ensure_same(reading, &again);
    forget(&again);
    free(text);
}

/* Each row of data must gain its own number, in one column. */
static void ensure_appended_cells_line_up(const struct reading *reading)
{
    struct table table = reading->table;
    struct table_options given = *table.given;
    if (given.is_ragged || !table.body.separator || strchr(table.text, '"')) /* stray quotes may pair anew */
        return;
    given.appended[given.appended_count++] = "new", table.given = &given;
    int64_t *numbers = malloc((table.rows + 1) * sizeof *numbers);
    for (uint64_t row = 0; row < table.rows; row++)
        numbers[row] = (int64_t)row;
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    ENSURE(rewrite_table(file, &table,
                         &(struct ndarray){layout_vector(element_of_type(SCAND_I64), table.rows), numbers},
                         &(uint64_t){0}));
    fclose(file);
    struct cells before = table.body;
    const char *line = text;
    for (uint64_t row = 0, at = 1; row < table.rows && cells_next_row(&before); row++) {
        for (; at < before.line; at++) {
            line += strcspn(line, "\r\n");
            line += 1 + (line[0] == '\r' && line[1] == '\n');
        }
        const struct cell cell = cells_at(cells_row_at(line, at, before.separator), table.width + 1);
        ENSURE(cell.is_plain && cell.plain.digits == row);
    }
    free(text);
    free(numbers);
}

static void try_as_table(const uint8_t *choices, const char *text)
{
    struct table_options table;
    struct text_options options;
    struct reading reading;
    choose_options(choices, &table, &options);
    if (read_text(&reading, text, &options, 0)) {
        ensure_no_row_is_lost(&reading.table);
        ensure_plain_numbers_are_right(&reading);
        ensure_line_ends_do_not_matter(&reading, text);
        ensure_it_reads_back(&reading);
        ensure_appended_cells_line_up(&reading);
        if (reading.keys.data)
            ensure_returns_are_found(&reading);
    } else {
        ENSURE(reading.err.code == SCAND_ERR_INVALID && *reading.err.message);
    }
    forget(&reading);
}

static void try_as_keys(const uint8_t *choices, const char *text)
{
    const struct text_options options = {.keys = {true, choices[0] & 1, choices[0] & 2, choices[1] & 7}};
    struct reading reading = {0};
    struct layout layout;
    if (text_measure(&reading.table, text, &options, &layout, NULL) == 0) {
        text_keys_init(&reading.texts, &reading.table);
        uint64_t count = layout_count(&layout),
                 *numbers = reading.keys.data = malloc(count * sizeof *numbers);
        memset(numbers, 0xff, count * sizeof *numbers);
        ensure_no_row_is_lost(&reading.table);
        if (text_keys_parse(&reading.texts, &reading.table, numbers, count, NULL) == 0)
            for (uint64_t i = 0; i < count; i++)
                ENSURE(numbers[i] < reading.texts.dictionaries->size);
    }
    forget(&reading);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum { CHOICES = 4 };
    if (size < CHOICES)
        return 0;
    size -= CHOICES;
    char *text = memcpy(calloc(size + 1, 1), data + CHOICES, size);
    const char *encoding = encoding_declared(text);
    if (!encoding || encoding_to_utf8(encoding, &text, &size, NULL) == 0) {
        char *exact = strdup(text);
        (data[3] >> 6 == 3 ? try_as_keys : try_as_table)(data, exact);
        free(exact);
    }
    free(text);
    return 0;
}
