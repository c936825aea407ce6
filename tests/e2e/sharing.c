/* Many clients at once, cancellation and links, through libscand and a real daemon. */
#include <pthread.h>

#include "tests/e2e/library.h"

static void reap_all(scand_client *client, scand_result *results, int count)
{
    scand_error err;
    for (int got = 0, more; got < count; got += more) {
        more = scand_reap(client, results + got, count - got, -1, &err);
        REQUIRE_OK(more, err);
        REQUIRE(more > 0);
    }
}

/* ---- Many clients ---- */

/* In a child, so it returns its verdict. */
static bool scan_as_one_of_many(const char *socket, uint32_t seed, int ready, int go)
{
    enum { JOBS = 3, ROOM = 200 };
    scand_client *client;
    int32_t *x =
        scand_connect(socket, &client, NULL) ? NULL : scand_alloc(client, sizeof *x * ROOM * JOBS * 2, NULL);
    close(ready);
    if (!x || read(go, &(char){0}, 1) != 0)
        return false;
    for (int i = 0; i < 2 * JOBS * ROOM; i++)
        x[i] = (int32_t)(seed = seed * 1664525 + 1013904223);
    scand_job jobs[JOBS];
    for (size_t i = 0; i < JOBS; i++)
        jobs[i] = sum_job(i, x + i * ROOM, x + (JOBS + i) * ROOM, 1 + (seed >> 8) % ROOM);

    bool is_right = scand_submit(client, jobs, JOBS, NULL) == JOBS;
    scand_result result;
    for (size_t i = 0; is_right && i < JOBS; i++)
        is_right = scand_reap(client, &result, 1, -1, NULL) == 1 && result.tag == i && !result.error.code &&
                   is_running_sum(x + i * ROOM, x + (JOBS + i) * ROOM, jobs[i].extents[0]);
    return is_right;
}

TEST(hundreds_of_processes_get_right_answers_at_once)
{
    const char *socket = daemon_shared()->socket;
    pid_t children[256];
    size_t count = test_is_simulated() ? 16 : COUNT_OF(children);
    int ready[2], go[2];
    REQUIRE(pipe(ready) == 0 && pipe(go) == 0);
    for (size_t i = 0; i < count; i++) {
        uint32_t seed = (uint32_t)test_random();
        if ((children[i] = child_fork()) == 0) {
            close(go[1]);
            _exit(!scan_as_one_of_many(socket, seed, ready[1], go[0]));
        }
    }
    close(ready[1]);
    CHECK(read(ready[0], &(char){0}, 1) == 0, "the pipe ends when all are connected");
    close(go[1]);
    for (size_t i = 0; i < count; i++)
        child_join(children[i]);
    close(ready[0]);
    close(go[0]);
}

enum { SMALL_JOBS = 12, SMALL_ROOM = 3000 };

/* Float sums, whose bits show any change of grouping: one large job and then small ones, side by side. */
static void make_sums(scand_job *jobs, const float *x, float *y, size_t large_count)
{
    for (size_t i = 0; i <= SMALL_JOBS; i++) {
        size_t at = i ? large_count + (i - 1) * SMALL_ROOM : 0;
        jobs[i] = (scand_job){.in = scand_array_at(x + at, SCAND_F32),
                              .out = scand_array_at(y + at, SCAND_F32),
                              .extents = {i ? i * SMALL_ROOM / SMALL_JOBS : large_count},
                              .engine = test_engine()};
    }
}

