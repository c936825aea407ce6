/* Submit, reap, run and scand_fd. */
#include <poll.h>
#include <pthread.h>
#include <sys/time.h>

#include "tests/e2e/library.h"
#include "tests/support/process.h"

TEST(more_jobs_than_may_be_in_flight_each_yield_one_result)
{
    enum { JOBS = 2500, LENGTH = 5 };
    static scand_job jobs[JOBS];
    bool seen[JOBS] = {0};
    scand_error err;
    scand_client *client = daemon_connect(daemon_shared());
    int32_t *x = random_ints(client, (size_t)JOBS * LENGTH), *y = random_ints(client, (size_t)JOBS * LENGTH);
    for (size_t i = 0; i < JOBS; i++)
        jobs[i] = sum_job(~i, x + i * LENGTH, y + i * LENGTH, LENGTH);

    int taken = scand_submit(client, jobs, JOBS, &err);
    REQUIRE(taken > 0 && taken < JOBS);
    REQUIRE(scand_submit(client, jobs + taken, 1, &err) == 0);
    scand_result results[50];
    for (int reaped = 0, count; reaped < JOBS; reaped += count) {
        count = scand_reap(client, results, 1 + (int)test_random_below(50), -1, &err);
        REQUIRE(count > 0);
        for (int i = 0; i < count; i++) {
            size_t job = ~results[i].tag;
            REQUIRE_OK(results[i].error.code, results[i].error);
            REQUIRE(job < JOBS && !seen[job] && results[i].engine == test_engine());
            REQUIRE(is_running_sum(x + job * LENGTH, y + job * LENGTH, LENGTH));
            seen[job] = true;
        }
        int more = scand_submit(client, jobs + taken, JOBS - taken, &err);
        REQUIRE_OK(more, err);
        taken += more;
    }
    REQUIRE(scand_reap(client, results, 1, -1, &err) == 0);
}

TEST(jobs_run_in_order_and_run_leaves_their_results_to_reap)
{
    enum { JOBS = 100, LENGTH = 300 };
    scand_error err;
    scand_client *client = daemon_connect(daemon_shared());
    int32_t *x = random_ints(client, LENGTH), *y = random_ints(client, LENGTH);
    uint32_t expected[LENGTH];
    memcpy(expected, x, sizeof expected);
    for (int i = 0; i < JOBS; i++) {
        scand_job job = sum_job(1, x, x, LENGTH);
        REQUIRE(scand_submit(client, &job, 1, &err) == 1);
        for (int k = 1; k < LENGTH; k++)
            expected[k] += expected[k - 1];
    }
    scand_job last = sum_job(2, x, y, LENGTH);
    scand_result result;
    REQUIRE_OK(scand_run(client, &last, &result, &err), err);
    REQUIRE(result.tag == 2 && result.segments == 1 && is_running_sum((int32_t *)expected, y, LENGTH));
    for (int i = 0; i < JOBS; i++)
        REQUIRE(scand_reap(client, &result, 1, -1, &err) == 1 && result.tag == 1);
    REQUIRE(scand_reap(client, &result, 1, 0, &err) == 0);
}

TEST(init_and_strides_are_read_during_the_submit)
{
    scand_error err;
    scand_client *client = daemon_connect(daemon_shared());
    int32_t *x = random_ints(client, 6), *y = random_ints(client, 6);
    memcpy(x, (int32_t[]){1, 9, 2, 9, 3, 9}, 6 * sizeof *x);
    int64_t stride = 8;
    int32_t init = 100000;
    int8_t narrow_init = -7;
    scand_job jobs[] = {sum_job(0, x, y, 3), sum_job(1, x, y + 3, 3)};
    jobs[0].in.strides = &stride;
    jobs[0].init = &init;
    jobs[1].init = &narrow_init;
    jobs[1].init_type = SCAND_I8;
    REQUIRE(scand_submit(client, jobs, 2, &err) == 2);
    stride = init = narrow_init = 0;
    for (scand_result result; scand_reap(client, &result, 1, -1, &err) == 1;)
        REQUIRE_OK(result.error.code, result.error);
    REQUIRE(memcmp(y, (int32_t[]){100001, 100003, 100006, -6, 3, 5}, 6 * sizeof *y) == 0);
}

static void ignore_signal(int signal)
{
    (void)signal;
}

