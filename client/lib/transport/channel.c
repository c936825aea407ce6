#include "client/lib/transport/channel.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/lib/transport/channel_parts.h"
#include "common/error.h"
#include "common/thread.h"
#include "common/util.h"

/* Waking from poll costs more than a small job does, so the reader first spins for about as long as one
 * takes. */
enum {
    SPIN_NS = 50 * 1000,
    SPIN_FOR_GPU_NS = 2 * 1000 * 1000,
    TELL_PATIENCE_NS = 50 * 1000 * 1000,
};

/* ---- How calls end ---- */

void channel_end_call(struct channel *channel, struct channel_call *call, const scand_error *error)
{
    if (!has_answer(call->kind)) {
        free(call);
        return;
    }
    if (error && !call->result.error.code)
        call->result.error = *error;
    if (call->annex)
        free(call->annex);
    gate_release(call->ticket);
    channel->gated_count -= call->ticket.gate != NULL;
    call->has_ended = true;
    if (call->kind == CALL_JOB)
        channel->has_last_job_failed = call->result.error.code != 0;
    if (call->is_for_reap) {
        TAILQ_INSERT_TAIL(&channel->reapable, call, link);
        channel->reapable_count++;
    }
}

void channel_end_failed_jobs(struct channel *channel)
{
    for (struct channel_call *call; (call = TAILQ_FIRST(&channel->sent)) && has_failed_here(call);) {
        TAILQ_REMOVE(&channel->sent, call, link);
        channel_end_call(channel, call, NULL);
        pthread_cond_broadcast(&channel->changed);
    }
}

static void end_all(struct channel *channel, struct calls *calls)
{
    for (struct channel_call *call = TAILQ_FIRST(calls), *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        channel_end_call(channel, call, &channel->ending);
    }
    TAILQ_INIT(calls);
}

void channel_note_ending(struct channel *channel, const char *reason)
{
    if (!channel->ending.code)
        error_set(&channel->ending, SCAND_ERR_LOST, "the connection to the daemon was lost: %s", reason);
}

void channel_lose(struct channel *channel, const char *reason)
{
    channel_note_ending(channel, reason);
    shutdown(channel->socket, SHUT_RDWR);
    channel->is_lost = true;
    channel->sent_count = channel->sent_to_gpu_count = channel->sent_question_count = 0;
    channel->owed_cancel_count = 0;
    end_all(channel, &channel->sent);
    end_all(channel, &channel->unsent);
}

/* ---- Receiving ---- */

static bool deliver(struct channel *channel, const Wire__Result *result)
{
    /* Results come nearly in order, so the search is short. */
    struct channel_call *call = TAILQ_FIRST(&channel->sent);
    while (call && call->id != result->id)
        call = TAILQ_NEXT(call, link);
    if (!call || has_failed_here(call))
        return false;
    TAILQ_REMOVE(&channel->sent, call, link);
    channel->sent_count--;
    channel->sent_to_gpu_count -= call->uses_gpu_memory;
    channel->sent_question_count -= call->kind == CALL_QUESTION;
    settle_cancel(channel, call);

    call->result.segments = result->segments;
    call->result.engine_ns = result->engine_ns;
    call->result.engine = result->engine;
    const struct question *question = call->kind == CALL_QUESTION ? call->question : NULL;
    if (question && question->take_answer && !result->error)
        question->take_answer(question->context, result, &channel->packet->fd, &call->result.error);
    scand_error error;
    if (result->error)
        fail_as_told(result->error, &error);
    channel_end_call(channel, call, result->error ? &error : NULL);
    channel_end_failed_jobs(channel);
    return true;
}

static void handle_reply(struct channel *channel, const Wire__Reply *reply)
{
    channel->heard_ns = now_ns();
    for (size_t i = 0; i < reply->n_results; i++)
        if (!deliver(channel, reply->results[i]))
            channel_lose(channel, "it answered a request that was never made");
    if (reply->farewell) {
        channel->ending.code = 0; /* it explains a failed send better than the send could */
        channel_note_ending(channel, reply->farewell->message);
    }
}

/* What the reader decides before it lets go of the lock. */
struct watch {
    short events;
    bool reads_socket; /* at each look, since an answer may come there */
    uint64_t spin_ns, deadline;
};

