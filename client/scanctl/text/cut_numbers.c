/* Numbers such as 1,5 or 2,750, which the guessed separator would cut in two. */
#include "client/scanctl/text/table.h"

/* How many of the row's separators may be marks within numbers. Sets *first to the first such number. */
static uint64_t count_inner_marks(struct cells row, struct cell *first)
{
    uint64_t count = 0;
    for (const char *start = NULL; cells_next(&row);) {
        struct cell joined = {.start = start, .end = row.cell.end, .unit = row.cell.unit};
        if (!start || !notation_classify(&joined))
            start = row.cell.start;
        else if (!count++ || start == first->start)
            *first = joined;
    }
    return count;
}

/* "Menge" over "1,5", and "city,people" over "Rome,2,750", are too narrow for headers. But they are more
 * likely that than titles, and the numbers have been cut up. So may a lone 1,234.50 have been. This reports
 * it, unless the error about a missing --axis will. */
int cut_numbers_check(const struct table *table, scand_error *err)
{
    const struct table_options *given = table->options->table;
    const struct element *element = table->options->element;
    if (!given || given->has_separator || table->dialect.start.line_at > 1 /* sep= */ ||
        table_has_header(table))
        return 0;
    struct cells row = table_first_row(table), title = {0}, below = row;
    for (struct cells above = table->dialect.start; cells_next_row(&above) && above.line < row.line;)
        title = above;
    uint64_t names = row.blank_lines || given->has_header ? 0 : cells_width(title).filled, rows = 1;
    while (row.line && rows <= given->footer + 1 && cells_next_row(&below))
        rows++;
    bool is_left_to_axis = rows > given->footer + 1 && !(names && table->options->needs_no_axis);
    if (!row.line || (given->column_count ? columns_last(table) > names : is_left_to_axis))
        return 0;
    if (!names && !table->last_key && !(element && element->field_count > 1))
        names = strcspn(row.at, ",.") < strcspn(row.at, "\r\n"); /* 100 200 is a list */
    struct cell number = {0};
    uint64_t marks = count_inner_marks(row, &number);
    if (!marks || names + marks < cells_width(row).filled)
        return 0;
    return refuse_line(err, row.line, ": '%.*s' may be one number; if so %s, and if not, give --separator %s",
                       CELL_SHOWN(&number), names > 1 ? "quote it" : "give --separator none",
                       row.separator == ',' ? "," : "space");
}
