/* What a compile, and the kernel that it makes, may take. */
#include "tests/e2e/accounts.h"
#include "tests/e2e/rudeness.h"

enum { COUNT = 100 };

static void require_gpu_engine(void)
{
    if (test_engine() == SCAND_ENGINE_CPU)
        test_skip("only the GPU engine compiles");
}

static scand_job job_with(scand_client *client, const char *source, scand_op **op)
{
    scand_error err;
    REQUIRE_OK(scand_op_create(client, "op.c", source, strlen(source), op, &err), err);
    scand_array x = scand_array_at(scand_alloc(client, COUNT * sizeof(double), NULL), 0);
    return (scand_job){.op = *op, .in = x, .out = x, .extents = {COUNT}, .engine = SCAND_ENGINE_GPU};
}

static void check_compile_is_stopped(const char *flag, const char *limit)
{
    require_gpu_engine();
    scand_client *client = daemon_connect(daemon_start(flag, limit, "--cache-dir", "", NULL));
    scand_op *op;
    scand_error err = {0};
    scand_job job = job_with(client, costly_source(VERY_COSTLY), &op);
    scand_run(client, &job, NULL, &err);
    CHECK_ERROR(err, SCAND_ERR_LIMIT, flag);
    job.engine = SCAND_ENGINE_CPU;
    REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
}

TEST(a_compile_past_its_memory_fails_only_its_job)
{
    check_compile_is_stopped("--compile-memory", "1M");
}

TEST(a_compile_past_its_time_fails_only_its_job)
{
    require_gpu_engine();
    if (test_is_simulated())
        setenv("SCAND_SIM_ENDLESS_COMPILE", "1", 1);
    check_compile_is_stopped("--compile-time", "1");
    unsetenv("SCAND_SIM_ENDLESS_COMPILE");
}

TEST(an_operators_kernels_are_charged_until_it_is_destroyed)
{
    require_gpu_engine();
    struct daemon *daemon = daemon_start("--client-device-limit", "64M", NULL);
    scand_client *client = daemon_connect(daemon), *full = daemon_connect(daemon);
    struct peer watcher;
    peer_open(&watcher, daemon->socket);
    static const char source[] = "double combine(double a, double b) { return a + b; }";
    scand_op *op;
    scand_error err;
    scand_job job = job_with(client, source, &op);
    REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
    CHECK(peer_sees_used(&watcher, "device_bytes") > KIB, "its kernel is not charged");
    scand_op_destroy(op);
    CHECK_SOON(peer_sees_used(&watcher, "device_bytes") == 0, "its kernel is not refunded");

    scand_buffer *buffer;
    REQUIRE_OK(scand_buffer_create(full, SCAND_DEVICE, 64 * MIB, &buffer, &err), err);
    job = job_with(full, source, &op);
    REQUIRE_OK(scand_run(full, &job, NULL, &err), err);
    scand_run(full, &job, NULL, &err);
    CHECK_ERROR(err, SCAND_ERR_LIMIT, "kernels take GPU memory: scand's --client-device-limit");
    scand_buffer_destroy(buffer);
    CHECK_SOON(scand_run(full, &job, NULL, &err) == 0, "%s", err.message);
    close(watcher.socket);
}
