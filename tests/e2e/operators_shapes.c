/* Users' operators on records, through every form of job, against a serial loop over what gcc makes of them.
 * A job's arrays all lie in one arena, which is compared whole, so a stray write shows too. */
#include <inttypes.h>

#include "tests/e2e/affine_operator.h"
#include "tests/e2e/operators.h"

enum form { LINE, ROWS, COLUMNS, BY_LENGTH, BY_OFFSETS, BY_HEADS, BY_KEYS, FORMS };
enum memory { PINNED, BOUNCED, DEVICE, MEMORIES };
enum { MAX_SIZE = 128, MAX_CARRIES = 3 };

/* What decides a GPU kernel. Several trials are drawn from one, since a kernel takes long to compile. */
struct recipe {
    const scand_op *op;
    const struct compiled_operator *oracle;
    enum form form;
    bool has_init, is_reduce; /* the first decides a kernel only if lines are cut, the second only if not */
};

/* Elements in the arena: [outer][length][inner], `step` bytes apart. */
struct place {
    uint64_t offset, length;
    int64_t step, strides[3];
};

struct trial {
    const struct compiled_operator *oracle;
    const scand_layout *in_type, *acc_type, *out_type;
    enum form form;
    scand_job job;
    uint64_t outer, length, inner;
    struct place in, out, totals, marks, carries, carry_out;
    uint8_t init[MAX_SIZE];
    bool misses_identity;
};

static struct {
    scand_client *client;
    scand_buffer *buffers[MEMORIES];
    uint8_t *want;
    uint64_t size, used;
} arena;

/* Past several tiles anywhere; on a real GPU, past a bounced slice. */
static uint64_t most_array_bytes(void)
{
    return test_is_simulated() ? 192 * KIB : test_engine() == SCAND_ENGINE_GPU ? 20 * MIB : 2 * MIB;
}

/* ---- The arena ---- */

static void arena_open(void)
{
    char limit[32];
    arena.size = 10 * most_array_bytes();
    snprintf(limit, sizeof limit, "%" PRIu64, arena.size);
    arena.client = daemon_connect(daemon_start("--pin-limit", limit, "--user-pin-limit", "none",
                                               "--client-pin-limit", "none", "--threads", "3", NULL));
    scand_error err;
    for (enum memory memory = 0; memory < MEMORIES; memory++)
        REQUIRE_OK(scand_buffer_create(arena.client, memory == DEVICE ? SCAND_DEVICE : SCAND_HOST,
                                       arena.size + (memory == BOUNCED), &arena.buffers[memory], &err),
                   err);
    arena.want = malloc(arena.size);
    REQUIRE(arena.want);
}

/* Random bytes for an array that is packed, or else a field of larger structs. */
static struct place arena_take(const struct trial *t, uint64_t length, uint64_t size, uint64_t alignment,
                               bool may_have_gaps)
{
    int64_t step = (int64_t)(size + (may_have_gaps && one_in(4) ? alignment : 0)),
            row = (int64_t)t->inner * step;
    uint64_t offset = divide_up(arena.used, 16) * 16 + alignment * test_random_below(4);
    uint64_t end = offset + t->outer * length * t->inner * step + 64;
    REQUIRE(end <= arena.size);
    test_random_bytes(arena.want + arena.used, end - arena.used);
    arena.used = end;
    return (struct place){offset, length, step, {(int64_t)length * row, row, step}};
}

static uint8_t *element(const struct trial *t, const struct place *place, uint64_t line, uint64_t position)
{
    uint64_t index = (line / t->inner * place->length + position) * t->inner + line % t->inner;
    return arena.want + place->offset + index * place->step;
}

static void copy_arena(enum memory from, enum memory to)
{
    scand_job job = {.kind = SCAND_COPY,
                     .in.buffer = arena.buffers[from],
                     .out.buffer = arena.buffers[to],
                     .extents = {arena.used}};
    scand_error err;
    REQUIRE_OK(scand_run(arena.client, &job, NULL, &err), err);
}

/* ---- Drawing a job ---- */

/* From 1 to `most`, as often small as large. */
static uint64_t draw_up_to(uint64_t most)
{
    return 1 + test_random_below(max_u64(most >> test_random_below(64 - __builtin_clzll(most)), 1));
}

