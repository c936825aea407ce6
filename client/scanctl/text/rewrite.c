/* The text is copied byte for byte, up to each place where something changes. So titles, comments, footers,
 * quotes, padding and line ends need no rules of their own. */
#include "client/scanctl/text/rewrite.h"

#include <stdlib.h>
#include <unistd.h>

#include "client/scanctl/support/utf8.h"
#include "client/scanctl/text/writer.h"

/* ---- Before the job ---- */

/* Any other cell's number is its offset in the text, which is negated to fill from below. */
#define GAP INT64_MIN

static bool is_gap(const struct cell *cell)
{
    return notation_is_missing(cell) || notation_is_nan(cell);
}

void rewrite_number_cells(const struct table *table, int64_t *numbers)
{
    struct cells row = table->body;
    for (uint64_t i = 0; i < table->rows && cells_next_row(&row); i++, numbers += table->values_per_row) {
        for (const char *at = row.at; row.column < table->column_count && cells_next(&row); at = row.at) {
            const uint32_t place = table->columns[row.column - 1].place;
            if (place)
                numbers[place - 1] = is_gap(&row.cell) ? GAP : table->given->fills * (at - table->text);
        }
    }
}

static int check_name(const struct table *table, uint32_t index, scand_error *err)
{
    const char *const *names = table->given->appended, *name = names[index];
    bool is_taken = column_named(table->header, name, 0);
    for (uint32_t i = 0; i < index; i++)
        is_taken |= utf8_is_same_name(names[i], name);
    if (is_taken)
        return fail(err, SCAND_ERR_INVALID, "two columns would be named '%.80s'; --append another name",
                    name);
    if (!utf8_is_ascii(name) && utf8_is_valid(name) && !utf8_is_valid(table->text))
        return fail(err, SCAND_ERR_INVALID,
                    "it is not UTF-8, as the name '%.80s' is; give --encoding, such as windows-1252", name);
    return 0;
}

int rewrite_check(const struct table *table, uint64_t results_per_row, scand_error *err)
{
    const uint32_t names = table->given->appended_count;
    if (table->given->fills && table->width == 1 && table->blank_lines)
        return fail(err, SCAND_ERR_INVALID,
                    "it has blank lines, which are no rows; write NA in those that are to be filled, and "
                    "remove the others");
    if (names && table->column_count && names != results_per_row)
        return fail(err, SCAND_ERR_INVALID,
                    "the result has %" PRIu64 " column%s, but --append names %u; give one for each%s",
                    results_per_row, results_per_row == 1 ? "" : "s", names,
                    table->given->column_count ? "" : ", or choose with --column");
    for (uint32_t i = 0; i < names; i++)
        if (check_name(table, i, err) < 0)
            return SCAND_ERR_INVALID;
    return 0;
}

/* ---- Decimal marks ---- */

static char mark_shown(const struct table_column *column)
{
    return (char)(notation_is_whole(column->evidence, column->decimal) ||
                          !(column->evidence & (SEEN_POINT | SEEN_COMMA))
                      ? 0
                      : column->decimal);
}

/* That of the column at that place among the values, or else of another, or else the dialect's. */
static char decimal_mark(const struct table *table, uint32_t place)
{
    char mark = table->given->decimal;
    for (uint64_t i = 0; i < table->column_count; i++)
        if (mark_shown(&table->columns[i]) && (!mark || table->columns[i].place == place))
            mark = mark_shown(&table->columns[i]);
    return (char)(mark ? mark : table->dialect.suggests_decimal_commas ? ',' : '.');
}

/* ---- Cells ---- */

struct rewriter {
    const struct table *table;
    const struct ndarray *results;
    char marks[CHOSEN_COLUMNS_MAX]; /* the decimal mark of each new column */
    bool gains_separator;           /* a table of one column had none */
    bool is_out_of_memory;
    uint64_t formulas;
    const char *copied; /* the text is dealt with up to here */
    char *end;          /* of what the writer holds */
    struct text_writer writer;
};

