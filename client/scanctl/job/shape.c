/* How a job's files fit together: its axis, and whether a file of offsets, heads or keys suits the input. */
#include <inttypes.h>

#include "client/scanctl/job/computation.h"
#include "client/scanctl/text/advice.h"
#include "common/util.h"

/* ---- The axis ---- */

static int ask_about_table(struct input *input, const char *shape)
{
    struct table *table = &input->table;
    char names[COLUMN_LIST_MAX];
    if (!*columns_list(table, true, names))
        sprintf(names, "1 to %" PRIu64, table->values_per_row + (table->key_column > 0));
    if (!table_has_header(table) && !table->given->column_count && !table->key_column)
        advice_on_cutting(table);
    return complain(
        EXIT_FAILED,
        "%s: it is a table of shape %s; give --axis 0 (down the columns), --axis 1 (along the rows), "
        "--axis all, or one --column (%s)%s",
        input->name, shape, names, table->message_tail);
}

static int ask_for_axis(struct input *input)
{
    char shape[SHAPE_TEXT_MAX], text[ELEMENT_TEXT_MAX];
    const struct element *element = input->layout.element;
    layout_shape_text(&input->layout, shape);
    if (input->format == FORMAT_TEXT && element->field_count > 1)
        return complain(EXIT_FAILED,
                        "%s: its rows have %" PRIu64
                        " cells, but the operator takes %s; give each row %u, or if it holds %" PRIu64
                        " records, give --axis 0, 1 or all",
                        input->name, input->layout.extents[1] * element->field_count,
                        element_text(element, text), element->field_count, input->layout.extents[1]);
    if (input->format == FORMAT_TEXT)
        return ask_about_table(input, shape);
    return complain(EXIT_FAILED, "%s: its shape is %s; give an --axis from 0 to %u, or --axis all",
                    input->name, shape, input->layout.rank - 1);
}

/* What the options ask for that only a vector can give, or NULL. */
static const char *needs_a_vector(const struct job_options *options)
{
    if (options->cut == BY_LENGTH || options->cut == BY_OFFSETS)
        return "";
    if (options->cut != BY_NOTHING && options->kind == SCAND_REDUCE)
        return "a reduce by ";
    return options->cut != BY_NOTHING && options->totals ? "--totals with " : NULL;
}

int shape_choose_axis(const struct job_options *options, struct input *input, uint32_t *axis)
{
    char shape[SHAPE_TEXT_MAX];
    if (options->flattens)
        input_flatten(input);
    int rank = (int)max_u64(input->layout.rank, 1);
    bool folds_lines = rank > 1 && !job_options_move(options);
    if (folds_lines && needs_a_vector(options))
        return complain(EXIT_FAILED,
                        "%s: its shape is %s, and %s%s needs one dimension; %s--axis all flattens it",
                        input->name, layout_shape_text(&input->layout, shape), needs_a_vector(options),
                        options->cut_option,
                        input->format == FORMAT_TEXT && input->layout.element->field_count == 1
                            ? "choose one --column, or "
                            : "");
    if (folds_lines && !options->has_axis)
        return ask_for_axis(input);
    if (options->axis < -rank || options->axis >= rank)
        return complain(
            EXIT_FAILED, "%s: its shape is %s, so there is no axis %d; --axis takes %d to %d, or all",
            input->name, layout_shape_text(&input->layout, shape), options->axis, -rank, rank - 1);
    *axis = (uint32_t)(options->axis < 0 ? options->axis + rank : options->axis);
    return 0;
}

/* ---- Offsets, heads and keys ---- */

int shape_fit_integers(struct input *marks, const char *what)
{
    char shape[SHAPE_TEXT_MAX];
    uint32_t type = marks->layout.element->type;
    bool is_text = marks->format == FORMAT_TEXT;
    if (layout_squeezed(&marks->layout).rank > 1)
        return complain(EXIT_FAILED, "%s: its shape is %s; %s are one row or one column", marks->name,
                        layout_shape_text(&marks->layout, shape), what);
    if (!is_text && (type == SCAND_BOOL || type_info(type)->class >= TYPE_FLOAT))
        return complain(EXIT_FAILED, "%s: it holds %s; save %s as integers", marks->name,
                        scand_type_name(type), what);
    input_flatten(marks);
    if (is_text || scand_type_size(type) < sizeof(int32_t))
        input_convert(marks, SCAND_I64);
    return 0;
}

bool shapes_match(const struct layout *a, const struct layout *b)
{
    struct layout squeezed[] = {layout_squeezed(a), layout_squeezed(b)};
    return layout_same_shape(&squeezed[0], &squeezed[1]);
}

int shape_fit_marks(const struct job_options *options, const struct input *input, struct input *marks)
{
    if (options->cut == BY_OFFSETS && layout_count(&marks->layout) == 0)
        return complain(EXIT_FAILED, "%s: it is empty; offsets run from 0 to the number of elements",
                        marks->name);
    if (options->cut == BY_OFFSETS)
        return shape_fit_integers(marks, "offsets");
    char shapes[2][SHAPE_TEXT_MAX];
    if (!shapes_match(&marks->stored, &input->whole) && !shapes_match(&marks->stored, &input->layout))
        return complain(EXIT_FAILED,
                        "%s: its shape is %s, but that of %s is %s; %s takes one for each element%s",
                        marks->name, layout_shape_text(&marks->stored, shapes[0]), input->name,
                        layout_shape_text(&input->whole, shapes[1]), options->cut_option,
                        marks->format == FORMAT_TEXT && marks->table.rows > layout_count(&input->whole)
                            ? "; if it has a header or a title, put # and a space before each such line"
                            : "");
    if (options->flattens)
        input_flatten(marks);
    marks->layout.rank = input->layout.rank;
    memcpy(marks->layout.extents, input->layout.extents, sizeof marks->layout.extents);
    return 0;
}
