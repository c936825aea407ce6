/* Clients that leave, die, stall or hoard. The daemon takes back what they held, and serves the others. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util.h"
#include "tests/e2e/protocol_peer.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

static uint64_t cpu_time_ns(pid_t pid)
{
    clockid_t clock;
    struct timespec time;
    REQUIRE(clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &time) == 0);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static bool is_at_rest(const struct daemon *daemon)
{
    uint64_t before = cpu_time_ns(daemon->pid);
    usleep(100000);
    return cpu_time_ns(daemon->pid) - before < 2000000;
}

static void check_comes_to_rest(const struct daemon *daemon)
{
    int tries = 0;
    while (tries < 100 && !is_at_rest(daemon))
        tries++;
    CHECK(tries < 100, "the daemon keeps a core busy with nothing to do");
}

TEST(a_buffer_destroyed_with_jobs_in_flight_lasts_until_they_end)
{
    struct daemon *daemon = daemon_shared();
    struct peer peer;
    peer_open(&peer, daemon->socket);
    struct peer_buffer buffer = peer_buffer_create(&peer, 1, peer_slow_count());
    CHECK(peer_mapping_count(daemon->pid) > 0, "the buffer is not mapped");
    peer_send_scans(&peer, &buffer, 0, 8);
    peer_destroy(&peer, 1);
    peer_check_results(&peer, 0, 8);
    peer_buffer_check(&buffer, 8);
    CHECK_SOON(peer_mapping_count(daemon->pid) == 0, "the buffer is still mapped");
    peer_check_works(&peer);
    close(peer.socket);
}

TEST(a_killed_client_has_its_waiting_jobs_dropped_and_its_buffers_freed)
{
    struct daemon *daemon = daemon_shared();
    int descriptors = process_descriptor_count(daemon->pid);
    struct peer peer;
    peer_open(&peer, daemon->socket);
    struct peer_buffer busy = peer_buffer_create(&peer, 1, peer_slow_count());
    struct peer_buffer last = peer_buffer_create(&peer, 2, 100);
    REQUIRE(peer_create(&peer, 3, SCAND_DEVICE, MIB, -1).code == 0);

    /* The child becomes the connection's only holder, and this process watches the buffers. */
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        sleep(60);
        _exit(0);
    }
    peer_send_scans(&peer, &busy, 0, peer.max_in_flight - 1);
    peer_send_scans(&peer, &last, peer.max_in_flight, 1);
    peer_check_results(&peer, 0, 1);
    close(peer.socket);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);

    peer_check_recovered(daemon, descriptors);
    peer_buffer_check(&last, 0);
    peer_buffer_free(&busy);
}

TEST(a_client_with_a_long_queue_takes_turns_with_the_others)
{
    struct daemon *daemon = daemon_shared();
    struct peer hog;
    peer_open(&hog, daemon->socket);
    struct peer_buffer busy = peer_buffer_create(&hog, 1, peer_slow_count());
    struct peer_buffer last = peer_buffer_create(&hog, 2, 100);
    peer_send_scans(&hog, &busy, 0, hog.max_in_flight - 1);
    peer_send_scans(&hog, &last, hog.max_in_flight, 1);
    peer_check_results(&hog, 0, 1);

    peer_check_served(daemon->socket);
    peer_buffer_check(&last, 0);
    peer_buffer_free(&busy);
    close(hog.socket);
}

TEST(a_client_that_does_not_read_is_held_back_and_loses_no_result)
{
    struct daemon *daemon = daemon_shared();
    int descriptors = process_descriptor_count(daemon->pid);
    struct peer late, never;
    peer_open(&late, daemon->socket);
    peer_open(&never, daemon->socket);
    uint64_t sent = peer_flood(&late);
    CHECK(sent >= late.max_in_flight, "the daemon took only %ju jobs", (uintmax_t)sent);
    peer_flood(&never);
    peer_check_served(daemon->socket);
    check_comes_to_rest(daemon);

    close(never.socket);
    for (uint64_t id = 0; id < sent; id++)
        REQUIRE(peer_result(&late).id == id);
    peer_check_works(&late);
    close(late.socket);
    peer_check_recovered(daemon, descriptors);
}

TEST(thousands_of_buffers_are_told_apart_and_all_freed)
{
    enum { COUNT = 3000 };
    if (test_engine() != SCAND_ENGINE_CPU)
        test_skip("the table of buffers is the same for every engine");
    static struct peer_buffer buffers[COUNT];
    struct daemon *daemon = daemon_shared();
    int descriptors = process_descriptor_count(daemon->pid);
    struct peer peer;
    peer_open(&peer, daemon->socket);
    for (size_t i = 0; i < COUNT; i++)
        buffers[i] = peer_buffer_create(&peer, test_random(), 16);
    for (size_t i = 0; i < COUNT; i += 2)
        peer_destroy(&peer, buffers[i].name);
    for (size_t i = 1; i < COUNT; i += 2) {
        peer_send_scans(&peer, &buffers[i], i, 1);
        peer_check_results(&peer, i, 1);
    }
    for (size_t i = 0; i < COUNT; i++)
        peer_buffer_check(&buffers[i], i % 2);
    close(peer.socket);
    peer_check_recovered(daemon, descriptors);
}

TEST(a_daemon_out_of_descriptors_fails_one_request_and_lets_new_clients_wait)
{
    if (test_engine() != SCAND_ENGINE_CPU)
        test_skip("a GPU's driver needs descriptors of its own");
    struct daemon *daemon = daemon_start(NULL);
    struct peer peer, waiting;
    peer_open(&peer, daemon->socket);
    struct rlimit usual;
    REQUIRE(prlimit(daemon->pid, RLIMIT_NOFILE, NULL, &usual) == 0);
    REQUIRE(prlimit(daemon->pid, RLIMIT_NOFILE, &(struct rlimit){3, usual.rlim_max}, NULL) == 0);

    scand_error err = peer_create(&peer, 1, SCAND_HOST, 0, peer_memfd(0, 0, F_SEAL_SHRINK));
    CHECK_ERROR(err, SCAND_ERR_INVALID, "too many open");
    peer_connect(&waiting, daemon->socket);
    CHECK_SOON(strstr(daemon_log(daemon), "cannot accept"), "nothing was logged");
    check_comes_to_rest(daemon);

    REQUIRE(prlimit(daemon->pid, RLIMIT_NOFILE, &usual, NULL) == 0);
    peer_check_works(&peer);
    peer_check_served(daemon->socket);
    close(peer.socket);
    close(waiting.socket);
}
