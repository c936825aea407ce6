/* Who is connected, what each holds, and how their jobs have gone. Only coming, going and reading the whole
 * take the lock: a job touches its own client's entry, and seldom anything that threads share. */
#ifndef SCAND_ACCOUNTS_H
#define SCAND_ACCOUNTS_H

#include <pthread.h>
#include <sys/queue.h>
#include <sys/types.h>

#include "daemon/limits.h"
#include "daemon/server/stats.h"

struct user {
    uid_t uid;
    struct account account;
    LIST_HEAD(, client) clients;
    LIST_ENTRY(user) link;
};

/* A connection's entry. Its I/O thread makes every call on it. */
struct client {
    struct user *user;
    uint64_t number; /* no other of this daemon's has had it */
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
    atomic_uint status_only_count;

    pthread_mutex_t lock;
    LIST_HEAD(, user) users; /* those with a client */
    uint64_t last_number;
    struct stats departed;
};

/* `limits` must outlive it. Once every client has left it needs no cleaning up. */
void accounts_init(struct accounts *accounts, const struct limits *limits);

/* Enters the process at the other end of the socket, and charges it for the connection. */
int accounts_enter(struct accounts *accounts, struct client *client, int socket, scand_error *err);

/* All else that it was charged for must have been refunded. */
void accounts_leave(struct accounts *accounts, struct client *client);

/* Root and the daemon's user, who may see everyone in the status. */
bool client_is_administrator(const struct client *client);

/* Whether a client that a limit has kept out may still ask for the status. A few administrators may, so that
 * they can see who has the connections. */
bool accounts_admit_for_status(struct accounts *accounts, const struct client *client);
void accounts_release_for_status(struct accounts *accounts);

int client_begin_job(struct client *client, scand_error *err);
void client_end_job(struct client *client);

#endif
