/* The source: where the fold's values come from. Nothing else reads the input. Any thread. */
#ifndef SCAND_CPU_SOURCE_H
#define SCAND_CPU_SOURCE_H

#include "daemon/engine/cpu/pipeline.h"

/* Where so many values lie packed in the client's array, if the loops can read them there; or else NULL. */
static inline const void *source_direct(const struct pipeline *pipeline, uint64_t first, size_t count)
{
    return pipeline->elements_are_values ? sequence_packed(&pipeline->in, first, count) : NULL;
}

/* The range's values, packed: where they lie, or in the scratch. */
const void *source_read(const struct pipeline *pipeline, struct scratch *scratch, struct range range);

/* For a user's operator: the range's elements, which stay apart if they come as an array for each field. */
void source_read_inputs(const struct pipeline *pipeline, struct scratch *scratch, struct range range,
                        struct user_inputs *inputs);

/* What `lift` is told of an element, and of a range, which may take the scratch's indexes. */
uint64_t source_index(const struct step *step, uint64_t element);
struct indexes source_indexes(const struct step *step, struct scratch *scratch, struct range range);

#endif
