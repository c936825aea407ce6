/* The host's side of kernels/offsets.cu. A bounce buffer holds only so many offsets and totals, and any
 * number of empty segments can lie between two elements. So a staged slice has a window of segments as well
 * as of elements, and ends where the first of the two does, be that in the middle of a tile. */
#ifndef SCAND_GPU_OFFSETS_H
#define SCAND_GPU_OFFSETS_H

#include "daemon/engine/gpu/stream.h"

struct offsets {
    struct stream *stream;
    const struct step *step;
    const struct kernel *kernel;
    bool are_done; /* all are checked, and all empty segments have their totals */
};

/* Before the first slice: checks the offsets, unless that slice will see them all. */
int offsets_start(struct offsets *offsets, const struct line_job *job, scand_error *err);

/* Sets job->cuts.limit. If that window of segments ends no later than job->end, ends the slice with it. */
int offsets_bound_slice(const struct offsets *offsets, struct line_job *job, bool *ends_between_segments,
                        scand_error *err);

/* Gives the job its offsets and its directory, and queues the pass that fills that in. */
int offsets_launch(struct offsets *offsets, struct bounce *bounce, struct line_job *job, scand_error *err);

/* Waits for the job that was launched last, and fails if an offset is bad. */
int offsets_await_verdict(struct offsets *offsets, struct line_job job, scand_error *err);

#endif
