/* Running one job and waiting for it. Any thread. Both return the result's error code. */
#ifndef SCAND_JOBS_H
#define SCAND_JOBS_H

#include "client/lib/transport/channel.h"

/* For a job whose arrays all lie in this client's buffers. `scope` may be NULL. */
int job_run_in_buffers(scand_client *client, const scand_job *job, const struct cancel_scope *scope,
                       scand_result *result);

/* For a job whose failure is in its result, but which the daemon may not have seen fail last: cancels those
 * linked to it. */
int job_refuse(scand_client *client, scand_result *result);

#endif
