/* Rings, from a client that writes in them what the library never would. */
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>

#include "proto/rings.h"
#include "tests/e2e/accounts.h"
#include "tests/e2e/library.h"
#include "tests/e2e/protocol_peer.h"
#include "tests/support/process.h"

#define SIZE sizeof(struct ring_memory)

/* Returns the Result's error. Closes `fd`. */
static scand_error offer(struct peer *peer, int fd)
{
    Wire__OfferRings rings = WIRE__OFFER_RINGS__INIT;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.offer_rings = &rings;
    peer_send(peer, &request, fd);
    if (fd >= 0)
        close(fd);
    return peer_result(peer).error;
}

static struct rings open_rings(struct peer *peer)
{
    int fd = peer_memfd(SIZE, SIZE, F_SEAL_SHRINK);
    struct ring_memory *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(memory != MAP_FAILED);
    scand_error err = offer(peer, fd);
    REQUIRE_OK(err.code, err);
    return (struct rings){memory, RING_OF_REQUESTS, .socket = peer->socket};
}

static void wake_daemon(struct peer *peer)
{
    Wire__Request request = WIRE__REQUEST__INIT;
    request.has_wake_up = request.wake_up = true;
    packet_send(peer->socket, &request.base, -1, NULL);
}

/* Of a buffer that does not exist, so its Result is longer than it is. */
static int send_failing_job(struct rings *rings, uint64_t id)
{
    struct peer_job job;
    peer_job_init(&job, id, 404, 1);
    Wire__Request request = WIRE__REQUEST__INIT;
    request.n_jobs = 1;
    request.jobs = &(Wire__Job *){&job.job};
    return rings_send(rings, &request.base, NULL);
}

static const Wire__Reply *next_in_ring(struct peer *peer, struct rings *rings)
{
    static struct packet packet;
    scand_error err;
    int status;
    while ((status = rings_receive(rings, &wire__reply__descriptor, &packet, &err)) == PACKET_WOULD_BLOCK)
        if (rings_ask_for_wake_up(rings)) {
            const Wire__Reply *reply = peer_receive(peer);
            REQUIRE(reply && reply->wake_up);
        }
    REQUIRE_OK(status, err);
    return (const Wire__Reply *)packet.message;
}

TEST(unfit_rings_are_refused_and_the_socket_goes_on)
{
    struct daemon *daemon = daemon_start(NULL);
    int descriptors = process_descriptor_count(daemon->pid);
    const struct {
        int fd;
        const char *words;
    } cases[] = {{-1, "without a descriptor"},
                 {peer_memfd(SIZE, SIZE, 0), "F_SEAL_SHRINK"},
                 {peer_memfd(SIZE - 1, SIZE - 1, F_SEAL_SHRINK), "of only"},
                 {peer_memfd(SIZE, 4096, F_SEAL_SHRINK), "holes"},
                 {peer_memfd(SIZE, SIZE, F_SEAL_SHRINK | F_SEAL_WRITE), "reading and writing"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct peer peer;
        peer_open(&peer, daemon->socket);
        scand_error err = offer(&peer, cases[i].fd);
        CHECK_ERROR(err, SCAND_ERR_INVALID, cases[i].words);
        err = offer(&peer, peer_memfd(SIZE, SIZE, F_SEAL_SHRINK));
        CHECK_ERROR(err, SCAND_ERR_INVALID, "offered rings before");
        peer_check_works(&peer);
        wake_daemon(&peer);
        peer_check_farewell(&peer, SCAND_ERR_PROTOCOL, "asks for nothing");
    }
    peer_check_recovered(daemon, descriptors);
}

TEST(rings_are_charged_as_mapped_bytes_and_leave_the_end_of_a_limit_to_buffers)
{
    struct daemon *daemon = daemon_start("--user-map-limit", "16M", "--client-map-limit", "none", NULL);
    struct peer unfit, first, second;
    peer_open(&unfit, daemon->socket);
    peer_open(&first, daemon->socket);
    peer_open(&second, daemon->socket);
    REQUIRE(offer(&unfit, peer_memfd(SIZE, SIZE, 0)).code == SCAND_ERR_INVALID);
    struct rings rings = open_rings(&first);
    scand_error err = offer(&second, peer_memfd(SIZE, SIZE, F_SEAL_SHRINK));
    CHECK_ERROR(err, SCAND_ERR_LIMIT, "too little for rings");
    CHECK(peer_sees_used(&second, "mapped_bytes") == SIZE, "not just the first's rings are charged");
    close(first.socket);
    CHECK_SOON(peer_sees_used(&second, "mapped_bytes") == 0, "they are still charged");
    munmap(rings.memory, SIZE);
    close(unfit.socket);
    close(second.socket);
}

TEST(a_spoilt_ring_gets_its_results_and_then_a_farewell)
{
    static const struct {
        uint32_t length, advance;
        const char *words;
    } cases[] = {{8, RING_BYTES + 1, "spoilt"},
                 {8, (uint32_t)-1, "spoilt"},
                 {8, 11, "spoilt"},
                 {8, 2, "spoilt"},
                 {0, 4, "spoilt"},
                 {PACKET_MAX_BYTES + 1, RING_BYTES, "spoilt"},
                 {UINT32_MAX, 8, "spoilt"},
                 {8, 12, "malformed"}};
    struct daemon *daemon = daemon_start(NULL);
    int descriptors = process_descriptor_count(daemon->pid);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct peer peer;
        peer_open(&peer, daemon->socket);
        struct rings rings = open_rings(&peer);
        REQUIRE(send_failing_job(&rings, 7) == PACKET_DONE);
        CHECK_SOON(rings.memory->headers[RING_OF_REQUESTS].read == rings.written, "the job was not read");
        memcpy(rings.memory->bytes[RING_OF_REQUESTS] + rings.written, &cases[i].length, 4);
        rings.memory->headers[RING_OF_REQUESTS].written += cases[i].advance;
        wake_daemon(&peer);
        peer_check_farewell(&peer, SCAND_ERR_PROTOCOL, cases[i].words);
        REQUIRE(rings_have_packet(&rings) && next_in_ring(&peer, &rings)->results[0]->id == 7);
        munmap(rings.memory, SIZE);
    }
    peer_check_recovered(daemon, descriptors);
}

