/* Each limit refuses what is past it and names its flag, and all that was charged is refunded. */
#include <fcntl.h>
#include <sys/resource.h>

#include "tests/e2e/accounts.h"
#include "tests/support/command.h"

static bool holds_only_itself(struct peer *peer)
{
    const Wire__Status *status = peer_status(peer);
    bool is_clear = status->n_users == 1 && status->n_clients == 1;
    for (size_t i = 0; i < status->n_quotas; i++)
        is_clear &= status->quotas[i]->used == (strcmp(status->quotas[i]->name, "connections") == 0);
    return is_clear;
}

static void check_accounts_are_clear(const struct daemon *daemon)
{
    struct peer peer;
    peer_open(&peer, daemon->socket);
    CHECK_SOON(holds_only_itself(&peer), "something is still charged");
    close(peer.socket);
}

static scand_error create(struct peer *peer, uint64_t name, uint32_t where, uint64_t size)
{
    return peer_create(peer, name, where, size,
                       where == SCAND_HOST ? peer_memfd(size, size, F_SEAL_SHRINK) : -1);
}

/* The limits are of 2, 3 and 4 such buffers. */
static void check_buffer_limits(const char *word, const char *const limits[3], uint32_t where)
{
    char flags[3][32];
    snprintf(flags[0], sizeof flags[0], "--client-%s-limit", word);
    snprintf(flags[1], sizeof flags[1], "--user-%s-limit", word);
    snprintf(flags[2], sizeof flags[2], "--%s-limit", word);
    struct daemon *daemon = daemon_start(flags[0], limits[0], flags[1], limits[1], flags[2], limits[2], NULL);
    struct peer peers[3];
    for (int i = 0; i < 3; i++)
        peer_as(i < 2 ? ALICE : BOB, peer_open, &peers[i], daemon);

    REQUIRE(create(&peers[0], 1, where, MIB).code == 0);
    for (int i = 0; i < 3; i++) {
        REQUIRE(create(&peers[i], 2, where, MIB).code == 0);
        scand_error err = create(&peers[i], 3, where, MIB);
        CHECK_ERROR(err, SCAND_ERR_LIMIT, flags[i]);
    }
    for (int i = 0; i < 3; i++) {
        peer_destroy(&peers[i], 2);
        scand_error err = create(&peers[i], 3, where, MIB);
        CHECK(err.code == 0, "%s", err.message);
    }
    for (int i = 0; i < 3; i++)
        close(peers[i].socket);
    check_accounts_are_clear(daemon);
}

TEST(buffers_and_their_bytes_are_limited_for_a_connection_a_user_and_the_daemon)
{
    skip_unless_on_cpu();
    skip_unless_users_can_change();
    static const char *const bytes[] = {"2M", "3M", "4M"}, *const counts[] = {"2", "3", "4"};
    check_buffer_limits("map", bytes, SCAND_HOST);
    check_buffer_limits("map", bytes, SCAND_DEVICE);
    check_buffer_limits("device", bytes, SCAND_DEVICE);
    check_buffer_limits("buffer", counts, SCAND_HOST);
}

TEST(a_buffer_that_fails_is_not_charged)
{
    struct daemon *daemon = daemon_start("--user-device-limit", "1M", "--client-device-limit", "none",
                                         "--client-map-limit", "1M", NULL);
    struct peer peer;
    peer_open(&peer, daemon->socket);
    scand_error err = create(&peer, 1, SCAND_DEVICE, MIB + 1);
    CHECK_ERROR(err, SCAND_ERR_LIMIT, "--user-device-limit is 1048576 bytes, and this user has 0");
    err = create(&peer, 1, SCAND_MAPPABLE, UINT64_MAX);
    CHECK_ERROR(err, SCAND_ERR_LIMIT, "--user-device-limit");
    err = create(&peer, 1, SCAND_HOST, MIB + 1);
    CHECK_ERROR(err, SCAND_ERR_LIMIT, "--client-map-limit");
    err = peer_create(&peer, 1, SCAND_HOST, 1024 * GIB, peer_memfd(1024 * GIB, 0, F_SEAL_SHRINK));
    CHECK_ERROR(err, SCAND_ERR_LIMIT, "--client-map-limit"); /* allocating it would be bad advice */
    err = peer_create(&peer, 1, SCAND_HOST, MIB, peer_memfd(MIB, 0, F_SEAL_SHRINK));
    CHECK_ERROR(err, SCAND_ERR_INVALID, "holes");
    err = peer_create(&peer, 1, SCAND_HOST, MIB, peer_memfd(MIB, MIB, F_SEAL_SHRINK | F_SEAL_WRITE));
    CHECK_ERROR(err, SCAND_ERR_INVALID, "cannot map");
    CHECK_SOON(holds_only_itself(&peer), "something is charged");
    CHECK(create(&peer, 1, SCAND_DEVICE, MIB).code == 0, "a buffer that just fits is refused");
    close(peer.socket);
    check_accounts_are_clear(daemon);
}

