/* What channel.c shares with channel_send.c. The lock is held. */
#ifndef SCAND_CHANNEL_PARTS_H
#define SCAND_CHANNEL_PARTS_H

#include "client/lib/transport/channel.h"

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

#endif
