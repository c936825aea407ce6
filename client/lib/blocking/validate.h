/* Where a job's arrays lie. The daemon sees only copies of those outside its buffers, perhaps a chunk at a
 * time, so whatever concerns such a job's arrays as a whole is checked here, before anything is written. */
#ifndef SCAND_CLIENT_VALIDATE_H
#define SCAND_CLIENT_VALIDATE_H

#include "common/job/operands.h"

/* Whether any array lies in memory that this process can reach, but not this client's daemon. */
bool job_needs_staging(const scand_client *client, const scand_job *job);

/* Validates the job, and leaves every such array at an address, both in the job and in the table.
 * So its lists of fields must be the library's own. */
int job_validate(const scand_client *client, scand_job *job, struct operand_table *table, scand_error *err);

#endif
