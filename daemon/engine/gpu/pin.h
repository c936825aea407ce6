/* Pinning clients' host buffers, so that kernels reach them directly. A buffer is pinned at its first job on
 * the GPU and stays so. One that is not, for a limit or because the driver refused, is bounced instead,
 * so nothing here can fail a job. Any thread, with the context current. */
#ifndef SCAND_GPU_PIN_H
#define SCAND_GPU_PIN_H

#include "daemon/engine/engine.h"

/* Whether pin_buffer would try. `buffer` may be NULL. Needs no context. */
bool pin_is_due(const struct buffer *buffer);

/* Sets buffer->gpu_address if it can. Takes about 50 ms for each GiB. */
void pin_buffer(struct buffer *buffer);

void unpin_buffer(struct buffer *buffer);

#endif
