/* A thousand clients at once cost the daemon no lasting threads, and hold up nobody for long. */
#include <sys/resource.h>

#include "tests/e2e/library.h"

enum { CLIENTS = 1000, ENDLESS = 1, SMALL = 1000 };

/* It sums one element 2^40 times. */
static scand_client *start_endless_job(const struct daemon *daemon, uint32_t engine)
{
    scand_error err;
    scand_client *client;
    REQUIRE_OK(scand_connect(daemon->socket, &client, &err), err);
    double *x = scand_alloc(client, 2 * sizeof *x, &err);
    REQUIRE(x);
    scand_job job = {.tag = ENDLESS,
                     .kind = SCAND_REDUCE,
                     .engine = engine,
                     .in = scand_array_of(x),
                     .out = scand_array_of(x + 1),
                     .extents = {1ULL << 40}};
    job.in.strides = (int64_t[]){0};
    REQUIRE(scand_submit(client, &job, 1, &err) == 1);
    return client;
}

TEST(a_thousand_endless_jobs_take_no_threads_and_stop_neither_a_small_job_nor_their_own_cancelling)
{
    struct rlimit files;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &files) == 0);
    files.rlim_cur = files.rlim_max;
    REQUIRE(setrlimit(RLIMIT_NOFILE, &files) == 0);
    uint32_t engine = test_is_simulated() ? SCAND_ENGINE_CPU : test_engine(); /* where a slice takes hours */
    struct daemon *daemon = daemon_start("--threads", "4", NULL);
    scand_client *bystander = daemon_connect(daemon);
    int32_t *x = random_ints(bystander, SMALL), *y = random_ints(bystander, SMALL);
    scand_job small = sum_job(0, x, y, SMALL);
    small.engine = engine;
    REQUIRE(scand_run(bystander, &small, NULL, NULL) == 0);
    int usual = process_thread_count(daemon->pid);

    static scand_client *clients[CLIENTS];
    for (int i = 0; i < CLIENTS; i++)
        clients[i] = start_endless_job(daemon, engine);
    CHECK_SOON(process_thread_count(daemon->pid) <= usual + 8, "paused jobs have %d threads",
               process_thread_count(daemon->pid) - usual);
    test_random_bytes(x, SMALL * sizeof *x);
    REQUIRE(scand_run(bystander, &small, NULL, NULL) == 0 && is_running_sum(x, y, SMALL));

    for (int i = 0; i < CLIENTS; i++)
        REQUIRE(scand_cancel(clients[i], ENDLESS, NULL) == 1);
    for (int i = 0; i < CLIENTS; i++) {
        scand_result result;
        REQUIRE(scand_reap(clients[i], &result, 1, -1, NULL) == 1 &&
                result.error.code == SCAND_ERR_CANCELLED);
        scand_disconnect(clients[i]);
    }
    CHECK_SOON(process_thread_count(daemon->pid) <= usual, "%d threads are left over",
               process_thread_count(daemon->pid) - usual);
}
