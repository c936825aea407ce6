#include "client/scanctl/job/job_options.h"

#include <string.h>
#include <strings.h>

#include "client/scanctl/array/number.h"
#include "client/scanctl/job/commands.h"
#include "client/scanctl/support/report.h"
#include "client/scanctl/text/encoding.h"
#include "client/scanctl/text/notation.h"
#include "client/scanctl/text/table.h"
#include "common/util.h"

static const uint32_t job_flags[OPTION_LIMIT] = {[EXCLUSIVE] = SCAND_EXCLUSIVE,
                                                 [REVERSE] = SCAND_REVERSE,
                                                 [SKIP_NAN] = SCAND_SKIP_NAN,
                                                 [EXACT] = SCAND_EXACT};
static const enum cut_by cuts[OPTION_LIMIT] = {[SEGMENT_LENGTH] = BY_LENGTH,
                                               [OFFSETS] = BY_OFFSETS,
                                               [HEADS] = BY_HEADS,
                                               [KEYS] = BY_KEYS,
                                               [KEY_COLUMN] = BY_KEYS,
                                               [GROUPS] = BY_GROUPS,
                                               [GROUP_COLUMN] = BY_GROUPS,
                                               [MASK] = BY_MASK,
                                               [INDEX] = BY_INDEX};

static const struct job_command {
    const char *name;
    uint32_t kind;
    enum option marks_type;
    const char *needs; /* or NULL */
} job_commands[] = {
    {"scan", SCAND_SCAN, SEGMENTS_TYPE, NULL},
    {"reduce", SCAND_REDUCE, SEGMENTS_TYPE, NULL},
    {"select", SCAND_SELECT, MASK_TYPE, "--mask FILE, or an --op-file that defines keep"},
    {"take", SCAND_COPY, INDEX_TYPE, "--index FILE, with the positions to take"},
    {"repeat", SCAND_REPEAT, SEGMENTS_TYPE,
     "--offsets FILE, with where each element's copies start, and then where the last end"},
};

static bool is_a(uint32_t type, const char *text, void *value)
{
    return number_parse(text, strchr(text, 0), type, value, NULL) == 0;
}

/* Refuses a value that is not valid, and says what is `wanted`. */
static int check_value(enum option option, const char *value, bool is_valid, const char *wanted)
{
    return is_valid ? 0
                    : complain(EXIT_USAGE, "%s cannot be '%s'; give %s", job_option_specs[option].name, value,
                               wanted);
}

/* ---- Tables of text ---- */

static int add_to_list(enum option option, const char *value, const char **list, uint32_t *count,
                       uint32_t limit)
{
    if (*count == limit)
        return complain(EXIT_USAGE, "%s may be given %u times at most%s", job_option_specs[option].name,
                        limit, option == COLUMN ? "; without it, all columns are read" : "");
    list[(*count)++] = value;
    return 0;
}

static bool parse_separator(const char *value, char *separator)
{
    static const struct {
        const char *name;
        char separator;
    } names[] = {{"comma", ','}, {"semicolon", ';'}, {"tab", '\t'},
                 {"\\t", '\t'},  {"space", ' '},     {"none", 0}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        *separator = names[i].separator;
        if (strcmp(value, names[i].name) == 0)
            return true;
    }
    *separator = *value;
    return !value[1] && dialect_allows(*value);
}

/* "3" or "1-2". */
static bool parse_lines(const char *value, uint64_t *first, uint64_t *last)
{
    const char *dash = strchrnul(value, '-');
    return number_parse(value, dash, SCAND_U64, first, NULL) == 0 &&
           is_a(SCAND_U64, *dash ? dash + 1 : value, last) && *first && *first <= *last && *last < UINT64_MAX;
}

