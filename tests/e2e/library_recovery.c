/* A client outlives its daemon. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "tests/e2e/library.h"
#include "tests/support/process.h"

/* These start many daemons, to test what no engine has a part in. */
static void require_cpu_engine(void)
{
    if (test_engine() != SCAND_ENGINE_CPU)
        test_skip("the run on the CPU engine covers it");
}

static void replace_daemon(struct daemon *daemon)
{
    daemon_signal(daemon, SIGKILL);
    daemon_restart(daemon);
}

static int create_sum(scand_client *client, scand_op **out, scand_error *err)
{
    static const char source[] = "#include <stdint.h>\n"
                                 "uint32_t combine(uint32_t a, uint32_t b) { return a + b; }";
    return scand_op_create(client, "sum.c", source, strlen(source), out, err);
}

TEST(jobs_end_within_a_second_of_a_kill_and_the_same_client_goes_on)
{
    enum { JOBS = 1000 };
    static scand_job jobs[JOBS];
    static scand_result results[JOBS];
    size_t count = test_is_simulated() ? 1 << 14 : 1 << 22;
    scand_error err;
    struct daemon *daemon = daemon_start(NULL);
    scand_client *client = daemon_connect(daemon);
    int32_t *x = random_ints(client, count), *y = random_ints(client, count);
    const int32_t *original = memcpy(random_ints(client, count), x, count * sizeof *x);
    int fd = scand_fd(client);

    for (uint64_t tag = 0; tag < JOBS; tag++)
        jobs[tag] = sum_job(tag, x, y, count);
    REQUIRE(scand_submit(client, jobs, JOBS, &err) == JOBS);
    REQUIRE(scand_reap(client, results, 1, -1, &err) == 1 && results[0].error.code == 0);
    uint64_t killed_ns = now_ns();
    daemon_signal(daemon, SIGKILL);
    REQUIRE(scand_reap(client, results + 1, JOBS - 2, -1, &err) == JOBS - 2);
    CHECK(ms_since(killed_ns) < 1000, "the jobs took %d ms to end", (int)ms_since(killed_ns));

    daemon_restart(daemon);
    REQUIRE(scand_submit(client, jobs, 1, &err) == SCAND_ERR_LOST);
    REQUIRE(scand_run(client, jobs, NULL, &err) == SCAND_ERR_LOST);
    CHECK_ERROR(err, SCAND_ERR_LOST, "reap every result");
    REQUIRE(scand_reconnect(client, &err) == SCAND_ERR_LOST);
    REQUIRE(scand_reap(client, results + JOBS - 1, 1, -1, &err) == 1);
    bool has_lost_one = false;
    for (uint64_t tag = 0; tag < JOBS; tag++) {
        has_lost_one |= results[tag].error.code != 0;
        REQUIRE(results[tag].tag == tag && results[tag].error.code == (has_lost_one ? SCAND_ERR_LOST : 0));
    }
    REQUIRE(has_lost_one && memcmp(x, original, count * sizeof *x) == 0);

    /* Submitting never connects, and connecting runs none of the lost jobs. */
    memcpy(y, original, count * sizeof *y);
    REQUIRE(scand_submit(client, jobs, 1, &err) == SCAND_ERR_LOST);
    REQUIRE_OK(scand_reconnect(client, &err), err);
    REQUIRE(scand_fd(client) == fd && !is_readable(fd, 0));
    scand_job other = sum_job(JOBS, x, random_ints(client, count), count);
    REQUIRE(scand_submit(client, &other, 1, &err) == 1 && is_readable(fd, 60000));
    REQUIRE(scand_reap(client, results, JOBS, -1, &err) == 1 && results[0].tag == JOBS);
    REQUIRE(results[0].error.code == 0 && memcmp(y, original, count * sizeof *y) == 0);

    REQUIRE_OK(scand_run(client, jobs, NULL, &err), err);
    REQUIRE(is_running_sum(x, y, count));
}

