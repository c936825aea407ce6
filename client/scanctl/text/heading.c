/* Where the data starts, and which row above it is the header. A row is passed over as a title only if it
 * cannot be data, however badly typed: in doubt it stays data, and its error then names --header. */
#include <ctype.h>
#include <stdio.h>

#include "client/scanctl/text/table.h"
#include "common/util.h"

/* The --column options, and then the columns of keys. NULL past the last. */
static const char *typed_column(const struct table *table, uint32_t i)
{
    const struct table_options *given = table->given;
    if (i < given->column_count)
        return given->columns[i];
    return i - given->column_count < given->key_count ? given->keys[i - given->column_count] : NULL;
}

/* How many columns were chosen by name; if `row` is not NULL, how many of those it has. */
static uint32_t count_names(const struct table *table, const struct cells *row)
{
    uint32_t count = 0;
    const char *typed;
    for (uint32_t i = 0; (typed = typed_column(table, i)); i++)
        count += !column_number(table, typed) && (!row || column_named(*row, typed, 0));
    return count;
}

/* ---- What a row looks like ---- */

/* The columns that values will be taken from. */
struct wanted_columns {
    uint64_t columns[CHOSEN_COLUMNS_MAX], keys[KEY_COLUMNS_MAX];
    uint32_t count; /* 0: all but the keys' */
    uint32_t key_count;
};

static uint64_t place_of(const struct table *table, const struct cells *header, const char *typed)
{
    uint64_t number = column_number(table, typed);
    return number || !header ? number : column_named(*header, typed, 0);
}

static struct wanted_columns wanted_under(const struct table *table, const struct cells *header)
{
    const struct table_options *given = table->given;
    struct wanted_columns wanted = {.key_count = given->key_count};
    for (uint32_t i = 0; i < given->key_count; i++)
        wanted.keys[i] = place_of(table, header, given->keys[i]);
    for (uint32_t i = 0; i < given->column_count; i++) {
        uint64_t place = place_of(table, header, given->columns[i]);
        if (place && (place <= table->dialect.width || !table->dialect.width)) /* or it is refused later */
            wanted.columns[wanted.count++] = place;
    }
    return wanted;
}

static bool is_among(uint64_t column, const uint64_t *columns, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (columns[i] == column)
            return true;
    return false;
}

static bool is_wanted(const struct wanted_columns *wanted, uint64_t column)
{
    return wanted->count ? is_among(column, wanted->columns, wanted->count)
                         : !is_among(column, wanted->keys, wanted->key_count);
}

struct row_summary {
    struct row_width width;
    bool has_value_like;                  /* in any column */
    bool has_number, has_value, has_word; /* in the wanted ones; a mistyped number counts as a value */
};

static struct row_summary summarize(struct cells row, const struct wanted_columns *wanted)
{
    struct row_summary summary = {0};
    while (cells_next(&row)) {
        if (!cell_size(&row.cell))
            continue;
        bool is_number = notation_classify(&row.cell),
             is_value_like = is_number || notation_is_value_like(&row.cell);
        summary.width.filled = row.column;
        summary.has_value_like |= is_value_like;
        if (is_wanted(wanted, row.column))
            summary.has_number |= is_number, summary.has_value |= is_value_like,
                summary.has_word |= !is_value_like;
    }
    summary.width.all = row.column;
    return summary;
}

/* ---- Choosing the header ---- */

static void start_body_at(struct table *table, uint64_t line)
{
    table->body = table->dialect.start;
    for (struct cells row = table->body; cells_next_row(&row) && row.line < line; table->body = row)
        table->titles += row.line != table->header.line;
}

/* R's write.table quotes its names, and has none for the first column, which names the rows. */
static bool lacks_first_name(struct cells header, struct cells row)
{
    return (header.separator == ' ' || header.separator == '\t') && cells_at(header, 1).is_quoted &&
           cells_at(row, 1).is_quoted && cells_width(header).all + 1 == cells_width(row).all &&
           cells_width(row).all == cells_width(row).filled;
}

static void take_header(struct table *table, const struct cells *row)
{
    table->header = *row;
    start_body_at(table, max_u64(row->line, table->given->header_end) + 1);
    table->header.column = lacks_first_name(*row, table_first_row(table));
}

