/* Random tables, saved in random ways, must read back as what went in. */
#include <iconv.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "tests/support/test.h"
#include "tests/unit/table_rig.h"

#define ANY(...) ((const char *[]){__VA_ARGS__}[test_random_below(COUNT_OF(((const char *[]){__VA_ARGS__})))])

enum { MAX_ROWS = 12, MAX_COLUMNS = 5 };

/* Each is written in three ways; the first is for the command line. */
static const char *const names[MAX_COLUMNS][3] = {{"city", "City", " CITY "},
                                                  {"größe", "Größe", "GRÖßE"},
                                                  {"rain_mm", "Rain mm", "rain MM "},
                                                  {"price,_net", "Price, net", "PRICE, NET"},
                                                  {"note", "Note", " note"}};

/* A key, and how it prints. */
static const char *const keys[][2] = {{"Paris", "Paris"},
                                      {"New York", "New York"},
                                      {"Doe, J.", "\"Doe, J.\""},
                                      {"007", "007"},
                                      {"Zürich", "Zürich"},
                                      {"a;b", "\"a;b\""},
                                      {"5\" nail", "\"5\"\" nail\""},
                                      {"two\nlines", "\"two lines\""}};

struct saving {
    FILE *file;
    const char *separator, *line_end, *decimal, *thousands, *minus;
    bool quotes_all, pads, trails;
};

static struct saving draw_saving(void)
{
    struct saving saving = {.separator = ANY(",", ";", "\t", " "),
                            .line_end = ANY("\n", "\r\n", "\r"),
                            .decimal = ANY(".", ","),
                            .minus = ANY("-", "-", "\u2013"),
                            .quotes_all = one_in(4),
                            .pads = one_in(4),
                            .trails = one_in(5)};
    saving.thousands = one_in(2) ? "" : ANY(*saving.decimal == '.' ? "," : ".", "\u00a0", "'");
    return saving;
}

static void put_cell(const struct saving *saving, const char *text, bool is_first)
{
    fprintf(saving->file, "%s%s", is_first ? "" : saving->separator, !is_first && saving->pads ? " " : "");
    const char *quote = saving->quotes_all || strpbrk(text, "\"\n") || strstr(text, saving->separator) ||
                                (*saving->separator == ' ' && (!*text || strpbrk(text, ",;")))
                            ? "\""
                            : "";
    fputs(quote, saving->file);
    for (; *text; text++)
        fputs(*text == '"' ? "\"\"" : *text == '\n' ? saving->line_end : (char[]){*text, 0}, saving->file);
    fputs(quote, saving->file);
}

static void end_row(const struct saving *saving)
{
    fprintf(saving->file, "%s%s", saving->trails ? saving->separator : "", saving->line_end);
    if (one_in(8))
        fprintf(saving->file, "%s%s", ANY("", "  ", saving->separator, "# checked, 2nd time"),
                saving->line_end);
}

/* Two decimal places prove the decimal mark, and so does a million. */
static void put_number(const struct saving *saving, long hundredths, bool is_whole, bool is_first)
{
    char digits[32], text[96], *end = stpcpy(text, hundredths < 0 ? saving->minus : "");
    for (int i = 0, count = sprintf(digits, "%ld", labs(hundredths) / 100); i < count; i++)
        end += sprintf(end, "%s%c", i && (count - i) % 3 == 0 ? saving->thousands : "", digits[i]);
    if (!is_whole)
        sprintf(end, "%s%02ld", saving->decimal, labs(hundredths) % 100);
    put_cell(saving, text, is_first);
}

static long draw_hundredths(bool is_whole, bool is_large)
{
    long magnitude = (long)test_random_below(one_in(2) ? 1000 : 100000000) + (is_large ? 100000000 : 0) + 1;
    return (one_in(3) ? -1 : 1) * (is_whole ? (magnitude + 99) / 100 * 100 : magnitude);
}

struct plan {
    unsigned rows, columns, value_column, key_column; /* there is no key column if the two are one */
    bool has_header, by_name, is_whole;
};

static void put_heading(const struct saving *saving, const struct plan *plan)
{
    if (*saving->separator == ';' && one_in(4))
        fprintf(saving->file, "sep=;%s", saving->line_end);
    if (plan->has_header && one_in(2)) {
        fputs(ANY("Report", "Rain, by day; all of it", "Sales of March"), saving->file);
        for (unsigned i = one_in(2) ? 1 : plan->columns; i < plan->columns; i++)
            fputs(saving->separator, saving->file);
        fprintf(saving->file, "%s%s", saving->line_end, plan->by_name && one_in(2) ? "" : saving->line_end);
    }
    for (unsigned i = 0; plan->has_header && i < plan->columns; i++)
        put_cell(saving, names[i][1 + one_in(2)], i == 0);
    if (plan->has_header)
        end_row(saving);
}