static void put_bytes(struct rewriter *r, const char *bytes, size_t size)
{
    if (size > NUMBER_TEXT_MAX || writer_is_full(&r->writer, r->end)) {
        r->end = writer_flush(&r->writer, r->end);
        fwrite(bytes, 1, size, r->writer.file);
    } else {
        r->end = mempcpy(r->end, bytes, size);
    }
}

static void put_text(struct rewriter *r, const struct cell *cell, bool is_as_is)
{
    char *text = malloc(cell_size(cell) + 1);
    r->is_out_of_memory |= !text;
    if (!text)
        return;
    cell_copy(cell, text, cell_size(cell) + 1);
    r->end = writer_put_text(&r->writer, text, is_as_is, r->end);
    free(text);
}

/* A terminal gets tabs and line ends, but no other control characters. */
static void put_span(struct rewriter *r, const char *at, const char *end)
{
    for (const char *stop = at; r->writer.to_terminal && stop <= end; stop++) {
        if (stop < end && !strchr("\t\r\n", *stop))
            continue;
        put_text(r, &(struct cell){.start = at, .end = stop}, true);
        put_bytes(r, stop, stop < end);
        at = stop + 1;
    }
    if (at < end)
        put_bytes(r, at, (size_t)(end - at));
}

static void copy_up_to(struct rewriter *r, const char *at)
{
    if (at <= r->copied)
        return;
    put_span(r, r->copied, at);
    r->copied = at;
}

static bool must_be_respelt(const struct rewriter *r, const struct cell *cell)
{
    return (!r->writer.is_verbatim && cell_has_formula(cell)) ||
           (r->gains_separator && !cell->is_quoted && cell_has(cell, r->writer.separator));
}

static void put_cell(struct rewriter *r, const struct cell *cell)
{
    const struct cell whole = cell_as_it_came(*cell);
    if (must_be_respelt(r, cell))
        put_text(r, cell, false);
    else
        put_span(r, whole.start, whole.end);
}

static void replace_cell(struct rewriter *r, const struct cell *old, const struct cell *cell)
{
    const struct cell whole = cell_as_it_came(*old);
    copy_up_to(r, whole.start);
    put_cell(r, cell);
    r->formulas += old == cell && !r->writer.is_verbatim && cell_has_formula(cell);
    r->copied = whole.end;
}

/* ---- Results ---- */

/* Sets *filler to the cell whose text belongs at that place among a row's values, if there is one. */
static bool find_filler(const struct rewriter *r, uint64_t index, uint32_t place, struct cell *filler)
{
    const struct table *table = r->table;
    const int64_t number = ((const int64_t *)r->results->data)[index * table->values_per_row + place - 1];
    if (number != GAP)
        *filler = cells_at(cells_row_at(table->text + llabs(number), 0, table->body.separator), 1);
    return number != GAP;
}

static void put_filled(struct rewriter *r, struct cells row, uint64_t index, uint32_t place)
{
    if (!find_filler(r, index, place, &row.cell))
        while (cells_next(&row) && r->table->columns[row.column - 1].place != place)
            continue;
    put_cell(r, &row.cell);
}

static void put_result(struct rewriter *r, uint64_t index, uint32_t column)
{
    const struct element *element = r->results->layout.element;
    const uint64_t number = index * r->table->given->appended_count + column;
    const char *value = (const char *)r->results->data + number / element->field_count * element->size;
    char text[NUMBER_TEXT_MAX + 1],
        *end = writer_put_number(element, (uint32_t)(number % element->field_count), value, text);
    bool needs_quotes = false;
    for (char *at = text; at < end; at++) {
        *at = (char)(*at == '.' ? r->marks[column] : *at);
        needs_quotes |= *at == r->writer.separator;
    }
    put_bytes(r, "\"", needs_quotes);
    put_bytes(r, text, (size_t)(end - text));
    put_bytes(r, "\"", needs_quotes);
}

