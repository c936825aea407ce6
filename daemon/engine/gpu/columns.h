/* Launches a step whose lines lie side by side, in boxes of whole tile groups. A box that is below another
 * starts from just what its first tiles would have found by looking up: slicing changes no bits. */
#ifndef SCAND_GPU_COLUMNS_H
#define SCAND_GPU_COLUMNS_H

#include "daemon/engine/gpu/stream.h"

struct columns_cursor {
    struct stream *stream;
    const struct step *step;
    const struct kernel *kernel;
    struct columns_job job; /* its first slab, column and row are those of the next box */
};

/* Returns the most bytes that a slice will leave for the next. */
size_t columns_start(struct columns_cursor *cursor, struct stream *stream, const struct step *step,
                     const struct kernel *kernel);

int columns_launch_slice(struct columns_cursor *cursor, scand_error *err);
bool columns_are_done(const struct columns_cursor *cursor);

#endif