/* Such a row would be refused as a total. */
static bool sums_rows_above(const long *values, unsigned row)
{
    for (unsigned first = 0; first < row; first++) {
        long sum = 0;
        for (unsigned last = first; last < row; last++)
            if ((sum += values[last]) == values[row])
                return true;
    }
    return false;
}

/* Writes to `want` what the rows should read back as. */
static void put_rows(const struct saving *saving, const struct plan *plan, FILE *want)
{
    unsigned large_row = (unsigned)test_random_below(plan->rows);
    long values[MAX_ROWS];
    fputs(plan->is_whole ? "i64:" : "f64:", want);
    for (unsigned row = 0; row < plan->rows; row++) {
        do
            values[row] = draw_hundredths(plan->is_whole, row == large_row);
        while (sums_rows_above(values, row));
        long value = values[row];
        const char *const *key = keys[test_random_below(COUNT_OF(keys))];
        while (!plan->has_header && row == 1 && *key[0] == '0') /* below a word, that suggests a header */
            key = keys[test_random_below(COUNT_OF(keys))];
        for (unsigned i = 0; i < plan->columns; i++) {
            if (i == plan->value_column)
                put_number(saving, value, plan->is_whole, i == 0);
            else if (i == plan->key_column)
                put_cell(saving, key[0], i == 0);
            else
                put_cell(saving,
                         ANY("2024-01-31", "31.01.2024", "ok", "so, \"so\"\n3,4", "x; y", "NA", i ? "" : "-"),
                         i == 0);
        }
        end_row(saving);
        bool has_key = plan->key_column != plan->value_column;
        fprintf(want, " %s%s%.12g", has_key ? key[1] : "", has_key ? "," : "", (double)value / 100);
    }
}

static size_t encode(const char *encoding, char *text, size_t size, char *bytes, size_t room)
{
    char mark[] = "\ufeff", *from = mark, *to = bytes;
    size_t mark_size = *encoding == 'W' || (encoding[4] == '8' && one_in(2)) ? 0 : 3;
    iconv_t converter = iconv_open(encoding, "UTF-8");
    REQUIRE(iconv(converter, &from, &mark_size, &to, &room) == 0 &&
            iconv(converter, &text, &size, &to, &room) == 0);
    iconv_close(converter);
    return (size_t)(to - bytes);
}

static char *add_column(char *end, const char *option, const struct plan *plan, unsigned column)
{
    return end + (plan->by_name ? sprintf(end, "%s %s ", option, names[column][0])
                                : sprintf(end, "%s %u ", option, column + 1));
}

static bool check_random_table(void)
{
    struct plan plan = {.rows = 1 + test_random_below(MAX_ROWS),
                        .columns = 1 + test_random_below(MAX_COLUMNS),
                        .has_header = !one_in(4),
                        .is_whole = one_in(2)};
    plan.value_column = test_random_below(plan.columns), plan.key_column = test_random_below(plan.columns);
    plan.by_name = plan.has_header && !one_in(3);
    if (!plan.has_header && plan.rows == 1) /* too little to tell the separator by, if cells span lines */
        plan.rows = 2;
    struct saving saving = draw_saving();
    if (plan.columns == 1)
        saving.separator = ","; /* it may not show, and then commas separate */

    char *text, *want, options[128], bytes[1 << 14];
    size_t size, want_size;
    FILE *wanted = open_memstream(&want, &want_size);
    saving.file = open_memstream(&text, &size);
    put_heading(&saving, &plan);
    put_rows(&saving, &plan, wanted);
    fclose(saving.file);
    fclose(wanted);
    char *end = add_column(options, "--column", &plan, plan.value_column);
    if (plan.key_column != plan.value_column)
        end = add_column(end, "--key-column", &plan, plan.key_column);
    const char *encoding = ANY("UTF-8", "UTF-8", "UTF-16LE", "UTF-16BE", "Windows-1252");
    if (*encoding == 'W' && plan.key_column != plan.value_column) /* or keys would stay in it */
        sprintf(end, "--encoding %s", encoding);

    char *got = table_read_back(bytes, encode(encoding, text, size, bytes, sizeof bytes), options);
    bool is_right =
        CHECK(strcmp(got, want) == 0, "%s\nwith %s\n  gave   %s\n  wanted %s", text, options, got, want);
    free(got);
    free(want);
    free(text);
    return is_right;
}

TEST(a_random_table_reads_the_same_however_it_is_saved)
{
    for (int i = 0; i < 2000 && check_random_table(); i++)
        continue;
}
