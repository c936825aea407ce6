/* Small jobs that share a launch: those that the line kernel does in one tile group, with nothing to bounce
 * buffer or to find out. */
#ifndef SCAND_GPU_BATCH_H
#define SCAND_GPU_BATCH_H

#include "daemon/engine/gpu/stream.h"

/* `line` is the kernel that the step would run on alone. */
bool batch_admits(const struct kernel *line, const struct step *step);

/* Between stream_start and stream_finish. Without the `batch` kernel, the jobs are launched one after
 * another.
 */
int batch_on_gpu(struct stream *stream, const struct kernel *line, const struct kernel *batch,
                 const struct step *const *steps, size_t count, scand_error *err);

#endif
