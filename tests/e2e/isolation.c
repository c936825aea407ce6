/* With default settings, nothing that one legal client does stops another. */
#include <fcntl.h>
#include <sys/resource.h>

#include "tests/e2e/accounts.h"
#include "tests/e2e/rudeness.h"

/* ---- Descriptors ---- */

static void raise_descriptor_limit(void)
{
    struct rlimit files;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &files) == 0);
    files.rlim_cur = files.rlim_max;
    REQUIRE(setrlimit(RLIMIT_NOFILE, &files) == 0);
}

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

/* ---- Memory ---- */

TEST(a_lone_connection_can_have_nearly_all_memory_and_yet_leaves_room_for_the_next)
{
    skip_unless_on_cpu();
    const uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    struct daemon *daemon = daemon_start(NULL);
    scand_client *greedy = daemon_connect(daemon);
    uint64_t taken = take_all_memory(greedy);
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
    REQUIRE(take_all_memory(daemon_connect(daemon)) > GIB / 100 * 48);
    peer_check_served(daemon->socket);
}

TEST(a_users_connections_together_leave_room_for_other_users)
{
    skip_unless_on_cpu();
    skip_unless_users_can_change();
    struct daemon *daemon = daemon_start("--map-limit", "1G", "--user-map-limit", "75%", NULL);
    uint64_t taken = 0;
    for (int i = 0; i < 8; i++)
        taken += take_all_memory(daemon_connect(daemon));
    CHECK(taken <= GIB / 4 * 3 && taken > GIB / 4 * 3 - MIB, "the user has %ju bytes", (uintmax_t)taken);
    struct peer other;
    peer_as(BOB, peer_open, &other, daemon);
    CHECK(peer_create(&other, 77, SCAND_DEVICE, GIB / 6, -1).code == 0, "the other user has too little room");
    scand_error err = peer_create(&other, 78, SCAND_DEVICE, GIB / 32, -1);
    CHECK_ERROR(err, SCAND_ERR_LIMIT, "--user-map-limit is 75% of what the others leave");
    close(other.socket);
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
