/* The whole GPU engine with an operator that does not commute, which no built-in one lets a test see. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/util.h"
#include "daemon/engine/gpu/bounce.h"
#include "daemon/engine/gpu/gpu.h"
#include "tests/kernels/serial.h"
#include "tests/support/turns.h"

#define BOUNCED_COUNT (9 * MIB / sizeof(u64)) /* more than one slice */
#define ARRAY_BYTES (41 * MIB)                /* enough for DMA to use a bounce buffer again */
enum { TILE_BYTES = 52 * 1024, CARRIES = 3, MAX_SEGMENTS = 1 << 16, BATCH_ROOM = 25000 };

/* One host buffer holds all of a job's arrays. */
struct arrays {
    u8 in[ARRAY_BYTES], out[ARRAY_BYTES], total[16];
    scand_carry carries[CARRIES], carry_out;
    u64 totals[MAX_SEGMENTS], offsets[MAX_SEGMENTS + 1];
    u8 heads[BOUNCED_COUNT];
};

struct bench {
    struct engine *engine;
    struct buffer buffer;
    struct arrays *arrays;
    u8 *expected;

    /* With a rival, jobs pause after each slice, and it then uses the stream, on arrays of its own. */
    struct bench *rival;
    bool is_shared;
    enum resource resource; /* for every job; 0: drawn for each */
    bool is_monotonic;      /* whether lines and segments pass for float sums */
    unsigned pauses;
};

static const struct limits zero_limits;
static struct account no_pinning = {.limits = &zero_limits};

