/* A program's own GPU memory: lent to the daemon, or taken from scand's allocator. */
#include <pthread.h>
#include <sys/stat.h>

#include "tests/e2e/own_context.h"
#include "tests/e2e/patient.h"
#include "tests/e2e/protocol_peer.h"
#include "tests/support/process.h"

#define COUNT ((size_t)30011)
#define SIZE (COUNT * sizeof(int32_t))

static int cumsum(scand_client *client, const int32_t *x, int32_t *y, size_t count, scand_error *err)
{
    return scand_scan_array(client, NULL, x, SCAND_I32, y, SCAND_I32, count, err);
}

static bool holds_sums(scand_client *client, const int32_t *x, const int32_t *device, size_t count)
{
    int32_t *y = random_ints(client, count);
    own_copy(y, device, count * sizeof *y);
    bool is_right = is_running_sum(x, y, count);
    scand_free(y);
    return is_right;
}

GPU_TEST(lending_lets_one_line_calls_take_device_pointers_and_ends_with_the_call, daemon_shared())
{
    enum { LONG = 600011 /* so that ordinary memory goes in chunks */ };
    make_context();
    scand_error err;
    scand_client *client = daemon_connect(it);
    int32_t *x = random_ints(client, LONG), *y = random_ints(client, LONG), *plain = malloc(LONG * sizeof *x);
    int32_t *in = own_ints(x, LONG), *out = own_ints(y, LONG);

    REQUIRE_OK(cumsum(client, in + 3, out + 5, COUNT, &err), err);
    CHECK(holds_sums(client, x + 3, out + 5, COUNT), "from one allocation to another");
    CHECK(loans_held(it) == 0, "the daemon has not let go");
    REQUIRE_OK(cumsum(client, in, plain, LONG, &err), err);
    CHECK(is_running_sum(x, plain, LONG), "to ordinary memory");
    REQUIRE_OK(cumsum(client, memcpy(plain, y, LONG * sizeof *y), out, LONG, &err), err);
    CHECK(holds_sums(client, y, out, LONG), "from ordinary memory");
    REQUIRE_OK(cumsum(client, in, in + COUNT, COUNT, &err), err);
    CHECK(holds_sums(client, x, in + COUNT, COUNT), "within an allocation");
    REQUIRE_OK(cumsum(client, in, in, COUNT, &err), err);
    CHECK(holds_sums(client, x, in, COUNT), "in place");

    cumsum(client, in, in + 1, COUNT, &err);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "overlap");
    CHECK(loans_held(it) == 0, "the daemon has not let go");
}

