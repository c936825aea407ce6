/* The tiles of the columns kernel: their proportions, and how their elements lie in shared memory. */
#ifndef SCAND_GPU_COLUMN_TILES_H
#define SCAND_GPU_COLUMN_TILES_H

#include "daemon/engine/step.h"
#include "kernels/launch.h"

/* Sets the job's tile_lines, runs, run_rows and group_tiles. They decide a result's bits, so they follow from
 * the types, the shape and the strides, and never from an address. */
void column_tiles_shape(const struct step *step, const struct kernel_shape *shape, struct columns_job *job);

/* Completes an array of the job's present box, whose elements have that size. */
struct rows column_tiles_view(struct rows rows, uint32_t size, const struct columns_job *job);

/* Chooses the layout, once the job has its input and its output. */
void column_tiles_lay_out(const struct step *step, const struct kernel_shape *shape, struct columns_job *job);

#endif
