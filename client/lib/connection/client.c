/* The process's connections, the default one, and what fork does to them. Any thread. */
#include "client/lib/connection/client.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/error.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, scand_client) clients;
static LIST_HEAD(, dialer) dialers; /* of those, and of connections that are still being made */

static pthread_mutex_t default_lock = PTHREAD_MUTEX_INITIALIZER; /* held while it connects */
static scand_client *_Atomic default_client;

const char *scand_version(void)
{
    return SCAND_VERSION;
}

/* ---- Fork ---- */

void process_lock(void)
{
    pthread_mutex_lock(&lock);
}

void process_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

/* A child that kept the sockets open would hide its parent's death from the daemon. */
static void after_fork_in_child(void)
{
    for (scand_client *client = LIST_FIRST(&clients); client; client = LIST_NEXT(client, link)) {
        client->is_inherited = true;
        channel_disown(&client->channel);
    }
    for (struct dialer *dialer = LIST_FIRST(&dialers); dialer; dialer = LIST_NEXT(dialer, link)) {
        if (dialer->has_socket)
            close(dialer->socket);
        dialer->has_socket = false;
        membership_end(&dialer->membership, false);
    }
    default_client = NULL;
    pthread_mutex_init(&default_lock, NULL); /* fork does not wait for a thread that is connecting */
    process_unlock();
}

static int watch_status;

static void register_fork_handlers(void)
{
    watch_status = pthread_atfork(process_lock, process_unlock, after_fork_in_child);
}

static int watch_forks(scand_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_fork_handlers);
    return watch_status ? fail(err, SCAND_ERR_NO_MEMORY, "out of memory for fork handlers") : 0;
}

static void enlist_dialer(struct dialer *dialer)
{
    dialer->fork_lock = &lock;
    process_lock();
    LIST_INSERT_HEAD(&dialers, dialer, link);
    process_unlock();
}

static void dismiss_dialer(struct dialer *dialer)
{
    process_lock();
    LIST_REMOVE(dialer, link);
    membership_end(&dialer->membership, false);
    process_unlock();
}

/* ---- Connections ---- */

void client_free_handle(struct client_handle *handle)
{
    process_lock();
    if (handle->link.le_prev)
        LIST_REMOVE(handle, link);
    process_unlock();
    free(handle->destroy);
    if (handle->class->release)
        handle->class->release(handle);
    free(handle);
}

int client_name_gpu(scand_client *client, const Wire__Welcome *welcome, scand_error *err)
{
    const char *name = welcome->gpu_name;
    struct gpu_name *latest = name ? malloc(sizeof *latest + strlen(name) + 1) : NULL;
    if (name && !latest)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for a connection");
    process_lock();
    if (name && (!client->gpu_names || strcmp(client->gpu_names->text, name) != 0)) {
        memcpy(latest->text, name, strlen(name) + 1);
        latest->earlier = client->gpu_names;
        client->gpu_names = latest;
        latest = NULL;
    }
    client->gpu_name = name ? client->gpu_names->text : NULL;
    client->is_gpu_lazy = welcome->is_gpu_lazy;
    process_unlock();
    free(latest);
    return 0;
}

/* It asks on a connection of its own, since only a welcome names the GPU. */
int client_settle_gpu(scand_client *client, scand_error *err)
{
    if (!client->is_gpu_lazy)
        return 0;
    struct dialer *dialer = calloc(1, sizeof *dialer);
    if (!dialer)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for a connection");
    dialer->for_status = dialer->starts_gpu = true;
    dialer->address = client->dialer.address;
    enlist_dialer(dialer);
    int socket = dial_again(dialer, err);
    int status = socket < 0 ? socket : client_name_gpu(client, dialer->welcome, err);
    if (socket >= 0)
        dial_close(dialer);
    dismiss_dialer(dialer);
    free(dialer);
    return status;
}

int scand_connect(const char *path, scand_client **out, scand_error *err)
{
    if (!out)
        return fail(err, SCAND_ERR_INVALID, "out is NULL: there is nowhere to put the client");
    int status = watch_forks(err);
    if (status < 0)
        return status;

    scand_client *client = calloc(1, sizeof *client);
    if (!client)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for a connection");
    enlist_dialer(&client->dialer);
    int socket = dial(&client->dialer, path, err);
    if (socket < 0) {
        dismiss_dialer(&client->dialer);
        free(client);
        return socket;
    }
    const Wire__Welcome *welcome = client->dialer.welcome;
    channel_open(&client->channel, socket, welcome->max_in_flight, &client->dialer.packet);
    pthread_mutex_init(&client->reconnecting, NULL);
    pthread_rwlock_init(&client->holders, NULL);
    sem_init(&client->is_closing, 0, 0);
    process_lock();
    LIST_INSERT_HEAD(&clients, client, link);
    client->dialer.has_socket = false; /* it is the channel's now */
    process_unlock();

    status = client_name_gpu(client, welcome, err);
    if (status < 0) {
        scand_disconnect(client);
        return status;
    }
    if (welcome->takes_rings)
        channel_offer_rings(&client->channel);
    *out = client;
    return 0;
}

static void stop_trimmer(scand_client *client)
{
    channel_lock(&client->channel);
    bool has_one = client->trimmer_state != TRIMMER_NONE;
    channel_unlock(&client->channel);
    sem_post(&client->is_closing);
    if (has_one)
        pthread_join(client->trimmer, NULL);
}

void scand_disconnect(scand_client *client)
{
    if (!client)
        return;
    if (!client->is_inherited)
        stop_trimmer(client);
    for (struct client_handle *handle = LIST_FIRST(&client->handles); handle;
         handle = LIST_NEXT(handle, link))
        if (handle->before_disconnect)
            handle->before_disconnect(handle);
    process_lock();
    LIST_REMOVE(client, link);
    channel_close(&client->channel);
    process_unlock();
    dismiss_dialer(&client->dialer);

    while (!LIST_EMPTY(&client->handles))
        client_free_handle(LIST_FIRST(&client->handles));
    for (struct gpu_name *name = client->gpu_names, *earlier; name; name = earlier) {
        earlier = name->earlier;
        free(name);
    }
    if (!client->is_inherited) {
        pthread_mutex_destroy(&client->reconnecting);
        pthread_rwlock_destroy(&client->holders);
    }
    free(client);
}

static int connect_default(scand_error *err)
{
    int status = watch_forks(err); /* before the lock, which a child must find open */
    if (status < 0)
        return status;
    pthread_mutex_lock(&default_lock);
    scand_client *client = default_client;
    if (!client)
        status = scand_connect(NULL, &client, err);
    default_client = client;
    pthread_mutex_unlock(&default_lock);
    if (status == SCAND_ERR_NO_DAEMON && err) {
        scand_error cause = *err;
        return fail(err, status, "%s; start scand, or use: scanctl run -- PROGRAM", cause.message);
    }
    return status;
}

scand_client *client_or_default(scand_client *client)
{
    return client ? client : default_client;
}

int client_resolve(scand_client **client, scand_error *err)
{
    if (*client && (*client)->is_inherited)
        return fail(err, SCAND_ERR_INVALID, "the client was opened before fork: a child needs its own");
    if (*client)
        return 0;
    int status = default_client ? 0 : connect_default(err);
    *client = default_client;
    return status;
}

const char *scand_gpu_name(scand_client *client)
{
    return client_resolve(&client, NULL) < 0 || client_settle_gpu(client, NULL) < 0 ? NULL : client->gpu_name;
}
