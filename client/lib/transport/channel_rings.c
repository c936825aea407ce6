/* Which way a channel's packets go: through its rings if the daemon took them, and otherwise on the socket.
 * With rings, the socket has only descriptors, wake-ups, the farewell and the end. */
#include <sys/mman.h>
#include <unistd.h>

#include "client/lib/transport/channel_parts.h"
#include "client/lib/transport/shared_memory.h"
#include "common/error.h"

/* ---- Sending ---- */

/* The two ways have no order between them. So a descriptor waits for the ring to drain, or its buffer could
 * be refused for lack of the room that an earlier destruction makes. */
int channel_send(struct channel *channel, const Wire__Request *request, int fd, scand_error *err)
{
    struct rings *rings = &channel->rings;
    bool uses_socket = !rings->memory || (fd >= 0 && rings_are_drained(rings));
    int status = uses_socket ? packet_send(channel->socket, &request->base, fd, err)
                 : fd < 0    ? rings_send(rings, &request->base, err)
                             : PACKET_WOULD_BLOCK;
    channel->is_full = status == PACKET_WOULD_BLOCK;
    channel->is_socket_full = channel->is_full && uses_socket;
    return status;
}

/* ---- Receiving ---- */

static int receive_from_ring(struct channel *channel, scand_error *err)
{
    return rings_receive(&channel->rings, &wire__reply__descriptor, channel->packet, err);
}

/* Results lie in the ring ahead of the socket's end, which stays there to be read again. */
static int receive_from_socket(struct channel *channel, scand_error *err)
{
    int status = packet_receive(channel->socket, &wire__reply__descriptor, channel->packet, err);
    channel->expects_wake_up &= status == PACKET_WOULD_BLOCK;
    bool has_more = status == SCAND_ERR_LOST && channel->rings.memory && rings_have_packet(&channel->rings);
    return has_more ? receive_from_ring(channel, err) : status;
}

/* A wake-up is read before the packets that it is for, or it would leave scand_fd readable after them. */
int channel_receive(struct channel *channel, bool reads_socket, scand_error *err)
{
    if (channel->expects_wake_up && rings_withdraw(&channel->rings))
        channel->expects_wake_up = false;
    if (!channel->rings.memory || channel->expects_wake_up)
        return receive_from_socket(channel, err);
    int status = reads_socket ? receive_from_socket(channel, err) : PACKET_WOULD_BLOCK;
    return status == PACKET_WOULD_BLOCK ? receive_from_ring(channel, err) : status;
}

bool channel_may_sleep(struct channel *channel)
{
    if (!channel->rings.memory || channel->expects_wake_up)
        return true;
    channel->expects_wake_up = rings_ask_for_wake_up(&channel->rings) || !rings_withdraw(&channel->rings);
    return channel->expects_wake_up;
}

/* ---- Life ---- */

static void unmap(struct ring_memory *memory)
{
    munmap(memory, sizeof *memory + 1);
}

static int take_rings(void *context, const Wire__Result *result, int *fd, scand_error *err)
{
    (void)result, (void)fd, (void)err;
    struct channel *channel = context;
    channel->rings = (struct rings){channel->offered, RING_OF_REQUESTS, .socket = channel->socket};
    return 0;
}

void channel_offer_rings(struct channel *channel)
{
    void *memory;
    int fd = shared_memory_open("rings", sizeof(struct ring_memory), NULL);
    if (fd < 0)
        return;
    if (shared_memory_map(fd, sizeof(struct ring_memory), &memory, NULL) < 0) {
        close(fd);
        return;
    }
    madvise(memory, sizeof(struct ring_memory) + 1, MADV_DONTFORK);
    Wire__OfferRings offer = WIRE__OFFER_RINGS__INIT;
    struct question question = {WIRE__REQUEST__INIT, &offer.id, .fd = fd, take_rings, channel};
    question.request.offer_rings = &offer;
    struct channel_call call = {.kind = CALL_QUESTION, .question = &question};

    channel_lock(channel);
    channel->offered = memory;
    channel_queue(channel, &call);
    channel_flush(channel);
    for (uint64_t deadline = now_ns() + DAEMON_PATIENCE_NS; !call.has_ended && now_ns() < deadline;)
        channel_wait(channel, deadline);
    if (!call.has_ended)
        channel_lose(channel, "it did not answer in time");
    if (call.result.error.code)
        unmap(memory);
    channel_unlock(channel);
    close(fd);
}

void channel_drop_rings(struct channel *channel)
{
    if (channel->rings.memory)
        unmap(channel->rings.memory);
    channel->rings.memory = NULL;
    channel->expects_wake_up = false;
}
