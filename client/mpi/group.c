#include "client/mpi/group.h"

#include <sched.h>

#include "common/error.h"

static int check(struct group *group, int code, const char *call)
{
    if (code == MPI_SUCCESS)
        return 0;
    char text[MPI_MAX_ERROR_STRING] = "";
    MPI_Error_string(code, text, &(int){0});
    return fail(&group->error, SCAND_ERR_SYSTEM, "%s: %s", call, text);
}

/* MPI's own waits spin, on cores that the daemon needs for the ranks that are being waited for. */
static int finish(struct group *group, int code, const char *call)
{
    for (int is_done = 0; code == MPI_SUCCESS; sched_yield())
        if ((code = MPI_Test(&group->request, &is_done, MPI_STATUS_IGNORE)) != MPI_SUCCESS || is_done)
            break;
    return check(group, code, call);
}

/* Starts one of MPI's non-blocking collectives, and waits for it. */
#define COLLECTIVE(group, call, ...) finish(group, call(__VA_ARGS__, (group)->comm, &(group)->request), #call)

int group_open(struct group *group, MPI_Comm comm)
{
    *group = (struct group){.comm = comm};
    int has_begun = 0, has_ended = 0, is_inter = 0;
    MPI_Initialized(&has_begun);
    MPI_Finalized(&has_ended);
    if (!has_begun || has_ended)
        return fail(&group->error, SCAND_ERR_INVALID, "this call belongs between MPI_Init and MPI_Finalize");
    if (comm == MPI_COMM_NULL)
        return fail(&group->error, SCAND_ERR_INVALID, "comm is MPI_COMM_NULL");
    if (check(group, MPI_Comm_test_inter(comm, &is_inter), "MPI_Comm_test_inter") < 0 ||
        check(group, MPI_Comm_rank(comm, &group->rank), "MPI_Comm_rank") < 0 ||
        check(group, MPI_Comm_size(comm, &group->size), "MPI_Comm_size") < 0)
        return SCAND_ERR_SYSTEM;
    if (is_inter)
        return fail(&group->error, SCAND_ERR_INVALID,
                    "comm is an intercommunicator, whose ranks have no order");
    return 0;
}

int group_agree(struct group *group)
{
    int own = group->error.code ? group->rank : group->size, failed;
    if (COLLECTIVE(group, MPI_Iallreduce, &own, &failed, 1, MPI_INT, MPI_MIN) < 0)
        return SCAND_ERR_SYSTEM;
    if (failed == group->size)
        return 0;
    scand_error cause = group->error;
    if (group_broadcast(group, failed, &cause, sizeof cause) < 0)
        return SCAND_ERR_SYSTEM;
    return fail(&group->error, cause.code, "rank %d: %s", failed, cause.message);
}

int group_broadcast(struct group *group, int root, void *data, size_t size)
{
    return COLLECTIVE(group, MPI_Ibcast, data, (int)size, MPI_BYTE, root);
}

int group_count_before(struct group *group, uint64_t count, uint64_t *before)
{
    int status = COLLECTIVE(group, MPI_Iscan, &count, before, 1, MPI_UINT64_T, MPI_SUM);
    *before -= count;
    return status;
}

int group_gather(struct group *group, const void *own, void *all, size_t size)
{
    return COLLECTIVE(group, MPI_Iallgather, own, (int)size, MPI_BYTE, all, (int)size, MPI_BYTE);
}

static int make_element(struct group *group, size_t size, MPI_Datatype *element)
{
    int status = check(group, MPI_Type_contiguous((int)size, MPI_BYTE, element), "MPI_Type_contiguous");
    return status < 0 ? status : check(group, MPI_Type_commit(element), "MPI_Type_commit");
}

int group_exchange(struct group *group, const void *from, struct slices sent, void *to,
                   struct slices received, size_t size)
{
    MPI_Datatype element;
    if (make_element(group, size, &element) < 0)
        return SCAND_ERR_SYSTEM;
    int status = COLLECTIVE(group, MPI_Ialltoallv, from, sent.counts, sent.starts, element, to,
                            received.counts, received.starts, element);
    MPI_Type_free(&element);
    return status;
}

int group_gather_slices(struct group *group, const void *own, void *all, struct slices slices, size_t size)
{
    MPI_Datatype element;
    if (make_element(group, size, &element) < 0)
        return SCAND_ERR_SYSTEM;
    int status = COLLECTIVE(group, MPI_Iallgatherv, own, slices.counts[group->rank], element, all,
                            slices.counts, slices.starts, element);
    MPI_Type_free(&element);
    return status;
}
