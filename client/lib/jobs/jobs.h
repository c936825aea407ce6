/* Running one job and waiting for it. Any thread. An int is the result's error code. */
#ifndef SCAND_JOBS_H
#define SCAND_JOBS_H

#include "client/lib/transport/channel.h"

/* For a job whose arrays all lie in this client's buffers. `scope` may be NULL. */
int job_run_in_buffers(scand_client *client, const scand_job *job, const struct cancel_scope *scope,
                       scand_result *result);

/* For a job that has failed already, with this result: gives it its place in the order, which breaks any link
 * to it. */
int job_refuse(scand_client *client, const scand_result *result);

/* Room for a job that will be reaped, from malloc; or NULL. Needs the channel's lock. */
struct encoded_job *job_take_free(struct channel *channel);

#endif
