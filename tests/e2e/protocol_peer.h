/* A client that speaks the wire protocol itself, so that it can say what the library never would. */
#ifndef SCAND_TEST_PEER_H
#define SCAND_TEST_PEER_H

#include <stdbool.h>

#include "proto/packet.h"
#include "proto/scand.pb-c.h"
#include "tests/support/daemon.h"

struct peer {
    int socket;
    uint32_t max_in_flight;
    size_t result_count, results_taken; /* of the last packet */
    struct peer_result {
        uint64_t id;
        scand_error error;
    } results[PACKET_MAX_ITEMS];
};

/* A host buffer of random numbers, and a private copy of them. */
struct peer_buffer {
    uint64_t name;
    size_t count;
    uint32_t *data, *copy;
};

/* A sum scan of i32 in place, on the engine under test. It points into itself. */
struct peer_job {
    Wire__Job job;
    Wire__Array array;
    uint64_t count;
};

/* peer_open is peer_connect and then the handshake. */
void peer_connect(struct peer *peer, const char *path);
void peer_open(struct peer *peer, const char *path);

void peer_send(struct peer *peer, const Wire__Request *request, int fd);
void peer_send_bytes(struct peer *peer, const void *bytes, size_t size, const int *fds, size_t fd_count);

/* The next packet, good until the next call; NULL once the daemon has closed the connection. */
const Wire__Reply *peer_receive(struct peer *peer);
struct peer_result peer_result(struct peer *peer);

/* Checks that the next packet is such a farewell, and the last; then closes the socket. */
void peer_check_farewell(struct peer *peer, int code, const char *words);

/* A memfd of which the first `allocated` bytes are. */
int peer_memfd(uint64_t size, uint64_t allocated, int seals);

/* Returns the Result's error. Closes `fd`. */
scand_error peer_create(struct peer *peer, uint64_t name, uint32_t where, uint64_t size, int fd);
void peer_destroy(struct peer *peer, uint64_t name);

struct peer_buffer peer_buffer_create(struct peer *peer, uint64_t name, size_t count);
void peer_buffer_free(struct peer_buffer *buffer);

/* Checks that it holds its numbers scanned so many times, and frees it in this process. */
void peer_buffer_check(struct peer_buffer *buffer, unsigned scans);

/* Elements for a job that takes a few milliseconds. */
size_t peer_slow_count(void);

void peer_job_init(struct peer_job *job, uint64_t id, uint64_t name, uint64_t count);
void peer_send_job(struct peer *peer, struct peer_job *job);

/* Sends `count` scans of the buffer, with ids from `first_id` on; and checks that such jobs succeed. */
void peer_send_scans(struct peer *peer, const struct peer_buffer *buffer, uint64_t first_id, size_t count);
void peer_check_results(struct peer *peer, uint64_t first_id, size_t count);

/* Sends jobs that fail, with ids from 0, until the daemon stops taking them, as it must. Returns how many. */
uint64_t peer_flood(struct peer *peer);

/* Checks that a scan comes out right on this connection, or on a new one. */
void peer_check_works(struct peer *peer);
void peer_check_served(const char *path);

/* How many mappings of peer_memfd's files the process has. */
int peer_mapping_count(pid_t pid);

/* Checks that the daemon lets go of every peer's memory, comes down to so many descriptors, and serves. */
void peer_check_recovered(const struct daemon *daemon, int descriptors);

#endif
