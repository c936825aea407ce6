/* With default settings, nothing that one legal client does stops another. */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/syscall.h>
#include <time.h>

#include "tests/e2e/accounts.h"
#include "tests/e2e/rudeness.h"
#include "tests/support/process.h"

/* ---- Descriptors ---- */

/* The lingering socket is the only descriptor in its packet, the second, or amid or after many. The daemon is
 * frozen meanwhile, so that its close is the last. */
TEST(descriptors_whose_close_blocks_hold_up_nobody_else)
{
    skip_unless_on_cpu();
    raise_descriptor_limit();
    enum { RUDE = 400, MANY = 20 };
    static const struct {
        size_t count, place;
    } packets[] = {{1, 0}, {2, 1}, {MANY, 1}, {MANY, MANY - 1}};
    static struct peer peers[RUDE];
    int readers[RUDE];
    struct daemon *daemon = daemon_start(NULL);
    int usual = process_descriptor_count(daemon->pid);
    for (int i = 0; i < RUDE; i++)
        peer_open(&peers[i], daemon->socket);
    daemon_freeze(daemon);
    for (int i = 0; i < RUDE; i++) {
        struct lingerer lingerer = lingerer_create();
        int fds[MANY];
        for (size_t j = 0; j < MANY; j++)
            fds[j] = j == packets[i % 4].place ? lingerer.fd : STDERR_FILENO;
        peer_send_descriptors(&peers[i], fds, packets[i % 4].count);
        close(lingerer.fd);
        readers[i] = lingerer.reader;
    }
    kill(daemon->pid, SIGCONT);

    CHECK_SOON(process_thread_count(daemon->pid) > RUDE, "not every close has a thread");
    peer_check_served(daemon->socket);
    CHECK_SOON(process_descriptor_count(daemon->pid) <= usual + RUDE, "the descriptors behind one are kept");
    CHECK(process_thread_count(daemon->pid) > RUDE, "the closes ended before the other client was served");
    for (int i = 0; i < RUDE; i++) {
        close(readers[i]);
        close(peers[i].socket);
    }
    peer_check_recovered(daemon, usual);
}

TEST(a_close_that_blocks_does_not_keep_the_daemon_from_stopping)
{
    skip_unless_on_cpu();
    struct daemon *daemon = daemon_start(NULL);
    struct peer peer;
    peer_open(&peer, daemon->socket);
    daemon_freeze(daemon);
    struct lingerer lingerer = lingerer_create();
    peer_send_descriptors(&peer, &lingerer.fd, 1);
    close(lingerer.fd);
    kill(daemon->pid, SIGINT); /* the second signal spares the wait for jobs */
    kill(daemon->pid, SIGTERM);
    int status = daemon_signal(daemon, SIGCONT);
    CHECK(status == 0 && strstr(daemon_log(daemon), "exiting without it"), "it ended with status %#x: %s",
          (unsigned)status, daemon_log(daemon));
    close(lingerer.reader);
    close(peer.socket);
}

/* ---- Memory ---- */

TEST(a_lone_connection_can_have_nearly_all_memory_and_yet_leaves_room_for_the_next)
{
    skip_unless_on_cpu();
    const uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    struct daemon *daemon = daemon_start(NULL);
    scand_client *greedy = daemon_connect(daemon);
    uint64_t taken = take_all_memory(greedy, SCAND_DEVICE, NULL);
    CHECK(taken > memory / 100 * 97, "it got only %ju of %ju bytes", (uintmax_t)taken, (uintmax_t)memory);
    scand_error err;
    REQUIRE(!scand_alloc(greedy, MIB, &err));
    CHECK_ERROR(err, SCAND_ERR_LIMIT, "--client-map-limit is 99% of what the others leave");
    peer_check_served(daemon->socket);
}

TEST(a_connection_leaves_room_whatever_the_others_already_hold)
{
    skip_unless_on_cpu();
    struct daemon *daemon = daemon_start("--map-limit", "1G", NULL);
    scand_buffer *buffer;
    REQUIRE(scand_buffer_create(daemon_connect(daemon), SCAND_DEVICE, GIB / 2, &buffer, NULL) == 0);
    REQUIRE(take_all_memory(daemon_connect(daemon), SCAND_DEVICE, NULL) > GIB / 100 * 48);
    peer_check_served(daemon->socket);
}