TEST(reap_waits_its_timeout_whatever_signals_come)
{
    scand_error err;
    scand_result result;
    struct daemon *daemon = daemon_shared();
    scand_client *client = daemon_connect(daemon);
    int32_t *x = random_ints(client, 8);
    scand_job job = sum_job(5, x, x, 8);
    struct sigaction before;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore_signal}, &before);
    timer_t timer;
    REQUIRE(timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGUSR1}, &timer) == 0);

    daemon_freeze(daemon);
    timer_settime(timer, 0, &(struct itimerspec){{0, 1000000}, {0, 1000000}}, NULL);
    for (int in_flight = 0; in_flight <= 1; in_flight++) {
        CHECK(scand_submit(client, &job, in_flight, &err) == in_flight, "submit");
        CHECK(scand_reap(client, &result, 1, 0, &err) == 0, "a poll found something");
        uint64_t start = now_ns();
        CHECK(scand_reap(client, &result, 1, 40, &err) == 0, "a wait found something");
        CHECK(ms_since(start) >= 40 && ms_since(start) < 5000, "waited %d ms", (int)ms_since(start));
    }
    kill(daemon->pid, SIGCONT);
    CHECK(scand_reap(client, &result, 1, -1, &err) == 1 && result.tag == 5, "no result");
    CHECK(scand_alloc(client, 32 * MIB, &err), "%s", err.message);
    timer_delete(timer);
    sigaction(SIGUSR1, &before, NULL);
}

TEST(the_descriptor_is_readable_while_results_wait)
{
    scand_error err;
    scand_result result;
    scand_client *client = daemon_connect(daemon_shared());
    int32_t *x = random_ints(client, 8);
    scand_job job = sum_job(1, x, x, 8);

    /* The run reads the earlier result too: first before there is a descriptor, then after. */
    for (int round = 0; round < 2; round++) {
        REQUIRE(scand_submit(client, &job, 1, &err) == 1);
        REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
        REQUIRE(is_readable(scand_fd(client), 0));
        REQUIRE(scand_reap(client, &result, 1, 0, &err) == 1);
        REQUIRE(!is_readable(scand_fd(client), 0));
    }
    int fd = scand_fd(client);
    REQUIRE(scand_submit(client, &job, 1, &err) == 1);
    REQUIRE(is_readable(fd, 10000) && scand_reap(client, &result, 1, 0, &err) == 1);
    REQUIRE(!is_readable(fd, 0) && scand_fd(client) == fd);
}

TEST(a_full_ring_blocks_nobody_and_loses_neither_jobs_nor_destroys)
{
    enum { BUFFERS = 600, JOBS = 100 };
    scand_error err;
    struct daemon *daemon = daemon_start(NULL);
    scand_client *client = daemon_connect(daemon);
    int32_t *x = random_ints(client, 8), *buffers[BUFFERS];
    scand_job job = sum_job(0, x, x, 8);
    job.engine = SCAND_ENGINE_AUTO;
    int mapped = process_mapping_count(daemon->pid, "memfd:scand"), fd = scand_fd(client);
    for (int i = 0; i < BUFFERS; i++)
        buffers[i] = random_ints(client, 1);
    REQUIRE(process_mapping_count(daemon->pid, "memfd:scand") == mapped + BUFFERS);

    daemon_freeze(daemon);
    uint64_t start = now_ns();
    int fillers = fill_ring(client, 1);
    for (int i = 0; i < BUFFERS; i++)
        scand_free(buffers[i]);
    int taken = 0;
    for (int i = 0; i < JOBS; i++)
        taken += scand_submit(client, &job, 1, &err);
    CHECK(ms_since(start) < 5000 && !is_readable(fd, 0), "a call blocked, or the descriptor lies");
    kill(daemon->pid, SIGCONT);

    REQUIRE(taken == JOBS);
    scand_result results[64];
    for (int reaped = 0; reaped < fillers + JOBS; reaped += scand_reap(client, results, 64, 0, &err))
        REQUIRE(is_readable(fd, 10000) && ms_since(start) < 60000);
    while (process_mapping_count(daemon->pid, "memfd:scand") > mapped && ms_since(start) < 60000)
        usleep(1000);
    REQUIRE(process_mapping_count(daemon->pid, "memfd:scand") == mapped);
}

