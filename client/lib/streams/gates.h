/* A client's gates (common/gate.h), and the thread that watches over the streams that wait at them.
 *
 * The daemon releases a stream when its job ends. If it cannot, the channel does when it ends the call. But a
 * program that waits for its stream makes no call that would notice, so the thread does that in its place. */
#ifndef SCAND_CLIENT_GATES_H
#define SCAND_CLIENT_GATES_H

#include "client/lib/handles/buffer.h"
#include "client/lib/handles/driver.h"
#include "client/lib/jobs/encode.h"

/* Makes them on first use, which blocks. The connection must not be held. */
int gates_prepare(scand_client *client, scand_error *err);

/* Has the stream stop at a free gate, and queues the job with that gate. The connection must be held. Unless
 * it fails, the job is the channel's. */
int gates_enqueue(scand_client *client, const struct cu *cu, void *stream, struct encoded_job *job,
                  scand_error *err);

#endif
