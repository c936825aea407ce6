/* What the daemon does when a call to the GPU's driver fails. Only the simulated driver fails on request. */
#include "tests/e2e/library.h"

enum { COUNT = 50000 };

/* `failure` is a function of the driver and the code that it returns, as in "cuInit:100". */
static struct daemon *start_failing(const char *failure)
{
    if (!test_is_simulated())
        test_skip("it needs the simulator");
    setenv("SCAND_SIM_FAIL", failure, 1);
    struct daemon *daemon = daemon_start("--log-level", "debug", NULL);
    unsetenv("SCAND_SIM_FAIL");
    return daemon;
}

/* Returns the job's status. */
static int check_sum(scand_client *client, uint32_t engine, scand_error *err)
{
    int32_t *x = random_ints(client, COUNT), *y = random_ints(client, COUNT);
    scand_job job = sum_job(0, x, y, COUNT);
    job.engine = engine;
    scand_result result;
    int status = scand_run(client, &job, &result, err);
    if (status == 0)
        CHECK(result.engine == engine && is_running_sum(x, y, COUNT), "a wrong sum or engine");
    return status;
}

TEST(a_buffer_that_cannot_be_pinned_is_bounced)
{
    scand_error err;
    struct daemon *daemon = start_failing("cuMemHostRegister:2");
    REQUIRE_OK(check_sum(daemon_connect(daemon), SCAND_ENGINE_GPU, &err), err);
    CHECK(strstr(daemon_log(daemon), "will be staged: cuMemHostRegister"), "%s", daemon_log(daemon));
}

TEST(an_ordinary_gpu_error_fails_the_job_and_the_daemon_goes_on)
{
    scand_error err = {0};
    scand_client *client = daemon_connect(start_failing("cuLaunchKernel:701"));
    check_sum(client, SCAND_ENGINE_GPU, &err);
    CHECK_ERROR(err, SCAND_ERR_GPU, "cuLaunchKernel: simulated failure (CUDA error 701)");
    REQUIRE_OK(check_sum(client, SCAND_ENGINE_CPU, &err), err);
}

TEST(a_sticky_gpu_error_fails_the_job_and_the_daemon_exits_with_1)
{
    scand_error err = {0};
    struct daemon *daemon = start_failing("cuLaunchKernel:700");
    check_sum(daemon_connect(daemon), SCAND_ENGINE_GPU, &err);
    CHECK_ERROR(err, SCAND_ERR_GPU, "CUDA error 700");

    int status = daemon_signal(daemon, 0); /* no signal: it must end by itself */
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 1, "it ended with status %#x", (unsigned)status);
    const char *log = daemon_log(daemon);
    CHECK(strstr(log, "must be restarted: cuLaunchKernel") && !strstr(log, "Sanitizer"), "%s", log);
    CHECK(access(daemon->socket, F_OK) < 0, "the socket was left behind");
}
