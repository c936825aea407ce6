/* The kinds of call. Each is collective, leaves its failure in the group, and adds what this rank's engine
 * did to `result`. All begin with group_begin, so ranks that make different ones find that out. */
#ifndef SCAND_MPI_CALLS_H
#define SCAND_MPI_CALLS_H

#include <stdbool.h>

#include "client/mpi/group.h"

struct collective {
    struct group group;
    scand_client *client;
    scand_result result;
    uint64_t kept, kept_before, kept_by_all; /* of a select */
    bool guards_positions;                   /* as the bindings do, where C lets them wrap */
};

/* Makes the call that the job's kind asks for, and returns the group's error. A rank that has refused its own
 * arguments says so there first, and makes the call all the same, so that the others learn of it. */
int scand_collective_call(struct collective *call, const scand_job *job, size_t job_size);

/* Runs one of this rank's own jobs, unless it has failed already. */
void collective_run(struct collective *call, const scand_job *job);

/* Fails if the job's results are positions, and a line of that length may have some that they cannot hold. */
int collective_check_length(struct collective *call, const scand_job *job, uint64_t length);

void spread_run(struct collective *call, const scand_job *job); /* a scan or a reduce of one line */
void lines_run(struct collective *call, const scand_job *job);  /* of several dimensions */
void select_run(struct collective *call, const scand_job *job);

/* One of the first two, by the job's rank. */
void fold_run(struct collective *call, const scand_job *job);

#endif
