#include "daemon/server/connection.h"

#include <stdlib.h>
#include <unistd.h>

#include "daemon/log.h"
#include "daemon/server/call.h"
#include "daemon/server/lazy_gpu.h"
#include "daemon/server/strays.h"

/* Reads are limited to a number of jobs, so that a client that floods its connection cannot starve the
 * others. A client with nothing in flight has seldom sent a second packet, and on the socket looking for it
 * would cost a system call. */
enum { JOBS_PER_TURN = PACKET_USUAL_JOBS, JOBS_TO_DRAIN = 1024 * PACKET_MAX_ITEMS };
enum { LEAST_PACKET_COST = 4 };

enum { STALL_MS = 20 };

static void on_poll(uv_poll_t *poll, int status, int events);
static void on_stall_timeout(uv_timer_t *timer);

/* ---- Ending ---- */

/* Blocking work: closing the socket closes the descriptors in the packets never read, and any of those may be
 * a large memfd or a lingering socket. A connection that was let in stays charged meanwhile, which bounds its
 * threads. */
static void close_descriptors(struct task *task)
{
    struct connection *connection = CONTAINER_OF(task, struct connection, closing);
    offer_end(connection);
    strays_close(&connection->strays);
    close(connection->socket);
}

static void free_connection(struct task *task)
{
    struct connection *connection = CONTAINER_OF(task, struct connection, closing);
    log_debug("process %d has left", connection->client.pid);
    accounts_leave(connection->io_thread->accounts, &connection->client);
    LIST_REMOVE(connection, link);
    connection->io_thread->load--;
    free(connection);
}

static void on_poll_closed(uv_handle_t *handle)
{
    struct connection *connection = handle->data;
    handle_remove_all(&connection->buffers);
    handle_remove_all(&connection->operators);
    connection->closing = (struct task){.work = close_descriptors, .done = free_connection};
    scheduler_submit(&connection->blocking, &connection->closing);
}

static void mark_gone(struct connection *connection)
{
    if (connection->state >= CONNECTION_GONE)
        return;
    connection->state = CONNECTION_GONE;
    uv_poll_stop(&connection->poll);
    scheduler_cancel(&connection->jobs, &(scand_error){SCAND_ERR_LOST, "the connection has ended"});
}

static void mark_draining(struct connection *connection, const scand_error *why)
{
    if (connection->state >= CONNECTION_DRAINING)
        return;
    connection->state = CONNECTION_DRAINING;
    connection->farewell = *why;
}

/* ---- Reading ---- */

static bool may_read(const struct connection *connection)
{
    return connection->state < CONNECTION_DRAINING && !connection->is_waiting &&
           connection->call_count <= connection->max_in_flight && connection->creation_count < MAX_CREATIONS;
}

static void end_packet(struct connection *connection, int status, int fd, const scand_error *err)
{
    /* Only a packet that fails leaves descriptors, and no more are read after it. */
    if (fd >= 0)
        connection->strays.fds[connection->strays.count++] = fd;

    if (status == SCAND_ERR_LOST) {
        mark_gone(connection);
    } else if (status < 0) {
        log_debug("closing the connection of process %d: %s", connection->client.pid, err->message);
        mark_draining(connection, err);
    }
}

enum way { BY_SOCKET, BY_RING };

static void read_packets(struct connection *connection, enum way way, uint64_t limit)
{
    struct packet *packet = &connection->io_thread->packet;
    for (uint64_t cost = 0; cost < limit && may_read(connection);) {
        scand_error err;
        int status = way == BY_RING
                         ? rings_receive(&connection->rings, &wire__request__descriptor, packet, &err)
                         : packet_receive_keeping(connection->socket, &wire__request__descriptor, packet,
                                                  &connection->strays, &err);
        if (status == PACKET_WOULD_BLOCK)
            return;
        if (status == PACKET_DONE) {
            const Wire__Request *request = (const Wire__Request *)packet->message;
            cost += max_u64(request->n_jobs, LEAST_PACKET_COST);
            status = lazy_gpu_accept(connection, request, &packet->fd, &err);
        }
        end_packet(connection, status, packet->fd, &err);
    }
}

/* ---- Writing ---- */

static void free_answered(struct connection *connection, size_t count)
{
    for (; count > 0 && !STAILQ_EMPTY(&connection->outbox); count--) {
        struct call *call = STAILQ_FIRST(&connection->outbox);
        STAILQ_REMOVE_HEAD(&connection->outbox, link);
        call_destroy(call);
    }
}

/* Sends one packet, and frees the calls that it answers. Returns as packet_send does. */
static int write_packet(struct connection *connection)
{
    struct call *first = STAILQ_FIRST(&connection->outbox);
    bool is_alone = is_sent_alone(first);
    size_t count = 1;
    int status = is_alone ? first->send_alone(first) : reply_with_results(connection, &count);
    if (status == PACKET_DONE)
        free_answered(connection, count);
    return is_alone && status < 0 ? PACKET_DONE : status; /* the call's error goes in the next packet */
}

