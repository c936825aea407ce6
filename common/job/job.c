#include "common/job/job.h"

#include <string.h>

#include "common/error.h"
#include "common/job/roles.h"
#include "common/util.h"

int check_struct_size(const char *name, size_t size, scand_error *err)
{
    /* Both structs begin with the tag and grow by multiples of its size. */
    if (size > 0 && size % sizeof(uint64_t) == 0)
        return 0;
    return fail(err, SCAND_ERR_INVALID, "%s is %zu, which no version of the struct has", name, size);
}

void result_store(const scand_result *result, void *to, size_t size)
{
    size_t known = min_u64(size, sizeof *result);
    memcpy(to, result, known);
    memset((char *)to + known, 0, size - known);
}

static int check_list(const scand_job *job, enum job_side side, scand_error *err)
{
    const char *name = role_rules[side_role(side)].name;
    uint32_t count = job_field_count(job, side_role(side));
    if (!count != !job_fields(job, side))
        return fail(err, SCAND_ERR_INVALID, "%s_field_count is %u, but %s_fields is %s", name, count, name,
                    count ? "NULL" : "set");
    return check_field_count(side, count, err);
}

int job_read(const void *job, size_t size, scand_job *known, scand_error *err)
{
    if (!job || size < sizeof *known)
        *known = (scand_job){0};
    if (!job)
        return fail(err, SCAND_ERR_INVALID, "job is NULL");
    memcpy(known, job, min_u64(size, sizeof *known));
    for (size_t i = sizeof *known; i < size; i++)
        if (((const uint8_t *)job)[i])
            return fail(err, SCAND_ERR_INVALID,
                        "byte %zu of the job is set, but libscand " SCAND_VERSION " knows only the first %zu",
                        i, sizeof *known);
    if (known->rank > SCAND_MAX_RANK)
        return fail(err, SCAND_ERR_INVALID, "rank is %u: the limit is %d", known->rank, SCAND_MAX_RANK);
    /* With too low a rank it would run on the first few elements, and succeed. */
    for (uint32_t d = known->rank ? known->rank : 1; d < SCAND_MAX_RANK; d++)
        if (known->extents[d] != 0)
            return fail(err, SCAND_ERR_INVALID,
                        "rank is %u, but extents[%u] is set: give the number of dimensions", known->rank, d);
    return check_list(known, SIDE_IN, err) < 0 ? SCAND_ERR_INVALID : check_list(known, SIDE_OUT, err);
}

/* The first that is set of the numbers and lists that go with moving elements; or NULL. */
static const char *field_of_moves(const scand_job *job)
{
    return job->in_field_count    ? "in_fields"
           : job->out_field_count ? "out_fields"
           : job->in_length       ? "in_length"
           : job->out_length      ? "out_length"
           : job->record_size     ? "record_size"
           : job->room            ? "room"
           : job->others_room     ? "others_room"
                                  : NULL;
}

int job_check_divisible(const scand_job *job, const char *user, scand_error *err)
{
    uint32_t other_flags =
        job->flags & ~(uint32_t)(SCAND_EXCLUSIVE | SCAND_REVERSE | SCAND_SKIP_NAN | SCAND_EXACT);
    if (job->kind != SCAND_SCAN && job->kind != SCAND_REDUCE)
        return fail(err, SCAND_ERR_INVALID, "kind is %u, but %s is a scan or a reduce", job->kind, user);
    if (other_flags)
        return fail(err, SCAND_ERR_INVALID, "flags: %s cannot have %#x", user, other_flags);
    if (job->kind == SCAND_REDUCE && (job->flags & SCAND_EXCLUSIVE || array_is_given(&job->totals)))
        return fail(err, SCAND_ERR_INVALID, "a reduce can neither be exclusive nor have totals");
    if (job->rank > 1 || job->axis > 0)
        return fail(err, SCAND_ERR_INVALID, "rank is %u and axis %u, but %s has one dimension", job->rank,
                    job->axis, user);
    if (job->segment_length || job->segment_count)
        return fail(err, SCAND_ERR_INVALID, "%s cannot be cut into segments", user);
    for (enum job_role role = 0; role < ROLE_COUNT; role++)
        if (array_is_given(job_array(job, role)) && !(role_rules[role].kinds & FOR_PIECES))
            return fail(err, SCAND_ERR_INVALID, "%s: %s %s", role_rules[role].name, user,
                        role_rules[role].traits & CUTS_LINES ? "cannot be cut into segments" : "takes none");
    const char *field = field_of_moves(job);
    return field ? fail(err, SCAND_ERR_INVALID, "%s: %s takes none", field, user) : 0;
}
