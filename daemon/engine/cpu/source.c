#include "daemon/engine/cpu/source.h"

#include <string.h>

const void *source_read(const struct pipeline *pipeline, struct scratch *scratch, struct range range,
                        const struct indexes *indexes)
{
    const struct step *step = pipeline->step;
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
    if (monoid->lift) {
        monoid->lift(context_of(pipeline, scratch), values, other_buffer(scratch, values), count, indexes);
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