TEST(results_under_load_have_the_bits_of_an_idle_daemons)
{
    enum { CLIENTS = 3 };
    size_t large_count = test_is_simulated()                 ? 40000
                         : test_engine() == SCAND_ENGINE_GPU ? 24 * MIB
                                                             : MIB,
           count = large_count + (size_t)SMALL_JOBS * SMALL_ROOM;
    scand_client *clients[1 + CLIENTS];
    float *x[1 + CLIENTS];
    scand_job jobs[1 + CLIENTS][1 + SMALL_JOBS];
    for (size_t c = 0; c <= CLIENTS; c++) {
        clients[c] = daemon_connect(daemon_shared());
        REQUIRE((x[c] = scand_alloc(clients[c], 2 * count * sizeof(float), NULL)));
        for (size_t i = 0; i < count; i++)
            x[c][i] = c ? x[0][i] : (float)test_random_below(1 << 20) / 1000 - 500;
        memset(x[c] + count, 0xff, count * sizeof(float));
        make_sums(jobs[c], x[c], x[c] + count, large_count);
    }

    scand_error err;
    for (size_t i = 0; i <= SMALL_JOBS; i++)
        REQUIRE_OK(scand_run(clients[0], &jobs[0][i], NULL, &err), err);
    for (size_t c = 1; c <= CLIENTS; c++)
        REQUIRE(scand_submit(clients[c], jobs[c], 1 + SMALL_JOBS, NULL) == 1 + SMALL_JOBS);
    for (size_t c = 1; c <= CLIENTS; c++) {
        scand_result results[1 + SMALL_JOBS];
        reap_all(clients[c], results, COUNT_OF(results));
        CHECK(memcmp((void *)(x[c] + count), (void *)(x[0] + count), count * sizeof(float)) == 0,
              "client %zu", c);
    }
}

/* The nanoseconds that all of a process's threads have run for. */
static uint64_t cpu_ns_of(pid_t pid)
{
    clockid_t clock;
    struct timespec used;
    REQUIRE(clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &used) == 0);
    return (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
}

TEST(a_daemon_at_rest_uses_no_cpu)
{
    if (test_engine() != SCAND_ENGINE_CPU)
        test_skip("a GPU's driver has threads of its own");
    struct daemon *daemon = daemon_start(NULL);
    scand_client *client = daemon_connect(daemon);
    int32_t *x = random_ints(client, MIB);
    scand_job job = sum_job(0, x, x, MIB);
    REQUIRE(scand_run(client, &job, NULL, NULL) == 0);
    uint64_t used = UINT64_MAX;
    for (int tries = 0; tries < 20 && used > 0; tries++) {
        uint64_t before = cpu_ns_of(daemon->pid);
        usleep(60 * 1000);
        used = cpu_ns_of(daemon->pid) - before;
    }
    CHECK(used == 0, "it ran for %ju ns in 60 ms", (uintmax_t)used);
}

/* ---- Links ---- */

TEST(a_linked_job_runs_only_after_a_success)
{
    enum { COUNT = 100 };
    scand_client *client = daemon_connect(daemon_shared());
    int32_t *x = random_ints(client, COUNT), *y = random_ints(client, COUNT), *z = random_ints(client, COUNT);
    int32_t *untouched = random_ints(client, COUNT), poison = untouched[0];
    scand_job jobs[] = {sum_job(0, x, y, COUNT + 1),     sum_job(1, x, untouched, COUNT),
                        sum_job(2, x, untouched, COUNT), sum_job(3, x, y, COUNT),
                        sum_job(4, y, z, COUNT),         {.tag = 5, .rank = 99}};
    jobs[1].flags = jobs[2].flags = jobs[4].flags = SCAND_LINKED;
    jobs[4].kind = SCAND_COPY;
    const int codes[] = {SCAND_ERR_INVALID, SCAND_ERR_CANCELLED, SCAND_ERR_CANCELLED, 0, 0,
                         SCAND_ERR_INVALID};
    scand_result results[COUNT_OF(jobs)];
    REQUIRE(scand_submit(client, jobs, COUNT_OF(jobs), NULL) == COUNT_OF(jobs));
    reap_all(client, results, COUNT_OF(results));
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        CHECK(results[i].tag == i && results[i].error.code == codes[i], "%zu: %s", i,
              results[i].error.message);

    /* The last failure was the library's own finding, and has been reaped. */
    scand_error err;
    scand_run(client, &jobs[1], NULL, &err);
    CHECK_ERROR(err, SCAND_ERR_CANCELLED, "linked");
    REQUIRE(is_running_sum(x, z, COUNT) && untouched[0] == poison);
}

/* ---- Cancelling ---- */

enum { MAX_IN_FLIGHT = 1024, SLOW = 1, VICTIM, SPARED };

