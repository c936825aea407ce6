/* What the daemon does when a call to the GPU's driver fails. Only the simulated driver fails on request. */
#include "tests/e2e/accounts.h"
#include "tests/e2e/patient.h"
#include "tests/support/command.h"

enum { COUNT = 50000 };

/* `failure` is a function of the driver and the code that it returns, as in "cuInit:100". */
static struct daemon *start_failing(const char *failure)
{
    test_require_simulator();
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

/* Has the next call of the driver report an uncorrectable ECC error, which is not known to be sticky. */
static void strike_with_ecc(const struct patient *patient, bool spoils_the_context)
{
    patient->faults->cuda_error = 214;
    patient->faults->is_sticky = spoils_the_context;
    patient->faults->countdown[FAULT_IN_DRIVER] = 1;
}

static scand_client *connect_once_kernels_are_built(const struct patient *patient)
{
    scand_error err;
    scand_client *client = daemon_connect(patient->daemon);
    REQUIRE_OK(check_sum(client, SCAND_ENGINE_GPU, &err), err);
    struct peer peer;
    peer_open(&peer, patient->daemon->socket);
    while (peer_status(&peer)->kernels->ready < 4 || peer_status(&peer)->kernels->building > 0)
        usleep(10000);
    close(peer.socket);
    return client;
}

TEST(after_an_ecc_error_the_daemon_warns_and_goes_on_if_its_context_still_works)
{
    require_simulator();
    scand_error err = {0};
    struct patient patient = patient_start(NULL);
    scand_client *client = connect_once_kernels_are_built(&patient);
    strike_with_ecc(&patient, false);
    check_sum(client, SCAND_ENGINE_GPU, &err);
    CHECK_ERROR(err, SCAND_ERR_GPU, "CUDA error 214");
    REQUIRE_OK(check_sum(client, SCAND_ENGINE_GPU, &err), err);
    const char *log = daemon_log(patient.daemon);
    CHECK(strstr(log, "(CUDA error 214), but the GPU's context still works"), "%s", log);
    munmap(patient.faults, sizeof *patient.faults);
}

/* No client is told that freeing has failed. */
TEST(after_an_ecc_error_that_spoils_the_context_the_daemon_exits_even_if_no_job_met_it)
{
    require_simulator();
    for (int is_in_a_job = 0; is_in_a_job < 2; is_in_a_job++) {
        scand_error err = {0};
        scand_buffer *buffer;
        struct patient patient = patient_start(NULL);
        scand_client *client = connect_once_kernels_are_built(&patient);
        REQUIRE_OK(scand_buffer_create(client, SCAND_DEVICE, 1, &buffer, &err), err);
        strike_with_ecc(&patient, true);
        if (is_in_a_job)
            REQUIRE(check_sum(client, SCAND_ENGINE_GPU, &err) == SCAND_ERR_GPU);
        else
            scand_buffer_destroy(buffer);
        int status = daemon_signal(patient.daemon, 0);
        CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 1, "it ended with status %#x", (unsigned)status);
        const char *log = daemon_log(patient.daemon);
        CHECK(strstr(log, "(CUDA error 214), and the GPU's context no longer works"), "%s", log);
        munmap(patient.faults, sizeof *patient.faults);
    }
}

TEST(the_doctor_finds_a_gpu_on_which_jobs_fail)
{
    setenv("SOCKET", start_failing("cuLaunchKernel:701")->socket, 1);
    CHECK_PRINTS("scanctl doctor --socket $SOCKET >found; echo $?; grep -o '^.* a job on the ... [a-z]*' "
                 "found | tr -s ' '",
                 "1 ok a job on the CPU gives problem a job on the GPU fails");
    unsetenv("SOCKET");
}

TEST(a_daemon_that_cannot_use_the_machines_gpu_warns_and_serves_on_the_cpu)
{
    require_simulator();
    scand_error err;
    setenv("SCAND_SIM_FAIL", "cuDevicePrimaryCtxRetain:46", 1);
    struct daemon *daemon = daemon_start("--engine", "auto", "--log-level", "warning", NULL);
    unsetenv("SCAND_SIM_FAIL");
    REQUIRE_OK(check_sum(daemon_connect(daemon), SCAND_ENGINE_CPU, &err), err);
    const char *log = daemon_log(daemon);
    CHECK(strstr(log, "(CUDA error 46); this machine has one, but"), "%s", log);
}

TEST(an_nvrtc_that_does_not_know_the_gpu_is_passed_over_for_one_that_does)
{
    require_simulator();
    CHECK_PRINTS(
        "export SCAND_NVRTC_PATH=$LD_LIBRARY_PATH; mkdir old; cp $LD_LIBRARY_PATH/libnvrtc.so.13 old;"
        "seq 3 | LD_LIBRARY_PATH=$PWD/old:$LD_LIBRARY_PATH scanctl run --engine gpu --cache-dir '' "
        "--log-level error -- sh -c 'scanctl scan --engine gpu && "
        "grep -qs $PWD/old/libnvrtc /proc/[0-9]*/maps && echo tried'",
        "1 3 6 tried");
}