TEST(a_users_connections_together_leave_room_for_other_users)
{
    skip_unless_on_cpu();
    skip_unless_users_can_change();
    struct daemon *daemon = daemon_start("--map-limit", "1G", "--user-map-limit", "75%", NULL);
    uint64_t taken = 0;
    for (int i = 0; i < 8; i++)
        taken += take_all_memory(daemon_connect(daemon), SCAND_DEVICE, NULL);
    CHECK(taken <= GIB / 4 * 3 && taken > GIB / 4 * 3 - MIB, "the user has %ju bytes", (uintmax_t)taken);
    struct peer other;
    peer_as(BOB, peer_open, &other, daemon);
    CHECK(peer_create(&other, 77, SCAND_DEVICE, GIB / 6, -1).code == 0, "the other user has too little room");
    scand_error err = peer_create(&other, 78, SCAND_DEVICE, GIB / 32, -1);
    CHECK_ERROR(err, SCAND_ERR_LIMIT, "--user-map-limit is 75% of what the others leave");
    close(other.socket);
}

/* The file has blocks enough, but some are past the buffer, or even past its own end. */
TEST(a_hole_anywhere_in_a_buffer_is_refused_and_the_daemon_has_paid_for_no_page)
{
    skip_unless_on_cpu();
    const off_t size = 10 * MIB, page = sysconf(_SC_PAGESIZE);
    struct peer peer;
    peer_open(&peer, daemon_shared()->socket);
    for (int round = 0; round < 8; round++) {
        int fd = peer_memfd(round % 2 ? size : 2 * size, size, F_SEAL_SHRINK);
        off_t hole = round < 2 ? size - page : (off_t)test_random_below(size / page) * page;
        off_t written = (off_t)test_random_below(size);
        struct stat before, after;
        char byte = 0;
        REQUIRE(fallocate(fd, FALLOC_FL_KEEP_SIZE, size, size) == 0 && pwrite(fd, "x", 1, written) == 1);
        scand_error err = peer_create(&peer, 1, SCAND_HOST, size, dup(fd));
        CHECK(err.code == 0, "%s", err.message);
        peer_destroy(&peer, 1);

        REQUIRE(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, hole, page) == 0 &&
                fstat(fd, &before) == 0);
        err = peer_create(&peer, 1, SCAND_HOST, size, dup(fd));
        CHECK_ERROR(err, SCAND_ERR_INVALID, "holes");
        REQUIRE(fstat(fd, &after) == 0 && pread(fd, &byte, 1, written) == 1);
        CHECK(after.st_blocks <= before.st_blocks, "the file has grown");
        CHECK(byte == 'x' || written / page == hole / page, "the file has lost its data");
        close(fd);
    }
    close(peer.socket);
}

/* On the GPU it is pinning that comes to the hole first. */
TEST(a_hole_that_is_punched_later_costs_the_daemon_no_page_and_ends_only_that_connection)
{
    int faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
    if (close(faults) < 0)
        test_skip("the system forbids userfaultfd");
    if (test_is_simulated())
        test_skip("the run on the CPU engine covers it");
    const off_t page = sysconf(_SC_PAGESIZE);
    struct daemon *daemon = daemon_start(NULL);
    struct peer neighbour, peer;
    peer_open(&neighbour, daemon->socket);
    for (off_t size = page; size <= (off_t)(16 * MIB); size *= 8) { /* from a brief job to a team's */
        peer_open(&peer, daemon->socket);
        int fd = peer_memfd(size, size, F_SEAL_SHRINK);
        REQUIRE(peer_create(&peer, 1, SCAND_HOST, size, dup(fd)).code == 0);
        off_t hole = (off_t)test_random_below(size / page) * page;
        struct stat before, after;
        REQUIRE(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, hole, size - hole) == 0 &&
                fstat(fd, &before) == 0);
        peer_send_scans(&peer, &(struct peer_buffer){.name = 1, size / sizeof(uint32_t)}, 0, 1);
        scand_error err = peer_result(&peer).error;
        CHECK_ERROR(err, SCAND_ERR_PROTOCOL, "a hole was punched");
        peer_check_farewell(&peer, SCAND_ERR_PROTOCOL, "a hole was punched");
        REQUIRE(fstat(fd, &after) == 0);
        CHECK(after.st_blocks == before.st_blocks, "the daemon has added pages to a file of %jd bytes",
              (intmax_t)size);
        close(fd);
        peer_check_works(&neighbour);
    }
    close(neighbour.socket);
}

