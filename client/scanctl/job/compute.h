/* scanctl scan, reduce, select, take and repeat: one job, from files to files. */
#ifndef SCANCTL_COMPUTE_H
#define SCANCTL_COMPUTE_H

#include "common/cli/arguments.h"

/* Returns the exit status. */
int compute(struct arguments *arguments);

#endif
