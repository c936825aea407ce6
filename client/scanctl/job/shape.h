/* How a job's files fit together: which axis it runs along, and whether a file of offsets, heads or keys
 * suits the input. Both functions may change the layout that an input will be read in. They return 0, or an
 * exit status once they have said why. */
#ifndef SCANCTL_SHAPE_H
#define SCANCTL_SHAPE_H

#include "client/scanctl/io/input.h"
#include "client/scanctl/job/job_options.h"

int shape_choose_axis(const struct job_options *options, struct input *input, uint32_t *axis);

/* Call it after shape_choose_axis. Heads and keys then have the input's extents. */
int shape_fit_marks(const struct job_options *options, const struct input *input, struct input *marks);

#endif
