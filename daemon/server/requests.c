/* What a client's packets ask for. A fault outside a call has no Result to travel in, and ends the
 * connection. Its I/O thread. */
#include <inttypes.h>

#include "daemon/server/call.h"

static int greet(struct connection *connection, const Wire__Hello *hello, scand_error *err)
{
    int status = decode_check_fields(&hello->base, err);
    if (status < 0)
        return status;
    if (hello->version < PROTOCOL_VERSION)
        return fail(err, SCAND_ERR_PROTOCOL, "the client speaks protocol version %" PRIu32 ", and scand %d",
                    hello->version, PROTOCOL_VERSION);

    connection->state = CONNECTION_OPEN;
    return reply_with_welcome(connection, err);
}

static int check_packet(const struct connection *connection, const Wire__Request *request, int fd,
                        scand_error *err)
{
    int status = decode_check_fields(&request->base, err);
    if (status < 0)
        return status;
    if (connection->state == CONNECTION_NEW && !request->hello)
        return fail(err, SCAND_ERR_PROTOCOL, "a connection's first packet must be a hello");
    if (connection->state != CONNECTION_NEW && request->hello)
        return fail(err, SCAND_ERR_PROTOCOL, "a second hello on one connection");
    size_t items = max_u64(max_u64(request->n_jobs, request->n_cancel_jobs),
                           max_u64(request->n_destroy_buffers, request->n_destroy_operators));
    if (items > PACKET_MAX_ITEMS)
        return fail(err, SCAND_ERR_PROTOCOL, "a packet has %zu jobs or things to destroy; the limit is %d",
                    items, PACKET_MAX_ITEMS);
    bool asks_for_work = items > 0 || request->create_buffer || request->create_operator ||
                         request->export_buffer || request->recall_buffer || request->offer_rings;
    if (connection->client.is_status_only &&
        (asks_for_work || (request->hello && !request->hello->for_status)))
        return fail(err, connection->farewell.code, "%s", connection->farewell.message);
    if (!asks_for_work && !request->hello && !request->get_status &&
        !(request->wake_up && connection->rings.memory))
        return fail(err, SCAND_ERR_PROTOCOL, "a malformed packet: it asks for nothing");
    if (request->offer_rings && request->create_buffer)
        return fail(err, SCAND_ERR_PROTOCOL, "a packet cannot both offer rings and create a buffer");
    if (fd >= 0 && !request->create_buffer && !request->offer_rings)
        return fail(err, SCAND_ERR_PROTOCOL, "a descriptor came with a packet that creates no buffer");
    return 0;
}

static int destroy(struct handle_table *table, const char *noun, const uint64_t *ids, size_t count,
                   scand_error *err)
{
    for (size_t i = 0; i < count; i++)
        if (!handle_remove(table, ids[i], NULL))
            return fail(err, SCAND_ERR_PROTOCOL, "this connection has no %s %" PRIu64 " to destroy", noun,
                        ids[i]);
    return 0;
}

static int accept_jobs(struct connection *connection, Wire__Job *const *jobs, size_t count, scand_error *err)
{
    struct io_thread *io_thread = connection->io_thread;
    uint64_t read_ns = io_thread->event_ns;
    struct call *call;
    int status = 0;
    for (size_t i = 0; i < count && (status = call_create(connection, jobs[i]->id, &call, err)) == 0; i++) {
        call->start_ns = read_ns;
        job_accept(call, jobs[i]);
        if (scheduler_run_here(&connection->jobs, i + 1 < count)) {
            io_thread->event_ns = now_ns();
            call->task.done(&call->task);
        }
    }
    scheduler_start(&connection->jobs);
    return status;
}

int request_accept(struct connection *connection, const Wire__Request *request, int *fd, scand_error *err)
{
    struct call *call;
    connection->io_thread->event_ns = now_ns();
    int status = check_packet(connection, request, *fd, err);
    if (status >= 0 && request->hello)
        status = greet(connection, request->hello, err);
    if (status >= 0 && request->create_buffer &&
        (status = call_create(connection, request->create_buffer->id, &call, err)) == 0) {
        buffer_creation_accept(call, request->create_buffer, *fd);
        *fd = -1;
    }
    if (status >= 0)
        status = accept_jobs(connection, request->jobs, request->n_jobs, err);
    if (status >= 0)
        status = destroy(&connection->buffers, "buffer", request->destroy_buffers, request->n_destroy_buffers,
                         err);
    if (status >= 0 && request->create_operator &&
        (status = call_create(connection, request->create_operator->id, &call, err)) == 0)
        operator_creation_accept(call, request->create_operator);
    if (status >= 0)
        status = destroy(&connection->operators, "operator", request->destroy_operators,
                         request->n_destroy_operators, err);
    if (status >= 0 && request->n_cancel_jobs > 0)
        scheduler_cancel_jobs(&connection->jobs, request->cancel_jobs, request->n_cancel_jobs);
    if (status >= 0 && request->export_buffer &&
        (status = call_create(connection, request->export_buffer->id, &call, err)) == 0)
        export_accept(call, request->export_buffer);
    if (status >= 0 && request->get_status &&
        (status = call_create(connection, request->get_status->id, &call, err)) == 0)
        status_accept(call, request->get_status);
    if (status >= 0 && request->recall_buffer &&
        (status = call_create(connection, request->recall_buffer->id, &call, err)) == 0)
        buffer_recall_accept(call, request->recall_buffer);
    if (status >= 0 && request->offer_rings &&
        (status = call_create(connection, request->offer_rings->id, &call, err)) == 0) {
        offer_accept(call, request->offer_rings, *fd);
        *fd = -1;
    }
    return status;
}
