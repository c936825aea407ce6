/* Finds a key that starts more than one run of equal keys. A user who expects a group-by is warned of it. */
#ifndef SCANCTL_RUNS_H
#define SCANCTL_RUNS_H

#include "client/scanctl/array/array.h"

/* In a vector of keys, the index of the first that starts its second run. 0 if there is none, or not the
 * memory to find out. */
uint64_t runs_first_repeat(const struct ndarray *keys);

/* Says so on standard error, if there is one. `name` is that of the keys' file. */
void runs_note_repeat(const struct ndarray *keys, const char *name);

#endif
