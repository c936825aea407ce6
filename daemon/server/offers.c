/* A client's offer of rings. They are charged as a host buffer is. */
#include <unistd.h>

#include "daemon/server/call.h"

/* Rings only save time, so they must not take what is left of a limit from buffers. */
static int check_room(const struct account *account, scand_error *err)
{
    enum { LEAST_ROOM_MIB = 16 };
    if (account_check(account, QUOTA_MAPPED, LEAST_ROOM_MIB * MIB, NULL) < 0)
        return fail(err, SCAND_ERR_LIMIT,
                    "scand's limits on mapped bytes leave this connection under %d MiB, too little for rings",
                    LEAST_ROOM_MIB);
    return 0;
}

/* Blocking work, even for an offer that is refused: closing its descriptor may free gigabytes. */
static void map_rings(struct task *task)
{
    struct call *call = CONTAINER_OF(task, struct call, task);
    struct connection *connection = call->connection;
    if (!task->error.code && check_room(&connection->client.account, &task->error) == 0) {
        connection->offered = (struct mapping){.size = sizeof(struct ring_memory), &connection->has_met_hole};
        memfd_map(call->fd, &connection->client.account, &connection->offered, &task->error);
    }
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
            (struct rings){connection->offered.data, RING_OF_REPLIES, .socket = connection->socket};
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
    if (connection->offered.data)
        memfd_unmap(&connection->client.account, &connection->offered);
}
