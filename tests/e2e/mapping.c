/* Device buffers mapped into the client's own CUDA context, on the real driver or the simulated one. */
#include <fcntl.h>
#include <sys/resource.h>

#include "tests/e2e/own_context.h"
#include "tests/e2e/patient.h"
#include "tests/e2e/protocol_peer.h"
#include "tests/support/command.h"
#include "tests/support/process.h"

enum { COUNT = 30011, SIZE = COUNT * sizeof(int32_t), GRANULE = 2 << 20 };

static struct daemon *simulated_daemon(void)
{
    require_simulator();
    return daemon_shared();
}

/* How many of the simulator's shareable allocations the process maps or has open. */
static int holds(pid_t pid)
{
    char command[128];
    snprintf(command, sizeof command, "(cat /proc/%d/maps; ls -l /proc/%d/fd) 2>&1 | grep -c sim-gpu", pid,
             pid);
    return (int)strtol(command_run(command)->out, NULL, 10);
}

static scand_buffer *create(scand_client *client, uint32_t where, uint64_t size)
{
    scand_error err;
    scand_buffer *buffer;
    REQUIRE_OK(scand_buffer_create(client, where, size, &buffer, &err), err);
    return buffer;
}

static void *map(scand_buffer *buffer)
{
    scand_error err;
    void *pointer = NULL;
    REQUIRE_OK(scand_buffer_map(buffer, &pointer, &err), err);
    return pointer;
}

static scand_error refusal_to_map(scand_buffer *buffer)
{
    scand_error err = {0};
    void *pointer = NULL;
    CHECK(scand_buffer_map(buffer, &pointer, &err) == err.code && !pointer, "a wrong status, or a pointer");
    return err;
}

#define CHECK_UNMAPPABLE(buffer, code, words)     \
    do {                                          \
        scand_error why = refusal_to_map(buffer); \
        CHECK_ERROR(why, code, words);            \
    } while (0)

GPU_TEST(a_mapped_buffer_is_written_here_scanned_there_and_read_here, daemon_shared())
{
    make_context();
    scand_error err;
    scand_client *client = daemon_connect(it);
    scand_buffer *buffer = create(client, SCAND_MAPPABLE, GRANULE + SIZE);
    uint8_t *device = map(buffer);
    CHECK(map(buffer) == device, "a second call gave another pointer");
    scand_job job = {.in = {buffer, .type = SCAND_I32}, .out = {buffer, GRANULE}, .extents = {COUNT}};
    for (int round = 0; round < 2; round++) {
        int32_t *x = random_ints(client, COUNT), *y = random_ints(client, COUNT);
        own_copy(device, x, SIZE);
        REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
        own_copy(y, device + GRANULE, SIZE);
        CHECK(is_running_sum(x, y, COUNT), "the sums are wrong in round %d", round);
    }
}

GPU_TEST(all_that_a_mapping_shows_is_zeros_even_past_the_size, daemon_shared())
{
    make_context();
    static uint8_t bytes[GRANULE], zeros[GRANULE];
    scand_client *client = daemon_connect(it);
    for (uint64_t size = 0; size < 3; size++) {
        scand_buffer *buffer = create(client, SCAND_MAPPABLE, size);
        memset(bytes, 0xee, GRANULE);
        own_copy(bytes, map(buffer), GRANULE);
        CHECK(memcmp(bytes, zeros, GRANULE) == 0, "a buffer of %d bytes shows more than zeros", (int)size);
        own_copy(map(buffer), memset(bytes, 0xee, GRANULE), GRANULE);
        scand_buffer_destroy(buffer);
    }
}

GPU_TEST(mapping_needs_a_mappable_buffer, daemon_shared())
{
    scand_client *client = daemon_connect(it);
    CHECK_UNMAPPABLE(NULL, SCAND_ERR_INVALID, "buffer is NULL");
    CHECK_UNMAPPABLE(create(client, SCAND_HOST, SIZE), SCAND_ERR_INVALID, "not created as SCAND_MAPPABLE");
    CHECK_UNMAPPABLE(create(client, SCAND_DEVICE, SIZE), SCAND_ERR_INVALID, "not created as SCAND_MAPPABLE");
}

