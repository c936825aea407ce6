#include "client/scanctl/text/advice.h"

#include <stdio.h>
#include <stdlib.h>

#include "client/scanctl/text/text.h"
#include "common/util.h"

/* ---- Trial reads ---- */

enum { DEPTH_MAX = 3 };

static bool is_read(const char *text, const struct text_options *options)
{
    struct table table;
    struct layout layout;
    void *data =
        text_measure(&table, text, options, &layout, NULL) == 0 ? malloc(layout_size(&layout) + 1) : NULL;
    bool is_done = data && table.rows && values_parse(&table, layout.element, data, NULL, NULL) == 0;
    free(data);
    text_close(&table);
    return is_done;
}

/* An option is worth suggesting if the table is then read, or fails with an error that has advice in turn. */
static bool retry(const struct table *table, struct text_options options)
{
    struct retry_state retry = {.depth = options.retry ? options.retry->depth + 1 : 1};
    options.retry = &retry;
    options.empty_is_nan = options.can_skip_missing; /* missing values have advice of their own */
    bool works = retry.depth <= DEPTH_MAX && (is_read(table->text, &options) || retry.has_advice);
    if (works)
        table_advised(table, 0);
    return works;
}

static bool retry_with_options(const struct table *table, const struct table_options *given)
{
    struct text_options options = *table->options;
    options.table = given;
    if (text_takes_any_cell(&options) && (given->decimal || given->unit)) /* they would be refused */
        return false;
    return table->options->table && retry(table, options);
}

static bool retry_with_type(const struct table *table, uint32_t type)
{
    struct text_options options = *table->options;
    options.element = element_of_type(type);
    options.type_option = NULL; /* if this type fails, no other is tried */
    return table->options->type_option && retry(table, options);
}

/* Continues the error's message, and is true. Each suggest_ function does this only if its option would help.
 */
#define advise(table, ...) (sprintf(strchr((table)->message_tail, 0), __VA_ARGS__) > 0)

/* ---- Rows that are no data ---- */

/* For the first row: names, or below those a row of units or a rule. */
static bool suggest_header(struct table *table, uint64_t line)
{
    struct table_options given = *table->given;
    given.has_header = true;
    given.header = table_has_header(table) ? table->header.line : line, given.header_end = line;
    if (!retry_with_options(table, &given))
        return false;
    if (given.header == line)
        return advise(table, "; correct it, or if this line is the header, give --header %" PRIu64, line);
    return advise(table,
                  "; correct it, or if this line belongs to the header, give --header %" PRIu64 "-%" PRIu64,
                  given.header, line);
}

static bool has_chosen_number(const struct table *table, struct cells row)
{
    while (cells_next(&row) && row.column <= table->column_count)
        if (table->columns[row.column - 1].place && notation_classify(&row.cell))
            return true;
    return false;
}

/* Only for the last few rows, and never so that a number below this row is lost. */
static bool suggest_footer(struct table *table, struct cells row)
{
    enum { FOOTER_ROWS = 3 };
    struct table_options given = *table->given;
    uint64_t rows = 1, first_with_number = UINT64_MAX;
    for (; cells_next_row(&row) && rows <= given.footer + FOOTER_ROWS; rows++)
        if (has_chosen_number(table, row))
            first_with_number = min_u64(first_with_number, rows);
    if (rows > given.footer + FOOTER_ROWS || first_with_number < rows - given.footer)
        return false;
    given.has_footer = true, given.footer = rows;
    return retry_with_options(table, &given) &&
           advise(table, "; correct it, or leave out the last rows with --footer %" PRIu64, rows);
}

/* ---- Separators and marks ---- */

bool advice_on_separator(struct table *table, struct cell cell)
{
    struct table_options given = *table->given;
    given.has_separator = true;
    for (const char *candidate = "\t;,|:"; *candidate && !table->given->has_separator; candidate++) {
        given.separator = *candidate;
        if (cell_has(&cell, *candidate) && retry_with_options(table, &given))
            return advise(table, "; if it holds several cells, give --separator %s",
                          *candidate == '\t' ? "tab" : (char[]){'\'', *candidate, '\'', 0});
    }
    return false;
}

/* One way to read the marks within numbers. */
struct mark_reading {
    const char *words;
    char decimal;
    bool is_uncut;
};

/* Outside quotes, a comma that still separates marks no decimals: the table would be read just as it was. */
static bool is_still_cut_at_marks(const struct table *table, const struct table_options *given)
{
    return given->decimal == ',' && dialect_find(table->text, given, false, false).start.separator == ',' &&
           !strchr(table->text, '"');
}

