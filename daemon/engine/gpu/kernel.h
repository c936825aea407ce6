/* A kernel that is loaded and ready to launch. The calling thread's context must be current. */
#ifndef SCAND_GPU_KERNEL_H
#define SCAND_GPU_KERNEL_H

#include "daemon/engine/gpu/driver.h"
#include "kernels/launch.h"

struct kernel {
    CUmodule module;
    CUfunction function;
    struct kernel_shape shape;
};

/* `name` is the one given to SIMT_KERNEL. */
int kernel_load(const void *cubin, const char *name, struct kernel *kernel, scand_error *err);
void kernel_unload(struct kernel *kernel);

/* `job` is the kernel's one argument, and is copied. */
int kernel_launch(const struct kernel *kernel, uint32_t blocks, CUstream stream, void *job, scand_error *err);

#endif
