/* A job's call: charged, decoded, planned and queued; and at its end, counted. */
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
    if (call->is_charged)
        client_end_job(&connection->client);
    client_count_job(&connection->client, task, connection->io_thread->event_ns - call->start_ns);
    if (task->plan)
        plan_destroy(task->plan);
    call_finish(call);
}

void job_accept(struct call *call, const Wire__Job *job)
{
    struct connection *connection = call->connection;
    struct request request;
    struct request_fields fields;
    scand_error refusal;
    call->start_ns = connection->io_thread->event_ns;
    call->is_charged = client_begin_job(&connection->client, &refusal) == 0;
    if (!call->is_charged ||
        decode_job(job, &connection->buffers, &request, &fields, &call->held, &refusal) < 0 ||
        (job->operator_id && operator_find(call, job->operator_id, &request.user_op, &refusal) < 0) ||
        plan_make(&request, &connection->io_thread->settings, &call->plan, &refusal) < 0)
        call->task.error = refusal;
    else
        call->task.plan = &call->plan;
    call->task.account = &connection->client.account;
    call->task.done = on_job_done;
    call->task.is_linked = job->flags & SCAND_LINKED;
    connection->io_thread->gpu_job_count += is_gpu_job(call);
    scheduler_add(&connection->jobs, &call->task);
}
