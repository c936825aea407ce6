/* From a scand_job to its wire message. */
#ifndef SCAND_ENCODE_H
#define SCAND_ENCODE_H

#include "client/lib/transport/call.h"
#include "common/job/request.h"

struct encoded_array {
    Wire__Array message;
    int64_t strides[SCAND_MAX_RANK];
};

/* The message points into this struct and nowhere else, so it may wait to be sent but must not move. */
struct encoded_job {
    struct channel_call call; /* first, so that the channel can free it */
    Wire__Job message;
    uint64_t extents[SCAND_MAX_RANK];
    uint8_t init[ELEMENT_MAX_SIZE];
    struct encoded_array arrays[ROLE_COUNT];
};

/* Makes the call for a job of `job_size` bytes, as the caller's compiler laid it out.
 * If the job cannot be put on the wire, the call's result already holds the error. */
void encode_job(const scand_client *client, const void *job, size_t job_size, struct encoded_job *to);

#endif
