/* Host buffers on loan. New pages cost far more than a copy, so a client keeps those that are returned: never
 * more of them than were once out together, and none at the cost of a new buffer. Any thread. */
#include "client/lib/connection/client.h"
#include "client/lib/connection/recovery.h"
#include "client/lib/handles/buffer.h"
#include "common/error.h"

/* Sizes between these are rounded up to a power of two, so that a buffer serves the next borrower too. */
#define SMALLEST_SPARE (64 * KIB)
#define LARGEST_ROUNDED (8 * MIB)

static bool serves(const scand_buffer *buffer, uint64_t size)
{
    return buffer->size >= size && !buffer->loss;
}

/* Takes the smallest that serves, or else any, for the caller to replace. */
static scand_buffer *take_spare(scand_client *client, uint64_t size)
{
    channel_lock(&client->channel);
    scand_buffer *best = SLIST_FIRST(&client->spares);
    for (scand_buffer *other = best; other; other = SLIST_NEXT(other, spare_link))
        if (serves(other, size) && (!serves(best, size) || other->size < best->size))
            best = other;
    if (best)
        SLIST_REMOVE(&client->spares, best, scand_buffer, spare_link);
    channel_unlock(&client->channel);
    return best;
}

bool spares_destroy(scand_client *client)
{
    bool had_any = false;
    for (scand_buffer *spare; (spare = take_spare(client, 0)); had_any = true)
        scand_buffer_destroy(spare);
    return had_any;
}

int scand_buffer_borrow(scand_client *client, uint64_t size, scand_buffer **out, scand_error *err)
{
    if (!out)
        return fail(err, SCAND_ERR_INVALID, "out is NULL: there is nowhere to put the buffer");
    int status = client_resolve(&client, err);
    if (status == 0)
        status = connection_acquire(client, err); /* only then is it known which spares were lost */
    if (status < 0)
        return status;
    *out = take_spare(client, size);
    connection_release(client);
    if (*out && serves(*out, size))
        return 0;

    scand_buffer_destroy(*out);
    *out = NULL;
    uint64_t rounded = SMALLEST_SPARE;
    while (rounded < min_u64(size, LARGEST_ROUNDED))
        rounded *= 2;
    return scand_buffer_create(client, SCAND_HOST, max_u64(size, rounded), out, err);
}

void scand_buffer_return(scand_buffer *buffer)
{
    if (!buffer || buffer->client->is_inherited || !buffer->data) {
        scand_buffer_destroy(buffer);
        return;
    }
    scand_client *client = buffer->client;
    channel_lock(&client->channel);
    SLIST_INSERT_HEAD(&client->spares, buffer, spare_link);
    channel_unlock(&client->channel);
}