GPU_TEST(lending_follows_negative_strides, daemon_shared())
{
    make_context();
    scand_error err;
    scand_client *client = daemon_connect(it);
    int32_t *x = random_ints(client, 2 * COUNT), *y = random_ints(client, COUNT), picked[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        picked[i] = x[2 * (COUNT - 1 - i)];
    scand_job job = sum_job(0, own_ints(x, 2 * COUNT) + 2 * (COUNT - 1), y, COUNT);
    job.in.strides = (int64_t[]){-8};
    REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
    CHECK(is_running_sum(picked, y, COUNT), "the sums are wrong");
}

GPU_TEST(lending_in_a_call_waits_for_the_default_stream, daemon_shared())
{
    make_context();
    scand_error err;
    scand_client *client = daemon_connect(it);
    int32_t *x = random_ints(client, COUNT), *y = random_ints(client, COUNT);
    int32_t *source = own_ints(x, COUNT), *in = own_ints(y, COUNT);
    REQUIRE_OK(cumsum(client, in, in, COUNT, &err), err); /* which compiles */
    stream_hold_ms hold = 200;
    stream_hold(NULL, &hold);
    stream_copy(NULL, in, source, SIZE);
    REQUIRE_OK(cumsum(client, in, y, COUNT, &err), err);
    CHECK(is_running_sum(x, y, COUNT), "the job did not wait for the copy");
}

GPU_TEST(lending_gives_an_allocation_one_buffer_until_the_last_destroy, daemon_shared())
{
    make_context();
    scand_client *client = daemon_connect(it);
    int32_t *x = random_ints(client, 2 * COUNT), *device = own_ints(x, 2 * COUNT);
    scand_array first = lend_ints(client, device, COUNT), second = lend_ints(client, device + COUNT, COUNT);
    CHECK(first.buffer == second.buffer && second.offset == first.offset + SIZE,
          "two buffers, or wrong offsets");
    CHECK(scand_buffer_size(first.buffer) == 2 * SIZE && !scand_buffer_data(first.buffer),
          "not the allocation");
    scand_buffer_destroy(first.buffer);

    scand_job job = {.in = first, .out = second, .extents = {COUNT}};
    REQUIRE(scand_submit(client, &job, 1, NULL) == 1);
    scand_buffer_destroy(second.buffer);
    CHECK(holds_sums(client, x, device + COUNT, COUNT), "the last destroy did not wait for the job");
    CHECK(loans_held(it) == 0, "the last destroy did not wait for the daemon to let go");
}

GPU_TEST(lending_tells_a_new_allocation_from_the_last_at_its_address, daemon_shared())
{
    make_context();
    scand_error err;
    scand_client *client = daemon_connect(it);
    int32_t *x = random_ints(client, COUNT), *old = own_alloc(SIZE);
    lend_ints(client, old, COUNT);
    DRIVE("cuMemFree", 3020, old);
    int32_t *new = own_ints(x, COUNT);
    REQUIRE_OK(cumsum(client, new, new, COUNT, &err), err);
    CHECK(holds_sums(client, x, new, COUNT), "the job went to the old allocation");
}

struct lender {
    scand_client *client;
    const int32_t *x, *device;
    bool is_right;
};

static void *scan_often(void *argument)
{
    struct lender *lender = argument;
    int32_t y[100];
    for (int i = 0; i < 50; i++)
        lender->is_right &= cumsum(lender->client, lender->device + i, y, COUNT_OF(y), NULL) == 0 &&
                            is_running_sum(lender->x + i, y, COUNT_OF(y));
    return NULL;
}

GPU_TEST(lending_one_allocation_is_safe_from_threads_that_have_no_context, daemon_shared())
{
    make_context();
    scand_client *client = daemon_connect(it);
    int32_t *x = random_ints(client, COUNT), *device = own_ints(x, COUNT);
    struct lender lenders[4];
    pthread_t threads[COUNT_OF(lenders)];
    for (size_t i = 0; i < COUNT_OF(lenders); i++) {
        lenders[i] = (struct lender){client, x, device, true};
        REQUIRE(pthread_create(&threads[i], NULL, scan_often, &lenders[i]) == 0);
    }
    for (size_t i = 0; i < COUNT_OF(lenders); i++)
        CHECK(pthread_join(threads[i], NULL) == 0 && lenders[i].is_right, "thread %zu went wrong", i);
    CHECK(loans_held(it) == 0, "the daemon has not let go");
}

GPU_TEST(lending_ends_before_a_disconnect_returns, daemon_shared())
{
    make_context();
    scand_client *client;
    REQUIRE(scand_connect(it->socket, &client, NULL) == 0);
    scand_array array = lend_ints(client, own_alloc(SIZE), COUNT);
    scand_job job = {.in = array, .out = array, .extents = {COUNT}};
    REQUIRE(scand_submit(client, &job, 1, NULL) == 1);
    CHECK(loans_held(it) == test_is_simulated(), "the daemon does not show the loan");
    scand_disconnect(client);
    CHECK(loans_held(it) == 0, "the daemon has not let go");
}

/* ---- Refusals ---- */

static scand_error refusal_to_lend(scand_client *client, const void *data, uint64_t size)
{
    scand_error err = {0};
    scand_buffer *buffer = NULL;
    CHECK(scand_buffer_lend(client, data, size, &buffer, &(uint64_t){0}, &err) == err.code && !buffer,
          "a wrong status, or a buffer");
    return err;
}

#define CHECK_UNLENDABLE(client, data, size, code, words)      \
    do {                                                       \
        scand_error why = refusal_to_lend(client, data, size); \
        CHECK_ERROR(why, code, words);                         \
    } while (0)

GPU_TEST(lending_says_what_to_do_about_memory_that_cannot_be_lent, daemon_shared())
{
    scand_client *client = daemon_connect(it);
    int32_t *x = random_ints(client, COUNT), *y = random_ints(client, COUNT), *managed, *pooled;
    CHECK_UNLENDABLE(client, x, SIZE, SCAND_ERR_INVALID, "is no GPU memory");
    make_context();
    CHECK_UNLENDABLE(client, NULL, SIZE, SCAND_ERR_INVALID, "is no GPU memory");
    DRIVE("cuMemAllocManaged", 6000, &managed, (size_t)SIZE, 1);
    CHECK_UNLENDABLE(client, managed, SIZE, SCAND_ERR_INVALID,
                     "managed memory, which cannot be lent: allocate");
    DRIVE("cuMemAllocAsync", 11020, &pooled, (size_t)SIZE, NULL);
    CHECK_UNLENDABLE(client, pooled, SIZE, SCAND_ERR_INVALID, "from a memory pool");
    int32_t *device = own_alloc(SIZE);
    CHECK_UNLENDABLE(client, device + 1, SIZE, SCAND_ERR_INVALID, "which ends after 120040: check the count");
    CHECK_UNLENDABLE(client, device, UINT64_MAX, SCAND_ERR_INVALID, "run past their allocation");

    scand_error err;
    cumsum(client, device, pooled, COUNT, &err);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "out: 0x");
    cumsum(client, device + 1, y, COUNT, &err);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "in: 120044 bytes at");
    CHECK(loans_held(it) == 0, "a call that failed left a loan");
    REQUIRE_OK(cumsum(client, memcpy(managed, x, SIZE), y, COUNT, &err), err);
    CHECK(is_running_sum(x, y, COUNT), "managed memory was not copied");
}

