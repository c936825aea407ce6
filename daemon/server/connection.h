/* One client. connection.c reads and writes its socket and rings, requests.c does what its packets ask, and
 * replies.c encodes the answers.
 *
 * Every call that is accepted gets one Result, unless the client has gone. The socket is closed last, so a
 * client that sees it closed knows that the daemon has let go of its memory. Its I/O thread only. */
#ifndef SCAND_CONNECTION_H
#define SCAND_CONNECTION_H

#include "common/error.h"
#include "common/util.h"
#include "daemon/server/handles.h"
#include "daemon/server/io_thread.h"
#include "daemon/server/memfd.h"
#include "proto/rings.h"

/* A connection is not read while it is past its max_in_flight, or has this many creations, each of which may
 * hold a descriptor or an operator's source. A client within its max_in_flight can always cancel. */
enum { MAX_CREATIONS = 16 };

enum connection_state {
    CONNECTION_NEW,      /* has yet to say hello */
    CONNECTION_OPEN,     /* is read, within the limits above */
    CONNECTION_DRAINING, /* is not read; gets its Results, and then the farewell */
    CONNECTION_GONE,     /* nothing more is sent; waits for its running calls */
    CONNECTION_CLOSING,  /* waits for the last of its blocking work */
};

struct connection {
    struct io_thread *io_thread;
    enum connection_state state;
    int socket;
    struct client client;
    uint32_t max_in_flight;
    uint64_t hello_deadline; /* in its loop's time */
    uv_poll_t poll;
    int events; /* what `poll` watches */

    struct rings rings;     /* without memory, everything goes on the socket */
    struct mapping offered; /* its blocking work's, until the offer is answered */
    bool has_had_offer;
    bool is_watched;     /* its ring is looked at in each round of the loop, and needs no wake-up */
    bool is_stalled;     /* its Results wait for room in the ring, and no wake-up would be read */
    uint64_t watched_at; /* when it last had a packet or a Result */
    LIST_ENTRY(connection) watch_link;

    /* Two queues, so that jobs do not wait for buffers to be made or freed, nor the reverse. */
    struct task_queue jobs, blocking;
    struct handle_table buffers, operators;
    atomic_bool has_met_hole; /* in a buffer or the rings, which the client then no longer shares */

    size_t call_count;          /* accepted and not answered */
    size_t creation_count;      /* accepted and not finished; and exports not answered */
    size_t unread_exports;      /* an upper bound */
    STAILQ_HEAD(, call) outbox; /* finished and not answered */
    bool needs_flush;
    bool is_waiting; /* for a lazy GPU to start */
    scand_error farewell;

    struct descriptors strays; /* came with a packet that had no use for them */
    struct task closing;
    LIST_ENTRY(connection) link;
    SLIST_ENTRY(connection) flush_link;
    STAILQ_ENTRY(connection) arrival_link;
};

/* Starts one that has only its I/O thread and socket. It frees itself: here if it cannot start, and otherwise
 * within scheduler_collect. */
void connection_open(struct connection *connection);

/* Closes a socket that cannot be made a connection, once its client has been told why. Any thread. Returns
 * the code. */
int connection_refuse(int socket, scand_error *why);

/* Accepts what the client has sent so far, and no more; answers that, and says farewell. */
void connection_drain(struct connection *connection, const scand_error *why);

/* Accepts the request that waited for the GPU, and its descriptor, and reads on. */
void connection_resume(struct connection *connection, const Wire__Request *request, int fd);

/* Cancels its jobs, and drops their Results. */
void connection_abandon(struct connection *connection);

/* Puts a finished call in its outbox. connections_flush sends them all, many to a packet. */
void connection_answer(struct call *call);
void connections_flush(struct io_thread *io_thread);

/* Reads the watched rings. Those that have been quiet, or all if the thread `will_sleep`, are left to wake it
 * instead. It must not sleep while any is still watched. */
void connections_watch(struct io_thread *io_thread, bool will_sleep);

/* Obeys one packet, and sets *fd to -1 if it takes the descriptor. A failure ends the connection. */
int request_accept(struct connection *connection, const Wire__Request *request, int *fd, scand_error *err);

#endif
