/* Finds totals among the data by their sums, whatever the language of their label. Any number may be a sum by
 * chance, so the row must have an unusual label, and at least half of the columns must add up. */
#include <math.h>

#include "client/scanctl/text/table.h"
#include "common/error.h"

enum { LEAST_TERMS = 3 };

/* ---- Sums ---- */

struct column_sum {
    long double value, magnitude;
    uint64_t terms, nonzero_terms;
};

static void add(struct column_sum *sum, long double term)
{
    sum->terms++;
    if (term != 0 && !isnan(term))
        sum->value += term, sum->magnitude += fabsl(term), sum->nonzero_terms++;
}

/* A sum of zeros, or of a single 1, matches too often by chance to be evidence. */
static bool is_significant(const struct column_sum *sum)
{
    return sum->nonzero_terms > 1 || (sum->nonzero_terms && sum->value != 1);
}

/* Decimals are rounded to their type, and before that for display, each by up to half of `last_place`. That
 * is 0 for integers. A total that is off by more than half a percent is none. */
static bool adds_up(const struct column_sum *sum, long double total, double last_place)
{
    long double excess = fabsl(sum->value - total) - (last_place ? sum->magnitude * 1e-7L : 0);
    return excess <= fabsl(total) / 200 && excess <= (long double)(sum->terms + 1) * last_place / 2 &&
           sum->nonzero_terms && isfinite(total);
}

/* ---- The table's values ---- */

struct table_values {
    const struct table *table;
    const struct ndarray *values;
};

/* `place` counts among a row's values, from 0. */
static long double value_at(const struct table_values *grid, uint64_t row, uint64_t place)
{
    const struct element *element = grid->values->layout.element;
    uint64_t index = row * grid->table->values_per_row + place;
    const struct element_field *field = element->fields;
    if (element->field_count > 1)
        field += index % element->field_count, index /= element->field_count;
    return number_value(field->type,
                        (const char *)grid->values->data + index * element->size + field->offset);
}

static double last_place_of(const struct table_column *column, const struct cell *cell)
{
    if (notation_is_whole(column->evidence, column->decimal))
        return 0;
    const char *mark = memchr(cell->start, column->decimal, cell_size(cell));
    return mark ? pow(10, -(double)strspn(mark + 1, "0123456789")) : 1;
}

/* ---- Labels ---- */

static const char *skip_digits(const char *at, const char *end)
{
    while (at < end && is_digit(*at))
        at++;
    return at;
}

/* Whether two labels are alike but for their digits: two numbers, two dates, or Q3 and Q4. */
static bool are_of_one_series(const struct cell *a, const struct cell *b)
{
    const char *in_a = a->start, *in_b = b->start;
    for (;; in_a++, in_b++) {
        in_a = skip_digits(in_a, a->end), in_b = skip_digits(in_b, b->end);
        if (in_a == a->end || in_b == b->end || *in_a != *in_b)
            break;
    }
    bool differ_in_digits = in_a == a->end && in_b == b->end && !cell_size(a) == !cell_size(b);
    return differ_in_digits || (notation_classify(a) && notation_classify(b));
}

static bool last_label_stands_out(const struct table *table)
{
    struct cells last = table->last_row, before = table->row_before_last;
    while (cells_next(&last) && cells_next(&before) && last.column <= table->column_count)
        if (!table->columns[last.column - 1].place && !are_of_one_series(&last.cell, &before.cell))
            return true;
    return false;
}

/* ---- Rows ---- */

/* What one column says of a row. */
enum vote { ABSTAINS, IS_DATA, IS_TOTAL };

/* It sets *subtotal to the first row of totals, if the row in question is not the only one. */
typedef enum vote voter(const struct table_values *grid, uint64_t place, double last_place,
                        uint64_t *subtotal);

/* The last row may total all above it, or be the last of several subtotals, or total those. */
static enum vote vote_on_last_row(const struct table_values *grid, uint64_t place, double last_place,
                                  uint64_t *subtotal)
{
    const uint64_t last = grid->table->rows - 1;
    struct column_sum all = {0}, group = {0}, grand = {0};
    uint64_t first_subtotal = 0;
    for (uint64_t row = 0; row < last; row++) {
        long double value = value_at(grid, row, place);
        add(&all, value);
        if (group.nonzero_terms > 1 && adds_up(&group, value, last_place)) {
            first_subtotal = first_subtotal ? first_subtotal : row;
            group = (struct column_sum){0};
        } else {
            add(&group, value);
            add(&grand, value);
        }
    }
    long double total = value_at(grid, last, place);
    if (!is_significant(&all) || isnan(total))
        return ABSTAINS;
    if (adds_up(&all, total, last_place))
        return IS_TOTAL;
    if ((group.terms < LEAST_TERMS || !is_significant(&group) || !adds_up(&group, total, last_place)) &&
        (grand.terms < LEAST_TERMS || !adds_up(&grand, total, last_place)))
        return IS_DATA;
    *subtotal = first_subtotal;
    return IS_TOTAL;
}

