/* Asking for shared memory that the machine lacks does not fail: it wakes the OOM killer. So we ask first. */
#ifndef SCANCTL_MEMORY_H
#define SCANCTL_MEMORY_H

#include <stdint.h>

/* The bytes that this process could yet have: what the machine has to spare or, as in a container or a batch
 * job, what it has left of its control group's limit. */
uint64_t memory_available(void);

/* The same, with /proc and /sys looked for under `root`. */
uint64_t memory_available_under(const char *root);

#endif
