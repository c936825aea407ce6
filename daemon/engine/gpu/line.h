/* Launches a step whose lines follow one another, in slices of whole tile groups. Each slice starts from the
 * prefix that the one before has left, which is what the next tile group of a single launch would have
 * started from: slicing changes no bits. */
#ifndef SCAND_GPU_LINE_H
#define SCAND_GPU_LINE_H

#include "daemon/engine/gpu/offsets.h"

struct line_cursor {
    struct stream *stream;
    const struct step *step;
    const struct kernel *kernel;
    struct offsets_cursor offsets; /* its kernel is NULL if the step has none */

    /* The latest slice. Once that has passed, `begin` and `cuts.first` are where the next one starts. */
    struct line_job job;
    bool ends_between_segments;
    bool is_done;
};

/* Kernels that the step does not need are NULL. Returns the most bytes that a slice will leave for the next.
 */
size_t line_start(struct line_cursor *line, struct stream *stream, const struct step *step,
                  const struct kernel *kernel, const struct kernel *offsets_kernel, bool bounces);

int line_launch_slice(struct line_cursor *line, scand_error *err);

/* Whether only the GPU can tell where a slice has ended. If so, line_take_status must come before the next.
 */
static inline bool line_needs_status(const struct line_cursor *line)
{
    return line->offsets.kernel || line->step->segments.counts_runs || line->step->kind == STEP_SELECT;
}

int line_take_status(struct line_cursor *line, struct bounce *bounce, scand_error *err);

/* Not while the stream's device status is still needed. */
static inline bool line_may_pause(const struct line_cursor *line)
{
    return !line->offsets.is_rechecking;
}

/* All but the tile states and the device status of a job that is one slice, has no fields and bounces
 * nothing. Any thread. */
void line_job_of_whole(const struct kernel *kernel, const struct step *step, struct line_job *job);

#endif
