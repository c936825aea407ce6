#include "daemon/server/call.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_POOLED_CALLS = 4096 };

static struct call *take_pooled(struct io_thread *io_thread)
{
    struct call *call = STAILQ_FIRST(&io_thread->call_pool);
    STAILQ_REMOVE_HEAD(&io_thread->call_pool, link);
    io_thread->pooled_count--;
    return call;
}

void call_pool_free(struct io_thread *io_thread)
{
    while (io_thread->pooled_count > 0)
        free(take_pooled(io_thread));
}

void call_destroy(struct call *call)
{
    struct io_thread *io_thread = call->connection->io_thread;
    call->connection->call_count--;
    export_end(call);
    free(call->description);
    if (io_thread->pooled_count == MAX_POOLED_CALLS) {
        free(call);
        return;
    }
    STAILQ_INSERT_HEAD(&io_thread->call_pool, call, link);
    io_thread->pooled_count++;
}

int call_create(struct connection *connection, uint64_t id, struct call **out, scand_error *err)
{
    struct io_thread *io_thread = connection->io_thread;
    struct call *call = io_thread->pooled_count ? take_pooled(io_thread) : malloc(sizeof *call);
    if (!call)
        return fail(err, SCAND_ERR_NO_MEMORY, "the daemon is out of memory for request %" PRIu64, id);
    memset(call, 0, offsetof(struct call, held.buffers));
    call->task.id = id;
    call->connection = connection;
    call->fd = -1;
    connection->call_count++;
    *out = call;
    return 0;
}

void call_submit_blocking(struct call *call, void (*work)(struct task *), void (*done)(struct task *))
{
    call->task.work = work;
    call->task.done = done;
    call->connection->creation_count++;
    scheduler_submit(&call->connection->blocking, &call->task);
}

void call_release(struct call *call)
{
    while (call->held.count > 0)
        buffer_release(call->held.buffers[--call->held.count]);
    handle_release(call->handle);
}

void call_finish(struct call *call)
{
    call_release(call);
    connection_answer(call);
}
