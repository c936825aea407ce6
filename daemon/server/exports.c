/* Mappable buffers, on their way to a client as descriptors.
 *
 * Until the client reads it, a descriptor counts against the daemon's own limit, and past that limit nobody
 * would get one. So each connection may have only a few unread. */
#include <inttypes.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "daemon/server/call.h"

enum { MAX_UNREAD_EXPORTS = 16, LEAST_PACKET_BYTES = 512 /* of a socket's buffer */ };

static void export_buffer(struct task *task)
{
    struct call *call = CONTAINER_OF(task, struct call, task);
    struct engine *gpu = call->connection->io_thread->engines.gpu;
    scand_error err;
    if (!task->error.code && gpu->export(gpu, call->exported, &call->export, &err) < 0)
        task->error = err;
}

static void on_export_done(struct task *task)
{
    connection_answer(CONTAINER_OF(task, struct call, task));
}

static int find_mappable(struct call *call, const Wire__ExportBuffer *request, scand_error *err)
{
    const struct io_thread *io_thread = call->connection->io_thread;
    int status = decode_check_fields(&request->base, err);
    if (status < 0)
        return status;
    if (!io_thread->engines.gpu)
        return fail(err, SCAND_ERR_NO_GPU, "cannot map the buffer: the daemon has no GPU: %s",
                    io_thread->settings.why_no_gpu);
    struct buffer *buffer = call->exported = buffer_find(&call->connection->buffers, request->buffer);
    if (!buffer)
        return fail(err, SCAND_ERR_INVALID, "this connection has no buffer %" PRIu64, request->buffer);
    if (!buffer->is_mappable)
        return fail(err, SCAND_ERR_INVALID, "cannot map the buffer: it was not created as SCAND_MAPPABLE");
    return 0;
}

/* The socket does not say which packets have been read, but the room that they take bounds the rest. */
static int check_unread(struct connection *connection, scand_error *err)
{
    int bytes;
    if (ioctl(connection->socket, SIOCOUTQ, &bytes) < 0)
        bytes = 0;
    connection->unread_exports = min_u64(connection->unread_exports, (uint64_t)bytes / LEAST_PACKET_BYTES);
    if (connection->unread_exports < MAX_UNREAD_EXPORTS)
        return 0;
    return fail(err, SCAND_ERR_LIMIT,
                "cannot map the buffer: this client has yet to receive %d others, which is the limit",
                MAX_UNREAD_EXPORTS);
}

static int export_send(struct call *call)
{
    struct connection *connection = call->connection;
    Wire__Export export = WIRE__EXPORT__INIT;
    export.size = call->export.size;
    export.gpu_uuid = (ProtobufCBinaryData){sizeof call->export.gpu_uuid, call->export.gpu_uuid};
    Wire__Result result = WIRE__RESULT__INIT;
    result.exported = &export;

    int status = check_unread(connection, &call->task.error);
    if (status == 0)
        status = reply_alone(call, &result, call->export.fd);
    connection->unread_exports += status == PACKET_DONE;
    return status;
}

void export_accept(struct call *call, const Wire__ExportBuffer *request)
{
    call->send_alone = export_send;
    call->export.fd = -1;
    find_mappable(call, request, &call->task.error);
    call_submit_blocking(call, export_buffer, on_export_done);
}

void export_end(struct call *call)
{
    if (call->send_alone != export_send)
        return;
    /* Freeing the memory is slow, so the descriptor must not be the last reference to it. */
    if (call->export.fd >= 0)
        close(call->export.fd);
    if (call->exported)
        buffer_release(call->exported);
    call->connection->creation_count--;
}
