/* The driver's calls for pinning a program's memory. */
#ifndef SCAND_SIM_PINNED_H
#define SCAND_SIM_PINNED_H

#include <cuda.h>
#include <stdbool.h>

#pragma GCC visibility push(hidden)
CUresult pinned_add(void *data, size_t size);
CUresult pinned_remove(void *data);

/* The real driver refuses to copy such bytes: they begin in a pinned range, and run past its end. */
bool pinned_is_overrun(CUdeviceptr address, size_t size);
#pragma GCC visibility pop

#endif
