/* The steps that open and read a job's files: its input, and its marks. */
#include "client/scanctl/array/runs.h"
#include "client/scanctl/io/binary.h"
#include "client/scanctl/job/computation.h"
#include "client/scanctl/support/memory.h"
#include "client/scanctl/support/utf8.h"

int input_failed(const struct input *input, const scand_error *err)
{
    const struct table *table = &input->table;
    bool shows_other_encoding = input->options.table && input->format == FORMAT_TEXT &&
                                !(utf8_is_valid(err->message) && utf8_is_valid(table->message_tail));
    return complain(EXIT_FAILED, "%s: %s%s%s", input->name, err->message, table->message_tail,
                    shows_other_encoding ? ". It is not UTF-8, so first give --encoding, such as windows-1252"
                                         : "");
}

static int open_source(const struct computation *c, struct input *input, const char *path,
                       const struct text_options *options)
{
    scand_error err;
    int status = input_open(input, path, options, &err);
    if (input->table.text && options->stays_text && c->options.number_option && !c->user.op &&
        !c->options.table.fills)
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
        return options->table.fills;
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
    text.needs_no_axis = moves || c->options.flattens;
    text.keeps_integers = c->options.flags & SCAND_EXACT && !text.element;
    text.stays_text = stays_text(&c->options);
    text.operator_takes_nan = c->user.op && (moves ? text.stays_text || c->options.wants_positions
                                                   : c->options.flags & SCAND_SKIP_NAN);
    text.format = c->options.format;
    text.table = &c->options.table;
    text.spelling = c->options.spelling;
    if (open_source(c, &c->input, c->options.input, &text) != 0)
        return EXIT_FAILED;
    if (c->options.table_option && c->input.format != FORMAT_TEXT)
        return complain(EXIT_FAILED, "%s: it is not text, and %s is for tables of text", c->input.name,
                        c->options.table_option);
    if (c->user.op && c->options.flags & SCAND_SKIP_NAN && c->input.format != FORMAT_TEXT)
        return complain(EXIT_USAGE,
                        "--skip-nan goes with --op-file only for the missing values of text; have load "
                        "return the identity for a NaN");
    c->input.keeps_text = table_is_rewritten(&c->options.table);
    return shape_choose_axis(&c->options, &c->input, &c->job.axis);
}

int sources_learn_length(struct input *input)
{
    scand_error err;
    if (input->length_is_open && binary_spool(input, memory_available(), &err) < 0)
        return input_failed(input, &err);
    return 0;
}

int sources_measure(struct computation *c)
{
    if (sources_learn_length(&c->input) != 0)
        return EXIT_FAILED;
    const struct job_options *options = &c->options;
    const struct layout *whole = &c->input.whole;
    const uint64_t length = computation_line_length(c);
    const bool is_vector = layout_squeezed(&c->input.layout).rank < 2 || !computation_allows_own_cuts(c);
    struct text_options text = {
        .element = element_of_type(options->marks_type),
        .takes_truths = options->cut == BY_MASK,
        .type_option = options->marks_type_option,
        .spelling = options->spelling,
        .keys = {.are_text = (options->cut == BY_KEYS || options->cut == BY_GROUPS) && !options->marks_type,
                 .count = computation_allows_own_cuts(c) ? layout_count(whole) : length,
                 .line_length = length,
                 .is_vector = is_vector,
                 .may_have_header = table_has_header(&c->input.table)}};
    if (options->table.key_count)
        input_open_key_column(&c->marks, &c->input, options->flattens || c->job.axis);
    else if (options->marks &&
             (open_source(c, &c->marks, options->marks, &text) != 0 || sources_learn_length(&c->marks) != 0))
        return EXIT_FAILED;
    if (job_options_move(options))
        return choice_fit(c);
    return c->marks.name ? shape_fit_marks(c) : 0;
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

static void note_case_variants(const struct input *marks)
{
    for (uint32_t i = 0; i < marks->keys.element.field_count; i++) {
        const struct dictionary *known = &marks->keys.dictionaries[i];
        if (known->has_case_variants)
            report("note: in %s, the keys '%.60s' and '%.60s' differ only in case; if they are one, give "
                   "--ignore-case",
                   marks->name, known->texts + known->case_variants[0],
                   known->texts + known->case_variants[1]);
    }
}

static void note_repeat(const struct computation *c)
{
    char text[KEY_TEXT_MAX];
    const struct ndarray keys = operand_array(&c->operands[MARKS]);
    const uint64_t index = layout_squeezed(&keys.layout).rank < 2 ? runs_first_repeat(&keys) : 0;
    if (index)
        report("note: in %s, the key '%s' comes back in a later run; to have each key once, give %s in place "
               "of %s",
               c->marks.name, runs_key_text(&keys, index, text),
               c->options.marks ? "--groups" : "--group-column", c->options.cut_option);
}

/* Numbers are easily taken for their groups' places, as in a bincount. */
static void note_hidden_order(const struct computation *c)
{
    const struct ndarray keys = operand_array(&c->operands[RUN_KEYS]);
    if (c->totals.name && c->totals.format != FORMAT_TEXT &&
        (keys.layout.element->fields->texts || !runs_rise(&keys)))
        report("note: %s has no keys, and its groups are in the order of their first appearance in %s; text "
               "output has the keys",
               c->totals.name, c->marks.name);
}

int sources_warn(struct computation *c)
{
    if (*c->input.table.totals_suspect)
        report("note: in %s, %s of totals, but was read as data; remove it, or give --footer 0 if it is data",
               c->input.name, c->input.table.totals_suspect);
    const uint64_t formulas = c->scanned.formulas;
    if (formulas)
        report("note: %" PRIu64
               " cell%s of %s that a spreadsheet would run as a formula got an apostrophe or "
               "quotes; --verbatim leaves such cells as they are",
               formulas, formulas == 1 ? "" : "s", c->input.name);
    note_case_variants(&c->marks);
    if (c->options.cut == BY_KEYS)
        note_repeat(c);
    if (c->options.cut == BY_GROUPS)
        note_hidden_order(c);
    return 0;
}
