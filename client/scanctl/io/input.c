#include "client/scanctl/io/input.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "client/scanctl/binary/signature.h"
#include "client/scanctl/io/binary.h"
#include "client/scanctl/support/memory.h"
#include "client/scanctl/support/report.h"
#include "client/scanctl/support/utf8.h"
#include "client/scanctl/text/encoding.h"
#include "client/scanctl/text/rewrite.h"
#include "common/fold/types.h"
#include "common/util.h"

/* Appends up to `size` bytes of the file to the text. */
static int append_text(struct input *input, size_t size, scand_error *err)
{
    if (size > MIB && size > memory_available())
        return fail(err, SCAND_ERR_NO_MEMORY,
                    "it is too long for the memory that is free, and text does not stream; split it, or save "
                    "it as .npy");
    char *text = realloc(input->text, input->text_size + size + 1);
    if (!text)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory after %zu bytes", input->text_size);
    input->text = text;
    prefer_huge_pages(text, input->text_size + size);
    input->text_size += fread(text + input->text_size, 1, size, input->file);
    text[input->text_size] = 0;
    return ferror(input->file) ? cannot_read(err) : 0;
}

/* Reads a little at first, since the file may not be text, and then the rest of a regular file at once. */
static int read_more_text(struct input *input, scand_error *err)
{
    struct stat file;
    bool is_sized = input->text_size >= 64 * KIB && fstat(fileno(input->file), &file) == 0 &&
                    file.st_size > (off_t)input->text_size;
    return append_text(
        input, is_sized ? (size_t)file.st_size - input->text_size + 1 : max_u64(input->text_size, 64 * KIB),
        err);
}

static void take_as_keys(struct input *input, const struct table *table)
{
    text_keys_init(&input->keys, table);
    input->table_with_keys = table;
    input->stored.element = &input->keys.element;
}

/* Keys that are no table of the input's shape may be one for each place along its axis. But a row of
 * numbers is not one key. */
static bool measure_as_line(struct input *input)
{
    struct text_options options = input->options;
    struct table table;
    struct layout layout;
    struct cells row = table_first_row(&input->table);
    if (input->table.rows > 1 && cells_next(&row) && row.cell.is_plain && row.in_row)
        return false;
    options.keys.is_vector = true, options.keys.count = options.keys.line_length;
    if (text_measure(&table, input->text, &options, &layout, NULL) < 0 ||
        layout_count(&layout) != options.keys.count) {
        text_close(&table);
        return false;
    }
    text_close(&input->table);
    input->options = options, input->table = table, input->stored = layout;
    input->table.options = &input->options;
    return true;
}

static int measure_text(struct input *input, scand_error *err)
{
    const char *other = signature_explain_text(input->text);
    if (other)
        return fail(err, SCAND_ERR_INVALID, "it is %s", other);
    int status = text_measure(&input->table, input->text, &input->options, &input->stored, err);
    const struct wanted_keys *keys = &input->options.keys;
    if (keys->are_text && !keys->is_vector && (status < 0 || layout_count(&input->stored) != keys->count) &&
        measure_as_line(input))
        status = 0;
    if (keys->are_text)
        take_as_keys(input, &input->table);
    input->whole = input->stored;
    return status;
}

/* Reads to the end of the file, or stops at a NUL unless the encoding allows one. */
static int read_all_text(struct input *input, bool may_have_nul, scand_error *err)
{
    for (size_t checked = 0; !feof(input->file);) {
        if (!may_have_nul && memchr(input->text + checked, 0, input->text_size - checked))
            break;
        checked = input->text_size;
        if (read_more_text(input, err) < 0)
            return SCAND_ERR_SYSTEM;
    }
    return 0;
}

static int open_text(struct input *input, scand_error *err)
{
    if (read_more_text(input, err) < 0)
        return SCAND_ERR_SYSTEM;
    const struct table_options *given = input->options.table;
    const char *encoding = given && given->encoding ? given->encoding : encoding_declared(input->text);
    const char *other = input->options.other_encoding;
    if (read_all_text(input, encoding || other, err) < 0)
        return SCAND_ERR_INVALID;
    if (!encoding && other && (strlen(input->text) < input->text_size || !utf8_is_valid(input->text)))
        encoding = other;
    input->was_converted = encoding;
    if (encoding && encoding_to_utf8(encoding, &input->text, &input->text_size, err) < 0)
        return SCAND_ERR_INVALID;
    if (strlen(input->text) == input->text_size)
        return measure_text(input, err);
    const char *option = input->options.type_option;
    return fail(err, SCAND_ERR_INVALID,
                "it has a NUL byte, so it is neither .npy nor UTF-8 text; raw data needs a name that ends in "
                ".bin or .raw%s%s%s%s",
                given ? ", or --format raw" : "", option ? ", and " : "", option ? option : "",
                given ? "; text such as UTF-16LE needs --encoding" : "");
}

