/* Which commands of `scanctl run --shared` belong together. */
#ifndef SCANCTL_JOB_KEY_H
#define SCANCTL_JOB_KEY_H

#include <stdint.h>

/* The same number in the ranks of one job that see the same GPUs and ask for the same daemon. */
uint64_t job_key(const char *socket_path, const char *const *options);

#endif
