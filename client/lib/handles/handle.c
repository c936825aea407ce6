#include "client/lib/handles/handle.h"

#include <stdlib.h>

#include "client/lib/connection/recovery.h"

int handle_init(struct client_handle *handle, const struct handle_class *class, scand_client *client,
                scand_error *err)
{
    *handle = (struct client_handle){.class = class,
                                     .client = client,
                                     .name = ++client->last_handle_name,
                                     .destroy = malloc(sizeof *handle->destroy)};
    if (!handle->destroy)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for the %s's handle", class->noun);
    *handle->destroy = (struct channel_call){.kind = class->destroy_kind, .destroyed = handle->name};
    return 0;
}

void handle_withdraw(struct client_handle *handle)
{
    if (handle->loss)
        return;
    channel_tell(&handle->client->channel, handle->destroy);
    handle->destroy = NULL; /* now the channel's */
}

void handle_destroy(struct client_handle *handle)
{
    scand_client *client = handle->client;
    if (client->is_inherited) {
        client_free_handle(handle);
        return;
    }
    connection_hold(client);
    handle_withdraw(handle);
    client_free_handle(handle);
    connection_release(client);
}
