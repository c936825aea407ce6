#include "daemon/engine/cpu/sink.h"

void sink_lower(const struct pipeline *pipeline, struct scratch *scratch, struct results *results)
{
    if (results->is_lowered || !lowers(pipeline))
        return;
    pipeline->monoid->lower(context_of(pipeline, scratch), results->data, results->spare, results->count);
    *results = (struct results){results->spare, results->data, results->count, results->type, true};
}

/* Returns the results as packed elements of the output's type. If that takes any work, the last of it goes
 * straight to `place`, unless that is NULL. */
static const void *finish(const struct pipeline *pipeline, struct scratch *scratch, struct results results,
                          void *place)
{
    if (is_output_type(pipeline->step, results.type)) {
        results.spare = place ? place : results.spare;
        sink_lower(pipeline, scratch, &results);
        return results.data;
    }
    sink_lower(pipeline, scratch, &results);
    place = place ? place : results.spare;
    convert(results.type, results.data, pipeline->step->types.out, place, results.count);
    return place;
}

void sink_write(const struct pipeline *pipeline, struct scratch *scratch, struct results results,
                const struct sequence *array, struct range range)
{
    if (range.count == 0)
        return;
    void *place = range.run == range.count ? sequence_packed(array, range.first, range.count) : NULL;
    const void *elements = finish(pipeline, scratch, results, place);
    if (elements != place)
        sequence_write(array, range, elements);
}

void sink_copy(const struct pipeline *pipeline, const struct sequence *array, uint64_t first, size_t count,
               const void *elements)
{
    void *place = sequence_packed(array, first, count);
    if (place == elements)
        return;
    if (place && pipeline->bypasses_cache)
        copy_past_cache(elements, place, count * array->size);
    else
        sequence_write(array, range_of(first, count), elements);
}

void sink_fill_totals(const struct pipeline *pipeline, struct scratch *scratch, const scand_carry *fold,
                      uint64_t first, size_t count)
{
    scand_carry result, spare;
    pipeline_put_result(pipeline, scratch, fold, result.accumulator);
    struct results results = {result.accumulator, spare.accumulator, 1, pipeline->loops_out, false};
    sequence_fill(&pipeline->totals, first, count, finish(pipeline, scratch, results, NULL));
}
