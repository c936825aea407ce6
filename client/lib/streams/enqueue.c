/* scand_enqueue. Whatever can be known to be wrong with a job is refused before its stream is touched, since
 * kernels behind it would run on without its results. Any thread. */
#include <stdlib.h>

#include "client/lib/blocking/validate.h"
#include "client/lib/connection/recovery.h"
#include "client/lib/jobs/jobs.h"
#include "client/lib/streams/gates.h"
#include "common/error.h"
#include "common/job/job.h"

static int check_job(const scand_client *client, scand_job *job, const struct encoded_job *encoded,
                     scand_error *err)
{
    const scand_error *refusal = &encoded->call.result.error;
    if (refusal->code)
        return fail(err, refusal->code, "%s", refusal->message);
    struct operand_table table;
    return job_validate(client, job, &table, err); /* which changes nothing, as all lies in buffers */
}

static int take_call(struct channel *channel, struct encoded_job **out, scand_error *err)
{
    channel_lock(channel);
    uint32_t unreaped = channel->unreaped_count;
    bool has_room = unreaped < channel->max_in_flight;
    *out = has_room ? job_take_free(channel) : NULL;
    channel_unlock(channel);
    if (!has_room)
        return fail(err, SCAND_ERR_LIMIT,
                    "%u results are yet to be reaped, which is the limit: call scand_reap", unreaped);
    return *out ? 0 : fail(err, SCAND_ERR_NO_MEMORY, "out of memory for a job");
}

static int enqueue(scand_client *client, const struct cu *cu, scand_job *job, void *stream, scand_error *err)
{
    struct encoded_job *encoded;
    int status = take_call(&client->channel, &encoded, err);
    if (status < 0)
        return status;
    encode_job(client, job, sizeof *job, encoded);
    encoded->call.is_for_reap = true;
    if ((status = check_job(client, job, encoded, err)) == 0)
        status = gates_enqueue(client, cu, stream, encoded, err);
    if (status < 0) {
        free(encoded->call.annex);
        free(encoded);
    }
    return status;
}

int scand_enqueue_sized(scand_client *client, const scand_job *job, size_t job_size, void *stream,
                        scand_error *err)
{
    scand_job known;
    if (check_struct_size("job_size", job_size, err) < 0 || job_read(job, job_size, &known, err) < 0)
        return SCAND_ERR_INVALID;
    const struct cu *cu = cu_if_loaded();
    if (!cu)
        return fail(err, SCAND_ERR_INVALID,
                    "this process has not started CUDA 12 or later: use scand_submit");
    int status = client_resolve(&client, err);
    if (status == 0)
        status = gates_prepare(client, err);
    if (status == 0)
        status = connection_acquire(&client, err);
    if (status < 0)
        return status;
    status = enqueue(client, cu, &known, stream, err);
    connection_release(client);
    return status;
}
