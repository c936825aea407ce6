/* What both libraries know of a caller's scand_job. */
#ifndef SCAND_COMMON_JOB_H
#define SCAND_COMMON_JOB_H

#include "client/scand.h"

/* Reads a job of `size` bytes, as the caller's compiler laid it out. `known` is filled even on failure. */
int job_read(const void *job, size_t size, scand_job *known, scand_error *err);

/* Refuses all but what can be done in pieces that carries join: a scan or a reduce of one line that is not
 * cut. `user` is for the message, as in "a job across ranks". */
int job_check_divisible(const scand_job *job, const char *user, scand_error *err);

#endif
