/* What a client's packets ask for. A fault in a job or in a creation fails that call alone; any
 * other has no Result to travel in, and ends the connection. Its service's thread, but for the chores. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/error.h"
#include "common/util.h"
#include "daemon/server/connection.h"

/* ---- Calls ---- */

enum { MAX_SPARE_CALLS = 4096 };

static struct call *take_spare(struct service *service)
{
    struct call *call = STAILQ_FIRST(&service->spare_calls);
    STAILQ_REMOVE_HEAD(&service->spare_calls, link);
    service->spare_call_count--;
    return call;
}

void calls_free_spares(struct service *service)
{
    while (service->spare_call_count > 0)
        free(take_spare(service));
}

void call_destroy(struct call *call)
{
    struct service *service = call->connection->service;
    call->connection->call_count--;
    export_end(call);
    free(call->description);
    if (service->spare_call_count == MAX_SPARE_CALLS) {
        free(call);
        return;
    }
    STAILQ_INSERT_HEAD(&service->spare_calls, call, link);
    service->spare_call_count++;
}

static int call_create(struct connection *connection, uint64_t id, struct call **out, scand_error *err)
{
    struct service *service = connection->service;
    struct call *call = service->spare_call_count ? take_spare(service) : malloc(sizeof *call);
    if (!call)
        return fail(err, SCAND_ERR_NO_MEMORY, "the daemon is out of memory for request %" PRIu64, id);
    memset(call, 0, offsetof(struct call, plan));
    call->task.id = id;
    call->connection = connection;
    call->fd = -1;
    connection->call_count++;
    *out = call;
    return 0;
}

static void call_finish(struct call *call)
{
    while (call->held.count > 0)
        buffer_release(call->held.buffers[--call->held.count]);
    registration_release(call->registration);
    connection_answer(call);
}

/* ---- Jobs ---- */

static bool is_gpu_job(const struct call *call)
{
    return call->task.plan && call->plan.resource != RESOURCE_CORES;
}

static void on_job_done(struct task *task)
{
    struct call *call = CONTAINER_OF(task, struct call, task);
    struct connection *connection = call->connection;
    connection->service->gpu_job_count -= is_gpu_job(call);
    if (call->is_charged)
        client_end_job(&connection->client);
    tally_job(&connection->client.tally, task, connection->service->event_ns - call->start_ns);
    call_finish(call);
}

static int accept_job(struct connection *connection, const Wire__Job *job, scand_error *err)
{
    struct call *call;
    int status = call_create(connection, job->id, &call, err);
    if (status < 0)
        return status;

    struct request request;
    scand_error refusal;
    call->start_ns = connection->service->event_ns;
    call->is_charged = client_begin_job(&connection->client, &refusal) == 0;
    if (!call->is_charged || decode_job(job, &connection->buffers, &request, &call->held, &refusal) < 0 ||
        (job->operator_id && operator_table_find(&connection->operators, job->operator_id,
                                                 &call->registration, &request.user_op, &refusal) < 0) ||
        plan_make(&request, &connection->service->settings, &call->plan, &refusal) < 0)
        call->task.error = refusal;
    else
        call->task.plan = &call->plan;
    call->task.done = on_job_done;
    call->task.is_linked = job->flags & SCAND_LINKED;
    connection->service->gpu_job_count += is_gpu_job(call);
    scheduler_add(&connection->jobs, &call->task);
    return 0;
}

/* ---- Buffers ---- */

/* A chore, even once refused: closing the descriptor may free gigabytes. */
static void create_buffer(struct task *task)
{
    struct call *call = CONTAINER_OF(task, struct call, task);
    scand_error err;
    if (call->held.count > 0 && buffer_fill(call->held.buffers[0], call->fd, &err) < 0)
        task->error = err;
    if (call->fd >= 0)
        close(call->fd);
}

static void on_creation_done(struct task *task)
{
    struct call *call = CONTAINER_OF(task, struct call, task);
    if (call->held.count > 0)
        buffer_settle(call->held.buffers[0]);
    call->connection->creation_count--;
    call_finish(call);
}

static int name_buffer(struct call *call, const Wire__CreateBuffer *creation, scand_error *err)
{
    int status = decode_check_fields(&creation->base, err);
    if (status < 0)
        return status;
    if (creation->where == SCAND_HOST && call->fd < 0)
        return fail(
            err, SCAND_ERR_INVALID,
            "a host buffer came without a descriptor: none was sent, or the daemon has too many open");
    if (creation->where != SCAND_HOST && call->fd >= 0)
        return fail(err, SCAND_ERR_INVALID, "a device buffer takes no descriptor");
    return buffer_table_add(&call->connection->buffers, creation->buffer, creation->where, creation->size,
                            &call->held.buffers[0], err);
}

static int accept_creation(struct connection *connection, const Wire__CreateBuffer *creation, int *fd,
                           scand_error *err)
{
    struct call *call;
    int status = call_create(connection, creation->id, &call, err);
    if (status < 0)
        return status;

    call->fd = *fd;
    *fd = -1;
    call->task.chore = create_buffer;
    call->task.done = on_creation_done;
    if (name_buffer(call, creation, &call->task.error) == 0)
        call->held.count = 1;
    connection->creation_count++;
    scheduler_submit(&connection->chores, &call->task);
    return 0;
}

