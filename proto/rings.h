/* Packets through shared memory, for both ends: a ring of requests and a ring of replies.
 *
 * An entry is a 32-bit length and then a packet's bytes. Each end keeps its own place in private, checks the
 * other's whenever it reads that, and copies an entry out before it looks at it. So the other end can write
 * anything at any time, and spoil only its own conversation.
 *
 * An end that is about to sleep raises a flag and then looks again. The other end moves its place and then
 * looks at the flag, and sends a wake-up on the socket if it is the one to lower it. Nothing here blocks. One
 * thread may send while another receives. */
#ifndef SCAND_RINGS_H
#define SCAND_RINGS_H

#include <stdatomic.h>
#include <stdbool.h>

#include "proto/packet.h"

enum { RING_BYTES = 128 * 1024 }; /* a power of two, with room for any packet */

/* Places count bytes from the start, and wrap at 2^32. Each word has a cache line to itself. */
struct ring_header {
    alignas(128) _Atomic uint32_t written;
    alignas(128) _Atomic uint32_t read;
    alignas(128) _Atomic uint32_t reader_sleeps;
    alignas(128) _Atomic uint32_t writer_sleeps;
};

enum ring_name { RING_OF_REQUESTS, RING_OF_REPLIES, RING_COUNT };

/* It starts as zeros. */
struct ring_memory {
    struct ring_header headers[RING_COUNT];
    alignas(4096) uint8_t bytes[RING_COUNT][RING_BYTES];
};

/* One end's private side. Start from zeros and the first three. */
struct rings {
    struct ring_memory *memory;
    enum ring_name out; /* the one that it writes */
    int socket;

    uint32_t written, others_read; /* the sender's; the second is as last seen */
    uint32_t read;                 /* the receiver's */
};

/* As packet_send does. If it would block, a wake-up will come when the other end has read on. */
int rings_send(struct rings *rings, const ProtobufCMessage *message, scand_error *err);

/* Whether the other end has read all that was sent. If not, a wake-up will come likewise. */
bool rings_are_drained(struct rings *rings);

bool rings_have_packet(const struct rings *rings);

/* As packet_receive does. SCAND_ERR_PROTOCOL also if the other end has spoilt the ring. */
int rings_receive(struct rings *rings, const ProtobufCMessageDescriptor *type, struct packet *packet,
                  scand_error *err);

/* Asks for a wake-up at the next packet. False if one is there already, and the caller must not sleep. */
bool rings_ask_for_wake_up(struct rings *rings);

/* Withdraws that. False if it is too late: the wake-up is on the socket, or about to be. */
bool rings_withdraw(struct rings *rings);

#endif