/* Returns whether something is left that has found no room. */
static bool write_packets(struct connection *connection)
{
    int status = PACKET_DONE;
    while (status == PACKET_DONE && !STAILQ_EMPTY(&connection->outbox))
        status = write_packet(connection);
    if (connection->state == CONNECTION_DRAINING && connection->call_count == 0 &&
        (status = reply_with_farewell(connection->socket, &connection->farewell)) == PACKET_DONE)
        mark_gone(connection);
    if (status < 0)
        mark_gone(connection);
    return status == PACKET_WOULD_BLOCK;
}

/* ---- Events ---- */

static void set_watched(struct connection *connection, bool is_watched)
{
    if (is_watched && !connection->is_watched) {
        rings_withdraw(&connection->rings);
        LIST_INSERT_HEAD(&connection->io_thread->watched, connection, watch_link);
    } else if (!is_watched && connection->is_watched) {
        LIST_REMOVE(connection, watch_link);
    }
    connection->is_watched = is_watched;
}

static bool is_next_in_ring(const struct connection *connection)
{
    const struct call *first = STAILQ_FIRST(&connection->outbox);
    return connection->rings.memory && first && !is_sent_alone(first);
}

/* Every event ends here. It sends what it can, and polls for what the state needs. */
static void proceed(struct connection *connection)
{
    struct io_thread *io_thread = connection->io_thread;
    bool is_blocked = connection->state < CONNECTION_GONE && write_packets(connection);
    bool is_ring_full = is_blocked && is_next_in_ring(connection);
    set_watched(connection, connection->rings.memory && may_read(connection));
    connection->watched_at = io_thread->event_ns;
    connection->is_stalled = is_ring_full && !may_read(connection);
    if (connection->is_stalled && !uv_is_active((uv_handle_t *)&io_thread->stall_timer))
        uv_timer_start(&io_thread->stall_timer, on_stall_timeout, STALL_MS, 0);
    if (connection->state < CONNECTION_GONE) {
        /* Without UV_DISCONNECT, the death of a client that is not being read would go unseen. */
        int events = UV_DISCONNECT | (may_read(connection) ? UV_READABLE : 0) |
                     (is_blocked && !is_ring_full ? UV_WRITABLE : 0);
        if (events != connection->events)
            uv_poll_start(&connection->poll, events, on_poll);
        connection->events = events;
    } else if (connection->state == CONNECTION_GONE) {
        free_answered(connection, SIZE_MAX);
        if (connection->call_count == 0) {
            connection->state = CONNECTION_CLOSING;
            uv_close((uv_handle_t *)&connection->poll, on_poll_closed);
        }
    }
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct connection *connection = poll->data;
    if (status < 0 || events & UV_DISCONNECT)
        mark_gone(connection);
    else if (events & UV_READABLE)
        read_packets(connection, BY_SOCKET, connection->call_count ? JOBS_PER_TURN : 1);
    proceed(connection);
    connection->io_thread->last_work_ns = now_ns();
}

/* A wake-up may lie behind requests that must not be read yet, so a stalled connection goes by the clock. */
static void on_stall_timeout(uv_timer_t *timer)
{
    struct io_thread *io_thread = CONTAINER_OF(timer, struct io_thread, stall_timer);
    for (struct connection *connection = LIST_FIRST(&io_thread->connections); connection;
         connection = LIST_NEXT(connection, link))
        if (connection->is_stalled)
            proceed(connection);
    uv_stop(&io_thread->loop); /* timers run before the loop sleeps, and a ring may be watched by now */
}

void connections_watch(struct io_thread *io_thread, bool will_sleep)
{
    for (struct connection *connection = LIST_FIRST(&io_thread->watched), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, watch_link);
        if (rings_have_packet(&connection->rings)) {
            read_packets(connection, BY_RING, JOBS_PER_TURN);
            proceed(connection);
            io_thread->last_work_ns = io_thread->event_ns;
        } else if (will_sleep || io_thread->event_ns > connection->watched_at + GPU_SPIN_NS) {
            set_watched(connection, !rings_ask_for_wake_up(&connection->rings));
        }
    }
}

