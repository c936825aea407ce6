/* Which rows and columns of a text are the inits. No option describes that file, so its header is judged by
 * the input's. A segment's row has slots: its keys if it is a group, and then its values. */
#include <stdlib.h>

#include "client/scanctl/job/computation.h"
#include "client/scanctl/support/utf8.h"

struct slots {
    uint64_t keys, count;
    bool values_are_columns; /* of the input */
    struct cell *names;      /* in the input's header; empty where it has none */
};

/* The first place after `after` at which the row has that name, or 0. */
static uint64_t place_of(struct cells row, const struct cell *name, uint64_t after)
{
    char text[NAME_MAX_SIZE];
    if (!cell_size(name))
        return 0;
    cell_copy(name, text, sizeof text);
    return column_named(row, text, after);
}

static bool are_same_name(const struct cell *a, const struct cell *b)
{
    char texts[2][NAME_MAX_SIZE];
    if (!cell_size(a) || !cell_size(b))
        return false;
    cell_copy(a, texts[0], NAME_MAX_SIZE);
    cell_copy(b, texts[1], NAME_MAX_SIZE);
    return utf8_is_same_name(texts[0], texts[1]);
}

static void name_slots(const struct computation *c, struct slots *slots)
{
    const struct table *input = &c->input.table;
    for (struct cells header = input->header; cells_next(&header) && header.column <= input->column_count;) {
        const struct table_column *column = &input->columns[header.column - 1];
        if (column->key && slots->keys)
            slots->names[column->key - 1] = header.cell;
        if (column->place && slots->values_are_columns)
            slots->names[slots->keys + column->place - 1] = header.cell;
    }
    if (slots->keys && c->options.marks)
        *slots->names = cells_at(c->marks.table.header, 1);
}

static void set_place(struct inits_columns *columns, const struct slots *slots, uint64_t slot, uint64_t place)
{
    sprintf(columns->numbers[slot], "#%" PRIu64, place);
    *(slot < slots->keys ? &columns->options.keys[slot] : &columns->options.columns[slot - slots->keys]) =
        columns->numbers[slot];
}

/* If the row names every slot once, makes it the header, and chooses those columns. */
static bool choose_by_name(struct computation *c, const struct slots *slots, struct cells row)
{
    uint64_t places[KEY_COLUMNS_MAX + CHOSEN_COLUMNS_MAX];
    if (!row.line || slots->count - slots->keys > CHOSEN_COLUMNS_MAX ||
        (c->options.cut == BY_KEYS && cells_width(row).filled > slots->count)) /* keys must not go unread */
        return false;
    for (uint64_t i = 0; i < slots->count; i++)
        if (!(places[i] = place_of(row, &slots->names[i], 0)) || place_of(row, &slots->names[i], places[i]))
            return false;
    for (uint64_t i = 0; i < slots->count; i++)
        set_place(&c->inits_columns, slots, i, places[i]);
    struct table_options *options = &c->inits_columns.options;
    options->column_count = (uint32_t)(slots->count - slots->keys);
    options->has_header = true, options->header = options->header_end = row.line;
    return true;
}

static struct cells top_row(const struct table *table)
{
    struct cells row = table->dialect.start;
    return cells_next_row(&row) ? row : (struct cells){0};
}

/* NumPy writes a header as a comment. */
static bool choose_by_any_header(struct computation *c, const struct slots *slots)
{
    const struct table *table = &c->inits.table;
    const struct cells row = table_has_header(table) ? table->header : top_row(table);
    return choose_by_name(c, slots, row) ||
           (row.comment && !table_has_header(table) &&
            choose_by_name(c, slots, cells_row_at(row.comment, row.comment_line, row.separator)));
}

/* For columns that are taken in order. Any word may be a key, so only a known name shows that the top row is
 * no group whose value is missing or a word. */
static int check_header(const struct computation *c, const struct slots *slots)
{
    const struct table *table = &c->inits.table;
    bool is_known = false;
    for (struct cells header = table->header; cells_next(&header) && header.column <= slots->count;) {
        const struct cell *name = &header.cell;
        if (are_same_name(name, &slots->names[header.column - 1])) {
            is_known = true;
            continue;
        }
        const uint64_t other = place_of(c->input.table.header, name, 0);
        if (other && (slots->values_are_columns || c->input.table.columns[other - 1].key))
            return complain(EXIT_FAILED,
                            "%s: line %" PRIu64 ": column %" PRIu64
                            " has the name of another of the input's, "
                            "'%.*s'; give the columns the names of those that the job reads, or their order",
                            c->inits.name, header.line, header.column, CELL_SHOWN(name));
        is_known |= header.column == 1 && cell_is_one_of(name, (const char *[]){"key", NULL});
    }
    if (!slots->keys || is_known || !(table_has_header(table) || table->titles))
        return 0;
    return complain(EXIT_FAILED,
                    "%s: line %" PRIu64
                    " has no number, and no name from the input's header; if it is a key, "
                    "give it its init, and if it is no data, put # and a space before it",
                    c->inits.name, top_row(table).line);
}

/* A reduce by runs writes keys too, which would be taken for inits if they are numbers. */
static bool has_keys_of_runs(const struct computation *c, uint64_t width, bool is_measured)
{
    const struct table *table = &c->inits.table;
    const bool has_row_for_each_line = is_measured && c->job.axis && width > 1 && table->rows == width;
    return c->options.cut == BY_KEYS && !has_row_for_each_line &&
           (is_measured ? table->values_per_row : table->dialect.width) == width + 1;
}

static int open_with(struct computation *c, const struct text_options *options, const struct slots *slots)
{
    scand_error err;
    struct input *inits = &c->inits;
    int status = input_open(inits, c->options.inits, options, &err);
    if (!inits->table.text)
        return status < 0 ? input_failed(inits, &err) : 0;
    const bool is_by_name = choose_by_any_header(c, slots);
    if (is_by_name)
        status = input_measure_again(inits, &err);
    else if (has_keys_of_runs(c, slots->count, status == 0))
        return complain(
            EXIT_FAILED,
            "%s: its lines seem to start with keys, but the inits of %s go by order; leave the keys "
            "out, and give each run a line, or give %s in place of that option",
            inits->name, c->options.cut_option, c->options.marks ? "--groups" : "--group-column");
    if (status < 0)
        return input_failed(inits, &err);
    if (c->options.verbose)
        text_report(&inits->table, inits->name);
    return is_by_name ? 0 : check_header(c, slots);
}

int inits_text_open(struct computation *c, struct text_options options, uint64_t width)
{
    const uint32_t keys = c->options.cut == BY_GROUPS ? c->marks.layout.element->field_count : 0;
    const bool values_are_columns = !c->job.axis && width == c->input.table.values_per_row &&
                                    c->input.layout.element->field_count == 1 &&
                                    c->accumulator->field_count == 1;
    struct slots slots = {keys, keys + width, values_are_columns,
                          calloc(keys + width + 1, sizeof *slots.names)};
    if (!slots.names)
        return complain(EXIT_FAILED, "%s: out of memory", c->options.inits);
    name_slots(c, &slots);
    for (uint32_t i = 0; i < keys; i++)
        set_place(&c->inits_columns, &slots, i, i + 1);
    c->inits_columns.options.key_count = keys;
    options.implied = &c->inits_columns.options;
    int status = open_with(c, &options, &slots);
    free(slots.names);
    return status;
}
