#include "daemon/cpu/tile.h"

#include <string.h>

#include "common/util.h"
#include "daemon/cpu/convert.h"

static size_t size_of(uint32_t type)
{
    return type_info(type)->size;
}

static bool is_packed(const struct operand *operand, uint32_t type)
{
    return operand->layout.stride == (int64_t)size_of(type);
}

/* ---- Choosing the steps ---- */

/* The type from which elements are converted to the accumulator's. */
static uint32_t source_type(const struct plan *plan)
{
    return plan->op->rules & OP_OF_TRUTH ? SCAND_BOOL : plan->types.in;
}

static uint32_t result_type(const struct plan *plan)
{
    return plan->op->rules & OP_POSITIONS ? SCAND_I64 : plan->types.acc;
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

void pipeline_init(struct pipeline *pipeline, const struct plan *plan, const struct vector_loops *vectors)
{
    const struct monoid *monoid = monoid_of(plan->op->fold, plan->types.acc);
    size_t out_size = size_of(plan->types.out);
    *pipeline = (struct pipeline){
        .plan = plan,
        .monoid = monoid,
        .tile_length = TILE_BYTES / max_u64(monoid->size, max_u64(size_of(plan->types.in), out_size)),
        .loops = &monoid->loops,
        .loops_in = plan->types.acc,
        .loops_out = result_type(plan),
        .skips_nan = plan->skip_nan && type_info(plan->types.in)->class >= TYPE_FLOAT,
        .bypasses_cache = plan->count >= LEAST_BYTES_TO_BYPASS_CACHE / out_size,
        .identity.has_value = 1,
    };
    monoid->identity(pipeline->identity.accumulator);
    if (vectors)
        use_vectors(pipeline, vectors);
}

/* ---- Single values ---- */

void pipeline_append(const struct pipeline *pipeline, scand_carry *running, const scand_carry *later)
{
    if (!later->has_value)
        return;
    /* A copy, since a client's carry may change, and its true may be any byte. */
    _Alignas(uint64_t) uint8_t value[sizeof later->accumulator];
    memcpy(value, later->accumulator, pipeline->monoid->size);
    if (result_type(pipeline->plan) == SCAND_BOOL)
        value[0] = value[0] != 0;
    pipeline->monoid->loops.fold(value, 1, running);
}

void pipeline_store(const struct pipeline *pipeline, const scand_carry *carry, void *out)
{
    uint32_t from = result_type(pipeline->plan), to = pipeline->plan->types.out;
    _Alignas(uint64_t) uint8_t lowered[TYPE_MAX_SIZE];
    const void *result = carry->accumulator;
    if (pipeline->monoid->lower) {
        pipeline->monoid->lower(result, lowered, 1);
        result = lowered;
    }
    if (convert_is_copy(from, to))
        memcpy(out, result, size_of(to));
    else
        convert(from, result, to, out, 1);
}

/* ---- Tiles ---- */

/* Where to put what is made from `values`. */
static void *stage_after(const struct tile *tile, const void *values)
{
    return tile->scratch->stages[values == tile->scratch->stages[0]];
}

static void *converted(const struct tile *tile, uint32_t from, const void *values, uint32_t to)
{
    void *stage = stage_after(tile, values);
    convert(from, values, to, stage, tile->count);
    return stage;
}

/* Loops that convert take any byte as a bool; the others need 0 or 1. */
static bool loops_read(const struct pipeline *pipeline, uint32_t type)
{
    return convert_is_copy(type, pipeline->loops_in) ||
           (type == pipeline->loops_in && type != pipeline->plan->types.acc);
}

void tile_load(const struct pipeline *pipeline, struct tile *tile)
{
    const struct plan *plan = pipeline->plan;
    const struct monoid *monoid = pipeline->monoid;
    size_t in_size = size_of(plan->types.in);

    const void *elements = operand_at(&plan->in, tile->first);
    if (!is_packed(&plan->in, plan->types.in)) {
        copy_strided(elements, plan->in.layout.stride, tile->scratch->gathered, (int64_t)in_size, in_size,
                     tile->count);
        elements = tile->scratch->gathered;
    }

    const void *values = elements;
    uint32_t type = source_type(plan);
    if (type != plan->types.in)
        values = converted(tile, plan->types.in, values, type);
    if (!loops_read(pipeline, type))
        values = converted(tile, type, values, pipeline->loops_in);
    if (monoid->lift) {
        uint64_t index = plan->first_index + tile->first * (uint64_t)plan->index_step;
        monoid->lift(values, stage_after(tile, values), tile->count, index, plan->index_step);
        values = stage_after(tile, values);
    }
    if (pipeline->skips_nan) {
        if (values == elements) /* which are not ours to change */
            values = memcpy(stage_after(tile, values), values, tile->count * in_size);
        fill_where_nan(plan->types.in, elements, pipeline->identity.accumulator, (void *)values, monoid->size,
                       tile->count);
    }
    tile->values = values;
}

void tile_fold(const struct pipeline *pipeline, const struct tile *tile, scand_carry *total)
{
    pipeline->loops->fold(tile->values, tile->count, total);
}

static bool loops_write_output(const struct pipeline *pipeline)
{
    const struct plan *plan = pipeline->plan;
    return !pipeline->monoid->lower && is_packed(&plan->out, plan->types.out) &&
           (pipeline->loops_out == plan->types.out || convert_is_copy(pipeline->loops_out, plan->types.out));
}

static void store(const struct pipeline *pipeline, const struct tile *tile, const void *results)
{
    const struct plan *plan = pipeline->plan;
    uint32_t from = pipeline->loops_out, to = plan->types.out;
    void *out = operand_at(&plan->out, tile->first);
    bool packed = is_packed(&plan->out, to), converts = !convert_is_copy(from, to);

    if (pipeline->monoid->lower) {
        void *lowered = packed && !converts ? out : stage_after(tile, results);
        pipeline->monoid->lower(results, lowered, tile->count);
        results = lowered;
    }
    if (converts) {
        void *elements = packed ? out : stage_after(tile, results);
        convert(from, results, to, elements, tile->count);
        results = elements;
    }
    if (!packed)
        copy_strided(results, (int64_t)size_of(to), out, plan->out.layout.stride, size_of(to), tile->count);
}

/* The bytes for the loops to fetch: those of the next tile if they are as dense and as many as this one's. */
static const void *upcoming_bytes(const struct pipeline *pipeline, const struct tile *tile)
{
    const struct plan *plan = pipeline->plan;
    uint64_t upcoming = tile->upcoming;
    int64_t size = (int64_t)size_of(pipeline->loops_in);
    if (upcoming >= plan->count || plan->count - upcoming < tile->count)
        return tile->values;
    if (plan->in.layout.stride == size)
        return operand_at(&plan->in, upcoming);
    return plan->in.layout.stride == -size ? operand_at(&plan->in, upcoming + tile->count - 1) : tile->values;
}

void tile_scan(const struct pipeline *pipeline, const struct tile *tile, scand_carry *running,
               scand_carry *total)
{
    const struct plan *plan = pipeline->plan;
    void *out = operand_at(&plan->out, tile->first);
    bool is_direct = loops_write_output(pipeline);
    bool starts_with_identity = plan->exclusive && !running->has_value;
    struct span span = {
        .in = tile->values,
        .out = is_direct ? out : stage_after(tile, tile->values),
        .count = tile->count,
        .exclusive = plan->exclusive,
        .total = total,
        /* In place, the output is in the cache already. */
        .bypasses_cache = pipeline->bypasses_cache && is_direct && out != operand_at(&plan->in, tile->first),
        .upcoming = upcoming_bytes(pipeline, tile),
    };
    if (total && !pipeline->loops->scan_folds_too)
        tile_fold(pipeline, tile, total);
    pipeline->loops->scan(&span, running);
    if (!is_direct)
        store(pipeline, tile, span.out);
    if (starts_with_identity)
        pipeline_store(pipeline, &pipeline->identity, out);
}