/* Sorting a file moves its header down among the data, and what is above must not then be lost. */
static int take_header_if_on_top(struct table *table, const struct cells *header, scand_error *err)
{
    struct wanted_columns wanted = wanted_under(table, header);
    uint64_t data_line = 0, width = cells_width(*header).filled;
    for (struct cells row = table->dialect.start; cells_next_row(&row);) {
        if (row.blank_lines)
            data_line = 0;
        if (row.line == header->line)
            break;
        struct row_summary summary = summarize(row, &wanted);
        if (!summary.width.filled) /* "", which is how a table of one column has a blank row */
            data_line = 0;
        if (!data_line && summary.has_value && summary.width.all >= width)
            data_line = row.line;
    }
    if (data_line)
        return refuse_line(err, data_line,
                           " looks like data, but the header is below it, on line %" PRIu64
                           "; move the header to the top, or put # and a space before what is no data%s",
                           header->line, table->options->table ? ", or give --header with its line" : "");
    take_header(table, header);
    return 0;
}

/* The comment that the cursor passed last, as a row. The # may belong to the first name, as in "# of orders".
 */
static struct cells comment_as_row(const struct table *table, const struct cells *cells)
{
    struct cells bare = cells_row_at(cells->comment, cells->comment_line, cells->separator), hashed = bare;
    hashed.at--;
    return count_names(table, &hashed) > count_names(table, &bare) ? hashed : bare;
}

static int take_given_header(struct table *table, scand_error *err)
{
    for (struct cells cells = table->dialect.start; cells.line_at <= table->given->header;) {
        bool is_comment = cells_next_comment(&cells, NULL);
        if (!is_comment && !cells_next_row(&cells))
            break;
        const struct cells row = is_comment ? comment_as_row(table, &cells) : cells;
        if (row.line == table->given->header) {
            take_header(table, &row);
            return 0;
        }
    }
    return fail(err, SCAND_ERR_INVALID,
                "--header: no row starts on line %" PRIu64 "; lines count from 1, blank ones too",
                table->given->header);
}

/* The row that has most of the names that were asked for. A title may have one too, so a tie goes to the last
 * above the data. Its line is 0 if none has any. */
static struct cells row_with_names(const struct table *table)
{
    struct cells best = {0};
    struct wanted_columns wanted;
    uint32_t most = 0;
    for (struct cells row = table->dialect.start; cells_next_row(&row);) {
        uint32_t names = count_names(table, &row);
        bool is_data = most && names <= most && summarize(row, &wanted).has_number;
        if (is_data && cells_width(best).all >= table->dialect.width)
            break;
        if (!is_data && names && names >= most) {
            best = row, most = names;
            wanted = wanted_under(table, &best);
        }
    }
    return best;
}

/* The first row that is surely data, or else the first with a number, or else the second. */
static struct cells find_data_row(const struct table *table, const struct wanted_columns *wanted)
{
    enum { MAX_ROWS = 200 };
    struct cells likely = {0}, second = {0}, row = table->dialect.start;
    for (unsigned count = 1; count <= MAX_ROWS && cells_next_row(&row); count++) {
        struct row_summary summary = summarize(row, wanted);
        bool has_room = summary.has_number && summary.width.all >= table->dialect.width;
        if (has_room && !summary.has_word)
            return row;
        if (has_room && !likely.line)
            likely = row;
        if (count == 2)
            second = row;
    }
    return likely.line ? likely : second;
}

static bool share_a_cell(struct cells a, struct cells b)
{
    while (cells_next(&a) && cells_next(&b))
        if (cell_size(&a.cell) && cell_equals(&a.cell, &b.cell))
            return true;
    return false;
}

/* Alone above one column, "about 12" and "USD 12" are more likely its first value than its name; "Week 12" is
 * not. */
static bool is_qualified_number(struct cells row)
{
    struct cell cell = cells_at(row, 1);
    const char *space = memrchr(cell.start, ' ', cell_size(&cell));
    if (!space || cells_width(row).filled > 1 ||
        (isupper((unsigned char)*cell.start) && !isupper((unsigned char)cell.start[1])))
        return false;
    cell.start = space + 1;
    return number_is_integer(cell.start, cell.end) &&
           cell_size(&cell) < 4; /* a longer one is value-like already, or a year */
}

/* Above `data`, the first row of names in the last paragraph that has one: a second may be mistyped data. */
static struct cells guess_header(const struct table *table, const struct cells *data,
                                 const struct wanted_columns *wanted)
{
    struct cells header = {0};
    struct row_width width = cells_width(*data);
    bool is_open = true;
    for (struct cells row = table->dialect.start; cells_next_row(&row) && row.line < data->line;) {
        struct row_summary summary = summarize(row, wanted);
        is_open |= row.blank_lines || !summary.width.filled;
        if (is_open && summary.has_word && !summary.has_value_like && summary.width.filled >= width.filled &&
            summary.width.filled <= width.all && !share_a_cell(row, *data) && !is_qualified_number(row))
            header = row, is_open = false;
    }
    return header;
}

