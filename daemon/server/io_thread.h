/* An I/O thread: one thread with an event loop, and the connections that it serves for as long as they last.
 * Reading, planning and answering small jobs takes longer than the GPU does to run them, so there are
 * several. */
#ifndef SCAND_IO_THREAD_H
#define SCAND_IO_THREAD_H

#include <uv.h>

#include "daemon/plan/plan.h"
#include "daemon/server/accounts.h"
#include "proto/packet.h"

/* Stopping goes through these in turn, for as long as a connection is left. */
enum phase {
    PHASE_SERVING,
    PHASE_FINISHING,  /* the jobs that were accepted still run */
    PHASE_CANCELLING, /* they are cancelled */
    PHASE_ABANDONING, /* Results that nobody reads are dropped */
    PHASE_OVERDUE,    /* something is blocked; only an engine is waited for */
    PHASE_STUCK,      /* an engine never came back */
};

struct io_thread {
    /* Set before io_thread_start. */
    struct engines engines;
    struct plan_settings settings;
    struct lazy_gpu *lazy_gpu; /* NULL once those two have the last word on the GPU */
    struct catalog *catalog;
    struct accounts *accounts;
    uv_async_t *report; /* sent when it finds an engine broken, when it wants a trim, and when it ends */

    /* For any thread to read. */
    atomic_uint load; /* connections, those on their way too */
    const scand_error *_Atomic breakage;
    atomic_bool has_ended;
    atomic_bool wants_trim; /* its work may have left free memory in the heap. The reader lowers it */

    /* What other threads have left for it. */
    pthread_mutex_t lock;
    STAILQ_HEAD(, connection) arrivals;
    enum phase ordered_phase;
    scand_error reason; /* for stopping; clients are told it */
    atomic_bool has_orders, has_finished_tasks, may_be_asleep, is_poked;
    uv_async_t wakeup; /* needed only to end a sleep */

    /* Its own thread's. */
    pthread_t thread;
    uv_loop_t loop;
    struct inbox inbox;
    enum phase phase;
    LIST_HEAD(, connection) connections;
    LIST_HEAD(, connection) watched;
    SLIST_HEAD(, connection) to_flush; /* those that have had a call finish since the last flush */
    size_t gpu_job_count;              /* accepted and not finished */
    uint64_t last_work_ns;
    uint64_t event_ns;      /* when jobs were last read or collected, so that each need not read the clock */
    uv_timer_t hello_timer; /* runs while a connection may have yet to say hello */
    uv_timer_t stall_timer; /* runs while a connection is stalled */
    uv_timer_t trim_timer;  /* runs from any work until a whole period has had none */
    STAILQ_HEAD(, call) call_pool; /* the latest first, since it is still in the cache */
    size_t pooled_count;
    struct packet packet;
};

/* Start from zeros. If it succeeds, io_thread_close must follow. */
int io_thread_start(struct io_thread *io_thread, struct scheduler *scheduler, scand_error *err);

/* Takes a new client's socket, whatever happens. Only before io_thread_stop. */
int io_thread_admit(struct io_thread *io_thread, int socket, scand_error *err);

/* Asks it for a sign of life, and returns whether it has given the one asked for before. */
bool io_thread_poke(struct io_thread *io_thread);

/* Moves it on to a later phase. It ends with its last connection. */
void io_thread_stop(struct io_thread *io_thread, enum phase phase, const scand_error *reason);

/* First join `thread`, and then destroy the scheduler, whose threads use the rest. */
void io_thread_close(struct io_thread *io_thread);

/* Closes a loop and all its handles. */
void loop_close(uv_loop_t *loop);

#endif
