/* The host's side of kernels/offsets.cu. A bounce buffer holds only so many offsets and totals, and any
 * number of empty segments can lie between two elements. So a bounced slice has a window of segments as well
 * as of elements, and ends where the first of the two does, be that in the middle of a tile. */
#ifndef SCAND_GPU_OFFSETS_H
#define SCAND_GPU_OFFSETS_H

#include "daemon/engine/gpu/stream.h"

struct offsets_cursor {
    struct stream *stream;
    const struct step *step;
    const struct kernel *kernel;
    bool has_windows;
    uint64_t segment_bytes;   /* the most that a segment takes of one array on a bounce buffer */
    uint64_t unchecked_count; /* of segments. Until it is 0, each slice only checks a window of them */
    bool is_rechecking;       /* the last slice's tiles left a doubt, which the next only settles */
    bool are_done;            /* all are checked, and all empty segments have their totals */
};

void offsets_start(struct offsets_cursor *offsets, struct stream *stream, const struct step *step,
                   const struct kernel *kernel, bool bounces);

/* Launches a slice that only checks: one is due while there is an unchecked_count, or is_rechecking. */
int offsets_launch_check(struct offsets_cursor *offsets, struct line_job job, scand_error *err);

/* Sets job->cuts.limit. If that window of segments ends no later than job->end, ends the slice with it. */
int offsets_bound_slice(const struct offsets_cursor *offsets, struct line_job *job,
                        bool *ends_between_segments, scand_error *err);

/* Gives the job its offsets and its directory, and queues the pass that fills that in. */
int offsets_launch(struct offsets_cursor *offsets, struct line_job *job, scand_error *err);

/* Once a slice of either kind has ended: fails if an offset is bad, or sets *has_passed if the job's elements
 * are done with. */
int offsets_take_status(struct offsets_cursor *offsets, const struct line_job *job, bool *has_passed,
                        scand_error *err);

#endif