static int take_table_option(enum option option, const char *value, struct table_options *table)
{
    switch (option) {
    case COLUMN:
    case TEST_COLUMN:
        return add_to_list(option, value, table->columns, &table->column_count, CHOSEN_COLUMNS_MAX);
    case KEY_COLUMN:
    case GROUP_COLUMN:
        return add_to_list(option, value, table->keys, &table->key_count, KEY_COLUMNS_MAX);
    case APPEND:
        return add_to_list(option, value, table->appended, &table->appended_count, CHOSEN_COLUMNS_MAX);
    case MISSING:
        return add_to_list(option, value, table->missing, &table->missing_count, MISSING_MARKS_MAX);
    case SEPARATOR:
        table->has_separator = true;
        return check_value(
            option, value, parse_separator(value, &table->separator),
            "one character that is no part of a number, such as , or ';', or else tab, space or none");
    case DECIMAL:
        table->decimal = *value;
        return check_value(option, value, !value[1] && strchr(".,", *value),
                           "the decimal mark, which is . or ,");
    case HEADER:
        table->has_header = true;
        return check_value(option, value,
                           strcmp(value, "none") == 0 ||
                               parse_lines(value, &table->header, &table->header_end),
                           "the header's line, counting from 1, or its lines, such as 1-2, or none");
    case FOOTER:
        table->has_footer = true;
        return check_value(option, value, is_a(SCAND_U64, value, &table->footer),
                           "how many rows to leave out at the end");
    case UNIT:
        table->unit = value;
        return check_value(option, value, notation_allows_unit(value),
                           "what stands beside the numbers, such as '$', % or kg");
    case ENCODING:
        table->encoding = value;
        return check_value(option, value, encoding_is_known(value),
                           "one that iconv -l lists, such as windows-1252");
    default:
        return 0;
    }
}

/* ---- The whole command line ---- */

static int take_option(enum option option, const char *value, struct job_options *options)
{
    const char *name = job_option_specs[option].name;
    const bool names_keys = option == KEY_COLUMN || option == GROUP_COLUMN;
    if (cuts[option] && options->cut && options->cut_option != name)
        return complain(EXIT_USAGE, "%s and %s both cut the input into segments; give one",
                        options->cut_option, name);
    if (cuts[option]) {
        options->cut = cuts[option];
        options->cut_option = name;
        options->marks = option == SEGMENT_LENGTH || names_keys ? NULL : value;
    }
    options->flags |= job_flags[option];
    if (option == TYPE || option == DECIMAL || option == UNIT || option == MISSING)
        options->number_option = name;
    if ((option < COLUMN || option > ENCODING) && !names_keys && option != APPEND && option != FILL)
        return 0;
    options->table_option = name;
    return take_table_option(option, value, &options->table);
}

static int interpret_shape(const char *const *given, struct job_options *options)
{
    const char *axis = given[AXIS], *length = given[SEGMENT_LENGTH];
    options->flattens = axis && strcmp(axis, "all") == 0;
    options->has_axis = axis && !options->flattens;
    if (options->has_axis && !is_a(SCAND_I32, axis, &options->axis))
        return complain(EXIT_USAGE, "--axis cannot be '%s'; give a number, such as 0 or -1, or all", axis);
    if (length && (!is_a(SCAND_U64, length, &options->segment_length) || options->segment_length == 0))
        return complain(EXIT_USAGE, "--segment-length cannot be '%s'; give a whole number from 1 to 2^64 - 1",
                        length);
    if (given[RAGGED] && !given[COLUMN])
        return complain(EXIT_USAGE, "--ragged is for the cells after a --column; choose one");
    if (given[SEGMENTS_TYPE] && !options->marks)
        return complain(EXIT_USAGE,
                        "--segments-type is for the file of --offsets, --heads, --keys or --groups");
    return 0;
}