TEST(a_bad_job_is_taken_and_fails_in_its_own_result)
{
    static const char *const words[] = {"rank is 9",
                                        "out.reserved must be 0, not 3",
                                        "in.buffer belongs to another client",
                                        "init_type: there is no type 99",
                                        "in.type is 0",
                                        "totals lies in no buffer",
                                        "there is no kind of job 77",
                                        NULL};
    enum { JOBS = COUNT_OF(words) };
    scand_error err;
    scand_client *client = daemon_connect(daemon_shared()), *other = daemon_connect(daemon_shared());
    int32_t *x = random_ints(client, 8), *y = random_ints(client, 8), *z = random_ints(client, 8), own = 0;
    memset(z, 0, 8 * sizeof *z);
    scand_job jobs[JOBS];
    for (size_t i = 0; i < JOBS; i++)
        jobs[i] = sum_job(i, x, words[i] ? z : y, 8);
    jobs[0].rank = 9;
    jobs[1].out.reserved = 3;
    jobs[2].in = scand_array_at(random_ints(other, 8), SCAND_I32);
    jobs[3].init = jobs[4].init = &own;
    jobs[3].init_type = 99;
    jobs[4].in.type = 0;
    jobs[5].totals = scand_array_at(&own, SCAND_I32);
    jobs[6].kind = 77;

    REQUIRE(scand_submit(client, jobs, JOBS, &err) == JOBS);
    for (size_t i = 0; i < JOBS; i++) {
        scand_result result;
        REQUIRE(scand_reap(client, &result, 1, -1, &err) == 1 && result.tag < JOBS);
        if (words[result.tag])
            CHECK_ERROR(result.error, SCAND_ERR_INVALID, words[result.tag]);
        else
            REQUIRE_OK(result.error.code, result.error);
    }
    REQUIRE(is_running_sum(x, y, 8) && memcmp(z, (int32_t[8]){0}, 8 * sizeof *z) == 0);
    REQUIRE(scand_run(client, &jobs[0], NULL, &err) == SCAND_ERR_INVALID);
    CHECK_ERROR(err, SCAND_ERR_INVALID, words[0]);
}

TEST(a_job_that_fails_in_the_library_waits_its_turn_and_holds_up_no_other)
{
    scand_result results[4];
    struct daemon *daemon = daemon_start(NULL);
    scand_client *client = daemon_connect(daemon);
    int32_t *x = random_ints(client, 8), *y = random_ints(client, 8), *z = random_ints(client, 8);
    scand_job jobs[] = {
        {.tag = 0, .rank = 9}, sum_job(1, x, y, 8), {.tag = 2, .rank = 9}, sum_job(3, x, z, 8)};
    jobs[1].engine = jobs[3].engine = SCAND_ENGINE_AUTO;
    int fd = scand_fd(client);
    daemon_freeze(daemon);
    CHECK(scand_submit(client, jobs, 4, NULL) == 4 && is_readable(fd, 0), "the first failure is not ready");
    CHECK(scand_reap(client, results, 4, 0, NULL) == 1 && results[0].tag == 0, "a failure overtook a job");
    CHECK(scand_cancel(client, 2, NULL) == 1 && !is_readable(fd, 0), "the second failure is not waiting");
    kill(daemon->pid, SIGCONT);

    for (uint64_t start = now_ns(); !is_running_sum(x, z, 8); usleep(1000))
        REQUIRE(ms_since(start) < 10000);
    for (uint64_t tag = 1; tag < 4; tag++) {
        REQUIRE(scand_reap(client, results, 1, -1, NULL) == 1 && results[0].tag == tag);
        REQUIRE(results[0].error.code == (tag == 2 ? SCAND_ERR_INVALID : 0));
    }
}

TEST(bad_arguments_to_submit_and_reap_are_named)
{
    scand_error err;
    scand_job job = {0};
    scand_result result;
    scand_client *client = daemon_connect(daemon_shared());
    REQUIRE(scand_submit(client, &job, -2, &err) < 0);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "jobs is -2");
    REQUIRE(scand_submit_sized(client, &job, 1, 12, &err) < 0);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "job_size is 12");
    REQUIRE(scand_reap_sized(client, NULL, 1, sizeof result, 0, &err) < 0);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "results is NULL");
    REQUIRE(scand_run_sized(client, &job, sizeof job, &result, 0, &err) < 0);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "result_size is 0");
    REQUIRE(scand_reap(client, &result, 1, -1, &err) == 0);
}

