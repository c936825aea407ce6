/* scand --lazy-gpu: CUDA starts when it is needed, and nobody can tell but by the wait. */
#include "tests/e2e/library.h"
#include "tests/sim/faults.h"
#include "tests/support/command.h"
#include "tests/support/process.h"

/* With one thread, the GPU gains on a sum of LARGE elements. */
enum { SMALL = 100, LARGE = 300000 };

static struct daemon *start_auto(const char *lazy)
{
    if (test_engine() != SCAND_ENGINE_GPU)
        test_skip("it needs the GPU engine");
    return daemon_start("--engine", "auto", "--threads", "1", lazy, NULL);
}

static bool has_cuda(const struct daemon *daemon)
{
    return process_mapping_count(daemon->pid, "libcuda") > 0;
}

/* Sends a small, a large and a small sum in one packet, each of the last one's output, and then one more
 * packet. Spells the engines that they took. */
static const char *engines_taken(scand_client *client, size_t large)
{
    static char engines[5];
    scand_error err;
    int32_t *x[5];
    scand_job jobs[4];
    scand_result results[4];
    x[0] = random_ints(client, LARGE);
    for (size_t i = 0; i < 4; i++) {
        jobs[i] = sum_job(i, x[i], x[i + 1] = random_ints(client, LARGE), i == 1 ? large : SMALL);
        jobs[i].engine = SCAND_ENGINE_AUTO;
    }
    REQUIRE(scand_submit(client, jobs, 3, &err) == 3 && scand_submit(client, jobs + 3, 1, &err) == 1);
    for (size_t i = 0; i < 4; i++) {
        REQUIRE(scand_reap(client, &results[i], 1, -1, &err) == 1);
        CHECK(results[i].tag == i && is_running_sum(x[i], x[i + 1], jobs[i].extents[0]), "job %zu is wrong",
              i);
        engines[i] = results[i].engine == SCAND_ENGINE_GPU ? 'g' : 'c';
    }
    return engines;
}

#define CHECK_ENGINES(client, large, want)                   \
    do {                                                     \
        const char *got = engines_taken(client, large);      \
        CHECK(strcmp(got, want) == 0, "%s, not " want, got); \
    } while (0)

TEST(a_lazy_gpu_starts_for_the_first_job_that_would_take_it)
{
    CHECK_ENGINES(daemon_connect(start_auto(NULL)), LARGE, "cgcc");
    struct daemon *daemon = start_auto("--lazy-gpu");
    scand_client *first = daemon_connect(daemon), *second = daemon_connect(daemon);
    CHECK_ENGINES(first, SMALL, "cccc");
    CHECK(!has_cuda(daemon), "small jobs have started CUDA");
    CHECK_ENGINES(first, LARGE, "cgcc");
    CHECK_ENGINES(second, LARGE, "cgcc");
    CHECK(scand_gpu_name(second), "a client from before the start does not know of the GPU");
}

TEST(a_lazy_gpu_that_cannot_start_leaves_its_jobs_to_the_cpu)
{
    test_require_simulator();
    setenv("SCAND_SIM_FAIL", "cuInit:100", 1);
    struct daemon *daemon = start_auto("--lazy-gpu");
    unsetenv("SCAND_SIM_FAIL");
    scand_client *client = daemon_connect(daemon);
    CHECK_ENGINES(client, LARGE, "cccc");
    CHECK(!scand_gpu_name(client), "there is a GPU");
    scand_error err = {0};
    int32_t *x = random_ints(client, SMALL);
    scand_job job = sum_job(0, x, x, SMALL);
    scand_run(client, &job, NULL, &err);
    CHECK_ERROR(err, SCAND_ERR_NO_GPU, "CUDA error 100");
}

TEST(a_lazy_gpu_starts_for_a_device_buffer_its_name_or_the_doctor)
{
    setenv("EAGER", start_auto(NULL)->socket, 1);
    for (int asker = 0; asker < 3; asker++) {
        struct daemon *daemon = start_auto("--lazy-gpu");
        scand_client *client = daemon_connect(daemon);
        scand_buffer *buffer;
        scand_error err;
        setenv("LAZY", daemon->socket, 1);
        CHECK_PRINTS("scanctl status --socket $LAZY | grep -c 'CUDA is not started'", "1");
        if (asker == 0)
            REQUIRE_OK(scand_buffer_create(client, SCAND_DEVICE, 64, &buffer, &err), err);
        else if (asker == 1)
            CHECK(scand_gpu_name(client), "it has no name");
        else
            CHECK_PRINTS("scanctl doctor --socket $LAZY | grep -c '^ok  *the GPU is'", "1");
        CHECK(has_cuda(daemon), "asker %d has not started CUDA", asker);
        CHECK_PRINTS(
            "for s in $EAGER $LAZY; do scanctl status --socket $s --prometheus | grep 'limit.*device';"
            "done | sort | uniq -c | awk '{ print $1 }' | uniq",
            "2");
    }
}

TEST(while_a_lazy_gpu_starts_others_are_served_and_a_waiting_client_may_leave)
{
    test_require_simulator();
    struct faults stall = {.stalled_call = "cuDevicePrimaryCtxRetain", .stalls = true};
    setenv("SCAND_SIM_FAULTS", command_write_file("faults", &stall, sizeof stall), 1);
    struct faults *faults = faults_map(getenv("SCAND_SIM_FAULTS"));
    struct daemon *daemon = start_auto("--lazy-gpu");
    unsetenv("SCAND_SIM_FAULTS");

    scand_client *leaver;
    scand_error err;
    REQUIRE_OK(scand_connect(daemon->socket, &leaver, &err), err);
    int32_t *x = random_ints(leaver, SMALL);
    scand_job job = sum_job(0, x, x, SMALL);
    REQUIRE(faults && scand_submit(leaver, &job, 1, &err) == 1);
    while (!faults->has_stalled)
        usleep(1000);
    for (int i = 0; i < 3; i++) /* so that one shares the leaver's thread */
        CHECK_ENGINES(daemon_connect(daemon), SMALL, "cccc");
    scand_disconnect(leaver);
    faults->stalls = false;
    CHECK_ENGINES(daemon_connect(daemon), LARGE, "cgcc");
    munmap(faults, sizeof *faults);
}
