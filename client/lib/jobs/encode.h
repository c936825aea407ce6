/* From a scand_job to its wire message. */
#ifndef SCAND_ENCODE_H
#define SCAND_ENCODE_H

#include "client/lib/transport/call.h"
#include "common/job/request.h"

struct encoded_array {
    Wire__Array message;
    int64_t strides[SCAND_MAX_RANK];
};

enum { ENCODED_ARRAYS = 8 }; /* as many as a valid job can have, unless it has lists of fields */

/* The message points only into this struct and its call's annex, so it may wait to be sent but must not move.
 */
struct encoded_job {
    struct channel_call call; /* first, so that the channel can free it */
    Wire__Job message;
    ProtobufCMessageDescriptor descriptor;
    Wire__Gate gate;
    uint64_t extents[SCAND_MAX_RANK];
    uint8_t init[ELEMENT_MAX_SIZE];
    struct encoded_array arrays[ENCODED_ARRAYS];
};

/* Makes the call for a job of `job_size` bytes, as the caller's compiler laid it out. It must then be queued.
 * If the job cannot be put on the wire, the call's result already holds the error. */
void encode_job(const scand_client *client, const void *job, size_t job_size, struct encoded_job *to);

/* Adds the gate of the call's ticket, which lies at that offset in the buffer of that name. */
void encode_gate(struct encoded_job *job, uint64_t buffer, uint64_t offset);

#endif
