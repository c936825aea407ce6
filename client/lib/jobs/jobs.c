/* Submitting, cancelling and reaping. Submit turns jobs away for one reason only, that too many are unreaped,
 * so a caller who is told to reap always has something to reap. Any thread. */
#include "client/lib/jobs/jobs.h"

#include <stdlib.h>

#include "client/lib/connection/client.h"
#include "client/lib/connection/recovery.h"
#include "client/lib/jobs/encode.h"
#include "common/error.h"
#include "common/job/job.h"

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

/* ---- Submitting ---- */

struct encoded_job *job_take_free(struct channel *channel)
{
    struct channel_call *call = TAILQ_FIRST(&channel->free_calls);
    if (!call)
        return malloc(sizeof(struct encoded_job));
    TAILQ_REMOVE(&channel->free_calls, call, link);
    return CONTAINER_OF(call, struct encoded_job, call);
}

static int submit(scand_client *client, const char *jobs, int n, size_t job_size, scand_error *err)
{
    struct channel *channel = &client->channel;
    if (channel->is_lost || channel->is_restoring)
        return fail_lost(channel, err);
    int taken = 0;
    for (; taken < n && channel->unreaped_count < channel->max_in_flight; jobs += job_size) {
        struct encoded_job *job = job_take_free(channel);
        if (!job)
            return taken ? taken : fail(err, SCAND_ERR_NO_MEMORY, "out of memory for a job");
        encode_job(client, jobs, job_size, job);
        job->call.is_for_reap = true;
        channel->unreaped_count++;
        channel_queue(channel, &job->call);
        if (++taken % PACKET_USUAL_JOBS == 0 && !channel->is_full)
            channel_flush(channel); /* the daemon works on these while we encode the rest */
    }
    return taken;
}

int scand_submit_sized(scand_client *client, const scand_job *jobs, int n, size_t job_size, scand_error *err)
{
    if (check_array("jobs", jobs, n, err) < 0 || check_struct_size("job_size", job_size, err) < 0)
        return SCAND_ERR_INVALID;
    if (!(client = client_or_default(client)))
        return n == 0 ? 0
                      : fail(err, SCAND_ERR_INVALID,
                             "there is no default connection yet, so it has no buffers for these jobs: "
                             "put their arrays in memory from scand_alloc, or name their client");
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
    if (!(client = client_or_default(client)))
        return 0;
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
        struct channel_call *call = TAILQ_FIRST(&channel->reapable);
        result_store(&call->result, results, result_size);
        TAILQ_REMOVE(&channel->reapable, call, link);
        TAILQ_INSERT_HEAD(&channel->free_calls, call, link);
        channel->reapable_count--;
        channel->unreaped_count--;
    }
    return count;
}

int scand_reap_sized(scand_client *client, scand_result *results, int max, size_t result_size, int timeout_ms,
                     scand_error *err)
{
    if (check_array("results", results, max, err) < 0 ||
        check_struct_size("result_size", result_size, err) < 0)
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
    status = poll_descriptor_open(&client->channel.descriptor, client->channel.socket);
    channel_unlock(&client->channel);
    return status;
}

/* ---- Both at once ---- */

int job_run_in_buffers(scand_client *client, const scand_job *job, const struct cancel_scope *scope,
                       scand_result *result)
{
    struct channel *channel = &client->channel;
    struct encoded_job encoded;
    *result = (scand_result){.tag = job->tag};
    if (connection_acquire(&client, &result->error) < 0)
        return job_refuse(client, result);
    encode_job(client, job, sizeof *job, &encoded);
    encoded.call.scope = scope;
    channel_start(channel, &encoded.call);
    channel_finish(channel, &encoded.call, NULL);
    connection_release(client);
    *result = encoded.call.result;
    return result->error.code;
}

int job_refuse(scand_client *client, const scand_result *result)
{
    struct channel_call call = {.kind = CALL_JOB, .result = *result};
    channel_start(&client->channel, &call);
    return channel_finish(&client->channel, &call, NULL);
}
