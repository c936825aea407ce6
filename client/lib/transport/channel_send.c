/* A channel's way out: from queued calls and cancellations to packets. */
#include <stdlib.h>
#include <sys/socket.h>

#include "client/lib/transport/channel_parts.h"
#include "common/error.h"
#include "common/util.h"

static void cancel_unsent(struct channel_call *call)
{
    if (!has_failed_here(call))
        error_set(&call->result.error, SCAND_ERR_CANCELLED, "the job was cancelled");
}

void channel_queue(struct channel *channel, struct channel_call *call)
{
    call->id = ++channel->last_id;
    call->has_ended = call->owes_cancel = false;
    channel->gated_count += call->ticket.gate != NULL;
    if (call->scope && call->scope->is_cancelled)
        cancel_unsent(call);
    if (channel->is_lost)
        channel_end_call(channel, call, &channel->ending);
    else
        TAILQ_INSERT_TAIL(&channel->unsent, call, link);
    pthread_cond_broadcast(&channel->changed);
}

struct outgoing {
    Wire__Request request;
    int fd;
    Wire__Job *jobs[PACKET_MAX_ITEMS];
    uint64_t destroyed[PACKET_MAX_ITEMS];
};

/* Makes a packet of the first unsent calls that are of one kind, and returns how many they are. */
static size_t gather(struct channel *channel, struct outgoing *packet)
{
    Wire__Request *request = &packet->request;
    *request = (Wire__Request)WIRE__REQUEST__INIT;
    request->jobs = packet->jobs;
    request->destroy_buffers = request->destroy_operators = packet->destroyed;
    packet->fd = -1;

    struct channel_call *call = TAILQ_FIRST(&channel->unsent);
    enum call_kind kind = call->kind;
    size_t limit = kind == CALL_QUESTION ? 1 : PACKET_MAX_ITEMS;
    if (has_answer(kind))
        limit = min_u64(limit, channel->max_in_flight - channel->sent_count);

    size_t count = 0, array_count = 0;
    for (; count < limit && call && call->kind == kind && !has_failed_here(call);
         count++, call = TAILQ_NEXT(call, link)) {
        if ((array_count += call->array_count) > PACKET_MAX_ARRAYS)
            break;
        if (kind == CALL_JOB) {
            call->job->id = call->id;
            packet->jobs[request->n_jobs++] = call->job;
        } else if (kind == CALL_QUESTION) {
            *call->question->id = call->id;
            *request = call->question->request;
            packet->fd = call->question->fd;
        } else if (kind == CALL_DESTROY_OP) {
            packet->destroyed[request->n_destroy_operators++] = call->destroyed;
        } else {
            packet->destroyed[request->n_destroy_buffers++] = call->destroyed;
        }
    }
    return count;
}

static void mark_sent(struct channel *channel, size_t count)
{
    for (struct channel_call *call = TAILQ_FIRST(&channel->unsent), *next; count > 0; count--, call = next) {
        next = TAILQ_NEXT(call, link);
        TAILQ_REMOVE(&channel->unsent, call, link);
        if (!has_answer(call->kind)) {
            free(call);
            continue;
        }
        TAILQ_INSERT_TAIL(&channel->sent, call, link);
        channel->is_link_broken &= call->kind != CALL_JOB;
        channel->sent_count++;
        channel->sent_to_gpu_count += call->uses_gpu_memory;
        channel->sent_question_count += call->kind == CALL_QUESTION;
    }
}

/* If the first unsent call is a job that fails on this side, moves it on as if it had been sent. */
static bool skip_failed_job(struct channel *channel)
{
    struct channel_call *call = TAILQ_FIRST(&channel->unsent);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot see that TAILQ_REMOVE moves the head on */
    if (call->kind != CALL_JOB)
        return false;
    if (channel->is_link_broken && !has_failed_here(call) && call->job->flags & SCAND_LINKED)
        error_set(&call->result.error, SCAND_ERR_CANCELLED,
                  "the job is linked to the one before it, which did not succeed");
    if (!has_failed_here(call))
        return false;
    TAILQ_REMOVE(&channel->unsent, call, link);
    TAILQ_INSERT_TAIL(&channel->sent, call, link);
    channel->is_link_broken = true;
    channel_end_failed_jobs(channel);
    return true;
}