/* Returns how many were taken. */
static unsigned load_bulky_operators(scand_client *client, unsigned most, scand_error *err)
{
    unsigned count = 0;
    for (scand_op *op; count < most; count++) {
        const char *source = bulky_source(count);
        if (scand_op_create(client, "bulky.c", source, strlen(source), &op, err) < 0)
            break;
    }
    return count;
}

TEST(an_operators_memory_is_charged_and_refunded)
{
    skip_unless_on_cpu();
    struct daemon *daemon = daemon_start("--client-map-limit", "8M", NULL);
    struct peer watcher;
    peer_open(&watcher, daemon->socket);
    scand_client *client;
    scand_error err = {0};
    REQUIRE_OK(scand_connect(daemon->socket, &client, &err), err);
    unsigned count = load_bulky_operators(client, 64, &err);
    CHECK(count >= 4 && count <= 16, "%u operators of about 1 MiB were taken", count);
    CHECK_ERROR(err, SCAND_ERR_LIMIT, "the operator takes memory: scand's --client-map-limit");
    scand_disconnect(client);
    CHECK_SOON(peer_sees_used(&watcher, "mapped_bytes") == 0, "they are still charged");
    close(watcher.socket);
}

TEST(the_daemons_memory_returns_after_a_burst_of_operators_and_jobs)
{
    skip_unless_on_cpu();
#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__
    test_skip("a sanitizer keeps freed memory");
#endif
    enum { FLOODS = 8, SPARE_KIB = 12 << 10 };
    struct daemon *daemon = daemon_start(NULL);
    scand_client *client, *stayer = daemon_connect(daemon);
    long usual = process_resident_kib(daemon->pid);
    scand_error err;
    REQUIRE_OK(scand_connect(daemon->socket, &client, &err), err);
    REQUIRE(load_bulky_operators(client, 48, &err) == 48);
    struct peer peers[FLOODS];
    for (int i = 0; i < FLOODS; i++) {
        peer_open(&peers[i], daemon->socket);
        peer_flood(&peers[i]);
    }
    scand_op *late; /* it lies above the rest in the heap */
    REQUIRE_OK(scand_op_create(stayer, "late.c", costly_source(VERY_COSTLY),
                               strlen(costly_source(VERY_COSTLY)), &late, &err),
               err);
    REQUIRE(process_resident_kib(daemon->pid) > usual + 4L * SPARE_KIB);

    scand_disconnect(client);
    for (int i = 0; i < FLOODS; i++)
        close(peers[i].socket);
    CHECK_SOON(process_resident_kib(daemon->pid) < usual + SPARE_KIB, "the daemon has kept %ld KiB",
               process_resident_kib(daemon->pid) - usual);
}

