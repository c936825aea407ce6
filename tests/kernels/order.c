/* The whole GPU engine with an operator that does not commute, which no built-in one lets a test see. */
#include <stdlib.h>
#include <sys/mman.h>

#include "common/util.h"
#include "daemon/gpu/gpu.h"
#include "tests/kernels/serial.h"

#define ARRAY_BYTES (9 * MIB) /* more than one staged slice */
enum { TILE_BYTES = 52 * 1024, CARRIES = 3 };

/* One host buffer holds all of a job's arrays. */
struct arrays {
    u8 in[ARRAY_BYTES], out[ARRAY_BYTES], total[16];
    scand_carry carries[CARRIES], carry_out;
};

struct bench {
    struct engine *engine;
    struct buffer buffer;
    struct arrays *arrays;
    u8 *expected;
};

static void bench_open(struct bench *bench, uint64_t pin_budget)
{
    scand_error err;
    struct gpu_settings settings = {.pin_budget = pin_budget, .cache_dir = getenv("XDG_CACHE_HOME")};
    REQUIRE_OK(gpu_engine_create(&settings, &bench->engine, &err), err);
    bench->arrays =
        mmap(NULL, sizeof *bench->arrays, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    bench->expected = malloc(ARRAY_BYTES);
    REQUIRE(bench->arrays != MAP_FAILED && bench->expected);
    bench->buffer = (struct buffer){.size = sizeof *bench->arrays, .data = (u8 *)bench->arrays};
}

static void bench_close(struct bench *bench)
{
    bench->engine->forget(bench->engine, &bench->buffer);
    bench->engine->destroy(bench->engine);
    munmap(bench->arrays, sizeof *bench->arrays);
    free(bench->expected);
}

/* Draws what the job starts from, and returns its fold. */
static struct running draw_start(struct bench *bench, struct plan *plan, u32 size)
{
    struct running running = running_start();
    if ((plan->has_init = test_random() & 1)) {
        random_maps(plan->init, 1, size);
        running_add(&running, plan->init, size);
    }
    plan->carry_count = test_random() & 1 ? CARRIES : 0;
    for (scand_carry *carry = bench->arrays->carries; carry < bench->arrays->carries + plan->carry_count;
         carry++) {
        plan->carries =
            (struct operand){&bench->buffer, offsetof(struct arrays, carries), {.stride = sizeof *carry}};
        random_maps(carry->accumulator, 1, size);
        if ((carry->has_value = test_random_below(4)))
            running_add(&running, carry->accumulator, size);
    }
    return running;
}

static void check_job(struct bench *bench, uint32_t type, uint64_t count, bool writes_scan)
{
    struct arrays *arrays = bench->arrays;
    u32 size = type_info(type)->size;
    struct plan plan = {
        .resource = test_random() & 1 ? RESOURCE_BUS : RESOURCE_DEVICE,
        .op = SCAND_PROD,
        .types = {type, type, type},
        .exclusive = writes_scan && test_random() & 1,
        .count = count,
        .line_length = count,
        .segments.count = 1,
        .in = {&bench->buffer, offsetof(struct arrays, in), {.stride = size}},
        .out = {writes_scan ? &bench->buffer : NULL, offsetof(struct arrays, out), {.stride = size}},
        .totals = {&bench->buffer, offsetof(struct arrays, total), {.stride = size}},
        .carry_out = {&bench->buffer, offsetof(struct arrays, carry_out), {.stride = sizeof(scand_carry)}},
    };
    random_maps(arrays->in, count, size);
    memset(arrays->out, 0xee, count * size);
    memset(arrays->total, 0xee, sizeof arrays->total);
    memset(&arrays->carry_out, 0xee, sizeof arrays->carry_out);
    struct running running = draw_start(bench, &plan, size);
    serial_scan(&running, memcpy(bench->expected, arrays->in, count * size), count, size, plan.exclusive);
    scand_carry carry = {.has_value = running.has_value};
    memcpy(carry.accumulator, running.value, running.has_value ? size : 0);

    scand_error err;
    struct outcome outcome;
    REQUIRE_OK(bench->engine->prepare(bench->engine, &plan, &err), err);
    REQUIRE_OK(bench->engine->run(bench->engine, &plan, &outcome, &err), err);
    CHECK(!writes_scan || memcmp(arrays->out, bench->expected, count * size) == 0, "the scan of %zu is wrong",
          (size_t)count);
    CHECK(memcmp(arrays->total, running.value, size) == 0, "the total of %zu is wrong", (size_t)count);
    CHECK(memcmp(&arrays->carry_out, &carry, sizeof carry) == 0, "the carry of %zu is wrong", (size_t)count);
}

TEST(scans_and_reduces_keep_their_operands_in_order)
{
    struct bench bench;
    bench_open(&bench, GIB);
    for (unsigned mix = 0; mix < 4; mix++) {
        uint32_t type = mix & 1 ? SCAND_C128 : SCAND_U64;
        uint64_t tile = TILE_BYTES / type_info(type)->size;
        const uint64_t counts[] = {0,    0,    1,        2,        27,           1000,         tile - 1,
                                   tile, tile, tile + 1, 2 * tile, 7 * tile + 5, 70 * tile - 3};
        for (size_t i = 0; i < COUNT_OF(counts); i++)
            check_job(&bench, type, counts[i], mix & 2);
    }
    bench_close(&bench);
}

TEST(staged_slices_follow_each_other_in_order)
{
    struct bench bench;
    bench_open(&bench, 0);
    for (unsigned writes_scan = 0; writes_scan < 2; writes_scan++) {
        check_job(&bench, SCAND_U64, ARRAY_BYTES / sizeof(u64), writes_scan);
        check_job(&bench, SCAND_U64, 100, writes_scan);
    }
    CHECK(!bench.buffer.gpu_address, "the buffer was pinned past the budget");
    bench_close(&bench);
}
