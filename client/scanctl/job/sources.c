/* The steps that open and read a job's files: its input, and its offsets, heads or keys. */
#include "client/scanctl/array/runs.h"
#include "client/scanctl/io/binary.h"
#include "client/scanctl/job/computation.h"
#include "client/scanctl/support/memory.h"
#include "client/scanctl/support/utf8.h"

static int input_failed(const struct input *input, const scand_error *err)
{
    const struct table *table = &input->table;
    bool shows_other_encoding = input->options.table && input->format == FORMAT_TEXT &&
                                !(utf8_is_valid(err->message) && utf8_is_valid(table->message_tail));
    return complain(EXIT_FAILED, "%s: %s%s%s", input->name, err->message, table->message_tail,
                    shows_other_encoding ? ". It is not UTF-8, so first give --encoding, such as windows-1252"
                                         : "");
}

static int open_file(const struct computation *c, struct input *input, const char *path,
                     const struct text_options *options)
{
    scand_error err;
    if (input_open(input, path, options, &err) < 0)
        return input_failed(input, &err);
    if (c->options.verbose && input->format == FORMAT_TEXT)
        text_report(&input->table, input->name);
    return 0;
}

int sources_open_input(struct computation *c)
{
    struct text_options text = {.element = element_of_type(c->options.types.in),
                                .empty_is_nan = c->options.flags & SCAND_SKIP_NAN,
                                .type_option = "--type",
                                .can_skip_missing = true};
    if (c->user.op)
        text = (struct text_options){.element = c->user.elements[USER_IN]};
    text.format = c->options.format;
    text.table = &c->options.table;
    text.spelling = c->options.spelling;
    if (open_file(c, &c->input, c->options.input, &text) != 0)
        return EXIT_FAILED;
    if (c->options.table_option && c->input.format != FORMAT_TEXT)
        return complain(EXIT_FAILED, "%s: it is not text, and %s is for tables of text", c->input.name,
                        c->options.table_option);
    return shape_choose_axis(&c->options, &c->input, &c->job.axis);
}

static int learn_length(struct input *input)
{
    scand_error err;
    if (input->length_is_open && binary_spool(input, memory_available(), &err) < 0)
        return input_failed(input, &err);
    return 0;
}

int sources_measure(struct computation *c)
{
    if (learn_length(&c->input) != 0)
        return EXIT_FAILED;
    const struct job_options *options = &c->options;
    const struct layout *whole = &c->input.whole;
    struct text_options text = {.element = element_of_type(options->marks_type),
                                .type_option = "--segments-type",
                                .spelling = options->spelling,
                                .keys = {.are_text = options->cut == BY_KEYS && !options->marks_type,
                                         .count = layout_count(whole),
                                         .is_vector = layout_squeezed(whole).rank < 2 || options->flattens,
                                         .may_have_header = table_has_header(&c->input.table)}};
    if (options->table.key_column)
        input_open_key_column(&c->marks, &c->input);
    else if (!options->marks)
        return 0;
    else if (open_file(c, &c->marks, options->marks, &text) != 0 || learn_length(&c->marks) != 0)
        return EXIT_FAILED;
    return shape_fit_marks(options, &c->input, &c->marks);
}

int sources_read(struct computation *c)
{
    scand_error err;
    c->input.runs_along_rows =
        c->job.axis + 1 == c->input.layout.rank && c->input.layout.element->field_count == 1;
    if (input_read(&c->input, scand_buffer_data(c->operands[VALUES].buffer), &err) < 0)
        return input_failed(&c->input, &err);
    if (c->marks.name && input_read(&c->marks, scand_buffer_data(c->operands[MARKS].buffer), &err) < 0)
        return input_failed(&c->marks, &err);
    return 0;
}

int sources_warn(struct computation *c)
{
    if (*c->input.table.totals_suspect)
        report("note: in %s, %s of totals, but was read as data; remove it, or give --footer 0 if it is data",
               c->input.name, c->input.table.totals_suspect);
    const struct dictionary *known = &c->marks.keys.dictionary;
    if (known->has_case_variants)
        report("note: in %s, the keys '%.60s' and '%.60s' differ only in case; if they are one, give "
               "--ignore-case",
               c->marks.name, known->texts + known->case_variants[0], known->texts + known->case_variants[1]);
    const struct job_array *keys = &c->operands[MARKS];
    bool is_one_line =
        layout_squeezed(&keys->layout).rank < 2 || (c->options.table.key_column && !c->job.axis);
    if (c->options.cut == BY_KEYS && is_one_line)
        runs_note_repeat(&(struct ndarray){keys->layout, scand_buffer_data(keys->buffer)}, c->marks.name);
    return 0;
}
