#include "tests/e2e/protocol_peer.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/fold/types.h"
#include "common/util.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

#define MEMFD_NAME "scand-peer"

enum { PATIENCE_MS = 60000 };

/* ---- Packets ---- */

void peer_connect(struct peer *peer, const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    *peer = (struct peer){.socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)};
    REQUIRE(connect(peer->socket, (struct sockaddr *)&address, sizeof address) == 0);
}

void peer_open(struct peer *peer, const char *path)
{
    peer_connect(peer, path);
    Wire__Hello hello = WIRE__HELLO__INIT;
    hello.version = PROTOCOL_VERSION;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.hello = &hello;
    peer_send(peer, &request, -1);
    const Wire__Reply *reply = peer_receive(peer);
    REQUIRE(reply && reply->welcome);
    peer->max_in_flight = reply->welcome->max_in_flight;
}

static void wait_for(const struct peer *peer, short events)
{
    REQUIRE(poll(&(struct pollfd){peer->socket, events, 0}, 1, PATIENCE_MS) == 1);
}

void peer_send(struct peer *peer, const Wire__Request *request, int fd)
{
    scand_error err;
    int status;
    while ((status = packet_send(peer->socket, &request->base, fd, &err)) == PACKET_WOULD_BLOCK)
        wait_for(peer, POLLOUT);
    REQUIRE_OK(status, err);
}

void peer_send_bytes(struct peer *peer, const void *bytes, size_t size, const int *fds, size_t fd_count)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(16 * sizeof(int))];
    } control = {.header = {CMSG_LEN(fd_count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, size}, .msg_iovlen = 1};
    if (fd_count > 0) {
        memcpy(CMSG_DATA(&control.header), fds, fd_count * sizeof(int));
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
    }
    REQUIRE(sendmsg(peer->socket, &message, MSG_NOSIGNAL) == (ssize_t)size);
}

const Wire__Reply *peer_receive(struct peer *peer)
{
    static struct packet packet;
    scand_error err;
    int status;
    while ((status = packet_receive(peer->socket, &wire__reply__descriptor, &packet, &err)) ==
           PACKET_WOULD_BLOCK)
        wait_for(peer, POLLIN);
    if (status == SCAND_ERR_LOST)
        return NULL;
    REQUIRE_OK(status, err);
    if (packet.fd >= 0)
        close(packet.fd);
    return (const Wire__Reply *)packet.message;
}

static scand_error decode_error(const Wire__Error *error)
{
    scand_error err = {.code = error ? error->code : 0};
    snprintf(err.message, sizeof err.message, "%s", error ? error->message : "");
    return err;
}

struct peer_result peer_result(struct peer *peer)
{
    if (peer->results_taken == peer->result_count) {
        const Wire__Reply *reply = peer_receive(peer);
        REQUIRE(reply && reply->n_results > 0 && reply->n_results <= PACKET_MAX_ITEMS);
        for (size_t i = 0; i < reply->n_results; i++)
            peer->results[i] =
                (struct peer_result){reply->results[i]->id, decode_error(reply->results[i]->error)};
        peer->result_count = reply->n_results;
        peer->results_taken = 0;
    }
    return peer->results[peer->results_taken++];
}

void peer_check_farewell(struct peer *peer, int code, const char *words)
{
    const Wire__Reply *reply = peer_receive(peer);
    REQUIRE(reply && reply->n_results == 0 && peer->results_taken == peer->result_count);
    scand_error farewell = decode_error(reply->farewell);
    CHECK_ERROR(farewell, code, words);
    CHECK(!peer_receive(peer), "a packet came after the farewell");
    close(peer->socket);
}

/* ---- Buffers ---- */