static void draw_shape(struct trial *t)
{
    uint64_t most = most_array_bytes() / max_u64(max_u64(t->in_type->size, t->out_type->size), 8);
    uint64_t count = one_in(3) ? 1 + test_random_below(most) : draw_up_to(most);
    bool is_marked_grid =
        t->form >= BY_HEADS && !t->job.totals.buffer && t->job.kind == SCAND_SCAN && one_in(2);
    t->inner = t->form == COLUMNS || is_marked_grid ? 1 + draw_up_to(min_u64(count, 300)) : 1;
    t->outer = t->form == ROWS || t->inner > 1 ? 1 + draw_up_to(t->form == ROWS ? count : 3) : 1;
    t->length =
        one_in(12) && t->form != COLUMNS ? 0 : max_u64(count / t->inner / t->outer, 1 + (t->form == COLUMNS));
    t->job.rank = t->outer > 1 ? 3 : 1;
    t->job.axis = t->outer > 1;
    memcpy(t->job.extents, (uint64_t[]){t->outer, t->length, t->inner}, t->job.rank * sizeof(uint64_t));
    t->job.extents[t->job.axis] = t->length;
}

static void draw_offsets(struct trial *t, uint64_t spacing, scand_array array)
{
    bool may_be_empty = one_in(2);
    t->marks = arena_take(t, 2 * t->length + 2, sizeof(uint32_t), sizeof(uint32_t), false);
    uint32_t *offsets = (uint32_t *)element(t, &t->marks, 0, 0);
    offsets[0] = 0;
    for (uint64_t end = 0; end < t->length;) {
        end = min_u64(end + draw_up_to(spacing), t->length);
        offsets[++t->job.segment_count] = end;
        if (may_be_empty && one_in(5))
            offsets[++t->job.segment_count] = end;
    }
    t->job.offsets = (scand_array){array.buffer, t->marks.offset, .type = SCAND_U32};
}

static void draw_marks(struct trial *t, uint64_t spacing, scand_array array)
{
    t->marks = arena_take(t, t->length, 1, 1, true);
    uint64_t runs = 0;
    for (uint64_t line = 0; line < t->outer * t->inner; line++) {
        for (uint64_t i = 0; i < t->length; i++) {
            bool is_head = one_in(spacing);
            runs += is_head || i == 0;
            *element(t, &t->marks, line, i) = t->form == BY_HEADS ? is_head : (uint8_t)runs;
        }
    }
    t->job.segment_count = t->job.kind == SCAND_REDUCE || t->job.totals.buffer ? runs : 0;
    array.offset = t->marks.offset;
    array.strides = t->job.rank == 1 ? &t->marks.step : t->marks.strides;
    array.type = SCAND_U8;
    *(t->form == BY_HEADS ? &t->job.heads : &t->job.keys) = array;
}

/* Returns how many segments a line has. */
static uint64_t draw_cut(struct trial *t, scand_array array)
{
    uint64_t spacing = draw_up_to(t->length + 1);
    if (t->form == BY_LENGTH) {
        t->job.segment_length = max_u64(min_u64(spacing, t->length / 2), 1);
        return divide_up(t->length, t->job.segment_length);
    }
    if (t->form == BY_OFFSETS)
        draw_offsets(t, spacing, array);
    else if (t->form >= BY_HEADS)
        draw_marks(t, spacing, array);
    return t->form < BY_LENGTH ? 1 : t->job.segment_count;
}

static void draw_carries(struct trial *t, scand_array array)
{
    t->job.first_index = one_in(2) ? test_random() >> 8 : 0;
    t->job.carry_count = test_random_below(MAX_CARRIES + 1);
    t->carries = arena_take(t, t->job.carry_count, sizeof(scand_carry), 8, false);
    for (uint32_t i = 0; i < t->job.carry_count; i++) {
        scand_carry *carry = (scand_carry *)element(t, &t->carries, 0, i), drawn = *carry;
        *carry = (scand_carry){.has_value = !one_in(3)};
        affine_mend(t->acc_type, (uint8_t *)drawn.accumulator);
        if (carry->has_value)
            copy_fields(t->acc_type, (uint8_t *)carry->accumulator, (uint8_t *)drawn.accumulator);
    }
    t->carry_out =
        t->job.carry_count && one_in(2) ? t->carries : arena_take(t, 1, sizeof(scand_carry), 8, false);
    t->job.carries = (scand_array){.buffer = array.buffer, .offset = t->carries.offset};
    t->job.carry_out = (scand_array){.buffer = array.buffer, .offset = t->carry_out.offset};
}

static scand_array array_of(const struct trial *t, scand_array array, const struct place *place)
{
    return (scand_array){array.buffer, place->offset, t->job.rank == 1 ? &place->step : place->strides, 0, 0};
}

