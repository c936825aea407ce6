/* How much memory is free. Allocating too much shared memory does not fail but wakes the OOM killer, so we
 * check first. */
#ifndef SCANCTL_MEMORY_H
#define SCANCTL_MEMORY_H

#include <stdint.h>

/* The bytes that this process can still get: the machine's available memory, or what is left of its cgroup's
 * limit if that is less. */
uint64_t memory_available(void);

/* The same, with /proc and /sys looked for under `root`. */
uint64_t memory_available_under(const char *root);

#endif
