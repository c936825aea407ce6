/* Not getopt_long: it takes abbreviations, which the next new option would break. */
#include "client/scanctl/job_options.h"

#include <stdio.h>

#include "client/scanctl/number.h"
#include "client/scanctl/report.h"
#include "common/util.h"

enum option {
    OUTPUT,
    OP,
    OP_FILE,
    INIT,
    TYPE,
    ACC_TYPE,
    OUT_TYPE,
    ENGINE,
    SOCKET,
    TOTALS,
    AXIS,
    SEGMENT_LENGTH,
    OFFSETS,
    HEADS,
    KEYS,
    SEGMENTS_TYPE,
    EXCLUSIVE,
    REVERSE,
    SKIP_NAN,
    VERBOSE,
    OPTION_LIMIT
};

static const struct {
    const char *name;
    bool takes_value, scan_only;
    uint32_t job_flag;
    enum cut_by cut;
} table[OPTION_LIMIT] = {
    [OUTPUT] = {"--output", .takes_value = true},
    [OP] = {"--op", .takes_value = true},
    [OP_FILE] = {"--op-file", .takes_value = true},
    [INIT] = {"--init", .takes_value = true},
    [TYPE] = {"--type", .takes_value = true},
    [ACC_TYPE] = {"--acc-type", .takes_value = true},
    [OUT_TYPE] = {"--out-type", .takes_value = true},
    [ENGINE] = {"--engine", .takes_value = true},
    [SOCKET] = {"--socket", .takes_value = true},
    [TOTALS] = {"--totals", .takes_value = true, .scan_only = true},
    [AXIS] = {"--axis", .takes_value = true},
    [SEGMENT_LENGTH] = {"--segment-length", .takes_value = true, .cut = BY_LENGTH},
    [OFFSETS] = {"--offsets", .takes_value = true, .cut = BY_OFFSETS},
    [HEADS] = {"--heads", .takes_value = true, .cut = BY_HEADS},
    [KEYS] = {"--keys", .takes_value = true, .cut = BY_KEYS},
    [SEGMENTS_TYPE] = {"--segments-type", .takes_value = true},
    [EXCLUSIVE] = {"--exclusive", .scan_only = true, .job_flag = SCAND_EXCLUSIVE},
    [REVERSE] = {"--reverse", .scan_only = true, .job_flag = SCAND_REVERSE},
    [SKIP_NAN] = {"--skip-nan", .job_flag = SCAND_SKIP_NAN},
    [VERBOSE] = {.name = "--verbose"},
};

/* OPTION_LIMIT if there is none such. Sets *value if one is attached, as in --op=max and -oFILE. */
static enum option find_option(const char *argument, const char **value)
{
    if (argument[1] == 'o') {
        *value = argument[2] ? argument + 2 : NULL;
        return OUTPUT;
    }
    size_t length = strcspn(argument, "=");
    *value = argument[length] ? argument + length + 1 : NULL;
    enum option option = 0;
    while (option < OPTION_LIMIT &&
           (strncmp(table[option].name, argument, length) != 0 || table[option].name[length]))
        option++;
    return option;
}

/* Takes the option at **at, and moves *at to its value if that is the next argument. */
static int take_option(char ***at, const char *given[], struct job_options *options)
{
    const char *argument = **at, *value;
    enum option option = find_option(argument, &value);
    if (option == OPTION_LIMIT)
        return complain(EXIT_USAGE, "there is no option '%s'; see scanctl --help", argument);
    if (table[option].scan_only && options->kind != SCAND_SCAN)
        return complain(EXIT_USAGE, "%s is for scan, not reduce", table[option].name);
    if (!table[option].takes_value && value)
        return complain(EXIT_USAGE, "%s takes no value", table[option].name);
    if (!value)
        value = table[option].takes_value ? *++*at : argument;
    if (!value || !*value)
        return complain(EXIT_USAGE, "%s needs a value", argument);
    /* A second of these would be meant to add to the first, not to replace it. */
    if (option == AXIS && given[AXIS])
        return complain(EXIT_USAGE, "--axis is given twice; a job runs along one axis, or along all");
    if (table[option].cut && options->cut)
        return complain(EXIT_USAGE, "%s and %s both cut the input into segments; give one",
                        options->cut_option, table[option].name);
    if (table[option].cut) {
        options->cut = table[option].cut;
        options->cut_option = table[option].name;
        options->marks = option == SEGMENT_LENGTH ? NULL : value;
    }
    given[option] = value;
    options->flags |= table[option].job_flag;
    return 0;
}

static const char *op_name(uint32_t number)
{
    return op_numbered(number) ? op_numbered(number)->name : NULL;
}