TEST(an_idle_client_keeps_its_operators_and_loses_its_device_buffers)
{
    require_cpu_engine();
    scand_error err;
    scand_op *op;
    scand_buffer *device;
    struct daemon *daemon = daemon_start(NULL);
    scand_client *client = daemon_connect(daemon);
    int32_t *x = random_ints(client, 99), y[99] = {0};
    REQUIRE_OK(create_sum(client, &op, &err), err);
    const scand_field *fields = scand_op_layout(op, SCAND_OP_INPUT)->fields;
    REQUIRE_OK(scand_buffer_create(client, SCAND_DEVICE, sizeof y, &device, &err), err);
    scand_job copy = {.kind = SCAND_COPY, .in.buffer = device, .out = scand_array_at(x, 0), .extents = {8}};

    for (int round = 0; round < 2; round++) {
        replace_daemon(daemon);
        test_random_bytes(y, sizeof y);
        REQUIRE_OK(scand_scan_array(client, op, x, 0, y, 0, 99, &err), err);
        REQUIRE(is_running_sum(x, y, 99) && scand_op_layout(op, SCAND_OP_INPUT)->fields == fields);
        REQUIRE(scand_run(client, &copy, NULL, &err) < 0);
        CHECK_ERROR(err, SCAND_ERR_LOST, "in: the buffer was lost: a device buffer");
    }
    REQUIRE(scand_buffer_map(device, &(void *){NULL}, &err) < 0);
    CHECK_ERROR(err, SCAND_ERR_LOST, "the buffer was lost");

    /* A daemon hangs up on a client that destroys what it never made, and this job would go with it. */
    scand_buffer_destroy(device);
    scand_op_destroy(op);
    scand_result result;
    scand_job job = sum_job(0, x, x, 99);
    REQUIRE(scand_submit(client, &job, 1, &err) == 1 && scand_reap(client, &result, 1, -1, &err) == 1);
    REQUIRE(result.error.code == 0 && memcmp(x, y, sizeof y) == 0);
}

TEST(a_link_to_a_lost_job_stays_broken)
{
    require_cpu_engine();
    scand_error err;
    scand_result result;
    struct daemon *daemon = daemon_start(NULL);
    scand_client *lost = daemon_connect(daemon), *refused = daemon_connect(daemon);
    scand_client *lucky = daemon_connect(daemon), *clients[] = {lost, refused, lucky};
    scand_job jobs[COUNT_OF(clients)];
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        jobs[i] = sum_job(0, random_ints(clients[i], 8), random_ints(clients[i], 8), 8);
        jobs[i].flags = SCAND_LINKED;
        REQUIRE_OK(scand_run(clients[i], &jobs[i], NULL, &err), err);
    }
    daemon_freeze(daemon);
    REQUIRE(scand_submit(lost, &jobs[0], 1, &err) == 1);
    daemon_signal(daemon, SIGKILL);
    REQUIRE(scand_reap(lost, &result, 1, -1, &err) == 1 && result.error.code == SCAND_ERR_LOST);
    REQUIRE(scand_reconnect(refused, &err) == SCAND_ERR_NO_DAEMON);
    REQUIRE(scand_run(refused, &jobs[1], NULL, &err) < 0);
    CHECK_ERROR(err, SCAND_ERR_LOST, daemon->socket);

    daemon_restart(daemon);
    REQUIRE(scand_run(lost, &jobs[0], NULL, &err) == SCAND_ERR_CANCELLED);
    REQUIRE(scand_run(refused, &jobs[1], NULL, &err) == SCAND_ERR_CANCELLED);
    REQUIRE_OK(scand_run(lucky, &jobs[2], NULL, &err), err);
}

enum { FILE_LIMIT = 64, MANY_BUFFERS = 5 * FILE_LIMIT };

/* In a child, since a hard limit cannot be raised again. */
static void outgrow_the_descriptor_limit(struct daemon *daemon)
{
    int32_t *x[MANY_BUFFERS];
    scand_error err = {0};
    int pipe_ends[2];
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){FILE_LIMIT, FILE_LIMIT}) == 0 &&
            pipe2(pipe_ends, O_NONBLOCK) == 0);
    scand_client *client = daemon_connect(daemon);
    for (size_t i = 0; i < MANY_BUFFERS; i++)
        x[i] = random_ints(client, 16);
    for (size_t i = 0; i < MANY_BUFFERS; i += 3) { /* so that numbers are used again */
        scand_free(x[i]);
        x[i] = random_ints(client, 16);
    }
    int spare = dup(STDIN_FILENO);
    CHECK(spare >= 0 && spare < FILE_LIMIT / 2, "the buffers have taken the program's descriptors");
    close(pipe_ends[1]);
    CHECK(read(pipe_ends[0], &spare, 1) == 0, "the library keeps a descriptor of the program's open");

    pid_t heir = child_fork();
    for (size_t i = 0; heir == 0 && i < MANY_BUFFERS; i++)
        scand_free(x[i]);
    if (heir == 0)
        child_exit();
    child_join(heir);

    raise(SIGSTOP); /* for the daemon to be replaced */
    int threads = process_thread_count(getpid()) - MANY_BUFFERS / FILE_LIMIT;
    for (size_t i = 0; i < MANY_BUFFERS; i++) {
        scand_job job = sum_job(0, x[i], x[i] + 8, 8);
        if (!CHECK(scand_run(client, &job, NULL, &err) == 0 && is_running_sum(x[i], x[i] + 8, 8),
                   "buffer %zu: %s", i, err.message))
            break;
        scand_free(x[i]);
    }
    CHECK_SOON(process_thread_count(getpid()) <= threads, "threads outlast the buffers");
    child_exit();
}

