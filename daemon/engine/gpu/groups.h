/* Launches a step of a counting sort. Its chunks need nothing of each other, so a slice is some of them, and
 * leaves nothing for the next. Its arrays lie in the GPU's memory. */
#ifndef SCAND_GPU_GROUPS_H
#define SCAND_GPU_GROUPS_H

#include "daemon/engine/gpu/stream.h"

struct groups_cursor {
    struct stream *stream;
    const struct step *step;
    struct kernel kernel;  /* with only the shared memory that the step needs */
    struct groups_job job; /* its `limit` is where the next slice begins */
};

void groups_start(struct groups_cursor *cursor, struct stream *stream, const struct step *step,
                  const struct kernel *kernel);
int groups_launch_slice(struct groups_cursor *cursor, scand_error *err);

/* Once a tally's slice has ended: fails if a key is bad. */
int groups_take_status(const struct groups_cursor *cursor, scand_error *err);

#endif