static void *current_context(void)
{
    void *context = NULL;
    REQUIRE(((int (*)(void **))driver("cuCtxGetCurrent", 4000))(&context) == 0);
    return context;
}

GPU_TEST(a_thread_without_a_context_is_given_the_primary_one, daemon_shared())
{
    scand_client *client = daemon_connect(it);
    scand_buffer *buffer = create(client, SCAND_MAPPABLE, SIZE);
    void *device = map(buffer), *given = current_context();
    int32_t *x = random_ints(client, COUNT), *y = random_ints(client, COUNT);
    own_copy(device, x, SIZE);
    own_copy(y, device, SIZE);
    CHECK(memcmp(x, y, SIZE) == 0, "the mapping does not hold what was written");
    make_context();
    CHECK(given == current_context(), "the context is not the primary one");

    set_context(NULL);
    CHECK(map(buffer) == device && current_context() == given, "a second call did otherwise");
}

GPU_TEST(a_mapping_lasts_until_it_is_destroyed_and_no_longer, simulated_daemon())
{
    make_context();
    scand_error err;
    scand_client *client;
    REQUIRE_OK(scand_connect(it->socket, &client, &err), err);
    scand_buffer *first = create(client, SCAND_MAPPABLE, SIZE);
    map(first);
    map(create(client, SCAND_MAPPABLE, SIZE));
    CHECK(holds(getpid()) == 2 && holds(it->pid) >= 2, "two buffers are not two mappings");
    scand_buffer_destroy(first);
    CHECK(holds(getpid()) == 1, "destroying did not unmap");
    scand_disconnect(client);
    CHECK(holds(getpid()) == 0, "disconnecting did not unmap");
    CHECK_SOON(holds(it->pid) == 0, "the daemon kept the memory");
}

GPU_TEST(a_failure_to_map_names_its_cause_and_leaves_nothing, simulated_daemon())
{
    make_context();
    scand_buffer *buffer = create(daemon_connect(it), SCAND_MAPPABLE, SIZE);
    int descriptors = process_descriptor_count(getpid());
    setenv("SCAND_SIM_UUID", "another GPU", 1);
    CHECK_UNMAPPABLE(buffer, SCAND_ERR_INVALID, "on device 0, and the buffer is on another");
    set_context(NULL);
    CHECK_UNMAPPABLE(buffer, SCAND_ERR_INVALID, "cannot see the buffer's GPU, whose UUID starts 73696d75");
    unsetenv("SCAND_SIM_UUID");

    const char *const calls[] = {"cuInit",
                                 "cuDeviceGetCount",
                                 "cuDeviceGet",
                                 "cuDeviceGetUuid",
                                 "cuDevicePrimaryCtxRetain",
                                 "cuCtxSetCurrent",
                                 "cuMemImportFromShareableHandle",
                                 "cuMemAddressReserve",
                                 "cuMemMap",
                                 "cuMemSetAccess"};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        char failure[64];
        snprintf(failure, sizeof failure, "%s:999", calls[i]);
        setenv("SCAND_SIM_FAIL", failure, 1);
        CHECK_UNMAPPABLE(buffer, SCAND_ERR_GPU, calls[i]);
    }
    unsetenv("SCAND_SIM_FAIL");

    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){1, limit.rlim_max});
    CHECK_UNMAPPABLE(buffer, SCAND_ERR_SYSTEM, "too many open files");
    setrlimit(RLIMIT_NOFILE, &limit);

    CHECK(holds(getpid()) == 0 && process_descriptor_count(getpid()) == descriptors, "something was left");
    map(buffer);
}

TEST(a_daemon_that_cannot_make_or_export_mappable_memory_says_why_and_keeps_none)
{
    require_simulator();
    const char *const calls[] = {"cuMemSetAccess", "cuMemExportToShareableHandle"};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        char failure[64];
        snprintf(failure, sizeof failure, "%s:2", calls[i]);
        setenv("SCAND_SIM_FAIL", failure, 1);
        struct daemon *daemon = daemon_start(NULL);
        unsetenv("SCAND_SIM_FAIL");

        scand_error err = {0};
        scand_buffer *buffer = NULL;
        if (scand_buffer_create(daemon_connect(daemon), SCAND_MAPPABLE, SIZE, &buffer, &err) == 0)
            err = refusal_to_map(buffer);
        CHECK_ERROR(err, SCAND_ERR_NO_MEMORY, calls[i]);
        scand_buffer_destroy(buffer);
        CHECK_SOON(holds(daemon->pid) == 0, "memory was kept after %s failed", calls[i]);
    }
}

