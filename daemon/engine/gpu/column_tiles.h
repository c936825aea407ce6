/* The proportions of the columns kernel's tiles. */
#ifndef SCAND_GPU_COLUMN_TILES_H
#define SCAND_GPU_COLUMN_TILES_H

#include "daemon/engine/step.h"
#include "kernels/launch.h"

/* Sets them in a job that has its line_length and width. Those along a line decide a result's bits, so they
 * follow from the types, the shape and the strides, and never from an address. */
void column_tiles_shape(const struct step *step, const struct kernel_shape *shape, struct columns_job *job);

/* Tiles across so many lines of a slab. */
uint64_t column_tiles_across(const struct columns_job *job, uint64_t lines);

#endif
