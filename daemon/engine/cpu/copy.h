/* Copies, on as many of a crew's threads as they repay. */
#ifndef SCAND_CPU_COPY_H
#define SCAND_CPU_COPY_H

#include "daemon/engine/cpu/shift.h"

/* The two are apart, or else the same. */
int copy_on_cores(const void *in, void *out, uint64_t size, struct shift *shift);

#endif