/* Sends jobs, and now and then changes a byte of a header or of the latest entries, until it is killed. */
static _Noreturn void scribble(struct peer *peer, struct rings *rings)
{
    for (uint64_t id = 0;; id++) {
        send_failing_job(rings, id);
        uint8_t *headers = (uint8_t *)rings->memory->headers,
                *requests = rings->memory->bytes[RING_OF_REQUESTS];
        uint8_t *victim = id % 2 ? headers + test_random_below(8) * 128 + test_random_below(4)
                                 : requests + (rings->written - test_random_below(64)) % RING_BYTES;
        if (test_random_below(50) == 0) {
            *victim = (uint8_t)test_random();
            wake_daemon(peer);
        }
    }
}

TEST(a_client_that_scribbles_on_its_rings_and_is_killed_loses_only_its_own_connection)
{
    struct daemon *daemon = daemon_start(NULL);
    int descriptors = process_descriptor_count(daemon->pid);
    struct peer neighbour, peer;
    peer_open(&neighbour, daemon->socket);
    for (int round = 0; round < 30; round++) {
        peer_open(&peer, daemon->socket);
        struct rings rings = open_rings(&peer);
        uint64_t delay_us = test_random_below(2000);
        pid_t child = child_fork();
        if (child == 0)
            scribble(&peer, &rings);
        close(peer.socket);
        CHECK_SOON(rings.memory->headers[RING_OF_REQUESTS].written != 0, "it sent nothing");
        usleep(delay_us);
        peer_check_works(&neighbour);
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        munmap(rings.memory, SIZE);
    }
    close(neighbour.socket);
    peer_check_recovered(daemon, descriptors);
}

TEST(a_client_that_does_not_read_its_ring_is_held_back_and_then_gets_every_result_in_order)
{
    struct daemon *daemon = daemon_start(NULL);
    struct peer peer;
    peer_open(&peer, daemon->socket);
    struct rings rings = open_rings(&peer);
    uint64_t sent = 0;
    do {
        while (send_failing_job(&rings, sent) == PACKET_DONE)
            REQUIRE(++sent < 100000);
    } while (poll(&(struct pollfd){peer.socket, POLLIN, 0}, 1, 200) == 1 && peer_receive(&peer));
    peer_check_served(daemon->socket);

    for (uint64_t id = 0; id < sent;) {
        const Wire__Reply *reply = next_in_ring(&peer, &rings);
        for (size_t i = 0; i < reply->n_results; i++)
            REQUIRE(reply->results[i]->id == id++);
    }
    munmap(rings.memory, SIZE);
    close(peer.socket);
}
