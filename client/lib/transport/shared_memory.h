/* Memory to share with a daemon. Its pages are allocated here, so that they are charged to this process and a
 * lack of them is an error now rather than a signal in the daemon later. Any thread. */
#ifndef SCAND_SHARED_MEMORY_H
#define SCAND_SHARED_MEMORY_H

#include "scand.h"

/* Returns a sealed memfd of zeros that has no pages yet. `name` is for /proc. */
int shared_memory_open(const char *name, uint64_t size, scand_error *err);

/* Gives it its pages, and maps it at *out with one byte more, so that its end has an address of its own. */
int shared_memory_map(int fd, uint64_t size, void **out, scand_error *err);

#endif
