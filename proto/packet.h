/* Packets on the socket, for both ends: one protobuf-c message each, with at most one descriptor.
 * Nothing here blocks, raises SIGPIPE or keeps state. */
#ifndef SCAND_PACKET_H
#define SCAND_PACKET_H

#include <stdalign.h>
#include <stddef.h>
#include <sys/uio.h>

#include "proto/scand.pb-c.h"
#include "scand.h"

enum {
    PROTOCOL_VERSION = 1,
    PACKET_MAX_BYTES = 96 * 1024,  /* under half of a socket's default buffer */
    PACKET_MAX_ITEMS = 64,         /* jobs, results or buffer names in one packet */
    PACKET_USUAL_JOBS = 32,        /* so that one end works on a packet while the other has the next */
    PACKET_MAX_ARRAYS = 384,       /* in its jobs together: so many fit, whatever else the jobs have */
    PACKET_MAX_SOURCE = 80 * 1024, /* bytes of an operator's file */
    PACKET_MAX_FILE_NAME = 255,
};

/* What packet_send and packet_receive return, besides a negative code. */
enum { PACKET_WOULD_BLOCK = 0, PACKET_DONE = 1 };

/* A received packet, and the memory that its message is unpacked into. Reuse it; nothing needs freeing. */
struct packet {
    ProtobufCMessage *message; /* valid until the next receive */
    int fd;                    /* came with it, or -1. The caller's to close, even when the receive fails */
    size_t arena_used;
    uint8_t bytes[PACKET_MAX_BYTES];
    alignas(max_align_t) uint8_t arena[4 * PACKET_MAX_BYTES];
};

struct descriptors {
    size_t count;
    int fds[253]; /* as many as Linux lets a packet carry */
};

/* Sends `message` and, unless it is -1, a copy of `fd`. SCAND_ERR_LOST: the peer has gone. */
int packet_send(int socket, const ProtobufCMessage *message, int fd, scand_error *err);

/* The same for any bytes, and as many descriptors as `struct descriptors` holds. */
int packet_send_bytes(int socket, struct iovec bytes, const int *fds, size_t fd_count, scand_error *err);

/* Receives one message of the given type. SCAND_ERR_LOST: the peer has gone, and all it sent has been read.
 * SCAND_ERR_PROTOCOL: the packet is too long, malformed or has several descriptors.
 * A descriptor that this process had no room for arrives as -1. */
int packet_receive(int socket, const ProtobufCMessageDescriptor *type, struct packet *packet,
                   scand_error *err);

/* The same, but it closes nothing, since a close can block: the descriptors after the first go to `surplus`.
 */
int packet_receive_keeping(int socket, const ProtobufCMessageDescriptor *type, struct packet *packet,
                           struct descriptors *surplus, scand_error *err);

/* The steps of those that rings share. The first returns a message's size, if that is a packet's. */
int packet_size(const ProtobufCMessage *message, scand_error *err);
int packet_unpack(struct packet *packet, const ProtobufCMessageDescriptor *type, size_t size,
                  scand_error *err);

static inline void packet_clear(struct packet *packet)
{
    packet->message = NULL;
    packet->fd = -1;
    packet->arena_used = 0;
}

/* Fills `err` from an error that the daemon sent, and returns its code. */
int fail_as_told(const Wire__Error *error, scand_error *err);

#endif