int peer_memfd(uint64_t size, uint64_t allocated, int seals)
{
    int fd = memfd_create(MEMFD_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    REQUIRE(fd >= 0 && ftruncate(fd, (off_t)size) == 0);
    REQUIRE(allocated == 0 || fallocate(fd, 0, 0, (off_t)allocated) == 0);
    REQUIRE(fcntl(fd, F_ADD_SEALS, seals) == 0);
    return fd;
}

scand_error peer_create(struct peer *peer, uint64_t name, uint32_t where, uint64_t size, int fd)
{
    Wire__CreateBuffer creation = WIRE__CREATE_BUFFER__INIT;
    creation.id = test_random();
    creation.buffer = name;
    creation.where = where;
    creation.size = size;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.create_buffer = &creation;
    peer_send(peer, &request, fd);
    if (fd >= 0)
        close(fd);
    struct peer_result result = peer_result(peer);
    REQUIRE(result.id == creation.id);
    return result.error;
}

void peer_destroy(struct peer *peer, uint64_t name)
{
    Wire__Request request = WIRE__REQUEST__INIT;
    request.n_destroy_buffers = 1;
    request.destroy_buffers = &name;
    peer_send(peer, &request, -1);
}

struct peer_buffer peer_buffer_create(struct peer *peer, uint64_t name, size_t count)
{
    size_t size = count * sizeof(uint32_t);
    int fd = peer_memfd(size, size, F_SEAL_SHRINK);
    uint32_t *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    uint32_t *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(data != MAP_FAILED && copy != MAP_FAILED);
    test_random_bytes(copy, size);
    memcpy(data, copy, size);
    scand_error err = peer_create(peer, name, SCAND_HOST, size, fd);
    REQUIRE_OK(err.code, err);
    return (struct peer_buffer){name, count, data, copy};
}

void peer_buffer_free(struct peer_buffer *buffer)
{
    munmap(buffer->data, buffer->count * sizeof(uint32_t));
    munmap(buffer->copy, buffer->count * sizeof(uint32_t));
}

void peer_buffer_check(struct peer_buffer *buffer, unsigned scans)
{
    size_t size = buffer->count * sizeof(uint32_t);
    for (unsigned scan = 0; scan < scans; scan++)
        for (size_t i = 1; i < buffer->count; i++)
            buffer->copy[i] += buffer->copy[i - 1];
    CHECK(memcmp(buffer->data, buffer->copy, size) == 0, "buffer %" PRIu64 " was not scanned %u times",
          buffer->name, scans);
    peer_buffer_free(buffer);
}

/* ---- Jobs ---- */

size_t peer_slow_count(void)
{
    return test_is_simulated() ? 1 << 16 : 1 << 22;
}

void peer_job_init(struct peer_job *job, uint64_t id, uint64_t name, uint64_t count)
{
    *job = (struct peer_job){WIRE__JOB__INIT, WIRE__ARRAY__INIT, count};
    job->array.buffer = name;
    job->array.has_type = true;
    job->array.type = SCAND_I32;
    job->job.id = id;
    job->job.has_op = job->job.has_engine = true;
    job->job.op = SCAND_SUM->number;
    job->job.engine = test_engine();
    job->job.n_extents = 1;
    job->job.extents = &job->count;
    job->job.input = job->job.output = &job->array;
}

void peer_send_job(struct peer *peer, struct peer_job *job)
{
    Wire__Request request = WIRE__REQUEST__INIT;
    request.n_jobs = 1;
    request.jobs = &(Wire__Job *){&job->job};
    peer_send(peer, &request, -1);
}

void peer_send_scans(struct peer *peer, const struct peer_buffer *buffer, uint64_t first_id, size_t count)
{
    struct peer_job jobs[PACKET_MAX_ITEMS];
    Wire__Job *pointers[PACKET_MAX_ITEMS];
    Wire__Request request = WIRE__REQUEST__INIT;
    request.jobs = pointers;
    for (size_t sent = 0; sent < count; sent += request.n_jobs) {
        request.n_jobs = min_u64(count - sent, PACKET_MAX_ITEMS);
        for (size_t i = 0; i < request.n_jobs; i++) {
            peer_job_init(&jobs[i], first_id + sent + i, buffer->name, buffer->count);
            pointers[i] = &jobs[i].job;
        }
        peer_send(peer, &request, -1);
    }
}

void peer_check_results(struct peer *peer, uint64_t first_id, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct peer_result result = peer_result(peer);
        REQUIRE_OK(result.error.code, result.error);
        REQUIRE(result.id == first_id + i);
    }
}

uint64_t peer_flood(struct peer *peer)
{
    const struct peer_buffer missing = {.name = 404, .count = 1};
    uint64_t sent = 0;
    for (; poll(&(struct pollfd){peer->socket, POLLOUT, 0}, 1, 200) == 1; sent += PACKET_MAX_ITEMS) {
        REQUIRE(sent < 1000000);
        peer_send_scans(peer, &missing, sent, PACKET_MAX_ITEMS);
    }
    return sent;
}

/* ---- The daemon's health ---- */

void peer_check_works(struct peer *peer)
{
    struct peer_buffer buffer = peer_buffer_create(peer, UINT64_MAX, 1000);
    peer_send_scans(peer, &buffer, 0, 1);
    peer_check_results(peer, 0, 1);
    peer_destroy(peer, buffer.name);
    peer_buffer_check(&buffer, 1);
}

void peer_check_served(const char *path)
{
    struct peer peer;
    peer_open(&peer, path);
    peer_check_works(&peer);
    close(peer.socket);
}

int peer_mapping_count(pid_t pid)
{
    return process_mapping_count(pid, MEMFD_NAME);
}

void peer_check_recovered(const struct daemon *daemon, int descriptors)
{
    peer_check_served(daemon->socket);
    CHECK_SOON(peer_mapping_count(daemon->pid) == 0, "the daemon still maps a client's memory");
    /* A GPU's driver opens descriptors of its own as it goes. */
    if (test_engine() == SCAND_ENGINE_CPU)
        CHECK_SOON(process_descriptor_count(daemon->pid) <= descriptors,
                   "the daemon has %d descriptors, not %d", process_descriptor_count(daemon->pid),
                   descriptors);
}
