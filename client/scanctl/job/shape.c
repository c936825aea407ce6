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
        sprintf(names, "1 to %" PRIu64, table->values_per_row);
    if (!table_has_header(table) && !table->given->column_count)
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

int shape_choose_axis(const struct job_options *options, struct input *input, uint32_t *axis)
{
    char shape[SHAPE_TEXT_MAX];
    if (options->flattens)
        input_flatten(input);
    int rank = (int)max_u64(input->layout.rank, 1);
    bool folds_lines = rank > 1 && !job_options_move(options);
    bool is_about_rows = options->table.key_count || table_is_rewritten(&options->table);
    if (folds_lines && !options->has_axis && !is_about_rows)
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

static int refuse_shape(const struct computation *c, bool is_for_each_element)
{
    const struct input *input = &c->input, *marks = &c->marks;
    const uint64_t length = computation_line_length(c);
    char shapes[2][SHAPE_TEXT_MAX], rule[160] = "one for each element";
    if (input->layout.rank > 1)
        sprintf(rule, "%sa vector of %" PRIu64 " for all lines along axis %u",
                is_for_each_element ? "one for each element, or " : "", length, c->job.axis);
    return complain(EXIT_FAILED, "%s: its shape is %s, but that of %s is %s; %s takes %s%s", marks->name,
                    layout_shape_text(&marks->stored, shapes[0]), input->name,
                    layout_shape_text(&input->whole, shapes[1]), c->options.cut_option, rule,
                    marks->format == FORMAT_TEXT && marks->table.rows > length
                        ? "; if it has a header or a title, put # and a space before each such line"
                        : "");
}

int shape_fit_marks(struct computation *c)
{
    const struct input *input = &c->input;
    struct input *marks = &c->marks;
    if (c->options.cut == BY_OFFSETS && layout_count(&marks->layout) == 0)
        return complain(EXIT_FAILED, "%s: it is empty; offsets run from 0 to the number of elements",
                        marks->name);
    if (c->options.cut == BY_OFFSETS)
        return shape_fit_integers(marks, "offsets");
    const struct layout line = layout_vector(NULL, computation_line_length(c));
    const bool may_be_own = computation_allows_own_cuts(c),
               suits_all = shapes_match(&marks->stored, &input->whole);
    if (shapes_match(&marks->stored, &line) || (suits_all && c->options.flattens)) {
        input_flatten(marks);
        return 0;
    }
    if (c->options.table.key_count && !may_be_own)
        return complain(EXIT_FAILED,
                        "%s: %s has a key for each row, so the job runs down the columns; leave out --axis",
                        input->name, c->options.cut_option);
    if (!suits_all || !may_be_own)
        return refuse_shape(c, may_be_own);
    marks->layout.rank = input->layout.rank;
    memcpy(marks->layout.extents, input->layout.extents, sizeof marks->layout.extents);
    return 0;
}
