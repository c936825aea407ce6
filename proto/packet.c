#include "proto/packet.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/error.h"

/* Room for all that can come. The kernel would close those that did not fit, on the thread that receives. */
union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof((struct descriptors *)0)->fds)];
};

int packet_send_bytes(int socket, struct iovec bytes, const int *fds, size_t fd_count, scand_error *err)
{
    union control control;
    struct msghdr header = {.msg_iov = &bytes, .msg_iovlen = 1};
    if (fd_count > 0) {
        size_t size = fd_count * sizeof *fds;
        header.msg_control = memset(&control, 0, CMSG_SPACE(size));
        header.msg_controllen = CMSG_SPACE(size);
        control.header =
            (struct cmsghdr){.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), fds, size);
    }
    while (sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
        if (errno == EAGAIN)
            return PACKET_WOULD_BLOCK;
        if (errno == EPIPE || errno == ECONNRESET)
            return fail(err, SCAND_ERR_LOST, "the other end closed the connection");
        if (errno != EINTR)
            return fail(err, SCAND_ERR_SYSTEM, "cannot send a packet: %m");
    }
    return PACKET_DONE;
}

int packet_size(const ProtobufCMessage *message, scand_error *err)
{
    /* An empty packet would read as the end of the connection. */
    size_t size = protobuf_c_message_get_packed_size(message);
    if (size == 0 || size > PACKET_MAX_BYTES)
        return fail(err, SCAND_ERR_PROTOCOL, "a packet must have 1 to %d bytes, not %zu", PACKET_MAX_BYTES,
                    size);
    return (int)size;
}

int packet_send(int socket, const ProtobufCMessage *message, int fd, scand_error *err)
{
    int packed_size = packet_size(message, err);
    if (packed_size < 0)
        return packed_size;
    size_t size = (size_t)packed_size;
    uint8_t small[4096];
    uint8_t *bytes = size <= sizeof small ? small : malloc(size);
    if (!bytes)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for a packet of %zu bytes", size);
    protobuf_c_message_pack(message, bytes);
    int status = packet_send_bytes(socket, (struct iovec){bytes, size}, &fd, fd >= 0, err);
    if (bytes != small)
        free(bytes);
    return status;
}

/* A packet can unpack to a hundred times its size, so the arena is also the cap on that. */
static void *arena_allocate(void *context, size_t size)
{
    struct packet *packet = context;
    if (size > sizeof packet->arena - packet->arena_used)
        return NULL;
    void *memory = packet->arena + packet->arena_used;
    packet->arena_used += (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    return memory;
}

static void arena_keep(void *context, void *memory)
{
    (void)context;
    (void)memory;
}

int packet_unpack(struct packet *packet, const ProtobufCMessageDescriptor *type, size_t size,
                  scand_error *err)
{
    ProtobufCAllocator arena = {.alloc = arena_allocate, .free = arena_keep, .allocator_data = packet};
    packet->message = protobuf_c_message_unpack(type, &arena, size, packet->bytes);
    if (!packet->message)
        return fail(err, SCAND_ERR_PROTOCOL, "a malformed packet: its %zu bytes are no %s of bounded size",
                    size, type->short_name);
    return PACKET_DONE;
}

static void take_descriptors(struct msghdr *header, struct packet *packet, struct descriptors *surplus)
{
    const struct cmsghdr *control = CMSG_FIRSTHDR(header);
    if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
        return;
    size_t count = (control->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    for (size_t i = 0; i < count; i++)
        memcpy(i ? &surplus->fds[surplus->count++] : &packet->fd, CMSG_DATA(control) + i * sizeof(int),
               sizeof(int));
}

int packet_receive_keeping(int socket, const ProtobufCMessageDescriptor *type, struct packet *packet,
                           struct descriptors *surplus, scand_error *err)
{
    packet_clear(packet);
    surplus->count = 0;

    union control control;
    struct iovec bytes = {packet->bytes, sizeof packet->bytes};
    struct msghdr header = {
        .msg_iov = &bytes, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    ssize_t size;
    while ((size = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC)) < 0) {
        if (errno == EAGAIN)
            return PACKET_WOULD_BLOCK;
        /* ECONNRESET comes once, ahead of the packets that the peer sent before it closed. */
        if (errno != EINTR && errno != ECONNRESET)
            return fail(err, SCAND_ERR_SYSTEM, "cannot receive a packet: %m");
    }

    take_descriptors(&header, packet, surplus);
    if (surplus->count > 0)
        return fail(err, SCAND_ERR_PROTOCOL, "a packet may carry one descriptor, not several");
    if (size == 0)
        return fail(err, SCAND_ERR_LOST, "the other end closed the connection");
    if (header.msg_flags & MSG_TRUNC)
        return fail(err, SCAND_ERR_PROTOCOL, "a packet is longer than the limit of %d bytes",
                    PACKET_MAX_BYTES);
    return packet_unpack(packet, type, (size_t)size, err);
}

int packet_receive(int socket, const ProtobufCMessageDescriptor *type, struct packet *packet,
                   scand_error *err)
{
    struct descriptors surplus;
    int status = packet_receive_keeping(socket, type, packet, &surplus, err);
    for (size_t i = 0; i < surplus.count; i++)
        close(surplus.fds[i]);
    return status;
}

int fail_as_told(const Wire__Error *error, scand_error *err)
{
    return fail(err, error->code < 0 ? error->code : SCAND_ERR_PROTOCOL, "%s", error->message);
}
