/* A service: one thread with an event loop, and the connections that it serves for as long as they last.
 * Reading, planning and answering small jobs takes longer than the GPU does to run them, so there are
 * several. */
#ifndef SCAND_SERVICE_H
#define SCAND_SERVICE_H

#include <pthread.h>
#include <uv.h>

#include "daemon/plan/plan.h"
#include "daemon/sched/scheduler.h"
#include "daemon/server/ledger.h"
#include "proto/packet.h"

/* Stopping goes through these in turn, for as long as a connection is left. */
enum phase {
    PHASE_SERVING,
    PHASE_FINISHING,  /* the jobs that were accepted still run */
    PHASE_CANCELLING, /* they are cancelled */
    PHASE_ABANDONING, /* Results that nobody reads are dropped */
    PHASE_STUCK,      /* an engine never came back */
};

struct arrival {
    int socket;
    STAILQ_ENTRY(arrival) link;
};

struct service {
    /* Set before service_start. */
    struct engines engines;
    struct plan_settings settings;
    struct catalog *catalog;
    struct ledger *ledger;
    uv_async_t *report; /* sent when it finds an engine broken, and when it ends */

    /* For any thread to read. */
    atomic_uint load; /* connections, those on their way too */
    const scand_error *_Atomic breakage;
    atomic_bool has_ended;

    /* What other threads have left for it. */
    pthread_mutex_t lock;
    STAILQ_HEAD(arrivals, arrival) arrivals;
    enum phase ordered_phase;
    scand_error reason; /* for stopping; clients are told it */
    atomic_bool has_orders, has_finished_tasks, may_be_asleep, is_poked;
    uv_async_t alarm; /* needed only to end a sleep */

    /* Its own thread's. */
    pthread_t thread;
    uv_loop_t loop;
    struct inbox inbox;
    enum phase phase;
    LIST_HEAD(, connection) connections;
    SLIST_HEAD(, connection) with_news; /* those that have had a call finish since the last flush */
    size_t gpu_job_count;               /* accepted and not finished */
    uint64_t last_work_ns;
    uint64_t event_ns;      /* when jobs were last read or collected, which spares each a look at the clock */
    uv_timer_t hello_timer; /* runs while a connection may have yet to say hello */
    STAILQ_HEAD(, call) spare_calls; /* the latest first, since it is still in the cache */
    size_t spare_call_count;
    struct packet packet;
};

/* Start from zeros. If it succeeds, service_join and then service_close must follow. */
int service_start(struct service *service, struct scheduler *scheduler, scand_error *err);

/* Takes a new client's socket, whatever happens. Only before service_stop. */
int service_admit(struct service *service, int socket, scand_error *err);

/* Asks it for a sign of life, and returns whether it has given the one asked for before. */
bool service_poke(struct service *service);

/* Moves it on to a later phase. It ends with its last connection. */
void service_stop(struct service *service, enum phase phase, const scand_error *reason);

/* The scheduler's threads use the service, and it uses them: destroy the scheduler between these two. */
void service_join(struct service *service);
void service_close(struct service *service);

#endif