/* Writes `lead` and then the readings that work. The list of readings ends with one that has no words. */
static bool list_readings(struct table *table, const char *lead, const struct mark_reading *reading)
{
    bool has_any = false;
    for (; reading->words; reading++) {
        struct table_options given = *table->given;
        if ((reading->is_uncut && given.has_separator) ||
            (reading->decimal && given.decimal && reading->decimal != given.decimal))
            continue;
        if (reading->decimal)
            given.decimal = reading->decimal;
        given.has_separator |= reading->is_uncut;
        if (!is_still_cut_at_marks(table, &given) && retry_with_options(table, &given))
            has_any = advise(table, "%s%s", has_any ? ", or " : lead, reading->words);
    }
    return has_any;
}

static const struct mark_reading uncut[] = {{"--separator none", 0, true}, {0}};

bool advice_on_cutting(struct table *table)
{
    static const struct mark_reading commas[] = {{"--decimal , for decimals", ',', false},
                                                 {"--separator none --decimal . for thousands", '.', true},
                                                 {0}};
    if (table->body.separator == ',')
        return list_readings(table, "; if the commas are part of the numbers, give ",
                             text_takes_any_cell(table->options) ? uncut : commas);
    return table->body.separator == ' ' &&
           list_readings(table, "; if the spaces are part of the cells, give ", uncut);
}

bool advice_on_marks(struct table *table, const struct cell *cell)
{
    static const struct mark_reading comma[] = {{"--decimal , for decimals", ',', false},
                                                {"--decimal . for thousands", '.', false},
                                                {0}},
                                     point[] = {{"--decimal . for decimals", '.', false},
                                                {"--decimal , for thousands", ',', false},
                                                {0}};
    return list_readings(table, "; to read it as one number, give ",
                         text_takes_any_cell(table->options) ? uncut
                         : cell_has(cell, ',')               ? comma
                         : cell_has(cell, '.')               ? point
                                                             : uncut);
}

/* ---- Cells ---- */

bool advice_on_type(struct table *table)
{
    static const uint32_t widest[] = {SCAND_I64, SCAND_U64, SCAND_F64, SCAND_C128};
    for (size_t i = 0; i < COUNT_OF(widest); i++)
        if (retry_with_type(table, widest[i]))
            return advise(table, "; choose another type, such as %s %s", table->options->type_option,
                          scand_type_name(widest[i]));
    return false;
}

static bool suggest_bool(struct table *table, const struct cell *cell)
{
    return notation_truth(cell) >= 0 && retry_with_type(table, SCAND_BOOL) &&
           advise(table, "; to read such words as 1 and 0, give %s bool", table->options->type_option);
}

/* For a cell of only punctuation, such as - or ***. */
static bool suggest_missing(struct table *table, const struct cell *cell)
{
    char mark[UNIT_MAX];
    struct table_options given = *table->given;
    if (strspn(cell->start, "-.?*/:_#") < cell_size(cell) || cell_size(cell) >= sizeof mark ||
        !table->options->can_skip_missing || given.missing_count == MISSING_MARKS_MAX)
        return false;
    cell_copy(cell, mark, sizeof mark);
    given.missing[given.missing_count++] = mark;
    return retry_with_options(table, &given) &&
           advise(table, "; correct it, or if it marks a missing value, give --missing '%s'%s", mark,
                  table->options->empty_is_nan ? "" : " --skip-nan");
}

static bool suggest_column(struct table *table)
{
    char names[COLUMN_LIST_MAX];
    return (*columns_list(table, true, names) || !table_has_header(table)) &&
           advise(table, "; choose a column of numbers with --column%s%s", *names ? ": " : "", names);
}

/* A unit is suggested only if all numbers have it, or 5 kg would be added to 700 that may be grams. Zero
 * needs none. */
static bool has_no_bare_number(const struct table *table, uint64_t column)
{
    struct cells row = table->body;
    for (uint64_t left = body_row_limit(table); left && cells_next_row(&row); left--) {
        struct cell cell = cells_at(row, column);
        if (notation_classify(&cell) && strcspn(cell.start, "123456789") < cell_size(&cell))
            return false;
    }
    return true;
}

/* The k of 5k is part of the number. */
static bool is_multiplier(const char *unit)
{
    return !unit[1] ? strchr("kKMGTB", *unit) != NULL : strcmp(unit, "bn") == 0;
}

