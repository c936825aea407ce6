/* The first pass over the rows of data: it counts them, checks their widths, and gathers what each column
 * shows of how its numbers are written. */
#include "client/scanctl/text/advice.h"
#include "common/util.h"

struct row_size {
    uint64_t line;
    struct row_width width;
};

struct first_pass {
    struct row_size reference, first, narrowest,
        widest;                        /* the reference is the header, or else the first row */
    uint64_t first_missing;            /* the leftmost column in which a value is missing */
    uint64_t hashed_rows, hashed_line; /* those that start with #, and the first of them */
};

/* ---- Rows ---- */

static int refuse_width(struct table *table, struct row_size row, struct row_size other, scand_error *err)
{
    advice_on_width(table, row.line, row.width.all, other.width.all);
    return refuse_line(err, row.line, " has %" PRIu64 " cell%s, but line %" PRIu64 " has %" PRIu64,
                       row.width.all, row.width.all == 1 ? "" : "s", other.line, other.width.all);
}

/* Rows may differ in the separators at their ends, unless columns were chosen: one cell too many has then
 * more likely pushed the others out of their places. */
static int check_width(struct table *table, struct first_pass *pass, struct row_size row, scand_error *err)
{
    const struct row_size *reference = &pass->reference, *first = &pass->first;
    if (!first->line)
        pass->first = pass->narrowest = row;
    if (row.width.all < pass->narrowest.width.all)
        pass->narrowest = row;
    if (table->given->is_ragged)
        return 0;
    if (row.width.filled > pass->widest.width.filled)
        pass->widest = row;
    if (!row_width_fits(row.width, reference->width))
        return refuse_width(table, row, *reference, err);
    if (row.width.all != first->width.all && table->given->column_count)
        return refuse_width(table, row, *first, err);
    return 0;
}

/* For any cell but one that is surely a plain number. */
static int classify_unusual(struct table *table, struct first_pass *pass, const struct cells *cells,
                            const char *row_start, scand_error *err)
{
    const struct cell *cell = &cells->cell;
    if (table_is_missing(table, cell)) {
        pass->first_missing = min_u64(pass->first_missing, cells->column);
        return 0;
    }
    struct table_column *column = &table->columns[cells->column - 1];
    unsigned evidence = notation_classify(cell);
    column->evidence |= (uint8_t)evidence;
    if (evidence && !table->given->has_separator && !table->given->decimal && dialect_may_cut(cells)) {
        advice_on_marks(table, cell);
        return refuse_line(err, cells->line, ": '%.*s' may be two numbers, but other lines have one",
                           CELL_SHOWN(cell));
    }
    if (evidence)
        return 0;
    if (text_takes_any_cell(table->options) && (column->is_text || !table_repeats_header(table, cells)))
        return column->is_text = true, 0;
    /* In a row of the wrong width, the cell is more likely out of its place than mistyped. */
    struct row_size row = {cells->line, cells_width(cells_row_at(row_start, cells->line, cells->separator))};
    if (check_width(table, pass, row, err) < 0)
        return SCAND_ERR_INVALID;
    char place[PLACE_TEXT_MAX];
    advice_on_cell(table, cells);
    return fail(err, SCAND_ERR_INVALID, "%s: '%.*s' is not a number", table_place(table, cells, place),
                CELL_SHOWN(cell));
}

static int measure_row(struct table *table, struct first_pass *pass, struct cells *cells, scand_error *err)
{
    const char *start = cells->at;
    uint64_t filled = 0;
    if (*cells->at == '#' && cells_starts_with_hash(cells, cells->at) && !pass->hashed_rows++)
        pass->hashed_line = cells->line;
    while (cells_next(cells)) {
        filled = cell_size(&cells->cell) ? cells->column : filled;
        if (cells->column > table->column_count || table->options->keys.are_text)
            continue;
        struct table_column *column = &table->columns[cells->column - 1];
        if (!column->place)
            table->may_mark_totals =
                table->may_mark_totals || !cell_size(&cells->cell) || label_says_total(&cells->cell);
        else if (cells->cell.is_plain && !cells->cell.missing)
            column->evidence |= (uint8_t)notation_classify(&cells->cell);
        else if (classify_unusual(table, pass, cells, start, err) < 0)
            return SCAND_ERR_INVALID;
    }
    if (filled == pass->first.width.filled && cells->column == pass->first.width.all)
        return 0;
    return check_width(table, pass, (struct row_size){cells->line, {cells->column, filled}}, err);
}