/* In a table without a header. */
static bool is_title(struct cells row, struct row_width width, const struct wanted_columns *wanted)
{
    struct row_summary summary = summarize(row, wanted);
    bool is_misfit = summary.width.all < width.filled || summary.width.filled > width.all;
    struct cell first = cells_at(row, 1);
    if (!summary.has_value && 2 * summary.width.all < width.filled && !notation_is_value_like(&first))
        return true; /* "total 12", above the table of ls -l */
    bool stands_apart = cells_next_row(&row) && row.blank_lines;
    if (!summary.has_value_like)
        return is_misfit || stands_apart;
    return is_misfit && stands_apart && (summary.has_word || !summary.has_value);
}

static void pass_titles(struct table *table, const struct cells *data, const struct wanted_columns *wanted)
{
    struct row_width width = cells_width(*data);
    struct cells row = table->dialect.start;
    while (cells_next_row(&row) && row.line < data->line && is_title(row, width, wanted))
        continue;
    start_body_at(table, row.line);
}

/* NumPy and others write the names as a comment above the data. Unless a name was asked for, it takes words
 * with the table's separator between them, since any note has spaces. */
static void take_comment_as_header(struct table *table)
{
    struct cells row = table_first_row(table);
    if (!row.line || !row.comment)
        return;
    const struct cells header = comment_as_row(table, &row);
    const struct row_summary summary = summarize(header, &(struct wanted_columns){0});
    bool has_names = count_names(table, NULL)
                         ? count_names(table, &header)
                         : row.separator != ' ' && summary.width.filled > 1 && !summary.has_value_like;
    if (has_names && summary.width.filled == cells_width(row).filled)
        table->header = header;
}

/* ---- Headers that look like data ---- */

bool heading_may_be_names(struct cells first, struct cells second)
{
    bool all_years = true, years_below = true, counts_up = true;
    uint64_t width = cells_width(first).filled;
    while (first.column < width && cells_next(&first) && cells_next(&second)) {
        const struct cell *cell = &first.cell;
        bool is_word = cell_size(cell) && !notation_is_value_like(cell);
        if (is_word && notation_classify(&second.cell))
            return true;
        all_years &= first.column == 1 ? is_word || !cell_size(cell) : is_word || notation_is_year(cell);
        years_below &= !notation_is_year(cell) || notation_is_year(&second.cell);
        counts_up &= first.column == 1 ? !cell_size(cell) && cell_size(&second.cell)
                                       : cell->is_plain && cell->plain.digits == first.column - 2;
    }
    return (all_years && !years_below) || (counts_up && first.column > 1);
}

static int check_first_row(const struct table *table, const struct wanted_columns *wanted, scand_error *err)
{
    struct cells first = table_first_row(table), second = first;
    if (!first.line || summarize(first, wanted).has_word || !cells_next_row(&second) ||
        !heading_may_be_names(first, second))
        return 0;
    return table_advised(
        table, refuse_line(err, first.line,
                           " may be a header, though it has numbers; if it is, give --header %" PRIu64
                           ", and if it is data, --header none",
                           first.line));
}

/* Statistical tables have a row such as (1) (2) (3) below the names, which is no row of negative numbers. */
static int check_column_numbers(const struct table *table, scand_error *err)
{
    struct cells row = table_first_row(table);
    char next[32] = "(1)", header[32] = "none";
    unsigned count = 0;
    while (cells_next(&row))
        if (cell_is_one_of(&row.cell, (const char *[]){next, NULL}))
            sprintf(next, "(%u)", ++count + 1);
    if (count < 2 || table->given->has_header || !table->options->table)
        return 0;
    if (table_has_header(table))
        sprintf(header, "%" PRIu64, table->header.line);
    return table_advised(table, refuse_line(err, row.line,
                                            " may number the columns; if so give --header %" PRIu64
                                            "-%" PRIu64 ", and if it is data, --header %s",
                                            table_has_header(table) ? table->header.line : row.line, row.line,
                                            header));
}

/* ---- Tables whose cells may hold anything ---- */

/* Whether the row has a cell that is no number; with `above_number`, one that has a number below it. Under a
 * header, only the columns that are to be filled count: keys and notes may mix words and numbers. */
