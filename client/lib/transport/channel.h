/* Requests and their results on one connection, for any number of threads and with none of its own.
 *
 * A call goes from `unsent` to `sent` and then ends, exactly once: with the daemon's result or with the
 * connection. Queueing never blocks or fails. What the ring, socket or daemon has no room for stays in
 * `unsent` for whichever thread comes by next, and every waiting thread reads, so neither end can stall the
 * other.
 *
 * A job that fails on this side never reaches the daemon. It keeps its place in `sent`, and ends when all
 * before it have. The daemon cannot know that a link to it is broken, so a job that is linked to it fails
 * here too. */
#ifndef SCAND_CHANNEL_H
#define SCAND_CHANNEL_H

#include <pthread.h>

#include "client/lib/transport/call.h"
#include "client/lib/transport/poll_descriptor.h"
#include "common/deadline.h"
#include "proto/rings.h"

struct channel {
    int socket; /* keeps its number when the channel is reopened, since fork reads it without the lock */
    struct packet *packet; /* the reader's */

    /* Receiving is for the reader, or with the lock while there is none. All else needs the lock. */
    struct rings rings; /* without memory, everything goes on the socket */
    struct ring_memory *offered;
    bool expects_wake_up; /* it has asked for one, and has neither had it nor withdrawn */

    pthread_mutex_t lock; /* guards all below, and is never held while waiting */
    pthread_cond_t changed;
    struct calls unsent, sent, reapable, free_calls;
    LIST_HEAD(, cancel_scope) scopes;
    uint32_t max_in_flight;
    uint32_t sent_count, sent_to_gpu_count, sent_question_count, reapable_count;
    uint32_t unreaped_count; /* calls for reap, wherever they are */
    uint32_t gated_count;    /* calls with a ticket that have not ended */
    uint32_t owed_cancel_count;
    uint64_t last_id;
    uint64_t heard_ns; /* when the daemon last spoke */
    bool has_reader, is_lost;
    bool is_full, is_socket_full; /* the next packet found no room; and that was not in a ring */
    bool has_last_job_failed;     /* the last to end */
    bool is_link_broken; /* the last job to leave `unsent` has failed, and this daemon does not know */
    bool is_restoring;   /* from channel_reopen to channel_resume; no job may be submitted */
    scand_error ending;  /* once set, why the connection ends; nothing more is sent */
    struct poll_descriptor descriptor;
};

/* Takes over a socket whose handshake is done, and borrows a packet. */
void channel_open(struct channel *channel, int socket, uint32_t max_in_flight, struct packet *packet);
void channel_close(struct channel *channel);

/* Moves a new connection's packets to rings. If either end cannot have them, they stay on the socket. */
void channel_offer_rings(struct channel *channel);

/* Gives a lost channel a copy of a new socket. Once the handles are registered on it, channel_resume lets
 * jobs in; it fails if that socket has been lost too. */
int channel_reopen(struct channel *channel, int socket, uint32_t max_in_flight, scand_error *err);
int channel_resume(struct channel *channel, scand_error *err);

/* Fails if the connection is lost. Looks for a hang-up too, unless the daemon spoke within `recent_ns`. */
int channel_check(struct channel *channel, uint64_t recent_ns, scand_error *err);

/* Ends the connection, and with it every call, once the daemon has let go of all that it had from us. */
void channel_hang_up(struct channel *channel);

/* For the child of a fork: closes its copies of the descriptors, and leaves the connection to the parent. */
void channel_disown(struct channel *channel);

/* Sends a call that is not for reap. It must stay where it is until channel_finish has returned. */
void channel_start(struct channel *channel, struct channel_call *call);

/* Waits for that call, and returns 0 or its error. */
int channel_finish(struct channel *channel, struct channel_call *call, scand_error *err);

/* Both, for a question. */
int channel_ask(struct channel *channel, struct question *question, scand_error *err);

void channel_begin_scope(struct channel *channel, struct cancel_scope *scope);
void channel_end_scope(struct channel *channel, struct cancel_scope *scope);

/* Sends a call that has no answer, waiting a moment at most. */
void channel_tell(struct channel *channel, struct channel_call *call);

/* The steps that those are made of. The rest need the lock. */
void channel_lock(struct channel *channel);
void channel_unlock(struct channel *channel);
void channel_queue(struct channel *channel, struct channel_call *call);
void channel_flush(struct channel *channel);

/* Cancels the jobs with this tag, at the next flush. Returns how many there are. */
int channel_cancel(struct channel *channel, uint64_t tag);

/* Lets go of the lock until there may be news, or the deadline. Whether this thread read a packet. */
bool channel_wait(struct channel *channel, uint64_t deadline);

#endif