/* ---- Rows ---- */

/* In place of the index of a row of data. */
#define HEADER UINT64_MAX
#define NO_DATA (UINT64_MAX - 1)

static void append_cells(struct rewriter *r, const struct cells *row, uint64_t index)
{
    const struct table_options *given = r->table->given;
    for (uint32_t i = 0; i < given->appended_count; i++) {
        put_bytes(r, &r->writer.separator, 1);
        if (index == HEADER)
            r->end = writer_put_text(&r->writer, given->appended[i], false, r->end);
        else if (given->fills)
            put_filled(r, *row, index, i + 1);
        else
            put_result(r, index, i);
    }
}

/* Leaves the cursor after the row. */
static void rewrite_row(struct rewriter *r, struct cells *cells, uint64_t index)
{
    const struct table *table = r->table;
    const bool fills = table->given->fills && !table->given->appended_count && index < NO_DATA;
    const struct cells row = *cells;
    while (cells_next(cells)) {
        const struct cell *cell = &cells->cell;
        const uint32_t place =
            fills && cells->column <= table->column_count ? table->columns[cells->column - 1].place : 0;
        struct cell filler;
        if (place && is_gap(cell) && find_filler(r, index, place, &filler))
            replace_cell(r, cell, &filler);
        else if (must_be_respelt(r, cell))
            replace_cell(r, cell, cell);
        if (cells->column == table->width && index != NO_DATA) {
            copy_up_to(r, cell_as_it_came(*cell).end);
            append_cells(r, &row, index);
        }
    }
}

/* A spreadsheet knows no comments, and cuts them into cells too. But a quote in one ends with its line. */
static void rewrite_comment(struct rewriter *r, struct cells line)
{
    const char *end = line.at + strcspn(line.at, "\r\n");
    while (line.separator && line.separator != ' ' && cells_next(&line) &&
           cell_as_it_came(line.cell).end <= end)
        if (must_be_respelt(r, &line.cell))
            replace_cell(r, &line.cell, &line.cell);
}

static void rewrite_lines(struct rewriter *r)
{
    const struct table *table = r->table;
    const uint64_t first_line = table_first_row(table).line;
    struct cells cells = table->dialect.start, header = table->header, comment;
    for (uint64_t index = 0; !ferror_unlocked(r->writer.file);) {
        const bool is_comment = cells_next_comment(&cells, &comment);
        if (!is_comment && !cells_next_row(&cells))
            break;
        if ((is_comment ? comment.line : cells.line) == header.line)
            rewrite_row(r, &header, HEADER);
        else if (is_comment)
            rewrite_comment(r, comment);
        else
            rewrite_row(r, &cells, cells.line >= first_line && index < table->rows ? index++ : NO_DATA);
    }
    copy_up_to(r, strchr(r->copied, 0));
    if (*table->text && !strchr("\r\n", r->copied[-1])) {
        const char *first = strpbrk(table->text, "\r\n"), *line_end = first ? first : "\n";
        put_bytes(r, line_end, strncmp(line_end, "\r\n", 2) == 0 ? 2 : 1);
    }
}

bool rewrite_table(FILE *file, const struct table *table, const struct ndarray *results, uint64_t *formulas)
{
    const struct table_options *given = table->given;
    struct rewriter r = {
        table, results, .gains_separator = !table->body.separator && given->appended_count,
        .copied = table->text,
        .writer = {file, isatty(fileno(file)), table->options->spelling.is_verbatim, table->body.separator}};
    for (uint32_t i = 0; i < given->appended_count; i++)
        r.marks[i] = decimal_mark(table, given->appended_count == table->values_per_row ? i + 1 : 1);
    if (!r.writer.separator)
        r.writer.separator = *r.marks == ',' ? ';' : ',';
    r.end = r.writer.chunk;
    rewrite_lines(&r);
    writer_flush(&r.writer, r.end);
    *formulas = r.formulas;
    return !ferror(file) && !r.is_out_of_memory;
}
