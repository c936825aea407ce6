#include "client/lib/handles/handle.h"

#include <stdlib.h>

#include "client/lib/connection/recovery.h"

int handle_begin(const struct handle_class *class, scand_client *client, struct client_handle **out,
                 scand_error *err)
{
    int status = connection_acquire(&client, err);
    if (status < 0)
        return status;
    struct channel_call *destroy = malloc(sizeof *destroy);
    if (!destroy || !(*out = calloc(1, class->size))) {
        free(destroy);
        connection_release(client);
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for the %s's handle", class->noun);
    }
    **out = (struct client_handle){class, client, ++client->last_handle_name, destroy, .loss = "it is new"};
    *destroy = (struct channel_call){.kind = class->destroy_kind, .destroyed = (*out)->name};
    return 0;
}

static void destroy_both_sides(struct client_handle *handle)
{
    if (!handle->loss) {
        channel_tell(&handle->client->channel, handle->destroy);
        handle->destroy = NULL; /* now the channel's */
    }
    client_free_handle(handle);
}

void handle_finish(struct client_handle *handle, int status)
{
    scand_client *client = handle->client;
    if (status < 0) {
        destroy_both_sides(handle);
    } else {
        handle->loss = NULL;
        process_lock();
        LIST_INSERT_HEAD(&client->handles, handle, link);
        process_unlock();
    }
    connection_release(client);
}

void handle_destroy(struct client_handle *handle)
{
    scand_client *client = handle->client;
    if (client->is_inherited) {
        client_free_handle(handle);
        return;
    }
    connection_hold(client);
    destroy_both_sides(handle);
    connection_release(client);
}
