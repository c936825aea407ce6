/* The GPU engine's turns: slices are launched while there is room for them in the stream, and retired as they
 * end. A batch is a turn of one slice. Any other has the stream to itself, and when it pauses, all that it
 * has left on the GPU is the prefix for its next slice, which waits in the cursor. The context must be
 * current. */
#ifndef SCAND_GPU_TURNS_H
#define SCAND_GPU_TURNS_H

#include "daemon/engine/gpu/kernel_pool.h"
#include "daemon/engine/gpu/stream.h"

/* As in struct engine. The run's kernels must be in the pool. */
int turn_submit(struct stream *stream, struct kernel_pool *kernels, struct run *run, scand_error *err);
int turn_poll(struct stream *stream, struct run *run, scand_error *err);
void turn_discard(struct engine *engine, struct run *run);

#endif
