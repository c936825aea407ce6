#include "daemon/engine/cpu/pipeline.h"

#include <string.h>

#include "common/job/job.h"
#include "daemon/engine/cpu/flagged.h"

/* ---- Choosing the stages ---- */

static bool can_use(const struct pipeline *pipeline, const struct vector_loops *vector)
{
    const struct step *step = pipeline->step;
    struct job_types types = vector->types;
    bool reads = types.in == types.acc || (types.in == element_type(step) && !pipeline->skips_nan);
    bool writes = types.out == types.acc || types.out == step->types.out;
    return vector->fold == step->op->fold && convert_is_copy(step->types.acc, types.acc) && reads && writes;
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

/* The vector loops take no marks, and a start only for each call. */
static bool suits_vectors(const struct step *step)
{
    enum { WORTH_A_CALL = 32 };
    bool has_many_starts =
        step->starts.buffer && !step->width && step->count / WORTH_A_CALL < step->segments.count;
    return step->kind == STEP_FOLD && !columns_have_own_marks(step) && !has_many_starts;
}

static bool suits_flags(const struct step *step)
{
    return step->kind == STEP_FOLD && step->segments.cut != CUT_NONE && !step->width && !step->starts.buffer;
}

/* Loops that convert take any byte as a bool; the others need 0 or 1. */
static bool loops_read(const struct pipeline *pipeline, uint32_t type)
{
    return convert_is_copy(type, pipeline->loops_in) ||
           (type == pipeline->loops_in && type != pipeline->step->types.acc);
}

_Static_assert(CHUNK_GRAIN_BYTES % TILE_BYTES == 0, "a chunk is whole tiles");

/* A tile has room for the widest of all that it may have one of for each element. */
static size_t longest_tile(const struct step *step, size_t accumulator_size, bool may_lift)
{
    size_t size = max_u64(accumulator_size, max_u64(step_in_size(step), step_out_size(step)));
    if (step->segments.cut != CUT_NONE || may_lift || step->kind != STEP_FOLD)
        size = max_u64(size, sizeof(uint64_t));
    if (step->segments.cut == CUT_BY_MARKS || step->kind == STEP_SELECT)
        size = max_u64(size, scand_type_size(step->segments.mark_type));
    return TILE_BYTES / size;
}

static void choose_built_in_stages(struct pipeline *pipeline, struct isa_loops isa)
{
    const struct step *step = pipeline->step;
    const struct monoid *monoid = monoid_of(step->op->fold, step->types.acc);
    pipeline->monoid = monoid;
    pipeline->tile_length = longest_tile(step, monoid->size, monoid->lift);
    pipeline->skips_nan = step->skip_nan && type_info(step->types.in)->class >= TYPE_FLOAT;
    pipeline->loops = &monoid->loops;
    pipeline->loops_in = step->types.acc;
    pipeline->loops_out = pipeline->lowered = step->op->rules & OP_POSITIONS ? SCAND_I64 : step->types.acc;
    if (isa.vectors && suits_vectors(step))
        use_vectors(pipeline, isa.vectors);
    if (isa.exact && step->op->rules & OP_EXACT && !step->width && !step->starts.buffer &&
        !pipeline->skips_nan) {
        use_vectors(pipeline, isa.exact);
        pipeline->loops_lift = pipeline->loops != &monoid->loops;
    }
    if (isa.flagged && suits_flags(step))
        pipeline->flagged = flagged_choose(pipeline, isa.flagged);
    pipeline->abridges_ends =
        pipeline->flagged.reduces_equal ||
        (pipeline->flagged.loop && step->out.buffer && !step->totals.buffer && !step->run_keys.buffer);
    pipeline->value_size = lifts(pipeline) ? monoid->size : scand_type_size(pipeline->loops_in);
    pipeline->result_size = lowers(pipeline) ? monoid->size : scand_type_size(pipeline->loops_out);
    pipeline->saturates = op_saturates(step->op, step->types.in, step->types.acc);
    pipeline->converts_elements = pipeline->saturates || !loops_read(pipeline, element_type(step));
}

static const struct loops *plain_sum_loops(uint32_t type, const struct vector_loops *vector)
{
    for (; vector && vector->types.acc; vector++)
        if (vector->fold == FOLD_sum && vector->types.in == vector->types.acc &&
            convert_is_copy(type, vector->types.acc))
            return &vector->loops;
    return &monoid_of(FOLD_sum, type)->loops;
}

/* Its load and store are the only stages, and every type stays 0. */
static void choose_users_stages(struct pipeline *pipeline, struct isa_loops isa)
{
    const scand_op *op = pipeline->step->op;
    struct user_monoid *user = pipeline->user = &pipeline->own_user;
    user_monoid_init(user, pipeline->step, longest_tile(pipeline->step, op->user->acc.size, true));
    pipeline->monoid = &user->monoid;
    pipeline->tile_length = user->tile_length;

    /* A reduce that only adds what load gives, as a dot product does, has faster loops than the evaluator's.
     */
    uint32_t sum_type = pipeline->step->out.buffer || pipeline->step->width ? 0 : user_sum_type(op->user);
    pipeline->loops = sum_type ? plain_sum_loops(sum_type, isa.vectors) : &user->monoid.loops;
    if (sum_type && isa.dots && (pipeline->in.field_count > 1 || op->user->in.leaf_count == 1))
        pipeline->dot = isa.dots[user_dot_kind(op->user, pipeline->factors)];
    pipeline->value_size = pipeline->result_size = user->monoid.size;
}

/* Where no stage has work to do, the loops reach the client's arrays themselves. */
static void find_shortcuts(struct pipeline *pipeline)
{
    const struct step *step = pipeline->step;
    pipeline->elements_are_values = element_type(step) == step->types.in && !pipeline->converts_elements &&
                                    !lifts(pipeline) && !pipeline->skips_nan;
    pipeline->results_are_outputs =
        !lowers(pipeline) && !step->segments.rebases_positions && is_output_type(step, pipeline->loops_out);
}

size_t pipeline_init(struct pipeline *pipeline, const struct step *step, struct isa_loops isa)
{
    *pipeline = (struct pipeline){.step = step,
                                  .bad_index.lock = PTHREAD_MUTEX_INITIALIZER,
                                  .end_loops = isa.ends,
                                  .is_nested = step_is_monotonic(step)};
    sequence_init(&pipeline->in, &step->in, step_in_size(step), &pipeline->bad_index);
    sequence_init(&pipeline->out, &step->out, step_out_size(step), &pipeline->bad_index);
    sequence_init(&pipeline->totals, &step->totals, step_out_size(step), &pipeline->bad_index);
    sequence_init(&pipeline->marks, &step->marks, step_element_size(step, OPERAND_MARKS), NULL);
    sequence_init(&pipeline->keys, &step->run_keys, step_element_size(step, OPERAND_RUN_KEYS), NULL);
    sequence_init(&pipeline->starts, &step->starts, step_element_size(step, OPERAND_STARTS), NULL);
    if (step_folds(step) && !step->in.buffer && !step->op->user) {
        type_convert(SCAND_U8, &(u8){1}, step->types.in, &pipeline->one);
        pipeline->in = (struct sequence){(uint8_t *)&pipeline->one, .size = step_in_size(step)};
    }
    pipeline->bypasses_cache = step->count >= LEAST_BYTES_TO_BYPASS_CACHE / step_out_size(step);

    if (step->op->user)
        choose_users_stages(pipeline, isa);
    else if (step_folds(step))
        choose_built_in_stages(pipeline, isa);
    else
        pipeline->tile_length = longest_tile(step, 0, false);
    if (step->kind == STEP_FOLD)
        find_shortcuts(pipeline);
    return sizeof(struct scratch) + (pipeline->user ? pipeline->user->room_size : 0);
}

void pipeline_read_init(struct pipeline *pipeline, struct scratch *scratch)
{
    scand_carry init = {.has_value = pipeline->step->has_init};
    memcpy(init.accumulator, pipeline->step->init, sizeof init.accumulator);
    pipeline_append(pipeline, scratch, &pipeline->init, &init);
}

bool pipeline_read_starts(const struct pipeline *pipeline, struct scratch *scratch, uint64_t first,
                          size_t count, void *accumulators)
{
    const struct sequence *starts = &pipeline->starts;
    size_t size = pipeline->monoid->size;
    if (!starts->data) {
        if (pipeline->init.has_value)
            copy_strided(pipeline->init.accumulator, 0, accumulators, (int64_t)size, size, count);
        return pipeline->init.has_value;
    }
    const uint8_t *start = sequence_at(starts, first);
    int64_t stride = starts->layout.stride;
    struct context context = context_of(pipeline, scratch);
    if (pipeline->user)
        user_copy(context, start, stride, accumulators, count);
    else if (!pipeline->monoid->lift)
        copy_strided(start, stride, accumulators, (int64_t)size, size, count);
    else
        for (size_t i = 0; i < count; i++, start += stride)
            pipeline->monoid->lift(context, start, (uint8_t *)accumulators + i * size, 1,
                                   &(struct indexes){0});
    return true;
}

/* ---- Single values ---- */

scand_carry pipeline_start_of(const struct pipeline *pipeline, struct scratch *scratch, uint64_t segment)
{
    scand_carry start = pipeline->init;
    if (pipeline->starts.data && segment < pipeline->step->segments.count)
        start.has_value = pipeline_read_starts(pipeline, scratch, segment, 1, start.accumulator);
    return start;
}

void pipeline_append(const struct pipeline *pipeline, struct scratch *scratch, scand_carry *running,
                     const scand_carry *later)
{
    if (!later->has_value)
        return;
    /* A copy, since a client's carry may change, and its true may be any byte. */
    _Alignas(uint64_t) uint8_t value[sizeof later->accumulator];
    memcpy(value, later->accumulator, pipeline->monoid->size);
    if (pipeline->lowered == SCAND_BOOL)
        value[0] = value[0] != 0;
    pipeline->monoid->loops.fold(context_of(pipeline, scratch), value, 1, running);
}

void pipeline_put_result(const struct pipeline *pipeline, struct scratch *scratch, const scand_carry *carry,
                         void *result)
{
    scand_carry identity;
    if (!carry->has_value)
        pipeline->monoid->identity(context_of(pipeline, scratch), identity.accumulator);
    const void *accumulator = (carry->has_value ? carry : &identity)->accumulator;
    if (pipeline->loops_lift)
        pipeline->monoid->lower(context_of(pipeline, scratch), accumulator, result, 1);
    else if (pipeline->loops_out == pipeline->lowered)
        memcpy(result, accumulator, pipeline->result_size);
    else
        convert(pipeline->lowered, accumulator, pipeline->loops_out, result, 1);
}
