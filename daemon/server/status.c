/* The answer to a status request. It is put together only as it is sent, so those that a client does not read
 * take no memory. Its service's thread. */
#include <stdio.h>
#include <stdlib.h>

#include "common/error.h"
#include "common/util.h"
#include "daemon/server/replies.h"

/* So that a status fits in a packet. */
enum { MAX_LISTED_USERS = 128, MAX_LISTED_CLIENTS = 512 };

struct holder {
    Wire__Holder message;
    uint64_t used[QUOTA_COUNT];
    char name[sizeof((struct client *)0)->name];
};

/* A message, and all that it points to. */
struct survey {
    Wire__Status message;
    Wire__Quota quotas[QUOTA_COUNT], *quota_list[QUOTA_COUNT];
    Wire__Engine engines[2], *engine_list[2];
    Wire__Kernels kernels;
    Wire__Latency latency;
    uint64_t bounds[LATENCY_BUCKETS - 1], counts[LATENCY_BUCKETS];
    struct holder users[MAX_LISTED_USERS], clients[MAX_LISTED_CLIENTS];
    Wire__Holder *user_list[MAX_LISTED_USERS], *client_list[MAX_LISTED_CLIENTS];

    struct tally tally;
    uint64_t job_count;
};

/* ---- Users and clients; under the ledger's lock ---- */

/* Accounts have jobs only by the lot, so their true number is given apart. */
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

static void list_client(struct survey *survey, const struct client *client)
{
    if (survey->message.n_clients == MAX_LISTED_CLIENTS)
        return;
    size_t index = survey->message.n_clients++;
    struct holder *holder = &survey->clients[index];
    Wire__Holder *message = describe_holder(holder, client->uid, &client->account, client->job_count);
    snprintf(holder->name, sizeof holder->name, "%s", client->name);
    message->has_number = message->has_pid = true;
    message->number = client->number;
    message->pid = (uint32_t)client->pid;
    message->name = holder->name;
    survey->client_list[index] = message;
}

static void survey_user(struct survey *survey, const struct user *user, bool is_shown)
{
    uint64_t job_count = 0;
    for (const struct client *client = LIST_FIRST(&user->clients); client; client = LIST_NEXT(client, link)) {
        job_count += client->job_count;
        tally_add(&survey->tally, &client->tally);
        if (is_shown)
            list_client(survey, client);
    }
    survey->job_count += job_count;
    if (is_shown && survey->message.n_users < MAX_LISTED_USERS) {
        size_t index = survey->message.n_users++;
        survey->user_list[index] =
            describe_holder(&survey->users[index], user->uid, &user->account, job_count);
    }
}

static void survey_quotas(struct survey *survey, const struct account *daemon)
{
    for (enum quota quota = 0; quota < QUOTA_COUNT; quota++) {
        const uint64_t *most = daemon->limits->most[quota];
        Wire__Quota *message = survey->quota_list[quota] = &survey->quotas[quota];
        wire__quota__init(message);
        message->name = (char *)quotas[quota].name;
        message->is_bytes = quotas[quota].is_bytes;
        message->used = quota == QUOTA_JOBS ? survey->job_count : daemon->used[quota];
        message->limit = most[SCOPE_DAEMON];
        message->user_limit = most[SCOPE_USER];
        message->client_limit = most[SCOPE_CLIENT];
    }
    survey->message.n_quotas = QUOTA_COUNT;
    survey->message.quotas = survey->quota_list;
}

static void survey_ledger(struct survey *survey, struct ledger *ledger, const struct client *asker)
{
    bool sees_all = client_is_administrator(asker);
    survey->message.users = survey->user_list;
    survey->message.clients = survey->client_list;
    pthread_mutex_lock(&ledger->lock);
    tally_add(&survey->tally, &ledger->departed);
    for (const struct user *user = LIST_FIRST(&ledger->users); user; user = LIST_NEXT(user, link))
        survey_user(survey, user, sees_all || user->uid == asker->uid);
    survey_quotas(survey, &ledger->account);
    pthread_mutex_unlock(&ledger->lock);
}

/* ---- Engines and jobs ---- */

static void list_engine(struct survey *survey, const char *name, const struct engine *engine, uint32_t number)
{
    size_t index = survey->message.n_engines++;
    Wire__Engine *message = survey->engine_list[index] = &survey->engines[index];
    wire__engine__init(message);
    message->name = (char *)name;
    message->description = (char *)engine->description;
    message->jobs = survey->tally.jobs[number];
    message->busy_ns = survey->tally.engine_ns[number];
}

static void survey_engines(struct survey *survey, const struct service *service)
{
    struct engine *gpu = service->engines.gpu;
    survey->message.engines = survey->engine_list;
    survey->message.why_no_gpu = (char *)service->settings.why_no_gpu;
    list_engine(survey, "cpu", service->engines.cpu, SCAND_ENGINE_CPU);
    if (gpu)
        list_engine(survey, "gpu", gpu, SCAND_ENGINE_GPU);

    struct kernel_counts counts = gpu ? gpu->count_kernels(gpu) : (struct kernel_counts){0};
    Wire__Kernels *kernels = survey->message.kernels = &survey->kernels;
    wire__kernels__init(kernels);
    kernels->ready = counts.ready;
    kernels->building = counts.building;
    kernels->compiled = counts.compiled;
    kernels->from_disk = counts.from_disk;
}

static void survey_latency(struct survey *survey)
{
    for (unsigned i = 0; i < COUNT_OF(survey->bounds); i++)
        survey->bounds[i] = (uint64_t)FIRST_LATENCY_NS << i;
    for (unsigned i = 0; i < COUNT_OF(survey->counts); i++)
        survey->counts[i] = survey->tally.latencies[i];
    Wire__Latency *latency = survey->message.latency = &survey->latency;
    wire__latency__init(latency);
    latency->n_bounds_ns = COUNT_OF(survey->bounds);
    latency->bounds_ns = survey->bounds;
    latency->n_counts = COUNT_OF(survey->counts);
    latency->counts = survey->counts;
    latency->sum_ns = survey->tally.latency_ns;
}

static int status_send(struct call *call)
{
    struct connection *connection = call->connection;
    struct ledger *ledger = connection->service->ledger;
    struct survey *survey = calloc(1, sizeof *survey);
    if (!survey)
        return fail(&call->task.error, SCAND_ERR_NO_MEMORY, "the daemon is out of memory for a status");
    wire__status__init(&survey->message);
    survey_ledger(survey, ledger, &connection->client);
    survey_engines(survey, connection->service);
    survey_latency(survey);
    survey->message.version = SCAND_VERSION;
    survey->message.uptime_ns = now_ns() - ledger->start_ns;
    survey->message.failed_jobs = survey->tally.failures;

    Wire__Result result = WIRE__RESULT__INIT;
    result.status = &survey->message;
    int status = reply_alone(call, &result, -1);
    free(survey);
    return status;
}

void status_accept(struct call *call, const Wire__GetStatus *request)
{
    decode_check_fields(&request->base, &call->task.error);
    call->send_alone = status_send;
    STAILQ_INSERT_TAIL(&call->connection->outbox, call, link); /* which is sent after each reading */
}