static void draw_job(struct trial *t, const struct recipe *recipe, enum memory memory)
{
    const scand_array array = {.buffer = arena.buffers[memory]};
    const scand_layout *in = t->in_type, *out = t->out_type;
    scand_job *job = &t->job;
    bool is_cut = t->form != LINE && t->form != COLUMNS, is_scan = is_cut ? !one_in(3) : !recipe->is_reduce;
    job->kind = is_scan ? SCAND_SCAN : SCAND_REDUCE;
    job->flags = (one_in(2) ? SCAND_REVERSE : 0) | (is_scan && one_in(3) ? SCAND_EXCLUSIVE : 0);
    job->totals.buffer = is_scan && one_in(2) ? array.buffer : NULL;
    test_random_bytes(t->init, sizeof t->init);
    affine_mend(t->acc_type, t->init);
    job->init = (is_cut ? recipe->has_init : one_in(2)) ? t->init : NULL;
    draw_shape(t);

    t->in = arena_take(t, t->length, in->size, in->alignment, true);
    for (uint64_t i = 0; i < t->outer * t->length * t->inner; i++)
        affine_mend(in, arena.want + t->in.offset + i * t->in.step);
    job->in = array_of(t, array, &t->in);
    uint64_t segments = draw_cut(t, array);
    if (t->form == LINE && !one_in(4))
        draw_carries(t, array);
    if (is_scan) {
        bool is_in_place = in->size == out->size && in->alignment >= out->alignment && one_in(3);
        t->out = is_in_place ? t->in : arena_take(t, t->length, out->size, out->alignment, true);
        job->out = array_of(t, array, &t->out);
    }
    if (!is_scan || job->totals.buffer) {
        t->totals = arena_take(t, segments, out->size, out->alignment, true);
        *(is_scan ? &job->totals : &job->out) = array_of(t, array, &t->totals);
    }
}

/* ---- The serial loop, which turns the arena into what is wanted ---- */

static void fold_in(const struct trial *t, scand_carry *sum, const void *value)
{
    if (sum->has_value)
        t->oracle->combine(sum->accumulator, sum->accumulator, value);
    else
        memcpy(sum->accumulator, value, t->acc_type->size);
    sum->has_value = 1;
}

static void put(struct trial *t, const scand_carry *sum, uint8_t *to)
{
    uint8_t identity[MAX_SIZE], result[MAX_SIZE];
    if (!sum->has_value) {
        t->misses_identity |= !scand_op_has_identity(t->job.op);
        t->oracle->identity(identity, NULL, NULL);
    }
    t->oracle->store(result, sum->has_value ? (const uint8_t *)sum->accumulator : identity, NULL);
    copy_fields(t->out_type, to, result);
}

static void fold_segment(struct trial *t, uint64_t line, uint64_t segment, uint64_t begin, uint64_t end)
{
    const scand_job *job = &t->job;
    scand_carry sum = {0};
    if (job->init)
        fold_in(t, &sum, job->init);
    for (uint32_t i = 0; i < job->carry_count; i++) {
        const scand_carry *carry = (const scand_carry *)element(t, &t->carries, 0, i);
        if (carry->has_value)
            fold_in(t, &sum, carry->accumulator);
    }
    for (uint64_t i = begin; i < end; i++) {
        uint64_t position = job->flags & SCAND_REVERSE ? begin + end - 1 - i : i;
        uint8_t value[MAX_SIZE];
        t->oracle->load(value, element(t, &t->in, line, position), &(uint64_t){job->first_index + position});
        if (job->flags & SCAND_EXCLUSIVE)
            put(t, &sum, element(t, &t->out, line, position));
        fold_in(t, &sum, value);
        if (job->kind == SCAND_SCAN && !(job->flags & SCAND_EXCLUSIVE))
            put(t, &sum, element(t, &t->out, line, position));
    }
    if (t->totals.step)
        put(t, &sum, element(t, &t->totals, line, segment));
    if (t->carry_out.step) {
        scand_carry *carry = (scand_carry *)element(t, &t->carry_out, 0, 0);
        *carry = (scand_carry){.has_value = sum.has_value};
        copy_fields(t->acc_type, (uint8_t *)carry->accumulator, (uint8_t *)sum.accumulator);
    }
}

static bool starts_segment(const struct trial *t, uint64_t line, uint64_t position)
{
    if (t->form == BY_LENGTH)
        return position % t->job.segment_length == 0;
    uint8_t mark = *element(t, &t->marks, line, position);
    return t->form == BY_HEADS ? mark : mark != *element(t, &t->marks, line, position - 1);
}

static void fold_line(struct trial *t, uint64_t line)
{
    if (t->form < BY_LENGTH) {
        fold_segment(t, line, 0, 0, t->length);
    } else if (t->form == BY_OFFSETS) {
        const uint32_t *offsets = (const uint32_t *)element(t, &t->marks, 0, 0);
        for (uint64_t segment = 0; segment < t->job.segment_count; segment++)
            fold_segment(t, 0, segment, offsets[segment], offsets[segment + 1]);
    } else {
        for (uint64_t segment = 0, begin = 0, end = 1; end <= t->length; end++) {
            if (end < t->length && !starts_segment(t, line, end))
                continue;
            fold_segment(t, line, segment++, begin, end);
            begin = end;
        }
    }
}

