#include "daemon/cpu/pipeline.h"

#include <string.h>

#include "common/util.h"
#include "daemon/cpu/convert.h"

static size_t size_of(uint32_t type)
{
    return type_info(type)->size;
}

/* ---- Choosing the steps ---- */

/* The type from which elements are converted to the accumulator's. */
static uint32_t source_type(const struct plan *plan)
{
    return plan->op->rules & OP_OF_TRUTH ? SCAND_BOOL : plan->types.in;
}

static bool can_use(const struct pipeline *pipeline, const struct vector_loops *vector)
{
    const struct plan *plan = pipeline->plan;
    struct job_types types = vector->types;
    bool reads = types.in == types.acc || (types.in == source_type(plan) && !pipeline->skips_nan);
    bool writes = types.out == types.acc || types.out == plan->types.out;
    return vector->fold == plan->op->fold && convert_is_copy(plan->types.acc, types.acc) && reads && writes;
}

static void use_vectors(struct pipeline *pipeline, const struct vector_loops *vector)
{
    for (; vector->types.acc; vector++) {
        if (can_use(pipeline, vector)) {
            /* The job's own accumulator type stays, as its sign matters to conversions. */
            if (vector->types.in != vector->types.acc)
                pipeline->loops_in = vector->types.in;
            if (vector->types.out != vector->types.acc)
                pipeline->loops_out = vector->types.out;
            pipeline->loops = &vector->loops;
            return;
        }
    }
}

/* Loops that convert take any byte as a bool; the others need 0 or 1. */
static bool loops_read(const struct pipeline *pipeline, uint32_t type)
{
    return convert_is_copy(type, pipeline->loops_in) ||
           (type == pipeline->loops_in && type != pipeline->plan->types.acc);
}

/* Our own bools are 0 or 1 already. */
static bool is_output(const struct pipeline *pipeline, uint32_t type)
{
    return type == pipeline->plan->types.out || convert_is_copy(type, pipeline->plan->types.out);
}

/* Of all that a tile may have one of for each element. */
static size_t widest_size(const struct plan *plan, const struct monoid *monoid)
{
    size_t size = max_u64(monoid->size, max_u64(size_of(plan->types.in), size_of(plan->types.out)));
    if (plan->segments.cut != CUT_NONE || monoid->lift)
        size = max_u64(size, sizeof(uint64_t));
    if (plan->segments.cut == CUT_BY_MARKS)
        size = max_u64(size, size_of(plan->segments.mark_type));
    return size;
}

void pipeline_init(struct pipeline *pipeline, const struct plan *plan, struct isa_loops isa)
{
    const struct monoid *monoid = monoid_of(plan->op->fold, plan->types.acc);
    pipeline->plan = plan;
    pipeline->monoid = monoid;
    pipeline->tile_length = TILE_BYTES / widest_size(plan, monoid);
    array_init(&pipeline->in, &plan->in, plan->types.in);
    array_init(&pipeline->out, &plan->out, plan->types.out);
    array_init(&pipeline->totals, &plan->totals, plan->types.out);
    array_init(&pipeline->marks, &plan->segments.marks, plan->segments.mark_type);
    array_init(&pipeline->keys, &plan->segments.keys, plan->segments.mark_type);
    pipeline->skips_nan = plan->skip_nan && type_info(plan->types.in)->class >= TYPE_FLOAT;
    pipeline->bypasses_cache = plan->count >= LEAST_BYTES_TO_BYPASS_CACHE / size_of(plan->types.out);

    pipeline->end_loops = isa.ends;
    pipeline->loops = &monoid->loops;
    pipeline->loops_in = plan->types.acc;
    pipeline->loops_out = pipeline->lowered = plan->op->rules & OP_POSITIONS ? SCAND_I64 : plan->types.acc;
    if (isa.vectors)
        use_vectors(pipeline, isa.vectors);
    pipeline->value_size = monoid->lift ? monoid->size : size_of(pipeline->loops_in);
    pipeline->result_size = monoid->lower ? monoid->size : size_of(pipeline->loops_out);
    pipeline->elements_are_values = source_type(plan) == plan->types.in && !monoid->lift &&
                                    loops_read(pipeline, plan->types.in) && !pipeline->skips_nan;
    pipeline->results_are_outputs = !monoid->lower && is_output(pipeline, pipeline->loops_out);

    pipeline->identity = (scand_carry){.has_value = 1};
    monoid->identity(pipeline->identity.accumulator);
    scand_carry init = {.has_value = plan->has_init};
    memcpy(init.accumulator, plan->init, sizeof plan->init);
    pipeline->init = (scand_carry){0};
    pipeline_append(pipeline, &pipeline->init, &init);
}

