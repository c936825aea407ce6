/* Borrowed host buffers. New pages cost far more than a copy, so a client keeps those that are returned:
 * never more of them than were once out together, none at the cost of a new buffer, and no large one for
 * long. Any thread. */
#include <time.h>

#include "client/lib/connection/recovery.h"
#include "client/lib/handles/buffer.h"
#include "common/error.h"
#include "common/thread.h"

/* Sizes between these are rounded up to a power of two, so that a buffer serves the next borrower too. */
#define SMALLEST_POOLED (64 * KIB)
#define LARGEST_ROUNDED (8 * MIB)

/* A larger buffer is destroyed once it has lain idle for so long. */
#define LARGEST_KEPT_IDLE MIB
#define IDLE_NS (2 * SECOND)

static bool serves(const scand_buffer *buffer, uint64_t size)
{
    return buffer->size >= size && !buffer->handle.loss;
}

/* Takes the smallest that serves, or else any, for the caller to replace. */
static scand_buffer *take_from_pool(scand_client *client, uint64_t size)
{
    channel_lock(&client->channel);
    scand_buffer *best = SLIST_FIRST(&client->pool);
    for (scand_buffer *other = best; other; other = SLIST_NEXT(other, pool_link))
        if (serves(other, size) && (!serves(best, size) || other->size < best->size))
            best = other;
    if (best)
        SLIST_REMOVE(&client->pool, best, scand_buffer, pool_link);
    channel_unlock(&client->channel);
    return best;
}

bool buffer_pool_drain(scand_client *client)
{
    bool had_any = false;
    for (scand_buffer *pooled; (pooled = take_from_pool(client, 0)); had_any = true)
        scand_buffer_destroy(pooled);
    return had_any;
}

/* ---- The trimmer. A program that has gone on to other work makes no call in which to do this. ---- */

/* Takes a large buffer that has been idle for long enough. If there is no large one at all, the trimmer ends.
 */
static scand_buffer *take_stale(scand_client *client, bool *has_ended)
{
    channel_lock(&client->channel);
    scand_buffer *oldest = NULL;
    for (scand_buffer *buffer = SLIST_FIRST(&client->pool); buffer; buffer = SLIST_NEXT(buffer, pool_link))
        oldest = buffer->size > LARGEST_KEPT_IDLE ? buffer : oldest;
    bool is_stale = oldest && now_ns() - oldest->pooled_ns >= IDLE_NS;
    if (is_stale)
        SLIST_REMOVE(&client->pool, oldest, scand_buffer, pool_link);
    if ((*has_ended = !oldest))
        client->trimmer_state = TRIMMER_ENDED;
    channel_unlock(&client->channel);
    return is_stale ? oldest : NULL;
}

static void *trim(void *argument)
{
    scand_client *client = argument;
    for (bool has_ended = false; !has_ended;) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec++;
        if (sem_timedwait(&client->is_closing, &until) == 0)
            break;
        for (scand_buffer *stale; (stale = take_stale(client, &has_ended));)
            scand_buffer_destroy(stale);
    }
    return NULL;
}

/* Under the channel's lock, which one that has ended no longer needs. If it cannot start, the next return
 * tries again. */
static void start_trimmer(scand_client *client)
{
    if (client->trimmer_state == TRIMMER_ENDED)
        pthread_join(client->trimmer, NULL);
    client->trimmer_state = thread_start(&client->trimmer, trim, client) ? TRIMMER_NONE : TRIMMER_RUNNING;
}

/* ---- Borrowing ---- */

int scand_buffer_borrow(scand_client *client, uint64_t size, scand_buffer **out, scand_error *err)
{
    if (!out)
        return fail(err, SCAND_ERR_INVALID, "out is NULL: there is nowhere to put the buffer");
    int status = connection_acquire(&client, err); /* only then is it known which of the pool were lost */
    if (status < 0)
        return status;
    *out = take_from_pool(client, size);
    connection_release(client);
    if (*out && serves(*out, size))
        return 0;

    scand_buffer_destroy(*out);
    *out = NULL;
    uint64_t rounded = SMALLEST_POOLED;
    while (rounded < min_u64(size, LARGEST_ROUNDED))
        rounded *= 2;
    return scand_buffer_create(client, SCAND_HOST, max_u64(size, rounded), out, err);
}

void scand_buffer_return(scand_buffer *buffer)
{
    if (!buffer || buffer->handle.client->is_inherited || !buffer->data) {
        scand_buffer_destroy(buffer);
        return;
    }
    scand_client *client = buffer->handle.client;
    channel_lock(&client->channel);
    SLIST_INSERT_HEAD(&client->pool, buffer, pool_link);
    if (buffer->size > LARGEST_KEPT_IDLE) {
        buffer->pooled_ns = now_ns();
        if (client->trimmer_state != TRIMMER_RUNNING)
            start_trimmer(client);
    }
    channel_unlock(&client->channel);
}