/* The reader's work, done without the lock. */
static int receive(struct channel *channel, struct watch watch, scand_error *err)
{
    uint64_t spin_end = min_u64(now_ns() + watch.spin_ns, watch.deadline);
    int status;
    while ((status = channel_receive(channel, watch.reads_socket, err)) == PACKET_WOULD_BLOCK &&
           spin_until(spin_end))
        continue;
    bool has_time = status == PACKET_WOULD_BLOCK && now_ns() < watch.deadline;
    if (status != PACKET_WOULD_BLOCK || (!has_time && watch.reads_socket))
        return status;
    if (has_time && channel_may_sleep(channel))
        poll_until(channel->socket, watch.events, watch.deadline);
    return channel_receive(channel, true, err);
}

/* A client with many jobs in flight is after throughput, and spinning would take a core from the daemon. */
static uint64_t spin_for(const struct channel *channel)
{
    enum { FEW_JOBS = 4 };
    if (channel->is_full || channel->sent_count > FEW_JOBS)
        return 0;
    return channel->sent_to_gpu_count ? SPIN_FOR_GPU_NS : SPIN_NS;
}

static bool read_for_all(struct channel *channel, uint64_t deadline)
{
    struct watch watch = {channel->is_socket_full ? POLLIN | POLLOUT : POLLIN,
                          .reads_socket = !channel->rings.memory || channel->sent_question_count > 0,
                          spin_for(channel), deadline};
    scand_error error;
    channel->has_reader = true;
    channel_unlock(channel);
    int status = receive(channel, watch, &error);
    channel_lock(channel);
    channel->has_reader = false;

    if (status == PACKET_DONE)
        handle_reply(channel, (const Wire__Reply *)channel->packet->message);
    else if (status < 0)
        channel_lose(channel, error.message);
    if (channel->packet->fd >= 0)
        close(channel->packet->fd);
    channel_flush(channel);
    pthread_cond_broadcast(&channel->changed);
    return status == PACKET_DONE;
}

/* ---- Waiting ---- */

static void update_descriptor(struct channel *channel)
{
    if (!channel->descriptor.is_open)
        return;
    bool has_packet = !channel->has_reader && !channel->is_lost && !channel_may_sleep(channel);
    poll_descriptor_update(&channel->descriptor, channel->socket, channel->reapable_count > 0 || has_packet,
                           channel->is_socket_full);
}

void channel_lock(struct channel *channel)
{
    pthread_mutex_lock(&channel->lock);
}

void channel_unlock(struct channel *channel)
{
    update_descriptor(channel);
    pthread_mutex_unlock(&channel->lock);
}

bool channel_wait(struct channel *channel, uint64_t deadline)
{
    if (channel->is_lost)
        return false;
    /* Only the daemon can wake a reader, so nobody sleeps as one unless the daemon owes us something. */
    bool is_idle = TAILQ_EMPTY(&channel->sent) && TAILQ_EMPTY(&channel->unsent);
    bool may_sleep = now_ns() < deadline;
    if (!channel->has_reader && !(is_idle && may_sleep))
        return read_for_all(channel, deadline);

    update_descriptor(channel);
    struct timespec until = timespec_of(deadline);
    if (deadline == NO_DEADLINE)
        pthread_cond_wait(&channel->changed, &channel->lock);
    else if (may_sleep)
        pthread_cond_timedwait(&channel->changed, &channel->lock, &until);
    return false;
}

void channel_start(struct channel *channel, struct channel_call *call)
{
    channel_lock(channel);
    channel_queue(channel, call);
    channel_flush(channel);
    channel_unlock(channel);
}

int channel_finish(struct channel *channel, struct channel_call *call, scand_error *err)
{
    channel_lock(channel);
    while (!call->has_ended)
        channel_wait(channel, NO_DEADLINE);
    channel_unlock(channel);
    if (err && call->result.error.code)
        *err = call->result.error;
    return call->result.error.code;
}

int channel_ask(struct channel *channel, struct question *question, scand_error *err)
{
    struct channel_call call = {
        .kind = CALL_QUESTION, .question = question, .uses_gpu_memory = question->uses_gpu_memory};
    channel_start(channel, &call);
    return channel_finish(channel, &call, err);
}

void channel_begin_scope(struct channel *channel, struct cancel_scope *scope)
{
    channel_lock(channel);
    LIST_INSERT_HEAD(&channel->scopes, scope, link);
    channel_unlock(channel);
}

void channel_end_scope(struct channel *channel, struct cancel_scope *scope)
{
    channel_lock(channel);
    LIST_REMOVE(scope, link);
    channel_unlock(channel);
}

