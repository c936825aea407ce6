/* Finds totals among the data, which would count twice. Any number may be a sum by chance, so the row or
 * column must also have an unusual label, in whatever language. */
#include <math.h>
#include <stdio.h>

#include "client/scanctl/text/table.h"

enum { LEAST_TERMS = 3 };

/* ---- Sums ---- */

struct partial_sum {
    long double value, magnitude;
    uint64_t terms, nonzero_terms;
};

static void add(struct partial_sum *sum, long double term)
{
    sum->terms++;
    if (term != 0 && !isnan(term))
        sum->value += term, sum->magnitude += fabsl(term), sum->nonzero_terms++;
}

/* A sum of zeros, or of a single 1, matches too often by chance to be evidence. */
static bool is_significant(const struct partial_sum *sum)
{
    return sum->nonzero_terms > 1 || (sum->nonzero_terms && sum->value != 1);
}

/* Decimals are rounded to their type, and before that for display: the total to `last_place`, which is 0 for
 * integers, and the terms to that or to tenths. A total that is off by more than a tenth of itself is none.
 */
static bool adds_up(const struct partial_sum *sum, long double total, double last_place)
{
    long double excess = fabsl(sum->value - total) - (last_place ? sum->magnitude * 1e-7L : 0);
    return excess <= fabsl(total) / 10 &&
           excess <= (last_place + (double)sum->terms * fmin(last_place, 0.1)) / 2 && sum->nonzero_terms &&
           isfinite(total);
}

static double last_place_of(const struct table_column *column, const struct cell *cell)
{
    if (notation_is_whole(column->evidence, column->decimal))
        return 0;
    const char *mark = memchr(cell->start, column->decimal, cell_size(cell));
    return mark ? pow(10, -(double)strspn(mark + 1, "0123456789")) : 1;
}

/* ---- Columns vote on a row of totals, and rows on a column ---- */

/* A row or a column that may hold totals. */
struct suspect {
    const struct table *table;
    const struct ndarray *values;
    struct cells row;
    uint64_t column;    /* from 1; 0 for a row */
    uint64_t at, count; /* its place, from 0, among the rows or the columns that are read */
    bool says_total;
    bool needs_two_terms; /* a note may be missing from a row that repeats a value */
    uint64_t from;        /* where its terms start; if it is the first, they are all the others */
    uint64_t subtotal;    /* a vote sets this to the first total before it, if that is found by its sum */
};

/* The values of one column or row, which crosses the suspect at a number that was rounded to `last_place`. */
struct voter {
    const struct ndarray *values;
    uint64_t first, stride;
    double last_place;
};

static long double value_at(const struct voter *voter, uint64_t place)
{
    const struct element *element = voter->values->layout.element;
    uint64_t index = voter->first + place * voter->stride;
    const struct element_field *field = element->fields;
    if (element->field_count > 1)
        field += index % element->field_count, index /= element->field_count;
    return number_value(field->type,
                        (const char *)voter->values->data + index * element->size + field->offset);
}

enum vote { ABSTAINS, IS_DATA, IS_TOTAL };

/* The last may also be the last of several subtotals, or total those, whatever their labels. */
static bool ends_subtotals(const struct voter *voter, struct suspect *suspect, long double total)
{
    struct partial_sum group = {0}, grand = {0};
    uint64_t first = 0;
    for (uint64_t i = 0; i < suspect->at; i++) {
        long double value = value_at(voter, i);
        if (group.nonzero_terms > 1 && adds_up(&group, value, voter->last_place)) {
            first = first ? first : i;
            group = (struct partial_sum){0};
        } else {
            add(&group, value);
            add(&grand, value);
        }
    }
    if ((group.terms < LEAST_TERMS || !is_significant(&group) ||
         !adds_up(&group, total, voter->last_place)) &&
        (grand.terms < LEAST_TERMS || !adds_up(&grand, total, voter->last_place)))
        return false;
    suspect->subtotal = first;
    return true;
}

