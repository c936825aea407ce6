/* A client's offer of rings. Their pages are the client's own, and a connection has one pair at most, so the
 * limits on connections bound them. */
#include <sys/mman.h>

#include "daemon/server/call.h"

/* Blocking work, even for an offer that is refused: closing its descriptor may free gigabytes. */
static void map_rings(struct task *task)
{
    struct call *call = CONTAINER_OF(task, struct call, task);
    void *memory = NULL;
    if (!task->error.code && memfd_map(call->fd, sizeof(struct ring_memory), &memory, &task->error) == 0)
        call->connection->offered = memory;
    if (call->fd >= 0)
        close(call->fd);
}

static void on_mapped(struct task *task)
{
    struct call *call = CONTAINER_OF(task, struct call, task);
    call->connection->creation_count--;
    call_finish(call);
}

/* The Result goes on the socket, and the rings are in use from then on. */
static int accept_rings(struct call *call)
{
    struct connection *connection = call->connection;
    int status = reply_alone(call, &(Wire__Result)WIRE__RESULT__INIT, -1);
    if (status == PACKET_DONE)
        connection->rings =
            (struct rings){connection->offered, RING_OF_REPLIES, .socket = connection->socket};
    return status;
}

void offer_accept(struct call *call, const Wire__OfferRings *offer, int fd)
{
    struct connection *connection = call->connection;
    scand_error *err = &call->task.error;
    call->fd = fd;
    call->send_alone = accept_rings;
    if (connection->has_had_offer)
        error_set(err, SCAND_ERR_INVALID, "this connection has offered rings before");
    else if (fd < 0)
        error_set(err, SCAND_ERR_INVALID,
                  "rings came without a descriptor: none was sent, or the daemon has too many open");
    else
        decode_check_fields(&offer->base, err);
    connection->has_had_offer = true;
    call_submit_blocking(call, map_rings, on_mapped);
}

void offer_end(struct connection *connection)
{
    if (connection->offered)
        munmap(connection->offered, sizeof *connection->offered);
}
