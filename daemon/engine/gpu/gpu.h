/* The GPU engine. Nothing outside this folder includes a CUDA header. */
#ifndef SCAND_GPU_H
#define SCAND_GPU_H

#include "daemon/engine/engine.h"

struct gpu_settings {
    int ordinal;           /* which GPU, as CUDA counts them */
    const char *cache_dir; /* where compiled kernels are kept; NULL: nowhere */
};

/* Opens the driver and takes the GPU. SCAND_ERR_NO_GPU says why there is none to take. */
int gpu_engine_create(const struct gpu_settings *settings, struct engine **out, scand_error *err);

/* How many GPUs CUDA sees; 0 without a driver. */
int gpu_count(void);

/* Whether the engine supports one of those, and if so its name. It makes no context. */
bool gpu_describe(int ordinal, char *name, size_t size);

#endif
