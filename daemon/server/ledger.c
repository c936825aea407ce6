#include "daemon/server/ledger.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/error.h"
#include "common/util.h"

/* ---- Jobs ---- */

/* Users are charged for jobs by the lot, since every service writes to their accounts. A connection's first
 * lot is free, so it can always make progress. Its own limit is kept by not reading from it. */
enum { JOB_LOT = 16 };

int client_begin_job(struct client *client, scand_error *err)
{
    if (client->job_count == JOB_LOT + client->job_credit) {
        int status = account_charge(&client->user->account, QUOTA_JOBS, JOB_LOT, err);
        if (status < 0)
            return status;
        client->job_credit += JOB_LOT;
    }
    counter_add(&client->job_count, 1);
    return 0;
}

/* It keeps a lot in hand, or a count that wavers would be charged and refunded each time. */
void client_end_job(struct client *client)
{
    counter_add(&client->job_count, (uint64_t)-1);
    if (client->job_count + JOB_LOT <= client->job_credit) {
        account_refund(&client->user->account, QUOTA_JOBS, JOB_LOT);
        client->job_credit -= JOB_LOT;
    }
}

/* ---- Coming and going ---- */

void ledger_init(struct ledger *ledger, const struct limits *limits)
{
    *ledger = (struct ledger){.account = {.limits = limits, .scope = SCOPE_DAEMON},
                              .start_ns = now_ns(),
                              .lock = PTHREAD_MUTEX_INITIALIZER};
}

/* It stays empty if /proc hides the process. */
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
static struct user *user_for(struct ledger *ledger, uid_t uid)
{
    struct user *user = LIST_FIRST(&ledger->users);
    while (user && user->uid != uid)
        user = LIST_NEXT(user, link);
    if (!user && (user = malloc(sizeof *user))) {
        *user = (struct user){.uid = uid, .account = account_within(&ledger->account, SCOPE_USER)};
        LIST_INSERT_HEAD(&ledger->users, user, link);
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

static int join_user(struct ledger *ledger, struct client *client, scand_error *err)
{
    struct user *user = user_for(ledger, client->uid);
    if (!user)
        return fail(err, SCAND_ERR_NO_MEMORY, "the daemon is out of memory for a user");
    client->account = account_within(&user->account, SCOPE_CLIENT);
    int status = account_charge(&client->account, QUOTA_CONNECTIONS, 1, err);
    if (status == 0) {
        client->user = user;
        client->number = ++ledger->last_number;
        LIST_INSERT_HEAD(&user->clients, client, link);
    }
    forget_if_absent(user);
    return status;
}

int ledger_enter(struct ledger *ledger, struct client *client, int socket, scand_error *err)
{
    struct ucred peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0)
        return fail(err, SCAND_ERR_SYSTEM, "the daemon cannot tell who is connecting: %m");
    *client = (struct client){.pid = peer.pid, .uid = peer.uid};
    read_name(client);
    pthread_mutex_lock(&ledger->lock);
    int status = join_user(ledger, client, err);
    pthread_mutex_unlock(&ledger->lock);
    return status;
}

void ledger_leave(struct ledger *ledger, struct client *client)
{
    pthread_mutex_lock(&ledger->lock);
    account_refund(&client->account, QUOTA_CONNECTIONS, 1);
    tally_add(&ledger->departed, &client->tally);
    LIST_REMOVE(client, link);
    forget_if_absent(client->user);
    pthread_mutex_unlock(&ledger->lock);
}

/* ---- Visitors ---- */

enum { MAX_VISITORS = 16 };

bool client_is_administrator(const struct client *client)
{
    return client->uid == 0 || client->uid == geteuid();
}

bool ledger_begin_visit(struct ledger *ledger, const struct client *client)
{
    if (!client_is_administrator(client))
        return false;
    if (ledger->visitor_count++ < MAX_VISITORS)
        return true;
    ledger_end_visit(ledger);
    return false;
}

void ledger_end_visit(struct ledger *ledger)
{
    ledger->visitor_count--;
}
