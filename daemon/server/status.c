/* The answer to a status request. It is put together only as it is sent, so those that a client does not read
 * take no memory. Its I/O thread. */
#include <stdio.h>
#include <stdlib.h>

#include "daemon/server/call.h"

/* A status must fit in one packet. */
enum { MAX_LISTED_USERS = 128, MAX_LISTED_CLIENTS = 512 };

struct holder {
    Wire__Holder message;
    uint64_t used[QUOTA_COUNT];
    char name[sizeof((struct client *)0)->name];
};

/* A message, and all that it points to. */
struct status_snapshot {
    Wire__Status message;
    Wire__Quota quotas[QUOTA_COUNT], *quota_list[QUOTA_COUNT];
    Wire__Engine engines[2], *engine_list[2];
    Wire__Kernels kernels;
    Wire__Latency latency;
    uint64_t bounds[LATENCY_BUCKETS - 1], counts[LATENCY_BUCKETS];
    struct holder users[MAX_LISTED_USERS], clients[MAX_LISTED_CLIENTS];
    Wire__Holder *user_list[MAX_LISTED_USERS], *client_list[MAX_LISTED_CLIENTS];

    struct stats stats;
    uint64_t job_count;
};

/* ---- Users and clients; under the lock of the accounts ---- */

/* Accounts have jobs only in batches of credits, so the true count is passed separately. */
static Wire__Holder *describe_holder(struct holder *holder, uid_t uid, const struct account *account,
                                     uint64_t job_count)
{
    for (enum quota quota = 0; quota < QUOTA_COUNT; quota++)
        holder->used[quota] = quota == QUOTA_JOBS ? job_count : account->used[quota];
    wire__holder__init(&holder->message);
    holder->message.uid = uid;
    holder->message.n_used = QUOTA_COUNT;
    holder->message.used = holder->used;
    return &holder->message;
}

static void list_client(struct status_snapshot *snapshot, const struct client *client)
{
    if (snapshot->message.n_clients == MAX_LISTED_CLIENTS)
        return;
    size_t index = snapshot->message.n_clients++;
    struct holder *holder = &snapshot->clients[index];
    Wire__Holder *message = describe_holder(holder, client->uid, &client->account, client->job_count);
    snprintf(holder->name, sizeof holder->name, "%s", client->name);
    message->has_number = message->has_pid = true;
    message->number = client->number;
    message->pid = (uint32_t)client->pid;
    message->name = holder->name;
    snapshot->client_list[index] = message;
}

static void add_user(struct status_snapshot *snapshot, const struct user *user, bool is_shown)
{
    uint64_t job_count = 0;
    for (const struct client *client = LIST_FIRST(&user->clients); client; client = LIST_NEXT(client, link)) {
        job_count += client->job_count;
        stats_add(&snapshot->stats, &client->stats);
        if (is_shown)
            list_client(snapshot, client);
    }
    snapshot->job_count += job_count;
    if (is_shown && snapshot->message.n_users < MAX_LISTED_USERS) {
        size_t index = snapshot->message.n_users++;
        snapshot->user_list[index] =
            describe_holder(&snapshot->users[index], user->uid, &user->account, job_count);
    }
}

static void add_quotas(struct status_snapshot *snapshot, const struct account *daemon)
{
    for (enum quota quota = 0; quota < QUOTA_COUNT; quota++) {
        Wire__Quota *message = snapshot->quota_list[quota] = &snapshot->quotas[quota];
        wire__quota__init(message);
        message->name = (char *)quotas[quota].name;
        message->is_bytes = quotas[quota].is_bytes;
        message->used = quota == QUOTA_JOBS ? snapshot->job_count : daemon->used[quota];
        message->limit = limits_ceiling(daemon->limits, quota, SCOPE_DAEMON);
        message->user_limit = limits_ceiling(daemon->limits, quota, SCOPE_USER);
        message->client_limit = limits_ceiling(daemon->limits, quota, SCOPE_CLIENT);
    }
    snapshot->message.n_quotas = QUOTA_COUNT;
    snapshot->message.quotas = snapshot->quota_list;
}

