/* Stands in for the rest of this folder in a build without the CUDA Toolkit. */
#include "daemon/engine/gpu/gpu.h"

#include "common/error.h"

int gpu_engine_create(const struct gpu_settings *settings, struct engine **out, scand_error *err)
{
    (void)settings;
    (void)out;
    return fail(err, SCAND_ERR_NO_GPU, "this scand was built without the CUDA Toolkit");
}

void gpu_compile_main(void)
{
    _exit(1);
}

int gpu_count(void)
{
    return 0;
}

bool gpu_describe(int ordinal, char *name, size_t size)
{
    (void)ordinal, (void)name, (void)size;
    return false;
}
