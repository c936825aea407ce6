#include "proto/rings.h"

#include <inttypes.h>
#include <string.h>

#include "common/error.h"
#include "common/util.h"

enum { LENGTH_BYTES = sizeof(uint32_t) };

_Static_assert(LENGTH_BYTES + PACKET_MAX_BYTES <= RING_BYTES, "an empty ring takes any packet");

static enum ring_name in_of(const struct rings *rings)
{
    return rings->out == RING_OF_REQUESTS ? RING_OF_REPLIES : RING_OF_REQUESTS;
}

static int fail_spoilt(uint32_t written, uint32_t read, scand_error *err)
{
    return fail(err, SCAND_ERR_PROTOCOL,
                "a ring is spoilt: no whole entries lie between its places %" PRIu32 " and %" PRIu32, read,
                written);
}

/* A full socket wakes the other end by itself, and a closed one is found by reading it. */
static int wake_if_asleep(const struct rings *rings, _Atomic uint32_t *sleeps, scand_error *err)
{
    static const uint8_t wake_up[] = {14 << 3, 1}; /* the same field of a Request and of a Reply */
    if (!*sleeps || !atomic_exchange(sleeps, 0))
        return PACKET_DONE;
    int status =
        packet_send_bytes(rings->socket, (struct iovec){(void *)wake_up, sizeof wake_up}, NULL, 0, err);
    return status == PACKET_WOULD_BLOCK || status == SCAND_ERR_LOST ? PACKET_DONE : status;
}

/* ---- Sending ---- */

struct writer {
    ProtobufCBuffer base;
    uint8_t *ring;
    uint32_t place;
};

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    struct writer *writer = CONTAINER_OF(buffer, struct writer, base);
    size_t offset = writer->place % RING_BYTES, first = min_u64(size, RING_BYTES - offset);
    if (size > 0) { /* or else `bytes` may be NULL */
        memcpy(writer->ring + offset, bytes, first);
        memcpy(writer->ring, bytes + first, size - first);
    }
    writer->place += (uint32_t)size;
}

static bool had_room(const struct rings *rings, uint32_t size)
{
    return rings->written - rings->others_read <= RING_BYTES - size;
}

/* It reads the other end's place only when it must, since that moves a cache line. */
static bool has_room(struct rings *rings, uint32_t size)
{
    struct ring_header *header = &rings->memory->headers[rings->out];
    if (!had_room(rings, size))
        rings->others_read = header->read;
    if (had_room(rings, size))
        return true;
    header->writer_sleeps = 1;
    rings->others_read = header->read;
    if (!had_room(rings, size))
        return false;
    header->writer_sleeps = 0;
    return true;
}

bool rings_are_drained(struct rings *rings)
{
    return has_room(rings, RING_BYTES);
}

int rings_send(struct rings *rings, const ProtobufCMessage *message, scand_error *err)
{
    struct ring_header *header = &rings->memory->headers[rings->out];
    int packed_size = packet_size(message, err);
    if (packed_size < 0)
        return packed_size;
    uint32_t size = (uint32_t)packed_size;
    if (!has_room(rings, LENGTH_BYTES + size))
        return rings->written - rings->others_read > RING_BYTES
                   ? fail_spoilt(rings->written, rings->others_read, err)
                   : PACKET_WOULD_BLOCK;

    struct writer writer = {{append}, rings->memory->bytes[rings->out], rings->written};
    append(&writer.base, LENGTH_BYTES, (const uint8_t *)&size);
    if (writer.place % RING_BYTES + size <= RING_BYTES)
        protobuf_c_message_pack(message, writer.ring + writer.place % RING_BYTES);
    else
        protobuf_c_message_pack_to_buffer(message, &writer.base);
    rings->written += LENGTH_BYTES + size;
    header->written = rings->written;

    /* The packet has gone, so a failure to say so can only end the connection. */
    return wake_if_asleep(rings, &header->reader_sleeps, err) < 0
               ? fail(err, SCAND_ERR_LOST, "cannot wake the other end: %m")
               : PACKET_DONE;
}

/* ---- Receiving ---- */

static void copy_out(const uint8_t *ring, uint32_t place, size_t size, void *bytes)
{
    size_t offset = place % RING_BYTES, first = min_u64(size, RING_BYTES - offset);
    memcpy(bytes, ring + offset, first);
    memcpy((uint8_t *)bytes + first, ring, size - first);
}

/* The entry's cache line is fetched along with the count's, and not after it. */
bool rings_have_packet(const struct rings *rings)
{
    __builtin_prefetch(&rings->memory->bytes[in_of(rings)][rings->read % RING_BYTES]);
    return rings->memory->headers[in_of(rings)].written != rings->read;
}

int rings_receive(struct rings *rings, const ProtobufCMessageDescriptor *type, struct packet *packet,
                  scand_error *err)
{
    struct ring_header *header = &rings->memory->headers[in_of(rings)];
    const uint8_t *ring = rings->memory->bytes[in_of(rings)];
    packet_clear(packet);
    if (!rings_have_packet(rings))
        return PACKET_WOULD_BLOCK;
    uint32_t written = header->written, waiting = written - rings->read, size;
    copy_out(ring, rings->read, LENGTH_BYTES, &size);
    atomic_signal_fence(memory_order_seq_cst); /* the compiler must not read the length a second time */
    if (waiting > RING_BYTES || size == 0 || size > PACKET_MAX_BYTES || LENGTH_BYTES + size > waiting)
        return fail_spoilt(written, rings->read, err);

    copy_out(ring, rings->read + LENGTH_BYTES, size, packet->bytes);
    rings->read += LENGTH_BYTES + size;
    header->read = rings->read;
    int status = wake_if_asleep(rings, &header->writer_sleeps, err);
    return status < 0 ? status : packet_unpack(packet, type, size, err);
}

bool rings_ask_for_wake_up(struct rings *rings)
{
    rings->memory->headers[in_of(rings)].reader_sleeps = 1;
    return !rings_have_packet(rings);
}

bool rings_withdraw(struct rings *rings)
{
    return atomic_exchange(&rings->memory->headers[in_of(rings)].reader_sleeps, 0);
}