int input_open(struct input *input, const char *path, const struct text_options *options, scand_error *err)
{
    bool is_standard = strcmp(path, "-") == 0;
    *input = (struct input){.name = is_standard ? "standard input" : path,
                            .file = is_standard ? stdin : fopen(path, "re"),
                            .format = format_chosen(options->format, path),
                            .options = *options};
    int status = input->file ? binary_open(input, err) : fail(err, SCAND_ERR_SYSTEM, "cannot open: %m");
    if (status == 0 && input->format == FORMAT_TEXT)
        status = open_text(input, err);
    input->layout = input->whole;
    return status;
}

int input_measure_again(struct input *input, scand_error *err)
{
    text_close(&input->table);
    int status = measure_text(input, err);
    input->layout = input->whole;
    return status;
}

void input_retype(struct input *input, const struct element *element)
{
    if (input->format == FORMAT_TEXT)
        input->stored.element = element;
    else
        input->conversion.to = element;
    input->layout.element = input->whole.element = element;
}

void input_open_key_column(struct input *keys, struct input *table, bool for_each_element)
{
    *keys = (struct input){.name = table->name,
                           .format = FORMAT_TEXT,
                           .stored = for_each_element ? table->whole : layout_vector(NULL, table->table.rows),
                           .text = table->text,
                           .keeps_text = table->keeps_text};
    table->text = NULL;
    take_as_keys(keys, &table->table);
    keys->layout = keys->whole = keys->stored;
}

void input_flatten(struct input *input)
{
    input->layout = layout_vector(input->layout.element, layout_count(&input->layout));
}

void input_convert(struct input *input, uint32_t type)
{
    conversion_plan(&input->conversion, &input->layout, element_of_type(type), NULL);
    input->options.type_option = NULL; /* --type no longer applies */
}

bool input_pass_through(struct input *input, bool with_header)
{
    struct layout *layout = &input->layout;
    input->numbers = *layout;
    bool is_text = input->format == FORMAT_TEXT;
    if (is_text ? !input->options.stays_text : !input->conversion.to)
        return false;
    if (layout->element->field_count > 1 && (is_text || input->stored.element->type))
        layout->extents[layout->rank++] = layout->element->field_count;
    if (is_text) {
        cell_texts_init(&input->cells, &input->table, with_header);
        if (input->table.given->moves_whole_rows)
            layout->rank = 2, layout->extents[1] = input->cells.width;
        layout->element = &input->cells.element;
        layout->extents[0] += input->cells.has_header;
        return input->options.element;
    }
    if (input->whole.rank == 1)
        *layout = input->stored;
    layout->element = input->stored.element;
    layout->column_major = false;
    input->for_operator = input->conversion;
    input->conversion.to = NULL;
    return conversion_is_needed(&input->for_operator);
}

static int read_values(struct input *input, const struct layout *layout, void *data, scand_error *err)
{
    const struct element *element = layout->element;
    bool needs_mask = input->table.has_missing && input->options.empty_is_nan &&
                      type_info(element->type)->class < TYPE_FLOAT;
    if (needs_mask &&
        !(input->missing_mask = calloc(layout_count(&input->layout), sizeof *input->missing_mask)))
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for its missing values");
    int status = values_parse(&input->table, element, data, input->missing_mask, err);
    return status < 0
               ? status
               : totals_check(&input->table, &(struct ndarray){*layout, data}, input->runs_along_rows, err);
}

static int read_cells(struct input *input, void *data, void *tested, scand_error *err)
{
    if (tested && read_values(input, &input->numbers, tested, err) < 0)
        return SCAND_ERR_INVALID;
    return cell_texts_store(&input->cells, &input->table, data, err);
}

int input_read_and_convert(struct input *input, void *data, void *tested, scand_error *err)
{
    int status = 0;
    if (input->table_with_keys)
        status =
            text_keys_parse(&input->keys, input->table_with_keys, data, layout_count(&input->layout), err);
    else if (input->layout.element == &input->cells.element)
        status = read_cells(input, data, tested, err);
    else if (input->format == FORMAT_TEXT && input->table.given->fills)
        rewrite_number_cells(&input->table, data);
    else if (input->format == FORMAT_TEXT)
        status = read_values(input, &input->layout, data, err);
    else
        status = binary_read_whole(input, data, err);
    if (status == 0 && tested && input->format != FORMAT_TEXT)
        status = conversion_run(&input->for_operator, data, tested, 0, layout_count(&input->numbers), err);
    if (!input->keeps_text) {
        free(input->text);
        input->text = NULL;
    }
    return status;
}

int input_read(struct input *input, void *data, scand_error *err)
{
    return input_read_and_convert(input, data, NULL, err);
}

const char *input_place(const struct input *input, uint64_t position, char text[PLACE_TEXT_MAX])
{
    if (input->format == FORMAT_TEXT)
        return table_place_of_value(&input->table, position, text);
    sprintf(text, "element %" PRIu64, position);
    return text;
}

void input_close(struct input *input)
{
    text_close(&input->table);
    text_keys_free(&input->keys);
    cell_texts_free(&input->cells);
    if (input->file && input->file != stdin)
        fclose(input->file);
    free(input->text);
    free(input->dtype);
    free(input->missing_mask);
    *input = (struct input){0};
}