/* ---- Single values ---- */

void pipeline_append(const struct pipeline *pipeline, scand_carry *running, const scand_carry *later)
{
    if (!later->has_value)
        return;
    /* A copy, since a client's carry may change, and its true may be any byte. */
    _Alignas(uint64_t) uint8_t value[sizeof later->accumulator];
    memcpy(value, later->accumulator, pipeline->monoid->size);
    if (pipeline->lowered == SCAND_BOOL)
        value[0] = value[0] != 0;
    pipeline->monoid->loops.fold(value, 1, running);
}

void pipeline_put_result(const struct pipeline *pipeline, const scand_carry *carry, void *result)
{
    const void *accumulator = (carry->has_value ? carry : &pipeline->identity)->accumulator;
    if (pipeline->loops_out == pipeline->lowered)
        memcpy(result, accumulator, pipeline->result_size);
    else
        convert(pipeline->lowered, accumulator, pipeline->loops_out, result, 1);
}

/* ---- The way in ---- */

static void *converted(struct scratch *scratch, uint32_t from, const void *values, uint32_t to, size_t count)
{
    void *stage = stage_after(scratch, values);
    convert(from, values, to, stage, count);
    return stage;
}

const void *pipeline_prepare(const struct pipeline *pipeline, struct scratch *scratch, const void *elements,
                             size_t count, const struct indexes *indexes)
{
    const struct plan *plan = pipeline->plan;
    const struct monoid *monoid = pipeline->monoid;
    const void *values = elements;
    uint32_t type = source_type(plan);
    if (type != plan->types.in)
        values = converted(scratch, plan->types.in, values, type, count);
    if (!loops_read(pipeline, type))
        values = converted(scratch, type, values, pipeline->loops_in, count);
    if (monoid->lift) {
        monoid->lift(values, stage_after(scratch, values), count, indexes);
        values = stage_after(scratch, values);
    }
    if (pipeline->skips_nan) {
        if (values == elements) /* which are not ours to change */
            values = memcpy(stage_after(scratch, values), values, count * pipeline->in.size);
        fill_where_nan(plan->types.in, elements, pipeline->identity.accumulator, (void *)values, monoid->size,
                       count);
    }
    return values;
}

/* ---- The way out ---- */

void pipeline_lower(const struct pipeline *pipeline, struct batch *batch)
{
    if (batch->is_lowered || !pipeline->monoid->lower)
        return;
    pipeline->monoid->lower(batch->data, batch->spare, batch->count);
    *batch = (struct batch){batch->spare, batch->data, batch->count, batch->type, true};
}

const void *pipeline_finish(const struct pipeline *pipeline, struct batch batch, void *place)
{
    if (is_output(pipeline, batch.type)) {
        batch.spare = place ? place : batch.spare;
        pipeline_lower(pipeline, &batch);
        return batch.data;
    }
    pipeline_lower(pipeline, &batch);
    place = place ? place : batch.spare;
    convert(batch.type, batch.data, pipeline->plan->types.out, place, batch.count);
    return place;
}

void pipeline_write(const struct pipeline *pipeline, struct batch batch, const struct array *array,
                    uint64_t first)
{
    if (batch.count == 0)
        return;
    void *place = array_packed(array, first, batch.count);
    const void *elements = pipeline_finish(pipeline, batch, place);
    if (elements != place)
        array_scatter(array, first, batch.count, elements);
}