TEST(structs_of_older_and_newer_programs_work)
{
    scand_error err;
    scand_client *client = daemon_connect(daemon_shared());
    int32_t *x = random_ints(client, 8), *y = random_ints(client, 16);

    scand_job short_job = sum_job(11, x, y, 8);
    short_job.carry_count = 5; /* past its end */
    uint64_t short_result[2] = {0, 42};
    REQUIRE(scand_submit_sized(client, &short_job, 1, offsetof(scand_job, init), &err) == 1);
    REQUIRE(scand_reap_sized(client, (scand_result *)(void *)short_result, 1, 8, -1, &err) == 1);
    REQUIRE(short_result[0] == 11 && short_result[1] == 42 && is_running_sum(x, y, 8));

    struct {
        scand_job job;
        uint64_t newer;
    } jobs[] = {{sum_job(0, x, y + 8, 8), 0}, {sum_job(1, x, y, 8), 1}};
    struct {
        scand_result result;
        uint64_t newer;
    } results[2] = {{.newer = 9}, {.newer = 9}};
    REQUIRE(scand_submit_sized(client, &jobs->job, 2, sizeof *jobs, &err) == 2);
    for (int count = 0; count < 2;)
        count += scand_reap_sized(client, &results[count].result, 2 - count, sizeof *results, -1, &err);
    size_t bad = results[1].result.tag;
    REQUIRE(bad < 2 && results[0].newer == 0 && results[1].newer == 0);
    REQUIRE(results[!bad].result.error.code == 0 && is_running_sum(x, y + 8, 8));
    CHECK_ERROR(results[bad].result.error, SCAND_ERR_INVALID, "of the job is set");
}

enum { THREADS = 6, ROUNDS = 100, LENGTH = 64 };

struct worker {
    pthread_t thread;
    scand_client *client;
    uint64_t first_tag;
    int32_t own[LENGTH];
    int faults;
    _Atomic int *times_reaped;
};

static void *use_every_call(void *argument)
{
    struct worker *worker = argument;
    scand_client *client = worker->client;
    for (uint64_t tag = worker->first_tag; tag < worker->first_tag + ROUNDS; tag++) {
        int32_t *x = scand_alloc(client, 3 * sizeof worker->own, NULL), out[LENGTH] = {0};
        if (!x)
            return NULL;
        int32_t *y = x + LENGTH;
        worker->own[0] = (int32_t)tag;
        memcpy(x, worker->own, sizeof worker->own);
        scand_job submitted = sum_job(tag, x, y + LENGTH, LENGTH), run = sum_job(~tag, x, y, LENGTH);
        scand_result result;
        worker->faults += scand_submit(client, &submitted, 1, NULL) != 1 || scand_fd(client) < 0;
        worker->faults += scand_run(client, &run, &result, NULL) < 0 || result.tag != ~tag;
        worker->faults += scand_scan_array(client, NULL, worker->own, SCAND_I32, out, 0, LENGTH, NULL) < 0;
        worker->faults += !is_running_sum(x, y, LENGTH) || !is_running_sum(x, out, LENGTH);
        scand_free(x);
        while (scand_reap(client, &result, 1, -1, NULL) == 1) {
            if (result.error.code == 0 && result.tag < (uint64_t)THREADS * ROUNDS)
                worker->times_reaped[result.tag]++;
            else
                worker->faults++;
        }
    }
    return NULL;
}

TEST(threads_share_a_client)
{
    scand_client *client = daemon_connect(daemon_shared());
    _Atomic int times_reaped[THREADS * ROUNDS] = {0};
    struct worker workers[THREADS];
    for (uint64_t i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.client = client, .first_tag = i * ROUNDS, .times_reaped = times_reaped};
        test_random_bytes(workers[i].own, sizeof workers[i].own);
        REQUIRE(pthread_create(&workers[i].thread, NULL, use_every_call, &workers[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        CHECK(workers[i].faults == 0, "thread %d met %d faults", i, workers[i].faults);
    }
    for (size_t tag = 0; tag < COUNT_OF(times_reaped); tag++)
        REQUIRE(times_reaped[tag] == 1);
}

static void *reap_one(void *client)
{
    scand_result result;
    return scand_reap(client, &result, 1, 30000, NULL) == 1 && result.tag == 8 ? client : NULL;
}

TEST(a_sleeping_reaper_gets_a_job_that_another_thread_submits)
{
    scand_client *client = daemon_connect(daemon_shared());
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, reap_one, client) == 0);
    usleep(20000);
    uint64_t start = now_ns();
    CHECK(scand_submit(client, (&(scand_job){.tag = 8, .rank = 9}), 1, NULL) == 1, "submit");
    void *reaped;
    pthread_join(thread, &reaped);
    REQUIRE(reaped && ms_since(start) < 10000);
}
