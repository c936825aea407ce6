/* The steps that open and read a job's files: its input, and its marks. */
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
    int status = input_open(input, path, options, &err);
    if (input->table.text && options->stays_text && c->options.number_option && !c->user.op)
        return complain(
            EXIT_FAILED,
            "%s says how to read numbers, but from text to text the cells move as they are; leave it "
            "out, or write a binary file",
            c->options.number_option);
    if (status < 0)
        return input_failed(input, &err);
    if (c->options.verbose && input->format == FORMAT_TEXT)
        text_report(&input->table, input->name);
    return 0;
}

/* Positions leave the input unread, so it may hold anything, unless an operator tests it. */
static bool stays_text(const struct job_options *options)
{
    if (!job_options_move(options))
        return false;
    return options->wants_positions ? !options->op_file
                                    : format_chosen(options->out_format, options->output) == FORMAT_TEXT;
}

int sources_open_input(struct computation *c)
{
    const bool moves = job_options_move(&c->options);
    struct text_options text = {.element = element_of_type(c->options.types.in),
                                .empty_is_nan = c->options.flags & SCAND_SKIP_NAN,
                                .type_option = "--type",
                                .can_skip_missing = !moves};
    if (c->user.op)
        text = (struct text_options){.element = c->user.elements[USER_IN]};
    text.is_moved = moves && !(c->options.wants_positions && c->user.op);
    text.stays_text = stays_text(&c->options);
    text.is_only_tested = moves && c->user.op && (text.stays_text || c->options.wants_positions);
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
                                .takes_truths = options->cut == BY_MASK,
                                .type_option = options->marks_type_option,
                                .spelling = options->spelling,
                                .keys = {.are_text = options->cut == BY_KEYS && !options->marks_type,
                                         .count = layout_count(whole),
                                         .is_vector = layout_squeezed(whole).rank < 2 || options->flattens,
                                         .may_have_header = table_has_header(&c->input.table)}};
    if (options->table.key_column)
        input_open_key_column(&c->marks, &c->input);
    else if (options->marks &&
             (open_file(c, &c->marks, options->marks, &text) != 0 || learn_length(&c->marks) != 0))
        return EXIT_FAILED;
    if (job_options_move(options))
        return choice_fit(c);
    return c->marks.name ? shape_fit_marks(options, &c->input, &c->marks) : 0;
}

int sources_read(struct computation *c)
{
    scand_error err;
    void *values = operand_array(&c->operands[VALUES]).data, *marks = operand_array(&c->operands[MARKS]).data;
    c->input.runs_along_rows = !job_options_move(&c->options) && c->job.axis + 1 == c->input.layout.rank &&
                               c->input.layout.element->field_count == 1;
    if (c->operands[VALUES].buffer &&
        input_read_and_convert(&c->input, values, c->marks.name ? NULL : marks, &err) < 0)
        return input_failed(&c->input, &err);
    if (c->marks.name && input_read(&c->marks, marks, &err) < 0)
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