static void on_hello_timeout(uv_timer_t *timer)
{
    struct io_thread *io_thread = CONTAINER_OF(timer, struct io_thread, hello_timer);
    scand_error why;
    error_set(&why, SCAND_ERR_LIMIT, "scand's --hello-timeout is %u s, and no hello came in that time",
              io_thread->accounts->account.limits->hello_seconds);
    uint64_t now = uv_now(&io_thread->loop), next = NO_DEADLINE;
    for (struct connection *connection = LIST_FIRST(&io_thread->connections); connection;
         connection = LIST_NEXT(connection, link)) {
        if (connection->state != CONNECTION_NEW)
            continue;
        read_packets(connection, BY_SOCKET, 1); /* the hello may be there, if the daemon itself was slow */
        if (connection->state == CONNECTION_NEW && connection->hello_deadline <= now)
            mark_draining(connection, &why);
        if (connection->state == CONNECTION_NEW)
            next = min_u64(next, connection->hello_deadline);
        proceed(connection);
    }
    if (next != NO_DEADLINE)
        uv_timer_start(timer, on_hello_timeout, next - now, 0);
}

/* A client that is past a limit gets only its farewell, unless it may ask for the status first. */
static void admit(struct connection *connection)
{
    struct io_thread *io_thread = connection->io_thread;
    struct client *client = &connection->client;
    if (accounts_enter(io_thread->accounts, client, connection->socket, &connection->farewell) == 0) {
        log_debug("process %d of user %u has connected", client->pid, client->uid);
    } else {
        log_debug("turning process %d away: %s", client->pid, connection->farewell.message);
        if (!client->is_status_only)
            connection->state = CONNECTION_DRAINING;
    }

    const struct limits *limits = io_thread->accounts->account.limits;
    uint64_t timeout_ms = (uint64_t)limits->hello_seconds * 1000;
    connection->max_in_flight = (uint32_t)min_u64(limits->most[QUOTA_JOBS][SCOPE_CLIENT], INT32_MAX);
    connection->hello_deadline = uv_now(&io_thread->loop) + timeout_ms;
    if (!uv_is_active((uv_handle_t *)&io_thread->hello_timer))
        uv_timer_start(&io_thread->hello_timer, on_hello_timeout, timeout_ms, 0);
}

int connection_refuse(int socket, scand_error *why)
{
    reply_with_farewell(socket, why);
    close(socket);
    return why->code;
}

void connection_open(struct connection *connection)
{
    struct io_thread *io_thread = connection->io_thread;
    int error = uv_poll_init(&io_thread->loop, &connection->poll, connection->socket);
    if (error) {
        error_set(&connection->farewell, error == UV_ENOMEM ? SCAND_ERR_NO_MEMORY : SCAND_ERR_SYSTEM,
                  "the daemon cannot take a connection: %s", uv_strerror(error));
        log_warning("%s", connection->farewell.message);
        connection_refuse(connection->socket, &connection->farewell);
        io_thread->load--;
        free(connection);
        return;
    }
    connection->poll.data = connection;
    connection->buffers = (struct handle_table){&buffer_kind, .connection = connection};
    connection->operators = (struct handle_table){&operator_kind, .connection = connection};
    STAILQ_INIT(&connection->outbox);
    LIST_INSERT_HEAD(&io_thread->connections, connection, link);
    admit(connection);
    struct user *user = connection->client.user;
    scheduler_open_queue(&io_thread->inbox, user ? &user->tenant : NULL, &connection->jobs);
    scheduler_open_queue(&io_thread->inbox, NULL, &connection->blocking);
    proceed(connection);
}

void connection_drain(struct connection *connection, const scand_error *why)
{
    read_packets(connection, BY_SOCKET, JOBS_TO_DRAIN);
    if (connection->rings.memory)
        read_packets(connection, BY_RING, JOBS_TO_DRAIN);
    mark_draining(connection, why);
    proceed(connection);
}

void connection_resume(struct connection *connection, const Wire__Request *request, int fd)
{
    scand_error err;
    connection->is_waiting = false;
    connection->call_count--;
    int status = connection->state < CONNECTION_GONE ? request_accept(connection, request, &fd, &err) : 0;
    end_packet(connection, status, fd, &err);
    proceed(connection);
}

void connection_abandon(struct connection *connection)
{
    mark_gone(connection);
    proceed(connection);
}

void connection_answer(struct call *call)
{
    struct connection *connection = call->connection;
    if (connection->has_met_hole) {
        error_set(&call->task.error, SCAND_ERR_PROTOCOL,
                  "a hole was punched in a host buffer, as by MADV_REMOVE: destroy the buffer instead");
        mark_draining(connection, &call->task.error);
    }
    STAILQ_INSERT_TAIL(&connection->outbox, call, link);
    if (!connection->needs_flush)
        SLIST_INSERT_HEAD(&connection->io_thread->to_flush, connection, flush_link);
    connection->needs_flush = true;
}

void connections_flush(struct io_thread *io_thread)
{
    while (!SLIST_EMPTY(&io_thread->to_flush)) {
        struct connection *connection = SLIST_FIRST(&io_thread->to_flush);
        SLIST_REMOVE_HEAD(&io_thread->to_flush, flush_link);
        connection->needs_flush = false;
        proceed(connection);
    }
}
