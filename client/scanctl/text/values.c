/* The second pass over the rows of data: it stores their numbers. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/scanctl/text/advice.h"

/* The current cell, and where its number goes. */
struct cell_target {
    struct table *table;
    const struct cells *cells;
    const struct element *element;
    const struct element_field *field;
    void *to;
    bool *is_missing; /* or NULL */
};

static int refuse(const struct cell_target *target, const char *cause, scand_error *err)
{
    char place[PLACE_TEXT_MAX];
    const char *path = target->field->path;
    return fail(err, SCAND_ERR_INVALID, "%s%s%s: %s", table_place(target->table, target->cells, place),
                *path ? ", field " : "", path, cause);
}

static int store_missing(const struct cell_target *target, scand_error *err)
{
    const struct text_options *options = target->table->options;
    const struct cell *cell = &target->cells->cell;
    uint32_t type = target->field->type;
    char cause[80] = "the cell is empty; fill it";
    const bool has_nan = type_info(type)->class >= TYPE_FLOAT;
    if (options->empty_is_nan || (options->operator_takes_nan && has_nan)) {
        type_convert(SCAND_F64, &(double){has_nan ? NAN : 0}, type, target->to);
        if (target->is_missing)
            *target->is_missing = true;
        return 0;
    }
    if (cell_size(cell))
        snprintf(cause, sizeof cause, "'%.*s' is a missing value; fill it", CELL_SHOWN(cell));
    if (options->can_skip_missing)
        stpcpy(target->table->message_tail, ", or pass over it with --skip-nan");
    if (options->operator_takes_nan)
        stpcpy(target->table->message_tail, ", or have the operator take it as a double, which is then NaN");
    else if (options->table && text_is_for_operator(options) && has_nan && !options->is_moved)
        stpcpy(target->table->message_tail,
               " (scanctl scan --fill can), or with --skip-nan give it to the operator as NaN");
    return refuse(target, cause, err);
}

/* For a cell that is a number, but not, or not surely, with its column's decimal mark. */
static int refuse_marks(const struct cell_target *target, char decimal, scand_error *err)
{
    struct table *table = target->table;
    const struct cell *cell = &target->cells->cell;
    char cause[160];
    if (!decimal) {
        snprintf(cause, sizeof cause, "the %s in '%.*s' may mark decimals or thousands",
                 cell_has(cell, ',') ? "comma" : "point", CELL_SHOWN(cell));
        if (!advice_on_marks(table, cell) && !table->options->table)
            stpcpy(table->message_tail,
                   "; --decimal applies only to the input, so remove a mark of thousands, "
                   "or add a 0 to the decimals");
        return refuse(target, cause, err);
    }
    snprintf(cause, sizeof cause, "'%.*s' is not a number with a decimal %s, which %s", CELL_SHOWN(cell),
             decimal == '.' ? "point" : "comma",
             table->given->decimal ? "--decimal asks for"
                                   : "others in its column have; write them all alike");
    return refuse(target, cause, err);
}

/* For any but a plain number of a common type. */
static int store_unusual(const struct cell_target *target, char decimal, scand_error *err)
{
    const struct cell *cell = &target->cells->cell;
    char room[NOTATION_MAX];
    scand_error cause;
    struct plain_number plain;
    if (table_is_missing(target->table, cell))
        return store_missing(target, err);
    if (decimal == ',' && plain_number_lex_with(cell->start, ',', &plain) == cell->end &&
        plain_number_store(&plain, target->field->type, target->to))
        return 0;
    if (!decimal && notation_classify(cell) & (SEEN_POINT | SEEN_COMMA))
        return refuse_marks(target, decimal, err);
    struct cell number = notation_rewrite(cell, decimal == ',' ? ',' : '.', room);
    if (number.is_plain && plain_number_store(&number.plain, target->field->type, target->to))
        return 0;
    if (element_parse_field(target->element, target->field, number.start, number.end, target->to, &cause) ==
        0)
        return 0;
    if (!number_is_spelt(number.start, number.end))
        return refuse_marks(target, decimal, err);
    if (!advice_on_type(target->table) && target->table->options->type_advice)
        stpcpy(target->table->message_tail, target->table->options->type_advice);
    return refuse(target, cause.message, err);
}