static scand_error lend_by_hand(struct peer *peer, uint8_t *handle, size_t length, uint8_t *uuid,
                                uint64_t size)
{
    Wire__Loan loan = WIRE__LOAN__INIT;
    loan.ipc_handle = (ProtobufCBinaryData){length, handle};
    loan.gpu_uuid = (ProtobufCBinaryData){16, uuid};
    Wire__CreateBuffer creation = WIRE__CREATE_BUFFER__INIT;
    creation.buffer = 77;
    creation.where = SCAND_DEVICE;
    creation.size = size;
    creation.loan = &loan;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.create_buffer = &creation;
    peer_send(peer, &request, -1);
    return peer_result(peer).error;
}

static scand_error recall_by_hand(struct peer *peer)
{
    Wire__RecallBuffer recall = WIRE__RECALL_BUFFER__INIT;
    recall.buffer = 77;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.recall_buffer = &recall;
    peer_send(peer, &request, -1);
    return peer_result(peer).error;
}

GPU_TEST(lending_is_checked_with_the_driver_and_not_taken_on_trust, daemon_shared())
{
    make_context();
    uint8_t handle[64], uuid[16], garbage[64];
    DRIVE("cuIpcGetMemHandle", 4010, handle, own_alloc(4 * MIB));
    DRIVE("cuDeviceGetUuid", 11040, uuid, 0);
    test_random_bytes(garbage, sizeof garbage);
    struct peer peer;
    peer_open(&peer, it->socket);

    scand_error err = lend_by_hand(&peer, handle, 64, uuid, 4 * MIB + 1);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "the allocation has only 4194304");
    err = lend_by_hand(&peer, handle, 64, garbage, MIB);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "on another GPU than the daemon's");
    err = lend_by_hand(&peer, handle, 63, uuid, MIB);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "an IPC handle of 64 bytes");
    err = lend_by_hand(&peer, garbage, 64, uuid, MIB);
    CHECK_ERROR(err, SCAND_ERR_GPU, "Lend what is still allocated");
    err = recall_by_hand(&peer);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "no buffer 77");
    CHECK(loans_held(it) == 0, "a refusal left a loan");

    err = lend_by_hand(&peer, handle, 64, uuid, 4 * MIB);
    CHECK(err.code == 0 && recall_by_hand(&peer).code == 0, "a sound loan failed: %s", err.message);
    peer_check_works(&peer);
}

