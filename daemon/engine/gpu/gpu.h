/* The GPU engine. Nothing outside this folder includes a CUDA header. */
#ifndef SCAND_GPU_H
#define SCAND_GPU_H

#include "daemon/engine/engine.h"

struct gpu_settings {
    int ordinal;           /* which GPU, as CUDA counts them */
    const char *cache_dir; /* where compiled kernels are kept; NULL: nowhere */

    /* With these, each compile is a process of its own: this same program, by the name of GPU_COMPILE_NAME.
     * NULL compiles here, without limits. */
    const struct compile_limits *compile_limits;
};

/* Opens the driver and takes the GPU. SCAND_ERR_NO_GPU says why there is none to take. */
int gpu_engine_create(const struct gpu_settings *settings, struct engine **out, scand_error *err);

#define GPU_COMPILE_NAME "scand-compile"

/* All that main does when it is run by that name. */
_Noreturn void gpu_compile_main(void);

/* How many GPUs CUDA sees; 0 without a driver. */
int gpu_count(void);

/* Whether the engine supports one of those, and if so its name. It makes no context. */
bool gpu_describe(int ordinal, char *name, size_t size);

#endif
