/* Random jobs against the reference. $SCAND_TEST_SEED draws others. */
#include "tests/e2e/property.h"

#include "common/util.h"
#include "tests/support/test.h"

/* clang-format off */
#define MIX(kind, skip_nan, op, in, acc, out) {kind, {REF_##op, SCAND_##in, SCAND_##acc, SCAND_##out, skip_nan}}
/* clang-format on */
#define SCAN(...) MIX(SCAND_SCAN, false, __VA_ARGS__)
#define REDUCE(...) MIX(SCAND_REDUCE, false, __VA_ARGS__)
#define SCAN_SKIPPING(...) MIX(SCAND_SCAN, true, __VA_ARGS__)
#define REDUCE_SKIPPING(...) MIX(SCAND_REDUCE, true, __VA_ARGS__)
enum { SCAND_DEFAULT = 0 };

/* Each mix costs a GPU a compile. These have every type as input and as output, every operator, and every
 * ratio of sizes. The first few serve for the long and the staged trials too. */
/* clang-format off */
static const struct mix chosen_mixes[] = {
    SCAN(SUM, I64, DEFAULT, DEFAULT),
    REDUCE(SUM, F64, DEFAULT, DEFAULT),
    SCAN(ARGMAX, F32, DEFAULT, DEFAULT),
    SCAN(SUM, U8, DEFAULT, I32),
    SCAN(SUM, F32, DEFAULT, DEFAULT),
    SCAN(SUM, C128, DEFAULT, DEFAULT),

    SCAN(SUM, I32, DEFAULT, DEFAULT),
    SCAN(SUM, F64, DEFAULT, DEFAULT),
    SCAN(SUM, F16, DEFAULT, DEFAULT),
    SCAN(SUM, I8, DEFAULT, C128),
    SCAN(SUM, U64, F32, U16),
    SCAN_SKIPPING(SUM, BF16, DEFAULT, F32),
    SCAN(PROD, U16, DEFAULT, U32),
    SCAN(PROD, C64, DEFAULT, DEFAULT),
    SCAN(MIN, F64, DEFAULT, BF16),
    SCAN(MAX, I8, DEFAULT, DEFAULT),
    SCAN_SKIPPING(MAX, F32, DEFAULT, DEFAULT),
    SCAN(AND, U64, DEFAULT, DEFAULT),
    SCAN(OR, I16, DEFAULT, DEFAULT),
    SCAN(XOR, I64, DEFAULT, U8),
    SCAN(ANY, C128, DEFAULT, DEFAULT),
    SCAN(ALL, U16, DEFAULT, DEFAULT),
    SCAN(COUNT, BOOL, DEFAULT, DEFAULT),
    SCAN_SKIPPING(ARGMIN, F16, DEFAULT, I32),
    SCAN(LOGSUMEXP, F32, DEFAULT, DEFAULT),

    REDUCE(SUM, I32, DEFAULT, DEFAULT),
    REDUCE(SUM, F32, DEFAULT, DEFAULT),
    REDUCE(SUM, C64, DEFAULT, DEFAULT),
    REDUCE_SKIPPING(PROD, F64, DEFAULT, DEFAULT),
    REDUCE(MIN, BF16, DEFAULT, DEFAULT),
    REDUCE(XOR, U32, DEFAULT, DEFAULT),
    REDUCE(ALL, BOOL, DEFAULT, DEFAULT),
    REDUCE(ARGMAX, U8, DEFAULT, DEFAULT),
    REDUCE(ARGMIN, F64, DEFAULT, DEFAULT),
    REDUCE(LOGSUMEXP, I16, DEFAULT, DEFAULT),
};
/* clang-format on */

enum { FEW_MIXES = 6, CONNECTIONS = 12, ROOM = 32 << 20, SLICE = 16 << 20 };

static size_t by_engine(size_t cpu, size_t simulator, size_t gpu)
{
    return test_engine() == SCAND_ENGINE_CPU ? cpu : test_is_simulated() ? simulator : gpu;
}

/* A daemon compiles for several connections at once. */
static void compile_ahead(const struct daemon *daemon, const struct mix *mixes, size_t count)
{
    if (test_engine() == SCAND_ENGINE_CPU)
        return;
    scand_client *clients[CONNECTIONS];
    char *memory[CONNECTIONS];
    for (size_t i = 0; i < CONNECTIONS; i++)
        REQUIRE(memory[i] = scand_alloc(clients[i] = daemon_connect(daemon), 32, NULL));
    for (size_t i = 0; i < count; i++) {
        scand_job job = mix_job(&mixes[i]);
        job.in = scand_array_at(memory[i % CONNECTIONS], job.in.type);
        job.out = scand_array_at(memory[i % CONNECTIONS] + 16, job.out.type);
        job.extents[0] = 1;
        REQUIRE(scand_submit(clients[i % CONNECTIONS], &job, 1, NULL) == 1);
    }
    for (size_t i = 0; i < count; i++) {
        scand_result result;
        REQUIRE(scand_reap(clients[i % CONNECTIONS], &result, 1, -1, NULL) == 1);
        CHECK(result.error.code == 0, "%s", result.error.message);
    }
}

