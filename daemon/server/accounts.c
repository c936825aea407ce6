#include "daemon/server/accounts.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/error.h"
#include "common/util.h"
#include "proto/socket.h"

/* ---- Stats ---- */

/* For a counter's only writer, who needs no locked instruction. */
static void counter_add(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

void stats_add(struct stats *sum, const struct stats *part)
{
    for (size_t i = 0; i < COUNT_OF(sum->jobs); i++) {
        counter_add(&sum->jobs[i], part->jobs[i]);
        counter_add(&sum->engine_ns[i], part->engine_ns[i]);
    }
    counter_add(&sum->failures, part->failures);
    counter_add(&sum->latency_ns, part->latency_ns);
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        counter_add(&sum->latencies[i], part->latencies[i]);
}

void client_count_job(struct client *client, const struct task *job, uint64_t latency_ns)
{
    struct stats *stats = &client->stats;
    unsigned bucket = 0;
    while (bucket < LATENCY_BUCKETS - 1 && latency_ns > (uint64_t)FIRST_LATENCY_NS << bucket)
        bucket++;
    counter_add(&stats->jobs[job->engine], 1);
    counter_add(&stats->engine_ns[job->engine], job->progress.outcome.engine_ns);
    counter_add(&stats->failures, job->error.code != 0);
    counter_add(&stats->latency_ns, latency_ns);
    counter_add(&stats->latencies[bucket], 1);
}

/* ---- Jobs ---- */

/* Users are charged for jobs in batches of credits, since every I/O thread writes to their accounts. A
 * connection's first batch is free, so it can always make progress. The connection's own limit is enforced by
 * not reading from it. */
enum { CREDIT_BATCH = 16 };

int client_begin_job(struct client *client, scand_error *err)
{
    if (client->job_count == CREDIT_BATCH + client->job_credit) {
        int status = account_charge(&client->user->account, QUOTA_JOBS, CREDIT_BATCH, err);
        if (status < 0)
            return status;
        client->job_credit += CREDIT_BATCH;
    }
    counter_add(&client->job_count, 1);
    return 0;
}

/* One batch of credits stays in reserve, or a count that wavers would be charged and refunded each time. */
void client_end_job(struct client *client)
{
    counter_add(&client->job_count, (uint64_t)-1);
    if (client->job_count + CREDIT_BATCH <= client->job_credit) {
        account_refund(&client->user->account, QUOTA_JOBS, CREDIT_BATCH);
        client->job_credit -= CREDIT_BATCH;
    }
}

/* ---- Coming and going ---- */

void accounts_init(struct accounts *accounts, const struct limits *limits)
{
    *accounts = (struct accounts){.account = {.limits = limits, .scope = SCOPE_DAEMON},
                                  .start_ns = now_ns(),
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
}

/* The name stays empty if /proc hides the process. */
static void read_name(struct client *client)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/comm", client->pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    ssize_t size = read(fd, client->name, sizeof client->name);
    if (size > 0)
        client->name[size - 1] = 0; /* the line's end */
    close(fd);
}

static struct account account_within(struct account *parent, enum scope scope)
{
    return (struct account){.limits = parent->limits, .scope = scope, .parent = parent};
}

/* NULL if memory ran out. */
static struct user *user_for(struct accounts *accounts, uid_t uid)
{
    struct user *user = LIST_FIRST(&accounts->users);
    while (user && user->uid != uid)
        user = LIST_NEXT(user, link);
    if (!user && (user = malloc(sizeof *user))) {
        *user = (struct user){.uid = uid, .account = account_within(&accounts->account, SCOPE_USER)};
        scheduler_open_tenant(&user->tenant, uid);
        LIST_INSERT_HEAD(&accounts->users, user, link);
    }
    return user;
}

static void forget_if_absent(struct user *user)
{
    if (!LIST_EMPTY(&user->clients))
        return;
    LIST_REMOVE(user, link);
    free(user);
}

static int join_user(struct accounts *accounts, struct client *client, scand_error *err)
{
    struct user *user = user_for(accounts, client->uid);
    if (!user)
        return fail(err, SCAND_ERR_NO_MEMORY, "the daemon is out of memory for a user");
    client->account = account_within(&user->account, SCOPE_CLIENT);
    int status = account_charge(&client->account, QUOTA_CONNECTIONS, 1, err);
    if (status == 0) {
        client->user = user;
        client->number = ++accounts->last_number;
        LIST_INSERT_HEAD(&user->clients, client, link);
    }
    forget_if_absent(user);
    return status;
}

bool client_is_administrator(const struct client *client)
{
    return client->uid == 0 || client->uid == geteuid();
}

/* So many administrators past a limit may still ask for the status, to see who has the connections. */
enum { MAX_STATUS_ONLY = 16 };

int accounts_enter(struct accounts *accounts, struct client *client, int socket, scand_error *err)
{
    struct ucred peer = socket_peer(socket);
    if (peer.uid == NO_USER)
        return fail(err, SCAND_ERR_SYSTEM, "the daemon cannot tell who is connecting: %m");
    *client = (struct client){.pid = peer.pid, .uid = peer.uid};
    read_name(client);
    pthread_mutex_lock(&accounts->lock);
    int status = join_user(accounts, client, err);
    client->is_status_only = status == SCAND_ERR_LIMIT && client_is_administrator(client) &&
                             accounts->status_only_count < MAX_STATUS_ONLY;
    accounts->status_only_count += client->is_status_only;
    pthread_mutex_unlock(&accounts->lock);
    return status;
}

void accounts_leave(struct accounts *accounts, struct client *client)
{
    pthread_mutex_lock(&accounts->lock);
    accounts->status_only_count -= client->is_status_only;
    if (client->user) {
        account_refund(&client->account, QUOTA_CONNECTIONS, 1);
        stats_add(&accounts->departed, &client->stats);
        LIST_REMOVE(client, link);
        forget_if_absent(client->user);
    }
    pthread_mutex_unlock(&accounts->lock);
}