static bool suggest_unit(struct table *table, const struct cells *cells)
{
    char unit[UNIT_MAX];
    struct table_options given = *table->given;
    if (!notation_has_digit(&cells->cell) || !notation_find_unit(&cells->cell, unit) || strpbrk(unit, "'\n"))
        return false;
    if (given.unit)
        return advise(table, "; its unit is not that of --unit, so convert it");
    given.unit = unit;
    return !is_multiplier(unit) && has_no_bare_number(table, cells->column) &&
           retry_with_options(table, &given) &&
           advise(table, "; correct it, or read it without its unit with --unit '%s'", unit);
}

static struct cell cell_below(struct cells cells)
{
    uint64_t column = cells.column;
    return cells_next_row(&cells) ? cells_at(cells, column) : (struct cell){0};
}

static bool suggest_for_first_row(struct table *table, const struct cells *cells)
{
    const struct cell *cell = &cells->cell, below = cell_below(*cells);
    bool has_header = table_has_header(table),
         is_text_below = cell_size(&below) && !notation_classify(&below);
    bool is_word = !notation_is_value_like(cell) || strspn(cell->start, "-") >= cell_size(cell);
    bool is_wrong_column = table->given->column_count ? is_text_below && is_word && has_header
                                                      : is_text_below || (has_header && !cell_size(&below));
    return (is_wrong_column && table->column_count > 1 && suggest_column(table)) ||
           ((has_header || is_text_below) && suggest_unit(table, cells)) ||
           ((!has_header || is_word) && !sheet_error_size(cell->start) && suggest_header(table, cells->line));
}

bool advice_on_cell(struct table *table, const struct cells *cells)
{
    const struct cell *cell = &cells->cell;
    if (table_repeats_header(table, cells))
        return advise(table, "; remove this second header");
    if (table->options->takes_truths)
        return advise(table, "; " MASK_RULE);
    /* If the option on trial made a number unreadable, that option has failed, and no other is tried. */
    if (table->options->retry && is_digit(cell->end[-1]) && is_digit(cell->start[*cell->start == '-']))
        return false;
    bool is_first = cells->line == table_first_row(table).line, is_value_like = notation_is_value_like(cell);
    return suggest_bool(table, cell) ||
           (table->options->table && (is_first ? suggest_for_first_row : suggest_unit)(table, cells)) ||
           suggest_missing(table, cell) || (is_digit(cell->end[-1]) && advice_on_separator(table, *cell)) ||
           (!is_value_like && suggest_footer(table, *cells)) ||
           advise(table, "; %s, or if the line is no data, put # and a space before it",
                  is_value_like ? "write the number alone, like -1234.5" : "correct it");
}

/* ---- Widths ---- */

/* As in Rome,2,750: the row's last cells are then not the ones that are too many. */
static bool may_have_cut_a_number(const struct table *table, struct cells row)
{
    const uint64_t last_chosen = columns_last(table);
    while (row.separator == ',' && cells_next(&row) && row.in_row && row.column <= last_chosen)
        if (row.cell.end + 1 == row.at && cell_size(&row.cell) && is_digit(row.cell.end[-1]) &&
            is_digit(*row.at))
            return true;
    return false;
}

static bool suggest_unnamed_column(struct table *table)
{
    struct table_options given = *table->given;
    given.has_header = true, given.header = given.header_end = 0;
    char number[24];
    given.columns[0] = number, given.column_count = 1, given.key_count = 0;
    sprintf(number, "%" PRIu64, column_with_place(table, 1) + 1);
    return retry_with_options(table, &given) && advise(table,
                                                       "; if the first column has no name, give --header "
                                                       "none and columns by number, such as --column %s",
                                                       number);
}

static bool suggest_ragged(struct table *table)
{
    struct table_options given = *table->given;
    given.is_ragged = true;
    return !table->given->is_ragged && retry_with_options(table, &given) &&
           advise(table, ", or if rows differ only after the chosen columns, give --ragged");
}

bool advice_on_width(struct table *table, uint64_t line, uint64_t width, uint64_t other_width)
{
    const struct cells row = table_row_on(table, line);
    bool is_under_header = table_has_header(table) && line == table_first_row(table).line;
    if (width < other_width && !has_chosen_number(table, row) &&
        ((is_under_header && suggest_header(table, line)) || suggest_footer(table, row)))
        return true;
    stpcpy(table->message_tail, "; give every row as many");
    if (min_u64(width, other_width) == 1 && advice_on_cutting(table))
        return true;
    if (table->given->column_count && !may_have_cut_a_number(table, row) &&
        ((is_under_header && width == other_width + 1 && suggest_unnamed_column(table)) ||
         suggest_ragged(table)))
        return true;
    return width > other_width && advise(table, ", and quote any cell that holds the separator");
}