/* One fraction makes floats of all the numbers, and a float may not hold a long integer, such as an id. */
static int check_integer_is_kept(const struct cell_target *target, char decimal, scand_error *err)
{
    char room[NOTATION_MAX], cause[200];
    const struct cell *cell = &target->cells->cell;
    const uint32_t type = target->field->type;
    if (cell_size(cell) < strlen("16777217") || type_info(type)->class != TYPE_FLOAT)
        return 0;
    struct cell number = notation_rewrite(cell, decimal == ',' ? ',' : '.', room);
    if (!number_is_integer(number.start, number.end) ||
        strtold(number.start, NULL) == number_value(type, target->to))
        return 0;
    const struct text_options *options = target->table->options;
    snprintf(
        cause, sizeof cause, "'%.*s' would be rounded to %s; %s%s", CELL_SHOWN(cell), scand_type_name(type),
        options->is_moved ? "write text, which keeps it" : "give --type f64 if it may be",
        options->is_moved && options->type_option ? ", or choose a --column of integers, or give --type f64"
                                                  : "");
    return refuse(target, cause, err);
}

/* In a table of one column, stores up to `limit` lines, for as long as they are plain numbers. */
static uint64_t store_plain_lines(struct cells *cells, const struct element *element, char *to,
                                  uint64_t limit)
{
    const char *at = cells->at, *next;
    const uint32_t type = element->type, size = element->size;
    uint64_t count = 0;
    for (struct cell cell; count < limit && (next = cell_take_plain_line(at, &cell)); at = next, count++)
        if (!plain_number_store(&cell.plain, type, to + count * size))
            break;
    cells->at = at, cells->line_at += count;
    return count;
}

int values_parse(struct table *table, const struct element *element, void *data, bool *missing_mask,
                 scand_error *err)
{
    const uint32_t fields = element->field_count;
    const uint64_t per_row = table->values_per_row / fields, row_size = per_row * element->size;
    const struct text_options *options = table->options;
    const bool keeps_integers =
        options->keeps_integers || (options->is_moved && !options->stays_text && element->type != SCAND_I64 &&
                                    (!options->element || text_is_for_operator(options)));
    struct cells cells = table->body;
    for (uint64_t row = 0; row < table->rows && cells_next_row(&cells); row++) {
        while (cells_next(&cells)) {
            if (cells.column > table->column_count || !column_has_numbers(&table->columns[cells.column - 1]))
                continue;
            const struct table_column *column = &table->columns[cells.column - 1];
            uint32_t index = column->place - 1;
            const struct element_field *field = element->fields;
            if (fields > 1)
                field += index % fields, index /= fields;
            char *to = (char *)data + row * row_size + (uint64_t)index * element->size + field->offset;
            if (cells.cell.is_plain && !cells.cell.missing && !keeps_integers &&
                (column->decimal == '.' || !cells.cell.plain.places) &&
                plain_number_store(&cells.cell.plain, field->type, to))
                continue;
            bool *is_missing = missing_mask ? &missing_mask[row * per_row + index] : NULL;
            const struct cell_target target = {table, &cells, element, field, to, is_missing};
            if (store_unusual(&target, column->decimal, err) < 0 ||
                (keeps_integers && check_integer_is_kept(&target, column->decimal, err) < 0))
                return SCAND_ERR_INVALID;
        }
        if (table->column_count == 1 && table->columns->decimal == '.' && !cells.cell.missing &&
            !keeps_integers)
            row += store_plain_lines(&cells, element, (char *)data + (row + 1) * row_size,
                                     table->rows - row - 1);
    }
    return 0;
}