static const char *engine_name(uint32_t engine)
{
    static const char *const names[] = {
        [SCAND_ENGINE_AUTO] = "auto", [SCAND_ENGINE_CPU] = "cpu", [SCAND_ENGINE_GPU] = "gpu"};
    return engine < COUNT_OF(names) ? names[engine] : NULL;
}

/* If the option was given, stores the number, from `first` on, that `name_of` gives that name. */
static bool choose(const char *given[], enum option option, const char *(*name_of)(uint32_t), uint32_t first,
                   uint32_t *chosen)
{
    if (!given[option])
        return true;
    char choices[256] = "";
    for (*chosen = first; name_of(*chosen); ++*chosen) {
        if (strcmp(name_of(*chosen), given[option]) == 0)
            return true;
        size_t used = strlen(choices);
        snprintf(choices + used, sizeof choices - used, " %s", name_of(*chosen));
    }
    report("%s cannot be '%s'; choose one of:%s%s", table[option].name, given[option], choices,
           option == OP ? ", or give your own with --op-file" : "");
    return false;
}

static bool is_a(uint32_t type, const char *text, void *value)
{
    return number_parse(text, strchr(text, 0), type, value, NULL) == 0;
}

static int interpret_shape(const char *given[], struct job_options *options)
{
    const char *axis = given[AXIS], *length = given[SEGMENT_LENGTH];
    options->flattens = axis && strcmp(axis, "all") == 0;
    options->has_axis = axis && !options->flattens;
    if (options->has_axis && !is_a(SCAND_I32, axis, &options->axis))
        return complain(EXIT_USAGE, "--axis cannot be '%s'; give a number, such as 0 or -1, or all", axis);
    if (length && (!is_a(SCAND_U64, length, &options->segment_length) || options->segment_length == 0))
        return complain(EXIT_USAGE, "--segment-length cannot be '%s'; give a whole number from 1 to 2^64 - 1",
                        length);
    if (given[SEGMENTS_TYPE] && !options->marks)
        return complain(EXIT_USAGE, "--segments-type is for the file of --offsets, --heads or --keys");
    return 0;
}

static int check_op_file(const char *given[])
{
    static const char *const conflicts[OPTION_LIMIT] = {
        [OP] = "each picks the operator, so give one",
        [TYPE] = "the input's type is what load takes, or else combine",
        [ACC_TYPE] = "the accumulator's type is what combine returns",
        [OUT_TYPE] = "the result's type is what store returns, or else combine",
        [SKIP_NAN] = "have load return the identity for a NaN",
    };
    for (enum option option = 0; given[OP_FILE] && option < OPTION_LIMIT; option++)
        if (given[option] && conflicts[option])
            return complain(EXIT_USAGE, "%s does not go with --op-file: %s", table[option].name,
                            conflicts[option]);
    return 0;
}

static int check_standard_input(const struct job_options *options)
{
    const char *const files[][2] = {{options->input, "the input"},
                                    {options->marks, options->cut_option},
                                    {options->op_file, "--op-file"}};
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

static int interpret(const char *given[], struct job_options *options)
{
    uint32_t op = SCAND_SUM->number;
    if (check_op_file(given) != 0 || !choose(given, OP, op_name, 0, &op) ||
        !choose(given, ENGINE, engine_name, 0, &options->engine) ||
        !choose(given, TYPE, scand_type_name, 1, &options->types.in) ||
        !choose(given, SEGMENTS_TYPE, scand_type_name, 1, &options->marks_type) ||
        !choose(given, ACC_TYPE, scand_type_name, 1, &options->types.acc) ||
        !choose(given, OUT_TYPE, scand_type_name, 1, &options->types.out))
        return EXIT_USAGE;
    options->op = op_numbered(op);
    if (given[INIT] && options->op->rules & OP_POSITIONS)
        return complain(EXIT_USAGE, "%s takes no --init, which would have no position", options->op->name);
    options->op_file = given[OP_FILE];
    options->output = given[OUTPUT];
    options->totals = given[TOTALS];
    options->init = given[INIT];
    options->socket = given[SOCKET];
    options->verbose = given[VERBOSE];
    return interpret_shape(given, options) != 0 ? EXIT_USAGE : check_standard_input(options);
}

int job_options_parse(uint32_t kind, char **arguments, struct job_options *options)
{
    const char *given[OPTION_LIMIT] = {[OUTPUT] = "-"}, *file = NULL;
    bool only_files = false;
    *options = (struct job_options){.kind = kind};
    for (char **at = arguments; *at; at++) {
        if (only_files || **at != '-' || strcmp(*at, "-") == 0) {
            if (file)
                return complain(EXIT_USAGE, "'%s' would be a second input; name an output with -o", *at);
            file = *at;
        } else if (strcmp(*at, "--") == 0) {
            only_files = true;
        } else if (take_option(&at, given, options) != 0) {
            return EXIT_USAGE;
        }
    }
    options->input = file ? file : "-";
    return interpret(given, options);
}
