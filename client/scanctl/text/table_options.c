#include "client/scanctl/text/table_options.h"

#include "client/scanctl/support/report.h"
#include "client/scanctl/text/dialect.h"
#include "client/scanctl/text/encoding.h"
#include "client/scanctl/text/notation.h"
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

int table_options_add_missing(struct table_options *options, const char *value)
{
    const char **mark = options->missing;
    while (*mark)
        mark++;
    if (mark == options->missing + MISSING_MARKS_MAX)
        return complain(EXIT_USAGE, "--missing may be given %d times at most", MISSING_MARKS_MAX);
    *mark = value;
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

static bool is_count(const char *text, const char *end, uint64_t *count)
{
    return number_parse(text, end, SCAND_U64, count, NULL) == 0;
}

int table_options_set_header(struct table_options *options, const char *value)
{
    const char *dash = strchrnul(value, '-');
    options->has_header = true;
    if (strcmp(value, "none") == 0 ||
        (is_count(value, dash, &options->header) &&
         is_count(*dash ? dash + 1 : value, strchr(value, 0), &options->header_end) && options->header &&
         options->header <= options->header_end && options->header_end < UINT64_MAX))
        return 0;
    return complain(EXIT_USAGE,
                    "--header cannot be '%s'; give the header's line, counting from 1, or its lines, such as "
                    "1-2, or none",
                    value);
}

int table_options_set_footer(struct table_options *options, const char *value)
{
    options->has_footer = true;
    if (!is_count(value, strchr(value, 0), &options->footer))
        return complain(EXIT_USAGE, "--footer cannot be '%s'; give how many rows to leave out at the end",
                        value);
    return 0;
}

int table_options_set_unit(struct table_options *options, const char *value)
{
    options->unit = value;
    if (!notation_allows_unit(value))
        return complain(EXIT_USAGE,
                        "--unit cannot be '%s'; give what stands beside the numbers, such as '$', %% or kg",
                        value);
    return 0;
}

int table_options_set_encoding(struct table_options *options, const char *value)
{
    options->encoding = value;
    if (!encoding_is_known(value))
        return complain(EXIT_USAGE,
                        "--encoding cannot be '%s'; give one that iconv -l lists, such as windows-1252",
                        value);
    return 0;
}

int table_options_set_ragged(struct table_options *options, const char *value)
{
    (void)value;
    options->is_ragged = true;
    return 0;
}
