#include "client/lib/connection/recovery.h"

#include "client/lib/connection/client.h"
#include "common/error.h"

/* No daemon is replaced this soon after it spoke, so a busy client is spared a system call for each job. */
enum { SURELY_ALIVE_NS = 1000 * 1000 };

static int restore(scand_client *client, scand_error *err)
{
    for (struct client_handle *handle = LIST_FIRST(&client->handles); handle;
         handle = LIST_NEXT(handle, link))
        handle->loss = handle->class->restore(handle);
    return channel_resume(&client->channel, err);
}

/* The channel is lost, so nobody reads into its packet, and those who hold the connection soon let go. */
static int replace(scand_client *client, scand_error *err)
{
    struct channel *channel = &client->channel;
    channel_lock(channel);
    uint32_t unreaped = channel->unreaped_count;
    channel_unlock(channel);
    if (unreaped > 0)
        return fail(err, SCAND_ERR_LOST, "reap every result before connecting again (%u left)", unreaped);

    int socket = dial_again(&client->dialer, err);
    if (socket < 0)
        return socket;
    const Wire__Welcome *welcome = client->dialer.welcome;
    bool takes_rings = welcome->takes_rings; /* an open channel reads into the welcome's packet */
    pthread_rwlock_wrlock(&client->holders);
    int status = client_name_gpu(client, welcome, err);
    if (status == 0)
        status = channel_reopen(channel, socket, welcome->max_in_flight, err);
    dial_close(&client->dialer);
    if (status == 0 && takes_rings)
        channel_offer_rings(channel);
    if (status == 0)
        status = restore(client, err);
    pthread_rwlock_unlock(&client->holders);
    return status;
}

static int reconnect(scand_client *client, scand_error *err)
{
    pthread_mutex_lock(&client->reconnecting);
    int status = channel_check(&client->channel, 0, NULL) < 0 ? replace(client, err) : 0;
    pthread_mutex_unlock(&client->reconnecting);
    return status;
}

int scand_reconnect(scand_client *client, scand_error *err)
{
    int status = client_resolve(&client, err);
    return status < 0 ? status : reconnect(client, err);
}

void connection_hold(scand_client *client)
{
    pthread_rwlock_rdlock(&client->holders);
}

void connection_release(scand_client *client)
{
    pthread_rwlock_unlock(&client->holders);
}

int connection_acquire(scand_client **client, scand_error *err)
{
    int status = client_resolve(client, err);
    if (status < 0)
        return status;
    scand_error loss, obstacle;
    if (channel_check(&(*client)->channel, SURELY_ALIVE_NS, &loss) < 0 && reconnect(*client, &obstacle) < 0)
        return fail(err, SCAND_ERR_LOST, "%s; on connecting again: %s", loss.message, obstacle.message);
    connection_hold(*client);
    return 0;
}
