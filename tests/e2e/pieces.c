/* The GPU engine pins, maps and zeroes large buffers in pieces, and its slow calls take turns. */
#include "tests/e2e/accounts.h"
#include "tests/e2e/patient.h"
#include "tests/e2e/rudeness.h"
#include "tests/support/process.h"

#define PIN_PIECE (16 * MIB)
#define MAP_PIECE GIB

static void skip_unless_pinning(void)
{
    if (test_engine() != SCAND_ENGINE_GPU)
        test_skip("only the GPU engine pins");
}

static scand_array ints_at(scand_buffer *buffer, uint64_t offset)
{
    return (scand_array){.buffer = buffer, .offset = offset, .type = SCAND_I32};
}

static void run(scand_client *client, uint32_t kind, scand_array in, scand_array out, uint64_t count)
{
    scand_error err;
    scand_job job = {.kind = kind, .in = in, .out = out, .extents = {count}, .engine = SCAND_ENGINE_GPU};
    REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
}

/* Each array lies across a seam, at a place of its own. */
static void check_seams(const struct daemon *daemon, uint64_t device_seam)
{
    enum { COUNT = 5000, SIZE = COUNT * sizeof(int32_t) };
    scand_client *client = daemon_connect(daemon);
    scand_buffer *host, *device;
    scand_error err;
    REQUIRE_OK(scand_buffer_create(client, SCAND_HOST, 2 * PIN_PIECE + SIZE, &host, &err), err);
    REQUIRE_OK(scand_buffer_create(client, SCAND_DEVICE, device_seam + SIZE, &device, &err), err);
    scand_array in = ints_at(host, PIN_PIECE - 4 * (1 + test_random_below(COUNT - 1))),
                out = ints_at(host, 2 * PIN_PIECE - 4 * (1 + test_random_below(COUNT - 1))),
                there = ints_at(device, device_seam - 4 * (1 + test_random_below(COUNT - 1)));
    int32_t *x = (int32_t *)scand_buffer_data(host) + in.offset / 4,
            *y = (int32_t *)scand_buffer_data(host) + out.offset / 4;

    test_random_bytes(y, SIZE);
    run(client, SCAND_COPY, there, out, COUNT);
    CHECK(memcmp(y, (int32_t[COUNT]){0}, SIZE) == 0, "a new buffer is not zeros");
    test_random_bytes(x, SIZE);
    run(client, SCAND_SCAN, in, out, COUNT);
    CHECK(is_running_sum(x, y, COUNT), "a wrong scan of pinned memory");
    test_random_bytes(x, SIZE);
    run(client, SCAND_COPY, in, there, COUNT);
    run(client, SCAND_SCAN, there, there, COUNT);
    run(client, SCAND_COPY, there, out, COUNT);
    CHECK(is_running_sum(x, y, COUNT), "a wrong scan by way of the device");
    CHECK(!strstr(daemon_log(daemon), "will be staged"), "%s", daemon_log(daemon));
}

TEST(jobs_and_copies_run_across_the_pieces_of_a_buffer)
{
    skip_unless_pinning();
    check_seams(daemon_start("--log-level", "debug", NULL), MAP_PIECE);
}

TEST(a_gpu_without_pools_or_pinning_in_place_has_buffers_of_one_piece)
{
    require_simulator();
    setenv("SCAND_SIM_VIRTUAL", "", 1);
    struct daemon *daemon = daemon_start("--log-level", "debug", NULL);
    unsetenv("SCAND_SIM_VIRTUAL");
    check_seams(daemon, 2 * MIB);
    CHECK(process_mapping_count(daemon->pid, "sim-piece") == 0, "it maps by hand");
}

/* A daemon that may pin as much as it likes, and has built the kernels that it starts with. */
static struct daemon *start_with(struct faults **faults)
{
    require_simulator();
    *faults = faults_offer(&(struct faults){0});
    struct daemon *daemon = daemon_start(NULL);
    unsetenv("SCAND_SIM_FAULTS");
    struct peer peer;
    peer_open(&peer, daemon->socket);
    CHECK_SOON(peer_status(&peer)->kernels->ready >= 4, "its kernels are not built");
    close(peer.socket);
    return daemon;
}

