/* The kinds of call. Each is collective, leaves its failure in the group, and adds what this rank's engine
 * did to `result`. All begin with group_begin, so ranks that make different ones find that out. */
#ifndef SCAND_MPI_CALLS_H
#define SCAND_MPI_CALLS_H

#include "client/mpi/group.h"

struct collective {
    struct group group;
    scand_client *client;
    scand_result result;
};

/* Runs one of this rank's own jobs, unless it has failed already. */
void collective_run(struct collective *call, const scand_job *job);

void spread_run(struct collective *call, const scand_job *job); /* a scan or a reduce of one line */
void lines_run(struct collective *call, const scand_job *job);  /* of several dimensions */

#endif