static int check_select(const char *const *given, const struct job_options *options)
{
    if (given[MASK_TYPE] && !given[MASK])
        return complain(EXIT_USAGE, "--mask-type is for the file of --mask");
    if (given[TEST_COLUMN] && !given[OP_FILE])
        return complain(EXIT_USAGE, "--test-column is for the keep of --op-file");
    if (given[TEST_COLUMN] && (given[COLUMN] || options->flattens))
        return complain(EXIT_USAGE, "--test-column keeps whole rows, so it takes no --column or --axis all");
    if (given[TEST_COLUMN] && !given[POSITIONS] &&
        format_chosen(options->out_format, options->output) != FORMAT_TEXT)
        return complain(EXIT_USAGE,
                        "--test-column writes rows as text; for a binary file, take the --positions");
    if (given[OP_FILE] && options->axis)
        return complain(
            EXIT_USAGE,
            "--axis %d does not go with --op-file, which tests rows, or with --axis all each element",
            options->axis);
    for (enum option option = TYPE; !options->input && option <= ENCODING; option++)
        if (given[option] && !(option == AXIS && options->flattens))
            return complain(
                EXIT_USAGE,
                "%s is for the input, and not for the mask; leave it out, or name the input, which may be -",
                job_option_specs[option].name);
    return 0;
}

/* `reasons` has one for each option that does not go with `other`. */
static int check_conflicts(const char *const *given, enum option other,
                           const char *const reasons[OPTION_LIMIT])
{
    for (enum option option = 0; given[other] && option < OPTION_LIMIT; option++)
        if (given[option] && reasons[option])
            return complain(EXIT_USAGE, "%s does not go with %s: %s", job_option_specs[option].name,
                            job_option_specs[other].name, reasons[option]);
    return 0;
}

static int check_op_file(const char *const *given)
{
    static const char *const reasons[OPTION_LIMIT] = {
        [MASK] = "each says what to keep, so give one",
        [OP] = "each picks the operator, so give one",
        [TYPE] = "the input's type is what load takes, or else combine or keep",
        [EXACT] = "only sum and mean can be exact",
        [ACC_TYPE] = "the accumulator's type is what combine returns",
        [OUT_TYPE] = "the result's type is what store returns, or else combine",
    };
    return check_conflicts(given, OP_FILE, reasons);
}

static int check_rewriting(const char *const *given, const struct job_options *options)
{
    static const char copies[] = "that copies cells as they are, and computes nothing";
    static const char *const with_fill[OPTION_LIMIT] = {[OP] = copies,
                                                        [OP_FILE] = copies,
                                                        [INIT] = copies,
                                                        [INITS] = copies,
                                                        [EXCLUSIVE] = copies,
                                                        [TYPE] = copies,
                                                        [ACC_TYPE] = copies,
                                                        [OUT_TYPE] = copies,
                                                        [DECIMAL] = copies,
                                                        [UNIT] = copies,
                                                        [TOTALS] = copies,
                                                        [EXACT] = copies,
                                                        [AXIS] = "that fills columns"};
    static const char *const with_append[OPTION_LIMIT] = {[RAGGED] =
                                                              "the new cells would not be in one column"};
    if (check_conflicts(given, FILL, with_fill) != 0 || check_conflicts(given, APPEND, with_append) != 0)
        return EXIT_USAGE;
    if (table_is_rewritten(&options->table) &&
        format_chosen(options->out_format, options->output) != FORMAT_TEXT)
        return complain(EXIT_USAGE, "%s writes a table of text; name another output, such as a .csv file",
                        given[FILL] ? "--fill" : "--append");
    return 0;
}

static int check_inits(const char *const *given, const struct job_options *options)
{
    if ((given[INIT] || given[INITS]) && options->op->rules & OP_NO_INIT)
        return complain(EXIT_USAGE, "%s takes no %s, which would have no %s", options->op->name,
                        given[INIT] ? "--init" : "--inits",
                        options->op->rules & OP_POSITIONS ? "position" : "weight");
    if (given[INIT] && given[INITS] && options->cut != BY_GROUPS)
        return complain(EXIT_USAGE, "--init and --inits both say what to fold in first; give one");
    return 0;
}

static int check_standard_input(const struct job_options *options)
{
    const char *const files[][2] = {{options->input, "the input"},
                                    {options->marks, options->cut_option},
                                    {options->op_file, "--op-file"},
                                    {options->inits, "--inits"}};
    const char *reader = NULL;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (!files[i][0] || strcmp(files[i][0], "-") != 0)
            continue;
        if (reader)
            return complain(EXIT_USAGE, "%s and %s cannot both be standard input; put one in a file", reader,
                            files[i][1]);
        reader = files[i][1];
    }
    return 0;
}

