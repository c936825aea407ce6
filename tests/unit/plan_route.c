/* Which engine, and which of its queues, a job is sent to. */
#include <string.h>

#include "tests/unit/plan_rig.h"

static enum resource resource_of(const struct request *request, unsigned cpu_threads)
{
    return plan_with(&(struct plan_settings){.cpu_threads = cpu_threads}, request)->whole.resource;
}

TEST(auto_takes_at_most_a_quarter_longer_than_the_faster_engine)
{
    /* Round trips in microseconds, of scans on host buffers, on a Xeon and an H100. */
    const unsigned threads[] = {1, 4, 16};
    const struct {
        const char *op;
        uint32_t type;
        uint64_t bytes, on_cpu[COUNT_OF(threads)], on_gpu;
    } measured[] = {
        {"sum", SCAND_I32, 16 * KIB, {15, 16, 16}, 33},
        {"sum", SCAND_I32, 256 * KIB, {28, 29, 29}, 44},
        {"sum", SCAND_I32, MIB, {99, 51, 55}, 84},
        {"sum", SCAND_I32, 4 * MIB, {644, 219, 167}, 208},
        {"sum", SCAND_I32, 16 * MIB, {2840, 766, 359}, 659},
        {"sum", SCAND_I32, 64 * MIB, {9963, 3376, 1669}, 2275},
        {"sum", SCAND_I32, 256 * MIB, {42209, 12696, 7028}, 8824},
        {"max", SCAND_F32, MIB, {330, 303, 360}, 94},
        {"max", SCAND_F32, 16 * MIB, {5496, 2562, 1402}, 622},
        {"logsumexp", SCAND_F32, 16 * KIB, {222, 238, 239}, 154},
        {"logsumexp", SCAND_F32, 4 * MIB, {70300, 18285, 6794}, 331},
    };
    for (size_t i = 0; i < COUNT_OF(measured); i++)
        for (size_t t = 0; t < COUNT_OF(threads); t++) {
            struct request request = SCAN_OF(measured[i].type, 0, measured[i].bytes / 4);
            request.op = op_number(measured[i].op);
            uint64_t on_cpu = measured[i].on_cpu[t], on_gpu = measured[i].on_gpu;
            uint64_t taken = resource_of(&request, threads[t]) == RESOURCE_CORES ? on_cpu : on_gpu;
            CHECK(4 * taken <= 5 * min_u64(on_cpu, on_gpu), "row %zu, with %u threads", i, threads[t]);
        }
}

TEST(auto_keeps_copies_and_scattered_sums_off_the_bus)
{
    struct request request = SCAN_OF(SCAND_I32, 1, 4096, 4096);
    REQUIRE(resource_of(&request, 1) == RESOURCE_BUS);
    request.flags = SCAND_REVERSE;
    REQUIRE(resource_of(&request, 1) == RESOURCE_BUS);

    SET_STRIDES(request.in, 32768, 8);
    REQUIRE(resource_of(&request, 1) == RESOURCE_CORES);
    SET_STRIDES(request.in, 16388, 4);
    REQUIRE(resource_of(&request, 1) == RESOURCE_CORES);
    request.op = op_number("logsumexp");
    REQUIRE(resource_of(&request, 1) == RESOURCE_BUS);

    request = SCAN_OF(SCAND_I32, 0, GIB);
    request.kind = SCAND_COPY;
    REQUIRE(resource_of(&request, 1) == RESOURCE_CORES);
}

static enum resource resource_for_file(const char *source, uint64_t count)
{
    struct user_op *user;
    scand_error err;
    REQUIRE_OK(user_op_create("op.c", source, strlen(source), &user, &err), err);
    struct request request = SCAN_OF(0, 0, count);
    request.user_op = &(scand_op){.user = user};
    enum resource resource = resource_of(&request, 4);
    user_op_destroy(user);
    return resource;
}