/* A row that says Total may total those above it, or if it is the first, all others. */
static enum vote vote_on_labelled_row(const struct table_values *grid, uint64_t place, double last_place,
                                      uint64_t *subtotal)
{
    const uint64_t labelled = grid->table->totals_row;
    struct column_sum sum = {0};
    (void)subtotal;
    for (uint64_t row = !labelled; row < (labelled ? labelled : grid->table->rows); row++)
        add(&sum, value_at(grid, row, place));
    long double total = value_at(grid, labelled, place);
    if (!sum.nonzero_terms || isnan(total))
        return ABSTAINS;
    return adds_up(&sum, total, last_place) ? IS_TOTAL : IS_DATA;
}

static bool columns_find_total(const struct table_values *grid, struct cells row, voter *vote,
                               uint64_t *subtotal)
{
    const struct table *table = grid->table;
    uint64_t votes[IS_TOTAL + 1] = {0};
    while (cells_next(&row) && row.column <= table->column_count) {
        const struct table_column *column = &table->columns[row.column - 1];
        if (column->place)
            votes[vote(grid, column->place - 1, last_place_of(column, &row.cell), subtotal)]++;
    }
    return votes[IS_TOTAL] && votes[IS_TOTAL] >= votes[IS_DATA];
}

static uint64_t line_of_row(const struct table *table, uint64_t row)
{
    struct cells cells = table->body;
    for (uint64_t i = 0; i <= row; i++)
        cells_next_row(&cells);
    return cells.line;
}

static int refuse_inner_row(uint64_t line, scand_error *err)
{
    return fail(err, SCAND_ERR_INVALID,
                "line %" PRIu64
                " is the sum of other rows, which would count twice; remove all rows of totals, or give "
                "--footer 0 if it is data",
                line);
}

static int check_rows(const struct table_values *grid, scand_error *err)
{
    const struct table *table = grid->table;
    uint64_t subtotal = 0;
    if (table->totals_line &&
        columns_find_total(grid, table_row_on(table, table->totals_line), vote_on_labelled_row, &subtotal))
        return refuse_inner_row(table->totals_line, err);
    if (table->rows <= LEAST_TERMS || !last_label_stands_out(table) ||
        !columns_find_total(grid, table->last_row, vote_on_last_row, &subtotal))
        return 0;
    return subtotal ? refuse_inner_row(line_of_row(table, subtotal), err)
                    : footer_refuse(table, "is the sum of the rows above it", err);
}

/* ---- Columns ---- */

/* `column` counts from 1, and holds each row's last value. */
static bool totals_every_row(const struct table_values *grid, uint64_t column)
{
    const struct table *table = grid->table;
    const uint64_t last = table->values_per_row - 1;
    bool has_evidence = false;
    struct cells cells = table->body;
    for (uint64_t row = 0; row < table->rows && cells_next_row(&cells); row++) {
        struct column_sum sum = {0};
        for (uint64_t place = 0; place < last; place++)
            add(&sum, value_at(grid, row, place));
        struct cell cell = cells_at(cells, column);
        if (is_significant(&sum) &&
            !adds_up(&sum, value_at(grid, row, last), last_place_of(&table->columns[column - 1], &cell)))
            return false;
        has_evidence |= is_significant(&sum);
    }
    return has_evidence;
}

static int check_last_column(const struct table_values *grid, scand_error *err)
{
    const struct table *table = grid->table;
    if (!table_has_header(table) || table->given->column_count || table->values_per_row <= LEAST_TERMS)
        return 0;
    uint64_t column = table->column_count;
    while (!table->columns[column - 1].place)
        column--;
    struct cell name = cells_at(table->header, column), before = cells_at(table->header, column - 1);
    if (are_of_one_series(&name, &before) || !totals_every_row(grid, column))
        return 0;
    return fail(err, SCAND_ERR_INVALID,
                "column '%.*s' is the sum of the others, which would count twice; choose those with "
                "--column, or give "
                "--footer 0 if it is data",
                CELL_SHOWN(&name));
}

int totals_check(const struct table *table, const struct ndarray *values, bool runs_along_rows,
                 scand_error *err)
{
    const struct table_values grid = {table, values};
    uint32_t type = values->layout.element->type;
    if (!footer_may_have_totals(table) || type == SCAND_C64 || type == SCAND_C128)
        return 0;
    int status = check_rows(&grid, err);
    return status == 0 && runs_along_rows ? check_last_column(&grid, err) : status;
}