static enum vote vote(struct suspect *suspect, uint64_t first, uint64_t stride, double last_place)
{
    const struct voter *voter = &(struct voter){suspect->values, first, stride, last_place};
    struct partial_sum sum = {0};
    for (uint64_t i = suspect->at ? suspect->from : 1; i < (suspect->at ? suspect->at : suspect->count); i++)
        add(&sum, value_at(voter, i));
    long double total = value_at(voter, suspect->at);
    if (!(suspect->says_total ? sum.nonzero_terms : is_significant(&sum)) || isnan(total) ||
        (suspect->needs_two_terms && sum.terms < 2))
        return ABSTAINS;
    bool is_last = suspect->at + 1 == suspect->count;
    return adds_up(&sum, total, last_place) || (is_last && ends_subtotals(voter, suspect, total)) ? IS_TOTAL
                                                                                                  : IS_DATA;
}

/* Half of the votes decide, but a column that does not say Total needs them all. */
static enum vote take_votes(struct suspect *suspect)
{
    const struct table *table = suspect->table;
    const uint64_t width = table->values_per_row;
    uint64_t votes[IS_TOTAL + 1] = {0};
    for (struct cells row = suspect->row; cells_next(&row) && row.column <= table->column_count;) {
        const struct table_column *column = &table->columns[row.column - 1];
        if (column->place)
            votes[vote(suspect, column->place - 1, width, last_place_of(column, &row.cell))]++;
    }
    struct cells row = table->body;
    for (uint64_t i = 0; suspect->column && i < table->rows && cells_next_row(&row); i++) {
        struct cell cell = cells_at(row, suspect->column);
        double last_place = last_place_of(&table->columns[suspect->column - 1], &cell);
        votes[vote(suspect, i * width, 1, last_place)]++;
        if (votes[IS_DATA] && !suspect->says_total)
            return IS_DATA;
    }
    return votes[IS_DATA] > votes[IS_TOTAL] ? IS_DATA : votes[IS_TOTAL] ? IS_TOTAL : ABSTAINS;
}

/* Suspects with labels of one kind. Each may total what lies between it and the one before. */
struct suspect_series {
    uint64_t from, verdicts[IS_TOTAL + 1];
};

/* Among many that are data, some would add up by chance. */
static bool is_total_in(struct suspect_series *series, struct suspect suspect)
{
    suspect.from = series->from, series->from = suspect.at + 1;
    enum vote verdict = take_votes(&suspect);
    series->verdicts[verdict]++;
    return verdict == IS_TOTAL && series->verdicts[IS_TOTAL] >= series->verdicts[IS_DATA];
}

/* ---- Rows ---- */

static int refuse_inner_row(uint64_t line, scand_error *err)
{
    return refuse_line(
        err, line,
        " is the sum of other rows, which would count twice; remove all rows of totals, or give "
        "--footer 0 if it is data");
}

static int check_inner_rows(struct table *table, const struct ndarray *values, scand_error *err)
{
    struct suspect_series unlabelled = {0}, labelled = {0};
    struct suspect suspect = {table, values, .row = table->body, .count = table->rows};
    struct cells neighbour = table_row_numbered(table, 1);
    for (; suspect.at + 1 < suspect.count && cells_next_row(&suspect.row); suspect.at++) {
        struct label_change label = labels_compare(table, suspect.row, neighbour);
        neighbour = suspect.row, suspect.says_total = label.says_total;
        suspect.needs_two_terms = !label.says_total && !label.first_is_gone;
        if (label.says_total && !*table->totals_suspect)
            sprintf(table->totals_suspect, "line %" PRIu64 " looks like a row", suspect.row.line);
        if ((label.says_total || label.is_gone) &&
            is_total_in(label.says_total ? &labelled : &unlabelled, suspect))
            return refuse_inner_row(suspect.row.line, err);
    }
    return 0;
}

static bool has_all_keys(const struct table *table, struct cells row)
{
    while (row.column < table->last_key && cells_next(&row))
        if (table->columns[row.column - 1].key && !cell_size(&row.cell))
            return false;
    return table->last_key;
}