/* The calls end only when the reader meets the end of the file: results and a farewell may come first. */
static void stop_sending(struct channel *channel, const scand_error *error)
{
    channel_note_ending(channel, error->message);
    shutdown(channel->socket, SHUT_WR);
}

static void handle_send_error(struct channel *channel, const scand_error *error)
{
    struct channel_call *first = TAILQ_FIRST(&channel->unsent);
    if (first->kind == CALL_QUESTION && error->code != SCAND_ERR_LOST) {
        /* Too many descriptors in transit, say. No later call depends on this one. */
        TAILQ_REMOVE(&channel->unsent, first, link);
        channel_end_call(channel, first, error);
        pthread_cond_broadcast(&channel->changed);
        return;
    }
    stop_sending(channel, error);
}

/* The latest jobs go first, so that none starts because an earlier one was cancelled. */
static void send_cancels(struct channel *channel)
{
    struct channel_call *calls[PACKET_MAX_ITEMS];
    uint64_t ids[PACKET_MAX_ITEMS];
    size_t count = 0;
    for (struct channel_call *call = TAILQ_LAST(&channel->sent, calls); call && count < PACKET_MAX_ITEMS;
         call = TAILQ_PREV(call, calls, link)) {
        calls[count] = call;
        ids[count] = call->id;
        count += call->owes_cancel;
    }
    Wire__Request request = WIRE__REQUEST__INIT;
    request.n_cancel_jobs = count;
    request.cancel_jobs = ids;
    scand_error error;
    int status = channel_send(channel, &request, -1, &error);
    if (status < 0)
        stop_sending(channel, &error);
    for (size_t i = 0; status == PACKET_DONE && i < count; i++)
        settle_cancel(channel, calls[i]);
}

static bool is_job_with_tag(const struct channel_call *call, uint64_t tag)
{
    return call->kind == CALL_JOB && call->result.tag == tag;
}

int channel_cancel(struct channel *channel, uint64_t tag)
{
    int count = 0;
    for (struct channel_call *call = TAILQ_FIRST(&channel->sent); call; call = TAILQ_NEXT(call, link)) {
        if (!is_job_with_tag(call, tag))
            continue;
        if (!call->owes_cancel && !has_failed_here(call)) {
            call->owes_cancel = true;
            channel->owed_cancel_count++;
        }
        count += !call->scope;
    }
    for (struct channel_call *call = TAILQ_FIRST(&channel->unsent); call; call = TAILQ_NEXT(call, link)) {
        if (!is_job_with_tag(call, tag))
            continue;
        cancel_unsent(call);
        count += !call->scope;
    }
    for (struct cancel_scope *scope = LIST_FIRST(&channel->scopes); scope; scope = LIST_NEXT(scope, link)) {
        scope->is_cancelled |= scope->tag == tag;
        count += scope->tag == tag;
    }
    return count;
}

void channel_flush(struct channel *channel)
{
    channel->is_full = channel->is_socket_full = false;
    while (channel->owed_cancel_count > 0 && !channel->ending.code && !channel->is_full)
        send_cancels(channel);
    while (!TAILQ_EMPTY(&channel->unsent) && !channel->ending.code && !channel->is_full) {
        if (skip_failed_job(channel))
            continue;
        struct outgoing packet;
        size_t count = gather(channel, &packet);
        if (count == 0)
            return;
        scand_error error;
        int status = channel_send(channel, &packet.request, packet.fd, &error);
        if (status == PACKET_DONE)
            mark_sent(channel, count);
        else if (status < 0)
            handle_send_error(channel, &error);
    }
}
