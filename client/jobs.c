/* Submitting, cancelling and reaping. Submit turns jobs away for one reason only, that too many are unreaped,
 * so a caller who is told to reap always has something to reap. Any thread. */
#include <stdlib.h>
#include <string.h>

#include "client/client.h"
#include "client/recovery.h"
#include "common/error.h"

/* Both structs begin with the tag and grow by multiples of its size. */
static int check_size(const char *name, size_t size, scand_error *err)
{
    if (size > 0 && size % sizeof(uint64_t) == 0)
        return 0;
    return fail(err, SCAND_ERR_INVALID, "%s is %zu, which no version of the struct has", name, size);
}

static int check_array(const char *name, const void *items, int count, scand_error *err)
{
    if (count < 0)
        return fail(err, SCAND_ERR_INVALID, "the number of %s is %d", name, count);
    return items || count == 0 ? 0 : fail(err, SCAND_ERR_INVALID, "%s is NULL", name);
}

static int fail_lost(const struct channel *channel, scand_error *err)
{
    return fail(err, SCAND_ERR_LOST, "%s", channel->ending.message);
}

static void store_result(const scand_result *result, void *to, size_t size)
{
    size_t known = min_u64(size, sizeof *result);
    memcpy(to, result, known);
    memset((char *)to + known, 0, size - known);
}

/* ---- Submitting ---- */

static struct call *take_spare_call(struct channel *channel)
{
    struct call *call = TAILQ_FIRST(&channel->spare);
    if (!call)
        return malloc(sizeof *call);
    TAILQ_REMOVE(&channel->spare, call, link);
    return call;
}

static int submit(scand_client *client, const char *jobs, int n, size_t job_size, scand_error *err)
{
    struct channel *channel = &client->channel;
    if (channel->is_lost || channel->is_restoring)
        return fail_lost(channel, err);
    int taken = 0;
    for (; taken < n && channel->unreaped_count < channel->max_in_flight; jobs += job_size) {
        struct call *call = take_spare_call(channel);
        if (!call)
            return taken ? taken : fail(err, SCAND_ERR_NO_MEMORY, "out of memory for a job");
        encode_job(client, jobs, job_size, call);
        call->is_for_reap = true;
        channel->unreaped_count++;
        channel_queue(channel, call);
        if (++taken % PACKET_MAX_ITEMS == 0 && !channel->is_full)
            channel_flush(channel); /* the daemon works on these while we encode the rest */
    }
    return taken;
}

int scand_submit_sized(scand_client *client, const scand_job *jobs, int n, size_t job_size, scand_error *err)
{
    if (check_array("jobs", jobs, n, err) < 0 || check_size("job_size", job_size, err) < 0)
        return SCAND_ERR_INVALID;
    int status = client_resolve(&client, err);
    if (status < 0)
        return status;
    channel_lock(&client->channel);
    status = submit(client, (const char *)jobs, n, job_size, err);
    channel_flush(&client->channel);
    channel_unlock(&client->channel);
    return status;
}

int scand_cancel(scand_client *client, uint64_t tag, scand_error *err)
{
    int status = client_resolve(&client, err);
    if (status < 0)
        return status;
    channel_lock(&client->channel);
    status = channel_cancel(&client->channel, tag);
    channel_flush(&client->channel);
    channel_unlock(&client->channel);
    return status;
}

/* ---- Reaping ---- */

static void await_results(struct channel *channel, uint32_t wanted, int timeout_ms)
{
    uint64_t deadline = timeout_ms < 0 ? NO_DEADLINE : now_ns() + (uint64_t)timeout_ms * 1000000;
    channel_flush(channel);
    while (channel->reapable_count == 0 && !channel->is_lost &&
           (timeout_ms < 0 ? channel->unreaped_count > 0 : now_ns() < deadline))
        channel_wait(channel, deadline);

    /* Then whatever else has arrived. With nothing in flight, that can only be the daemon's end. */
    while (channel->reapable_count < wanted && (channel->sent_count > 0 || channel->reapable_count == 0))
        if (!channel_wait(channel, 0))
            break;
}

static int reap(struct channel *channel, char *results, int max, size_t result_size, scand_error *err)
{
    if (channel->is_lost && channel->reapable_count == 0)
        return fail_lost(channel, err);
    int count = 0;
    for (; count < max && channel->reapable_count > 0; count++, results += result_size) {
        struct call *call = TAILQ_FIRST(&channel->reapable);
        store_result(&call->result, results, result_size);
        TAILQ_REMOVE(&channel->reapable, call, link);
        TAILQ_INSERT_HEAD(&channel->spare, call, link);
        channel->reapable_count--;
        channel->unreaped_count--;
    }
    return count;
}

int scand_reap_sized(scand_client *client, scand_result *results, int max, size_t result_size, int timeout_ms,
                     scand_error *err)
{
    if (check_array("results", results, max, err) < 0 || check_size("result_size", result_size, err) < 0)
        return SCAND_ERR_INVALID;
    int status = client_resolve(&client, err);
    if (status < 0)
        return status;
    channel_lock(&client->channel);
    await_results(&client->channel, (uint32_t)max, timeout_ms);
    status = reap(&client->channel, (char *)results, max, result_size, err);
    channel_unlock(&client->channel);
    return status;
}

int scand_fd(scand_client *client)
{
    int status = client_resolve(&client, NULL);
    if (status < 0)
        return status;
    channel_lock(&client->channel);
    status = beacon_open(&client->channel.beacon, client->channel.socket);
    channel_unlock(&client->channel);
    return status;
}

/* ---- Both at once ---- */

static void run(scand_client *client, const scand_job *job, size_t job_size, struct call *call)
{
    struct channel *channel = &client->channel;
    if (connection_acquire(client, &call->result.error) < 0) {
        channel->has_last_job_failed = true;
        return;
    }
    encode_job(client, job, job_size, call);
    channel_start(channel, call);
    channel_finish(channel, call, NULL);
    connection_release(client);
}

int scand_run_sized(scand_client *client, const scand_job *job, size_t job_size, scand_result *result,
                    size_t result_size, scand_error *err)
{
    if (!job)
        return fail(err, SCAND_ERR_INVALID, "job is NULL");
    if (check_size("job_size", job_size, err) < 0 ||
        (result && check_size("result_size", result_size, err) < 0))
        return SCAND_ERR_INVALID;

    struct call call;
    call.result = (scand_result){.tag = job->tag};
    if (client_resolve(&client, &call.result.error) == 0)
        run(client, job, job_size, &call);
    if (result)
        store_result(&call.result, result, result_size);
    if (err && call.result.error.code)
        *err = call.result.error;
    return call.result.error.code;
}