/* ---- Trials ---- */

/* A carry's bytes past its accumulator, or with no value, are the engine's affair. */
static void excuse_carry(const struct trial *t, const uint8_t *got)
{
    uint8_t *carry = element(t, &t->carry_out, 0, 0);
    size_t known = offsetof(scand_carry, accumulator) + (*carry ? t->acc_type->size : 0);
    memcpy(carry + known, got + t->carry_out.offset + known, sizeof(scand_carry) - known);
}

static bool is_as_wanted(const struct trial *t, const uint8_t *got, const scand_error *err)
{
    if (t->misses_identity)
        return CHECK_ERROR(*err, SCAND_ERR_INVALID, "needs an init or an identity");
    if (!CHECK(err->code == 0, "%s", err->message))
        return false;
    if (t->carry_out.step)
        excuse_carry(t, got);
    uint64_t at = memcmp(got, arena.want, arena.used) ? 0 : arena.used;
    while (at < arena.used && got[at] == arena.want[at])
        at++;
    return CHECK(at == arena.used,
                 "byte %" PRIu64 " is %#x, not %#x; out is at %" PRIu64 ", totals at %" PRIu64
                 " and carry_out at %" PRIu64,
                 at, got[at], arena.want[at], t->out.offset, t->totals.offset, t->carry_out.offset);
}

static bool run_trial(const struct recipe *recipe, enum memory memory)
{
    struct trial t = {.oracle = recipe->oracle,
                      .in_type = scand_op_layout(recipe->op, SCAND_OP_INPUT),
                      .acc_type = scand_op_layout(recipe->op, SCAND_OP_ACCUMULATOR),
                      .out_type = scand_op_layout(recipe->op, SCAND_OP_OUTPUT),
                      .form = recipe->form,
                      .job = {.op = recipe->op, .engine = test_engine()}};
    arena.used = 0;
    draw_job(&t, recipe, memory);

    uint8_t *got = scand_buffer_data(arena.buffers[memory == DEVICE ? PINNED : memory]);
    memcpy(got, arena.want, arena.used);
    scand_error err = {0};
    if (memory == DEVICE)
        copy_arena(PINNED, DEVICE);
    scand_run(arena.client, &t.job, NULL, &err);
    if (memory == DEVICE && !err.code)
        copy_arena(DEVICE, PINNED);

    for (uint64_t line = 0; line < t.outer * t.inner; line++)
        fold_line(&t, line);
    if (is_as_wanted(&t, got, &err))
        return true;
    printf("form %d, memory %d, kind %u, flags %u, %s init, %u carries, %" PRIu64 " x %" PRIu64 " x %" PRIu64
           ", records of %u, %u and %u bytes, %" PRId64 " and %" PRId64 " apart\n",
           t.form, memory, t.job.kind, t.job.flags, t.job.init ? "an" : "no", t.job.carry_count, t.outer,
           t.length, t.inner, t.in_type->size, t.acc_type->size, t.out_type->size, t.in.step, t.out.step);
    return false;
}

TEST(records_of_any_size_go_through_every_form_of_job_in_order)
{
    char *files[2 * AFFINE_RECORDS];
    size_t file_count = test_is_simulated() ? AFFINE_RECORDS : COUNT_OF(files);
    for (size_t i = 0; i < file_count; i++)
        files[i] = affine_operator(i % AFFINE_RECORDS);
    const struct compiled_operator *oracles = compile_operators(files, file_count, NULL);
    arena_open();

    /* FORMS and the number of files share no factor, so every pair comes once. */
    bool is_cpu = test_engine() == SCAND_ENGINE_CPU;
    size_t recipe_count = is_cpu ? file_count * FORMS : test_is_simulated() ? file_count : 40;
    size_t first_form = test_random_below(FORMS), trial_count = is_cpu ? MEMORIES : 4 * MEMORIES;
    for (size_t i = 0; i < recipe_count; i++) {
        scand_op *op = op_from(arena.client, files[i % file_count]);
        struct recipe recipe = {op, &oracles[i % file_count], (first_form + i) % FORMS, one_in(2), one_in(3)};
        require_same_sizes(op, recipe.oracle);
        for (size_t trial = 0; trial < trial_count; trial++)
            if (!run_trial(&recipe, trial % MEMORIES))
                break;
        scand_op_destroy(op);
    }
    for (size_t i = 0; i < file_count; i++)
        free(files[i]);
    free(arena.want);
}
