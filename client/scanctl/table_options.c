#include "client/scanctl/table_options.h"

#include "client/scanctl/dialect.h"
#include "client/scanctl/report.h"
#include "common/util.h"

int table_options_add_column(struct table_options *options, const char *value)
{
    if (options->column_count == CHOSEN_COLUMNS_MAX)
        return complain(EXIT_USAGE,
                        "--column may be given %d times at most; without it, all columns are read",
                        CHOSEN_COLUMNS_MAX);
    options->columns[options->column_count++] = value;
    return 0;
}

int table_options_set_key_column(struct table_options *options, const char *value)
{
    options->key_column = value;
    return 0;
}

int table_options_set_separator(struct table_options *options, const char *value)
{
    static const struct {
        const char *name;
        char separator;
    } names[] = {{"comma", ','}, {"semicolon", ';'}, {"tab", '\t'},
                 {"\\t", '\t'},  {"space", ' '},     {"none", 0}};
    options->has_separator = true;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        options->separator = names[i].separator;
        if (strcmp(value, names[i].name) == 0)
            return 0;
    }
    options->separator = *value;
    if (value[1] || !dialect_allows(*value))
        return complain(
            EXIT_USAGE,
            "--separator cannot be '%s'; give one character that is no part of a number, such as , or "
            "';', or else tab, space or none",
            value);
    return 0;
}

int table_options_set_decimal(struct table_options *options, const char *value)
{
    options->decimal = *value;
    if (strcmp(value, ".") != 0 && strcmp(value, ",") != 0)
        return complain(EXIT_USAGE, "--decimal cannot be '%s'; give the decimal mark, which is . or ,",
                        value);
    return 0;
}

static bool is_count(const char *value, uint64_t *count)
{
    return number_parse(value, strchr(value, 0), SCAND_U64, count, NULL) == 0;
}

int table_options_set_header(struct table_options *options, const char *value)
{
    options->has_header = true;
    options->header = 0;
    if (strcmp(value, "none") != 0 && (!is_count(value, &options->header) || !options->header))
        return complain(EXIT_USAGE,
                        "--header cannot be '%s'; give the header's line, counting from 1, or none", value);
    return 0;
}

int table_options_set_footer(struct table_options *options, const char *value)
{
    options->has_footer = true;
    if (!is_count(value, &options->footer))
        return complain(EXIT_USAGE, "--footer cannot be '%s'; give how many rows to leave out at the end",
                        value);
    return 0;
}
