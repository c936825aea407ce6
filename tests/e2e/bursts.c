/* A thousand clients at once cost the daemon no lasting threads, and hold up nobody for long. */
#include "tests/e2e/library.h"
#include "tests/e2e/rudeness.h"
#include "tests/support/process.h"

enum { CLIENTS = 1000, SMALL = 1000 };

TEST(a_thousand_endless_jobs_take_no_threads_and_stop_neither_a_small_job_nor_their_own_cancelling)
{
    raise_descriptor_limit();
    uint32_t engine = test_is_simulated() ? SCAND_ENGINE_CPU : test_engine(); /* where a slice takes hours */
    struct daemon *daemon = daemon_start("--threads", "4", NULL);
    scand_client *bystander = daemon_connect(daemon);
    int32_t *x = random_ints(bystander, SMALL), *y = random_ints(bystander, SMALL);
    scand_job small = sum_job(0, x, y, SMALL);
    small.engine = engine;
    REQUIRE(scand_run(bystander, &small, NULL, NULL) == 0);
    int usual = process_thread_count(daemon->pid);

    static scand_client *clients[CLIENTS];
    for (int i = 0; i < CLIENTS; i++) {
        scand_error err;
        REQUIRE_OK(scand_connect(daemon->socket, &clients[i], &err), err);
        endless_job_start(clients[i], NULL, engine);
    }
    CHECK_SOON(process_thread_count(daemon->pid) <= usual + 8, "paused jobs have %d threads",
               process_thread_count(daemon->pid) - usual);
    test_random_bytes(x, SMALL * sizeof *x);
    REQUIRE(scand_run(bystander, &small, NULL, NULL) == 0 && is_running_sum(x, y, SMALL));

    endless_jobs_end(clients, CLIENTS);
    CHECK_SOON(process_thread_count(daemon->pid) <= usual, "%d threads are left over",
               process_thread_count(daemon->pid) - usual);
}
