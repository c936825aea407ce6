/* The sinks: where the fold's results go, be that to the output or the totals. Any thread. */
#ifndef SCAND_CPU_SINK_H
#define SCAND_CPU_SINK_H

#include "daemon/engine/cpu/pipeline.h"

/* Where so many results would lie packed in the array, if the loops can write them there; or else NULL. */
static inline void *sink_direct(const struct pipeline *pipeline, const struct sequence *array, uint64_t first,
                                size_t count)
{
    return pipeline->results_are_outputs ? sequence_packed(array, first, count) : NULL;
}

/* Results on their way to the client. Both areas are the thread's own, and both get overwritten. */
struct results {
    void *data, *spare;
    size_t count;
    uint32_t type; /* once lowered */
    bool is_lowered;
};

/* The first thing that sink_write does, for a caller that has more to do after it. */
void sink_lower(const struct pipeline *pipeline, struct scratch *scratch, struct results *results);

/* Makes a lowered position count from its segment's start, unless it says that there is none. */
static inline i64 sink_rebase(i64 position, uint64_t base)
{
    return position < 0 ? position : (i64)((u64)position - base);
}

void sink_write(const struct pipeline *pipeline, struct scratch *scratch, struct results results,
                const struct sequence *array, struct range range);

/* Writes elements that are already the array's. They lie elsewhere, or exactly where they are to go. */
void sink_copy(const struct pipeline *pipeline, const struct sequence *array, uint64_t first, size_t count,
               const void *elements);

/* Writes one fold, or the identity if it has no value, as each of these totals. */
void sink_fill_totals(const struct pipeline *pipeline, struct scratch *scratch, const scand_carry *fold,
                      uint64_t first, size_t count);

#endif