/* A client with a host buffer of 1 MiB, and a limit of 2 MiB on whatever its temporaries count towards. */
struct cramped {
    const char *flag;
    struct daemon *daemon;
    scand_client *client;
    scand_buffer *buffer;
};

static struct cramped cramp(void)
{
    struct cramped it = {.flag = test_engine() == SCAND_ENGINE_CPU ? "--client-map-limit"
                                                                   : "--client-device-limit"};
    it.daemon = daemon_start(it.flag, "2M", NULL);
    scand_error err;
    REQUIRE_OK(scand_connect(it.daemon->socket, &it.client, &err), err);
    REQUIRE_OK(scand_buffer_create(it.client, SCAND_HOST, MIB, &it.buffer, &err), err);
    return it;
}

/* A u8 holds the positions in a segment, but not those in the line, which must wait in a temporary. */
static int find_reverse_positions(const struct cramped *it, uint64_t count, scand_error *err)
{
    uint8_t *in = scand_buffer_data(it->buffer), *out = in + count;
    test_random_bytes(in, count);
    memset(out, 0xee, count);
    scand_job job = {.op = SCAND_ARGMAX,
                     .flags = SCAND_REVERSE,
                     .engine = test_engine(),
                     .in = {.buffer = it->buffer, .type = SCAND_U8},
                     .out = {.buffer = it->buffer, .offset = count, .type = SCAND_U8},
                     .extents = {count},
                     .segment_length = 2};
    int status = scand_run(it->client, &job, NULL, err);
    for (uint64_t i = 0; i < count; i += 2)
        REQUIRE(out[i] == (status < 0 ? 0xee : in[i + 1] > in[i]) && out[i + 1] == (status < 0 ? 0xee : 1));
    return status;
}

