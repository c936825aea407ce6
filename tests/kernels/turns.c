/* A job may be far larger than the memory behind it. It must not keep the GPU from others for that long. */
#include <stdlib.h>
#include <sys/mman.h>

#include "common/util.h"
#include "daemon/engine/gpu/gpu.h"
#include "tests/support/test.h"
#include "tests/support/turns.h"

#define VAST (1ULL << 40)
#define PAGE_BYTES (4 * KIB)

static struct buffer zeros; /* a pinned page */

/* The job is asked to pause, and has one turn. */
static int take_one_turn(const struct step *step)
{
    scand_error err;
    struct engine *engine;
    struct gpu_settings settings = {.cache_dir = getenv("XDG_CACHE_HOME")};
    REQUIRE_OK(gpu_engine_create(&settings, &engine, &err), err);
    zeros = (struct buffer){
        .size = PAGE_BYTES,
        .data = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)};
    REQUIRE(zeros.data != MAP_FAILED);

    struct run run;
    REQUIRE_OK(run_make(engine, step, &run, &err), err);
    REQUIRE(zeros.gpu_address);
    run.pause_at = 0;
    run.is_shared = true;
    int status = turn_take(engine, &run, &err);
    if (status == RUN_PAUSED)
        engine->discard(engine, &run);

    engine->forget(engine, &zeros);
    munmap(zeros.data, PAGE_BYTES);
    engine->destroy(engine);
    return status;
}

static int scan_empty_segments(enum cut cut, uint64_t count)
{
    struct step step = {.resource = RESOURCE_DEVICE,
                        .op = SCAND_PROD,
                        .types = {SCAND_U64, SCAND_U64, SCAND_U64},
                        .segments = {.cut = cut, .period = 1, .count = count},
                        .in.buffer = &zeros,
                        .out.buffer = &zeros};
    if (cut == CUT_BY_OFFSETS) {
        step.marks = (struct operand){&zeros, .layout.stride = 0};
        step.segments.mark_type = SCAND_U64;
    }
    return take_one_turn(&step);
}

TEST(empty_lines_without_totals_are_no_work_however_many)
{
    int status = scan_empty_segments(CUT_BY_PERIOD, VAST);
    CHECK(status == 0, "the job ended with %d", status);
}

TEST(a_job_pauses_while_it_checks_broadcast_offsets)
{
    int status = scan_empty_segments(CUT_BY_OFFSETS, 3);
    CHECK(status == 0, "the short job ended with %d", status);
    status = scan_empty_segments(CUT_BY_OFFSETS, VAST);
    CHECK(status == RUN_PAUSED, "the long job ended with %d", status);
}

/* Were they packed, one slice would take them all. */
TEST(elements_that_each_cross_the_bus_alone_make_shorter_slices)
{
    int status = take_one_turn(&(struct step){.resource = RESOURCE_BUS,
                                              .op = SCAND_PROD,
                                              .types = {SCAND_U64, SCAND_U64, SCAND_U64},
                                              .count = MIB,
                                              .line_length = MIB,
                                              .segments = {.cut = CUT_NONE, .count = 1},
                                              .in.buffer = &zeros,
                                              .totals = {&zeros, .offset = sizeof(uint64_t)}});
    CHECK(status == RUN_PAUSED, "the job ended with %d", status);
}