/* In a table of one column, passes over up to `limit` lines that need no more of measure_row than this. */
static uint64_t measure_plain_lines(struct table *table, struct cells *cells, uint64_t limit)
{
    const char *at = cells->at, *next;
    uint64_t count = 0;
    unsigned evidence = 0;
    for (struct cell cell; count < limit && (next = cell_take_plain_line(at, &cell)); at = next, count++)
        evidence |= notation_classify(&cell);
    table->columns->evidence |= (uint8_t)evidence;
    cells->at = at, cells->line_at += count;
    return count;
}

/* ---- Conclusions ---- */

static void count_values(struct table *table, const struct first_pass *pass)
{
    uint64_t filled = max_u64(max_u64(pass->widest.width.filled, pass->reference.width.filled), 1);
    table->width = max_u64(filled, table->given->column_count ? columns_last(table) : 0);
    table->values_per_row = table->given->column_count;
    table->has_missing = pass->first_missing != UINT64_MAX;
    if (table->given->column_count)
        return;
    /* Separators at the end of every row make no column. */
    for (uint64_t i = 0; i < table->column_count; i++) {
        table->columns[i].place = i < filled ? table->columns[i].place : 0;
        table->values_per_row += table->columns[i].place > 0;
    }
    table->has_missing = pass->first_missing <= filled;
}

static void settle_notation(struct table *table)
{
    unsigned all = 0;
    for (uint64_t i = 0; i < table->column_count; i++)
        all |= table->columns[i].evidence;
    unsigned shared = table->rows == 1 ? all : 0; /* in a single row, all cells share their evidence */
    bool points_are_ambiguous = table->dialect.suggests_decimal_commas || all & PROVES_COMMA;
    table->is_whole = true;
    for (struct table_column *column = table->columns; column < table->columns + table->column_count;
         column++) {
        unsigned evidence =
            column->evidence | (column->evidence & (PROVES_POINT | PROVES_COMMA) ? 0 : shared);
        column->decimal = table->given->decimal;
        if (!column->decimal)
            column->decimal = notation_decimal(evidence, points_are_ambiguous);
        table->is_whole &= notation_is_whole(column->evidence, column->decimal);
    }
}

static int conclude(struct table *table, const struct first_pass *pass, scand_error *err)
{
    if (pass->narrowest.width.all < pass->widest.width.filled)
        return refuse_width(table, pass->narrowest, pass->widest, err);
    if (pass->hashed_rows && pass->hashed_rows < table->rows)
        return comments_refuse(table, table_row_on(table, pass->hashed_line), err);
    uint64_t needed = max_u64(table->given->column_count ? columns_last(table) : 0, table->last_key);
    if (table->rows && needed > pass->narrowest.width.all)
        return refuse_width(table, pass->narrowest, pass->reference, err);
    count_values(table, pass);
    if (table->rows && !table->values_per_row) {
        advice_on_separator(table, cells_at(table_first_row(table), 1));
        return fail(err, SCAND_ERR_INVALID, "it has no column but that of the keys");
    }
    settle_notation(table);
    return 0;
}

/* A position that is cheaper to save for each row than a `struct cells`. */
struct row_start {
    const char *at;
    uint64_t line;
};

uint64_t body_row_limit(const struct table *table)
{
    uint64_t rows = 0;
    if (!table->given->footer)
        return UINT64_MAX;
    for (struct cells cells = table->body; cells_next_row(&cells);)
        rows++;
    return rows - min_u64(rows, table->given->footer);
}

int body_measure(struct table *table, scand_error *err)
{
    struct cells cells = table->body, reference = table_reference_row(table);
    if (!table->column_count)
        return table->is_whole = true, 0;
    struct first_pass pass = {.reference = {reference.line, cells_width(reference)},
                              .first_missing = UINT64_MAX};
    struct row_start last = {0}, before = {0};
    for (uint64_t limit = body_row_limit(table); table->rows < limit && cells_next_row(&cells);
         table->rows++) {
        before = last, last = (struct row_start){cells.at, cells.line};
        table->blank_lines += table->rows ? cells.blank_lines : 0;
        if (measure_row(table, &pass, &cells, err) < 0)
            return SCAND_ERR_INVALID;
        if (table->column_count == 1 && cells.column == 1 && !cells.cell.missing)
            table->rows += measure_plain_lines(table, &cells, limit - table->rows - 1);
    }
    if (before.at) {
        table->last_row = cells_row_at(last.at, last.line, cells.separator);
        table->row_before_last = cells_row_at(before.at, before.line, cells.separator);
    }
    return conclude(table, &pass, err);
}