/* Fills all but `room` of the connection's places with jobs that take many seconds together. */
static int submit_slow_jobs(scand_client *client, int room)
{
    size_t count = test_is_simulated() ? 20000 : 4 * MIB;
    int32_t *x = random_ints(client, count);
    scand_job job = sum_job(SLOW, x, x, count);
    for (int i = 0; i < MAX_IN_FLIGHT - room; i++)
        REQUIRE(scand_submit(client, &job, 1, NULL) == 1);
    return MAX_IN_FLIGHT - room;
}

TEST(cancel_stops_the_jobs_with_its_tag_and_their_links_even_at_the_limit_of_jobs_in_flight)
{
    enum { COUNT = 100 };
    scand_client *client = daemon_connect(daemon_shared());
    int32_t *x = random_ints(client, COUNT), *y = random_ints(client, COUNT), *z = random_ints(client, COUNT);
    int32_t poison = y[0];
    int slow_count = submit_slow_jobs(client, 3);
    scand_job jobs[] = {sum_job(VICTIM, x, y, COUNT), sum_job(SPARED, x, y, COUNT),
                        sum_job(SPARED, x, z, COUNT)};
    jobs[0].flags = jobs[1].flags = SCAND_LINKED; /* the first, so that it cannot overtake */
    REQUIRE(scand_submit(client, jobs, 3, NULL) == 3);
    REQUIRE(scand_cancel(client, 99, NULL) == 0 && scand_cancel(client, VICTIM, NULL) == 1);
    REQUIRE(scand_cancel(client, SLOW, NULL) == slow_count);

    static scand_result results[MAX_IN_FLIGHT];
    reap_all(client, results, MAX_IN_FLIGHT);
    int cancelled_count = 0;
    for (int i = 0; i < slow_count; i++) {
        REQUIRE(results[i].tag == SLOW &&
                (!results[i].error.code || results[i].error.code == SCAND_ERR_CANCELLED));
        cancelled_count += results[i].error.code != 0;
    }
    CHECK(cancelled_count > slow_count / 2, "only %d were cancelled", cancelled_count);
    CHECK_ERROR(results[slow_count].error, SCAND_ERR_CANCELLED, "was cancelled");
    CHECK_ERROR(results[slow_count + 1].error, SCAND_ERR_CANCELLED, "linked");
    REQUIRE(results[slow_count + 2].error.code == 0 && is_running_sum(x, z, COUNT) && y[0] == poison);
    REQUIRE(scand_cancel(client, SLOW, NULL) == 0 && scand_reap(client, results, 1, 0, NULL) == 0);
}

TEST(a_job_that_found_the_ring_full_is_cancelled_without_running)
{
    struct daemon *daemon = daemon_start(NULL);
    scand_client *client = daemon_connect(daemon);
    int32_t *x = random_ints(client, 1), *y = random_ints(client, 1), poison = y[0];
    scand_job victim = sum_job(VICTIM, x, y, 1);
    daemon_freeze(daemon);
    int fillers = fill_ring(client, SPARED);
    CHECK(scand_submit(client, &victim, 1, NULL) == 1 && scand_cancel(client, VICTIM, NULL) == 1, "found");
    kill(daemon->pid, SIGCONT);

    static scand_result results[MAX_IN_FLIGHT];
    reap_all(client, results, fillers + 1);
    CHECK_ERROR(results[fillers].error, SCAND_ERR_CANCELLED, "was cancelled");
    REQUIRE(y[0] == poison);
}

static void *cancel_until_found(void *client)
{
    while (scand_cancel(client, VICTIM, NULL) == 0)
        usleep(1000);
    scand_cancel(client, SLOW, NULL);
    return NULL;
}

TEST(another_thread_can_cancel_a_blocking_call)
{
    scand_client *client = daemon_connect(daemon_shared());
    int32_t *x = random_ints(client, 1), *y = random_ints(client, 1), poison = y[0];
    submit_slow_jobs(client, 0);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, cancel_until_found, client) == 0);
    scand_job job = sum_job(VICTIM, x, y, 1);
    job.flags = SCAND_LINKED; /* so that it cannot overtake */
    scand_error err = {0};
    scand_run(client, &job, NULL, &err);
    pthread_join(thread, NULL);
    CHECK_ERROR(err, SCAND_ERR_CANCELLED, "was cancelled");
    REQUIRE(y[0] == poison);
}