static bool has_text(const struct table *table, struct cells row, bool above_number)
{
    const struct wanted_columns wanted = table->given->fills && table_has_header(table)
                                             ? wanted_under(table, &table->header)
                                             : (struct wanted_columns){0};
    struct cells below = row;
    for (bool has_below = cells_next_row(&below); cells_next(&row);) {
        bool is_above_number = has_below && cells_next(&below) && notation_classify(&below.cell);
        if (is_wanted(&wanted, row.column) && cell_is_text(&row.cell) && (is_above_number || !above_number))
            return true;
    }
    return false;
}

static bool may_be_heading(const struct table *table, struct cells first)
{
    const struct row_summary summary = summarize(first, &(struct wanted_columns){0});
    struct cells second = first;
    if (table_has_header(table)) {
        bool is_rule = strspn(first.at, "-=:|+,; \t") >= strcspn(first.at, "\r\n");
        return !summary.has_number && (has_text(table, first, true) || is_rule ||
                                       !(summary.has_value_like || count_names(table, NULL)));
    }
    return has_text(table, first, true) ||
           (has_text(table, first, false) &&
            (!summary.has_number || table->titles ||
             (cells_next_row(&second) && heading_may_be_names(first, second))));
}

/* No later error would show that a row of names or units was taken for data. */
static int check_first_row_of_text(const struct table *table, scand_error *err)
{
    struct cells first = table_first_row(table), top = table->dialect.start;
    const uint64_t header = table->header.line;
    if (!first.line || !may_be_heading(table, first))
        return 0;
    if (header && (count_names(table, NULL) || has_text(table, first, true)))
        return table_advised(table, refuse_line(err, first.line,
                                                " may belong to the header; if so give --header %" PRIu64
                                                "-%" PRIu64 ", and if it is data, --header %" PRIu64,
                                                header, first.line, header));
    cells_next_row(&top);
    return table_advised(
        table,
        refuse_line(
            err, header ? header : top.line,
            " may be a header or a row of text; give --header with the header's line, or --header none"));
}

/* A mask of yes and no has no header, and no one line of it is at fault. */
static int refuse_words(const struct table *table, struct cells row, scand_error *err)
{
    while (cells_next(&row) && !cell_is_text(&row.cell))
        continue;
    return fail(err, SCAND_ERR_INVALID, "it has words, such as '%.*s'; %s", CELL_SHOWN(&row.cell),
                table->options->takes_truths ? MASK_RULE : "write numbers in their place");
}

static int guess(struct table *table, scand_error *err)
{
    struct wanted_columns wanted = wanted_under(table, NULL);
    struct cells data = find_data_row(table, &wanted);
    if (!data.line)
        return 0;
    const struct row_summary summary = summarize(data, &wanted);
    if (!table->options->table && summary.has_word && !summary.has_value)
        return refuse_words(table, data, err);
    struct cells header = table->given->has_header ? (struct cells){0} : guess_header(table, &data, &wanted);
    if (header.line)
        return take_header_if_on_top(table, &header, err);
    bool is_all_data = table->given->has_header && text_takes_any_cell(table->options); /* --header none */
    if (!is_all_data)
        pass_titles(table, &data, &wanted);
    if (table->given->has_header || !table->options->table)
        return 0;
    if (!count_names(table, NULL) && check_first_row(table, &wanted, err) < 0)
        return SCAND_ERR_INVALID;
    if (count_names(table, NULL) || table->options->is_moved || table_is_rewritten(table->given))
        take_comment_as_header(table);
    return 0;
}

/* Any word may be a key, so only their count can show a header, and only if there is reason to expect one. */
static void find_header_of_keys(struct table *table)
{
    const struct wanted_keys *keys = &table->options->keys;
    struct cells rows = table->body, top[2] = {0};
    uint64_t count = 0;
    for (; cells_next_row(&rows); count++)
        if (count < COUNT_OF(top))
            top[count] = rows;
    if (!keys->is_vector || count != keys->count + 1)
        return;
    struct cell name = cells_at(top[0], 1), key = count > 1 ? cells_at(top[1], 1) : name;
    if (!notation_is_value_like(&name) && (keys->may_have_header || notation_classify(&key)))
        take_header(table, &top[0]);
}

int heading_find(struct table *table, scand_error *err)
{
    table->body = table->dialect.start;
    if (table->options->keys.are_text) {
        find_header_of_keys(table);
        return 0;
    }
    if (table->given->header)
        return take_given_header(table, err);
    struct cells header = {0};
    if (!table->given->has_header && count_names(table, NULL))
        header = row_with_names(table);
    int status = header.line ? take_header_if_on_top(table, &header, err) : guess(table, err);
    if (status == 0 && text_takes_any_cell(table->options) && !table->given->has_header)
        status = check_first_row_of_text(table, err);
    return status < 0 ? status : check_column_numbers(table, err);
}