void channel_tell(struct channel *channel, struct channel_call *call)
{
    channel_lock(channel);
    /* This may be the program's last call for a long time, so it is worth a wait; but a daemon that has
     * stopped reading costs one wait in all, not one for each call. */
    uint64_t deadline = TAILQ_EMPTY(&channel->unsent) ? now_ns() + TELL_PATIENCE_NS : 0;
    channel_queue(channel, call);
    channel_flush(channel);
    while (!TAILQ_EMPTY(&channel->unsent) && now_ns() < deadline)
        channel_wait(channel, deadline);
    channel_unlock(channel);
}

/* ---- Losing and reopening ---- */

static bool has_hung_up(int socket)
{
    struct pollfd watched = {.fd = socket};
    return poll(&watched, 1, 0) == 1 && watched.revents & POLLHUP;
}

static int report_loss(const struct channel *channel, scand_error *err)
{
    return channel->is_lost ? fail(err, SCAND_ERR_LOST, "%s", channel->ending.message) : 0;
}

int channel_check(struct channel *channel, uint64_t recent_ns, scand_error *err)
{
    channel_lock(channel);
    /* Results and a farewell may lie before the end of the file. */
    while (!channel->is_lost && now_ns() - channel->heard_ns >= recent_ns && has_hung_up(channel->socket)) {
        if (channel->has_reader)
            channel_wait(channel, NO_DEADLINE);
        else
            read_for_all(channel, 0);
        recent_ns = 0;
    }
    int status = report_loss(channel, err);
    channel_unlock(channel);
    return status;
}

/* The daemon closes its end last of all. One that is stuck must not keep the program for ever. */
void channel_hang_up(struct channel *channel)
{
    uint64_t deadline = now_ns() + DAEMON_PATIENCE_NS;
    shutdown(channel->socket, SHUT_WR);
    while (!has_hung_up(channel->socket) && now_ns() < deadline)
        poll_until(channel->socket, 0, deadline);
    channel_lock(channel);
    channel_lose(channel, "it was closed");
    channel_unlock(channel);
}

int channel_reopen(struct channel *channel, int socket, uint32_t max_in_flight, scand_error *err)
{
    int status = 0;
    channel_lock(channel);
    poll_descriptor_unwatch(&channel->descriptor, channel->socket);
    if (dup3(socket, channel->socket, O_CLOEXEC) < 0 ||
        poll_descriptor_watch(&channel->descriptor, channel->socket) < 0) {
        status = fail(err, SCAND_ERR_SYSTEM, "cannot watch the new connection: %m");
        shutdown(socket, SHUT_RDWR);
    } else {
        channel->max_in_flight = max_in_flight;
        channel->ending.code = 0;
        channel_drop_rings(channel);
        channel->is_lost = channel->is_full = channel->is_socket_full = false;
        channel->is_restoring = true;
        channel->is_link_broken = channel->has_last_job_failed;
    }
    channel_unlock(channel);
    return status;
}

int channel_resume(struct channel *channel, scand_error *err)
{
    channel_lock(channel);
    channel->is_restoring = false;
    int status = report_loss(channel, err);
    channel_unlock(channel);
    return status;
}

/* ---- Opening and closing ---- */

void channel_open(struct channel *channel, int socket, uint32_t max_in_flight, struct packet *packet)
{
    *channel = (struct channel){.socket = socket, .max_in_flight = max_in_flight, .packet = packet};
    TAILQ_INIT(&channel->unsent);
    TAILQ_INIT(&channel->sent);
    TAILQ_INIT(&channel->reapable);
    TAILQ_INIT(&channel->free_calls);
    condition_init_monotonic(&channel->changed);
    pthread_mutex_init(&channel->lock, NULL);
}

void channel_disown(struct channel *channel)
{
    if (channel->socket >= 0)
        close(channel->socket);
    channel->socket = -1;
    poll_descriptor_close(&channel->descriptor);
}

void channel_close(struct channel *channel)
{
    if (channel->socket < 0)
        return; /* disowned: the fork may have caught the lists and the lock in mid-change */
    channel_lose(channel, "it was closed");
    TAILQ_CONCAT(&channel->free_calls, &channel->reapable, link);
    for (struct channel_call *call = TAILQ_FIRST(&channel->free_calls), *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        free(call);
    }
    channel_drop_rings(channel);
    channel_disown(channel);
    pthread_cond_destroy(&channel->changed);
    pthread_mutex_destroy(&channel->lock);
}
