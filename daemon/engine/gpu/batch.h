/* Small jobs that share a launch: those that the line kernel does in one tile group, with nothing to bounce
 * and no need of a status. Their key is that kernel. */
#ifndef SCAND_GPU_BATCH_H
#define SCAND_GPU_BATCH_H

#include "daemon/engine/gpu/kernel_pool.h"
#include "daemon/engine/gpu/stream.h"

/* `line` is the kernel that the step would run on alone. */
bool batch_admits(const struct kernel *line, const struct step *step);

/* Whether one of those is also a single tile, which a resident block can take. */
bool batch_is_brief(const struct kernel *line, const struct step *step);

/* The kernel for such steps together, or for a resident block; NULL until it has been built. The second asks
 * for that once it would have saved enough launches, `count` of them now. */
const struct kernel *batch_find_twin(struct kernel_pool *kernels, const struct step *step);
const struct kernel *batch_request_twin(struct kernel_pool *kernels, const struct step *step, size_t count);

/* Launches a turn of one slice; and, once that has retired, gives each run its outcome. */
int batch_launch(struct stream *stream, struct kernel_pool *kernels, struct run *first, scand_error *err);
void batch_settle(const struct stream *stream, struct run *first, uint64_t elapsed_ns);

#endif
