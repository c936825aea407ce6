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
const void *source_read(const struct pipeline *pipeline, struct scratch *scratch, struct range range,
                        const struct indexes *indexes);

#endif