static unsigned bytes_per_element(const struct mix *mix)
{
    struct reference_job job = mix->job;
    reference_resolve(&job);
    return value_types[job.in].size + (mix->kind == SCAND_SCAN ? value_types[job.out].size : 0);
}

/* Most trials are short, so that there can be many. */
static uint64_t draw_limit(const struct mix *mix)
{
    uint64_t bytes = by_engine(32 * KIB, 256 * KIB, 256 * KIB);
    if (test_random_below(by_engine(16, 16, 12)) == 0)
        bytes = by_engine(2 * MIB, MIB, 8 * MIB);
    return bytes / bytes_per_element(mix);
}

static void run_trials(const struct daemon *daemon, const struct mix *mixes, size_t mix_count, size_t trials)
{
    compile_ahead(daemon, mixes, mix_count);
    struct rig rig = rig_create(daemon, ROOM);
    for (size_t i = 0; i < trials; i++) {
        const struct mix *mix = &mixes[i % mix_count];
        struct trial trial = trial_draw(mix, length_draw(mix, draw_limit(mix)), rig.room);
        trial_run(&trial, &rig);
    }
}

/* Lengths beside one or two slices of the wider array. */
static void run_long_trials(const struct daemon *daemon, size_t trials)
{
    struct rig rig = rig_create(daemon, (uint64_t)5 * SLICE);
    for (size_t i = 0; i < trials; i++) {
        const struct mix *mix = &chosen_mixes[i % FEW_MIXES];
        struct reference_job job = mix->job;
        reference_resolve(&job);
        uint64_t widest = max_u64(value_types[job.in].size, value_types[job.out].size);
        uint64_t bytes = SLICE * (i < FEW_MIXES ? 1 : 1 + test_random_below(2));
        /* A slice is whole tiles, and a tile an odd number of 4 KiB. */
        uint64_t tile = 4 * KIB * (1 + 2 * test_random_below(9));
        uint64_t count = (bytes / tile + test_random_below(3)) * tile / widest + test_random_below(3) - 1;
        struct trial trial = trial_draw(mix, count, rig.room);
        trial_run(&trial, &rig);
    }
}

TEST(random_jobs_match_the_reference)
{
    static struct mix mixes[3000];
    size_t count = by_engine(COUNT_OF(mixes), COUNT_OF(chosen_mixes), 100);
    for (size_t i = 0; i < count; i++)
        mixes[i] = i < COUNT_OF(chosen_mixes) ? chosen_mixes[i] : mix_draw();
    run_trials(daemon_shared(), mixes, count, by_engine(4000, 1000, 2000));
}

TEST(random_jobs_around_a_slice_match_the_reference)
{
    run_long_trials(daemon_shared(), by_engine(3, 3, 12));
}

TEST(random_jobs_match_the_reference_when_nothing_may_be_pinned)
{
    if (test_engine() == SCAND_ENGINE_CPU)
        test_skip("only the GPU engine pins");
    struct daemon *daemon = daemon_start("--pin-limit", "0", NULL);
    run_trials(daemon, chosen_mixes, FEW_MIXES, by_engine(0, 150, 400));
    run_long_trials(daemon, by_engine(0, 3, 12));
}

TEST(a_mix_of_types_is_refused_just_when_the_reference_cannot_compute_it)
{
    if (test_engine() != SCAND_ENGINE_CPU)
        test_skip("the engine has no part in it");
    scand_client *client = daemon_connect(daemon_shared());
    char *memory = scand_alloc(client, 32, NULL);
    REQUIRE(memory);
    for (int i = 0; i < 4000; i++) {
        struct mix mix = {SCAND_REDUCE, {.op = (enum reference_op)test_random_below(REF_OP_LIMIT)}};
        mix.job.in = SCAND_BOOL + (uint32_t)test_random_below(SCAND_C128);
        mix.job.acc = (uint32_t)(test_random_below(2) * test_random_below(SCAND_C128 + 1));
        mix.job.out = (uint32_t)test_random_below(SCAND_C128 + 1);
        scand_job job = mix_job(&mix);
        job.in = scand_array_at(memory, job.in.type);
        job.out = scand_array_at(memory + 16, job.out.type);
        scand_error err = {0};
        int status = scand_run(client, &job, NULL, &err);
        if (!CHECK(status == (reference_resolve(&mix.job) ? 0 : SCAND_ERR_INVALID),
                   "%s of %s in %s into %s: %d %s", reference_op_names[mix.job.op],
                   value_types[mix.job.in].name, value_types[mix.job.acc].name, value_types[mix.job.out].name,
                   status, err.message))
            return;
    }
}
