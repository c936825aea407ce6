/* The calls that create a buffer or an operator. The id is taken at once, and the rest is blocking work. */
#include <unistd.h>

#include "common/error.h"
#include "common/util.h"
#include "daemon/server/call.h"

static void on_creation_done(struct task *task)
{
    struct call *call = CONTAINER_OF(task, struct call, task);
    if (call->handle)
        handle_settle(call->handle);
    call->connection->creation_count--;
    call_finish(call);
}

/* Even one that was refused is blocking work: closing its descriptor may free gigabytes. */
static void submit_creation(struct call *call, void (*work)(struct task *task))
{
    call->task.work = work;
    call->task.done = on_creation_done;
    call->connection->creation_count++;
    scheduler_submit(&call->connection->blocking, &call->task);
}

/* ---- Buffers ---- */

static void create_buffer(struct task *task)
{
    struct call *call = CONTAINER_OF(task, struct call, task);
    scand_error err;
    if (call->handle && buffer_fill(call->handle, call->fd, &err) < 0)
        task->error = err;
    if (call->fd >= 0)
        close(call->fd);
}

static int name_buffer(struct call *call, const Wire__CreateBuffer *creation, scand_error *err)
{
    int status = decode_check_fields(&creation->base, err);
    if (status < 0)
        return status;
    if (creation->where == SCAND_HOST && call->fd < 0)
        return fail(err, SCAND_ERR_INVALID,
                    "a host buffer came without a descriptor: "
                    "none was sent, or the daemon has too many open");
    if (creation->where != SCAND_HOST && call->fd >= 0)
        return fail(err, SCAND_ERR_INVALID, "a device buffer takes no descriptor");
    return buffer_table_add(&call->connection->buffers, creation->buffer, creation->where, creation->size,
                            &call->handle, err);
}

void buffer_creation_accept(struct call *call, const Wire__CreateBuffer *creation, int fd)
{
    call->fd = fd;
    name_buffer(call, creation, &call->task.error);
    submit_creation(call, create_buffer);
}

/* ---- Operators ---- */

static void create_operator(struct task *task)
{
    struct call *call = CONTAINER_OF(task, struct call, task);
    scand_error err;
    if (call->handle && operator_fill(call->handle, &call->description, &err) < 0)
        task->error = err;
}

void operator_creation_accept(struct call *call, const Wire__CreateOperator *creation)
{
    if (decode_check_fields(&creation->base, &call->task.error) == 0)
        operator_table_add(&call->connection->operators, creation, &call->handle, &call->task.error);
    submit_creation(call, create_operator);
}