static long peak_resident_kib(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

TEST(a_host_buffer_past_the_limit_is_refused_before_it_takes_its_memory)
{
    scand_client *client = daemon_connect(daemon_start("--map-limit", "64M", NULL));
    long before = peak_resident_kib();
    scand_error err;
    REQUIRE(!scand_alloc(client, (size_t)before * KIB + 512 * MIB, &err));
    CHECK_ERROR(err, SCAND_ERR_LIMIT, "map-limit");
    CHECK(peak_resident_kib() < before + (256L << 10), "it took %ld KiB", peak_resident_kib() - before);
    CHECK(scand_alloc(client, 32 * MIB, &err), "%s", err.message);
}

TEST(a_jobs_temporary_is_charged_while_it_runs)
{
    struct cramped it = cramp();
    scand_error err;
    CHECK(find_reverse_positions(&it, MIB / 2, &err) < 0, "a temporary of 4 MiB was allowed");
    CHECK_ERROR(err, SCAND_ERR_LIMIT, "the job needs a temporary array");
    CHECK_ERROR(err, SCAND_ERR_LIMIT, it.flag);
    for (int i = 0; i < 4; i++)
        REQUIRE_OK(find_reverse_positions(&it, MIB / 8, &err), err);
    scand_disconnect(it.client);
    check_accounts_are_clear(it.daemon);
}

/* The groups are the even and the odd places, and every element is 1. */
static int scan_by_groups(const struct cramped *it, uint64_t count, uint64_t groups, scand_error *err)
{
    uint8_t *in = scand_buffer_data(it->buffer), *keys = in + count, *out = keys + count;
    for (uint64_t i = 0; i < count; i++)
        in[i] = 1, keys[i] = i % 2, out[i] = 0xee;
    scand_job job = {.engine = test_engine(),
                     .in = {.buffer = it->buffer, .type = SCAND_U8},
                     .groups = {.buffer = it->buffer, .offset = count, .type = SCAND_U8},
                     .out = {.buffer = it->buffer, .offset = 2 * count},
                     .extents = {count},
                     .segment_count = groups};
    int status = scand_run(it->client, &job, NULL, err);
    for (uint64_t i = 0; i < count; i++)
        REQUIRE(out[i] == (status < 0 ? 0xee : (uint8_t)(i / 2 + 1)));
    return status;
}

TEST(a_job_by_groups_that_cannot_have_its_temporaries_names_the_limit)
{
    struct cramped it = cramp();
    scand_error err;
    const uint64_t too_large[][2] = {{MIB / 3, 5000}, {100, 1ULL << 31}};
    for (size_t i = 0; i < 2 * COUNT_OF(too_large); i++) {
        CHECK(scan_by_groups(&it, too_large[i / 2][0], too_large[i / 2][1], &err) < 0, "job %zu was allowed",
              i);
        CHECK_ERROR(err, SCAND_ERR_LIMIT, it.flag);
        REQUIRE_OK(scan_by_groups(&it, 32 * KIB, 5000, &err), err);
    }
    scand_disconnect(it.client);
    check_accounts_are_clear(it.daemon);
}

TEST(memory_that_the_machine_lacks_fails_one_request)
{
    struct daemon *daemon = daemon_start("--device-limit", "none", NULL);
    struct peer peer;
    peer_open(&peer, daemon->socket);
    scand_error err = create(&peer, 1, SCAND_DEVICE, UINT64_MAX / 2);
    CHECK_ERROR(err, SCAND_ERR_NO_MEMORY, "9223372036854775807 bytes");
    err = create(&peer, 1, SCAND_MAPPABLE, UINT64_MAX);
    CHECK_ERROR(err, SCAND_ERR_NO_MEMORY, "18446744073709551615 bytes");
    CHECK_SOON(peer_sees_used(&peer, "device_bytes") == 0, "it is charged");
    peer_check_works(&peer);
    close(peer.socket);
}

TEST(every_limit_has_a_default_and_those_on_bytes_are_nearly_all_of_the_wider_one)
{
    struct peer peer;
    peer_open(&peer, daemon_start("--map-limit", "8T", "--user-pin-limit", "1M", NULL)->socket);
    const Wire__Status *status = peer_status(&peer);
    for (size_t i = 0; i < status->n_quotas; i++) {
        const Wire__Quota *quota = status->quotas[i];
        CHECK(quota->limit < UINT64_MAX / 2 && quota->user_limit <= quota->limit, "%s", quota->name);
        uint64_t wanted = strcmp(quota->name, "pinned_bytes") == 0 ? MIB : quota->limit * 99 / 100;
        CHECK(!quota->is_bytes || (quota->user_limit == wanted && quota->client_limit == wanted * 99 / 100),
              "%s", quota->name);
    }
    scand_error err = create(&peer, 1, SCAND_DEVICE, UINT64_MAX / 2);
    CHECK_ERROR(err, SCAND_ERR_LIMIT,
                test_is_simulated() ? "scand's --device-limit is 3221225472 bytes"
                                    : "scand's --device-limit");
    close(peer.socket);
}

TEST(a_large_or_mappable_buffer_is_charged_its_whole_granules)
{
    if (!test_is_simulated())
        test_skip("it needs the simulator, whose granules are known");
    struct daemon *daemon = daemon_start("--client-device-limit", "3M", NULL);
    struct peer peer;
    peer_open(&peer, daemon->socket);
    REQUIRE(create(&peer, 1, SCAND_MAPPABLE, 1).code == 0);
    scand_error err = create(&peer, 2, SCAND_MAPPABLE, 1);
    CHECK_ERROR(err, SCAND_ERR_LIMIT, "--client-device-limit");
    CHECK(peer_sees_used(&peer, "device_bytes") == 2 * MIB, "it is not charged one granule");
    peer_destroy(&peer, 1);
    REQUIRE(create(&peer, 1, SCAND_DEVICE, MIB + 1).code == 0 &&
            create(&peer, 2, SCAND_DEVICE, 100).code == 0);
    CHECK(peer_sees_used(&peer, "device_bytes") == 2 * MIB + 100, "plain buffers are charged wrongly");
    close(peer.socket);
    check_accounts_are_clear(daemon);
}

TEST(a_buffer_past_a_pin_limit_is_bounced)
{
    if (test_engine() != SCAND_ENGINE_GPU)
        test_skip("only the GPU engine pins");
    enum { BYTES = 64 * 1024 };
    struct daemon *daemon = daemon_start("--client-pin-limit", "64K", "--user-pin-limit", "128K", NULL);
    struct peer peers[3];
    for (uint64_t i = 0; i < 3; i++) {
        peer_open(&peers[i], daemon->socket);
        for (uint64_t name = 1; name <= 2; name++) {
            struct peer_buffer buffer = peer_buffer_create(&peers[i], name, BYTES / sizeof(uint32_t));
            peer_send_scans(&peers[i], &buffer, 0, 1);
            peer_check_results(&peers[i], 0, 1);
            peer_buffer_check(&buffer, 1);
        }
        uint64_t pinned = peer_sees_used(&peers[i], "pinned_bytes");
        CHECK(pinned == min_u64(i + 1, 2) * BYTES, "%zu bytes are pinned", (size_t)pinned);
    }
    const Wire__Status *status = peer_status(&peers[0]);
    CHECK(status->n_engines == 2 && status->engines[1]->jobs == 6, "the GPU's jobs are miscounted");
    CHECK(status->kernels->ready > 0 && status->kernels->compiled + status->kernels->from_disk > 0,
          "its kernel is not counted");
    for (int i = 0; i < 3; i++)
        close(peers[i].socket);
    check_accounts_are_clear(daemon);
}

TEST(operators_are_limited_and_a_refused_file_is_not_charged)
{
    skip_unless_on_cpu();
    static const char source[] = "int combine(int a, int b) { return a + b; }";
    struct daemon *daemon = daemon_start("--user-operator-limit", "1", NULL);
    scand_client *first, *second;
    scand_op *op, *other;
    scand_error err;
    REQUIRE_OK(scand_connect(daemon->socket, &first, &err), err);
    REQUIRE_OK(scand_connect(daemon->socket, &second, &err), err);
    REQUIRE(scand_op_create(first, "cut.c", source, 10, &op, &err) == SCAND_ERR_INVALID);
    REQUIRE_OK(scand_op_create(first, "sum.c", source, strlen(source), &op, &err), err);
    REQUIRE(scand_op_create(second, "sum.c", source, strlen(source), &other, &err) < 0);
    CHECK_ERROR(err, SCAND_ERR_LIMIT, "--user-operator-limit");
    scand_op_destroy(op);
    REQUIRE_OK(scand_op_create(first, "sum.c", source, strlen(source), &op, &err), err);
    scand_disconnect(first);
    scand_disconnect(second);
    check_accounts_are_clear(daemon);
}

TEST(jobs_past_a_users_limit_fail_in_their_turn_and_the_others_run)
{
    skip_unless_on_cpu();
    enum { FREE = 16, LIMIT = 32 };
    struct daemon *daemon = daemon_start("--user-job-limit", "32", "--client-job-limit", "100", NULL);
    struct peer peer;
    peer_open(&peer, daemon->socket);
    CHECK(peer.max_in_flight == 100, "the welcome allows %u jobs", peer.max_in_flight);
    struct peer_buffer buffer = peer_buffer_create(&peer, 1, 10000); /* not brief */
    for (int round = 0; round < 3; round++) {
        peer_send_scans(&peer, &buffer, 0, PACKET_MAX_ITEMS); /* in one packet, so none ends meanwhile */
        peer_check_results(&peer, 0, FREE + LIMIT);
        for (uint64_t id = FREE + LIMIT; id < PACKET_MAX_ITEMS; id++) {
            struct peer_result result = peer_result(&peer);
            CHECK(result.id == id, "a result is out of order");
            CHECK_ERROR(result.error, SCAND_ERR_LIMIT, "--user-job-limit");
        }
    }
    peer_buffer_check(&buffer, 3 * (FREE + LIMIT));
    close(peer.socket);
    check_accounts_are_clear(daemon);
}

TEST(the_library_keeps_to_a_connections_limit_on_jobs)
{
    skip_unless_on_cpu();
    enum { COUNT = 1 << 20 };
    scand_client *client = daemon_connect(daemon_start("--client-job-limit", "1", NULL));
    int32_t *x = random_ints(client, COUNT), *y = random_ints(client, COUNT);
    scand_job jobs[] = {sum_job(0, x, y, COUNT), sum_job(1, x, y, COUNT)};
    scand_result result;
    scand_error err;
    CHECK(scand_submit(client, jobs, 2, &err) == 1, "it did not take just one job");
    CHECK(scand_reap(client, &result, 1, -1, &err) == 1 && is_running_sum(x, y, COUNT), "a wrong sum");
}

TEST(a_connection_past_a_limit_is_told_which_and_later_gets_in)
{
    skip_unless_on_cpu();
    skip_unless_users_can_change();
    struct daemon *daemon = daemon_start("--user-connection-limit", "2", "--connection-limit", "4", NULL);
    struct peer watcher, peers[3], extra;
    peer_open(&watcher, daemon->socket);
    CHECK_SOON(holds_only_itself(&watcher), "an earlier connection is still charged");
    peer_as(ALICE, peer_open, &peers[0], daemon);
    peer_as(ALICE, peer_open, &peers[1], daemon);
    peer_as(ALICE, peer_connect, &extra, daemon);
    peer_check_farewell(&extra, SCAND_ERR_LIMIT, "--user-connection-limit is 2");
    peer_as(BOB, peer_open, &peers[2], daemon);
    scand_client *client;
    scand_error err;
    REQUIRE(scand_connect(daemon->socket, &client, &err) < 0);
    CHECK_ERROR(err, SCAND_ERR_LIMIT, "--connection-limit is 4");

    for (int i = 0; i < 3; i++)
        close(peers[i].socket);
    CHECK_SOON(holds_only_itself(&watcher), "a connection is still charged");
    peer_check_served(daemon->socket);
    close(watcher.socket);
}

TEST(a_connection_that_never_says_hello_is_closed_and_an_idle_one_is_not)
{
    skip_unless_on_cpu();
    struct daemon *daemon = daemon_start("--hello-timeout", "1", NULL);
    struct peer idle, silent[4];
    peer_open(&idle, daemon->socket);
    usleep(100000); /* so that the timer must be set again for them */
    uint64_t start = now_ns();
    for (size_t i = 0; i < COUNT_OF(silent); i++)
        peer_connect(&silent[i], daemon->socket);
    for (size_t i = 0; i < COUNT_OF(silent); i++) {
        peer_check_farewell(&silent[i], SCAND_ERR_LIMIT, "--hello-timeout");
        CHECK(ms_since(start) >= 950, "it was closed after only %zu ms", (size_t)ms_since(start));
    }
    peer_check_works(&idle);
    close(idle.socket);
    check_accounts_are_clear(daemon);
}

TEST(a_limit_is_a_number_a_percentage_or_none)
{
    CHECK_PRINTS("scand --user-map-limit none --buffer-limit 4K --user-pin-limit 50% --version",
                 "scand " SCAND_VERSION);
    CHECK_REFUSES("scand --client-buffer-limit -1 --version", 2,
                  "--client-buffer-limit takes none, or a number");
    CHECK_REFUSES("scand --client-map-limit 101% --version", 2, "--client-map-limit takes from 1% to 100%");
    CHECK_REFUSES("scand --map-limit 50% --version", 2, "--map-limit takes none, or a number");
    CHECK_REFUSES("scand --client-job-limit 0 --version", 2, "--client-job-limit must be at least 1");
    CHECK_REFUSES("scand --client-connection-limit 1 --version", 2, "unknown option");
    CHECK_REFUSES("scand --hello-timeout 0 --version", 2, "--hello-timeout takes a number from 1");
}
