/* Runs a plan whose lines lie side by side, in boxes of whole convoys. A box that is below another starts
 * from just what its first tiles would have found by looking up: slicing changes no bits. */
#ifndef SCAND_GPU_COLUMNS_H
#define SCAND_GPU_COLUMNS_H

#include "daemon/engine/gpu/track.h"

/* Between track_start and track_finish. */
int columns_on_gpu(struct track *track, const struct kernel *kernel, const struct plan *plan,
                   scand_error *err);

#endif