TEST(a_mappable_buffer_serves_jobs_with_or_without_cuda)
{
    scand_error err = {0};
    scand_client *client = daemon_connect(daemon_shared());
    scand_buffer *buffer;
    scand_buffer_create(client, SCAND_MAPPABLE, UINT64_MAX, &buffer, &err);
    CHECK_ERROR(err, SCAND_ERR_LIMIT, "no room for 18446744073709551615 more");

    buffer = create(client, SCAND_MAPPABLE, SIZE);
    int32_t *x = random_ints(client, COUNT), *y = random_ints(client, COUNT);
    scand_job scan = sum_job(0, x, y, COUNT), copy = scan;
    copy.kind = SCAND_COPY;
    copy.in = scan.out = (scand_array){buffer, .type = SCAND_I32};
    REQUIRE_OK(scand_run(client, &scan, NULL, &err), err);
    REQUIRE_OK(scand_run(client, &copy, NULL, &err), err);
    CHECK(is_running_sum(x, y, COUNT), "the sums are wrong");

    if (test_engine() != SCAND_ENGINE_GPU)
        CHECK_UNMAPPABLE(buffer, SCAND_ERR_NO_GPU, "the daemon has no GPU");
}

static void ask_for_export(struct peer *peer, uint64_t buffer)
{
    Wire__ExportBuffer export = WIRE__EXPORT_BUFFER__INIT;
    export.buffer = buffer;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.export_buffer = &export;
    peer_send(peer, &request, -1);
}

/* Waits until the daemon has answered so many exports, reading none. It obeys a connection's requests for
 * buffers in order, so it has once it has mapped a host buffer that was asked for after them. */
static void pile_up_exports(struct peer *peer, const struct daemon *daemon, int count)
{
    CHECK_SOON(peer_mapping_count(daemon->pid) == 0, "an earlier test's memory is still there");
    for (int i = 0; i < count; i++)
        ask_for_export(peer, 1);
    Wire__CreateBuffer creation = WIRE__CREATE_BUFFER__INIT;
    creation.buffer = 2;
    creation.size = SIZE;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.create_buffer = &creation;
    int fd = peer_memfd(SIZE, SIZE, F_SEAL_SHRINK);
    peer_send(peer, &request, fd);
    close(fd);
    CHECK_SOON(peer_mapping_count(daemon->pid) == 1, "the daemon stopped obeying");
}

TEST(a_client_that_does_not_read_is_sent_only_16_descriptors)
{
    enum { ASKED = 60 };
    struct daemon *daemon = simulated_daemon();
    struct peer peer;
    peer_open(&peer, daemon->socket);
    REQUIRE(peer_create(&peer, 1, SCAND_MAPPABLE, SIZE, -1).code == 0);

    pile_up_exports(&peer, daemon, ASKED);
    for (int i = 0; i < 40; i++) { /* the last few may be answered only now */
        scand_error err = peer_result(&peer).error;
        if (i < 16)
            CHECK(err.code == 0, "export %d: %s", i, err.message);
        else
            CHECK_ERROR(err, SCAND_ERR_LIMIT, "yet to receive 16");
    }
    for (int i = 40; i <= ASKED; i++)
        peer_result(&peer);

    ask_for_export(&peer, 1);
    CHECK(peer_result(&peer).error.code == 0, "reading did not lift the limit");
    ask_for_export(&peer, 3);
    scand_error err = peer_result(&peer).error;
    CHECK_ERROR(err, SCAND_ERR_INVALID, "no buffer 3");

    for (int i = 0; i < ASKED; i++)
        ask_for_export(&peer, 1);
    close(peer.socket);
    CHECK_SOON(holds(daemon->pid) == 0, "the daemon kept the memory of a client that left");
}