TEST(lending_to_a_daemon_without_a_gpu_is_refused)
{
    if (test_engine() == SCAND_ENGINE_GPU)
        test_skip("the run on the CPU engine covers it");
    struct peer peer;
    peer_open(&peer, daemon_shared()->socket);
    uint8_t zeros[64] = {0};
    scand_error err = lend_by_hand(&peer, zeros, 64, zeros, MIB);
    CHECK_ERROR(err, SCAND_ERR_NO_GPU, "the daemon has no GPU");
    close(peer.socket);
}

/* ---- The allocator ---- */

static void check_allocator(scand_client *client, const struct daemon *daemon)
{
    scand_error err;
    int32_t *x = random_ints(client, COUNT), *device = scand_device_alloc(client, 2 * SIZE, &err);
    REQUIRE_OK(device ? 0 : -1, err);
    own_copy(device, x, SIZE);
    REQUIRE_OK(cumsum(client, device, device + COUNT, COUNT, &err), err);
    CHECK(holds_sums(client, x, device + COUNT, COUNT), "the sums are wrong");
    CHECK_UNLENDABLE(client, device + 1, 2 * SIZE, SCAND_ERR_INVALID, "run past their allocation");
    CHECK_UNLENDABLE(daemon_connect(daemon), device, SIZE, SCAND_ERR_INVALID, "of another client");

    void *stream = own_stream(), *kept = own_alloc(SIZE);
    stream_hold_ms hold = 50;
    stream_hold(stream, &hold);
    stream_copy(stream, kept, device + COUNT, SIZE);
    scand_free(device);
    CHECK(stream_is_idle(stream) && holds_sums(client, x, kept, COUNT),
          "scand_free did not wait for the copy");
    CHECK(process_mapping_count(getpid(), "sim-gpu") == 0, "scand_free left the memory mapped");
}

static struct daemon *daemon_for_all_users(void)
{
    if (geteuid() != 0)
        test_skip("only root can play other users");
    struct daemon *daemon = daemon_start(NULL);
    REQUIRE(chmod(daemon->folder, 0755) == 0 && chmod(daemon->socket, 0777) == 0);
    return daemon;
}

GPU_TEST(lending_to_another_users_daemon_is_refused_and_the_allocator_serves, daemon_for_all_users())
{
    make_context();
    REQUIRE(seteuid(1001) == 0);
    scand_client *client = daemon_connect(it);
    REQUIRE(seteuid(0) == 0);
    CHECK_UNLENDABLE(client, own_alloc(SIZE), SIZE, SCAND_ERR_UNTRUSTED,
                     "the daemon is user 0's, and takes no GPU memory of user 1001's: allocate with "
                     "scand_device_alloc");
    check_allocator(client, it);
}

GPU_TEST(lending_is_not_needed_for_the_allocators_memory, daemon_shared())
{
    make_context();
    check_allocator(daemon_connect(it), it);
}

/* ---- Careless lenders ---- */

enum stage { LENT, SENT, AT_ITS_GATE, RUNNING, UNREAPED, STAGE_COUNT };