/* Text under such a name would open in no program, and might replace the workbook that it came from. */
static int check_output_name(const char *option, const char *path)
{
    static const char *const others[] = {".xlsx", ".xls", ".ods",  ".npz", ".zip", ".gz",      ".bz2", ".xz",
                                         ".zst",  ".h5",  ".hdf5", ".nc",  ".mat", ".parquet", ".pkl"};
    const char *extension = path ? strrchr(path, '.') : NULL;
    for (size_t i = 0; extension && i < COUNT_OF(others); i++)
        if (strcasecmp(extension, others[i]) == 0)
            return complain(
                EXIT_USAGE,
                "%s cannot write a %s file; name a .csv, .npy or .bin file, or pipe the result on", option,
                extension);
    return 0;
}

static int interpret(const struct arguments *arguments, const struct job_command *command,
                     struct job_options *options)
{
    const char *const *given = arguments->given;
    uint32_t op = (given[FILL] ? SCAND_MAX : SCAND_SUM)->number; /* see rewrite_number_cells */
    if (command->needs && !options->marks && !given[OP_FILE])
        return complain(EXIT_USAGE, "%s needs %s", command->name, command->needs);
    if (check_op_file(given) != 0 || !subcommand_choose(arguments, OP, &op) ||
        !subcommand_choose(arguments, ENGINE, &options->engine) ||
        !subcommand_choose(arguments, FORMAT, &options->format) ||
        !subcommand_choose(arguments, OUT_FORMAT, &options->out_format) ||
        !subcommand_choose(arguments, TYPE, &options->types.in) ||
        !subcommand_choose(arguments, (int)command->marks_type, &options->marks_type) ||
        !subcommand_choose(arguments, ACC_TYPE, &options->types.acc) ||
        !subcommand_choose(arguments, OUT_TYPE, &options->types.out))
        return EXIT_USAGE;
    if ((!given[OUT_FORMAT] && check_output_name("-o", given[OUTPUT]) != 0) ||
        check_output_name("--totals", given[TOTALS]) != 0)
        return EXIT_USAGE;
    options->op = op_numbered(op);
    options->op_file = given[OP_FILE];
    options->output = given[OUTPUT] ? given[OUTPUT] : "-";
    options->totals = given[TOTALS];
    options->init = given[INIT];
    options->inits = given[INITS];
    options->socket = given[SOCKET];
    options->table.fills = !given[FILL] ? FILL_NOT : given[REVERSE] ? FILL_FROM_BELOW : FILL_FROM_ABOVE;
    options->table.is_ragged = given[RAGGED];
    options->table.moves_whole_rows = given[TEST_COLUMN];
    options->verbose = given[VERBOSE];
    options->spelling = (struct key_spelling){given[IGNORE_CASE], given[VERBATIM]};
    options->wants_positions = given[POSITIONS];
    options->marks_type_option = job_option_specs[command->marks_type].name;
    if (interpret_shape(given, options) != 0 || check_inits(given, options) != 0 ||
        check_rewriting(given, options) != 0 ||
        (options->kind == SCAND_SELECT && check_select(given, options) != 0))
        return EXIT_USAGE;
    return check_standard_input(options);
}

int job_options_parse(struct arguments *arguments, struct job_options *options)
{
    const struct job_command *command = job_commands;
    while (strcmp(command->name, arguments->command) != 0)
        command++;
    *options = (struct job_options){.command = command->name, .kind = command->kind};
    const char *value, *file = NULL;
    for (int option; (option = subcommand_next_argument(arguments, &value)) != ARGUMENTS_END;) {
        if (option == ARGUMENT_OPERAND && file)
            return complain(EXIT_USAGE, "'%s' would be a second input; name an output with -o", value);
        if (option == ARGUMENT_OPERAND)
            file = value;
        else if (option == ARGUMENT_BAD || take_option((enum option)option, value, options) != 0)
            return EXIT_USAGE;
    }
    options->input = file || (arguments->given[MASK] && arguments->given[POSITIONS]) ? file : "-";
    return interpret(arguments, command, options);
}
