/* Where a job's arrays lie. The daemon sees only copies of those outside its buffers, perhaps a chunk at a
 * time, so whatever concerns such a job's arrays as a whole is checked here, before anything is written. */
#ifndef SCAND_SURVEY_H
#define SCAND_SURVEY_H

#include "common/job/view.h"

/* Inputs come first. */
enum role { IN, OFFSETS, HEADS, KEYS, CARRIES, OUT, TOTALS, RUN_KEYS, CARRY_OUT, ROLE_LIMIT };

scand_array *job_array(scand_job *job, enum role role);

/* Whether any array lies in memory that this process can reach, but not this client's daemon. */
bool survey_has_outsiders(const scand_client *client, scand_job *job);

/* Makes a view of each array, and leaves every such outsider at an address, where its view has no buffer.
 * An array that is not given has no bytes. */
int survey_views(const scand_client *client, scand_job *job, struct view views[ROLE_LIMIT], scand_error *err);

#endif
