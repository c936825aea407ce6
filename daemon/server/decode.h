/* From a job on the wire to a request for the planner. Its I/O thread only. */
#ifndef SCAND_DECODE_H
#define SCAND_DECODE_H

#include "daemon/plan/plan.h"
#include "daemon/server/handles.h"
#include "proto/scand.pb-c.h"

/* The references that a request holds until it has finished. */
struct held_buffers {
    size_t count;
    struct buffer *buffers[JOB_MAX_NAMED + 1]; /* and a gate's */
};

/* Fails if the message itself, leaving aside those nested in it, has a field that this daemon lacks. */
int decode_check_fields(const ProtobufCMessage *message, scand_error *err);

/* `request` points into `job` and `fields`. Whether or not it succeeds, the caller must release what it adds
 * to `held`. */
int decode_job(const Wire__Job *job, struct handle_table *table, struct request *request,
               struct request_fields *fields, struct held_buffers *held, scand_error *err);

#endif
