/* One client. connection.c moves its packets and sees it to its end; calls.c does what they ask.
 *
 * Every call that is accepted gets one Result, unless the client has gone. The socket is closed last, so a
 * client that sees it closed knows that the daemon has let go of its memory. Its service's thread only. */
#ifndef SCAND_CONNECTION_H
#define SCAND_CONNECTION_H

#include "daemon/server/decode.h"
#include "daemon/server/operators.h"
#include "daemon/server/service.h"

/* A connection is not read while it is past its max_in_flight, or has so many creations: each may hold one of
 * the daemon's descriptors, or an operator's source. One that keeps to the first can always be heard to
 * cancel. */
enum { MAX_CREATIONS = 16 };

struct export_call {
    bool is_asked;
    struct buffer *buffer; /* held until the Result is sent; NULL if the export was refused */
    struct buffer_export memory;
};

/* A job, an export, a status, or the creation of a buffer or an operator, from its packet until its Result is
 * sent. */
struct call {
    struct connection *connection;
    struct task task; /* has the request's id */
    struct held_buffers held;
    struct registration *registration; /* of the user's operator that it creates or uses, or NULL */
    int fd;                            /* a buffer's, or -1 */
    Wire__Operator *description;       /* a new operator's, from malloc */
    struct export_call export;
    int (*send_alone)(struct call *call); /* set if its success takes a packet to itself */
    uint64_t start_ns;                    /* a job's */
    bool is_charged;                      /* a job that the limits let in */
    STAILQ_ENTRY(call) link;
    struct plan plan; /* a job's. Last, so that it is left for plan_make to clear */
};

enum connection_state {
    CONNECTION_NEW,      /* has yet to say hello */
    CONNECTION_OPEN,     /* is read, within the limits above */
    CONNECTION_DRAINING, /* is not read; gets its Results, and then the farewell */
    CONNECTION_GONE,     /* nothing more is sent; waits for its running calls */
    CONNECTION_CLOSING,  /* waits for its last chores */
};

struct connection {
    struct service *service;
    enum connection_state state;
    int socket;
    int stray_fd;         /* came with a packet that had no use for it, or -1 */
    struct client client; /* without a user if it was turned away */
    uint32_t max_in_flight;
    uint64_t hello_deadline; /* in its loop's time */
    uv_poll_t poll;
    int events; /* what `poll` watches */

    /* Two queues, so that jobs do not wait for buffers to be made or freed, nor the reverse. */
    struct task_queue jobs, chores;
    struct buffer_table buffers;
    struct operator_table operators;

    size_t call_count;          /* accepted and not answered */
    size_t creation_count;      /* accepted and not finished; and exports not answered */
    size_t unread_exports;      /* at most */
    STAILQ_HEAD(, call) outbox; /* finished and not answered */
    bool has_news;
    scand_error farewell;

    struct task closing;
    LIST_ENTRY(connection) link;
    SLIST_ENTRY(connection) news_link;
};

/* Takes the socket, whatever happens. The connection frees itself, and only within scheduler_collect. */
int connection_create(struct service *service, int socket, scand_error *err);

/* Accepts what the client has sent so far, and no more; answers that, and says farewell. */
void connection_drain(struct connection *connection, const scand_error *why);

/* Cancels its jobs, and drops their Results. */
void connection_abandon(struct connection *connection);

/* Puts a finished call in its outbox. connections_flush sends them all, many to a packet. */
void connection_answer(struct call *call);
void connections_flush(struct service *service);

/* Keeps an answered call's memory for another, up to a point. calls_free_spares frees what was kept. */
void call_destroy(struct call *call);
void calls_free_spares(struct service *service);

/* Obeys one packet, and sets *fd to -1 if it takes the descriptor. A failure ends the connection. */
int calls_accept(struct connection *connection, const Wire__Request *request, int *fd, scand_error *err);

/* A call's send_alone. If the packet cannot be sent, the call gets an error to be answered with. */
int export_send(struct call *call);
int status_send(struct call *call);

/* exports.c. Any call may be given to export_end, once it is answered or never will be. */
void export_accept(struct call *call, const Wire__ExportBuffer *request);
void export_end(struct call *call);

static inline bool is_sent_alone(const struct call *call)
{
    return call->send_alone && !call->task.error.code;
}

#endif
