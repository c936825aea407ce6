/* Whether a move's mask, index or offsets suit its input. The daemon checks their values too, but could not
 * say where in the user's file a bad one is. */
#include "client/scanctl/job/computation.h"

enum { LENGTH_TEXT_MAX = 64 };

/* Returns `text`, holding the input's length as in "3 rows". */
static const char *length_text(const struct computation *c, char text[LENGTH_TEXT_MAX])
{
    const uint32_t rank = c->input.whole.rank, axis = c->job.axis;
    const char *what = rank < 2 || c->options.flattens ? "element"
                       : !axis                         ? "row"
                       : rank == 2                     ? "column"
                                                       : "slice";
    sprintf(text, "%" PRIu64 " %s%s", c->length, what, c->length == 1 ? "" : "s");
    return text;
}

/* ---- Shapes ---- */

static int refuse_count(const struct computation *c, const char *what, const char *rule)
{
    char length[LENGTH_TEXT_MAX];
    const uint64_t count = layout_count(&c->marks.layout);
    const bool has_text = c->input.format == FORMAT_TEXT || c->marks.format == FORMAT_TEXT;
    return complain(
        EXIT_FAILED, "%s: it has %" PRIu64 " %s%s, but %s has %s; %s%s", c->marks.name, count, what,
        count == 1 ? "" : "s", c->input.name, length_text(c, length), rule,
        has_text ? ". Headers, blank lines and comments do not count; --verbose says how text was read" : "");
}

/* A blank line may be an empty cell. One in just one file makes the counts differ, but one in each may not,
 * and the rows between the two would then be out of step. */
static int check_blank_lines(const struct input *input, const struct input *mask)
{
    const struct table *tables[] = {&input->table, &mask->table};
    struct cells rows[] = {tables[0]->body, tables[1]->body};
    uint64_t blanks[2] = {0}, lines[2] = {0};
    for (uint64_t row = 0; tables[0]->rows == tables[1]->rows && row < tables[0]->rows; row++) {
        for (int i = 0; i < 2; i++)
            if (cells_next_row(&rows[i]) && (row || table_has_header(tables[i])))
                blanks[i] += rows[i].blank_lines;
        if (blanks[0] != blanks[1] && !lines[0])
            lines[0] = rows[0].line, lines[1] = rows[1].line;
    }
    if (!lines[0] || !blanks[0] || !blanks[1])
        return 0;
    return complain(EXIT_FAILED,
                    "%s: it and %s have blank lines in different places, so line %" PRIu64
                    " may not belong to line %" PRIu64 " there; fill them, or remove them",
                    mask->name, input->name, lines[1], lines[0]);
}

static int fit_mask(struct computation *c)
{
    char shape[SHAPE_TEXT_MAX];
    struct input *mask = &c->marks;
    const bool suits_all = !c->options.input || shapes_match(&mask->whole, &c->input.whole);
    if (layout_squeezed(&mask->whole).rank > 1 && !(suits_all && c->options.flattens))
        return complain(EXIT_FAILED, "%s: its shape is %s; a mask is one row or one column%s", mask->name,
                        layout_shape_text(&mask->whole, shape),
                        suits_all ? ", unless --axis all is given" : "");
    input_flatten(mask);
    if (!c->options.input) {
        c->length = layout_count(&mask->layout);
        return 0;
    }
    if (layout_count(&mask->layout) != c->length)
        return refuse_count(c, "value", "--mask takes one for each");
    return check_blank_lines(&c->input, mask);
}

static int fit_operator(const struct input *input)
{
    char shape[SHAPE_TEXT_MAX], text[ELEMENT_TEXT_MAX];
    if (input->layout.rank == 1)
        return 0;
    return complain(
        EXIT_FAILED,
        "%s: its shape is %s, but keep tests one %s for each row; %sgive --axis all to test each by itself",
        input->name, layout_shape_text(&input->layout, shape), element_text(input->layout.element, text),
        input->format == FORMAT_TEXT ? "choose with --column or --test-column, or " : "");
}

int choice_fit(struct computation *c)
{
    if (c->input.layout.rank == 0)
        input_flatten(&c->input);
    c->length = c->input.layout.extents[c->job.axis];
    if (c->options.kind == SCAND_SELECT)
        return c->user.op ? fit_operator(&c->input) : fit_mask(c);
    const bool is_index = c->options.cut == BY_INDEX;
    c->marks.keeps_text = true;
    if (shape_fit_integers(&c->marks, is_index ? "indices" : "offsets") != 0)
        return EXIT_FAILED;
    if (!is_index && layout_count(&c->marks.layout) != c->length + 1)
        return refuse_count(c, "offset", "--offsets takes one more, from 0 to the result's length");
    return 0;
}

/* ---- Values ---- */

/* Negative ones come out as 2^63 or more. */
static uint64_t mark_at(const struct ndarray *marks, uint64_t position)
{
    switch (marks->layout.element->type) {
    case SCAND_I32:
        return (uint64_t)((const int32_t *)marks->data)[position];
    case SCAND_U32:
        return ((const uint32_t *)marks->data)[position];
    default:
        return ((const uint64_t *)marks->data)[position];
    }
}

static bool is_negative(const struct ndarray *marks, uint64_t mark)
{
    return mark > INT64_MAX && marks->layout.element->type != SCAND_U64;
}

enum { MARK_TEXT_MAX = PLACE_TEXT_MAX + NUMBER_TEXT_MAX + 16 };

/* Returns `text`, holding such as "line 3: the index 77". */
static const char *mark_text(const struct computation *c, uint64_t position, char text[MARK_TEXT_MAX])
{
    const struct ndarray marks = operand_array(&c->operands[MARKS]);
    const struct element *element = marks.layout.element;
    input_place(&c->marks, position, text);
    char *end = stpcpy(strchr(text, 0), c->options.cut == BY_INDEX ? ": the index " : ": the offset ");
    *number_format(element->type, (const char *)marks.data + position * element->size, end) = 0;
    return text;
}

static int check_index(struct computation *c, const struct ndarray *index)
{
    char mark[MARK_TEXT_MAX], length[LENGTH_TEXT_MAX];
    c->moved = layout_count(&index->layout);
    for (uint64_t i = 0; i < c->moved; i++)
        if (mark_at(index, i) >= c->length)
            return complain(EXIT_FAILED, "%s: %s is %s; %s has %s, counted from 0", c->marks.name,
                            mark_text(c, i, mark),
                            is_negative(index, mark_at(index, i)) ? "negative" : "too large", c->input.name,
                            length_text(c, length));
    return 0;
}

static int check_offsets(struct computation *c, const struct ndarray *offsets)
{
    char mark[MARK_TEXT_MAX];
    for (uint64_t i = 0; i <= c->length; i++) {
        const uint64_t offset = mark_at(offsets, i);
        const char *fault = is_negative(offsets, offset) ? "negative"
                            : !i && offset               ? "the first"
                            : offset < c->moved          ? "less than the one before"
                                                         : NULL;
        if (fault)
            return complain(EXIT_FAILED,
                            "%s: %s is %s; offsets start at 0 and never fall. To make them from counts, use "
                            "scanctl scan --exclusive --totals -",
                            c->marks.name, mark_text(c, i, mark), fault);
        c->moved = offset;
    }
    return 0;
}

int choice_check(struct computation *c)
{
    const struct ndarray marks = {c->marks.layout, scand_buffer_data(c->operands[MARKS].buffer)};
    return c->options.cut == BY_INDEX ? check_index(c, &marks) : check_offsets(c, &marks);
}
