/* How the tiles of the columns kernel lie in shared memory. */
#ifndef SCAND_GPU_COLUMN_LAYOUTS_H
#define SCAND_GPU_COLUMN_LAYOUTS_H

#include "daemon/engine/step.h"
#include "kernels/launch.h"

/* Completes an array of the job's present box, whose elements have that size. */
struct rows column_view(struct rows rows, uint32_t size, const struct columns_job *job);

/* The array's dimensions, from the one whose elements lie closest. */
void column_order(const struct rows *array, const struct columns_job *job, u8 order[DIMENSIONS]);

/* Whether the elements that touch in the input lie along another dimension than in the output. */
bool column_layouts_transpose(const struct step *step, const struct columns_job *job);

/* Whether the output needs room of its own. */
bool column_layouts_are_apart(const struct step *step, const struct columns_job *job);

/* The kernel's TAKES_LOADS. Such a tile is done with its elements before it looks back, so states can take
 * their place. */
bool column_takes_loads(const struct step *step);

/* The bytes that a tile's elements may take, if each thread holds so many states. */
uint64_t column_layouts_room(const struct step *step, const struct kernel_shape *shape, uint64_t states);

/* Sets the job's layouts, for its tiles and arrays. Returns false if there is only room for them packed. */
bool column_layouts_make(const struct step *step, const struct kernel_shape *shape, struct columns_job *job);

#endif
