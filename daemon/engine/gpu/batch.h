/* Small jobs that share a launch: those that the line kernel does in one convoy, with nothing to stage or to
 * find out. */
#ifndef SCAND_GPU_BATCH_H
#define SCAND_GPU_BATCH_H

#include "daemon/engine/gpu/track.h"

/* `line` is the kernel that the plan would run on alone. */
bool batch_admits(const struct kernel *line, const struct plan *plan);

/* Between track_start and track_finish. Without the `batch` kernel, the jobs are launched one after another.
 */
int batch_on_gpu(struct track *track, const struct kernel *line, const struct kernel *batch,
                 const struct plan *const *plans, size_t count, scand_error *err);

#endif
