/* Pinning clients' host buffers, so that kernels reach them directly. A buffer is pinned at its first job on
 * the GPU and stays so. One that is not, for a limit or because the driver refused, is bounced instead,
 * so nothing here can fail a job. Any thread, with the context current. */
#ifndef SCAND_GPU_PIN_H
#define SCAND_GPU_PIN_H

#include "daemon/engine/engine.h"
#include "daemon/engine/gpu/driver.h"

#define PIN_PIECE ((uint64_t)16 << 20) /* pinning it holds the driver's lock for 0.7 ms */

/* The most that one copy may take of a buffer from that byte on: the driver refuses one that spans two
 * pieces. */
static inline uint64_t pin_reach(const struct buffer *buffer, uint64_t offset)
{
    return buffer->data ? PIN_PIECE - offset % PIN_PIECE : UINT64_MAX;
}

/* Whether pin_buffer would try. `buffer` may be NULL. Needs no context. */
bool pin_is_due(const struct buffer *buffer);

/* Sets buffer->gpu_address if it can. Takes about 50 ms for each GiB. */
void pin_buffer(const struct device *device, struct buffer *buffer);

void unpin_buffer(struct buffer *buffer);

#endif