static void bench_map(struct bench *bench, struct engine *engine, struct account *account)
{
    *bench = (struct bench){.engine = engine};
    bench->arrays =
        mmap(NULL, sizeof *bench->arrays, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    bench->expected = malloc(ARRAY_BYTES);
    REQUIRE(bench->arrays != MAP_FAILED && bench->expected);
    bench->buffer =
        (struct buffer){.size = sizeof *bench->arrays, .data = (u8 *)bench->arrays, .account = account};
}

static void bench_unmap(struct bench *bench)
{
    bench->engine->forget(bench->engine, &bench->buffer);
    munmap(bench->arrays, sizeof *bench->arrays);
    free(bench->expected);
}

static void bench_open(struct bench *bench, struct account *account)
{
    scand_error err;
    struct gpu_settings settings = {.cache_dir = getenv("XDG_CACHE_HOME")};
    REQUIRE_OK(gpu_engine_create(&settings, &bench->engine, &err), err);
    bench_map(bench, bench->engine, account);
}

static void bench_close(struct bench *bench)
{
    bench_unmap(bench);
    bench->engine->destroy(bench->engine);
}

/* Draws what the job starts from, and returns its fold. */
static struct running draw_start(struct bench *bench, struct step *step, u32 size)
{
    struct running running = running_start();
    if ((step->has_init = test_random() & 1)) {
        random_maps(step->init, 1, size);
        running_add(&running, step->init, size);
    }
    step->carry_count = test_random() & 1 ? CARRIES : 0;
    for (scand_carry *carry = bench->arrays->carries; carry < bench->arrays->carries + step->carry_count;
         carry++) {
        step->carries = (struct operand){&bench->buffer, offsetof(struct arrays, carries),
                                         .layout.stride = sizeof *carry};
        random_maps(carry->accumulator, 1, size);
        if ((carry->has_value = test_random_below(4)))
            running_add(&running, carry->accumulator, size);
    }
    return running;
}

static struct operand packed(struct bench *bench, size_t offset, u32 size)
{
    return (struct operand){&bench->buffer, offset, .layout.stride = size};
}

#define PACKED(bench, array, size) packed(bench, offsetof(struct arrays, array), size)

static void let_rival_run(struct bench *bench);

static void run(struct bench *bench, const struct step *step)
{
    scand_error err;
    struct run run;
    REQUIRE_OK(run_make(bench->engine, step, &run, &err), err);
    run.is_shared = bench->is_shared;
    run.pause_at = bench->rival ? 0 : NO_DEADLINE;
    int state;
    while ((state = turn_take(bench->engine, &run, &err)) == RUN_PAUSED)
        let_rival_run(bench);
    REQUIRE_OK(state, err);
    CHECK(!step->segments.counts_runs || run.outcome.segments == step->segments.count,
          "it counts %zu segments", (size_t)run.outcome.segments);
}

static enum resource draw_resource(const struct bench *bench)
{
    return bench->resource ? bench->resource : test_random() & 1 ? RESOURCE_BUS : RESOURCE_DEVICE;
}

static void check_job(struct bench *bench, uint32_t type, uint64_t count, bool writes_scan)
{
    struct arrays *arrays = bench->arrays;
    u32 size = type_info(type)->size;
    struct step step = {
        .resource = draw_resource(bench),
        .op = type == SCAND_F64 ? SCAND_SUM : SCAND_PROD, /* which is monotonic */
        .types = {type, type, type},
        .exclusive = writes_scan && test_random() & 1,
        .count = count,
        .line_length = count,
        .segments.count = 1,
        .in = PACKED(bench, in, size),
        .out = {writes_scan ? &bench->buffer : NULL, offsetof(struct arrays, out), {.stride = size}},
        .totals = PACKED(bench, total, size),
        .carry_out = PACKED(bench, carry_out, sizeof(scand_carry)),
    };
    random_maps(arrays->in, count, size);
    memset(arrays->out, 0xee, count * size);
    memset(arrays->total, 0xee, sizeof arrays->total);
    memset(&arrays->carry_out, 0xee, sizeof arrays->carry_out);
    struct running running = draw_start(bench, &step, size);
    serial_scan(&running, memcpy(bench->expected, arrays->in, count * size), count, size, step.exclusive);
    scand_carry carry = {.has_value = running.has_value};
    memcpy(carry.accumulator, running.value, running.has_value ? size : 0);

    run(bench, &step);
    CHECK(!writes_scan || memcmp(arrays->out, bench->expected, count * size) == 0, "the scan of %zu is wrong",
          (size_t)count);
    CHECK(memcmp(arrays->total, running.value, size) == 0, "the total of %zu is wrong", (size_t)count);
    CHECK(memcmp(&arrays->carry_out, &carry, sizeof carry) == 0, "the carry of %zu is wrong", (size_t)count);
}

/* A scan of u64 with init and totals, whose lines or segments the caller has yet to describe. */
static struct step step_with_totals(struct bench *bench, uint64_t count)
{
    struct arrays *arrays = bench->arrays;
    uint32_t type = bench->is_monotonic ? SCAND_F64 : SCAND_U64;
    struct step step = {.resource = draw_resource(bench),
                        .op = bench->is_monotonic ? SCAND_SUM : SCAND_PROD,
                        .types = {type, type, type},
                        .exclusive = test_random() & 1,
                        .count = count,
                        .line_length = count,
                        .in = PACKED(bench, in, sizeof(u64)),
                        .out = PACKED(bench, out, sizeof(u64)),
                        .totals = PACKED(bench, totals, sizeof(u64)),
                        .has_init = true};
    random_maps(step.init, 1, sizeof(u64));
    random_maps(arrays->in, count, sizeof(u64));
    memset(arrays->out, 0xee, count * sizeof(u64));
    memset(arrays->totals, 0xee, sizeof arrays->totals);
    return step;
}

static void require_segment(const struct bench *bench, const struct step *step, uint64_t number,
                            uint64_t first, uint64_t count, uint64_t apart)
{
    const struct arrays *arrays = bench->arrays;
    struct running running = running_start();
    running_add(&running, step->init, sizeof(u64));
    bool is_right = true;
    for (uint64_t i = 0, at = first * sizeof(u64); i < count; i++, at += apart * sizeof(u64)) {
        u8 expected[sizeof(u64)];
        serial_scan(&running, memcpy(expected, arrays->in + at, sizeof expected), 1, sizeof expected,
                    step->exclusive);
        is_right &= !step->out.buffer || memcmp(arrays->out + at, expected, sizeof expected) == 0;
    }
    REQUIRE(is_right && memcmp(&arrays->totals[number], running.value, sizeof(u64)) == 0);
}

/* Segments of up to `longest` elements; by period, of just that many. */
static void check_segments(struct bench *bench, enum cut cut, uint64_t count, uint64_t longest)
{
    struct arrays *arrays = bench->arrays;
    struct step step = step_with_totals(bench, count);
    struct segments *segments = &step.segments;
    *segments = (struct segments){.cut = cut, .period = cut == CUT_BY_PERIOD ? longest : count};
    memset(arrays->heads, 0, count);
    for (uint64_t at = 0; at < count; segments->count++) {
        arrays->offsets[segments->count] = at;
        arrays->heads[at] = 1;
        at += cut == CUT_BY_PERIOD ? longest : test_random_below(longest) + (cut == CUT_BY_MARKS);
    }
    arrays->offsets[segments->count] = count;
    if (cut == CUT_BY_OFFSETS) {
        step.marks = PACKED(bench, offsets, sizeof(u64));
        segments->mark_type = SCAND_U64;
    } else if (cut == CUT_BY_MARKS) {
        step.marks = PACKED(bench, heads, 1);
        segments->mark_type = SCAND_U8;
        segments->later_mask[0] = UINT8_MAX;
        segments->counts_runs = true;
    }
    run(bench, &step);
    for (uint64_t i = 0; i < segments->count; i++)
        require_segment(bench, &step, i, arrays->offsets[i], arrays->offsets[i + 1] - arrays->offsets[i], 1);
}

static void check_columns(struct bench *bench, uint64_t rows, uint64_t width, bool writes_scan)
{
    struct step step = step_with_totals(bench, rows * width);
    step.line_length = rows;
    step.width = step.segments.count = width;
    step.in.layout = (struct layout){sizeof(u64), 2, {{width, (i64)(width * sizeof(u64))}, {rows, 0}}};
    step.out.layout = step.in.layout;
    step.out.buffer = writes_scan ? step.out.buffer : NULL;
    step.totals.layout = (struct layout){sizeof(u64), 1, {{width, 0}}};
    run(bench, &step);
    for (uint64_t line = 0; line < width; line++)
        require_segment(bench, &step, line, line, rows, width);
}

TEST(scans_and_reduces_keep_their_operands_in_order)
{
    struct bench bench;
    bench_open(&bench, NULL);
    for (unsigned mix = 0; mix < 4; mix++) {
        uint32_t type = mix & 1 ? SCAND_C128 : SCAND_U64;
        uint64_t tile = TILE_BYTES / type_info(type)->size;
        const uint64_t counts[] = {
            0, 0, 1, 2, 27, 1000, tile - 1, tile, tile + 1, 7 * tile + 5, 32 * tile, 70 * tile - 3};
        for (size_t i = 0; i < COUNT_OF(counts); i++)
            check_job(&bench, type, counts[i], mix & 2);
    }
    bench_close(&bench);
}

TEST(segments_keep_their_operands_in_order)
{
    struct bench bench;
    bench_open(&bench, NULL);
    for (enum cut cut = CUT_BY_PERIOD; cut <= CUT_BY_MARKS; cut++) {
        check_segments(&bench, cut, 30000, 5);
        check_segments(&bench, cut, 60000, 3000);
        check_segments(&bench, cut, 480000, 300000);
    }
    bench_close(&bench);
}

TEST(columns_keep_their_operands_in_order)
{
    struct bench bench;
    bench_open(&bench, NULL);
    for (unsigned writes_scan = 0; writes_scan < 2; writes_scan++) {
        check_columns(&bench, 7, 3000, writes_scan);
        check_columns(&bench, 100, 75, writes_scan);
        check_columns(&bench, 4000, 128, writes_scan);
    }
    /* Only timing decides whether a tile folds a tile group's total or finds its prefix, so try often. */
    for (int i = 0; i < 6; i++)
        check_columns(&bench, 36000, 16, true);
    bench_close(&bench);
}

TEST(monotonic_folds_keep_their_operands_in_order)
{
    struct bench bench;
    bench_open(&bench, NULL);
    bench.is_monotonic = true;
    uint64_t tile = TILE_BYTES / sizeof(u64);
    const uint64_t counts[] = {0, 0, 1, 27, tile + 1, 3 * tile, 3 * tile, 3 * tile, 66 * tile - 3};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        check_job(&bench, SCAND_F64, counts[i], test_random() & 1);
    check_segments(&bench, CUT_BY_MARKS, 30000, 5);
    check_segments(&bench, CUT_BY_MARKS, 250000, 300000);
    check_columns(&bench, 7, 3000, true);
    check_columns(&bench, 36000, 16, true);
    bench_close(&bench);
}

/* A job of one slice leaves no prefix, so the stream's are spoilt with one of two. */
static void let_rival_run(struct bench *bench)
{
    REQUIRE(bench->rival);
    if (bench->pauses++ == 0)
        check_job(bench->rival, SCAND_U64, BOUNCED_COUNT, false);
    check_columns(bench->rival, 100, 75, true);
}

TEST(bounced_slices_follow_each_other_in_order_with_other_jobs_between)
{
    struct bench bench, rival;
    bench_open(&bench, &no_pinning);
    bench_map(&rival, bench.engine, &no_pinning);
    bench.is_shared = true;
    bench.rival = &rival;
    bench.resource = rival.resource = RESOURCE_BUS;
    for (unsigned writes_scan = 0; writes_scan < 2; writes_scan++) {
        check_job(&bench, SCAND_U64, BOUNCED_COUNT, writes_scan);
        check_job(&bench, SCAND_U64, 100, writes_scan);
    }
    check_job(&bench, SCAND_F64, BOUNCED_COUNT, true);
    check_segments(&bench, CUT_BY_PERIOD, BOUNCED_COUNT, 700000);
    check_columns(&bench, BOUNCED_COUNT / 16, 16, true);
    CHECK(!bench.buffer.gpu_address, "the buffer was pinned past the budget");
    CHECK(bench.pauses >= 3, "the jobs paused only %u times", bench.pauses);
    bench_unmap(&rival);
    bench_close(&bench);
}

TEST(dma_slices_follow_each_other_in_order_with_other_jobs_between)
{
    struct bench bench, rival;
    bench_open(&bench, NULL);
    bench_map(&rival, bench.engine, NULL);
    bench.resource = rival.resource = RESOURCE_BUS;
    check_job(&bench, SCAND_U64, ARRAY_BYTES / sizeof(u64), true); /* the first goes directly */

    /* Turns so short are not timed, so the next job tries DMA too. Directly, it would be one slice. */
    bench.rival = &rival;
    check_job(&bench, SCAND_U64, ARRAY_BYTES / sizeof(u64) - 5, true);
    CHECK(bench.pauses > DMA_BOUNCES, "the job paused only %u times", bench.pauses);
    bench.rival = NULL;
    check_job(&bench, SCAND_U64, ARRAY_BYTES / sizeof(u64) - 9, true);
    bench_unmap(&rival);
    bench_close(&bench);
}

/* The first batches go launch by launch, until their kernel has been built in the background. The jobs are
 * split between two, which are in flight at once. */
static void check_batches(struct bench *bench, size_t count)
{
    static struct step steps[BATCH_MAX_JOBS];
    static struct run runs[BATCH_MAX_JOBS];
    struct step whole = step_with_totals(bench, count * BATCH_ROOM);
    scand_error err;
    for (size_t i = 0; i < count; i++) {
        struct step *step = &steps[i];
        *step = whole;
        step->count = step->line_length = test_random_below(i % 8 ? 100 : BATCH_ROOM);
        step->segments.count = 1;
        step->exclusive = test_random() & 1;
        random_maps(step->init, 1, sizeof(u64));
        step->in.offset += i * BATCH_ROOM * sizeof(u64);
        step->out.offset += i * BATCH_ROOM * sizeof(u64);
        step->totals.offset += i * sizeof(u64);
        REQUIRE_OK(run_make(bench->engine, step, &runs[i], &err), err);
        REQUIRE(runs[i].batch_key && 2 * runs[i].slots <= bench->engine->slots);
        runs[i].next = i + 2 < count ? &runs[i + 2] : NULL;
    }
    for (int i = 0; i < 2; i++)
        REQUIRE(bench->engine->submit(bench->engine, &runs[i], &err) == RUN_BUSY);
    REQUIRE(bench->engine->poll(bench->engine, &runs[1], &err) == RUN_BUSY);
    for (int i = 0; i < 2; i++)
        REQUIRE_OK(turn_finish(bench->engine, &runs[i], RUN_BUSY, &err), err);
    for (size_t i = 0; i < count; i++)
        require_segment(bench, &steps[i], i, i * BATCH_ROOM, steps[i].count, 1);
}

enum { COMMON_KERNELS = 4 }; /* the engine builds them as it starts */

static void await_kernels(const struct bench *bench, uint64_t count)
{
    while (bench->engine->count_kernels(bench->engine).ready < count)
        usleep(1000);
    struct kernel_counts counts = bench->engine->count_kernels(bench->engine);
    REQUIRE(counts.ready == count && counts.building == 0);
}

TEST(each_job_of_a_batch_gets_its_own_result)
{
    struct bench bench;
    bench_open(&bench, NULL);
    check_batches(&bench, 18);
    await_kernels(&bench, COMMON_KERNELS + 2); /* the line's, and the batch's */
    check_batches(&bench, 80);
    check_batches(&bench, 5);
    bench_close(&bench);
}