TEST(auto_sends_a_costly_operator_to_the_gpu_sooner_than_a_cheap_one)
{
    const char *cheap = "float combine(float a, float b) { return a + b; }";
    const char *costly = "float combine(float a, float b) { return logf(expf(a) + expf(b)); }";
    REQUIRE(resource_for_file(costly, 100) == RESOURCE_CORES);
    REQUIRE(resource_for_file(cheap, 20000) == RESOURCE_CORES);
    REQUIRE(resource_for_file(costly, 20000) == RESOURCE_BUS);
    REQUIRE(resource_for_file(cheap, 1000000) == RESOURCE_BUS);
}

TEST(carries_that_would_hold_the_gpu_go_to_the_cpu_or_are_refused)
{
    char source[1024], *end = stpcpy(source, "double combine(double a, double b) {");
    for (int i = 0; i < 32; i++)
        end = stpcpy(end, "a = pow(a, b);");
    stpcpy(end, "return a; }");
    struct user_op *user;
    scand_error err;
    REQUIRE_OK(user_op_create("op.c", source, strlen(source), &user, &err), err);
    struct request request = SCAN_OF(0, 0, MIB);
    request.user_op = &(scand_op){.user = user};
    request.carries = host_array(2, 0);
    const struct plan_settings settings = {.prefers_gpu = true, .cpu_threads = 1};

    request.carry_count = (1 << 26) / 3200;
    CHECK(plan_with(&settings, &request)->whole.resource == RESOURCE_ARITHMETIC,
          "those that fit are not on the GPU");
    request.carry_count++;
    CHECK(plan_with(&settings, &request)->whole.resource == RESOURCE_CORES, "too many are on the GPU");
    request.engine = SCAND_ENGINE_GPU;
    CHECK(plan_make(&request, &settings, &(struct plan){0}, &err) < 0, "they are not refused");
    CHECK_ERROR(err, SCAND_ERR_LIMIT, "the GPU takes 20971 at most");
    user_op_destroy(user);
}

TEST(the_jobs_choice_and_the_daemons_come_before_the_estimate)
{
    struct request small = SCAN_OF(SCAND_I32, 0, 16), large = SCAN_OF(SCAND_I32, 0, GIB);
    REQUIRE(plan_with(&(struct plan_settings){.prefers_gpu = true}, &small)->whole.resource == RESOURCE_BUS);
    REQUIRE(plan_with(&without_gpu, &large)->whole.resource == RESOURCE_CORES);
    small.engine = SCAND_ENGINE_GPU;
    large.engine = SCAND_ENGINE_CPU;
    REQUIRE(resource_of(&small, 1) == RESOURCE_BUS && resource_of(&large, 1) == RESOURCE_CORES);
}

TEST(every_array_counts_in_choosing_the_resource)
{
    struct buffer device = {.size = 1024 * GIB};
    struct request request = SCAN_OF(SCAND_I32, 0, 16);
    request.totals = host_array(2, 0);
    request.keys = host_array(3, SCAND_I32);
    request.run_keys = host_array(4, 0);
    request.segment_count = 16;
    struct request_array *arrays[] = {&request.in, &request.out, &request.totals, &request.keys,
                                      &request.run_keys};
    enum { ARRAYS = 5, ALL = (1 << ARRAYS) - 1 };
    struct buffer *host = request.in.buffer;
    for (size_t i = 0; i < ARRAYS; i++)
        arrays[i]->offset = i * KIB;

    for (unsigned on_device = 0; on_device <= ALL; on_device++) {
        for (size_t i = 0; i < ARRAYS; i++)
            arrays[i]->buffer = on_device >> i & 1 ? &device : host;
        enum resource expected = on_device == 0     ? RESOURCE_CORES
                                 : on_device == ALL ? RESOURCE_DEVICE
                                                    : RESOURCE_BUS;
        CHECK(resource_of(&request, 1) == expected, "arrays %#x on the device", on_device);
    }
}

TEST(one_total_in_host_memory_leaves_a_job_on_the_device)
{
    struct request request = SCAN_OF(SCAND_I32, 0, MIB);
    request.kind = SCAND_REDUCE;
    request.in.buffer = &(struct buffer){.size = 1024 * GIB};
    request.carry_out = host_array(2, 0);
    REQUIRE(resource_of(&request, 1) == RESOURCE_DEVICE);
}
