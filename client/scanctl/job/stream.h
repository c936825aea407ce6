/* A job that passes through memory in chunks, so that its files may have any size. */
#ifndef SCANCTL_STREAM_H
#define SCANCTL_STREAM_H

#include "client/scanctl/job/computation.h"

/* Whether the job's lines or segments lie end to end in a binary input. Call it once the axis is chosen. */
bool stream_suits(const struct computation *c);

/* Two steps of a computation. The first needs no daemon. */
int stream_prepare(struct computation *c);
int stream_run(struct computation *c);

#endif