TEST(an_idle_client_lets_go_of_its_large_staging_buffers_and_of_the_thread_that_does_that)
{
    skip_unless_on_cpu();
    enum { SIDE = 1024, COUNT = SIDE * SIDE };
    struct daemon *daemon = daemon_start(NULL);
    scand_client *client = daemon_connect(daemon);
    struct peer watcher;
    peer_open(&watcher, daemon->socket);
    static int32_t x[COUNT], y[COUNT];
    test_random_bytes(x, sizeof x);
    scand_error err;
    REQUIRE_OK(scand_scan_array(client, NULL, x, SCAND_I32, y, 0, COUNT, &err), err);
    REQUIRE(process_mapping_count(getpid(), "memfd:scand") > 0);
    int mappings = process_mapping_count(getpid(), "memfd:scand"), threads = process_thread_count(getpid());

    CHECK_SOON(peer_sees_used(&watcher, "mapped_bytes") == sizeof(struct ring_memory),
               "the daemon still maps them");
    CHECK_SOON(process_mapping_count(getpid(), "memfd:scand") < mappings, "the client still maps them");
    CHECK_SOON(process_thread_count(getpid()) < threads, "the thread stays");
    REQUIRE_OK(scand_scan_array(client, NULL, y, SCAND_I32, x, 0, COUNT, &err), err);
    REQUIRE(is_running_sum(y, x, COUNT));
    close(watcher.socket);
}

/* ---- Time. It is the daemon's own use of the processor that is measured, which no other load changes. ----
 */

static uint64_t processor_ms(const struct daemon *daemon)
{
    clockid_t clock;
    struct timespec time;
    REQUIRE(clock_getcpuclockid(daemon->pid, &clock) == 0 && clock_gettime(clock, &time) == 0);
    return (uint64_t)time.tv_sec * 1000 + (uint64_t)time.tv_nsec / 1000000;
}

/* Returns how long the daemon worked on a neighbour's small job, and then on this one's cancelling. */
static uint64_t ms_to_make_way(const struct daemon *daemon, scand_client *client, const scand_job *job,
                               scand_client *neighbour)
{
    int32_t *x = random_ints(neighbour, 1000), *y = random_ints(neighbour, 1000);
    scand_job small = sum_job(0, x, y, 1000);
    uint64_t start = processor_ms(daemon);
    REQUIRE(scand_submit(client, job, 1, NULL) == 1);
    CHECK_SOON(processor_ms(daemon) > start + 5, "the job does not start");

    scand_result result;
    start = processor_ms(daemon);
    REQUIRE(scand_run(neighbour, &small, &result, NULL) == 0 && scand_cancel(client, job->tag, NULL) == 1);
    REQUIRE(scand_reap(client, &result, 1, -1, NULL) == 1);
    uint64_t ms = processor_ms(daemon) - start;
    CHECK_ERROR(result.error, SCAND_ERR_CANCELLED, "cancelled");
    REQUIRE(is_running_sum(x, y, 1000));
    return ms;
}

TEST(a_costly_operator_soon_makes_way_for_a_neighbour_and_for_its_own_cancelling)
{
    skip_unless_on_cpu();
    enum { SIDE = 1024, COUNT = SIDE * SIDE, TRIES = 5 };
    struct daemon *daemon = daemon_start("--threads", "1", NULL);
    scand_client *client = daemon_connect(daemon), *neighbour = daemon_connect(daemon);
    scand_op *op;
    scand_error err;
    REQUIRE_OK(scand_op_create(client, "costly.c", costly_source(VERY_COSTLY),
                               strlen(costly_source(VERY_COSTLY)), &op, &err),
               err);
    double *x = scand_alloc(client, 2 * sizeof *x * COUNT, &err);
    REQUIRE(x);
    for (int i = 0; i < COUNT; i++)
        x[i] = 1.1;
    const scand_job shapes[] = {{.extents = {COUNT}},
                                {.extents = {COUNT}, .segment_length = 3},
                                {.extents = {COUNT}, .kind = SCAND_REDUCE},
                                {.rank = 2, .extents = {SIDE, SIDE}},
                                {.rank = 2, .extents = {COUNT / 2, 2}}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        scand_job job = shapes[i];
        job.tag = 1;
        job.op = op;
        job.in = scand_array_at(x, 0);
        job.out = scand_array_at(x + COUNT, 0);
        uint64_t least = UINT64_MAX; /* the daemon also works while this process waits for a core */
        for (int try = 0; try < TRIES && least >= 40; try++)
            least = min_u64(least, ms_to_make_way(daemon, client, &job, neighbour));
        CHECK(least < 40, "shape %zu took %ju ms to make way", i, (uintmax_t)least);
    }
}
