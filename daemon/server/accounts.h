/* Who is connected, what each holds, and how their jobs have gone. Only entering, leaving and the status take
 * the lock: a job touches its own client's entry, and seldom anything that threads share. */
#ifndef SCAND_ACCOUNTS_H
#define SCAND_ACCOUNTS_H

#include <pthread.h>
#include <sys/queue.h>
#include <sys/types.h>

#include "daemon/sched/scheduler.h"

/* Bucket i has the latencies of up to FIRST_LATENCY_NS << i that no earlier one has; the last, all others. */
enum { LATENCY_BUCKETS = 23, FIRST_LATENCY_NS = 4000 };

/* Counts of the jobs that have ended. Any thread may read them while one writes them. */
struct stats {
    _Atomic uint64_t jobs[SCAND_ENGINE_GPU + 1]; /* by the engine that they reached; 0 is none */
    _Atomic uint64_t engine_ns[SCAND_ENGINE_GPU + 1];
    _Atomic uint64_t failures, latency_ns, latencies[LATENCY_BUCKETS];
};

void stats_add(struct stats *sum, const struct stats *part);

struct user {
    uid_t uid;
    struct account account;
    struct tenant tenant;
    LIST_HEAD(, client) clients;
    LIST_ENTRY(user) link;
};

/* A connection's entry. Its I/O thread makes every call on it. */
struct client {
    struct user *user;   /* NULL if it was turned away */
    bool is_status_only; /* it was turned away, but may ask for the status */
    uint64_t number;     /* unique for the life of the daemon */
    pid_t pid;
    uid_t uid;
    char name[16]; /* the process's own choice, so any bytes */
    struct account account;
    _Atomic uint64_t job_count; /* begun and not ended */
    uint64_t job_credit;        /* what its user has been charged for those */
    struct stats stats;
    LIST_ENTRY(client) link;
};

struct accounts {
    struct account account;
    uint64_t start_ns;

    pthread_mutex_t lock;
    LIST_HEAD(, user) users; /* those with a client */
    unsigned status_only_count;
    uint64_t last_number;
    struct stats departed;
};

/* `limits` must outlive it. Once every client has left it needs no cleaning up. */
void accounts_init(struct accounts *accounts, const struct limits *limits);

/* Enters the process at the other end of the socket, and charges it for the connection. Even if that fails,
 * accounts_leave must follow. */
int accounts_enter(struct accounts *accounts, struct client *client, int socket, scand_error *err);

/* All else that it was charged for must have been refunded. */
void accounts_leave(struct accounts *accounts, struct client *client);

/* Root and the daemon's user, who may see everyone in the status. */
bool client_is_administrator(const struct client *client);

int client_begin_job(struct client *client, scand_error *err);
void client_end_job(struct client *client);

/* Adds a job's result to the stats, even if client_begin_job refused it. */
void client_count_job(struct client *client, const struct task *job, uint64_t latency_ns);

#endif
