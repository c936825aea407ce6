/* The library's rings: when it has them, and that neither end sleeps through a packet. */
#include <glob.h>
#include <poll.h>
#include <sys/resource.h>

#include "tests/e2e/library.h"
#include "tests/support/process.h"

static int ring_count(pid_t pid)
{
    return process_mapping_count(pid, "memfd:rings");
}

static void check_scan(scand_client *client, const int32_t *x, int32_t *y, size_t count)
{
    scand_error err;
    scand_job job = sum_job(0, x, y, count);
    test_random_bytes(y, count * sizeof *y);
    REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
    REQUIRE(is_running_sum(x, y, count));
}

TEST(rings_last_as_long_as_their_connection_and_no_child_has_them)
{
    scand_error err;
    scand_client *client;
    struct daemon *daemon = daemon_start(NULL);
    int before = ring_count(getpid());
    REQUIRE_OK(scand_connect(daemon->socket, &client, &err), err);
    int32_t *x = random_ints(client, 8), *y = random_ints(client, 8);
    for (int round = 0; round < 2; round++) {
        check_scan(client, x, y, 8);
        CHECK(client->channel.rings.written > 0 && client->channel.rings.read > 0, "the job took the socket");
        CHECK_SOON(ring_count(getpid()) == before + 1 && ring_count(daemon->pid) == 1,
                   "there is not one pair");
        daemon_signal(daemon, SIGKILL);
        daemon_restart(daemon);
        REQUIRE_OK(scand_reconnect(client, &err), err);
    }
    pid_t child = child_fork();
    if (child == 0) {
        CHECK(ring_count(getpid()) == 0, "the child has rings");
        child_exit();
    }
    child_join(child);
    scand_disconnect(client);
    REQUIRE(ring_count(getpid()) == before);
    CHECK_SOON(ring_count(daemon->pid) == 0, "the daemon still has them");
}

TEST(a_process_that_cannot_have_rings_is_served_on_the_socket)
{
    struct daemon *daemon = daemon_start(NULL);
    struct rlimit usual;
    scand_client *client = NULL;
    REQUIRE(getrlimit(RLIMIT_FSIZE, &usual) == 0);
    REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, usual.rlim_max}) == 0);
    scand_connect(daemon->socket, &client, NULL);
    setrlimit(RLIMIT_FSIZE, &usual);
    REQUIRE(client && !client->channel.rings.memory);
    check_scan(client, random_ints(client, 8), random_ints(client, 8), 8);
    scand_disconnect(client);
}

TEST(results_in_the_ring_outlive_their_daemon)
{
    scand_result results[2];
    struct daemon *daemon = daemon_start(NULL);
    scand_client *client = daemon_connect(daemon);
    int32_t *x = random_ints(client, 8);
    scand_job job = sum_job(1, x, x, 8);
    REQUIRE(scand_submit(client, &job, 1, NULL) == 1);
    CHECK_SOON(rings_have_packet(&client->channel.rings), "no result came");
    daemon_signal(daemon, SIGKILL);
    REQUIRE(scand_submit(client, &job, 1, NULL) == 1);
    REQUIRE(scand_reconnect(client, NULL) == SCAND_ERR_LOST); /* which reads on to the end */
    REQUIRE(scand_reap(client, results, 2, 0, NULL) == 2);
    REQUIRE(results[0].error.code == 0 && results[1].error.code == SCAND_ERR_LOST);
}

TEST(a_new_buffer_never_overtakes_the_destruction_that_makes_room_for_it)
{
    scand_client *client = daemon_connect(daemon_start("--client-buffer-limit", "1", NULL));
    for (int round = 0; round < 300; round++) {
        usleep(test_random_below(2) * 400);
        scand_free(random_ints(client, 8));
    }
}

/* ---- Sleeping and waking ---- */

/* Half of the gaps are none. The others lie around the times for which the two ends spin. */
static void pause_at_random(void)
{
    uint64_t kind = test_random_below(64);
    uint64_t gap_ns = kind < 32 ? 0 : test_random_below(kind < 62 ? 5000 : 400000);
    for (uint64_t end = now_ns() + gap_ns; now_ns() < end;)
        continue;
}

/* A lost wake-up would leave it waiting. Scanning {1, n} in place makes that {1, n + 1}. */
static void send_jobs_at_random_gaps(const char *path, bool polls, uint64_t count)
{
    enum { PATIENCE_MS = 60000 };
    scand_client *client;
    scand_result results[4];
    REQUIRE(scand_connect(path, &client, NULL) == 0);
    int32_t *x = random_ints(client, 2);
    x[0] = 1, x[1] = 0;
    scand_job job = sum_job(0, x, x, 2);
    job.engine = SCAND_ENGINE_CPU;
    for (uint64_t reaped = 0; reaped < count;) {
        for (uint64_t burst = 1 + test_random_below(3); burst > 0 && job.tag < count; burst--, job.tag++) {
            pause_at_random();
            REQUIRE(scand_submit(client, &job, 1, NULL) == 1);
        }
        while (reaped < job.tag) {
            REQUIRE(!polls || poll(&(struct pollfd){scand_fd(client), POLLIN, 0}, 1, PATIENCE_MS) == 1);
            uint64_t start = now_ns();
            int got = scand_reap(client, results, COUNT_OF(results), polls ? 0 : PATIENCE_MS, NULL);
            REQUIRE(got >= !polls && ms_since(start) < PATIENCE_MS);
            for (int i = 0; i < got; i++)
                REQUIRE(results[i].tag == reaped++ && results[i].error.code == 0);
        }
    }
    REQUIRE((uint64_t)x[1] == count);
    scand_disconnect(client);
}