static void add_accounts(struct status_snapshot *snapshot, struct accounts *accounts,
                         const struct client *asker)
{
    bool sees_all = client_is_administrator(asker);
    snapshot->message.users = snapshot->user_list;
    snapshot->message.clients = snapshot->client_list;
    pthread_mutex_lock(&accounts->lock);
    stats_add(&snapshot->stats, &accounts->departed);
    for (const struct user *user = LIST_FIRST(&accounts->users); user; user = LIST_NEXT(user, link))
        add_user(snapshot, user, sees_all || user->uid == asker->uid);
    add_quotas(snapshot, &accounts->account);
    pthread_mutex_unlock(&accounts->lock);
}

/* ---- Engines and jobs ---- */

static void list_engine(struct status_snapshot *snapshot, const char *name, const struct engine *engine,
                        uint32_t number)
{
    size_t index = snapshot->message.n_engines++;
    Wire__Engine *message = snapshot->engine_list[index] = &snapshot->engines[index];
    wire__engine__init(message);
    message->name = (char *)name;
    message->description = (char *)engine->description;
    message->jobs = snapshot->stats.jobs[number];
    message->busy_ns = snapshot->stats.engine_ns[number];
}

static void add_engines(struct status_snapshot *snapshot, const struct io_thread *io_thread)
{
    struct engine *gpu = io_thread->engines.gpu;
    snapshot->message.engines = snapshot->engine_list;
    snapshot->message.why_no_gpu = (char *)io_thread->settings.why_no_gpu;
    list_engine(snapshot, "cpu", io_thread->engines.cpu, SCAND_ENGINE_CPU);
    if (gpu)
        list_engine(snapshot, "gpu", gpu, SCAND_ENGINE_GPU);

    struct kernel_counts counts = gpu ? gpu->count_kernels(gpu) : (struct kernel_counts){0};
    Wire__Kernels *kernels = snapshot->message.kernels = &snapshot->kernels;
    wire__kernels__init(kernels);
    kernels->ready = counts.ready;
    kernels->building = counts.building;
    kernels->compiled = counts.compiled;
    kernels->from_disk = counts.from_disk;
}

static void add_latency(struct status_snapshot *snapshot)
{
    for (unsigned i = 0; i < COUNT_OF(snapshot->bounds); i++)
        snapshot->bounds[i] = (uint64_t)FIRST_LATENCY_NS << i;
    for (unsigned i = 0; i < COUNT_OF(snapshot->counts); i++)
        snapshot->counts[i] = snapshot->stats.latencies[i];
    Wire__Latency *latency = snapshot->message.latency = &snapshot->latency;
    wire__latency__init(latency);
    latency->n_bounds_ns = COUNT_OF(snapshot->bounds);
    latency->bounds_ns = snapshot->bounds;
    latency->n_counts = COUNT_OF(snapshot->counts);
    latency->counts = snapshot->counts;
    latency->sum_ns = snapshot->stats.latency_ns;
}

static int status_send(struct call *call)
{
    struct connection *connection = call->connection;
    struct accounts *accounts = connection->io_thread->accounts;
    struct status_snapshot *snapshot = calloc(1, sizeof *snapshot);
    if (!snapshot)
        return fail(&call->task.error, SCAND_ERR_NO_MEMORY, "the daemon is out of memory for a status");
    wire__status__init(&snapshot->message);
    add_accounts(snapshot, accounts, &connection->client);
    add_engines(snapshot, connection->io_thread);
    add_latency(snapshot);
    snapshot->message.version = SCAND_VERSION;
    snapshot->message.uptime_ns = now_ns() - accounts->start_ns;
    snapshot->message.failed_jobs = snapshot->stats.failures;

    Wire__Result result = WIRE__RESULT__INIT;
    result.status = &snapshot->message;
    int status = reply_alone(call, &result, -1);
    free(snapshot);
    return status;
}

void status_accept(struct call *call, const Wire__GetStatus *request)
{
    decode_check_fields(&request->base, &call->task.error);
    call->send_alone = status_send;
    STAILQ_INSERT_TAIL(&call->connection->outbox, call, link); /* which is sent after each reading */
}
