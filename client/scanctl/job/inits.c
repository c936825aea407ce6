/* The file of --inits, which is what a reduce of the same shape writes. So for groups it has key,value lines,
 * in any order. Their keys follow the input's in MARKS, and one that the input lacks makes an empty group. */
#include <stdlib.h>

#include "client/scanctl/array/runs.h"
#include "client/scanctl/job/computation.h"
#include "common/util.h"

#define TYPE_ADVICE "; --inits takes the accumulator's type"

static uint64_t line_count(const struct computation *c)
{
    const struct layout lines = layout_without_axis(&c->input.layout, c->job.axis);
    return layout_count(&lines);
}

/* ---- Shapes ---- */

static int fit_in_order(struct computation *c)
{
    char shapes[2][SHAPE_TEXT_MAX];
    const struct layout *given = &c->inits.layout;
    if (computation_counts_runs(c)) /* the job will tell whether they are so many */
        c->segments = layout_count(given) / max_u64(line_count(c), 1);
    struct layout wanted = operands_for_each_segment(c, c->accumulator);
    if (shapes_match(given, &wanted))
        return 0;
    if (!c->options.cut)
        wanted = layout_without_axis(&wanted, c->job.axis);
    return complain(EXIT_FAILED, "%s: its shape is %s, but --inits takes one for each %s, in the shape %s",
                    c->inits.name, layout_shape_text(given, shapes[0]), c->options.cut ? "segment" : "line",
                    layout_shape_text(&wanted, shapes[1]));
}

static int fit_by_key(const struct computation *c)
{
    const struct table *table = &c->inits.table;
    const uint64_t wanted = line_count(c) * c->accumulator->field_count;
    if (c->inits.format != FORMAT_TEXT)
        return complain(EXIT_FAILED, "%s: it has no keys; the inits of groups are text, in key,value lines",
                        c->inits.name);
    if (table->rows && table->values_per_row != wanted)
        return complain(EXIT_FAILED,
                        "%s: --inits takes %" PRIu64 " number%s after each key, and it has %" PRIu64,
                        c->inits.name, wanted, wanted == 1 ? "" : "s", table->values_per_row);
    return 0;
}

/* ---- Types ---- */

static bool can_be_read_as(struct computation *c, const struct element *element)
{
    if (c->inits.format != FORMAT_TEXT)
        return !c->inits.dtype || !c->inits.dtype->type ||
               type_info(c->inits.dtype->type)->class != TYPE_FLOAT;
    void *values = malloc(layout_size(&c->inits.layout) + 1);
    bool is_read = values && values_parse(&c->inits.table, element, values, NULL, NULL) == 0 &&
                   (!c->options.init || text_parse_element(c->options.init, element, c->init, NULL) == 0);
    *c->inits.table.message_tail = 0;
    free(values);
    return is_read;
}

/* The job before may have seen fractions, or only gaps, where this one has integers. */
static void widen_types(struct computation *c)
{
    const scand_op *op = c->job.op;
    if (!computation_chose(c, SCAND_I64) ||
        (op != SCAND_SUM && op != SCAND_PROD && op != SCAND_MIN && op != SCAND_MAX) ||
        can_be_read_as(c, c->accumulator))
        return;
    c->accumulator = missing_unbounded(c);
    if (!c->accumulator || !can_be_read_as(c, c->accumulator)) {
        c->accumulator = c->result = element_of_type(c->job.acc_type = SCAND_F64);
        c->is_widened = true;
        input_retype(&c->input, c->accumulator);
    }
    input_retype(&c->inits, c->accumulator);
}

int inits_open(struct computation *c)
{
    if (!c->options.inits)
        return 0;
    const struct text_options text = {.element = c->accumulator,
                                      .other_encoding = c->options.table.encoding,
                                      .type_advice = c->user.op ? TYPE_ADVICE
                                                                : TYPE_ADVICE ", which follows --out-type"};
    if (inits_text_open(c, text, line_count(c) * c->accumulator->field_count) != 0 ||
        sources_learn_length(&c->inits) != 0)
        return EXIT_FAILED;
    widen_types(c);
    c->inits.options.keeps_integers = c->inits.conversion.keeps_integers = computation_chose(c, SCAND_F64);
    c->job.init = NULL;
    c->inits.keeps_text = true;
    return c->options.cut == BY_GROUPS ? fit_by_key(c) : fit_in_order(c);
}