/* SCAND_TEST_WAKE_UPS sets how many jobs each client sends. */
TEST(no_wake_up_is_lost_between_jobs_at_random_gaps)
{
    const char *setting = getenv("SCAND_TEST_WAKE_UPS");
    uint64_t count = setting ? strtoull(setting, NULL, 10) : 10000;
    struct daemon *daemon = daemon_start(NULL);
    for (int polls = 0; polls <= 1; polls++) /* alone, since another's job would wake the daemon */
        send_jobs_at_random_gaps(daemon->socket, polls, count);
}

/* ---- Where a job runs ---- */

static long executor_sleep_count(pid_t pid)
{
    char pattern[64], line[256];
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/status", pid);
    glob_t threads;
    REQUIRE(glob(pattern, 0, NULL, &threads) == 0);
    long sum = 0;
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        FILE *file = fopen(threads.gl_pathv[i], "re");
        bool is_executor = file && fgets(line, sizeof line, file) && strstr(line, "scand-executor");
        while (is_executor && fgets(line, sizeof line, file))
            if (strstr(line, "voluntary_ctxt_switches:") == line)
                sum += strtol(strchr(line, ':') + 1, NULL, 10);
        if (file)
            fclose(file);
    }
    globfree(&threads);
    return sum;
}

/* In one packet. */
static void run_together(scand_client *client, const scand_job jobs[2])
{
    scand_result result;
    REQUIRE(scand_submit(client, jobs, 2, NULL) == 2);
    for (int i = 0; i < 2; i++)
        REQUIRE(scand_reap(client, &result, 1, -1, NULL) == 1 && result.engine == SCAND_ENGINE_CPU &&
                result.error.code == 0);
}

TEST(brief_jobs_on_the_cpu_wake_no_executor_and_have_the_bits_that_one_gives)
{
    enum { COUNT = 4096, ROUNDS = 100 };
    struct daemon *daemon = daemon_start(NULL);
    scand_client *client = daemon_connect(daemon);
    float *x = (float *)random_ints(client, (size_t)4 * COUNT);
    for (size_t i = 0; i < COUNT; i++)
        x[i] = (float)test_random_below(1000000) / 7;
    scand_job jobs[3];
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        jobs[i] = (scand_job){.in = scand_array_at(x, SCAND_F32),
                              .out = scand_array_at(x + (i + 1) * COUNT, SCAND_F32),
                              .extents = {COUNT},
                              .engine = SCAND_ENGINE_CPU};
    jobs[0].extents[0] = (uint64_t)4 * COUNT; /* not brief, so the next must follow it to the executor */
    jobs[0].kind = SCAND_REDUCE;
    jobs[0].in = scand_array_at(random_ints(client, (size_t)4 * COUNT), SCAND_I32);
    jobs[0].out.type = SCAND_I32;
    run_together(client, jobs);

    long before = executor_sleep_count(daemon->pid);
    for (int round = 0; round < ROUNDS; round++, usleep(1000))
        run_together(client, (scand_job[]){jobs[2], jobs[2]});
    REQUIRE(executor_sleep_count(daemon->pid) - before < ROUNDS / 4);
    REQUIRE(memcmp((void *)(x + (size_t)2 * COUNT), (void *)(x + (size_t)3 * COUNT), COUNT * sizeof *x) == 0);
}

TEST(a_brief_job_keeps_to_its_link)
{
    scand_client *client = daemon_connect(daemon_shared());
    int32_t *x = random_ints(client, 8), *y = random_ints(client, 8), poison = y[0];
    scand_job bad = sum_job(0, x, y, 9), linked = sum_job(1, x, y, 8);
    linked.engine = SCAND_ENGINE_CPU;
    linked.flags = SCAND_LINKED;
    REQUIRE(scand_run(client, &bad, NULL, NULL) == SCAND_ERR_INVALID);
    REQUIRE(scand_run(client, &linked, NULL, NULL) == SCAND_ERR_CANCELLED && y[0] == poison);
    linked.flags = 0;
    REQUIRE(scand_run(client, &linked, NULL, NULL) == 0);
    linked.flags = SCAND_LINKED;
    REQUIRE(scand_run(client, &linked, NULL, NULL) == 0 && is_running_sum(x, y, 8));
}
