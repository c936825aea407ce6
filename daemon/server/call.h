/* A call is a request that gets a Result, from its packet until that is sent: a job, the creation of a buffer
 * or an operator, an export, a status or an offer of rings. A fault in one fails that call alone. All but its
 * blocking work runs on its I/O thread. */
#ifndef SCAND_CALL_H
#define SCAND_CALL_H

#include "daemon/server/connection.h"
#include "daemon/server/decode.h"

struct call {
    struct connection *connection;
    struct task task;      /* has the request's id */
    struct handle *handle; /* of what it creates, or of a job's operator; or NULL */
    int fd;                /* a new buffer's, or -1 */
    char *file;            /* a new operator's source and then its name, until they are parsed */
    size_t source_size;
    Wire__Operator *description; /* a new operator's, from malloc */
    struct buffer *exported;     /* an export's, held until the Result is sent; or NULL */
    struct buffer_export export;

    /* Set if its success takes a packet to itself. If that cannot be sent, the call gets an error. */
    int (*send_alone)(struct call *call);

    uint64_t start_ns; /* a job's */
    bool is_charged;   /* a job that the limits let in */
    STAILQ_ENTRY(call) link;

    /* A job's. They are large and last, and call_create clears no more of them than the first one's count. */
    struct held_buffers held;
    struct plan plan;
};

/* ---- call.c ---- */

int call_create(struct connection *connection, uint64_t id, struct call **out, scand_error *err);

/* Queues its blocking work. It counts among the connection's creations until the caller takes it off. */
void call_submit_blocking(struct call *call, void (*work)(struct task *), void (*done)(struct task *));

/* Both release what it holds, and the second queues its Result. */
void call_release(struct call *call);
void call_finish(struct call *call);

/* Returns an answered call to its I/O thread's pool, or frees it if that is full. */
void call_destroy(struct call *call);
void call_pool_free(struct io_thread *io_thread);

static inline bool is_sent_alone(const struct call *call)
{
    return call->send_alone && !call->task.error.code;
}

/* ---- jobs.c, buffers.c, operators.c, exports.c, status.c and offers.c. Each *_accept starts a call. ---- */

/* The job starts at the queue's next scheduler_start. */
void job_accept(struct call *call, const Wire__Job *job);

/* Whether it would, if the daemon had one. */
bool job_would_use_gpu(struct connection *connection, const Wire__Job *job);

/* Both take the descriptor, which may be -1. */
void buffer_creation_accept(struct call *call, const Wire__CreateBuffer *creation, int fd);
void offer_accept(struct call *call, const Wire__OfferRings *offer, int fd);

void buffer_recall_accept(struct call *call, const Wire__RecallBuffer *recall);
void operator_creation_accept(struct call *call, const Wire__CreateOperator *creation);
void export_accept(struct call *call, const Wire__ExportBuffer *request);
void status_accept(struct call *call, const Wire__GetStatus *request);

/* Gives the job a reference to an operator, which keeps `*op` alive. */
int operator_find(struct call *job, uint64_t id, const scand_op **op, scand_error *err);

/* Charges for the kernels that the job's operator has gained. Their size is known only once they are built,
 * so a lack of room fails the next GPU job. */
int operator_charge_kernels(struct call *job, scand_error *err);

/* Releases an export's buffer and descriptor, once it is answered or never will be. Others are ignored. */
void export_end(struct call *call);

/* Unmaps and refunds a connection's rings, if it has any. Blocking work. */
void offer_end(struct connection *connection);

/* ---- replies.c: the packets that the daemon sends. Each function returns as packet_send does. ---- */

int reply_with_welcome(const struct connection *connection, scand_error *err);

/* Answers the first calls in the outbox, as many as one packet takes, and counts them. */
int reply_with_results(struct connection *connection, size_t *count);

/* Answers a call alone on the socket, with `fd` unless that is -1. A failure becomes the call's error. */
int reply_alone(struct call *call, Wire__Result *result, int fd);

int reply_with_farewell(int socket, scand_error *why);

#endif
