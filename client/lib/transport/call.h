/* A call: one request of the wire protocol, from when it is queued on a channel until it ends. */
#ifndef SCAND_CLIENT_CALL_H
#define SCAND_CLIENT_CALL_H

#include <stdbool.h>
#include <sys/queue.h>

#include "common/gate.h"
#include "proto/scand.pb-c.h"
#include "scand.h"

enum call_kind {
    CALL_JOB,
    CALL_QUESTION,
    CALL_DESTROY_BUFFER, /* has no answer. It comes from malloc, and the channel frees it */
    CALL_DESTROY_OP,     /* likewise */
};

/* A request that takes a packet to itself, and is answered: a creation or an export. */
struct question {
    Wire__Request request;
    uint64_t *id; /* the field in it that the Result returns */
    int fd;       /* goes with it, or -1 */

    /* Optional. Whichever thread reads the Result of a success calls it, with the channel's lock. It may take
     * the descriptor that came with that, by leaving -1 in its place, and may fail the call. */
    int (*take_answer)(void *context, const Wire__Result *result, int *fd, scand_error *err);
    void *context;
    bool uses_gpu_memory;
};

/* A job that is done in several calls, or after a copy. It can be cancelled while none is in flight. */
struct cancel_scope {
    LIST_ENTRY(cancel_scope) link;
    uint64_t tag;
    bool is_cancelled;
};

struct channel_call {
    TAILQ_ENTRY(channel_call) link;
    enum call_kind kind;
    union {
        Wire__Job *job;
        struct question *question;
        uint64_t destroyed; /* the name of a buffer or an operator */
    };
    const struct cancel_scope *scope; /* that a job is part of, or NULL */
    void *annex;                      /* more of a job's message, or NULL. The channel frees it at the end */
    uint32_t array_count;             /* in that message */
    struct gate_ticket ticket;        /* of a job in a stream, which is released by the end at the latest */
    bool uses_gpu_memory;
    bool is_for_reap;    /* from malloc, and it ends in `reapable`. Any other has a waiting thread */
    scand_result result; /* a job that has an error here when its turn comes is not sent */

    /* The channel's own. */
    uint64_t id;
    bool has_ended;
    bool owes_cancel; /* it has been sent, and the request to cancel it has not */
};

TAILQ_HEAD(calls, channel_call);

#endif
