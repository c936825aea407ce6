#include "daemon/engine/gpu/kernel.h"

#include <stdio.h>

#include "daemon/engine/gpu/slow_calls.h"

static int load(const void *cubin, const char *name, struct kernel *kernel, scand_error *err)
{
    char shape_name[64];
    snprintf(shape_name, sizeof shape_name, "%s_shape", name);
    CUdeviceptr shape;
    int status = CUDA(err, ModuleLoadData, &kernel->module, cubin);
    if (status < 0)
        return status;

    status = CUDA(err, ModuleGetFunction, &kernel->function, kernel->module, name);
    if (status == 0)
        status = CUDA(err, ModuleGetGlobal, &shape, NULL, kernel->module, shape_name);
    if (status == 0)
        status = CUDA(err, MemcpyDtoH, &kernel->shape, shape, sizeof kernel->shape);
    if (status == 0)
        status = CUDA(err, FuncSetAttribute, kernel->function,
                      CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)kernel->shape.shared_bytes);
    if (status < 0)
        kernel_unload(kernel);
    return status;
}

int kernel_load(const void *cubin, const char *name, struct kernel *kernel, scand_error *err)
{
    drain_begin();
    slow_call_begin();
    int status = load(cubin, name, kernel, err);
    slow_call_end();
    drain_end();
    return status;
}

void kernel_unload(struct kernel *kernel)
{
    cuda.ModuleUnload(kernel->module);
}

int kernel_launch(const struct kernel *kernel, uint32_t blocks, CUstream stream, void *job, scand_error *err)
{
    return CUDA(err, LaunchKernel, kernel->function, blocks, 1, 1, kernel->shape.threads, 1, 1,
                kernel->shape.shared_bytes, stream, &job, NULL);
}