TEST(a_buffer_whose_later_piece_fails_leaves_none_of_them)
{
    enum { OUT_OF_MEMORY = 2 };
    struct faults *faults;
    scand_client *client = daemon_connect(start_with(&faults));
    long usual = faults->driver_holdings, creations = 0;
    faults->cuda_error = OUT_OF_MEMORY;
    for (long call = 1; strcmp(faults->failed_call, "cuMemsetD8Async") != 0; call++) {
        scand_buffer *buffer;
        faults->countdown[FAULT_IN_DRIVER] = call;
        if (scand_buffer_create(client, SCAND_DEVICE, MAP_PIECE + 1, &buffer, NULL) == 0) {
            CHECK(strcmp(faults->failed_call, "cuMemRelease") == 0, "%s failed unnoticed",
                  faults->failed_call);
            scand_buffer_destroy(buffer);
        }
        creations += strcmp(faults->failed_call, "cuMemCreate") == 0;
        CHECK_SOON(faults->driver_holdings == usual, "something is left after %s", faults->failed_call);
    }
    CHECK(creations == 2, "it has %ld pieces", creations);
    munmap(faults, sizeof *faults);
}

/* The simulated driver has no lock, so what waits here waits in the daemon, where it holds up no launch. */
TEST(while_a_buffer_is_unpinned_other_slow_calls_and_long_slices_wait_and_ordinary_jobs_do_not)
{
    enum { COUNT = 100 };
    struct faults *faults;
    struct daemon *daemon = start_with(&faults);
    scand_client *clients[] = {daemon_connect(daemon), daemon_connect(daemon), daemon_connect(daemon),
                               daemon_connect(daemon)};
    enum { LEAVER, ORDINARY, COSTLY, NEWCOMER };
    int32_t *x[COUNT_OF(clients)];
    scand_job jobs[COUNT_OF(clients)];
    scand_error err;
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        x[i] = random_ints(clients[i], 2 * (size_t)COUNT);
        jobs[i] = sum_job(1, x[i], x[i] + COUNT, COUNT);
    }
    scand_op *op;
    REQUIRE_OK(
        scand_op_create(clients[COSTLY], "costly.c", costly_source(50), strlen(costly_source(50)), &op, &err),
        err);
    jobs[COSTLY].op = op;
    jobs[COSTLY].in.type = jobs[COSTLY].out.type = 0;
    jobs[COSTLY].extents[0] = 2;
    for (int i = LEAVER; i < NEWCOMER; i++)
        REQUIRE_OK(scand_run(clients[i], &jobs[i], NULL, &err), err);

    snprintf(faults->stalled_call, sizeof faults->stalled_call, "cuMemHostUnregister");
    faults->stalls = true;
    scand_free(x[LEAVER]);
    CHECK_SOON(faults->has_stalled, "the buffer is not unpinned");
    for (int i = COSTLY; i <= NEWCOMER; i++)
        REQUIRE(scand_submit(clients[i], &jobs[i], 1, &err) == 1);
    test_random_bytes(x[ORDINARY], COUNT * sizeof(int32_t));
    REQUIRE_OK(scand_run(clients[ORDINARY], &jobs[ORDINARY], NULL, &err), err);
    CHECK(is_running_sum(x[ORDINARY], x[ORDINARY] + COUNT, COUNT), "a wrong sum");
    scand_result result;
    for (int i = COSTLY; i <= NEWCOMER; i++)
        CHECK(scand_reap(clients[i], &result, 1, 200, &err) == 0, "job %d did not wait", i);
    faults->stalls = false;
    for (int i = COSTLY; i <= NEWCOMER; i++)
        CHECK(scand_reap(clients[i], &result, 1, 60000, &err) == 1 && result.error.code == 0,
              "job %d did not end well", i);
    munmap(faults, sizeof *faults);
}
