#include "client/scanctl/text/text.h"

#include <stdlib.h>

#include "client/scanctl/support/report.h"

static int refuse_fields(const struct table *table, const struct element *element, scand_error *err)
{
    char text[ELEMENT_TEXT_MAX];
    uint64_t count = table->values_per_row;
    const char *plural = count == 1 ? "" : "s";
    if (table->given->column_count)
        return fail(err, SCAND_ERR_INVALID,
                    "--column chose %" PRIu64 " column%s, but the operator takes %s; give one for each field",
                    count, plural, element_text(element, text));
    return refuse_line(err, (table->rows ? table_first_row(table) : table->header).line,
                       " has %" PRIu64
                       " cell%s, but the operator takes %s; give each row %u, or a --column for each field",
                       count, plural, element_text(element, text), element->field_count);
}

static bool has_header_or_text(const struct table *table)
{
    for (uint64_t i = 0; i < table->column_count; i++)
        if (table->columns[i].is_text)
            return true;
    return table_has_header(table);
}

/* A single row is a vector only if it is a bare list of numbers. Chosen columns and records keep an axis of
 * their own, so that they are never taken for one by mistake. */
static int lay_out(const struct table *table, const struct element *element, struct layout *layout,
                   scand_error *err)
{
    uint32_t fields = element->field_count;
    uint64_t per_row = table->values_per_row / fields;
    bool is_list = table->rows <= 1 && fields == 1 && !table->given->column_count && !table->last_key &&
                   !table->given->appended_count &&
                   !((table->options->is_moved || table->given->fills) && has_header_or_text(table));
    if (table->values_per_row % fields)
        return refuse_fields(table, element, err);
    if (per_row > 1 && !is_list)
        *layout = (struct layout){.element = element, .rank = 2, .extents = {table->rows, per_row}};
    else
        *layout = layout_vector(element, table->rows * per_row);
    return 0;
}

static int check_separator(const struct table *table, scand_error *err)
{
    const char rival = table->dialect.rival;
    if (!rival || !table->options->table)
        return 0;
    const char *name = rival == '\t' ? "tab" : (char[]){'\'', rival, '\'', 0};
    return fail(
        err, SCAND_ERR_INVALID,
        "its cells may be separated by %s or by spaces, and no header shows which; give --separator %s "
        "or --separator space",
        name, name);
}

int text_measure(struct table *table, const char *text, const struct text_options *options,
                 struct layout *layout, scand_error *err)
{
    static const struct table_options defaults, lines = {.has_separator = true};
    const struct wanted_keys *keys = &options->keys;
    const struct table_options *given = options->table                       ? options->table
                                        : options->implied                   ? options->implied
                                        : keys->are_text && keys->count == 1 ? &lines
                                                                             : &defaults;
    *table = (struct table){.text = text,
                            .options = options,
                            .given = given,
                            .dialect =
                                dialect_find(text, given, keys->are_text && keys->is_vector,
                                             options->takes_truths ||
                                                 (options->element && options->element->type == SCAND_BOOL))};
    if (check_separator(table, err) < 0 || heading_find(table, err) < 0 || columns_choose(table, err) < 0 ||
        comments_check(table, err) < 0 || cut_numbers_check(table, err) < 0 || body_measure(table, err) < 0)
        return SCAND_ERR_INVALID;
    const struct element *guess =
        element_of_type(given->fills || (table->is_whole && !options->stays_text) ? SCAND_I64 : SCAND_F64);
    return lay_out(table, options->element ? options->element : guess, layout, err);
}

void text_close(struct table *table)
{
    free(table->columns);
    table->columns = NULL;
}

static char *add_count(char *end, uint64_t count, const char *what)
{
    return count ? end + sprintf(end, "; %" PRIu64 " %s%s passed over", count, what, count == 1 ? "" : "s")
                 : end;
}

void text_report(const struct table *table, const char *name)
{
    static const char *const names[128] = {
        [','] = "commas", [';'] = "semicolons", ['\t'] = "tabs", [' '] = "spaces", ['|'] = "bars"};
    char text[512], separator = table->body.separator, *end = text;
    end += sprintf(end, "%" PRIu64 " row%s of %" PRIu64 " value%s", table->rows, table->rows == 1 ? "" : "s",
                   table->values_per_row, table->values_per_row == 1 ? "" : "s");
    if (names[separator & 127])
        end += sprintf(end, "; separated by %s", names[separator & 127]);
    else if (separator)
        end += sprintf(end, "; separated by '%c'", separator);
    end += table_has_header(table) ? sprintf(end, "; header on line %" PRIu64, table->header.line)
                                   : sprintf(end, "; no header");
    bool has_commas = false;
    for (uint64_t i = 0; i < table->column_count; i++)
        has_commas |= table->columns[i].evidence & SEEN_COMMA && table->columns[i].decimal == ',';
    end = stpcpy(end, has_commas ? "; decimal commas" : "");
    end = add_count(end, table->titles, "title row");
    end = add_count(end, table->blank_lines, "blank line");
    add_count(end, table->given->footer, "footer row");
    report("%s: %s", name, text);
}

int text_parse_element(const char *text, const struct element *element, void *value, scand_error *err)
{
    char name[ELEMENT_TEXT_MAX];
    uint32_t count = element->field_count;
    struct cells cells = cells_of(text, count > 1 ? ',' : 0);
    for (bool has_row = cells_next_row(&cells); has_row && cells_next(&cells) && cells.column <= count;) {
        const struct element_field *field = &element->fields[cells.column - 1];
        if (element_parse_field(element, field, cells.cell.start, cells.cell.end,
                                (char *)value + field->offset, err) < 0)
            return SCAND_ERR_INVALID;
    }
    if (cells.column == count && !cells_next_row(&cells))
        return 0;
    return fail(err, SCAND_ERR_INVALID, "needs %u number%s for %s", count,
                count > 1 ? "s, joined by commas," : "", element_text(element, name));
}
