/* Running one job and waiting for it. Any thread. Both return the result's error code. */
#ifndef SCAND_JOBS_H
#define SCAND_JOBS_H

#include "client/scand.h"

/* For a job whose arrays all lie in this client's buffers. */
int job_run_in_buffers(scand_client *client, const scand_job *job, scand_result *result);

/* For a job that the library cannot send, and whose result has the reason: cancels those linked to it. */
int job_refuse(scand_client *client, scand_result *result);

#endif
