/* What libscand-mpi exports, and the only file that knows MPI. */
#include <sched.h>

#include "client/mpi/calls.h"
#include "common/error.h"
#include "common/job/job.h"
#include "scand_mpi.h"

/* ---- Messages ---- */

static int check(struct group *group, int code, const char *call)
{
    if (code == MPI_SUCCESS)
        return 0;
    char text[MPI_MAX_ERROR_STRING] = "";
    MPI_Error_string(code, text, &(int){0});
    return fail(&group->error, SCAND_ERR_SYSTEM, "%s: %s", call, text);
}

#define CHECK(group, call, ...) check(group, call(__VA_ARGS__), #call)

static int start(struct group *group, const struct message *m, MPI_Datatype element, MPI_Request *request)
{
    MPI_Comm comm = *(MPI_Comm *)group->comm;
    int size = (int)m->size;
    switch (m->pattern) {
    case PATTERN_LEAST:
        return CHECK(group, MPI_Iallreduce, m->from, m->to, 1, MPI_INT, MPI_MIN, comm, request);
    case PATTERN_SUM_SO_FAR:
        return CHECK(group, MPI_Iscan, m->from, m->to, 1, MPI_UINT64_T, MPI_SUM, comm, request);
    case PATTERN_BROADCAST:
        return CHECK(group, MPI_Ibcast, m->to, size, MPI_BYTE, m->root, comm, request);
    case PATTERN_GATHER:
        return CHECK(group, MPI_Iallgather, m->from, size, MPI_BYTE, m->to, size, MPI_BYTE, comm, request);
    case PATTERN_GATHER_SLICES:
        return CHECK(group, MPI_Iallgatherv, m->from, m->received.counts[group->rank], element, m->to,
                     m->received.counts, m->received.starts, element, comm, request);
    default:
        return CHECK(group, MPI_Ialltoallv, m->from, m->sent.counts, m->sent.starts, element, m->to,
                     m->received.counts, m->received.starts, element, comm, request);
    }
}

/* MPI's own waits spin, on cores that the daemon needs for the ranks that are being waited for. */
static void pass(struct group *group, struct message *message)
{
    MPI_Datatype element = MPI_BYTE;
    MPI_Request request;
    if ((message->pattern == PATTERN_GATHER_SLICES || message->pattern == PATTERN_EXCHANGE) &&
        (CHECK(group, MPI_Type_contiguous, (int)message->size, MPI_BYTE, &element) < 0 ||
         CHECK(group, MPI_Type_commit, &element) < 0))
        return;
    if (start(group, message, element, &request) == 0)
        while (CHECK(group, MPI_Test, &request, &message->is_done, MPI_STATUS_IGNORE) == 0 &&
               !message->is_done)
            sched_yield();
    if (element != MPI_BYTE)
        MPI_Type_free(&element);
}

/* ---- Calls ---- */

static bool is_running(void)
{
    int has_begun = 0, has_ended = 0;
    MPI_Initialized(&has_begun);
    MPI_Finalized(&has_ended);
    return has_begun && !has_ended;
}

/* Fails only for what all ranks can see by themselves. */
static int begin(struct collective *call, MPI_Comm *comm, scand_client *client)
{
    *call = (struct collective){{pass, .comm = comm}, .client = client};
    struct group *group = &call->group;
    int is_inter = 0;
    if (!is_running())
        return fail(&group->error, SCAND_ERR_INVALID, "this call belongs between MPI_Init and MPI_Finalize");
    if (*comm == MPI_COMM_NULL)
        return fail(&group->error, SCAND_ERR_INVALID, "comm is MPI_COMM_NULL");
    if (CHECK(group, MPI_Comm_test_inter, *comm, &is_inter) < 0 ||
        CHECK(group, MPI_Comm_rank, *comm, &group->rank) < 0 ||
        CHECK(group, MPI_Comm_size, *comm, &group->size) < 0)
        return SCAND_ERR_SYSTEM;
    if (is_inter)
        return fail(&group->error, SCAND_ERR_INVALID,
                    "comm is an intercommunicator, whose ranks have no order");
    return 0;
}

static int finish(const struct collective *call, scand_mpi_kept *kept, scand_error *err)
{
    if (err && call->group.error.code)
        *err = call->group.error;
    if (kept && !call->group.error.code)
        *kept = (scand_mpi_kept){call->kept, call->kept_before, call->kept_by_all};
    return call->group.error.code;
}

int scand_mpi_run_sized(MPI_Comm comm, scand_client *client, const scand_job *job, size_t job_size,
                        scand_result *result, size_t result_size, scand_error *err)
{
    struct collective call;
    scand_job known = {0};
    if (begin(&call, &comm, client) == 0) {
        job_read(job, job_size, &known, &call.group.error);
        fold_run(&call, &known);
    }
    call.result.tag = known.tag;
    call.result.error = call.group.error;
    if (result)
        result_store(&call.result, result, result_size);
    return finish(&call, NULL, err);
}

int scand_mpi_select_sized(MPI_Comm comm, scand_client *client, const scand_job *job, size_t job_size,
                           scand_mpi_kept *kept, scand_error *err)
{
    struct collective call;
    scand_job known;
    if (begin(&call, &comm, client) == 0) {
        job_read(job, job_size, &known, &call.group.error);
        select_run(&call, &known);
    }
    return finish(&call, kept, err);
}

int scand_mpi_fortran(int comm, scand_client *client, const scand_job *job, size_t job_size,
                      scand_mpi_kept *kept, scand_error *err)
{
    struct collective call;
    MPI_Comm c_comm = is_running() ? MPI_Comm_f2c(comm) : MPI_COMM_NULL;
    if (begin(&call, &c_comm, client) == 0) {
        call.group.error = *err;
        scand_collective_call(&call, job, job_size);
    }
    return finish(&call, kept, err);
}

int scand_mpi_scan_array(MPI_Comm comm, scand_client *client, const scand_op *op, uint32_t flags,
                         const void *in, uint32_t in_type, void *out, uint32_t out_type, uint64_t count,
                         void *total, scand_error *err)
{
    scand_job job = {.op = op,
                     .flags = flags,
                     .in = scand_array_at(in, in_type),
                     .out = scand_array_at(out, out_type),
                     .extents = {count}};
    if (total)
        job.totals = scand_array_at(total, 0);
    return scand_mpi_run(comm, client, &job, NULL, err);
}

int scand_mpi_reduce_array(MPI_Comm comm, scand_client *client, const scand_op *op, uint32_t flags,
                           const void *in, uint32_t in_type, void *out, uint32_t out_type, uint64_t count,
                           scand_error *err)
{
    scand_job job = {.kind = SCAND_REDUCE,
                     .op = op,
                     .flags = flags,
                     .in = scand_array_at(in, in_type),
                     .out = scand_array_at(out, out_type),
                     .extents = {count}};
    return scand_mpi_run(comm, client, &job, NULL, err);
}
