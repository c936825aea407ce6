/* A job's call: charged, decoded, planned and queued; and at its end, counted. */
#include <inttypes.h>

#include "daemon/server/call.h"

static bool is_gpu_job(const struct call *call)
{
    return call->task.plan && call->plan.whole.resource != RESOURCE_CORES;
}

static void on_job_done(struct task *task)
{
    struct call *call = CONTAINER_OF(task, struct call, task);
    struct connection *connection = call->connection;
    connection->io_thread->gpu_job_count -= is_gpu_job(call);
    if (call->handle && is_gpu_job(call))
        operator_charge_kernels(call, NULL);
    if (call->is_charged)
        client_end_job(&connection->client);
    client_count_job(&connection->client, task, connection->io_thread->event_ns - call->start_ns);
    if (task->plan)
        plan_destroy(task->plan);
    call_finish(call);
}

static int find_gate(struct call *call, const Wire__Gate *gate, scand_error *err)
{
    if (decode_check_fields(&gate->base, err) < 0)
        return SCAND_ERR_PROTOCOL;
    struct buffer *buffer = buffer_find(&call->connection->buffers, gate->buffer);
    if (buffer)
        call->held.buffers[call->held.count++] = buffer;
    if (!buffer || !buffer->data || gate->offset % sizeof(struct gate) != 0 ||
        gate->offset / sizeof(struct gate) >= buffer->size / sizeof(struct gate))
        return fail(err, SCAND_ERR_INVALID,
                    "gate: there is none at byte %" PRIu64 " of buffer %" PRIu64
                    ": each takes %zu bytes of a host buffer, at a multiple of that",
                    gate->offset, gate->buffer, sizeof(struct gate));
    call->task.ticket = (struct gate_ticket){(void *)(buffer->data + gate->offset), gate->number};
    return 0;
}

static int plan_job(struct call *call, const Wire__Job *job, const struct plan_settings *settings,
                    scand_error *err)
{
    struct request request;
    struct request_fields fields;
    int status = decode_job(job, &call->connection->buffers, &request, &fields, &call->held, err);
    if (status >= 0 && job->operator_id)
        status = operator_find(call, job->operator_id, &request.user_op, err);
    return status < 0 ? status : plan_make(&request, settings, &call->plan, err);
}

bool job_would_use_gpu(struct connection *connection, const Wire__Job *job)
{
    struct plan_settings settings = connection->io_thread->settings;
    settings.why_no_gpu = NULL;
    struct call *trial;
    if (job->engine == SCAND_ENGINE_GPU || call_create(connection, job->id, &trial, NULL) < 0)
        return true;
    scand_error refusal;
    bool would = false;
    if (plan_job(trial, job, &settings, &refusal) >= 0) {
        would = trial->plan.whole.resource != RESOURCE_CORES;
        plan_destroy(&trial->plan);
    }
    call_release(trial);
    call_destroy(trial);
    return would;
}

void job_accept(struct call *call, const Wire__Job *job)
{
    struct connection *connection = call->connection;
    scand_error refusal;
    call->is_charged = client_begin_job(&connection->client, &refusal) == 0;
    if ((job->gate && find_gate(call, job->gate, &refusal) < 0) || !call->is_charged ||
        plan_job(call, job, &connection->io_thread->settings, &refusal) < 0)
        call->task.error = refusal;
    else
        call->task.plan = &call->plan;
    if (call->handle && is_gpu_job(call))
        operator_charge_kernels(call, &call->task.error);
    call->task.account = &connection->client.account;
    call->task.done = on_job_done;
    call->task.is_linked = job->flags & SCAND_LINKED;
    connection->io_thread->gpu_job_count += is_gpu_job(call);
    scheduler_add(&connection->jobs, &call->task);
}
