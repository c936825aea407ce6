/* The GPU memory among a job's arrays, which scand_run lends for the time of the call. Any thread. */
#ifndef SCAND_LENDING_H
#define SCAND_LENDING_H

#include "common/job/operands.h"

struct job_loans {
    size_t count; /* start from 0 */
    scand_buffer *buffers[JOB_MAX_ARRAYS];
};

/* Moves every array at a GPU's address into a buffer, both in the job and in its table from job_validate, and
 * waits for the default stream. Whether or not it succeeds, job_recall must follow. */
int job_lend(scand_client *client, scand_job *job, struct operand_table *table, struct job_loans *loans,
             scand_error *err);

void job_recall(struct job_loans *loans);

#endif
