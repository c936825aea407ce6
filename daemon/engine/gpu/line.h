/* Runs a step whose lines follow one another, in slices of whole tile groups. Each slice starts from the
 * relay of the one before, which is what the next tile group of a single launch would have started from:
 * slicing changes no bits. */
#ifndef SCAND_GPU_LINE_H
#define SCAND_GPU_LINE_H

#include "daemon/engine/gpu/stream.h"

/* Between stream_start and stream_finish. Kernels that the step does not need are NULL. With heads or keys,
 * it sets *runs to their number. */
int line_on_gpu(struct stream *stream, const struct kernel *line, const struct kernel *offsets,
                const struct step *step, uint64_t *runs, scand_error *err);

/* All but the chain of a job that is one slice, bounce buffers nothing and has no findings. */
void line_job_of_whole(struct stream *stream, const struct kernel *line, const struct step *step,
                       struct line_job *job);

#endif