/* ---- Keys ---- */

static int parse_numbers_as_keys(const struct table *table, const struct element *element, char *to,
                                 scand_error *err)
{
    scand_error cause;
    struct cells row = table->body;
    for (uint64_t i = 0; i < table->rows && cells_next_row(&row) && cells_next(&row); i++)
        if (number_parse(row.cell.start, row.cell.end, element->type, to + i * element->size, &cause) < 0)
            return refuse_line(err, row.line, ": the key %s", cause.message);
    return 0;
}

int inits_read_keys(struct computation *c)
{
    const uint64_t count = computation_init_keys(c);
    if (!count)
        return 0;
    scand_error err;
    void *keys = (char *)scand_buffer_data(c->operands[MARKS].buffer) + layout_size(&c->marks.layout);
    int status = c->marks.table_with_keys
                     ? text_keys_parse(&c->marks.keys, &c->inits.table, keys, count, &err)
                     : parse_numbers_as_keys(&c->inits.table, c->marks.layout.element, keys, &err);
    return status < 0 ? file_failed(c->inits.name, &err) : 0;
}

/* ---- Values ---- */

static int read_values(struct computation *c, void *to)
{
    scand_error err;
    if (input_read(&c->inits, to, &err) == 0)
        return 0;
    return complain(EXIT_FAILED, "%s: %s%s", c->inits.name, err.message,
                    c->inits.format == FORMAT_TEXT ? c->inits.table.message_tail
                                                   : c->inits.options.type_advice);
}

/* Gives each group its row of the file, or else --init. */
static int place_by_key(const struct computation *c, const char *rows, bool *has_row)
{
    char key[KEY_TEXT_MAX];
    const struct ndarray keys = operand_array(&c->operands[MARKS]);
    const uint32_t *groups = scand_buffer_data(c->operands[GROUPS].buffer);
    const uint64_t length = computation_line_length(c), size = c->accumulator->size,
                   row_size = line_count(c) * size;
    char *inits = scand_buffer_data(c->operands[INITS].buffer);
    for (uint64_t i = length; i < layout_count(&keys.layout); i++) {
        if (has_row[groups[i]])
            return complain(EXIT_FAILED, "%s: it has the key '%s' twice", c->inits.name,
                            runs_key_text(&keys, i, key));
        has_row[groups[i]] = true;
        memcpy(inits + groups[i] * row_size, rows + (i - length) * row_size, row_size);
    }
    for (uint64_t i = 0; i < length; i++) {
        if (!has_row[groups[i]] && !c->options.init)
            return complain(EXIT_FAILED, "%s: it lacks the key '%s'; add it, or give --init for such keys",
                            c->inits.name, runs_key_text(&keys, i, key));
        for (uint64_t at = 0; !has_row[groups[i]] && at < row_size; at += size)
            memcpy(inits + groups[i] * row_size + at, c->init, size);
        has_row[groups[i]] = true;
    }
    return 0;
}

int inits_read(struct computation *c)
{
    if (!c->inits.name)
        return 0;
    if (operands_allocate_one(c, INITS) != 0)
        return EXIT_FAILED;
    if (c->options.cut != BY_GROUPS)
        return read_values(c, scand_buffer_data(c->operands[INITS].buffer));
    char *rows = calloc(layout_size(&c->inits.layout) + 1, 1);
    bool *has_row = calloc(c->segments + 1, sizeof *has_row);
    int status = EXIT_FAILED;
    if (!rows || !has_row)
        report("%s: out of memory", c->inits.name);
    else if (read_values(c, rows) == 0)
        status = place_by_key(c, rows, has_row);
    free(rows);
    free(has_row);
    return status;
}