/* Subtotals come first, since --footer would leave them in. */
static int check_last_row(const struct table *table, const struct ndarray *values, scand_error *err)
{
    struct suspect last = {table, values, table->last_row, .at = table->rows - 1, .count = table->rows};
    bool is_sum = last.at >= LEAST_TERMS &&
                  labels_compare(table, last.row, table->row_before_last).leaves_series &&
                  take_votes(&last) == IS_TOTAL;
    if (is_sum && last.subtotal)
        return refuse_inner_row(table_row_numbered(table, last.subtotal).line, err);
    const struct label_change label = labels_compare(table, last.row, table_first_row(table));
    bool looks_so = label.says_total || (label.first_is_gone && last.at > 1 &&
                                         (!has_all_keys(table, last.row) || take_votes(&last) == IS_TOTAL));
    uint64_t footer = table->given->footer;
    if (!is_sum && !looks_so)
        return 0;
    return refuse_line(
        err, last.row.line, " %s; give --footer %" PRIu64 " to leave it out, or %s",
        looks_so ? "looks like a row of totals" : "is the sum of the rows above it", footer + 1,
        footer ? "if it is data, remove the rows below it and give --footer 0" : "--footer 0 if it is data");
}

/* Among inits it would become a group. No option can say that it is one, so it must both say Total and add
 * up. */
static int check_last_init(const struct table *table, const struct ndarray *values, scand_error *err)
{
    struct suspect last = {table,
                           values,
                           table->last_row,
                           .at = table->rows - 1,
                           .count = table->rows,
                           .says_total = true,
                           .needs_two_terms = true};
    if (!labels_compare(table, last.row, table_first_row(table)).says_total || take_votes(&last) != IS_TOTAL)
        return 0;
    return refuse_line(err, last.row.line, " is a row of totals; remove it, or if it is a group, move it up");
}

/* ---- Columns ---- */

static int check_columns(struct table *table, const struct ndarray *values, scand_error *err)
{
    struct suspect_series labelled = {0};
    struct cell neighbour = cells_at(table->header, column_with_place(table, 2));
    for (struct cells header = table->header; cells_next(&header);) {
        const struct cell *name = &header.cell;
        uint32_t place = table->columns[header.column - 1].place;
        if (!place)
            continue;
        struct suspect suspect = {table,
                                  values,
                                  .column = header.column,
                                  .at = place - 1,
                                  .count = table->values_per_row,
                                  .says_total = label_says_total(name) && !label_says_total(&neighbour)};
        bool is_odd_end = suspect.count > LEAST_TERMS && (place == 1 || place == suspect.count) &&
                          !labels_are_of_one_series(name, &neighbour);
        if ((suspect.says_total && is_total_in(&labelled, suspect)) ||
            (is_odd_end && take_votes(&suspect) == IS_TOTAL))
            return fail(err, SCAND_ERR_INVALID,
                        "column '%.*s' is the sum of the others, which would count twice; choose those with "
                        "--column, or give --footer 0 if it is data",
                        CELL_SHOWN(name));
        if (suspect.says_total && !*table->totals_suspect)
            sprintf(table->totals_suspect, "'%.*s' looks like a column", CELL_SHOWN(name));
        neighbour = *name;
    }
    return 0;
}

int totals_check(struct table *table, const struct ndarray *values, bool runs_along_rows, scand_error *err)
{
    const struct table_options *given = table->options->table;
    if (table->options->implied && table->last_key && table->last_row.line)
        return check_last_init(table, values, err);
    if (!given || (given->has_footer && !given->footer))
        return 0;
    if ((table->may_mark_totals && check_inner_rows(table, values, err) < 0) ||
        (table->last_row.line && check_last_row(table, values, err) < 0))
        return SCAND_ERR_INVALID;
    return runs_along_rows && !given->column_count && table->values_per_row > 1
               ? check_columns(table, values, err)
               : 0;
}
