#include "daemon/engine/cpu/source.h"

#include <string.h>

/* ---- Positions along the axis ---- */

uint64_t source_index(const struct step *step, uint64_t element)
{
    uint64_t row = step->width ? element / step->width : element;
    uint64_t position = row < step->line_length ? row : row % step->line_length;
    return step->first_index + position * (uint64_t)step->index_step;
}

static struct indexes read_indexes(const struct field *field, struct scratch *scratch, struct range range)
{
    struct sequence index;
    sequence_init(&index, &field->index, scand_type_size(field->index_type), NULL);
    convert(field->index_type, sequence_read(&index, range, scratch->gathered), SCAND_U64, scratch->indexes,
            range.count);
    return (struct indexes){.each = scratch->indexes};
}

struct indexes source_indexes(const struct step *step, struct scratch *scratch, struct range range)
{
    if (step->index_is_position)
        return read_indexes(step->in.fields, scratch, range);
    uint64_t width = max_u64(step->width, 1), position = range.first / width % step->line_length;
    if (width == 1 && range.count <= step->line_length - position)
        return (struct indexes){.first = source_index(step, range.first), .step = step->index_step};
    uint64_t column = range.first % width, leftmost = range.run < range.count ? column : 0,
             end = range.run < range.count ? column + range.run : width;
    for (size_t i = 0; i < range.count; i++) {
        scratch->indexes[i] = step->first_index + position * (uint64_t)step->index_step;
        if (++column < end)
            continue;
        column = leftmost;
        position = position + 1 < step->line_length ? position + 1 : 0;
    }
    return (struct indexes){.each = scratch->indexes};
}

/* ---- Elements and values ---- */

static bool has_leaves_apart(const struct pipeline *pipeline)
{
    return pipeline->in.field_count > 1 && pipeline->user;
}

void source_read_inputs(const struct pipeline *pipeline, struct scratch *scratch, struct range range,
                        struct user_inputs *inputs)
{
    const struct sequence *in = &pipeline->in;
    inputs->records = has_leaves_apart(pipeline) ? NULL : sequence_read(in, range, scratch->gathered);
    for (uint32_t i = 0; !inputs->records && i < in->field_count; i++) {
        inputs->leaves[i] =
            sequence_read_field(in, i, range, scratch->gathered + in->fields[i].at * range.count);
        inputs->leaf_sizes[i] = in->fields[i].size;
    }
}

static bool takes_indexes(const struct pipeline *pipeline)
{
    return pipeline->user ? pipeline->user->op->load_takes_index : pipeline->step->op->rules & OP_POSITIONS;
}

static const void *load_leaves(const struct pipeline *pipeline, struct scratch *scratch, struct range range,
                               const struct indexes *indexes)
{
    struct user_inputs inputs;
    source_read_inputs(pipeline, scratch, range, &inputs);
    user_load(context_of(pipeline, scratch), &inputs, USER_ACC, scratch->buffers[0], range.count, indexes);
    return scratch->buffers[0];
}

const void *source_read(const struct pipeline *pipeline, struct scratch *scratch, struct range range)
{
    const struct step *step = pipeline->step;
    struct indexes indexes =
        takes_indexes(pipeline) ? source_indexes(step, scratch, range) : (struct indexes){0};
    if (has_leaves_apart(pipeline))
        return load_leaves(pipeline, scratch, range, &indexes);
    const struct monoid *monoid = pipeline->monoid;
    const void *elements = sequence_read(&pipeline->in, range, scratch->gathered), *values = elements;
    size_t count = range.count;
    uint32_t type = element_type(step);
    if (type != step->types.in) {
        convert(step->types.in, values, type, other_buffer(scratch, values), count);
        values = other_buffer(scratch, values);
    }
    if (pipeline->converts_elements) {
        (pipeline->saturates ? saturate : convert)(type, values, pipeline->loops_in,
                                                   other_buffer(scratch, values), count);
        values = other_buffer(scratch, values);
    }
    if (lifts(pipeline)) {
        monoid->lift(context_of(pipeline, scratch), values, other_buffer(scratch, values), count, &indexes);
        values = other_buffer(scratch, values);
    }
    if (pipeline->skips_nan) {
        scand_carry identity;
        monoid->identity(context_of(pipeline, scratch), identity.accumulator);
        if (values == elements) /* which are not ours to change */
            values = memcpy(other_buffer(scratch, values), values, count * pipeline->in.size);
        fill_where_nan(step->types.in, elements, identity.accumulator, (void *)values, monoid->size, count);
    }
    return values;
}
