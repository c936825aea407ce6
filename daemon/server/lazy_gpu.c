#include "daemon/server/lazy_gpu.h"

#include <stdlib.h>

#include "daemon/server/call.h"

struct waiting_request {
    struct task task;
    struct connection *connection;
    struct lazy_gpu *lazy;
    Wire__Request *request;
    int fd;
};

static void catch_up(struct io_thread *io_thread)
{
    const struct lazy_gpu *lazy = io_thread->lazy_gpu;
    if (!lazy || !lazy->is_settled)
        return;
    io_thread->engines.gpu = lazy->engine;
    io_thread->settings.why_no_gpu = lazy->engine ? NULL : lazy->why_none.message;
    io_thread->lazy_gpu = NULL;
}

static bool needs_gpu(struct connection *connection, const Wire__Request *request)
{
    if (connection->state == CONNECTION_NEW)
        return request->hello && request->hello->starts_gpu;
    bool needs =
        request->export_buffer || (request->create_buffer && request->create_buffer->where != SCAND_HOST);
    for (size_t i = 0; !needs && i < min_u64(request->n_jobs, PACKET_MAX_ITEMS); i++)
        needs = job_would_use_gpu(connection, request->jobs[i]);
    return needs;
}

/* Blocking work. */
static void settle(struct task *task)
{
    struct lazy_gpu *lazy = CONTAINER_OF(task, struct waiting_request, task)->lazy;
    pthread_mutex_lock(&lazy->lock);
    if (!lazy->is_settled)
        lazy->engine = lazy->start(lazy, &lazy->why_none);
    lazy->is_settled = true;
    pthread_mutex_unlock(&lazy->lock);
}

static void on_settled(struct task *task)
{
    struct waiting_request *waiting = CONTAINER_OF(task, struct waiting_request, task);
    catch_up(waiting->connection->io_thread);
    connection_resume(waiting->connection, waiting->request, waiting->fd);
    wire__request__free_unpacked(waiting->request, NULL);
    free(waiting);
}

static Wire__Request *copy_request(const Wire__Request *request)
{
    uint8_t *bytes = malloc(wire__request__get_packed_size(request));
    Wire__Request *copy =
        bytes ? wire__request__unpack(NULL, wire__request__pack(request, bytes), bytes) : NULL;
    free(bytes);
    return copy;
}

int lazy_gpu_accept(struct connection *connection, const Wire__Request *request, int *fd, scand_error *err)
{
    struct io_thread *io_thread = connection->io_thread;
    catch_up(io_thread);
    if (!io_thread->lazy_gpu || !needs_gpu(connection, request))
        return request_accept(connection, request, fd, err);

    struct waiting_request *waiting = malloc(sizeof *waiting);
    Wire__Request *copy = waiting ? copy_request(request) : NULL;
    if (!copy) {
        free(waiting);
        return fail(err, SCAND_ERR_NO_MEMORY, "the daemon is out of memory for a request");
    }
    *waiting = (struct waiting_request){
        {.work = settle, .done = on_settled}, connection, io_thread->lazy_gpu, copy, *fd};
    *fd = -1;
    connection->is_waiting = true;
    connection->call_count++;
    scheduler_submit(&connection->blocking, &waiting->task);
    return 0;
}
