/* What the channel's files share. The lock is held, unless it says otherwise. */
#ifndef SCAND_CHANNEL_PARTS_H
#define SCAND_CHANNEL_PARTS_H

#include "client/lib/transport/channel.h"

#define DAEMON_PATIENCE_NS UINT64_C(30000000000)

static inline bool has_answer(enum call_kind kind)
{
    return kind == CALL_JOB || kind == CALL_QUESTION;
}

static inline bool has_failed_here(const struct channel_call *call)
{
    return call->result.error.code != 0;
}

static inline void settle_cancel(struct channel *channel, struct channel_call *call)
{
    channel->owed_cancel_count -= call->owes_cancel;
    call->owes_cancel = false;
}

/* `error` may be NULL. */
void channel_end_call(struct channel *channel, struct channel_call *call, const scand_error *error);

/* Ends the jobs that failed on this side, and have nothing before them any more. */
void channel_end_failed_jobs(struct channel *channel);

/* The first reason is the cause; later ones are its effects. */
void channel_note_ending(struct channel *channel, const char *reason);

/* Ends every call, and the connection. */
void channel_lose(struct channel *channel, const char *reason);

/* ---- channel_rings.c ---- */

/* As packet_send does, and notes whether the way is full. */
int channel_send(struct channel *channel, const Wire__Request *request, int fd, scand_error *err);

/* As packet_receive does, for the reader, without the lock. With rings it makes no system call, unless it
 * `reads_socket` too or a wake-up is due. */
int channel_receive(struct channel *channel, bool reads_socket, scand_error *err);

/* Has the next packet make the socket readable. False if one has come that will not. For the reader too. */
bool channel_may_sleep(struct channel *channel);

void channel_drop_rings(struct channel *channel);

#endif
