/* Runs a step whose lines lie side by side, in boxes of whole tile groups. A box that is below another starts
 * from just what its first tiles would have found by looking up: slicing changes no bits. */
#ifndef SCAND_GPU_COLUMNS_H
#define SCAND_GPU_COLUMNS_H

#include "daemon/engine/gpu/stream.h"

/* Between stream_start and stream_finish. */
int columns_on_gpu(struct stream *stream, const struct kernel *kernel, const struct step *step,
                   scand_error *err);

#endif