TEST(host_buffers_outlive_a_restart_far_past_the_limit_on_descriptors_and_leave_the_program_its_own)
{
    require_cpu_engine();
    struct daemon *daemon = daemon_start(NULL);
    pid_t child = child_fork();
    if (child == 0)
        outgrow_the_descriptor_limit(daemon);
    waitpid(child, NULL, WUNTRACED);
    replace_daemon(daemon);
    kill(child, SIGCONT);
    child_join(child);
}

TEST(the_default_connection_returns_to_its_socket_from_any_folder)
{
    require_cpu_engine();
    pid_t child = child_fork();
    if (child == 0) {
        struct daemon *daemon = daemon_start(NULL);
        scand_error err = {0};
        int32_t x[8], y[8];
        CHECK(chdir(daemon->folder) == 0 && setenv("SCAND_SOCKET", "socket", 1) == 0, "chdir");
        for (int round = 0; round < 2; round++) {
            test_random_bytes(x, sizeof x);
            CHECK(scand_cumsum(x, y, 8, &err) == 0 && is_running_sum(x, y, 8), "%s", err.message);
            CHECK(chdir("/") == 0, "chdir");
            replace_daemon(daemon);
        }
        daemon_end_test();
        child_exit();
    }
    child_join(child);
}

/* ---- Many threads ---- */

enum { THREADS = 6, LENGTH = 500 };

struct worker {
    pthread_t thread;
    scand_client *client;
    const int32_t *x;
    int32_t *y;
    int (*step)(struct worker *, scand_error *);
    _Atomic int successes;
    _Atomic bool must_stop;
    scand_error fault;
};

static int run_on_old_buffers(struct worker *worker, scand_error *err)
{
    return scand_scan_array(worker->client, NULL, worker->x, SCAND_I32, worker->y, 0, LENGTH, err);
}

static int run_on_new_handles(struct worker *worker, scand_error *err)
{
    scand_op *op = NULL;
    int32_t *x = scand_alloc(worker->client, LENGTH * sizeof *x, err), y[LENGTH];
    int status = x ? create_sum(worker->client, &op, err) : err->code;
    if (x && status == 0) {
        memcpy(x, worker->x, sizeof y);
        status = scand_scan_array(worker->client, op, x, 0, y, 0, LENGTH, err);
        memcpy(worker->y, y, sizeof y);
    }
    scand_op_destroy(op);
    scand_free(x);
    return status;
}

/* Only one thread reaps, so the result is its own. */
static int submit_and_reap(struct worker *worker, scand_error *err)
{
    scand_job job = sum_job(0, worker->x, worker->y, LENGTH);
    scand_result result = {.error = {SCAND_ERR_INVALID, "a job had no result"}};
    if (scand_submit(worker->client, &job, 1, err) < 0)
        return err->code;
    scand_reap(worker->client, &result, 1, -1, err);
    *err = result.error;
    return err->code;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    while (!worker->must_stop && !worker->fault.code) {
        scand_error err;
        memset(worker->y, 0xa5, LENGTH * sizeof *worker->y);
        int status = worker->step(worker, &err);
        if (status == 0 && !is_running_sum(worker->x, worker->y, LENGTH))
            worker->fault = (scand_error){SCAND_ERR_INVALID, "wrong sums"};
        else if (status == 0)
            worker->successes++;
        else if (status == SCAND_ERR_LOST)
            usleep(200);
        else
            worker->fault = err;
    }
    return NULL;
}

static bool each_succeeds(struct worker *workers)
{
    uint64_t start_ns = now_ns();
    for (int i = 0; i < THREADS; i++)
        for (workers[i].successes = 0; workers[i].successes < 2; usleep(500))
            if (ms_since(start_ns) > 20000)
                return false;
    return true;
}

TEST(threads_that_share_a_client_all_go_on_after_each_kill)
{
    require_cpu_engine();
    struct daemon *daemon = daemon_start(NULL);
    scand_client *client = daemon_connect(daemon);
    static struct worker workers[THREADS];
    for (int i = 0; i < THREADS; i++)
        workers[i] = (struct worker){.client = client,
                                     .x = random_ints(client, LENGTH),
                                     .y = random_ints(client, LENGTH),
                                     .step = i % 2 ? run_on_new_handles : run_on_old_buffers};
    workers[0].step = submit_and_reap;
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);

    for (int round = 0; round < 10 && CHECK(each_succeeds(workers), "stuck in round %d", round); round++) {
        replace_daemon(daemon);
        if (round % 2)
            replace_daemon(daemon); /* likely while the handles are being registered */
    }
    for (int i = 0; i < THREADS; i++) {
        workers[i].must_stop = true;
        pthread_join(workers[i].thread, NULL);
        CHECK(!workers[i].fault.code, "thread %d: %s", i, workers[i].fault.message);
    }
}