static void lend_and_misbehave(const struct daemon *daemon, enum stage stage, bool is_killed)
{
    size_t count = test_is_simulated() ? COUNT : 64 * MIB;
    make_context();
    scand_client *client = daemon_connect(daemon);
    int32_t *device = own_alloc(count * sizeof *device);
    scand_array array = lend_ints(client, device, count);
    scand_job job = {.in = array, .out = array, .extents = {count}};
    scand_result result;
    void *stream = own_stream();
    REQUIRE(scand_enqueue(client, &job, stream, NULL) == 0 && scand_reap(client, &result, 1, -1, NULL) == 1);

    stream_hold_ms hold = is_killed ? UNTIL_TOLD : 20;
    if (stage == AT_ITS_GATE)
        stream_hold(stream, &hold);
    if (stage == SENT)
        kill(daemon->pid, SIGSTOP);
    for (int i = 0; stage != LENT && i < (stage == RUNNING && !test_is_simulated() ? 200 : 4); i++)
        REQUIRE(stage == AT_ITS_GATE || (stage == RUNNING && is_killed)
                    ? scand_enqueue(client, &job, stream, NULL) == 0
                    : scand_submit(client, &job, 1, NULL) == 1);
    if (stage == RUNNING)
        REQUIRE(scand_reap(client, &result, 1, -1, NULL) == 1);
    if (stage == UNREAPED)
        REQUIRE(scand_run(client, &job, NULL, NULL) == 0);
    if (is_killed)
        raise(SIGKILL);
    DRIVE("cuMemFree", 3020, device);
    kill(daemon->pid, SIGCONT);
    scand_run(client, &job, NULL, NULL);
    child_exit();
}

TEST(lending_harms_nobody_else_if_the_lender_frees_or_is_killed_at_any_stage)
{
    require_gpu();
    struct daemon *daemon = daemon_shared();
    scand_client *bystander = daemon_connect(daemon);
    scand_error err;
    int32_t *x = random_ints(bystander, COUNT), *y = random_ints(bystander, COUNT);
    scand_job fill = sum_job(0, x, y, COUNT), scan = fill;
    fill.kind = SCAND_COPY;
    REQUIRE_OK(scand_buffer_create(bystander, SCAND_DEVICE, SIZE, &fill.out.buffer, &err), err);
    REQUIRE_OK(scand_run(bystander, &fill, NULL, &err), err);
    scan.in = fill.out; /* which would be lost with the daemon */

    for (int round = 0; round < 2 * STAGE_COUNT; round++) {
        bool is_killed = round % 2;
        pid_t child = child_fork();
        if (child == 0)
            lend_and_misbehave(daemon, round / 2, is_killed);
        int status = -1;
        waitpid(child, &status, 0);
        kill(daemon->pid, SIGCONT);
        CHECK(status == (is_killed ? SIGKILL : 0), "round %d ended with status %#x", round, (unsigned)status);
        CHECK_SOON(loans_held(daemon) == 0, "the daemon kept the loan of round %d", round);
        test_random_bytes(y, SIZE);
        REQUIRE_OK(scand_run(bystander, &scan, NULL, &err), err);
        CHECK(is_running_sum(x, y, COUNT), "another client's sums are wrong after round %d", round);
    }
}

/* ---- Exclusive-process mode ---- */

TEST(a_daemon_warns_before_it_takes_a_gpu_in_exclusive_process_mode)
{
    require_simulator();
    static const char warning[] = "in exclusive-process mode: scand is about to take it";
    CHECK(!strstr(daemon_log(daemon_shared()), warning), "it warns in the default mode");
    setenv("SCAND_SIM_EXCLUSIVE", "1", 1);
    setenv("SCAND_SIM_FAIL", "cuDevicePrimaryCtxRetain:46", 1);
    struct daemon *daemon = daemon_start("--engine", "auto", NULL);
    unsetenv("SCAND_SIM_FAIL");
    unsetenv("SCAND_SIM_EXCLUSIVE");

    scand_client *client = daemon_connect(daemon);
    int32_t *x = random_ints(client, COUNT);
    scand_job job = sum_job(0, x, x, COUNT);
    scand_error err;
    scand_run(client, &job, NULL, &err);
    CHECK_ERROR(err, SCAND_ERR_NO_GPU,
                "may be taken. To share it with a program that uses CUDA, use scanctl run --mps");
    CHECK(strstr(daemon_log(daemon), warning), "there is no warning:\n%s", daemon_log(daemon));
}
