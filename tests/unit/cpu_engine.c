/* The CPU engine's threads, memory, copies and settings. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/util.h"
#include "daemon/engine/cpu/cpu.h"
#include "daemon/engine/cpu/pipeline.h"
#include "tests/support/daemon.h"
#include "tests/support/process.h"
#include "tests/support/test.h"
#include "tests/unit/cpu_rig.h"

static uint64_t processor_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
}

/* A thread that has just been joined may still be listed, so only growth means anything. */
static int count_threads(void)
{
    return process_thread_count(getpid());
}

static void sum_tiles(struct engine *engine, uint64_t tiles)
{
    struct rig rig;
    REQUIRE(rig_init(&rig, "sum", (struct job_types){.in = SCAND_U64}, 0));
    rig.step.count = tiles * rig_tile_length(&rig);
    rig_place_input(&rig, PACKED);
    rig_run(&rig, engine);
    CHECK(rig.extras->total[0] == *(uint64_t *)rig.in.data * rig.step.count, "the sum is wrong");
    rig_free(&rig);
}

TEST(threads_start_only_for_a_large_job_and_sleep_and_then_end_after_it)
{
    struct engine *engine = rig_engine(4, NULL);
    usleep(10000);
    int before = count_threads();
    sum_tiles(engine, 2ULL * TILES_PER_THREAD - 1);
    CHECK(count_threads() <= before, "a small job started a thread");
    for (int i = 0; i < 1000 && count_threads() < before + 3;
         i++) /* nobody waits for a helper that is late */
        sum_tiles(engine, 64ULL * TILES_PER_THREAD);
    CHECK(count_threads() >= before + 3, "large jobs started only %d threads", count_threads() - before);

    usleep(20000);
    uint64_t start = processor_ns();
    usleep(100000);
    CHECK(processor_ns() - start < 20000000, "idle threads use the processor");
    CHECK_SOON(count_threads() <= before, "%d idle threads are left", count_threads() - before);
    sum_tiles(engine, 4ULL * TILES_PER_THREAD);
    engine->destroy(engine);
}

TEST(jobs_of_changing_sizes_finish_on_more_threads_than_cores)
{
    struct engine *engine = rig_engine(32, NULL);
    for (int i = 0; i < 20; i++)
        sum_tiles(engine, test_random_below(40ULL * TILES_PER_THREAD));
    engine->destroy(engine);
}

TEST(a_count_past_32_bits_needs_no_memory)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    test_skip("too slow under a sanitizer");
#endif
    struct engine *engine = rig_engine(4, NULL);
    struct rig rig;
    REQUIRE(rig_init(&rig, "sum", (struct job_types){SCAND_U8, 0, SCAND_U64}, (1ULL << 32) + 5));
    rig_place_input(&rig, (struct placing){.step = 0});
    *(uint8_t *)rig_element(&rig.step.in, 0) = 3;
    rig_run(&rig, engine);
    CHECK(rig.extras->total[0] == 3 * rig.step.count, "the sum is %llu", (u64)rig.extras->total[0]);
    rig_free(&rig);
    engine->destroy(engine);
}

TEST(a_copy_moves_its_bytes_and_no_others)
{
    static const uint64_t sizes[] = {0, 1, 4097, MIB - 1, MIB + 1, 5 * MIB + 2};
    struct engine *engine = rig_engine(3, NULL);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct rig rig;
        struct outcome outcome;
        REQUIRE(rig_init(&rig, "sum", (struct job_types){.in = SCAND_U8}, sizes[i]));
        rig_place_input(&rig, (struct placing){.shift = 3, .step = 1});
        rig_place_output(&rig, (struct placing){.shift = 3, .step = 1});
        test_random_bytes(rig_element(&rig.step.in, 0), sizes[i]);
        uint8_t *after = rig_element(&rig.step.in, sizes[i]);
        *after ^= 1;
        struct step copy = {.kind = STEP_BYTES, .count = sizes[i], .in = rig.step.in, .out = rig.step.out};
        REQUIRE(run_whole(engine, &copy, &outcome, NULL) == 0 && outcome.segments == 0);
        *after ^= 1;
        CHECK(memcmp(rig.in.data, rig.out.data, rig.in.size) == 0, "copy %zu is wrong", i);

        copy.out = copy.in;
        REQUIRE(run_whole(engine, &copy, &outcome, NULL) == 0);
        CHECK(memcmp(rig.in.data, rig.out.data, rig.in.size) == 0, "copy %zu onto itself changed it", i);
        rig_free(&rig);
    }
    engine->destroy(engine);
}

TEST(a_device_buffer_is_zeros_on_a_page_and_no_larger_than_memory)
{
    static const uint8_t zeros[10000];
    struct engine *engine = rig_engine(1, NULL);
    struct buffer buffer;
    scand_error err;
    for (uint64_t size = 0; size <= sizeof zeros; size += sizeof zeros / 2) {
        buffer = (struct buffer){.size = size};
        REQUIRE_OK(engine->allocate(engine, &buffer, &err), err);
        REQUIRE(buffer.size == size && buffer.data && (uintptr_t)buffer.data % 4096 == 0);
        CHECK(memcmp(buffer.data, zeros, size) == 0, "a new buffer is not zeros");
        memset(buffer.data, 1, size);
        engine->free(engine, &buffer);
    }
    buffer = (struct buffer){.size = 1ULL << 46};
    CHECK(engine->allocate(engine, &buffer, &err) < 0, "64 TiB were allocated");
    CHECK_ERROR(err, SCAND_ERR_NO_MEMORY, "70368744177664 bytes: the machine has");
    engine->destroy(engine);
}

TEST(the_description_names_threads_and_instructions)
{
    struct engine *engine = rig_engine(16, "portable");
    CHECK(strcmp(engine->description, "16 threads, portable") == 0, "it is \"%s\"", engine->description);
    engine->destroy(engine);
}

TEST(bad_settings_are_refused_by_name)
{
    struct engine *engine;
    scand_error err = {0};
    cpu_engine_create(0, &engine, &err);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "0 threads");
    rig_create_engine(1, "sse9", &engine, &err);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "SCAND_CPU_ISA is \"sse9\"");
}
