#include "client/mpi/group.h"

#include "common/error.h"

static int pass(struct group *group, struct message message)
{
    group->pass(group, &message);
    if (!message.is_done && group->error.code != SCAND_ERR_SYSTEM)
        error_set(&group->error, SCAND_ERR_SYSTEM, "a message between the ranks was interrupted");
    return message.is_done ? 0 : SCAND_ERR_SYSTEM;
}

int group_agree(struct group *group)
{
    int own = group->error.code ? group->rank : group->size, failed = 0;
    if (pass(group, (struct message){PATTERN_LEAST, .from = &own, .to = &failed, .size = sizeof own}) < 0)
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
    return pass(group, (struct message){PATTERN_BROADCAST, root, .to = data, .size = size});
}

int group_count_before(struct group *group, uint64_t count, uint64_t *before)
{
    int status =
        pass(group, (struct message){PATTERN_SUM_SO_FAR, .from = &count, .to = before, .size = sizeof count});
    *before -= count;
    return status;
}

int group_gather(struct group *group, const void *own, void *all, size_t size)
{
    return pass(group, (struct message){PATTERN_GATHER, .from = own, .to = all, .size = size});
}

int group_exchange(struct group *group, const void *from, struct slices sent, void *to,
                   struct slices received, size_t size)
{
    return pass(group, (struct message){PATTERN_EXCHANGE, .from = from, .to = to, .size = size, .sent = sent,
                                        .received = received});
}

int group_gather_slices(struct group *group, const void *own, void *all, struct slices slices, size_t size)
{
    return pass(group, (struct message){PATTERN_GATHER_SLICES, .from = own, .to = all, .size = size,
                                        .received = slices});
}