static int accept_export(struct connection *connection, const Wire__ExportBuffer *export, scand_error *err)
{
    struct call *call;
    int status = call_create(connection, export->id, &call, err);
    if (status == 0)
        export_accept(call, export);
    return status;
}

static int destroy_buffer(struct connection *connection, uint64_t name, scand_error *err)
{
    if (!buffer_table_remove(&connection->buffers, name))
        return fail(err, SCAND_ERR_PROTOCOL, "this connection has no buffer %" PRIu64 " to destroy", name);
    return 0;
}

/* ---- Operators ---- */

static void parse_operator(struct task *task)
{
    struct call *call = CONTAINER_OF(task, struct call, task);
    scand_error err;
    if (call->registration && registration_parse(call->registration, &call->description, &err) < 0)
        task->error = err;
}

static void on_operator_parsed(struct task *task)
{
    struct call *call = CONTAINER_OF(task, struct call, task);
    if (call->registration)
        registration_settle(call->registration);
    call->connection->creation_count--;
    call_finish(call);
}

static int accept_operator(struct connection *connection, const Wire__CreateOperator *creation,
                           scand_error *err)
{
    struct call *call;
    int status = call_create(connection, creation->id, &call, err);
    if (status < 0)
        return status;

    call->task.chore = parse_operator;
    call->task.done = on_operator_parsed;
    if (decode_check_fields(&creation->base, &call->task.error) == 0)
        operator_table_add(&connection->operators, creation, &call->registration, &call->task.error);
    connection->creation_count++;
    scheduler_submit(&connection->chores, &call->task);
    return 0;
}

static int destroy_operator(struct connection *connection, uint64_t id, scand_error *err)
{
    if (!operator_table_remove(&connection->operators, id))
        return fail(err, SCAND_ERR_PROTOCOL, "this connection has no operator %" PRIu64 " to destroy", id);
    return 0;
}

/* ---- Packets ---- */

static int accept_status(struct connection *connection, const Wire__GetStatus *request, scand_error *err)
{
    struct call *call;
    int status = call_create(connection, request->id, &call, err);
    if (status < 0)
        return status;
    decode_check_fields(&request->base, &call->task.error);
    call->send_alone = status_send;
    STAILQ_INSERT_TAIL(&connection->outbox, call, link); /* which is sent after each reading */
    return 0;
}

static int greet(struct connection *connection, const Wire__Hello *hello, scand_error *err)
{
    int status = decode_check_fields(&hello->base, err);
    if (status < 0)
        return status;
    if (hello->version < PROTOCOL_VERSION)
        return fail(err, SCAND_ERR_PROTOCOL, "the client speaks protocol version %" PRIu32 ", and scand %d",
                    hello->version, PROTOCOL_VERSION);

    const struct engine *gpu = connection->service->engines.gpu;
    Wire__Welcome welcome = WIRE__WELCOME__INIT;
    welcome.version = PROTOCOL_VERSION;
    welcome.max_in_flight = connection->max_in_flight;
    welcome.gpu_name = gpu ? (char *)gpu->description : NULL;
    Wire__Reply reply = WIRE__REPLY__INIT;
    reply.welcome = &welcome;
    connection->state = CONNECTION_OPEN;
    /* As the first packet on this socket, it finds room. */
    return packet_send(connection->socket, &reply.base, -1, err);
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
    if (items == 0 && !request->hello && !request->create_buffer && !request->create_operator &&
        !request->export_buffer && !request->get_status)
        return fail(err, SCAND_ERR_PROTOCOL, "a malformed packet: it asks for nothing");
    if (fd >= 0 && !request->create_buffer)
        return fail(err, SCAND_ERR_PROTOCOL, "a descriptor came with a packet that creates no buffer");
    return 0;
}

int calls_accept(struct connection *connection, const Wire__Request *request, int *fd, scand_error *err)
{
    connection->service->event_ns = now_ns();
    int status = check_packet(connection, request, *fd, err);
    if (status >= 0 && request->hello)
        status = greet(connection, request->hello, err);
    if (status >= 0 && request->create_buffer)
        status = accept_creation(connection, request->create_buffer, fd, err);
    for (size_t i = 0; status >= 0 && i < request->n_jobs; i++)
        status = accept_job(connection, request->jobs[i], err);
    scheduler_start(&connection->jobs);
    for (size_t i = 0; status >= 0 && i < request->n_destroy_buffers; i++)
        status = destroy_buffer(connection, request->destroy_buffers[i], err);
    if (status >= 0 && request->create_operator)
        status = accept_operator(connection, request->create_operator, err);
    for (size_t i = 0; status >= 0 && i < request->n_destroy_operators; i++)
        status = destroy_operator(connection, request->destroy_operators[i], err);
    if (status >= 0 && request->n_cancel_jobs > 0)
        scheduler_cancel_jobs(&connection->jobs, request->cancel_jobs, request->n_cancel_jobs);
    if (status >= 0 && request->export_buffer)
        status = accept_export(connection, request->export_buffer, err);
    if (status >= 0 && request->get_status)
        status = accept_status(connection, request->get_status, err);
    return status;
}
